//! The best few allowed labels.

use std::cmp::Ordering;

use super::{Batch, Gather, Kernel, ScoreTile};
use crate::Result;
use crate::array::Target;
use crate::driver::{Claim, Run};
use crate::simd::{Isa, Lanes, Real, simd};
use crate::tile::Layout;

/// Up to this many vectors and wanted labels, a pass for each beats the branches of sorting.
const MAX_BY_REMOVAL: usize = 32;

/// Fills each row of `out` with the allowed labels above −∞ as `i64`, best first, the first of
/// ties first, and then with −1.
pub fn top_k(run: &Run, batch: &Batch, out: Target) -> Result<()> {
    batch.run(run, &TopK(out))
}

struct TopK<'a>(Target<'a>);

impl Kernel for TopK<'_> {
    const GATHER: Option<Gather> = Some(Gather::Scores);

    #[simd]
    fn apply<T: Real, S: Isa>(&self, tile: &mut ScoreTile<T, S>, claim: &mut Claim) -> Result<()> {
        tile.load_masked(claim)?;
        let k = self.0.row_len();
        let mut staging = Vec::new();
        self.0
            .write_with(claim, &mut staging, |labels: &mut [i64]| {
                labels.fill(-1);
                match tile.tiling.layout {
                    Layout::Along if k.max(tile.values.len()) > MAX_BY_REMOVAL => {
                        by_threshold(tile, labels);
                    }
                    _ => by_removal(tile, k, labels),
                }
                if tile.short.is_some() {
                    labels
                        .iter_mut()
                        .for_each(|place| *place = tile.label(*place));
                }
            });
        Ok(())
    }
}

/// Short rows: takes out every row's best label, `k` times.
#[simd]
fn by_removal<T: Real, S: Isa>(tile: &mut ScoreTile<T, S>, k: usize, labels: &mut [i64]) {
    for rank in 0..k.min(tile.tiling.n_labels) {
        let (top, best) = tile.tiling.argmax(&tile.values);
        let found = top.gt(f64::NEG_INFINITY).select(best, -1.0);
        for (row, label) in labels.chunks_exact_mut(k).zip(found.as_slice()) {
            row[rank] = label.widen() as i64;
        }
        tile.tiling.strike_out(&mut tile.values, best);
    }
}

/// A long row.
#[inline(always)]
fn by_threshold<T: Real, S: Isa>(tile: &ScoreTile<T, S>, labels: &mut [i64]) {
    let k = labels.len().min(tile.tiling.n_labels);
    let mut kept = best_labels(tile.tiling.simd, &tile.values, k);
    kept.sort_unstable_by(best_first(Lanes::flatten(&tile.values)));
    for (label, &best) in labels.iter_mut().zip(&kept) {
        *label = best.into();
    }
}

fn best_first<T: Real>(scores: &[T]) -> impl Fn(&u32, &u32) -> Ordering + Copy {
    // Adding 0 makes the two zeros tie.
    let score = |label: u32| scores[label as usize].widen() + 0.0;
    move |&a, &b| score(b).total_cmp(&score(a)).then(a.cmp(&b))
}

/// The `k` best labels above −∞ of a long row. If there are so many, the worst of them comes last.
///
/// One pass keeps the scores above the k-th best so far, which soon are few.
#[simd]
pub(super) fn best_labels<T: Real, S: Isa>(_: S, row: &[Lanes<T, S>], k: usize) -> Vec<u32> {
    let scores = Lanes::flatten(row);
    let mut kept = Vec::with_capacity(2 * k + 2 * T::LANES);
    let mut threshold = f64::NEG_INFINITY;
    for (j, vector) in row.iter().enumerate() {
        let mut above = vector.gt(threshold).to_bits();
        while above != 0 {
            kept.push((j * T::LANES) as u32 + above.trailing_zeros());
            above &= above - 1;
        }
        if kept.len() >= 2 * k + T::LANES || (j + 1 == row.len() && kept.len() >= k) {
            let (_, &mut last, _) = kept.select_nth_unstable_by(k - 1, best_first(scores));
            threshold = scores[last as usize].widen();
            kept.truncate(k);
        }
    }
    kept
}
