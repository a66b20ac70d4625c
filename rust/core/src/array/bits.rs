//! A growing string of bits.

/// The common form of all masks: one bit for each label, row after row, with no padding.
#[derive(Default)]
pub struct Bits {
    /// Ends with a spare word, so that any 64 bits that start inside can be read.
    words: Vec<u64>,
    len: usize,
}

#[inline(always)]
fn lowest(count: usize) -> u64 {
    u64::MAX >> (64 - count)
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
        self.len = 0;
    }

    /// Appends the lowest `count` bits, 1 to 64 of them.
    #[inline(always)]
    pub fn push(&mut self, bits: u64, count: usize) {
        let placed = u128::from(bits & lowest(count)) << (self.len % 64);
        let words = &mut self.words[self.len / 64..][..2];
        words[0] |= placed as u64;
        words[1] = (placed >> 64) as u64;
        self.len += count;
    }

    #[inline(always)]
    pub fn push_repeated(&mut self, bit: bool, count: usize) {
        for done in (0..count).step_by(64) {
            self.push(if bit { u64::MAX } else { 0 }, (count - done).min(64));
        }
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
        let words = &self.words[position / 64..][..2];
        ((u128::from(words[1]) << 64 | u128::from(words[0])) >> (position % 64)) as u64
    }

    /// Whether any of `count` bits from `position` on is set.
    #[inline(always)]
    pub fn any(&self, position: usize, count: usize) -> bool {
        (0..count)
            .step_by(64)
            .any(|done| self.word_at(position + done) & lowest((count - done).min(64)) != 0)
    }

    #[inline(always)]
    pub fn words(&self) -> &[u64] {
        &self.words
    }
}
