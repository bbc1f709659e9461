//! Turns the operands of an inequality into integers that are ordered as they are, so that one
//! search serves every type.

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;

use super::inequality::{Inequality, Margin};
use crate::Result;
use crate::data::{
    Batch, Comparison, Element, Physical, SortOrder, Sorter, comparable, float_rank,
};

pub(super) enum Scale {
    /// Integers and doubles are their own ranks.
    Natural,
    /// The build side's values in order. The one at place `n` has the rank `2n + 1`, unless an
    /// earlier one equals it, and the even ranks are for values in between.
    Listed(ArrayRef),
}

impl Scale {
    pub fn of(build: &ArrayRef) -> Result<Self> {
        if matches!(Physical::of(build), Physical::I64 | Physical::F64 | Physical::Bool) {
            return Ok(Self::Natural);
        }
        let values = comparable(build)?;
        let valid = (0..values.len() as u32).filter(|&row| values.is_valid(row as usize));
        let mut order = Vec::from_iter(valid);
        Sorter::new([(&values, SortOrder::default())])?.sort(&mut order, usize::MAX);
        Ok(Self::Listed(take(&values, &UInt32Array::from(order), None)?))
    }

    /// The rank of a NULL is arbitrary.
    pub fn ranks(&self, values: &ArrayRef) -> Result<Vec<i64>> {
        let Self::Listed(listed) = self else {
            return Ok(match Physical::of(values) {
                Physical::I64 => i64::reader(values).to_vec(),
                Physical::F64 => f64::reader(values).iter().copied().map(float_rank).collect(),
                _ => bool::reader(values).iter().map(i64::from).collect(),
            });
        };
        let values = comparable(values)?;
        Ok(match Physical::of(listed) {
            Physical::I128 => ranks_among::<i128>(listed, &values),
            Physical::Text => ranks_among::<&str>(listed, &values),
            _ => ranks_among::<&[u8]>(listed, &values),
        })
    }

    /// For each row of `probe`, the least or the greatest rank that meets `inequality`, or `None`
    /// if none does.
    pub fn limits(&self, inequality: &Inequality, probe: &Batch) -> Result<Vec<Option<i64>>> {
        let values = inequality.probe.array(probe)?;
        let (ranks, margin) = match inequality.margin {
            Margin::Whole(margin) => (self.ranks(&values)?, margin),
            Margin::Real(margin) => {
                (f64::reader(&values).iter().map(|value| float_rank(value + margin)).collect(), 0)
            }
        };
        let step = match inequality.op {
            Comparison::Gt => 1,
            Comparison::Lt => -1,
            _ => 0,
        };
        let limit = |(row, rank): (usize, i64)| {
            let limit = (i128::from(rank) + margin + step).clamp(i64::MIN.into(), i64::MAX.into());
            values.is_valid(row).then_some(limit as i64)
        };
        Ok(ranks.into_iter().enumerate().map(limit).collect())
    }
}

fn ranks_among<'a, T: Element<'a> + Ord>(listed: &'a ArrayRef, values: &'a ArrayRef) -> Vec<i64> {
    let known = T::reader(listed);
    let wanted = T::reader(values);
    let rank = |row: usize| {
        let value = T::read(wanted, row);
        let mut places = 0..listed.len();
        while !places.is_empty() {
            let middle = places.start.midpoint(places.end);
            match T::read(known, middle) < value {
                true => places.start = middle + 1,
                false => places.end = middle,
            }
        }
        let is_listed = places.start < listed.len() && T::read(known, places.start) == value;
        2 * places.start as i64 + i64::from(is_listed)
    };
    (0..values.len()).map(rank).collect()
}
