//! A filter that reads `now()`, as `ts > now() - INTERVAL 1 HOUR` does.

use arrow::buffer::BooleanBuffer;

use super::{Timed, Trend};
use crate::Result;
use crate::data::{Batch, Change};
use crate::pipeline::Run;
use crate::stream::kept_rows::KeptRows;
use crate::stream::operator::{Message, Operator, Tables, table_of_numbers};

pub(in crate::stream) struct ClockFilter {
    /// It has one expression.
    condition: Timed,
    trend: Option<Trend>,
    /// Those for which the condition may yet change.
    kept: KeptRows,
}

impl ClockFilter {
    pub fn new(condition: Timed, trend: Option<Trend>) -> Result<Self> {
        Ok(Self { kept: KeptRows::new(condition.layout.types())?, condition, trend })
    }

    fn test(&self, rows: &Batch) -> Result<BooleanBuffer> {
        self.condition.evaluators[0].test(rows)
    }

    /// Those of `rows` that must be kept, given which `pass` now.
    fn unsettled(&self, rows: &Batch, pass: &BooleanBuffer) -> Result<Batch> {
        match self.trend {
            Some(Trend::Falling) => rows.filter(pass),
            Some(Trend::Rising) => rows.filter(&!pass),
            Some(Trend::Flat) | None => Ok(rows.clone()),
        }
    }

    /// What the passing of time has done to the rows so far.
    fn age(&mut self) -> Result<Option<Change>> {
        let Some(earlier) = self.condition.catch_up()? else { return Ok(None) };
        let rows = self.kept.all()?;
        let passed = earlier[0].test(&rows)?;
        let pass = self.test(&rows)?;
        if pass == passed {
            self.kept.replace(rows);
            return Ok(None);
        }
        self.kept.replace(self.unsettled(&rows, &pass)?);
        let added = rows.filter(&(&pass & &!&passed))?;
        Ok(Some(Change { added, removed: rows.filter(&(&passed & &!&pass))? }))
    }
}

impl Operator for ClockFilter {
    fn step(&mut self, inputs: &[Message], _: &Run) -> Result<Change> {
        let aged = self.age()?;
        let Change { added, removed } = &inputs[0].change;
        let added_pass = self.test(added)?;
        let removed_pass = self.test(removed)?;
        self.kept.apply(Change {
            added: self.unsettled(added, &added_pass)?,
            removed: self.unsettled(removed, &removed_pass)?,
        })?;
        let own =
            Change { added: added.filter(&added_pass)?, removed: removed.filter(&removed_pass)? };
        Change::concat(
            &Vec::from_iter(aged.into_iter().chain([own])),
            &self.condition.layout.types(),
        )
    }

    fn waits_for_time(&self) -> bool {
        !self.kept.is_empty()
    }

    fn save(&self, tables: &mut Vec<Batch>) -> Result<()> {
        tables.extend([table_of_numbers([self.condition.environment.now]), self.kept.all()?]);
        Ok(())
    }

    fn load(&mut self, tables: &mut Tables, _: &Run) -> Result<()> {
        self.condition.compile_for(tables.number()?)?;
        self.kept.replace(tables.take_rows(0)?);
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.kept.bytes
    }
}
