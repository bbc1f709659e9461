//! `histogram` with given bins. A bin is named by its upper bound, which belongs to it. In
//! `histogram_exact`, nothing else does.

use arrow::array::{Array, ArrayRef, UInt32Array, new_empty_array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{concat, take};

use super::operands::require_constant;
use super::rows::{check_list_length, list_elements, lists};
use super::{Accumulator, Aggregates, Aggregation};
use crate::data::{
    Element, MICROS_PER_DAY, Physical, RowsByGroup, SortOrder, Sorter, Type, Vector, array_of,
    list_array, struct_array,
};
use crate::functions::Signature;
use crate::functions::calendar::{INFINITE_DATE, INFINITE_TIMESTAMP};
use crate::functions::coercion::{Operand, common_type};
use crate::{Error, Result};

pub(super) fn register(functions: &mut Aggregates) {
    const SHOWN: &str = "(T, T[]) -> MAP(T, UBIGINT)";
    functions.extend("histogram").generic(SHOWN, signature, |call| binned(call, false));
    let doc = "A map from each of the listed values to how often it occurs. Any others are counted \
               under the greatest value of the type, or empty text.";
    functions.add("histogram_exact", doc).generic(SHOWN, signature, |call| binned(call, true));
}

fn signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let [value, bounds] = operands else { return Ok(None) };
    let Some(element) = bounds.ty.element() else { return Ok(None) };
    let ty = match common_type(&value.ty, element) {
        Some(Type::Decimal { .. }) => Type::Double,
        Some(ty) if other_bin(&ty).is_some() => ty,
        _ => return Ok(None),
    };
    let list = &require_constant(bounds, "the list of bins")?.array;
    if list.is_null(0) || list_elements(list).null_count() > 0 {
        return Err(Error::value("the bins of a histogram cannot be NULL"));
    }
    Ok(Some(Signature::new([ty.clone(), Type::list(ty.clone())], Type::map(ty, Type::UBigInt))))
}

/// The name of the bin for the values that are in no other, if values of `ty` can be binned.
pub(crate) fn other_bin(ty: &Type) -> Option<Vector> {
    Some(match ty {
        Type::Float | Type::Double => Vector::of(f64::INFINITY),
        Type::Date => Vector::of(INFINITE_DATE),
        Type::Timestamp | Type::TimestampTz => Vector::of(INFINITE_TIMESTAMP),
        Type::Time => Vector::of(MICROS_PER_DAY),
        Type::Varchar => Vector::of(""),
        _ if ty.physical() == Physical::I64 => Vector::of(ty.integer_range()?.1 as i64),
        _ => Vector::of(ty.integer_range()?.1),
    })
}

fn binned(call: &Aggregation, is_exact: bool) -> Box<dyn Accumulator> {
    let ty = &call.signature.parameters[0];
    let bounds = match &call.constants[1] {
        Some(list) => list_elements(&list.array),
        None => new_empty_array(&ty.storage()),
    };
    let beyond = other_bin(ty).unwrap_or_else(|| Vector::null(ty)).array;
    Box::new(Binned { bounds, beyond, is_exact, counts: Vec::new() })
}

struct Binned {
    /// As they were written: in any order, and perhaps with repeats.
    bounds: ArrayRef,
    /// The name of the bin for the values above the last bound.
    beyond: ArrayRef,
    /// Whether a value between two bounds goes into that bin too.
    is_exact: bool,
    /// For each group, [`width`](Self::width) counts, of which the first are those of the bins.
    counts: Vec<i64>,
}

struct Bins {
    /// The distinct bounds in order. The name of the bin beyond them follows, unless the greatest
    /// bound has that name too.
    names: ArrayRef,
    /// How many of the `names` are bounds.
    bound_count: usize,
}

impl Binned {
    fn width(&self) -> usize {
        self.bounds.len() + 1
    }

    fn bins(&self) -> Result<Bins> {
        let names = concat(&[&self.bounds, &self.beyond])?;
        let sorter = ascending(&names)?;
        let beyond = self.bounds.len() as u32;
        let mut rows = Vec::from_iter(0..beyond);
        sorter.sort(&mut rows, usize::MAX);
        rows.push(beyond);
        rows.dedup_by(|a, b| sorter.compare(*a, *b).is_eq());
        let bound_count = rows.len() - usize::from(rows.ends_with(&[beyond]));
        Ok(Bins { names: take(&names, &UInt32Array::from(rows), None)?, bound_count })
    }
}

fn ascending(values: &ArrayRef) -> Result<Sorter> {
    Sorter::new([(values, SortOrder::default())])
}

impl Accumulator for Binned {
    fn create(&mut self, groups: usize) {
        self.counts.resize(groups * self.width(), 0);
    }

    fn accumulate(&mut self, groups: &[u32], args: &[ArrayRef]) -> Result<()> {
        let Bins { names, bound_count } = self.bins()?;
        let width = self.width();
        // With the names and the values in one array, a sorter compares them, whatever their type.
        let sorter = ascending(&concat(&[&names, &args[0]])?)?;
        let all_but_last = Vec::from_iter(0..names.len() as u32 - 1);
        let last = all_but_last.len() as u32;
        let lists_the_other_bin =
            (0..bound_count as u32).any(|bound| sorter.compare(bound, last).is_eq());
        for (row, &group) in groups.iter().enumerate().filter(|(row, _)| args[0].is_valid(*row)) {
            let value = (names.len() + row) as u32;
            let bin = all_but_last.partition_point(|&bound| sorter.compare(bound, value).is_lt());
            let is_astray = self.is_exact && sorter.compare(bin as u32, value).is_ne();
            if is_astray && lists_the_other_bin {
                return Err(Error::value(
                    "`histogram_exact` cannot list the value under which it counts the others",
                ));
            }
            let bin = if is_astray { last as usize } else { bin };
            self.counts[group as usize * width + bin] += 1;
        }
        Ok(())
    }

    fn combine(&mut self, groups: &[u32], states: &[ArrayRef]) -> Result<()> {
        let saved = list_elements(&states[0]);
        let width = self.width();
        for (&group, part) in groups.iter().zip(i64::reader(&saved).chunks(width)) {
            let counts = &mut self.counts[group as usize * width..];
            counts.iter_mut().zip(part).for_each(|(count, more)| *count += more);
        }
        Ok(())
    }

    fn save(&self) -> Result<Vec<ArrayRef>> {
        check_list_length(self.counts.len())?;
        let offsets = OffsetBuffer::from_lengths(self.counts.chunks(self.width()).map(<[_]>::len));
        Ok(vec![list_array(offsets, array_of(self.counts.iter().copied().map(Some)), None)])
    }

    /// A group with any value shows each bound, and the bin beyond them only if that is not empty.
    fn export(&self) -> Result<ArrayRef> {
        let Bins { names, bound_count } = self.bins()?;
        let mut starts = vec![0];
        let mut bins = Vec::new();
        let mut shown_counts = Vec::new();
        for counts in self.counts.chunks(self.width()) {
            let last_used = counts.iter().rposition(|&count| count > 0);
            let shown = last_used.map_or(0, |last| bound_count.max(last + 1));
            bins.extend(0..shown as u32);
            shown_counts.extend(counts[..shown].iter().map(|&count| Some(i128::from(count))));
            starts.push(bins.len() as u32);
        }
        let rows = Vec::from_iter(0..bins.len() as u32);
        let names = take(&names, &UInt32Array::from(bins), None)?;
        let entries = struct_array(vec![names, array_of(shown_counts)], None);
        lists(&entries, RowsByGroup { starts, rows })
    }

    fn bytes(&self) -> usize {
        self.counts.capacity() * size_of::<i64>()
    }
}
