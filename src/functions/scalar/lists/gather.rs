//! Reading list arguments, and building lists from the positions of their elements.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{concat, take};

use crate::data::room::{self, Made};
use crate::data::{Physical, Vector, list_array, list_parts};
use crate::functions::scalar::is_valid;
use crate::{Error, Result};

/// The most elements that one call puts in the lists of a batch.
const MAX_ELEMENTS: usize = 100_000_000;

/// An argument seen as a run of elements for each row.
pub(crate) struct Lists<'a> {
    pub elements: ArrayRef,
    vector: &'a Vector,
    /// `None` if each value of `vector` stands for a list of itself alone.
    offsets: Option<OffsetBuffer<i32>>,
    /// Where the argument's own elements start in `elements`.
    base: usize,
}

impl<'a> Lists<'a> {
    pub fn of(lists: &'a Vector) -> Self {
        let (offsets, elements) = list_parts(lists.array.as_list());
        Self { elements, vector: lists, offsets: Some(offsets), base: 0 }
    }

    /// Each value, NULL or not, as a list of one.
    pub fn singletons(values: &'a Vector) -> Self {
        Self { elements: values.array.clone(), vector: values, offsets: None, base: 0 }
    }

    /// Concatenates the elements of `all`, which is not empty, and points each at the result. One
    /// output list can then draw on any of them.
    pub fn pool(all: &mut [Self]) -> Result<ArrayRef> {
        let arrays: Vec<&dyn Array> = all.iter().map(|lists| lists.elements.as_ref()).collect();
        let pooled = concat(&arrays)?;
        let mut base = 0;
        for lists in all {
            lists.base = base;
            base += lists.elements.len();
            lists.elements = pooled.clone();
        }
        Ok(pooled)
    }

    /// The positions in `elements` of the list at `row`. A NULL list has none.
    pub fn span(&self, row: usize) -> Range<usize> {
        let index = self.vector.index(row);
        let own = match &self.offsets {
            None => index..index + 1,
            Some(_) if self.vector.array.is_null(index) => 0..0,
            Some(offsets) => offsets[index] as usize..offsets[index + 1] as usize,
        };
        self.base + own.start..self.base + own.end
    }
}

/// The offsets of lists that are being built.
pub(crate) struct Offsets(Vec<i32>);

impl Offsets {
    pub fn new(rows: usize) -> Self {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        Self(offsets)
    }

    /// Refuses a total of `elements` that is too many.
    pub fn check(elements: usize) -> Result<()> {
        if elements > MAX_ELEMENTS {
            return Err(Error::limit(
                "the lists of one batch cannot hold more than 100,000,000 elements",
            ));
        }
        room::check(elements * size_of::<i64>())
    }

    /// Ends a list, when all lists so far have a total of `elements`.
    pub fn end_list(&mut self, elements: usize) -> Result<()> {
        Self::check(elements)?;
        self.0.push(elements as i32);
        Ok(())
    }

    pub fn finish(self, elements: ArrayRef, nulls: Option<NullBuffer>) -> ArrayRef {
        list_array(OffsetBuffer::new(self.0.into()), elements, nulls)
    }
}

/// The positions of the elements chosen so far.
#[derive(Default)]
pub(crate) struct Picks(Vec<u32>);

/// The position that stands for a NULL element.
const NO_ELEMENT: u32 = u32::MAX;

impl Picks {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Picks the element at `position`, or a NULL.
    pub fn push(&mut self, position: Option<usize>) {
        self.0.push(position.map_or(NO_ELEMENT, |position| position as u32));
    }

    pub fn extend(&mut self, positions: impl IntoIterator<Item = usize>) {
        self.0.extend(positions.into_iter().map(|position| position as u32));
    }

    /// Refuses `more` picks before they are made, if they would be too many.
    pub fn check_room(&self, more: usize) -> Result<()> {
        Offsets::check(self.len().saturating_add(more))
    }

    /// Refuses picks that repeat texts or lists until they are too large, however few they are.
    fn check_repeats(&self, elements: &ArrayRef) -> Result<()> {
        let is_flat = elements.data_type().is_primitive();
        let mut picked = self.0.iter().filter(|&&at| at != NO_ELEMENT).map(|&at| at as usize);
        if is_flat || picked.clone().count() <= elements.len() {
            return Ok(());
        }
        let mut made = Made::default();
        picked.try_for_each(|at| made.add(bytes_in(elements, at..at + 1)))
    }

    pub fn take_from(self, elements: &ArrayRef) -> Result<ArrayRef> {
        self.check_repeats(elements)?;
        let positions: UInt32Array = if self.0.contains(&NO_ELEMENT) {
            self.0.into_iter().map(|at| (at != NO_ELEMENT).then_some(at)).collect()
        } else {
            self.0.into()
        };
        Ok(take(elements, &positions, None)?)
    }
}

/// About how many bytes these `rows` of `values` take, once they share nothing.
fn bytes_in(values: &ArrayRef, rows: Range<usize>) -> usize {
    // A view starts with its length.
    let text = |views: &[u128]| views.iter().map(|&view| view as u32 as usize).sum::<usize>();
    let own = rows.len() * size_of::<i64>();
    match Physical::of(values) {
        Physical::Text => own + text(&values.as_string_view().views()[rows]),
        Physical::Bytes => own + text(&values.as_binary_view().views()[rows]),
        Physical::List => {
            let lists = values.as_list::<i32>();
            let ends = lists.value_offsets();
            own + bytes_in(lists.values(), ends[rows.start] as usize..ends[rows.end] as usize)
        }
        Physical::Struct => {
            values.as_struct().columns().iter().map(|member| bytes_in(member, rows.clone())).sum()
        }
        _ => own,
    }
}

/// For each row that is not NULL in `nulls`, a list of the `elements` that `pick` chooses.
pub(crate) fn gather(
    rows: usize,
    nulls: Option<NullBuffer>,
    elements: &ArrayRef,
    mut pick: impl FnMut(usize, &mut Picks) -> Result<()>,
) -> Result<ArrayRef> {
    let mut picks = Picks::default();
    let mut offsets = Offsets::new(rows);
    for row in 0..rows {
        if is_valid(&nulls, row) {
            pick(row, &mut picks)?;
        }
        offsets.end_list(picks.len())?;
    }
    Ok(offsets.finish(picks.take_from(elements)?, nulls))
}
