//! Sorts rows by several keys without comparing values one pair at a time.
//!
//! Each key is cut into 64-bit digits that order as it does: one for a number, one for each seven
//! bytes of text. Rows are sorted by the first digit, and each run of ties by the next. Rows that
//! tie on every key keep their order.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{Decimal128Type, Float64Type, Int64Type};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::{Batch, Physical, comparable, float_rank};
use crate::pipeline::cancel;

/// The eighth byte of a text digit tells how many of the seven are real, or that more follow.
const BYTES_PER_DIGIT: usize = 7;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SortOrder {
    pub descending: bool,
    pub nulls_first: bool,
}

/// A sort key that is a column of a batch.
#[derive(Clone, Copy)]
pub(crate) struct SortColumn {
    pub position: usize,
    pub order: SortOrder,
}

impl SortColumn {
    pub fn ascending(position: usize) -> Self {
        Self { position, order: SortOrder::default() }
    }
}

enum Digits {
    /// Whether each value is not NULL. A column with NULLs is sorted by this, and then by value.
    Validity(BooleanBuffer),
    Bools(BooleanBuffer),
    Words(ScalarBuffer<i64>),
    Floats(ScalarBuffer<f64>),
    Wide(ScalarBuffer<i128>),
    Bytes(BinaryViewArray),
}

struct Key {
    digits: Digits,
    nulls: Option<NullBuffer>,
    /// All ones to reverse the order.
    flip: u64,
}

struct Digit {
    bits: u64,
    /// Whether the value has another digit after this one.
    has_more: bool,
}

impl Key {
    #[inline(always)]
    fn digit(&self, row: usize, depth: usize) -> Digit {
        const SIGN: u64 = 1 << 63;
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return Digit { bits: 0, has_more: false };
        }
        let (bits, has_more) = match &self.digits {
            Digits::Validity(bits) | Digits::Bools(bits) => (bits.value(row).into(), false),
            Digits::Words(words) => (words[row] as u64 ^ SIGN, false),
            Digits::Floats(floats) => (float_rank(floats[row]) as u64 ^ SIGN, false),
            Digits::Wide(wide) if depth == 0 => ((wide[row] >> 64) as u64 ^ SIGN, true),
            Digits::Wide(wide) => (wide[row] as u64, false),
            Digits::Bytes(values) => {
                let rest = &values.value(row)[depth * BYTES_PER_DIGIT..];
                let leading = match rest.first_chunk::<8>() {
                    Some(eight) => u64::from_be_bytes(*eight) & !0xff,
                    None => rest
                        .iter()
                        .enumerate()
                        .fold(0, |digit, (i, &b)| digit | u64::from(b) << (56 - 8 * i)),
                };
                let length = rest.len().min(BYTES_PER_DIGIT + 1);
                (leading | length as u64, rest.len() > BYTES_PER_DIGIT)
            }
        };
        Digit { bits: bits ^ self.flip, has_more }
    }
}

/// Which digit of which key decides next.
#[derive(Clone, Copy, Default)]
struct Level {
    key: usize,
    depth: usize,
}

pub(crate) struct Sorter {
    keys: Vec<Key>,
}

impl Sorter {
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a ArrayRef, SortOrder)>) -> Result<Self> {
        let flip = |reverse: bool| if reverse { u64::MAX } else { 0 };
        let mut keys = Vec::new();
        for (array, order) in columns {
            let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0).cloned();
            if let Some(nulls) = &nulls {
                let digits = Digits::Validity(nulls.inner().clone());
                keys.push(Key { digits, nulls: None, flip: flip(!order.nulls_first) });
            }
            keys.push(Key { digits: digits(array)?, nulls, flip: flip(order.descending) });
        }
        Ok(Self { keys })
    }

    pub fn by_columns(rows: &Batch, keys: &[SortColumn]) -> Result<Self> {
        Self::new(keys.iter().map(|key| (&rows.columns[key.position], key.order)))
    }

    /// The level after `level`, for the rows that tie with `row` there.
    fn level_after(&self, level: Level, row: u32) -> Level {
        if self.keys[level.key].digit(row as usize, level.depth).has_more {
            Level { depth: level.depth + 1, ..level }
        } else {
            Level { key: level.key + 1, depth: 0 }
        }
    }

    /// Moves the least `wanted` of `rows` to the front, in order. The others follow in any order.
    pub fn sort(&self, rows: &mut [u32], wanted: usize) {
        // An entry has a digit in its high half and a row in its low, so ties keep their order.
        let mut entries: Vec<u128> = vec![0; rows.len()];
        let mut unsorted: Vec<(Range<usize>, Level)> = vec![(0..rows.len(), Level::default())];
        while let Some((range, level)) = unsorted.pop() {
            let Some(key) = self.keys.get(level.key) else { continue };
            let mut start = range.start;
            let rows = &mut rows[range.clone()];
            let entries = &mut entries[range];
            for (entry, &row) in entries.iter_mut().zip(rows.iter()) {
                let digit = key.digit(row as usize, level.depth);
                *entry = u128::from(digit.bits) << 64 | u128::from(row);
            }
            let contenders = bring_forward(entries, wanted.saturating_sub(start));
            cancel::sort_by_key(&mut entries[..contenders], |entry| *entry);
            rows.iter_mut().zip(entries.iter()).for_each(|(row, entry)| *row = *entry as u32);
            for ties in entries[..contenders].chunk_by(|a, b| a >> 64 == b >> 64) {
                if start >= wanted {
                    break;
                }
                if ties.len() > 1 {
                    let next_level = self.level_after(level, ties[0] as u32);
                    unsorted.push((start..start + ties.len(), next_level));
                }
                start += ties.len();
            }
        }
    }

    /// Distributes the rows `0..count` into about `parts` lists, such that sorting each list sorts
    /// all.
    pub fn split(&self, count: usize, parts: usize) -> Vec<Vec<u32>> {
        const SAMPLES_PER_PART: usize = 32;
        if parts <= 1 || count < parts {
            return vec![(0..count as u32).collect()];
        }
        let mut rng = fastrand::Rng::with_seed(0);
        let mut sample: Vec<u32> =
            (0..parts * SAMPLES_PER_PART).map(|_| rng.u32(..count as u32)).collect();
        self.sort(&mut sample, usize::MAX);
        let bounds: Vec<u32> = sample.into_iter().step_by(SAMPLES_PER_PART).skip(1).collect();
        let first_digit =
            |row: u32| self.keys.first().map_or(0, |key| key.digit(row as usize, 0).bits);
        let bound_digits: Vec<u64> = bounds.iter().map(|&bound| first_digit(bound)).collect();
        let mut lists = vec![Vec::new(); parts];
        for row in 0..count as u32 {
            cancel::spend(1);
            let digit = first_digit(row);
            let mut part = bound_digits.partition_point(|&bound| bound < digit);
            if bound_digits.get(part) == Some(&digit) {
                part += bounds[part..].partition_point(|&bound| self.compare(bound, row).is_lt());
            }
            lists[part].push(row);
        }
        lists
    }

    /// Which of the rows `0..rows`, which are sorted, do not tie with the row before.
    pub fn first_of_ties(&self, rows: usize) -> BooleanBuffer {
        BooleanBuffer::collect_bool(rows, |row| {
            row == 0 || self.compare(row as u32 - 1, row as u32).is_ne()
        })
    }

    /// How two rows compare on the keys.
    pub fn compare(&self, a: u32, b: u32) -> std::cmp::Ordering {
        let mut level = Level::default();
        while let Some(key) = self.keys.get(level.key) {
            let of_a = key.digit(a as usize, level.depth);
            let of_b = key.digit(b as usize, level.depth);
            let order = of_a.bits.cmp(&of_b.bits);
            if order.is_ne() {
                return order;
            }
            level = self.level_after(level, a);
        }
        std::cmp::Ordering::Equal
    }
}

/// Moves to the front the least `wanted` entries and all whose digits tie with those, and tells how
/// many that is. The others then need no sorting.
fn bring_forward(entries: &mut [u128], wanted: usize) -> usize {
    let all_tie = || entries.iter().all(|entry| entry >> 64 == entries[0] >> 64);
    if wanted >= entries.len() / 2 || all_tie() {
        return entries.len();
    }
    let last_digit = *entries.select_nth_unstable(wanted).1 >> 64;
    let mut count = wanted;
    for place in wanted..entries.len() {
        if entries[place] >> 64 == last_digit {
            entries.swap(count, place);
            count += 1;
        }
    }
    count
}

/// For each value a number that is no greater than that of any value which sorts after it, in this
/// array or another of its type.
pub(crate) fn coarse_ranks(array: &ArrayRef, order: SortOrder) -> Result<Vec<u64>> {
    let digits = match digits(array)? {
        // The first digit of a wide number is nearly always the same.
        Digits::Wide(wide) => {
            let narrow = |&value: &i128| value.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
            Digits::Words(wide.iter().map(narrow).collect())
        }
        other => other,
    };
    let key = Key { digits, nulls: None, flip: if order.descending { u64::MAX } else { 0 } };
    let mut ranks: Vec<u64> = (0..array.len()).map(|row| key.digit(row, 0).bits).collect();
    if let Some(nulls) = array.nulls() {
        let rank = if order.nulls_first { 0 } else { u64::MAX };
        (!nulls.inner()).set_indices().for_each(|row| ranks[row] = rank);
    }
    Ok(ranks)
}

fn digits(array: &ArrayRef) -> Result<Digits> {
    Ok(match Physical::of(array) {
        Physical::Bool => Digits::Bools(array.as_boolean().values().clone()),
        Physical::I64 => Digits::Words(array.as_primitive::<Int64Type>().values().clone()),
        Physical::F64 => Digits::Floats(array.as_primitive::<Float64Type>().values().clone()),
        Physical::I128 => Digits::Wide(array.as_primitive::<Decimal128Type>().values().clone()),
        Physical::Text => Digits::Bytes(array.as_string_view().clone().to_binary_view()),
        Physical::Bytes => Digits::Bytes(array.as_binary_view().clone()),
        Physical::Interval | Physical::List | Physical::Struct => digits(&comparable(array)?)?,
    })
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use super::*;
    use crate::data::array_of;

    #[test]
    fn sorts_stably_as_the_standard_library_does() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut random_row = || {
            let text: String =
                (0..rng.usize(..18)).map(|_| if rng.u8(..12) == 0 { '\0' } else { 'a' }).collect();
            let number = rng.i128(-2..3) << rng.choice([0, 70]).unwrap();
            ((rng.u8(..9) > 0).then_some(text), (rng.u8(..9) > 0).then_some(number))
        };
        let rows: Vec<_> = (0..2000).map(|_| random_row()).collect();
        let texts = array_of(rows.iter().map(|row| row.0.as_deref()));
        let numbers = array_of(rows.iter().map(|row| row.1));
        let descending = SortOrder { descending: true, nulls_first: false };
        let nulls_first = SortOrder { descending: false, nulls_first: true };
        let sorter = Sorter::new([(&texts, descending), (&numbers, nulls_first)]).unwrap();

        let mut expected: Vec<u32> = (0..2000).collect();
        expected.sort_by_key(|&i| (Reverse(&rows[i as usize].0), rows[i as usize].1));
        for parts in [1, 7] {
            let mut lists = sorter.split(rows.len(), parts);
            lists.iter_mut().for_each(|list| sorter.sort(list, usize::MAX));
            assert_eq!(lists.concat(), expected);
        }
    }
}
