//! Frames as changes: the rows that leave and enter from each frame to the next.
//!
//! While no bound moves back, a row enters and leaves each part of the frames once, however wide
//! they are. Under DISTINCT only the first row of each value counts as being in the frame, and one
//! move changes that for one value at most. So an aggregate that follows a sweep supports EXCLUDE
//! and DISTINCT with no code of its own.

use std::ops::Range;

use arrow::buffer::NullBuffer;

use super::{Block, Frames, Move, Tallies};
use crate::Result;
use crate::functions::aggregate::rows::any_null;
use crate::pipeline::cancel;

pub(crate) struct Sweep<'a> {
    frames: &'a Frames,
    current: Vec<Range<u32>>,
    /// The rows that are NULL here never enter.
    passed_over: Option<NullBuffer>,
    /// Under DISTINCT, the count and the first row of each value of the arguments.
    tallies: Option<Tallies>,
}

impl<'a> Sweep<'a> {
    /// Starts with no rows. A row that is NULL in one of the `required` columns never enters.
    pub fn new(Block { call, inputs, frames, .. }: &'a Block, required: &[usize]) -> Result<Self> {
        let in_order = || Vec::from_iter(0..inputs.rows as u32);
        let tallies = || Tallies::new(inputs, &call.signature.parameters, &in_order());
        Ok(Self {
            frames,
            current: vec![0..0; frames.parts],
            passed_over: any_null(required.iter().map(|&column| &inputs.columns[column])),
            tallies: call.is_distinct.then(tallies).transpose()?,
        })
    }

    /// Calls `on_move` with each row that goes out or comes in on the way to `frame`.
    pub fn move_to(&mut self, frame: usize, mut on_move: impl FnMut(u32, Move)) {
        let old = self.current.as_slice();
        let new = self.frames.get(frame);
        // A row may pass from one part to another, so all leave before any enters.
        for (direction, these, others) in [(Move::Out, old, new), (Move::In, new, old)] {
            for row in these.iter().zip(others).flat_map(|(this, other)| difference(this, other)) {
                cancel::spend(1);
                if self.passed_over.as_ref().is_some_and(|nulls| nulls.is_null(row as usize)) {
                    continue;
                }
                let Some(tallies) = &mut self.tallies else {
                    on_move(row, direction);
                    continue;
                };
                let [before, after] = tallies.apply(row, direction);
                if before.first != after.first {
                    before.first.into_iter().for_each(|row| on_move(row, Move::Out));
                    after.first.into_iter().for_each(|row| on_move(row, Move::In));
                }
            }
        }
        self.current.clone_from_slice(new);
    }
}

/// The rows of `this` that are not in `other`.
fn difference(this: &Range<u32>, other: &Range<u32>) -> impl Iterator<Item = u32> + use<> {
    (this.start..this.end.min(other.start)).chain(this.start.max(other.end)..this.end)
}
