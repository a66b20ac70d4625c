//! Loads eight sequences, a block of positions at a time. Padding and skipped positions are never
//! read.

use std::mem;
use std::ops::Range;

use fearless_simd::{SimdBase, SimdWiden, f32x16};

use super::Sequences;
use super::positions::{read_masks, read_scores};
use crate::array::{Allowed, Bits, Dtype, View};
use crate::driver::{Claim, Watch};
use crate::rules::semiring::ROWS;
use crate::simd::{F64, Flags, Isa, Lanes, Real, prefetch, simd};
use crate::{Error, Result, ensure};

/// A block of this many scores of each sequence stays in the first-level cache.
const BLOCK_SCORES: usize = 256;

pub struct Reader<'a, S: Isa> {
    pub simd: S,
    pub batch: &'a Sequences<'a>,
    source: &'a View<'a>,
    watch: Watch<'a>,
    first_sequence: usize,
    /// Lanes without a sequence have the length 0.
    pub lengths: [usize; ROWS],
    /// Each sequence's positions, if the batch selects some.
    places: Option<[Vec<usize>; ROWS]>,
    singles: Vec<f32>,
    doubles: Vec<f64>,
    bits: [Bits; ROWS],
    scores: Vec<F64<S>>,
    masked: Vec<F64<S>>,
}

/// The K scores of each position of a block. Those of padding are 0.
pub struct Block<'a, S: Isa> {
    pub scores: &'a [F64<S>],
    /// The same, but −∞ where the mask forbids, if there is one.
    pub masked: Option<&'a [F64<S>]>,
}

/// Asks for a block's scores a piece at a time, as the CPU doesn't foresee eight streams that jump
/// backward.
pub struct Prefetcher {
    addresses: [*const u8; ROWS],
    offset: usize,
    step: usize,
}

impl Prefetcher {
    /// To be called once for each position of the current block.
    #[inline(always)]
    pub fn advance(&mut self) {
        let mut line = self.offset.next_multiple_of(64);
        self.offset += self.step;
        while line < self.offset {
            for address in self.addresses {
                prefetch(address.wrapping_add(line));
            }
            line += 64;
        }
    }
}

impl<'a, S: Isa> Reader<'a, S> {
    pub fn new(simd: S, batch: &'a Sequences, source: &'a View, watch: Watch<'a>) -> Self {
        Self {
            simd,
            batch,
            source,
            watch,
            first_sequence: 0,
            lengths: [0; ROWS],
            places: (batch.positions.selected.as_ref()).map(|_| Default::default()),
            singles: Vec::new(),
            doubles: Vec::new(),
            bits: Default::default(),
            scores: Vec::new(),
            masked: Vec::new(),
        }
    }

    pub fn start(&mut self, claim: &Claim) {
        let rows = claim.rows();
        self.first_sequence = rows.start;
        if let Some(places) = &mut self.places {
            self.lengths = [0; ROWS];
            for (lane, sequence) in rows.enumerate() {
                (self.batch.positions).list(sequence, self.batch.n_positions, &mut places[lane]);
                self.lengths[lane] = places[lane].len();
            }
            return;
        }
        let mut lengths = [0.0; ROWS];
        match &self.batch.positions.lengths {
            Some(view) => view.read(rows.start, 0, &mut lengths[..rows.len()]),
            None => lengths[..rows.len()].fill(f64::INFINITY),
        }
        self.lengths = lengths.map(|length| (length as usize).min(self.batch.n_positions));
    }

    #[inline(always)]
    pub fn n_tags(&self) -> usize {
        self.batch.chain.n_tags
    }

    pub fn longest(&self) -> usize {
        self.lengths.into_iter().fold(0, usize::max)
    }

    /// The lengths, to find the lanes that end at a position.
    #[inline(always)]
    pub fn ends(&self) -> F64<S> {
        F64::from_fn(self.simd, |lane| self.lengths[lane] as f64)
    }

    pub fn block_len(&self) -> usize {
        BLOCK_SCORES.div_ceil(self.n_tags()).next_multiple_of(2)
    }

    /// `positions` are at most [`Reader::block_len`].
    #[simd]
    pub fn load(&mut self, simd: S, positions: Range<usize>) -> Result<Block<'_, S>> {
        if self.watch.interrupted() {
            return Err(Error::Interrupted);
        }
        // A block is staged in two halves, as a transposition of `f32` takes 16 rows.
        let half = positions.len().div_ceil(2) * self.n_tags();
        let mut scores = mem::take(&mut self.scores);
        grow(&mut scores, 2 * half, F64::splat(simd, 0.0));
        let (first, second) = scores[..2 * half].split_at_mut(half);
        let is_valid = if matches!(self.source.dtype(), Dtype::F32 | Dtype::F16 | Dtype::Bf16) {
            let (staging, mut valid) = (mem::take(&mut self.singles), Flags::splat(simd, true));
            self.singles = self.stage(staging, &positions);
            f32::for_columns(
                simd,
                &self.singles[..2 * ROWS * half],
                #[inline(always)]
                |index, both| {
                    (first[index], second[index]) = widen(simd, both);
                    valid &= both.le(f32::LARGEST);
                },
            );
            valid.all()
        } else {
            let staging = mem::take(&mut self.doubles);
            self.doubles = self.stage(staging, &positions);
            f64::to_columns(simd, &self.doubles[..ROWS * half], first);
            f64::to_columns(simd, &self.doubles[ROWS * half..][..ROWS * half], second);
            let mut valid = Flags::splat(simd, true);
            for score in &scores[..2 * half] {
                valid &= score.le(f64::MAX);
            }
            valid.all()
        };
        self.scores = scores;
        if !is_valid {
            self.find_bad_score()?;
        }

        let n_scores = positions.len() * self.n_tags();
        if let Allowed::All = self.batch.allowed {
            return Ok(Block {
                scores: &self.scores[..n_scores],
                masked: None,
            });
        }
        self.mask(simd, positions)?;
        Ok(Block {
            scores: &self.scores[..n_scores],
            masked: Some(&self.masked),
        })
    }

    /// How many of the positions a lane's sequence has.
    #[inline(always)]
    fn count(&self, lane: usize, start: usize, end: usize) -> usize {
        self.lengths[lane].min(end).saturating_sub(start)
    }

    /// Copies the first half of the positions for each lane, and then the second.
    fn stage<T: Real>(&self, mut staging: Vec<T>, positions: &Range<usize>) -> Vec<T> {
        let (n_tags, half) = (self.n_tags(), positions.len().div_ceil(2));
        grow(&mut staging, 2 * ROWS * half * n_tags, T::default());
        for index in 0..2 * ROWS {
            let (lane, start) = (index % ROWS, positions.start + index / ROWS * half);
            let count = self.count(lane, start, positions.end.min(start + half));
            let staged = &mut staging[index * half * n_tags..][..half * n_tags];
            let (present, padding) = staged.split_at_mut(count * n_tags);
            match &self.places {
                _ if count == 0 => {}
                None => self.source.read(self.row(lane, start), 0, present),
                Some(places) => {
                    let own = &places[lane][start..start + count];
                    read_scores(self.source, self.row(lane, 0), own, present);
                }
            }
            if count < half {
                padding.fill(T::default());
            }
        }
        staging
    }

    /// For the block that the backward pass reaches after this one.
    #[inline(always)]
    pub fn prefetcher(&self, block: &Range<usize>) -> Prefetcher {
        let start = block.start.saturating_sub(self.block_len());
        let mut addresses = [std::ptr::null(); ROWS];
        for (lane, address) in addresses.iter_mut().enumerate() {
            *address = self.source.address(self.row(lane, start));
        }
        let position_bytes = self.n_tags() * self.source.dtype().size();
        Prefetcher {
            addresses,
            offset: 0,
            step: (self.block_len() * position_bytes).div_ceil(block.len()),
        }
    }

    #[inline(always)]
    fn mask(&mut self, simd: S, positions: Range<usize>) -> Result<()> {
        let n_tags = self.n_tags();
        for lane in 0..ROWS {
            let (first, start) = (self.row(lane, 0), positions.start);
            let count = self.count(lane, start, positions.end);
            let (allowed, bits) = (&self.batch.allowed, &mut self.bits[lane]);
            match &self.places {
                _ if count == 0 => bits.reset(0),
                None => allowed.read(simd, first + start..first + start + count, n_tags, bits)?,
                Some(places) => {
                    let own = &places[lane][start..start + count];
                    read_masks(simd, allowed, first, own, n_tags, bits)?;
                }
            }
        }
        self.masked.clear();
        self.masked
            .extend_from_slice(&self.scores[..positions.len() * n_tags]);
        for (chunk, scores) in self.masked.chunks_mut(32).enumerate() {
            let word = |lane: usize| f64::from_bits(self.bits[lane].short_word_at(32 * chunk));
            let mut words = F64::from_fn(simd, word).to_bits();
            for score in scores {
                let allowed = F64::from_bits(words << 63).has_sign_bit();
                *score = allowed.select(*score, f64::NEG_INFINITY);
                words >>= 1;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn row(&self, lane: usize, position: usize) -> usize {
        (self.first_sequence + lane) * self.batch.n_positions + position
    }

    /// Fails at the first NaN or +∞ of the tile, wherever the passes have got to.
    #[cold]
    fn find_bad_score(&self) -> Result<()> {
        let mut scores = vec![0.0; self.n_tags()];
        for (lane, &length) in self.lengths.iter().enumerate() {
            for level in 0..length {
                let position = self.places.as_ref().map_or(level, |x| x[lane][level]);
                self.source.read(self.row(lane, position), 0, &mut scores);
                for (tag, &score) in scores.iter().enumerate() {
                    ensure!(
                        score <= f64::MAX,
                        "scores holds {score} in row {}, at position {position}, tag {tag}: a \
                         score must be finite or -inf. If this is padding, pass lengths or where; \
                         else look for an overflow or a missing value in the model's output",
                        self.first_sequence + lane
                    );
                }
            }
        }
        Ok(())
    }
}

/// The first eight lanes, and the last.
#[inline(always)]
fn widen<S: Isa>(simd: S, both: Lanes<f32, S>) -> (F64<S>, F64<S>) {
    let (first, second) = f32x16::from_slice(simd, both.as_slice()).widen();
    (
        F64::load(simd, first.as_slice()),
        F64::load(simd, second.as_slice()),
    )
}

/// Cuts `positions` into pieces of `len`, of which the last may be shorter.
#[inline(always)]
pub fn pieces(
    positions: Range<usize>,
    len: usize,
) -> impl DoubleEndedIterator<Item = Range<usize>> {
    let end = positions.end;
    positions
        .step_by(len)
        .map(move |start| start..end.min(start + len))
}

#[inline(always)]
pub fn grow<T: Copy>(buffer: &mut Vec<T>, len: usize, value: T) {
    buffer.resize(len.max(buffer.len()), value);
}
