//! The best allowed label.

use super::{Batch, Gather, Kernel, ScoreTile};
use crate::Result;
use crate::array::Target;
use crate::driver::{Claim, Run};
use crate::simd::{Isa, Real, simd};
use crate::tile::Argmax;

/// Writes the first allowed label with the highest score as `i64`, or −1 for a rejected row.
pub fn predict(run: &Run, batch: &Batch, out: Target) -> Result<()> {
    batch.run(run, &Predict(out))
}

struct Predict<'a>(Target<'a>);

impl Kernel for Predict<'_> {
    const GATHER: Option<Gather> = Some(Gather::Scores);

    #[simd]
    fn apply<T: Real, S: Isa>(&self, tile: &mut ScoreTile<T, S>, claim: &mut Claim) -> Result<()> {
        let mut argmax = Argmax::new(&tile.tiling);
        let suspect = tile.scan_masked(
            claim,
            #[inline(always)]
            |masked| {
                argmax.push(masked);
                None
            },
        )?;
        let (top, label) = argmax.finish();
        let feasible = tile.check(suspect, top, claim)?;
        tile.write_labels(&self.0, claim, feasible.select(label, -1.0));
        Ok(())
    }
}
