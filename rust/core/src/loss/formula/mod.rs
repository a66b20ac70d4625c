//! L(h, y) = f(q_y) for an f that the user writes as text. It is parsed, never run as code.

mod algebra;
mod check;
mod inverse;
mod parse;
mod program;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::sync::Arc;

use super::inverse::Inverses;
use super::softmax::{Curve, LOWEST_LOGIT, Point, Shape, Slope, on_curve};
use super::{Definition, Evaluator, Properties};
use crate::simd::{F64, Isa, Level, simd};
use crate::{Result, dispatch};
use inverse::FormulaInverse;
use program::{Jet, Program};

#[derive(Clone)]
pub struct Formula {
    /// With the usual spaces, and no needless parentheses.
    pub text: String,
    program: Arc<Program>,
    survey: check::Survey,
}

impl Formula {
    /// Fails unless the text is a convex, falling function of q on (0, 1].
    pub fn new(text: &str) -> Result<Self> {
        let (text, program) = parse::parse(text)?;
        let survey = dispatch!(Level::selected()?, simd => check::survey(simd, &program, &text))?;
        Ok(Self {
            text,
            program: Arc::new(program),
            survey,
        })
    }
}

impl Definition for Formula {
    fn properties(&self) -> Properties {
        Properties {
            label_cost: 8 + self.program.len(),
            bound_depends_on_labels: true,
            differentiable: true,
            ..Properties::default()
        }
    }

    fn scale(&self, n_labels: usize) -> Result<f64> {
        let (program, survey) = (&self.program, &self.survey);
        Ok(dispatch!(Level::selected()?, simd => check::scale(simd, program, survey, n_labels)))
    }

    fn evaluator<S: Isa>(&self) -> Box<dyn Evaluator<S>> {
        on_curve(Interpreter {
            formula: self.clone(),
            registers: RefCell::default(),
        })
    }
}

struct Interpreter<S: Isa> {
    formula: Formula,
    registers: RefCell<Vec<Jet<f64, S>>>,
}

impl<S: Isa> Curve<S> for Interpreter<S> {
    fn shape(&self) -> Shape {
        self.formula.survey.shape
    }

    /// At the very ends the text may come to 0 · ∞ or ∞ − ∞, and there f is its limit.
    #[simd]
    fn values(&self, simd: S, points: &[Point<S>], out: &mut [F64<S>]) {
        let (survey, registers) = (&self.formula.survey, &mut *self.registers.borrow_mut());
        for (points, out) in points
            .chunks(Program::BATCH)
            .zip(out.chunks_mut(Program::BATCH))
        {
            let jets = self
                .formula
                .program
                .run::<f64, S, 0>(simd, points, registers);
            for ((&[q, complement, _], &[value, ..]), out) in points.iter().zip(jets).zip(out) {
                let limit = complement.lt(1e-100).select(survey.at_one, f64::NAN);
                let limit = q
                    .le(survey.overflows_below)
                    .select(survey.shape.worst_loss, limit);
                *out = value.gt(f64::NEG_INFINITY).select(value, limit);
            }
        }
    }

    #[simd]
    fn slopes(&self, simd: S, points: &[Point<S>], out: &mut [Slope<S>]) {
        let (survey, registers) = (&self.formula.survey, &mut *self.registers.borrow_mut());
        for (points, out) in points
            .chunks(Program::BATCH)
            .zip(out.chunks_mut(Program::BATCH))
        {
            let jets = self
                .formula
                .program
                .run::<f64, S, 2>(simd, points, registers);
            for ((&[q, _, log], &[_, first, second]), out) in points.iter().zip(jets).zip(out) {
                // Written so that NaN takes the bound: an overflow near 0, or else a flat point.
                let otherwise = q.le(survey.overflows_below).select(1e300, 1e-300);
                let fall = first
                    .abs()
                    .lt(1e300)
                    .select((-first).max(1e-300), otherwise);
                let stride = second
                    .gt(0.0)
                    .select(fall / second.min(1e300), f64::INFINITY);
                *out = [fall.ln_normal() - log, stride];
            }
        }
    }

    /// The text may come to 0 / 0 at a kink, or where q underflows. A point beside it then stands in.
    #[simd]
    fn pulls(&self, simd: S, points: &[Point<S>], out: &mut [F64<S>]) {
        const NUDGE: f64 = 1e-14;
        let Formula {
            program, survey, ..
        } = &self.formula;
        let registers = &mut *self.registers.borrow_mut();
        for (points, out) in points
            .chunks(Program::BATCH)
            .zip(out.chunks_mut(Program::BATCH))
        {
            let jets = program.run::<f64, S, 1>(simd, points, registers);
            for (jet, pull) in jets.iter().zip(&mut *out) {
                *pull = -jet[1];
            }
            for (&[q, complement, log], pull) in points.iter().zip(out) {
                let is_known = pull.gt(f64::NEG_INFINITY);
                if !is_known.all() {
                    let beside = [
                        (q.max(libm::exp(LOWEST_LOGIT)) * (1.0 + NUDGE)).min(1.0),
                        q.fma(-NUDGE, complement).max(1e-140),
                        (log.max(LOWEST_LOGIT) + NUDGE).min(-1e-140),
                    ];
                    let near = -program.run::<f64, S, 1>(simd, &[beside], registers)[0][1];
                    let limit = q.le(survey.overflows_below).keep(f64::INFINITY);
                    *pull = is_known.select(*pull, near.gt(f64::NEG_INFINITY).select(near, limit));
                }
                *pull = pull.max(0.0).min(f64::MAX / 4.0);
            }
        }
    }

    fn has_kink(&self) -> bool {
        self.formula.survey.has_kink
    }

    fn inverses(&self) -> Option<Inverses<S>> {
        let (formula, survey) = (&self.formula, &self.formula.survey);
        survey.is_strictly_convex.then(|| Inverses {
            double: Box::new(FormulaInverse::new(formula)),
            single: match survey.suits_single {
                true => Some(Box::new(FormulaInverse::new(formula))),
                false => None,
            },
        })
    }
}
