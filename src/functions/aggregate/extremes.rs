//! `min` and `max`, of any type.

use arrow::array::{Array, ArrayRef, AsArray};

use super::gather::Selection;
use super::operands::{same_type, values_and_count};
use super::ordered::one_or_many;
use super::reductions::{Operator, reducing};
use super::sort_key::SortKey;
use super::{Accumulator, Aggregates, Aggregation};
use crate::Result;
use crate::data::{Physical, array_of, float_rank};

pub(super) fn register(functions: &mut Aggregates) {
    functions
        .add("min", "The least value, or a list of the n least.")
        .generic("(T) -> T", same_type, extreme::<false>)
        .generic("(T, BIGINT) -> T[]", values_and_count::<1>, by_sorting::<false>);
    functions
        .add("max", "The greatest value, or a list of the n greatest.")
        .generic("(T) -> T", same_type, extreme::<true>)
        .generic("(T, BIGINT) -> T[]", values_and_count::<1>, by_sorting::<true>);
}

fn extreme<const GREATEST: bool>(call: &Aggregation) -> Box<dyn Accumulator> {
    match call.signature.returns.physical() {
        Physical::Bool => reducing::<bool, Extreme<GREATEST>>(call),
        Physical::I64 => reducing::<i64, Extreme<GREATEST>>(call),
        Physical::I128 => reducing::<i128, Extreme<GREATEST>>(call),
        Physical::F64 => reducing::<f64, Extreme<GREATEST>>(call),
        Physical::Text => Box::new(TextExtreme::<GREATEST>::default()),
        _ => by_sorting::<GREATEST>(call),
    }
}

fn by_sorting<const GREATEST: bool>(call: &Aggregation) -> Box<dyn Accumulator> {
    let order = vec![SortKey::nulls_last(0, GREATEST)];
    one_or_many(call, Selection { order, limit: 1, required: &[0] }, 1)
}

/// A value that SQL orders as Rust orders its rank.
trait Ranked: Copy {
    fn rank(self) -> impl Ord;
}

macro_rules! ranked {
    ($($ty:ty: $rank:expr),*) => {$(
        impl Ranked for $ty {
            #[inline(always)]
            fn rank(self) -> impl Ord {
                $rank(self)
            }
        }
    )*};
}

ranked!(bool: bool::from, i64: i64::from, i128: i128::from, f64: float_rank);

#[derive(Clone, Copy, Default)]
struct Extreme<const GREATEST: bool>;

impl<T: Ranked, const GREATEST: bool> Operator<T> for Extreme<GREATEST> {
    #[inline(always)]
    fn apply(best: T, value: T) -> T {
        let is_better =
            if GREATEST { value.rank() > best.rank() } else { value.rank() < best.rank() };
        if is_better { value } else { best }
    }
}

#[derive(Default)]
struct TextExtreme<const GREATEST: bool> {
    best: Vec<Option<Best>>,
    text_bytes: usize,
}

struct Best {
    /// The first four bytes, big-endian. They settle most comparisons without a look at the text.
    prefix: u32,
    text: String,
}

impl<const GREATEST: bool> Accumulator for TextExtreme<GREATEST> {
    fn create(&mut self, groups: usize) {
        self.best.resize_with(groups, || None);
    }

    fn accumulate(&mut self, groups: &[u32], args: &[ArrayRef]) -> Result<()> {
        use std::cmp::Ordering::{Greater, Less};
        let texts = args[0].as_string_view();
        let better = if GREATEST { Greater } else { Less };
        for (row, (&group, &view)) in groups.iter().zip(texts.views()).enumerate() {
            // A view holds the length, then the first four bytes, padded with zeros.
            let length = view as u32 as usize;
            let prefix = ((view >> 32) as u32).swap_bytes();
            let best = &mut self.best[group as usize];
            let beats = |best: &Best| {
                let by_text = || match length {
                    0..=4 => length.cmp(&best.text.len()),
                    _ => texts.value(row).cmp(&best.text),
                };
                prefix.cmp(&best.prefix).then_with(by_text) == better
            };
            if texts.is_valid(row) && best.as_ref().is_none_or(beats) {
                let replaced = best.replace(Best { prefix, text: texts.value(row).to_owned() });
                self.text_bytes += length;
                self.text_bytes -= replaced.map_or(0, |old| old.text.len());
            }
        }
        Ok(())
    }

    fn combine(&mut self, groups: &[u32], states: &[ArrayRef]) -> Result<()> {
        self.accumulate(groups, states)
    }

    fn save(&self) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.export()?])
    }

    fn export(&self) -> Result<ArrayRef> {
        Ok(array_of(self.best.iter().map(|best| best.as_ref().map(|best| best.text.as_str()))))
    }

    fn export_some(&self, groups: &[u32]) -> Option<Result<ArrayRef>> {
        let best = |&group: &u32| self.best[group as usize].as_ref().map(|best| best.text.as_str());
        Some(Ok(array_of(groups.iter().map(best))))
    }

    fn bytes(&self) -> usize {
        self.best.capacity() * size_of::<Option<Best>>() + self.text_bytes
    }
}
