//! The solver's work, counted in evaluations of the formula.

use std::cell::Cell;
use std::rc::Rc;

use super::*;
use crate::driver::Run;
use crate::loss::{LossTile, Quantity};
use crate::random::Key;
use crate::tile::Layout;

struct Counted<S: Isa>(Interpreter<S>, Rc<Cell<usize>>);

impl<S: Isa> Curve<S> for Counted<S> {
    fn shape(&self) -> Shape {
        self.0.shape()
    }

    fn has_kink(&self) -> bool {
        self.0.has_kink()
    }

    fn values(&self, simd: S, points: &[Point<S>], out: &mut [F64<S>]) {
        self.1.update(|count| count + points.len());
        self.0.values(simd, points, out);
    }

    fn slopes(&self, simd: S, points: &[Point<S>], out: &mut [Slope<S>]) {
        self.1.update(|count| count + points.len());
        self.0.slopes(simd, points, out);
    }

    fn pulls(&self, simd: S, points: &[Point<S>], out: &mut [F64<S>]) {
        self.0.pulls(simd, points, out);
    }

    fn inverses(&self) -> Option<Inverses<S>> {
        None
    }
}

/// For the best risks of 2,000 rows of 10 labels.
fn n_evaluations(text: &str) -> usize {
    let (formula, level) = (Formula::new(text).unwrap(), Level::supported()[0]);
    let counts = Run::new(level, 1, &|_| true).tasks(1, 1, |tasks| {
        dispatch!(level, simd => {
            let count = Rc::new(Cell::new(0));
            let interpreter = Interpreter { formula: formula.clone(), registers: RefCell::default() };
            let mut evaluator = on_curve(Counted(interpreter, count.clone()));
            let mut tiles = [LossTile::new(simd, Layout::Across, 10, tasks.watch)];
            for seed in 0..250 {
                for (label, probs) in (0..).zip(&mut tiles[0].probs) {
                    let key = Key::new(seed).child(label);
                    *probs = F64::from_fn(simd, |row| key.child(row as u64).uniform());
                }
                LossTile::normalise(&mut tiles[0]);
                tiles[0].set_allowed(&[u8::MAX; 10]);
                evaluator.values(&mut tiles, Quantity::BestRisk, f64::NEG_INFINITY, &mut Vec::new())?;
            }
            Ok(count.get())
        })
    });
    counts.unwrap()[0]
}

#[test]
fn a_kink_costs_few_evaluations() {
    let smooth = n_evaluations("-(1 - q)**2 * log(q)");
    for text in [
        "sqrt((q - 0.5)**2) - 2 * q",
        "sqrt((q - 0.2)**2) - q - log(q)",
    ] {
        assert!(n_evaluations(text) < 3 * smooth, "{text}");
    }
}
