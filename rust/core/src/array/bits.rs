//! A growing string of bits.

/// The common form of all masks: one bit for each label, row after row, with no padding.
#[derive(Default)]
pub struct Bits {
    /// Ends with a spare word, so that any 64 bits that start inside can be read.
    words: Vec<u64>,
    len: usize,
    /// A copy of the word being filled, so that pushes don't wait for one another's stores.
    last: u64,
}

#[inline(always)]
pub(super) fn lowest(count: usize) -> u64 {
    u64::MAX >> (64 - count)
}

#[inline(always)]
fn word_at(words: &[u64], position: usize) -> u64 {
    let (words, offset) = (&words[position / 64..][..2], position % 64);
    words[0] >> offset | words[1] << 1 << (63 - offset)
}

/// Whether `test` holds for the position of any set bit, counted from `first`.
#[inline(always)]
pub(super) fn any_set(mut word: u64, first: usize, test: impl Fn(usize) -> bool) -> bool {
    while word != 0 {
        if test(first + word.trailing_zeros() as usize) {
            return true;
        }
        word &= word - 1;
    }
    false
}

/// The words of some [`Bits`], of which there is at least one.
#[derive(Clone, Copy)]
pub struct BitReader<'a>(&'a [u64]);

impl BitReader<'_> {
    /// The 64 bits from a byte of the string on, in one load.
    #[inline(always)]
    pub fn at_byte(self, byte: usize) -> u64 {
        if cfg!(target_endian = "big") {
            return word_at(self.0, 8 * byte);
        }
        let byte = byte.min(8 * (self.0.len() - 1));
        // SAFETY: the eight bytes start no later than the last word does.
        unsafe { self.0.as_ptr().byte_add(byte).read_unaligned() }
    }
}

impl Bits {
    /// Empties the string, and makes room for `capacity` bits.
    #[inline(always)]
    pub fn reset(&mut self, capacity: usize) {
        let n_words = capacity / 64 + 2;
        if self.words.len() < n_words {
            self.words.resize(n_words, 0);
        }
        self.words[0] = 0;
        (self.len, self.last) = (0, 0);
    }

    /// Appends the lowest `count` bits, 1 to 64 of them.
    #[inline(always)]
    pub fn push(&mut self, bits: u64, count: usize) {
        let (bits, offset) = (bits & lowest(count), self.len % 64);
        let placed = [self.last | bits << offset, bits >> 1 >> (63 - offset)];
        self.words[self.len / 64..][..2].copy_from_slice(&placed);
        self.last = if offset + count < 64 {
            placed[0]
        } else {
            placed[1]
        };
        self.len += count;
    }

    /// Appends all 64 bits that `pack` makes of each piece.
    #[inline(always)]
    pub fn push_words<P>(&mut self, pieces: &[P], mut pack: impl FnMut(&P) -> u64) {
        if self.len.is_multiple_of(64) {
            let words = &mut self.words[self.len / 64..][..=pieces.len()];
            for (word, piece) in words.iter_mut().zip(pieces) {
                *word = pack(piece);
            }
            words[pieces.len()] = 0;
            self.len += 64 * pieces.len();
        } else {
            for piece in pieces {
                self.push(pack(piece), 64);
            }
        }
    }

    #[inline(always)]
    pub fn push_repeated(&mut self, bit: bool, count: usize) {
        self.push_repeated_except(bit, count, &[]);
    }

    /// Appends `count` bits, which are `bit` but at some distinct offsets.
    #[inline(always)]
    pub fn push_repeated_except(&mut self, bit: bool, count: usize, offsets: &[u32]) {
        let (start, end) = (self.len, self.len + count);
        let words = &mut self.words[..=end / 64];
        words[start / 64..].fill(if bit { u64::MAX } else { 0 });
        words[start / 64] = words[start / 64] << (start % 64) | self.last;
        words[end / 64] &= (1 << (end % 64)) - 1;
        for &offset in offsets {
            let position = start + offset as usize;
            words[position / 64] ^= 1 << (position % 64);
        }
        (self.len, self.last) = (end, words[end / 64]);
    }

    /// Appends a copy of the first `count` bits.
    #[inline(always)]
    pub fn push_prefix(&mut self, count: usize) {
        for done in (0..count).step_by(64) {
            self.push(self.word_at(done), (count - done).min(64));
        }
    }

    /// The 64 bits from `position` on; those past the end are 0 up to the end of its word.
    #[inline(always)]
    pub fn word_at(&self, position: usize) -> u64 {
        word_at(&self.words, position)
    }

    /// As [`Bits::word_at`], but in one load, and only the lowest 57 bits are right.
    #[inline(always)]
    pub fn short_word_at(&self, position: usize) -> u64 {
        self.reader().at_byte(position / 8) >> (position % 8)
    }

    /// The string, for a loop to keep in registers.
    #[inline(always)]
    pub fn reader(&self) -> BitReader<'_> {
        assert!(!self.words.is_empty(), "the string was never reset");
        BitReader(&self.words)
    }

    /// Whether any of `count` bits from `position` on is set.
    #[inline(always)]
    pub fn any(&self, position: usize, count: usize) -> bool {
        let whole = (count - 1) / 64 * 64;
        self.word_at(position + whole) & lowest(count - whole) != 0
            || (0..whole)
                .step_by(64)
                .any(|done| self.word_at(position + done) != 0)
    }

    /// As [`Bits::any`], but a bit counts only if `test` holds for its offset from `position`.
    #[inline(always)]
    pub fn any_where(&self, position: usize, count: usize, test: impl Fn(usize) -> bool) -> bool {
        let mut done = 0;
        while count - done > 64 {
            if any_set(self.word_at(position + done), done, &test) {
                return true;
            }
            done += 64;
        }
        any_set(
            self.word_at(position + done) & lowest(count - done),
            done,
            test,
        )
    }

    /// Whether each row of `row_len` bits, up to 57, has one set. A step tests several rows.
    pub fn any_in_every_row(&self, row_len: usize) -> bool {
        let step = 57 / row_len * row_len;
        let firsts = lowest(step) / lowest(row_len);
        let (mut position, mut borrows) = (0, 0);
        while position + step <= self.len {
            // Taking 1 from each row turns a last bit on only if that row or an earlier one is 0.
            let rows = self.short_word_at(position);
            borrows |= rows.wrapping_sub(firsts) & !rows;
            position += step;
        }
        let mut rest = (position..self.len).step_by(row_len);
        borrows & firsts << (row_len - 1) == 0 && rest.all(|start| self.any(start, row_len))
    }

    #[inline(always)]
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// For clearing bits, after the last push.
    #[inline(always)]
    pub fn words_mut(&mut self) -> &mut [u64] {
        &mut self.words
    }
}
