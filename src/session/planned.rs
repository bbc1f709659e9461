//! A statement with its plan, for the types that the files had when it was made.

use std::sync::Arc;

use super::context::Context;
use super::lineage::Lineage;
use super::lookup::Mentions;
use crate::Result;
use crate::data::{Field, Type};
use crate::io::copy::Export;
use crate::pipeline::with_deep_stack;
use crate::plan::{UnsettledList, UnsettledNames};
use crate::sql::{BoundStatement, Command, Edit};

/// It may be too deep to drop on an ordinary stack.
pub(super) struct Planned {
    command: Option<Command>,
    pub mentions: Mentions,
    /// Those of its query's columns, which stay so in a copy.
    pub unsettled: UnsettledNames,
    /// The same, by position.
    pub unsettled_columns: UnsettledList,
    /// The databases that it changes.
    pub written: Vec<Arc<str>>,
    pub advances_a_sequence: bool,
    pub is_continuous: bool,
    /// Whether it is continuous, and can take rows back.
    pub retracts: bool,
    /// Whether it is continuous, and only a cancel or an error can end it.
    pub is_endless: bool,
    /// What EXPLAIN prints, on a cluster.
    pub stages: Option<Vec<String>>,
    /// For each column of its query, if the context traces that.
    pub lineage: Vec<Lineage>,
}

impl Planned {
    pub fn new(statement: BoundStatement, mentions: Mentions) -> Self {
        let BoundStatement { command, unsettled: unsettled_columns, sequences } = statement;
        let unsettled = UnsettledNames::new(&command.fields(), &unsettled_columns);
        let mut written = Vec::from_iter(command.edits().iter().map(Edit::database).cloned());
        written.extend(sequences.iter().map(|sequence| sequence.catalog.clone()));
        if let Command::Modify(modification) = &command {
            written.push(modification.table.catalog.clone());
        }
        written.dedup();
        let is_continuous = command.query().is_some_and(|query| query.plan.is_continuous());
        Self {
            command: Some(command),
            mentions,
            unsettled,
            unsettled_columns,
            written,
            advances_a_sequence: !sequences.is_empty(),
            is_continuous,
            retracts: false,
            is_endless: false,
            stages: None,
            lineage: Vec::new(),
        }
    }

    pub fn command(&self) -> &Command {
        self.command.as_ref().unwrap_or_else(|| unreachable!("it is taken only to be dropped"))
    }

    pub fn is_explain(&self) -> bool {
        matches!(self.command(), Command::Explain(_) | Command::Analyze(_))
    }

    pub fn has_result(&self) -> bool {
        match self.command() {
            Command::Modify(modification) => modification.returned > 0,
            other => matches!(other, Command::Query(_)) || self.is_explain(),
        }
    }

    /// What the statement writes, if it is a COPY to a file.
    pub fn export(&self, context: &Context) -> Result<Option<Export>> {
        let Command::Copy { path, options, .. } = self.command() else { return Ok(None) };
        let export = Export::new(path, options, self.fields(), context.environment)?;
        Ok(Some(export.through(&context.storage).marking(self.unsettled.clone())))
    }

    /// It needs a deep stack.
    pub fn explain(&self) -> Vec<String> {
        let of_plan = || self.command().query().map(|query| query.plan.explain());
        self.stages.clone().or_else(of_plan).unwrap_or_default()
    }

    /// The columns of its query, after that of the weights if it can take rows back.
    pub fn fields(&self) -> Vec<Field> {
        let weights = self.retracts.then(|| Field::new("_diff", Type::BigInt));
        weights.into_iter().chain(self.command().fields()).collect()
    }
}

impl Drop for Planned {
    fn drop(&mut self) {
        with_deep_stack(|| {
            self.command = None;
            self.mentions = Mentions::default();
        });
    }
}
