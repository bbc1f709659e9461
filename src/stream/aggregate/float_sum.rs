//! Sums of doubles from which values can be taken back: adding 1 and 1e17 and removing 1e17 leaves
//! 1.
//!
//! The sum is kept exactly, as a few doubles whose bits do not overlap (Shewchuk, "Adaptive
//! Precision Floating-Point Arithmetic", 1997), and is rounded only when it is read.

use arrow::array::{Array, ArrayRef};

use super::tracker::{Rows, Tracker};
use super::widening::Widening;
use crate::Result;
use crate::data::{Batch, Element, array_of};
use crate::stream::operator::{Tables, table_of_numbers};

/// Values from here up are summed apart and scaled down by it, so no partial sum overflows.
const LARGE: f64 = f64::from_bits((1023 + 512) << 52);

/// About what the parts of a sum take.
const PARTS_BYTES: usize = 32;

#[derive(Clone, Default)]
struct ExactSum {
    /// How many values are finite, NaN, infinity and minus infinity.
    counts: [i64; 4],
    /// Of the small values, and of the large. The least part comes first.
    parts: [Vec<f64>; 2],
}

impl ExactSum {
    fn add(&mut self, value: f64, weight: i64) {
        let kind = [value.is_finite(), value.is_nan(), value > 0.0].iter().position(|is| *is);
        self.counts[kind.unwrap_or(3)] += weight;
        if !value.is_finite() {
            return;
        }
        let (parts, mut carry) = match value * weight as f64 {
            large if large.abs() >= LARGE => (&mut self.parts[1], large / LARGE),
            small => (&mut self.parts[0], small),
        };
        parts.retain_mut(|part| {
            let sum = carry + *part;
            let added = sum - carry;
            *part = (carry - (sum - added)) + (*part - added);
            carry = sum;
            *part != 0.0
        });
        parts.extend((carry != 0.0).then_some(carry));
    }

    /// The sum, and the number of values. `None` if there are none.
    fn total(&self) -> Option<(f64, f64)> {
        let [small, large] =
            self.parts.each_ref().map(|parts| parts.iter().fold(0.0, |sum, part| sum + part));
        let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY].into_iter().zip(&self.counts[1..]);
        let odd = odd.filter(|(_, count)| **count > 0).map(|(value, _)| value).reduce(|a, b| a + b);
        let count: i64 = self.counts.iter().sum();
        (count > 0).then(|| (odd.unwrap_or(large * LARGE + small), count as f64))
    }
}

pub(super) struct FloatSums {
    sums: Vec<ExactSum>,
    gives_means: bool,
}

impl FloatSums {
    pub fn totals() -> Self {
        Self { sums: Vec::new(), gives_means: false }
    }

    pub fn means() -> Self {
        Self { sums: Vec::new(), gives_means: true }
    }
}

impl Tracker for FloatSums {
    fn grow(&mut self, groups: usize) {
        self.sums.resize(groups, ExactSum::default());
    }

    fn apply(&mut self, added: &Rows, removed: &Rows) -> Result<()> {
        for (Rows { groups, args }, weight) in [(added, 1), (removed, -1)] {
            let values = groups.iter().zip(f64::reader(&args[0])).enumerate();
            for (_, (&group, &value)) in values.filter(|(row, _)| args[0].is_valid(*row)) {
                self.sums[group as usize].add(value, weight);
            }
        }
        Ok(())
    }

    fn results(&self, groups: &[u32]) -> Result<ArrayRef> {
        let result = |(sum, count)| if self.gives_means { sum / count } else { sum };
        Ok(array_of(groups.iter().map(|&group| self.sums[group as usize].total().map(result))))
    }

    /// Six numbers for each group, its counts and how many parts it has; and then all the parts.
    fn save(&self, groups: &[u32], tables: &mut Vec<Batch>) -> Result<()> {
        let sums = || groups.iter().map(|&group| &self.sums[group as usize]);
        let lengths = |sum: &ExactSum| sum.parts.each_ref().map(|parts| parts.len() as i64);
        tables.push(table_of_numbers(
            sums().flat_map(|sum| sum.counts.into_iter().chain(lengths(sum))),
        ));
        let parts =
            array_of(sums().flat_map(|sum| sum.parts.iter().flatten()).map(|part| Some(*part)));
        tables.push(Batch::new(vec![parts.clone()], parts.len()));
        Ok(())
    }

    fn load(
        &mut self,
        groups: &[u32],
        tables: &mut Tables,
        widening: Option<&Widening>,
    ) -> Result<()> {
        self.sums = vec![ExactSum::default(); groups.len()];
        let first = tables.take()?;
        // It was a sum of whole numbers, which needed no tracker of its own.
        if let Some(widening) = widening
            && let Some([sums, counts]) = widening.sums_as_doubles(&first.columns)?
        {
            let saved = f64::reader(&sums).iter().zip(i64::reader(&counts));
            for (&group, (&sum, &count)) in groups.iter().zip(saved) {
                let own = &mut self.sums[group as usize];
                own.add(sum, 1);
                own.counts[0] = count;
            }
            return Ok(());
        }
        let numbers = i64::reader(&first.columns[0]);
        let parts = tables.take()?;
        let mut parts = f64::reader(&parts.columns[0]).iter().copied();
        for (&group, &[finite, nan, high, low, small, large]) in
            groups.iter().zip(numbers.as_chunks().0)
        {
            let parts = [small, large].map(|length| parts.by_ref().take(length as usize).collect());
            self.sums[group as usize] = ExactSum { counts: [finite, nan, high, low], parts };
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.sums.len() * (size_of::<ExactSum>() + PARTS_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_taken_back_leaves_no_trace() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut others = vec![1e17, f64::MAX, f64::MAX, f64::NAN, f64::INFINITY, 5e-324];
        others.extend((0..500).map(|_| f64::from_bits(rng.u64(..))));
        let mut sum = ExactSum::default();
        sum.add(1.0, 1);
        others.iter().for_each(|value| sum.add(*value, 1));
        assert!(sum.total().unwrap().0.is_nan());
        rng.shuffle(&mut others);
        others.iter().for_each(|value| sum.add(*value, -1));
        assert_eq!(sum.total(), Some((1.0, 1.0)));
        sum.add(1.0, -1);
        assert_eq!(sum.total(), None);
    }
}
