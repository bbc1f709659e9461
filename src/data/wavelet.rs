//! A wavelet matrix over the ranks of some rows. It finds the k-th least in any ranges of rows, or
//! counts those below a rank, a bit at a time from the highest. How far apart the ranges lie costs
//! nothing.

use std::ops::Range;

use arrow::buffer::BooleanBuffer;

use crate::pipeline::cancel;

pub(crate) struct WaveletMatrix {
    levels: Vec<Level>,
    /// Where the ranges of a search are in the level that it has reached.
    parts: Vec<Range<u32>>,
}

/// One bit of each rank. The next level has the ranks whose bit is 0 here, then the others.
struct Level {
    words: Vec<Word>,
    zeros: u32,
}

#[derive(Clone, Copy)]
struct Word {
    bits: u64,
    /// How many bits are set in the words before this one.
    ones_before: u32,
}

impl Level {
    fn new(bits: &BooleanBuffer) -> Self {
        let mut words = Vec::new();
        let mut ones = 0;
        for word in bits.bit_chunks().iter_padded().chain([0]) {
            words.push(Word { bits: word, ones_before: ones });
            ones += word.count_ones();
        }
        Self { words, zeros: bits.len() as u32 - ones }
    }

    fn ones_before(&self, position: u32) -> u32 {
        let word = self.words[position as usize / 64];
        let lower_bits = (1 << (position % 64)) - 1;
        word.ones_before + (word.bits & lower_bits).count_ones()
    }

    /// Where the next level has those of `range` whose bit is 0 here, and those whose bit is 1.
    fn split(&self, range: &Range<u32>) -> [Range<u32>; 2] {
        let start = self.ones_before(range.start);
        let end = self.ones_before(range.end);
        [range.start - start..range.end - end, self.zeros + start..self.zeros + end]
    }
}

impl WaveletMatrix {
    /// Each of the `ranks` is less than their number.
    pub fn new(mut ranks: Vec<u32>) -> Self {
        let mut levels = Vec::new();
        for bit in (0..ranks.len().next_power_of_two().ilog2()).rev() {
            cancel::spend(ranks.len());
            let is_set = |rank: u32| rank >> bit & 1 == 1;
            let bits = BooleanBuffer::collect_bool(ranks.len(), |index| is_set(ranks[index]));
            levels.push(Level::new(&bits));
            let (ones, zeros): (Vec<u32>, Vec<u32>) = ranks.iter().partition(|&&rank| is_set(rank));
            ranks = [zeros, ones].concat();
        }
        Self { levels, parts: Vec::new() }
    }

    /// The rank among `rows` that has so many `lesser` ones.
    pub fn nth(&mut self, rows: &[Range<u32>], mut lesser: usize) -> usize {
        let mut found = 0;
        self.descend(rows, |zeros| {
            let bit = usize::from(lesser >= zeros);
            lesser -= bit * zeros;
            found = 2 * found + bit;
            bit
        });
        found
    }

    /// How many of `rows` have a rank below this one.
    pub fn count_below(&mut self, rows: &[Range<u32>], rank: u32) -> usize {
        let mut bits_left = self.levels.len();
        if u64::from(rank) >> bits_left > 0 {
            return rows.iter().map(ExactSizeIterator::len).sum();
        }
        let mut count = 0;
        self.descend(rows, |zeros| {
            bits_left -= 1;
            let bit = (rank >> bits_left & 1) as usize;
            count += bit * zeros;
            bit
        });
        count
    }

    /// At each level, `choose` is told how many of the rows left have a 0, and gives the bit of
    /// those to go on with.
    #[inline]
    fn descend(&mut self, rows: &[Range<u32>], mut choose: impl FnMut(usize) -> usize) {
        rows.clone_into(&mut self.parts);
        cancel::spend(self.levels.len());
        for level in &self.levels {
            let bit = choose(self.parts.iter().map(|part| level.split(part)[0].len()).sum());
            self.parts.iter_mut().for_each(|part| *part = level.split(part)[bit].clone());
        }
    }
}
