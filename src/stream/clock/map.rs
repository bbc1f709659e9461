//! A map that reads `now()`.

use super::Timed;
use crate::Result;
use crate::data::{Batch, Change, RowCodec, Type};
use crate::eval::Evaluator;
use crate::pipeline::Run;
use crate::stream::kept_rows::KeptRows;
use crate::stream::operator::{Message, Operator, Tables, table_of_numbers};

pub(in crate::stream) struct ClockMap {
    columns: Timed,
    types: Vec<Type>,
    /// `None` if it stamps each row with the time at which it came, and leaves it so.
    kept: Option<KeptRows>,
}

impl ClockMap {
    pub fn new(columns: Timed, only_stamps: bool) -> Result<Self> {
        let types = columns.exprs.iter().map(|expr| expr.ty.clone()).collect();
        let kept = (!only_stamps).then(|| KeptRows::new(columns.layout.types())).transpose()?;
        Ok(Self { columns, types, kept })
    }
}

fn computed(evaluators: &[Evaluator], rows: &Batch) -> Result<Batch> {
    Ok(Batch::new(Evaluator::arrays(evaluators, rows)?, rows.rows))
}

impl Operator for ClockMap {
    fn step(&mut self, inputs: &[Message], _: &Run) -> Result<Change> {
        let earlier = self.columns.catch_up()?;
        let evaluators = &self.columns.evaluators;
        let own = inputs[0].change.map(|rows| computed(evaluators, rows))?;
        let Some(kept) = &mut self.kept else { return Ok(own) };
        let mut changes = vec![own];
        if let Some(earlier) = earlier {
            let rows = kept.all()?;
            let aged =
                Change { added: computed(evaluators, &rows)?, removed: computed(&earlier, &rows)? };
            changes.extend((aged.added.columns != aged.removed.columns).then_some(aged));
            kept.replace(rows);
        }
        kept.apply(inputs[0].change.clone())?;
        Change::concat(&changes, &self.types)?.consolidated(&RowCodec::new(&self.types)?)
    }

    fn waits_for_time(&self) -> bool {
        self.kept.as_ref().is_some_and(|kept| !kept.is_empty())
    }

    fn save(&self, tables: &mut Vec<Batch>) -> Result<()> {
        let Some(kept) = &self.kept else { return Ok(()) };
        tables.extend([table_of_numbers([self.columns.environment.now]), kept.all()?]);
        Ok(())
    }

    fn load(&mut self, tables: &mut Tables, _: &Run) -> Result<()> {
        let Some(kept) = &mut self.kept else { return Ok(()) };
        self.columns.compile_for(tables.number()?)?;
        kept.replace(tables.take_rows(0)?);
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.kept.as_ref().map_or(0, |kept| kept.bytes)
    }
}
