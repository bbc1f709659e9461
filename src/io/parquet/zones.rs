//! What a file's statistics say of a column, for each row group or for each page.
//!
//! Only what can be trusted is passed on. Bounds need not be values of the column: those of long
//! text are cut short, and the upper one is then rounded up.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, UInt64Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::nullif;
use datafusion_common::pruning::PruningStatistics;
use datafusion_common::stats::Precision;
use datafusion_common::{Column, ColumnStatistics, ScalarValue};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{RowSelection, RowSelector};
use parquet::basic::{ColumnOrder, Encoding, SortOrder, Type as PhysicalType};
use parquet::file::metadata::RowGroupMetaData;

use super::file::ParquetFile;
use super::rebase::are_ancient;
use crate::data::interchange::import_array;
use crate::data::{Comparison, Type, Vector, compare};
use crate::eval::prune::Selection;

/// Runs of rows, one after another. Each array has an entry for each, which is NULL if unknown.
#[derive(Clone)]
pub(super) struct Zones {
    pub rows: Vec<usize>,
    /// The bounds leave out NULL and NaN.
    pub lower: ArrayRef,
    pub upper: ArrayRef,
    pub nulls: UInt64Array,
    pub nans: UInt64Array,
}

/// It answers for its one column, by whatever name.
impl PruningStatistics for Zones {
    fn num_containers(&self) -> usize {
        self.rows.len()
    }

    fn min_values(&self, _: &Column) -> Option<ArrayRef> {
        Some(self.lower.clone())
    }

    fn max_values(&self, _: &Column) -> Option<ArrayRef> {
        Some(self.upper.clone())
    }

    fn null_counts(&self, _: &Column) -> Option<ArrayRef> {
        Some(Arc::new(self.nulls.clone()))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(UInt64Array::from_iter_values(self.rows.iter().map(|&rows| rows as u64))))
    }

    /// The only value that a file counts is NaN.
    fn contained(&self, _: &Column, values: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        let is_nan = |value: &_| matches!(value, ScalarValue::Float64(Some(it)) if it.is_nan());
        let has_none = |nans: Option<u64>| (nans == Some(0)).then_some(false);
        values.iter().all(is_nan).then(|| self.nans.iter().map(has_none).collect())
    }
}

/// The pages of two columns end at different rows, so what is kept of them is runs of rows.
impl Selection for RowSelection {
    fn of(kept: &BooleanBuffer, rows: &UInt64Array) -> Self {
        let selector = |(&rows, is_kept): (&u64, bool)| RowSelector {
            row_count: rows as usize,
            skip: !is_kept,
        };
        rows.values().iter().zip(kept).map(selector).collect()
    }

    fn and(&self, other: &Self) -> Self {
        self.intersection(other)
    }

    fn or(&self, other: &Self) -> Self {
        self.union(other)
    }
}

impl Zones {
    /// What holds for all these row groups together.
    pub fn summary(&self, file: &ParquetFile, column: usize) -> ColumnStatistics {
        let has_values = |&zone: &usize| {
            self.nulls.is_null(zone) || self.nulls.value(zone) != self.rows[zone] as u64
        };
        let is_stated_exact = |zone: usize| {
            let chunk = file.metadata().row_group(zone).column(file.leaves[column].start);
            chunk.statistics().is_some_and(|own| own.min_is_exact() && own.max_is_exact())
        };
        let has_no_nan = |zone: usize| self.nans.is_valid(zone) && self.nans.value(zone) == 0;
        let bound = |bounds: &ArrayRef, outer: fn(&Precision<ScalarValue>, &_) -> _| {
            let of_zone = |zone| {
                let Ok(value) = ScalarValue::try_from_array(bounds, zone) else {
                    return Precision::Absent;
                };
                let is_exact = match value {
                    ScalarValue::Float64(Some(float)) if float.is_nan() => {
                        return Precision::Absent;
                    }
                    _ if value.is_null() => return Precision::Absent,
                    // A bound of zero is written with whichever sign makes it the wider.
                    ScalarValue::Float64(Some(float)) => float != 0.0 && has_no_nan(zone),
                    _ => !is_hybrid(file, column),
                };
                match is_exact && is_stated_exact(zone) {
                    true => Precision::Exact(value),
                    false => Precision::Inexact(value),
                }
            };
            let zones = (0..bounds.len()).filter(has_values);
            zones.map(of_zone).reduce(|a, b| outer(&a, &b)).unwrap_or_default()
        };
        let nulls = self.nulls.iter().try_fold(0_usize, |all, own| all.checked_add(own? as usize));
        ColumnStatistics::new_unknown()
            .with_min_value(bound(&self.lower, Precision::min))
            .with_max_value(bound(&self.upper, Precision::max))
            .with_null_count(nulls.map_or(Precision::Absent, Precision::Exact))
    }

    pub fn of_row_groups(file: &ParquetFile, column: usize) -> Option<Self> {
        Self::of_chunks(file, file.metadata().row_groups(), column)?.trusted(file, column)
    }

    fn of_chunks(file: &ParquetFile, groups: &[RowGroupMetaData], column: usize) -> Option<Self> {
        let statistics = Statistics::of(file, column)?;
        let is_misordered = |group: &RowGroupMetaData| {
            let chunk = group.column(statistics.leaf);
            let is_old_form = chunk.statistics().is_some_and(|b| b.is_min_max_deprecated());
            // fastparquet has a dictionary for a pandas category, whose own order gives the bounds.
            let is_category = file.is_by_fastparquet() && chunk.encodings().any(is_dictionary);
            Some(is_category || !statistics.is_ordered(is_old_form))
        };
        let misordered: BooleanArray = groups.iter().map(is_misordered).collect();
        let converter = &statistics.converter;
        let zones = file.decode("the statistics", || {
            Ok(Self {
                rows: groups.iter().map(|group| group.num_rows() as usize).collect(),
                lower: nullif(&converter.row_group_mins(groups)?, &misordered)?,
                upper: nullif(&converter.row_group_maxes(groups)?, &misordered)?,
                nulls: converter.row_group_null_counts(groups)?,
                nans: converter.row_group_nan_counts(groups)?,
            })
        });
        zones.ok()?.imported(file, column)
    }

    pub fn of_pages(file: &ParquetFile, group: usize, column: usize) -> Option<Self> {
        let statistics = Statistics::of(file, column).filter(|known| known.is_ordered(false))?;
        let index = file.metadata().page_index()?.as_ref();
        let pages = index.page_locations(group, statistics.leaf)?;
        let starts = pages.iter().map(|page| page.first_row_index as usize);
        let edges: Vec<usize> = starts.chain([file.rows_in(group)]).collect();
        if edges[0] != 0 || !edges.is_sorted() {
            return None;
        }
        let whole = Self::of_chunks(file, &file.metadata().row_groups()[group..=group], column)?;
        if whole.has_inverted_bounds()? {
            return None;
        }
        let converter = &statistics.converter;
        let zones = file.decode("the page index", || {
            Ok(Self {
                rows: edges.windows(2).map(|ends| ends[1] - ends[0]).collect(),
                lower: converter.data_page_mins(index, [&group])?,
                upper: converter.data_page_maxes(index, [&group])?,
                nulls: converter.data_page_null_counts(index, [&group])?,
                nans: converter.data_page_nan_counts(index, [&group])?,
            })
        });
        zones.ok()?.imported(file, column)?.trusted(file, column)
    }

    /// With bounds of the column's SQL type, in the file's own calendar.
    fn imported(self, file: &ParquetFile, column: usize) -> Option<Self> {
        let count = self.rows.len();
        let lengths = [self.lower.len(), self.upper.len(), self.nulls.len(), self.nans.len()];
        if lengths != [count; 4] {
            return None;
        }
        let ty = &file.fields[column].ty;
        let import = |bounds| {
            let imported = match is_hybrid(file, column) {
                true => import_array(bounds, ty),
                false => file.import(bounds, column),
            };
            imported.unwrap_or_else(|_| new_null_array(&ty.storage(), count))
        };
        Some(Self { lower: import(&self.lower), upper: import(&self.upper), ..self })
    }

    /// Without the bounds that may not hold for the values as they are read.
    fn trusted(self, file: &ParquetFile, column: usize) -> Option<Self> {
        let doubtful: BooleanArray = if self.has_inverted_bounds()? {
            // The writer had another order, so the bounds that look right may be wrong too.
            vec![true; self.rows.len()].into()
        } else if is_hybrid(file, column) {
            // Rebasing moves ancient values, and does not always keep their order.
            let starts_early = are_ancient(&self.lower, &file.fields[column].ty);
            starts_early.iter().map(|is_early| Some(is_early != Some(false))).collect()
        } else {
            return Some(self);
        };
        let lower = nullif(&self.lower, &doubtful).ok()?;
        let upper = nullif(&self.upper, &doubtful).ok()?;
        Some(Self { lower, upper, ..self })
    }

    fn has_inverted_bounds(&self) -> Option<bool> {
        let lower = Vector::varying(self.lower.clone());
        let upper = Vector::varying(self.upper.clone());
        Some(compare(Comparison::Gt, &lower, &upper, self.rows.len()).ok()?.has_true())
    }
}

fn is_hybrid(file: &ParquetFile, column: usize) -> bool {
    file.leaf_kinds[file.leaves[column].start].is_hybrid
}

fn is_dictionary(encoding: Encoding) -> bool {
    matches!(encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY)
}

/// The statistics of a flat column.
struct Statistics<'a> {
    file: &'a ParquetFile,
    leaf: usize,
    converter: StatisticsConverter<'a>,
}

impl<'a> Statistics<'a> {
    fn of(file: &'a ParquetFile, column: usize) -> Option<Self> {
        let ty = &file.fields[column].ty;
        let leaf = file.leaves[column].start;
        if ty.is_nested()
            || matches!(ty, Type::Interval | Type::Null)
            || file.leaf_kinds[leaf].is_int96
        {
            return None;
        }
        let field = file.footer.schema().field(column);
        let schema = file.footer.parquet_schema();
        let converter = StatisticsConverter::from_column_index(leaf, field, schema).ok()?;
        Some(Self { file, leaf, converter: converter.with_missing_null_counts_as_zero(false) })
    }

    /// Whether the writer found the bounds by SQL's order. Before the format had a way to state
    /// an order, writers compared every number and every byte as signed.
    fn is_ordered(&self, is_old_form: bool) -> bool {
        let footer = self.file.metadata().file_metadata();
        let leaf = footer.schema_descr().column(self.leaf);
        let is_bytes = matches!(
            leaf.physical_type(),
            PhysicalType::BYTE_ARRAY | PhysicalType::FIXED_LEN_BYTE_ARRAY
        );
        let old_order_is_right = match leaf.physical_type() {
            PhysicalType::INT96 => return false,
            PhysicalType::INT32 | PhysicalType::INT64 => {
                let logical = leaf.logical_type_ref();
                let converted = leaf.converted_type();
                ColumnOrder::column_order_for_type(logical, converted, leaf.physical_type())
                    == ColumnOrder::TYPE_DEFINED_ORDER(SortOrder::SIGNED)
            }
            _ => !is_bytes,
        };
        // Arrow C++ before version 4 stated the right order for decimals, and used another.
        let is_by_early_arrow =
            footer.created_by().is_some_and(|writer| writer.starts_with("parquet-cpp version"));
        match footer.column_order(self.leaf) {
            _ if is_bytes && is_by_early_arrow && leaf.type_precision() > 0 => false,
            ColumnOrder::UNKNOWN | ColumnOrder::TYPE_DEFINED_ORDER(SortOrder::UNDEFINED) => false,
            ColumnOrder::UNDEFINED => old_order_is_right,
            _ => old_order_is_right || !is_old_form,
        }
    }
}
