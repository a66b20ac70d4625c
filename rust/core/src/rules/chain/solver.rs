//! One thread's part of a batch of sequences.

use super::automaton::Columns;
use super::forward_backward::{ForwardBackward, Posterior};
use super::reader::Reader;
use super::viterbi::Viterbi;
use crate::array::Target;
use crate::driver::Claim;
use crate::random::{Key, Stream};
use crate::rules::constraint::Solver;
use crate::rules::event::{Event, LaneSet, LogProb};
use crate::rules::query::Loss;
use crate::rules::semiring::{Extended, Linear, Probability, ROWS};
use crate::rules::store::{pad, rows, store, store_part};
use crate::simd::{F64, Flags64, Isa, simd};
use crate::{Error, Infeasible, Result, ensure};

pub struct ChainSolver<'a, S: Isa> {
    reader: Reader<'a, S>,
    viterbi: Viterbi<'a, S>,
    linear: ForwardBackward<'a, S, Linear<S>>,
    extended: ForwardBackward<'a, S, Extended<S>>,
}

/// A result for each position, and where to write it.
struct Output<'a, S: Isa> {
    posterior: Posterior<S>,
    target: &'a Target<'a>,
    claim: &'a mut Claim,
}

impl<S: Isa> Solver for ChainSolver<'_, S> {
    fn log_partition(&mut self, claim: &mut Claim, out: &Target) -> Result<LaneSet> {
        self.reader.start(claim);
        let valid = self.solve_precisely(self.reader.simd, None)?;
        store(&[valid.log], out, claim);
        self.ensure_possible(valid, claim)
    }

    fn marginals(&mut self, claim: &mut Claim, out: &Target) -> Result<LaneSet> {
        self.write_posterior(Posterior::Marginals, claim, out)
    }

    fn best(&mut self, claim: &mut Claim, out: &Target) -> Result<LaneSet> {
        self.reader.start(claim);
        let best = self.viterbi.backward(self.reader.simd, &mut self.reader)?;
        let lengths = lengths_in(self.reader.lengths, best.possible);
        pad(out, claim, lengths);
        self.viterbi
            .trace(lengths, &mut rows(out, claim).collect::<Vec<_>>());
        self.ensure_possible(best, claim)
    }

    fn sample(&mut self, claim: &mut Claim, key: Key, out: &Target) -> Result<LaneSet> {
        let stream = Stream::new(self.reader.simd, key);
        self.write_posterior(Posterior::Sample(stream), claim, out)
    }

    fn loss_and_grad(
        &mut self,
        claim: &mut Claim,
        loss: Loss,
        values: &Target,
        grads: &Target,
    ) -> Result<LaneSet> {
        ensure!(loss == Loss::Nll, "loss must be 'nll' for a Chain");
        self.reader.start(claim);
        let simd = self.reader.simd;
        let mut output = Output {
            posterior: Posterior::Gradient(F64::splat(simd, -1.0)),
            target: grads,
            claim,
        };
        let valid = self.solve_precisely(simd, Some(&mut output))?;
        store(&[valid.possible.keep(0.0 - valid.log)], values, claim);
        self.ensure_possible(valid, claim)
    }
}

impl<'a, S: Isa> ChainSolver<'a, S> {
    pub fn new(reader: Reader<'a, S>) -> Self {
        let (simd, automaton) = (reader.simd, &reader.batch.chain.valid);
        Self {
            reader,
            viterbi: Viterbi::new(simd, automaton),
            linear: ForwardBackward::new(simd, automaton),
            extended: ForwardBackward::new(simd, automaton),
        }
    }

    fn write_posterior(
        &mut self,
        posterior: Posterior<S>,
        claim: &mut Claim,
        target: &Target,
    ) -> Result<LaneSet> {
        self.reader.start(claim);
        let simd = self.reader.simd;
        let (all, mut output) = (
            Flags64::splat(simd, true),
            Output {
                posterior,
                target,
                claim,
            },
        );
        let valid = self.solve(simd, Event::Allowed, all, Some(&mut output))?;
        self.ensure_possible(valid, claim)
    }

    /// Keeps all the digits of ln P and of its gradient, even where P rounds to 1.
    #[simd]
    fn solve_precisely(
        &mut self,
        simd: S,
        mut output: Option<&mut Output<S>>,
    ) -> Result<LogProb<S>> {
        let all = Flags64::splat(simd, true);
        let mut valid = self.solve(simd, Event::Allowed, all, output.as_deref_mut())?;
        let lanes = valid.nearly_certain();
        if (lanes & self.reader.ends().gt(0.0)).any() {
            valid.refine(self.solve(simd, Event::Forbidden, lanes, output)?);
        }
        Ok(valid)
    }

    /// Lanes that leave the range of ordinary floats are done again, and only they take the new
    /// results. So no sequence's bits depend on its neighbours.
    #[simd]
    fn solve(
        &mut self,
        simd: S,
        event: Event,
        lanes: Flags64<S>,
        mut output: Option<&mut Output<S>>,
    ) -> Result<LogProb<S>> {
        let reader = &mut self.reader;
        let (mut found, redo) = attempt(
            simd,
            &mut self.linear,
            reader,
            event,
            lanes,
            output.as_deref_mut(),
        )?;
        if redo.any() {
            let (again, _) = attempt(simd, &mut self.extended, reader, event, redo, output)?;
            found = LogProb::new(
                redo.select(again.log, found.log),
                (redo & again.possible) | (!redo & found.possible),
                reader.ends(),
            );
        }
        Ok(found)
    }

    /// Returns the doubtful rows, unless one is impossible and may not be rejected.
    fn ensure_possible(&self, valid: LogProb<S>, claim: &Claim) -> Result<LaneSet> {
        let (Some(lane), Infeasible::Raise) =
            ((!valid.possible).first(), self.reader.batch.infeasible)
        else {
            return Ok(valid.doubtful);
        };
        let row = claim.rows().start + lane;
        let message = format!(
            "the sequence in row {row} has no valid path: its {} positions can't pass the \
             transitions, the mask and the scores of -inf together. Relax one of them, or pass \
             infeasible=\"reject\" to reject such sequences",
            self.reader.lengths[lane]
        );
        Err(Error::Infeasible { row, message })
    }
}

/// Solves `lanes` in one semiring, and returns those for which its range was too small.
#[inline(always)]
fn attempt<'a, S: Isa, N: Probability<S>>(
    simd: S,
    passes: &mut ForwardBackward<'a, S, N>,
    reader: &mut Reader<'a, S>,
    event: Event,
    lanes: Flags64<S>,
    output: Option<&mut Output<S>>,
) -> Result<(LogProb<S>, Flags64<S>)> {
    let is_gradient = matches!(
        output,
        Some(Output {
            posterior: Posterior::Gradient(_),
            ..
        })
    );
    let columns = match event {
        Event::Forbidden => Columns::Masked,
        Event::Allowed if is_gradient => Columns::All,
        Event::Allowed => Columns::Unmasked,
    };
    let automaton = reader.batch.chain.automaton(event);
    let found = passes.backward(simd, reader, automaton, columns, output.is_some())?;
    let (mut solved, redo) = (lanes & passes.in_range, lanes & !passes.in_range);
    let Some(Output {
        posterior,
        target,
        claim,
    }) = output
    else {
        return Ok((found, redo));
    };
    let mut posterior = *posterior;
    match event {
        Event::Forbidden => posterior = Posterior::Gradient(found.odds()),
        // Their gradients will come from the other event.
        Event::Allowed if is_gradient => {
            solved &= !(found.nearly_certain() & reader.ends().gt(0.0))
        }
        Event::Allowed => {}
    }

    let width = target.row_len() / reader.batch.n_positions;
    let ends = lengths_in(reader.lengths, solved & found.possible).map(|length| length * width);
    let is_solved = |lane| solved.to_bits() >> lane & 1 == 1;
    pad(
        target,
        claim,
        std::array::from_fn(|lane| {
            if is_solved(lane) {
                ends[lane]
            } else {
                target.row_len()
            }
        }),
    );
    if ends != [0; ROWS] {
        passes.forward(simd, reader, posterior, &mut |position, results| {
            store_part(results, target, claim, position * width, ends);
        })?;
    }
    Ok((found, redo))
}

/// The lengths, but 0 outside `lanes`.
#[inline(always)]
fn lengths_in<S: Isa>(lengths: [usize; ROWS], lanes: Flags64<S>) -> [usize; ROWS] {
    let lanes = lanes.to_bits() as usize;
    std::array::from_fn(|lane| lengths[lane] * (lanes >> lane & 1))
}
