//! Sums in 32 groups, by the instance's index. Two runs with one seed pair up group by group.

use super::block::SHRINK;
use crate::loss::{Errors, TILE_ROWS, Threshold};
use crate::math::{ExactSum, leb128};
use crate::simd::{F64, Isa, simd};

pub const N_GROUPS: usize = 32;
const TILES_PER_ROUND: usize = N_GROUPS / TILE_ROWS;

/// The instances with one index modulo [`N_GROUPS`].
#[derive(Clone, Debug, Default)]
pub struct Group {
    pub n_infinite: u64,
    pub n_violations: u64,
    /// Of u and of c, over the finite instances. That of the gap is their difference.
    pub sums: [ExactSum; 2],
}

impl Group {
    pub fn write(&self, bytes: &mut Vec<u8>) {
        leb128::write(bytes, self.n_infinite);
        leb128::write(bytes, self.n_violations);
        self.sums.iter().for_each(|sum| sum.write(bytes));
    }

    /// Takes what [`Self::write`] wrote off the front.
    pub fn read(bytes: &mut &[u8]) -> Option<Self> {
        let count = |bytes: &mut &[u8]| leb128::read(bytes).filter(|&n| n <= super::MAX_SAMPLES);
        Some(Self {
            n_infinite: count(bytes)?,
            n_violations: count(bytes)?,
            sums: [ExactSum::read(bytes)?, ExactSum::read(bytes)?],
        })
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.n_infinite += other.n_infinite;
        self.n_violations += other.n_violations;
        for (own, sum) in self.sums.iter_mut().zip(other.sums) {
            *own += sum;
        }
    }
}

/// Adds a block that starts at instance `first`, and returns its number of violations. `finite`
/// is `errors` with zeros for the infinite instances.
#[simd]
pub(super) fn add_block<S: Isa>(
    simd: S,
    groups: &mut [Group],
    first: u64,
    errors: &[Errors<S>],
    finite: &[Errors<S>],
    threshold: Option<Threshold>,
) -> u64 {
    let mut total = 0;
    for offset in 0..TILES_PER_ROUND.min(errors.len()) {
        let [mut u, mut c, mut violations] = [F64::splat(simd, 0.0); 3];
        for tile in finite[offset..].iter().step_by(TILES_PER_ROUND) {
            u += tile.unconstrained * SHRINK;
            c += tile.constrained * SHRINK;
        }
        if let Some(threshold) = threshold {
            for tile in errors[offset..].iter().step_by(TILES_PER_ROUND) {
                violations += tile.violated(threshold).keep(1.0);
            }
        }
        let start = (first as usize + offset * TILE_ROWS) % N_GROUPS;
        for (lane, group) in groups[start..][..TILE_ROWS].iter_mut().enumerate() {
            for (own, sums) in group.sums.iter_mut().zip([&u, &c]) {
                own.add_scaled(sums.as_slice()[lane], super::block::SHRINK_BITS);
            }
            group.n_violations += violations.as_slice()[lane] as u64;
        }
        total += violations.sum() as u64;
    }
    total
}
