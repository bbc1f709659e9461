//! A bitmap or a Bloom filter of a column of keys. Every key passes it, and few other values do.

use std::ops::RangeInclusive;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;

use super::keys::integer_range;
use crate::Result;
use crate::data::{Element, hash_rows, pack_bits};

/// Integer keys get an exact bitmap if they span less than `EXACT_SPAN` values, or less than
/// `EXACT_SPAN_PER_KEY` for each key.
const EXACT_SPAN: u64 = if cfg!(debug_assertions) { 64 } else { 1 << 23 };
const EXACT_SPAN_PER_KEY: u64 = 32;

/// With three bits set for a key, about one in a hundred other values passes.
const BLOOM_BITS_PER_KEY: usize = 16;

pub(crate) struct KeyFilter {
    /// The least and the greatest key, if they are integers.
    pub range: Option<RangeInclusive<i64>>,
    pub passes_nulls: bool,
    /// If set, bit `i` of `words` stands for this value plus `i`. Otherwise they are a Bloom
    /// filter.
    exact_from: Option<i64>,
    words: Vec<u64>,
}

/// The word of a Bloom filter for a hash, and the bits there. One word is one cache miss.
#[inline(always)]
fn bloom_bits(hash: u64, words: usize) -> (usize, u64) {
    let word = ((hash >> 32) * words as u64) >> 32;
    (word as usize, 1 << (hash & 63) | 1 << (hash >> 6 & 63) | 1 << (hash >> 12 & 63))
}

impl KeyFilter {
    pub fn new(keys: &ArrayRef, null_matches: bool) -> Result<Self> {
        let range = integer_range(keys);
        let passes_nulls = null_matches && keys.null_count() > 0;
        let span = |range: &RangeInclusive<i64>| range.end().abs_diff(*range.start());
        let longest = EXACT_SPAN.max(keys.len() as u64 * EXACT_SPAN_PER_KEY);
        let Some(exact) = range.clone().filter(|range| span(range) < longest) else {
            let mut words = vec![0; (keys.len() * BLOOM_BITS_PER_KEY).div_ceil(64).max(1)];
            for hash in hash_rows(std::slice::from_ref(keys), keys.len())? {
                let (word, bits) = bloom_bits(hash, words.len());
                words[word] |= bits;
            }
            return Ok(Self { range, passes_nulls, exact_from: None, words });
        };
        let mut words = vec![0; (span(&exact) / 64) as usize + 1];
        // What lies under a NULL is arbitrary, and at worst lets one more value pass.
        for key in i64::reader(keys).iter().filter(|key| exact.contains(key)) {
            let bit = key.abs_diff(*exact.start());
            words[(bit / 64) as usize] |= 1 << (bit % 64);
        }
        Ok(Self { range, passes_nulls, exact_from: Some(*exact.start()), words })
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.words.as_slice())
    }

    /// The values that may be among the keys. Equal values always get the same answer.
    pub fn test(&self, values: &ArrayRef) -> Result<BooleanBuffer> {
        let words = self.words.as_slice();
        let passes = match self.exact_from {
            Some(least) => pack_bits(i64::reader(values), i64::reader(values), move |value, _| {
                let bit = value.wrapping_sub(least) as u64;
                words.get((bit / 64) as usize).map_or(0, |word| word >> (bit % 64)) & 1 == 1
            }),
            None => {
                let hashes = hash_rows(std::slice::from_ref(values), values.len())?;
                let passes = pack_bits(&hashes, &hashes, |hash, _| {
                    let (word, bits) = bloom_bits(hash, words.len());
                    words[word] & bits == bits
                });
                // A source may skip rows by the range alone, and must get the same answer.
                self.range.as_ref().map_or(passes.clone(), |range| {
                    let values = i64::reader(values);
                    &passes & &pack_bits(values, values, |value, _| range.contains(&value))
                })
            }
        };
        Ok(match values.nulls() {
            Some(nulls) if self.passes_nulls => &passes | &!nulls.inner(),
            Some(nulls) => &passes & nulls.inner(),
            None => passes,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::array_of;

    #[test]
    fn every_key_passes_and_few_strangers_do() {
        for step in [2, 1 << 40] {
            let keys = array_of((-500..500_i64).map(|n| Some(n * step)).chain([None]));
            let strangers = array_of((-5000..5000_i64).map(|n| Some(n * step + 1)));
            for null_matches in [false, true] {
                let filter = KeyFilter::new(&keys, null_matches).unwrap();
                let passed = filter.test(&keys).unwrap();
                assert_eq!(passed.count_set_bits(), 1000 + usize::from(null_matches));
                assert!(filter.test(&strangers).unwrap().count_set_bits() < 300);
            }
        }
    }
}
