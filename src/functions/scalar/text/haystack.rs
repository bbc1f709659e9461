//! Searches many values at once, in the buffer that they share.
//!
//! The values of a column mostly lie one after another in the bytes that were read from a file. One
//! long search there, which answers for all the values that it passes, is several times as fast as
//! a short search in each.

use std::ops::Range;

use arrow::array::{Array, AsArray, ByteView, MAX_INLINE_VIEW_LEN, StringViewArray};
use arrow::buffer::BooleanBuffer;
use memchr::memmem::Finder;

use crate::functions::Call;

/// How many bytes one search may go past the value that it is for.
const MAX_LOOKAHEAD: usize = 1 << 14;

/// Values that are out of order or far apart gain nothing, so at most this many bytes are searched
/// for each of theirs.
const MOST_WASTE: usize = 8;

/// The first argument, if all the others are constant and it is not, and some row has no NULL.
pub(super) fn only_varying_text<'a>(call: &Call<'a>) -> Option<&'a StringViewArray> {
    let (texts, others) = call.args.split_first()?;
    let has_a_row = call.nulls().is_none_or(|nulls| nulls.null_count() < call.rows);
    let only_texts_vary = !texts.is_constant && others.iter().all(|other| other.is_constant);
    (only_texts_vary && has_a_row).then(|| texts.array.as_string_view())
}

/// Which of `texts` have `needle` in them and pass `test`. A NULL gives either answer.
pub(super) fn rows_containing(
    texts: &StringViewArray,
    needle: &Finder,
    test: impl Fn(&str) -> bool,
) -> BooleanBuffer {
    let mut search =
        Search { needle, buffer: 0, clear: 0..0, ends_at_a_match: false, budget: MAX_LOOKAHEAD };
    let views = texts.views();
    BooleanBuffer::collect_bool(texts.len(), |row| {
        let ByteView { length, buffer_index, offset, .. } = views[row].into();
        let contains = if (length as usize) < needle.needle().len() || texts.is_null(row) {
            false
        } else if length <= MAX_INLINE_VIEW_LEN {
            needle.find(texts.value(row).as_bytes()).is_some()
        } else {
            search.contains(texts, buffer_index, offset as usize..offset as usize + length as usize)
        };
        contains && test(texts.value(row))
    })
}

/// What the last search has shown.
struct Search<'a> {
    needle: &'a Finder<'a>,
    buffer: u32,
    /// No match starts in this part of the buffer.
    clear: Range<usize>,
    /// Whether a match starts at `clear.end`. If not, the search just stopped there.
    ends_at_a_match: bool,
    /// How many bytes may yet be searched beyond the values themselves.
    budget: usize,
}

impl Search<'_> {
    /// `value` is at least as long as the needle.
    #[inline(always)]
    fn contains(&mut self, texts: &StringViewArray, buffer: u32, value: Range<usize>) -> bool {
        let last_start = value.end - self.needle.needle().len();
        self.budget += value.len() * MOST_WASTE;
        let starts_in_clear = buffer == self.buffer && self.clear.start <= value.start;
        let is_all_clear = last_start < self.clear.end;
        let next_match_is_known = self.ends_at_a_match && value.start <= self.clear.end;
        let is_known = starts_in_clear && (is_all_clear || next_match_is_known);
        if !is_known {
            self.buffer = buffer;
            self.search(&texts.data_buffers()[buffer as usize], value);
        }
        self.clear.end <= last_start
    }

    fn search(&mut self, bytes: &[u8], value: Range<usize>) {
        let ahead =
            &bytes[value.start..bytes.len().min(value.end + self.budget.min(MAX_LOOKAHEAD))];
        let found = self.needle.find(ahead);
        let passed = found.unwrap_or(ahead.len() + 1 - self.needle.needle().len());
        self.budget = self.budget.saturating_sub(passed);
        self.clear = value.start..value.start + passed;
        self.ends_at_a_match = found.is_some();
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::UInt32Array;

    use super::*;

    #[test]
    fn agrees_with_a_search_of_each_value_in_any_order() {
        let mut rng = fastrand::Rng::with_seed(5);
        let mut word = |longest| -> String {
            (0..rng.usize(..longest)).map(|_| rng.choice(['a', 'b', 'é']).unwrap()).collect()
        };
        let in_order: StringViewArray = (0..3000).map(|_| Some(word(30))).collect();
        let needles: Vec<String> = (0..40).map(|_| word(12)).collect();
        let rows: UInt32Array = (0..3000).map(|_| rng.u32(..3000)).collect();
        let shuffled = arrow::compute::take(&in_order, &rows, None).unwrap();
        for texts in [&in_order, shuffled.as_string_view()] {
            for needle in &needles {
                let expected = texts.iter().map(|text| text.unwrap().contains(needle)).collect();
                assert_eq!(
                    rows_containing(texts, &Finder::new(needle), |_| true),
                    expected,
                    "{needle}"
                );
            }
        }
    }
}
