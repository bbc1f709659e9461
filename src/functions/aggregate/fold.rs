//! The loops for aggregates whose state is a few numbers, so that each is only its arithmetic.

use arrow::array::ArrayRef;

use super::frames::Block;
use super::rows::any_null;
use super::{Accumulator, Aggregation, cannot_deduct};
use crate::Result;
use crate::data::{Element, Storable, array_of};
use crate::functions::{Outcome, Signature, build_rows};

/// With this many rows of a batch for each group, a row would often wait for the one before it to
/// store the same state. So the rows take turns among several copies of it.
const ROWS_PER_GROUP: usize = 256;
const COPIES: usize = 4;

/// A tuple of fixed-width values, held as an array for each.
pub(super) trait Record: Copy {
    fn reader(arrays: &[ArrayRef]) -> impl Fn(usize) -> Self;

    fn arrays(records: impl Iterator<Item = Self> + Clone) -> Vec<ArrayRef>;
}

macro_rules! record {
    ($($member:ident $index:tt),*) => {
        impl<$($member: for<'a> Element<'a> + Storable),*> Record for ($($member,)*) {
            #[inline(always)]
            fn reader(arrays: &[ArrayRef]) -> impl Fn(usize) -> Self {
                let readers = ($($member::reader(&arrays[$index]),)*);
                move |row| ($($member::read(readers.$index, row),)*)
            }

            fn arrays(records: impl Iterator<Item = Self> + Clone) -> Vec<ArrayRef> {
                vec![$(array_of(records.clone().map(|record| Some(record.$index)))),*]
            }
        }
    };
}

record!(A 0);
record!(A 0, B 1);
record!(A 0, B 1, C 2);
record!(A 0, B 1, C 2, D 3);
record!(A 0, B 1, C 2, D 3, E 4);
record!(A 0, B 1, C 2, D 3, E 4, F 5);

/// For an aggregate that does not look at the values of its arguments.
impl Record for () {
    fn reader(_: &[ArrayRef]) -> impl Fn(usize) {
        |_| ()
    }

    fn arrays(_: impl Iterator<Item = ()> + Clone) -> Vec<ArrayRef> {
        Vec::new()
    }
}

/// The state of one group. Rows with a NULL argument never reach it.
pub(super) trait Fold: Copy + Default + Send + 'static {
    type Input: Record;
    type Saved: Record;

    fn accumulate(&mut self, input: Self::Input);

    fn combine(&mut self, part: Self);

    /// Undoes a `combine`. MIN and MAX cannot, without remembering the other values.
    fn deduct(&mut self, _part: Self) -> Result<()> {
        Err(cannot_deduct())
    }

    fn save(self) -> Self::Saved;

    fn load(saved: Self::Saved) -> Self;
}

/// An accumulator of `F`s, whose result for a group is `result` of its state.
pub(super) fn folding<F: Fold, R: Outcome + 'static>(
    call: &Aggregation,
    result: fn(F, &Signature) -> R,
) -> Box<dyn Accumulator> {
    Box::new(Folding { states: Vec::new(), signature: call.signature.clone(), result })
}

struct Folding<F, R> {
    states: Vec<F>,
    signature: Signature,
    result: fn(F, &Signature) -> R,
}

impl<F: Fold, R: Outcome> Accumulator for Folding<F, R> {
    fn create(&mut self, groups: usize) {
        self.states.resize(groups, F::default());
    }

    fn accumulate(&mut self, groups: &[u32], args: &[ArrayRef]) -> Result<()> {
        let input = F::Input::reader(args);
        match (any_null(args), self.states.as_mut_slice()) {
            (Some(nulls), states) => {
                let accumulate = |row: usize| states[groups[row] as usize].accumulate(input(row));
                nulls.valid_indices().for_each(accumulate);
            }
            (None, [only]) => {
                // A local copy stays in registers.
                let mut state = *only;
                (0..groups.len()).for_each(|row| state.accumulate(input(row)));
                *only = state;
            }
            (None, states) if groups.len() >= states.len() * ROWS_PER_GROUP => {
                let mut copies = vec![[F::default(); COPIES]; states.len()];
                for (row, &group) in groups.iter().enumerate() {
                    copies[group as usize][row % COPIES].accumulate(input(row));
                }
                for (state, copies) in states.iter_mut().zip(copies) {
                    copies.into_iter().for_each(|copy| state.combine(copy));
                }
            }
            (None, states) => {
                for (row, &group) in groups.iter().enumerate() {
                    states[group as usize].accumulate(input(row));
                }
            }
        }
        Ok(())
    }

    fn combine(&mut self, groups: &[u32], states: &[ArrayRef]) -> Result<()> {
        let saved = F::Saved::reader(states);
        for (row, &group) in groups.iter().enumerate() {
            self.states[group as usize].combine(F::load(saved(row)));
        }
        Ok(())
    }

    fn deduct(&mut self, groups: &[u32], states: &[ArrayRef]) -> Result<()> {
        let saved = F::Saved::reader(states);
        let mut rows = groups.iter().enumerate();
        rows.try_for_each(|(row, &group)| self.states[group as usize].deduct(F::load(saved(row))))
    }

    fn save(&self) -> Result<Vec<ArrayRef>> {
        Ok(F::Saved::arrays(self.states.iter().map(|state| state.save())))
    }

    fn export(&self) -> Result<ArrayRef> {
        build_rows(self.states.len(), None, |group| {
            (self.result)(self.states[group], &self.signature)
        })
    }

    fn export_some(&self, groups: &[u32]) -> Option<Result<ArrayRef>> {
        // They are fetched in a loop of their own, where the misses of the cache overlap.
        let states = Vec::from_iter(groups.iter().map(|&group| self.states[group as usize]));
        let result = |place: usize| (self.result)(states[place], &self.signature);
        Some(build_rows(groups.len(), None, result))
    }

    /// Loads the states as they are, since combining each with an empty one may round.
    fn restore(&mut self, groups: usize, states: &[ArrayRef]) -> Result<()> {
        self.states = (0..groups).map(F::Saved::reader(states)).map(F::load).collect();
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.states.capacity() * size_of::<F>()
    }

    /// The two-stacks algorithm. A frame is split at `middle`: the state of the rows after it grows
    /// with the end of the frame, and the state of the rows before it was worked out for every
    /// start. So each row is accumulated at most twice, and nothing is ever subtracted.
    fn slide(&self, Block { call, inputs, frames, .. }: &Block) -> Result<Option<ArrayRef>> {
        if call.is_distinct || frames.parts > 1 || !frames.is_monotone() {
            return Ok(None);
        }
        let input = F::Input::reader(&inputs.columns);
        let nulls = any_null(&inputs.columns);
        let with_row = |mut state: F, row: u32| {
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row as usize)) {
                state.accumulate(input(row as usize));
            }
            state
        };
        // `fronts[n]` is the state of the `n` rows before `middle`.
        let mut fronts = vec![F::default()];
        let mut back = F::default();
        let mut middle = 0;
        let mut end = 0;
        let results = build_rows(frames.len(), None, |index| {
            let frame = frames.ranges[index].clone();
            if frame.start > middle {
                fronts.truncate(1);
                for row in frame.clone().rev() {
                    fronts.push(with_row(fronts[fronts.len() - 1], row));
                }
                middle = frame.end;
                end = frame.end;
                back = F::default();
            }
            back = (end..frame.end).fold(back, with_row);
            end = frame.end;
            let mut state = fronts[(middle - frame.start) as usize];
            state.combine(back);
            (self.result)(state, &self.signature)
        });
        results.map(Some)
    }
}
