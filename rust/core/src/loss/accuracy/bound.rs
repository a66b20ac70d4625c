//! The most accuracy regret that a relative error allows, whatever the mask.
//!
//! If j beats i, label i costs at least what j does, so the risk is no less than it would be with
//! p_i and p_j replaced by their mean. Hence u ≥ B(p̄) − B(p) for the best risk B, and ψ(r) is the
//! least of that over the p with p_i − p_j = r. The bound inverts the largest convex function below
//! ψ, so by Jensen's inequality it holds for means too.

use super::envelope::{Envelope, no_known_bound};
use crate::array::{MAX_LABELS, Target, View};
use crate::driver::{Claims, Run, Workload};
use crate::loss::{Loss, TILE_ROWS};
use crate::simd::{F64, Isa, simd};
use crate::tile::{Layout, Tiling, Transfer};
use crate::{Error, Result, dispatch, ensure};

pub struct Bound {
    loss: Loss,
    n_labels: usize,
    /// Where ψ has no closed form.
    envelope: Option<Envelope>,
}

impl Bound {
    /// Without `n_labels`, the bound for any number of them.
    pub fn new(run: &Run, loss: &Loss, n_labels: Option<usize>) -> Result<Self> {
        ensure!(
            n_labels.is_some() || !loss.properties.bound_depends_on_labels,
            "the bound of this loss depends on the number of labels: pass n_classes"
        );
        let n_labels = n_labels.unwrap_or(if loss.is_binary() { 2 } else { 3 });
        ensure!(
            (2..=MAX_LABELS).contains(&n_labels),
            "n_classes must be from 2 to {MAX_LABELS}"
        );
        loss.check_labels(n_labels)?;
        let level = run.level;
        let envelopes = run.tasks(1, 1, |tasks| {
            dispatch!(level, simd => {
                let evaluator = loss.evaluator();
                let family = evaluator.family().ok_or_else(no_known_bound)?;
                match family.least_error(F64::splat(simd, 0.5), n_labels) {
                    Some(_) => Ok(None),
                    None => Envelope::find(simd, family, &loss.properties, n_labels, tasks.watch).map(Some),
                }
            })
        })?;
        Ok(Self {
            loss: loss.clone(),
            n_labels,
            envelope: envelopes.into_iter().flatten().next(),
        })
    }

    /// Writes the bound for each value of `errors`.
    pub fn regrets(&self, run: &Run, errors: &View, out: Target) -> Result<()> {
        let workload = Workload {
            n_rows: errors.n_rows(),
            claim_rows: TILE_ROWS,
            row_cost: 100,
            scratch_bytes: 0,
        };
        let level = run.level;
        run.rows(
            workload,
            |claims| dispatch!(level, simd => self.work(simd, errors, &out, claims)),
        )?;
        Ok(())
    }

    #[simd]
    fn work<S: Isa>(
        &self,
        simd: S,
        errors: &View,
        out: &Target,
        claims: &mut Claims,
    ) -> Result<()> {
        let mut transfer = Transfer::new(Tiling::<f64, S>::new(simd, Layout::Across, 1));
        let evaluator = self.loss.evaluator::<S>();
        let family = evaluator.family().ok_or_else(no_known_bound)?;
        for mut claim in claims {
            let u = transfer.load_per_row(errors, &claim);
            if let Some(i) = (!u.ge(0.0)).first() {
                return Err(Error::Invalid(format!(
                    "u holds {:?} at position {}, but a relative error can't be negative or NaN",
                    u.as_slice()[i],
                    claim.rows().start + i
                )));
            }
            let mut regret = F64::splat(simd, 0.0);
            if let Some(envelope) = &self.envelope {
                regret = F64::from_fn(simd, |lane| envelope.regret(u.as_slice()[lane]));
            } else {
                // A bit at a time, and then rounded up.
                let mut bit = 1.0;
                for _ in 0..52 {
                    bit /= 2.0;
                    let least = family
                        .least_error(regret + bit, self.n_labels)
                        .ok_or_else(no_known_bound)?;
                    regret += least.le(u).keep(bit);
                }
                regret = u.gt(0.0).keep(regret + bit);
            }
            out.write_lanes(&mut claim, regret);
        }
        Ok(())
    }
}
