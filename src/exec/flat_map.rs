//! UNNEST: repeats each row once for every element of its lists.
//!
//! Output batches are bounded, however long one list is. A long value beside the list, as the list
//! itself may be, is not copied if the nodes above only look into it.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanBufferBuilder, ListArray, UInt32Array, new_null_array,
};
use arrow::compute::take;

use super::coding::Coding;
use super::{Compiler, Stream, kept, non_empty, wanting};
use crate::Result;
use crate::data::{Batch, REPEATED_BYTES, RowSizes, Type, array_of, coded, set_rows};
use crate::eval::Evaluator;
use crate::plan::{ColumnSet, Expr, FlatMap, Layout};

/// Copies of one row that are smaller than this together cost less than a batch does.
const WORTH_CODING_BYTES: usize = 64 << 10;

struct Unnest {
    lists: Vec<Evaluator>,
    /// The input columns that are repeated.
    repeated: Vec<usize>,
    /// Which of those may be coded, however long they are.
    may_be_coded: Vec<bool>,
    has_ordinality: bool,
    /// The types of the columns that are added.
    added: Vec<Type>,
    /// Whether an empty list gives one row of NULLs, where its elements would have been.
    pads_empty: bool,
    /// The ON of an outer join. Rows with no element that meets it follow the rest of their batch.
    condition: Option<Evaluator>,
    batch_rows: usize,
}

impl Compiler {
    pub(super) fn flat_map(
        &mut self,
        node: &FlatMap,
        wanted: &ColumnSet,
        coding: &Coding,
    ) -> Result<Stream> {
        let conditions = node.outer.clone().unwrap_or_default();
        let coding = coding.below_filter(&conditions, wanted);
        let wanted = wanting(wanted, &conditions);
        let lists = || node.lists.iter().map(|(_, list)| list);
        let input = self.compile(&node.input, &wanting(&wanted, lists()))?;
        let (mut columns, repeated) = kept(&input.layout, &wanted);
        let may_be_coded = columns.iter().map(|column| coding.allows_long(column.id)).collect();
        columns.extend(node.lists.iter().map(|(column, _)| column.clone()));
        columns.extend(node.ordinality.clone());
        let layout = Layout::new(columns);
        let condition = (!conditions.is_empty())
            .then(|| Evaluator::new(&Expr::all(conditions), &layout, &self.environment));
        let unnest = Arc::new(Unnest {
            lists: self.evaluators(lists(), &input.layout)?,
            added: layout.types().split_off(repeated.len()),
            repeated,
            may_be_coded,
            has_ordinality: node.ordinality.is_some(),
            pads_empty: node.outer.is_some() && condition.is_none(),
            condition: condition.transpose()?,
            batch_rows: self.batch_rows,
        });
        Ok(Stream {
            batches: input.batches.expand(move |batch| Expansion::new(unnest.clone(), &batch)),
            layout,
        })
    }
}

/// The output for one input batch.
struct Expansion {
    unnest: Arc<Unnest>,
    repeated: Batch,
    row_sizes: RowSizes,
    /// Those of the columns that cannot be coded.
    copied_sizes: RowSizes,
    lists: Vec<ListArray>,
    /// The input row, and the element of its lists, that the next output row comes from.
    row: usize,
    element: u32,
    /// Which rows have met the condition. `None` without one, or once the others have been given.
    matched: Option<BooleanBufferBuilder>,
}

/// For each row of an output batch, the input row that it repeats and the number of its element.
struct Origins {
    rows: Vec<u32>,
    elements: Vec<u32>,
}

fn length(lists: &ListArray, row: usize) -> u32 {
    if lists.is_null(row) { 0 } else { lists.value_length(row) as u32 }
}

impl Expansion {
    fn new(unnest: Arc<Unnest>, batch: &Batch) -> Result<Self> {
        let lists = Evaluator::arrays(&unnest.lists, batch)?
            .iter()
            .map(|lists| lists.as_list().clone())
            .collect();
        let matched = unnest.condition.is_some().then(|| {
            let mut matched = BooleanBufferBuilder::new(batch.rows);
            matched.append_n(batch.rows, false);
            matched
        });
        let repeated = batch.project(&unnest.repeated);
        let row_sizes = RowSizes::of(&repeated);
        let is_measured = |&place: &usize| !row_sizes.is_small() && !unnest.may_be_coded[place];
        let copied = Vec::from_iter((0..repeated.columns.len()).filter(is_measured));
        Ok(Self {
            row_sizes,
            copied_sizes: RowSizes::of(&repeated.project(&copied)),
            repeated,
            unnest,
            lists,
            row: 0,
            element: 0,
            matched,
        })
    }

    fn longest(&self, row: usize) -> u32 {
        self.lists.iter().map(|lists| length(lists, row)).max().unwrap_or(0)
    }

    /// Whether `row` is worth batches of its own, in which its long values are coded.
    fn is_coded(&self, row: usize) -> bool {
        let saved =
            self.row_sizes.row(row as u32).saturating_sub(self.copied_sizes.row(row as u32));
        saved > 0 && saved * self.longest(row) as usize > WORTH_CODING_BYTES
    }

    /// Moves on by as many elements as make a batch, in rows or in bytes.
    fn advance(&mut self) -> Origins {
        let is_coded = self.is_coded(self.row);
        let room = self.unnest.batch_rows;
        let mut bytes = 0_usize;
        let mut rows = Vec::new();
        let mut elements = Vec::new();
        while self.row < self.repeated.rows && rows.len() < room && bytes < REPEATED_BYTES {
            if !rows.is_empty() && (is_coded || self.is_coded(self.row)) {
                break;
            }
            let count = self.longest(self.row).max(self.unnest.pads_empty.into());
            let sizes = if is_coded { &self.copied_sizes } else { &self.row_sizes };
            let size = sizes.row(self.row as u32);
            let rows_left = room - rows.len();
            let most = match size {
                0 => rows_left,
                _ => rows_left.min((REPEATED_BYTES - bytes).div_ceil(size)),
            };
            let end = (count as usize).min(self.element as usize + most) as u32;
            let taken = (end - self.element) as usize;
            bytes += size * taken;
            rows.resize(rows.len() + taken, self.row as u32);
            elements.extend(self.element..end);
            if end == count {
                self.row += 1;
                self.element = 0;
            } else {
                self.element = end;
            }
        }
        Origins { rows, elements }
    }

    fn expand(&mut self) -> Result<Batch> {
        let Origins { rows, elements } = self.advance();
        let places = || rows.iter().map(|&row| row as usize).zip(elements.iter().copied());
        let elements_of = |lists: &ListArray| -> Result<ArrayRef> {
            let offsets = lists.value_offsets();
            let needs_no_padding = self.lists.len() == 1 && !self.unnest.pads_empty;
            let indices: UInt32Array = if needs_no_padding {
                places()
                    .map(|(row, element)| offsets[row] as u32 + element)
                    .collect::<Vec<_>>()
                    .into()
            } else {
                places()
                    .map(|(row, n)| (n < length(lists, row)).then_some(offsets[row] as u32 + n))
                    .collect()
            };
            Ok(take(lists.values(), &indices, None)?)
        };
        let mut added = self.lists.iter().map(elements_of).collect::<Result<Vec<_>>>()?;
        if self.unnest.has_ordinality {
            added.push(array_of(
                places().map(|(row, n)| (n < self.longest(row)).then_some(i64::from(n) + 1)),
            ));
        }
        let rows = UInt32Array::from(rows);
        let mut batch = self.repeat(&rows)?;
        batch.columns.extend(added);
        let (Some(condition), Some(matched)) = (&self.unnest.condition, &mut self.matched) else {
            return Ok(batch);
        };
        let passes = condition.test(&batch)?;
        passes.set_indices().for_each(|output| matched.set_bit(rows.value(output) as usize, true));
        batch.filter(&passes)
    }

    fn repeat(&self, rows: &UInt32Array) -> Result<Batch> {
        let first = rows.values().first().map(|&row| row as usize);
        let Some(row) = first.filter(|&row| self.is_coded(row)) else {
            return self.repeated.take(rows);
        };
        let column = |(values, &may_be_coded): (&ArrayRef, &bool)| match may_be_coded {
            true => coded(vec![0; rows.len()].into(), values.slice(row, 1)),
            false => Ok(take(values, rows, None)?),
        };
        let columns = self.repeated.columns.iter().zip(&self.unnest.may_be_coded).map(column);
        Ok(Batch::new(columns.collect::<Result<_>>()?, rows.len()))
    }

    fn unmatched(&self, mut matched: BooleanBufferBuilder) -> Result<Batch> {
        let unmatched = !&matched.finish();
        let mut batch = self.repeated.take(&set_rows(&unmatched).into())?;
        let padding = self.unnest.added.iter().map(|ty| new_null_array(&ty.storage(), batch.rows));
        batch.columns.extend(padding);
        Ok(batch)
    }
}

impl Iterator for Expansion {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        while self.row < self.repeated.rows {
            if let Some(batch) = self.expand().map(non_empty).transpose() {
                return Some(batch);
            }
        }
        let matched = self.matched.take()?;
        self.unmatched(matched).map(non_empty).transpose()
    }
}
