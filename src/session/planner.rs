//! Makes one plan of a statement: binds it, optimises it, and checks that it can be run.

use super::context::Context;
use super::continuous;
use super::lookup::Lookup;
use super::planned::Planned;
use crate::pipeline::guarded;
use crate::sql::bind;
use crate::{Error, Result};

/// The plan for the types that the files seem to have now.
pub(super) fn plan_as_guessed(context: &Context) -> Result<Planned> {
    guarded(|| {
        let Context { statement, environment, files, backend, run, .. } = context;
        run.reserve("the statement's text").grow(statement.planning_bytes())?;
        files.forget_scans();
        let lookup = Lookup::new(context);
        let mut bound = bind(statement, lookup.as_context(), environment)?;
        if let Some(query) = bound.command.query_mut() {
            query.plan = context.runnable(query.plan.take(), &query.columns)?;
        }
        let mut planned = Planned::new(bound, lookup.into_mentions());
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
