//! Draws from the masked softmax.

mod draw;
mod filters;
mod settings;

pub use settings::{Sampling, Seeds, Setting};

use super::{Batch, Gather, Kernel, ScoreTile, predict};
use crate::Result;
use crate::array::Target;
use crate::driver::{Claim, Run};
use crate::simd::{Isa, Lanes, Real, simd};
use draw::Rows;

/// In longer rows, `f32` would too seldom be exact enough to decide a draw.
const MAX_LABELS_IN_F32: usize = 1 << 18;

/// Writes one label for each row as `i64`, or −1 for a rejected row. A row's draw depends only on
/// its scores, its mask, its settings and its seed, and with a shared seed on its index.
pub fn sample(run: &Run, batch: &Batch, sampling: &Sampling, out: Target) -> Result<()> {
    sampling.check()?;
    if let Setting::Shared(0.0) = sampling.temperature {
        return predict(run, batch, out);
    }
    let kernel = Sample { sampling, out };
    if batch.scores.row_len() <= MAX_LABELS_IN_F32 {
        batch.run(run, &kernel)
    } else {
        batch.run_in::<f64, _>(run, &kernel)
    }
}

struct Sample<'a> {
    sampling: &'a Sampling<'a>,
    out: Target<'a>,
}

impl Kernel for Sample<'_> {
    const N_BUFFERS: usize = 2;
    const GATHER: Option<Gather> = Some(Gather::Vectors);

    #[simd]
    fn apply<T: Real, S: Isa>(&self, tile: &mut ScoreTile<T, S>, claim: &mut Claim) -> Result<()> {
        let (top, feasible) = tile.load_masked(claim)?;
        let (sampling, claimed) = (self.sampling, claim.rows());
        let upcoming = tile.upcoming(claim, None);
        let (mut temperatures, keys) = (
            sampling.temperature.of_rows(&claimed),
            sampling.seeds.keys(&claimed),
        );
        // The label of each row that needs no draw: a rejected one, or one at temperature 0.
        let (mut is_drawn, mut otherwise) = (feasible, tile.tiling.splat(-1.0));
        if matches!(sampling.temperature, Setting::PerRow(_)) && temperatures.contains(&0.0) {
            let warm = |lane: usize| T::from(temperatures[lane] > 0.0);
            is_drawn &= Lanes::<T, S>::from_fn(tile.tiling.simd, warm).gt(0.0);
            otherwise = feasible.select(tile.tiling.argmax(&tile.values).1, -1.0);
            temperatures = temperatures.map(|value| if value > 0.0 { value } else { 1.0 });
        }
        if !sampling.has_filters() {
            let (mut labels, unsure) =
                Rows::new(tile, top, temperatures).draw_in_place(upcoming, &keys);
            if unsure != 0 {
                tile.load_masked(claim)?;
                let rows = &Rows::new(tile, top, temperatures);
                labels = draw::redraw_in_f64(rows, &keys, labels, unsure);
            }
            tile.write_labels(&self.out, claim, is_drawn.select(labels, otherwise));
            return Ok(());
        }
        tile.spare.resize(tile.values.len(), top);
        let rows = &mut Rows::new(tile, top, temperatures);
        if let Some(top_k) = &sampling.top_k {
            filters::keep_top_k(rows, &top_k.of_rows(&claimed));
        }
        rows.weigh(upcoming);
        // top_p is a share of what there is before min_p.
        let nucleus = match &sampling.top_p {
            Some(top_p) => Some(filters::Nucleus::new(rows, &top_p.of_rows(&claimed))),
            None => None,
        };
        if let Some(min_p) = &sampling.min_p {
            filters::keep_min_p(rows, &min_p.of_rows(&claimed));
        }
        let mut labels = draw::draw(rows, &keys);
        if let Some(nucleus) = nucleus {
            labels = filters::redraw_outside(rows, &nucleus, labels, keys);
        }
        tile.write_labels(&self.out, claim, is_drawn.select(labels, otherwise));
        Ok(())
    }
}
