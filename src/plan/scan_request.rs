//! What a plan asks of a source, and the order of work that every source shares: filter first.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;

use super::{Expr, ExprKind, Layout};
use crate::data::{Batch, set_rows};
use crate::pipeline::{Pass, Pipeline, source_of};
use crate::{Error, Result};

/// What a scan is to give. Columns are positions among the source's fields.
#[derive(Clone)]
pub(crate) struct ScanRequest {
    /// Every column that the query uses. The filters and `output` refer to places in this list.
    pub columns: Vec<usize>,
    pub filters: Vec<ScanFilter>,
    pub output: Vec<usize>,
    /// No more than so many of the rows that pass the filters are used.
    pub limit: Option<usize>,
    /// How many rows a batch should have, where the source is free to choose.
    pub batch_rows: usize,
    /// Is told of the rows that are read.
    pub pass: Option<Arc<Pass>>,
    /// The columns that may be given [coded](crate::data::Coded), also to the filters.
    pub may_be_coded: Vec<usize>,
    pub rows: RowChoice,
}

/// Anything but `All` is asked only of a source that [numbers its
/// rows](super::TableSource::numbers_rows). They count from 0.
#[derive(Clone)]
pub(crate) enum RowChoice {
    All,
    /// All, and each batch ends with one more column, which has their numbers.
    Numbered,
    /// Runs of rows, in ascending order.
    Only(Vec<Range<usize>>),
}

impl RowChoice {
    /// The same choice among these `rows` alone, counted from the first of them. `None` if it has
    /// none of them.
    pub fn within(&self, rows: Range<usize>) -> Option<Self> {
        let Self::Only(runs) = self else { return Some(self.clone()) };
        let runs = &runs[runs.partition_point(|run| run.end <= rows.start)..];
        let inside = |run: &Range<usize>| {
            run.start.max(rows.start) - rows.start..run.end.min(rows.end) - rows.start
        };
        let runs = Vec::from_iter(runs.iter().take_while(|run| run.start < rows.end).map(inside));
        (!runs.is_empty()).then_some(Self::Only(runs))
    }
}

/// Is set once a scan has given all its rows, with no error.
#[derive(Clone, Default)]
pub(crate) struct Drained(Arc<AtomicBool>);

impl Drained {
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

#[derive(Clone)]
pub(crate) struct ScanFilter {
    /// The columns of the batch that it tests.
    pub inputs: Vec<usize>,
    pub check: Arc<dyn Check>,
    pub expr: Arc<Expr>,
    /// Where each column of `expr` is among `inputs`.
    pub layout: Arc<Layout>,
}

/// When in the order of a scan's filters one is worth its cost.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Turn {
    First,
    AsWritten,
}

/// What computes the expression of a filter. The defaults are for one that never changes.
pub(crate) trait Check: Send + Sync {
    /// The rows that pass, given a batch of the filter's inputs.
    fn test(&self, inputs: &Batch) -> Result<BooleanBuffer>;

    /// Its turn in the next batch, if it has one.
    fn turn(&self) -> Option<Turn> {
        Some(Turn::AsWritten)
    }

    /// What all rows that pass its `condition` are known to meet by now.
    fn implied<'a>(&self, condition: &'a Expr) -> Option<Cow<'a, Expr>> {
        Some(Cow::Borrowed(condition))
    }
}

impl ScanFilter {
    /// The rows that pass, given a batch of the `inputs`.
    pub fn test(&self, inputs: &Batch) -> Result<BooleanBuffer> {
        self.check.test(inputs)
    }

    /// A condition that all passing rows meet, for a source that can rule rows out without reading
    /// them. That of a dynamic filter grows stricter as the query runs.
    pub fn implied(&self) -> Option<Cow<'_, Expr>> {
        self.check.implied(&self.expr)
    }

    pub fn is_dynamic(&self) -> bool {
        matches!(self.expr.kind, ExprKind::DynamicFilter(_))
    }
}

/// Some rows of a source, whose columns are not built yet.
pub(crate) trait ScannedRows {
    /// A column's values for the selected rows, or for all if there is no selection.
    fn load(&mut self, column: usize, selection: Option<&UInt32Array>) -> Result<ArrayRef>;

    /// Which of the selected rows pass a filter on this column alone, if that can be told without
    /// loading it. The filter comes with its number in the request.
    fn test(
        &mut self,
        _column: usize,
        _filter: (usize, &ScanFilter),
        _selection: Option<&UInt32Array>,
    ) -> Result<Option<BooleanBuffer>> {
        Ok(None)
    }

    /// The numbers of the selected rows, under [`RowChoice::Numbered`].
    fn numbers(&self, _selection: Option<&UInt32Array>) -> Result<ArrayRef> {
        Err(Error::internal("the rows of this table have no numbers"))
    }
}

impl<F: FnMut(usize, Option<&UInt32Array>) -> Result<ArrayRef>> ScannedRows for F {
    fn load(&mut self, column: usize, selection: Option<&UInt32Array>) -> Result<ArrayRef> {
        self(column, selection)
    }
}

impl ScanRequest {
    /// For all the rows of these `columns`.
    pub fn of(columns: Vec<usize>, batch_rows: usize) -> Self {
        Self {
            output: (0..columns.len()).collect(),
            columns,
            filters: Vec::new(),
            limit: None,
            batch_rows,
            pass: None,
            may_be_coded: Vec::new(),
            rows: RowChoice::All,
        }
    }

    /// Whether a filter fails on rows that all have the same values. `value_of` gives that of a
    /// column, as an array of one, if it is known.
    pub fn rules_out(&self, value_of: impl Fn(usize) -> Option<ArrayRef>) -> bool {
        self.filters.iter().any(|filter| {
            let values = filter.inputs.iter().map(|&place| value_of(self.columns[place]));
            let row = values.collect::<Option<_>>().map(|values| Batch::new(values, 1));
            row.is_some_and(|row| filter.test(&row).is_ok_and(|passes| !passes.value(0)))
        })
    }

    /// As [`assemble_from`](Self::assemble_from), for a source that can only `load`.
    pub fn assemble(
        &self,
        rows: usize,
        mut load: impl FnMut(usize, Option<&UInt32Array>) -> Result<ArrayRef>,
    ) -> Result<Option<Batch>> {
        self.assemble_from(rows, &mut load)
    }

    /// Makes one batch from `rows` rows of a source, or `None` if the filters leave none.
    ///
    /// Each column is loaded once, and as late as can be, so that most values of a selective query
    /// are never built.
    pub fn assemble_from(
        &self,
        rows: usize,
        source: &mut dyn ScannedRows,
    ) -> Result<Option<Batch>> {
        self.pass.as_ref().inspect(|pass| pass.advance(rows));
        let mut filters: Vec<_> = self
            .filters
            .iter()
            .enumerate()
            .filter_map(|numbered| Some((numbered.1.check.turn()?, numbered)))
            .collect();
        filters.sort_by_key(|(turn, _)| *turn);
        let loaded = vec![None; self.columns.len()];
        let mut left = Survivors { request: self, source, loaded, selection: None, count: rows };
        for (step, (_, filter)) in filters.iter().enumerate() {
            let passes = left.test(*filter)?;
            if passes.count_set_bits() < left.count {
                let later = || filters[step + 1..].iter().map(|(_, (_, filter))| &filter.inputs);
                let is_needed =
                    |place| later().chain([&self.output]).any(|read| read.contains(&place));
                left.keep(&passes, is_needed)?;
            }
        }
        let mut batch = left.batch(&self.output)?;
        if let RowChoice::Numbered = self.rows {
            batch.columns.push(left.source.numbers(left.selection.as_ref())?);
        }
        Ok((batch.rows > 0).then_some(batch))
    }

    /// What [`assemble`](Self::assemble) made of a large piece, in batches of the size wanted.
    pub fn in_batches(
        &self,
        assembled: Option<Batch>,
    ) -> impl Iterator<Item = Result<Batch>> + use<> {
        let rows = self.batch_rows;
        assembled.into_iter().flat_map(move |batch| batch.split(rows)).map(Ok)
    }

    /// The scan of a table that is these `batches`.
    pub fn over_batches(self, batches: Vec<Batch>) -> Pipeline<Batch> {
        let request = Arc::new(self);
        Pipeline::new(move |_| {
            let pieces = batches.iter().flat_map(|batch| batch.clone().split(request.batch_rows));
            let pieces = Vec::from_iter(pieces);
            let request = request.clone();
            Ok(source_of(pieces, move |piece| {
                Ok(request.assemble_whole(piece.rows, |i| Ok(piece.columns[i].clone()))?.map(Ok))
            }))
        })
    }

    /// As [`assemble`](Self::assemble), for a source that can only give whole columns.
    pub fn assemble_whole(
        &self,
        rows: usize,
        mut column: impl FnMut(usize) -> Result<ArrayRef>,
    ) -> Result<Option<Batch>> {
        let mut load = |index, selection: Option<&UInt32Array>| match selection {
            Some(selection) => Ok(take(&column(index)?, selection, None)?),
            None => column(index),
        };
        self.assemble(rows, &mut load)
    }
}

/// The rows that have passed the filters so far.
struct Survivors<'a> {
    request: &'a ScanRequest,
    source: &'a mut dyn ScannedRows,
    /// Their values, at each place of the request that is loaded.
    loaded: Vec<Option<ArrayRef>>,
    selection: Option<UInt32Array>,
    count: usize,
}

impl Survivors<'_> {
    fn batch(&mut self, places: &[usize]) -> Result<Batch> {
        let column = |&place: &usize| match &mut self.loaded[place] {
            Some(array) => Ok(array.clone()),
            none => {
                let array = self.source.load(self.request.columns[place], self.selection.as_ref());
                array.map(|array| none.insert(array).clone())
            }
        };
        Ok(Batch::new(places.iter().map(column).collect::<Result<_>>()?, self.count))
    }

    fn test(&mut self, (number, filter): (usize, &ScanFilter)) -> Result<BooleanBuffer> {
        if let [place] = filter.inputs[..]
            && !filter.is_dynamic()
            && self.count > 0
        {
            let column = self.request.columns[place];
            let selection = self.selection.as_ref();
            if let Some(passes) = self.source.test(column, (number, filter), selection)? {
                return Ok(passes);
            }
        }
        filter.test(&self.batch(&filter.inputs)?)
    }

    /// A loaded column that is not needed any more is left as it is.
    fn keep(&mut self, passes: &BooleanBuffer, is_needed: impl Fn(usize) -> bool) -> Result<()> {
        let passed = UInt32Array::from(set_rows(passes));
        for (place, array) in self.loaded.iter_mut().enumerate() {
            if let Some(array) = array.as_mut().filter(|_| is_needed(place)) {
                *array = take(array, &passed, None)?;
            }
        }
        self.count = passed.len();
        self.selection = Some(match &self.selection {
            Some(earlier) => passed.unary(|row| earlier.values()[row as usize]),
            None => passed,
        });
        Ok(())
    }
}
