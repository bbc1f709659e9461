//! Makes one plan of a statement: binds it, optimises it, and checks that it can be run.

use super::context::Context;
use super::lookup::Lookup;
use super::planned::Planned;
use super::{continuous, lineage};
use crate::pipeline::guarded;
use crate::sql::bind;
use crate::{Error, ErrorKind, Result};

/// The plan for the types that the files seem to have now.
pub(super) fn plan_as_guessed(context: &Context) -> Result<Planned> {
    guarded(|| {
        let Context { statement, environment, files, backend, run, .. } = context;
        run.reserve("the statement's text").grow(statement.planning_bytes())?;
        files.forget_scans();
        context.ruling_policy().map_or(Ok(()), |policy| policy.check_names(&context.catalog))?;
        let lookup = Lookup::new(context);
        let mut bound = bind(statement, lookup.as_context(), environment)?;
        let mentions = lookup.into_mentions();
        // Before the optimiser, which may find that it needs no table.
        let traced = bound.command.query().filter(|_| context.traces_lineage);
        let lineage = traced.map(|query| lineage::trace(query, &mentions)).unwrap_or_default();
        if let Some(query) = bound.command.query_mut() {
            query.plan = context.runnable(query.plan.take(), &query.columns)?;
        }
        let mut planned = Planned::new(bound, mentions);
        planned.lineage = lineage;
        // A plan has the rules' own SQL, and its measurements count the hidden rows.
        if planned.is_explain() && context.is_ruled() {
            let message = "a query of a table that has rules cannot be explained here";
            return Err(Error::new(ErrorKind::Denied, message));
        }
        planned.stages = backend.stages(planned.command(), &files.list())?;
        if planned.is_continuous && planned.advances_a_sequence {
            return Err(Error::unsupported("`setval` or `nextval` in a continuous query"));
        }
        if planned.is_continuous {
            let blueprint = continuous::vet(context, planned.command())?;
            planned.retracts = blueprint.retracts();
            planned.is_endless = !blueprint.can_end && !context.settings.pace.once;
        }
        match planned.export(context)? {
            Some(export) if planned.is_continuous => export.check_for_sink()?,
            Some(export) if backend.is_cluster() => export.check_for_parts()?,
            _ => {}
        }
        Ok(planned)
    })
}
