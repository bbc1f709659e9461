//! Shows the base of a segment as the table is now: with no deleted row, with the updated values,
//! and in the table's columns.
//!
//! It comes below the filters of a scan, so none is ever tried on a value that is gone.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::interleave;
use arrow::datatypes::Int64Type;
use foldhash::HashMap;

use super::segment::Segment;
use crate::Result;
use crate::data::{Batch, Element, Type};
use crate::functions::Environment;
use crate::functions::calendar::Tz;
use crate::functions::cast::{OnFailure, cast};
use crate::plan::{RowChoice, ScanFilter, ScanRequest, ScannedRows};
use crate::sql::objects::TableDefinition;

pub(super) struct Overlay {
    request: Arc<ScanRequest>,
    /// For each column of the request but that of the row numbers, which is one past the table's.
    origins: HashMap<usize, Origin>,
    deleted: Option<ArrayRef>,
    first_row: i64,
}

/// Where the values of a column come from.
struct Origin {
    ty: Type,
    /// Its position and type in the base, which lacks a column that was added later.
    stored: Option<(usize, Type)>,
    patch: Option<Patch>,
}

struct Patch {
    positions: ArrayRef,
    values: ArrayRef,
}

impl Origin {
    /// Its position in the base, if that has just its values.
    fn as_stored(&self) -> Option<usize> {
        let (position, ty) = self.stored.as_ref()?;
        (self.patch.is_none() && *ty == self.ty).then_some(*position)
    }
}

/// `values` of a column that had NULLs alone where it now has a type.
pub(super) fn as_type(values: &ArrayRef, from: &Type, to: &Type) -> Result<ArrayRef> {
    if from == to {
        return Ok(values.clone());
    }
    cast(values, from, to, OnFailure::Error, &Environment::starting_now(Tz::UTC))
}

/// The place in each of two ascending lists of every number that both have.
fn common_places<'a>(
    wanted: &'a [i64],
    all: &'a [i64],
) -> impl Iterator<Item = (usize, usize)> + 'a {
    let start = wanted.first().map_or(all.len(), |first| all.partition_point(|it| it < first));
    let last = wanted.last().copied().unwrap_or(i64::MIN);
    let within = (start..all.len()).take_while(move |&place| all[place] <= last);
    within.filter_map(|place| Some((wanted.binary_search(&all[place]).ok()?, place)))
}

impl Overlay {
    pub fn new(
        segment: &Segment,
        table: &TableDefinition,
        request: Arc<ScanRequest>,
        first_row: usize,
    ) -> Result<Self> {
        let mut origins = HashMap::default();
        for &position in &request.columns {
            let Some(column) = table.columns.get(position) else { continue };
            let stored = segment.base.position_of(column.id, position);
            let stored = stored.map(|at| (at, segment.base.columns[at].ty.clone()));
            let mut patch = None;
            if let Some(piece) = segment.patch_of(column.id) {
                let Batch { columns, .. } = piece.whole()?;
                let values = as_type(&columns[1], &piece.columns[1].ty, &column.ty)?;
                patch = Some(Patch { positions: columns[0].clone(), values });
            }
            origins.insert(position, Origin { ty: column.ty.clone(), stored, patch });
        }
        let deleted = segment.deleted.as_ref().map(|piece| piece.whole()).transpose()?;
        let deleted = deleted.map(|batch| batch.columns[0].clone());
        Ok(Self { request, origins, deleted, first_row: first_row as i64 })
    }

    /// It has the filters that the statistics of the base still speak for.
    pub fn request_for_base(&self, rows: RowChoice) -> ScanRequest {
        let request = &self.request;
        let stored = self.origins.values().filter_map(|origin| origin.stored.as_ref());
        let mut columns = Vec::from_iter(stored.map(|(position, _)| *position));
        columns.sort_unstable();
        let as_stored = |column: usize| self.origins.get(&column)?.as_stored();
        let for_base = |filter: &ScanFilter| {
            let place =
                |&own: &usize| columns.binary_search(&as_stored(request.columns[own])?).ok();
            let inputs = filter.inputs.iter().map(place).collect::<Option<_>>()?;
            Some(ScanFilter { inputs, ..filter.clone() })
        };
        let is_text =
            |column: &&usize| self.origins.get(column).is_some_and(|it| it.ty == Type::Varchar);
        let may_be_coded = request.may_be_coded.iter().filter(is_text);
        ScanRequest {
            filters: request.filters.iter().filter_map(for_base).collect(),
            may_be_coded: may_be_coded.filter_map(|&column| as_stored(column)).collect(),
            rows,
            ..ScanRequest::of(columns, request.batch_rows)
        }
    }

    /// The batch that the request makes of so many `rows` of the `base`.
    pub fn assemble(&self, rows: usize, base: &mut dyn ScannedRows) -> Result<Option<Batch>> {
        let live = self.live_rows(base)?;
        let rows = live.as_ref().map_or(rows, Array::len);
        if rows == 0 {
            return Ok(None);
        }
        self.request.assemble_from(rows, &mut CurrentRows { overlay: self, base, live })
    }

    /// `None` if all are.
    fn live_rows(&self, base: &dyn ScannedRows) -> Result<Option<UInt32Array>> {
        let Some(deleted) = &self.deleted else { return Ok(None) };
        let positions = base.numbers(None)?;
        let mut live = Vec::new();
        let mut next = 0;
        for (gone, _) in common_places(i64::reader(&positions), i64::reader(deleted)) {
            live.extend(next..gone as u32);
            next = gone as u32 + 1;
        }
        Ok((next > 0).then(|| {
            live.extend(next..positions.len() as u32);
            live.into()
        }))
    }
}

/// The rows of one batch of the base that are not deleted.
struct CurrentRows<'a> {
    overlay: &'a Overlay,
    base: &'a mut dyn ScannedRows,
    live: Option<UInt32Array>,
}

impl CurrentRows<'_> {
    /// A `selection` among these rows, as one among those of the base.
    fn in_base(&self, selection: Option<&UInt32Array>) -> Option<UInt32Array> {
        match (&self.live, selection) {
            (Some(live), Some(rows)) => Some(rows.unary(|row| live.values()[row as usize])),
            _ => self.live.as_ref().or(selection).cloned(),
        }
    }
}

impl ScannedRows for CurrentRows<'_> {
    fn load(&mut self, column: usize, selection: Option<&UInt32Array>) -> Result<ArrayRef> {
        let Some(origin) = self.overlay.origins.get(&column) else {
            return self.numbers(selection);
        };
        let selection = self.in_base(selection);
        let selection = selection.as_ref();
        let values = match &origin.stored {
            Some((position, ty)) => {
                as_type(&self.base.load(*position, selection)?, ty, &origin.ty)?
            }
            None => new_null_array(&origin.ty.storage(), self.base.numbers(selection)?.len()),
        };
        let Some(patch) = &origin.patch else { return Ok(values) };
        let positions = self.base.numbers(selection)?;
        let mut patched =
            common_places(i64::reader(&positions), i64::reader(&patch.positions)).peekable();
        if patched.peek().is_none() {
            return Ok(values);
        }
        let mut picks = Vec::from_iter((0..values.len()).map(|row| (0, row)));
        patched.for_each(|(row, in_patch)| picks[row] = (1, in_patch));
        Ok(interleave(&[&values, &patch.values], &picks)?)
    }

    fn test(
        &mut self,
        column: usize,
        filter: (usize, &ScanFilter),
        selection: Option<&UInt32Array>,
    ) -> Result<Option<BooleanBuffer>> {
        match self.overlay.origins.get(&column).and_then(Origin::as_stored) {
            Some(position) => self.base.test(position, filter, self.in_base(selection).as_ref()),
            None => Ok(None),
        }
    }

    fn numbers(&self, selection: Option<&UInt32Array>) -> Result<ArrayRef> {
        let positions = self.base.numbers(self.in_base(selection).as_ref())?;
        let in_table = |position: i64| position + self.overlay.first_row;
        Ok(Arc::new(positions.as_primitive::<Int64Type>().unary::<_, Int64Type>(in_table)))
    }
}
