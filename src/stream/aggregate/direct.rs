//! An aggregate whose own accumulator does all that is needed.

use arrow::array::{ArrayRef, UInt32Array};

use super::tracker::{Rows, Tracker};
use super::widening::Widening;
use crate::data::Batch;
use crate::functions::aggregate::{Accumulator, Aggregation};
use crate::stream::operator::Tables;
use crate::{Error, Result};

pub(super) struct Direct {
    call: Aggregation,
    states: Box<dyn Accumulator>,
    groups: usize,
}

impl Direct {
    pub fn new(call: &Aggregation) -> Self {
        Self { call: call.clone(), states: call.create(true), groups: 0 }
    }
}

impl Tracker for Direct {
    fn grow(&mut self, groups: usize) {
        self.groups = groups;
        self.states.create(groups);
    }

    fn apply(&mut self, added: &Rows, removed: &Rows) -> Result<()> {
        self.states.accumulate(&added.groups, &added.args)?;
        if removed.groups.is_empty() {
            return Ok(());
        }
        let mut each = self.call.empty_groups(removed.groups.len());
        each.accumulate(&Vec::from_iter(0..removed.groups.len() as u32), &removed.args)?;
        self.states.deduct(&removed.groups, &each.save()?)
    }

    fn results(&self, groups: &[u32]) -> Result<ArrayRef> {
        self.states
            .export_some(groups)
            .unwrap_or_else(|| Err(Error::internal("an aggregate cannot give some groups alone")))
    }

    fn save(&self, groups: &[u32], tables: &mut Vec<Batch>) -> Result<()> {
        let all = Batch::new(self.states.save()?, self.groups);
        all.take(&UInt32Array::from(groups.to_vec())).map(|states| tables.push(states))
    }

    fn load(
        &mut self,
        groups: &[u32],
        tables: &mut Tables,
        widening: Option<&Widening>,
    ) -> Result<()> {
        let mut rows = vec![0; groups.len()];
        groups.iter().zip(0..).for_each(|(&group, row)| rows[group as usize] = row);
        self.states = self.call.create(true);
        self.groups = groups.len();
        let mut states = tables.take()?.take(&rows.into())?.columns;
        if let Some(widening) = widening {
            states = widening.states(&states, groups.len())?;
        }
        self.states.restore(groups.len(), &states)
    }

    fn bytes(&self) -> usize {
        self.states.bytes()
    }
}
