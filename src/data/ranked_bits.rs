//! A bitmap with rank and select: how many bits are set before a place, and where the n-th is.

use arrow::buffer::BooleanBuffer;

pub(crate) struct RankedBits {
    words: Vec<u64>,
    /// For each word and the end, how many bits are set before it.
    before: Vec<u32>,
    length: u32,
}

impl RankedBits {
    pub fn new(bits: &BooleanBuffer) -> Self {
        let words: Vec<u64> = bits.bit_chunks().iter_padded().chain([0]).collect();
        let mut before = Vec::with_capacity(words.len());
        let mut count = 0;
        for word in &words {
            before.push(count);
            count += word.count_ones();
        }
        Self { words, before, length: bits.len() as u32 }
    }

    pub fn count(&self) -> u32 {
        self.before(self.length)
    }

    /// How many bits are set before `place`, which may be the end.
    pub fn before(&self, place: u32) -> u32 {
        let word = place as usize / 64;
        self.before[word] + (self.words[word] & ((1 << (place % 64)) - 1)).count_ones()
    }

    /// The place of the set bit that has `number` others before it, or else the end.
    pub fn nth(&self, number: u32) -> u32 {
        if number >= self.count() {
            return self.length;
        }
        let word = self.before.partition_point(|before| *before <= number) - 1;
        // Clears the lowest set bit until the wanted one is the lowest.
        let rest = (self.before[word]..number).fold(self.words[word], |bits, _| bits & (bits - 1));
        64 * word as u32 + rest.trailing_zeros()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.words[..]) + size_of_val(&self.before[..])
    }
}
