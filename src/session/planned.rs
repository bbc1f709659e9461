//! A statement with its plan, for the types that the files had when it was made.

use super::lookup::Mentions;
use crate::Result;
use crate::data::{Field, Type};
use crate::functions::Environment;
use crate::io::copy::Export;
use crate::pipeline::with_deep_stack;
use crate::plan::{UnsettledList, UnsettledNames};
use crate::sql::{BoundQuery, Command};

/// It may be too deep to drop on an ordinary stack.
pub(super) struct Planned {
    command: Option<Command>,
    pub mentions: Mentions,
    /// Those of its query's columns, which stay so in a copy.
    pub unsettled: UnsettledNames,
    pub is_continuous: bool,
    /// Whether it is continuous, and can take rows back.
    pub retracts: bool,
    /// Whether it is continuous, and only a cancel or an error can end it.
    pub is_endless: bool,
    /// What EXPLAIN prints, on a cluster.
    pub stages: Option<Vec<String>>,
}

impl Planned {
    pub fn new(command: Command, unsettled: &UnsettledList, mentions: Mentions) -> Self {
        let fields = command.query().map(BoundQuery::fields).unwrap_or_default();
        let unsettled = UnsettledNames::new(&fields, unsettled);
        let is_continuous = command.query().is_some_and(|query| query.plan.is_continuous());
        Self {
            command: Some(command),
            mentions,
            unsettled,
            is_continuous,
            retracts: false,
            is_endless: false,
            stages: None,
        }
    }

    pub fn command(&self) -> &Command {
        self.command.as_ref().unwrap_or_else(|| unreachable!("it is taken only to be dropped"))
    }

    pub fn is_explain(&self) -> bool {
        matches!(self.command(), Command::Explain(_) | Command::Analyze(_))
    }

    pub fn has_result(&self) -> bool {
        matches!(self.command(), Command::Query(_)) || self.is_explain()
    }

    /// What the statement writes, if it is a COPY to a file.
    pub fn export(&self, environment: Environment) -> Result<Option<Export>> {
        let Command::Copy { path, options, .. } = self.command() else { return Ok(None) };
        let export = Export::new(path, options, self.fields(), environment)?;
        Ok(Some(export.marking(self.unsettled.clone())))
    }

    /// It needs a deep stack.
    pub fn explain(&self) -> Vec<String> {
        let of_plan = || self.command().query().map(|query| query.plan.explain());
        self.stages.clone().or_else(of_plan).unwrap_or_default()
    }

    /// The columns of its query, after that of the weights if it can take rows back.
    pub fn fields(&self) -> Vec<Field> {
        let weights = self.retracts.then(|| Field::new("_diff", Type::BigInt));
        let own = self.command().query().into_iter().flat_map(|query| query.fields());
        weights.into_iter().chain(own).collect()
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
