//! Checks and starts a statement that follows a table.

use super::context::Context;
use super::planned::Planned;
use crate::sql::Command;
use crate::stream::{Blueprint, CURRENT, Checkpoint, Follower, Keeper, Presentation, build};
use crate::{Error, Result};

pub(super) fn blueprint(context: &Context, command: &Command) -> Result<Blueprint> {
    let query = command.query().ok_or_else(|| Error::internal("there is no query to follow"))?;
    build(
        &query.plan,
        &query.columns,
        context.environment,
        context.settings.batch_rows,
        &context.run,
    )
}

/// Refuses what a continuous `command` cannot do, and tells whether its result takes rows back.
pub(super) fn vet(context: &Context, command: &Command) -> Result<bool> {
    if let Some(folder) = &context.settings.checkpoint
        && context.files.include(&folder.join(CURRENT).to_string_lossy())
    {
        return Err(Error::file(
            &folder.to_string_lossy(),
            "a checkpoint cannot be among the files that the query reads",
        ));
    }
    let what = match command {
        Command::Copy { path, .. } if context.files.include(path) => {
            return Err(Error::file(path, "a continuous COPY cannot write a file that it reads"));
        }
        Command::Query(_) | Command::Explain(_) | Command::Copy { .. } => {
            return Ok(blueprint(context, command)?.retracts());
        }
        Command::Analyze(_) => "EXPLAIN ANALYZE",
        Command::Insert { .. } => "INSERT",
        Command::SetVariable(_) => "SET VARIABLE",
        _ => "CREATE TABLE",
    };
    let hint = "a view may follow a table, and COPY writes its changes to a file".to_owned();
    Err(Error::unsupported(format!("{what} of a continuous query")).with_hint(hint))
}

pub(super) fn follower(
    context: &Context,
    planned: &Planned,
    blueprint: Blueprint,
    presentation: Presentation,
) -> Result<Follower> {
    let identity = context.resumption.identity(context.environment.time_zone);
    let saved = context.resumption.checkpoint()?;
    let kept = saved.as_ref().and_then(Checkpoint::output);
    let file =
        planned.export(context.environment)?.map(|export| export.appended(kept)).transpose()?;
    let keeper = match (&context.settings.checkpoint, presentation) {
        (None, _) => None,
        (Some(folder), Presentation::Changes) => {
            Some(Keeper::claim(folder, saved, identity, context.environment.now, &blueprint)?)
        }
        (Some(_), Presentation::Table { .. }) => {
            return Err(Error::unsupported("watching a query that has a checkpoint"));
        }
    };
    Follower::new(blueprint, presentation, file, keeper, context.settings.pace, &context.run)
}
