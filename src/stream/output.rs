//! What the user is given of each change: the change itself, or the table as it now stands.

use super::delivery::{Delivery, Shape};
use super::operator::column_of_numbers;
use super::saved::Retyping;
use super::view::View;
use crate::Result;
use crate::data::{Batch, Change, RowCodec};
use crate::functions::Environment;
use crate::pipeline::{Reservation, Run};

/// Changes that are gathered are consolidated whenever they have doubled, from this many rows on.
const FEWEST_CONSOLIDATED: usize = 1 << 18;

#[derive(Clone, Copy)]
pub(crate) enum Presentation {
    /// With a first column of weights, if rows can be taken back.
    Changes,
    /// The first and the last rows of the result so far.
    Table { at_each_end: usize },
}

pub(super) struct Output {
    pub shape: Shape,
    view: Option<View>,
    /// With no view, the changes since the last delivery, and their rows when last consolidated.
    gathered: Vec<Change>,
    consolidated_rows: usize,
    memory: Reservation,
}

impl Output {
    pub fn new(shape: Shape, presentation: Presentation, run: &Run) -> Result<Self> {
        let view = match presentation {
            Presentation::Changes => None,
            Presentation::Table { at_each_end } => Some(View::new(&shape, at_each_end)?),
        };
        Ok(Self {
            shape,
            view,
            gathered: Vec::new(),
            consolidated_rows: 0,
            memory: run.reserve("result"),
        })
    }

    pub fn add(&mut self, change: &Change) -> Result<()> {
        let change = change.map(|rows| Ok(rows.project(&self.shape.positions)))?;
        if let Some(view) = &mut self.view {
            view.add(&change, &self.shape)?;
            return self.memory.resize(view.bytes());
        }
        if !self.gathered.is_empty() {
            self.memory.grow(change.added.bytes() + change.removed.bytes())?;
        }
        self.gathered.push(change);
        let rows: usize =
            self.gathered.iter().map(|change| change.added.rows + change.removed.rows).sum();
        if self.shape.retracts
            && self.gathered.len() > 1
            && rows > FEWEST_CONSOLIDATED.max(2 * self.consolidated_rows)
        {
            let all = self.take_gathered()?;
            self.consolidated_rows = all.added.rows + all.removed.rows;
            self.memory.resize(all.added.bytes() + all.removed.bytes())?;
            self.gathered.push(all);
        }
        Ok(())
    }

    /// Goes on in the `shape` of another plan, with what it has not delivered yet.
    pub fn reshape(&mut self, shape: Shape, environment: Environment) -> Result<()> {
        let retyping = Retyping { old: self.shape.fields(), new: shape.fields(), environment };
        if retyping.old != retyping.new {
            let retyped = |change: &Change| change.map(|rows| retyping.rows(rows));
            self.gathered = self.gathered.iter().map(retyped).collect::<Result<_>>()?;
            self.view = self.view.as_ref().map(|it| it.retyped(&retyping, &shape)).transpose()?;
        }
        self.shape = shape;
        Ok(())
    }

    fn take_gathered(&mut self) -> Result<Change> {
        let gathered = std::mem::take(&mut self.gathered);
        let types = &self.shape.types;
        let all = Change::concat(&gathered, types)?;
        if gathered.len() > 1 { all.consolidated(&RowCodec::new(types)?) } else { Ok(all) }
    }

    /// Rows that are taken back come first, so a reader that keeps rows by a key never has two.
    pub fn deliver(&mut self) -> Result<Delivery> {
        if let Some(view) = &self.view {
            return view.ends(&self.shape);
        }
        self.consolidated_rows = 0;
        self.memory.resize(0)?;
        let gathered = self.take_gathered()?;
        let shape = &self.shape;
        let mut change = gathered.map(|rows| Ok(shape.shown(&shape.sorted(rows)?)))?;
        let types = &shape.types[..shape.width()];
        if !shape.retracts {
            return Ok(Delivery { rows: change.added, left_out: 0 });
        }
        if !shape.is_consolidated {
            change = change.consolidated(&RowCodec::new(types)?)?;
        }
        let weights = std::iter::repeat_n(-1, change.removed.rows)
            .chain(std::iter::repeat_n(1, change.added.rows));
        let mut rows = Batch::concat(&[change.removed, change.added], types)?;
        rows.columns.insert(0, column_of_numbers(weights));
        Ok(Delivery { rows, left_out: 0 })
    }
}
