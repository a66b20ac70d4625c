//! Draws from the masked softmax, by inverting its distribution function in `f64`.

use super::{Batch, Kernel, ScoreTile};
use crate::array::Target;
use crate::driver::{Claim, Run};
use crate::random::Key;
use crate::simd::{Isa, Lanes, Real, simd};
use crate::tile::Layout;
use crate::{Result, ensure};

/// Writes one label for each row as `i64`, or −1 for a rejected row. A row's draw depends only on
/// its scores, its mask, its index and the seed.
pub fn sample(run: &Run, batch: &Batch, temperature: f64, seed: u64, out: Target) -> Result<()> {
    ensure!(
        temperature > 0.0 && temperature.is_finite(),
        "temperature must be positive and finite, not {temperature:?}; for greedy choice, use predict"
    );
    let key = Key::new(seed);
    batch.run_in::<f64>(
        run,
        &Sample {
            temperature,
            key,
            out,
        },
    )
}

struct Sample<'a> {
    temperature: f64,
    key: Key,
    out: Target<'a>,
}

impl Kernel for Sample<'_> {
    #[simd]
    fn apply<T: Real, S: Isa>(&self, tile: &mut ScoreTile<T, S>, claim: &mut Claim) -> Result<()> {
        let (top, _) = tile.load_masked(claim)?;
        let tiling = tile.tiling;
        let upcoming = tile.upcoming(claim, None);
        let mut lane_sums = tiling.splat(0.0);
        for (j, value) in tile.values.iter_mut().enumerate() {
            upcoming.fetch(j);
            // Halved, as a difference that overflows may be a modest one at a huge temperature.
            let half_gap = value.fma(0.5, top * -0.5);
            *value = (half_gap / self.temperature * 2.0).exp_nonpositive();
            lane_sums += *value;
        }

        let rows = claim.rows();
        let uniform = Lanes::from_fn(tiling.simd, |lane| {
            let row = (rows.start + lane).min(rows.end - 1);
            T::of(self.key.child(row as u64).uniform())
        });
        let target = uniform * tiling.total(lane_sums);
        // Along a row, the labels are taken lane by lane, so each lane starts after those before.
        let mut before = tiling.splat(0.0);
        if tiling.layout == Layout::Along {
            for lane in 1..T::LANES {
                before.as_mut_slice()[lane] =
                    before.as_slice()[lane - 1] + lane_sums.as_slice()[lane - 1];
            }
        }
        // The last label with any weight that starts at or before the target: never a forbidden
        // one, however the sums round.
        let mut chosen = tiling.splat(-1.0);
        for (j, &weight) in tile.values.iter().enumerate() {
            chosen = (weight.gt(0.0) & before.le(target)).select(tiling.labels(j), chosen);
            before += weight;
        }
        if tiling.layout == Layout::Along {
            let last = chosen.as_slice().iter().rfind(|label| label.widen() >= 0.0);
            chosen = tiling.splat(last.map_or(-1.0, |label| label.widen()));
        }
        self.out.write_labels(claim, chosen);
        Ok(())
    }
}
