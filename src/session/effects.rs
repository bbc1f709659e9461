//! What a statement changes: it claims the databases that it writes, and commits once it has run.

use super::context::Context;
use super::execution::Rows;
use super::planned::Planned;
use super::state::State;
use crate::Result;
use crate::catalog::{Access, Attachment, Catalog, Entry, Writer};
use crate::data::{Batch, Vector};
use crate::plan::{Column, Expr};
use crate::sql::objects::Stored;
use crate::sql::{BoundQuery, Command, Control, TransactionMode};

/// Makes the statement the one writer of what it changes. If anything was committed since it was
/// planned, it is planned again, so that no change rests on rows or names that are out of date.
pub(super) fn claim<'a>(
    catalog: &'a Catalog,
    context: &mut Context,
    planned: &mut Planned,
) -> Result<Writer<'a>> {
    let mut writer = catalog.writer(&context.run, context.settings.lock_timeout)?;
    loop {
        planned.written.iter().try_for_each(|database| writer.claim(database))?;
        let latest = catalog.snapshot()?;
        if latest.has_same_objects(&context.catalog) {
            return Ok(writer);
        }
        let claimed = std::mem::take(&mut planned.written);
        context.catalog = latest;
        context.views.forget();
        *planned = context.plan()?;
        if planned.written.iter().all(|database| claimed.contains(database)) {
            return Ok(writer);
        }
    }
}

/// Makes the change of `command`, which has run and given these `rows`.
pub(super) fn apply(
    context: &Context,
    command: &Command,
    rows: &mut Rows,
    writer: Option<Writer>,
) -> Result<()> {
    if let Some(writer) = writer {
        let table = match command {
            Command::Modify(modification) => Some(&modification.table).zip(rows.table.take()),
            _ => None,
        };
        writer.commit(command.edits(), table)?;
    }
    if let Command::SetVariable(query) = command {
        set_variable(context, query, std::mem::take(&mut rows.held).first());
    }
    change_session(context, command, false)?;
    if !command.edits().is_empty() || matches!(command, Command::Control(_)) {
        remove_orphaned_views(&context.state);
    }
    Ok(())
}

/// Removes the state of the materialised views that are gone for good.
fn remove_orphaned_views(State { catalog, kept_views, .. }: &State) {
    if !catalog.is_in_transaction()
        && let Ok(latest) = catalog.snapshot()
    {
        kept_views.retain(|view| latest.relation(view).is_ok_and(Entry::is_materialized));
        latest.remove_orphaned_views();
    }
}

/// As [`apply`], for a statement that is only checked. No disk is written.
pub(super) fn dry_run(context: &Context, command: &Command) -> Result<()> {
    match command {
        Command::SetVariable(query) => set_variable(context, query, None),
        Command::Define(_)
        | Command::Truncate { .. }
        | Command::Refresh { .. }
        | Command::Modify(_) => context.state.catalog.dry_run(command.edits())?,
        _ => {}
    }
    change_session(context, command, true)
}

fn set_variable(context: &Context, query: &BoundQuery, row: Option<&Batch>) {
    let Column { name, ty, .. } = &query.columns[0];
    let value =
        row.map_or_else(|| Vector::null(ty), |row| Vector::constant(row.columns[0].clone()));
    let value = Expr::constant(value, ty.clone());
    context
        .state
        .catalog
        .configure(|names| names.variables.insert(name.to_ascii_lowercase(), value));
}

/// For the statements that are about the session, and name no table.
fn change_session(context: &Context, command: &Command, is_dry_run: bool) -> Result<()> {
    let catalog = &context.state.catalog;
    let writer = || catalog.writer(&context.run, context.settings.lock_timeout);
    match command {
        Command::Set(option) => context.state.settings.lock().set(option),
        Command::Reset(option) => {
            context.state.settings.lock().reset(option, &context.state.first_settings)
        }
        Command::Prepare { name, sql } => {
            catalog.configure(|names| match sql {
                Some(sql) => names.prepared.insert(name.to_ascii_lowercase(), sql.clone()),
                None => names.prepared.remove(&name.to_ascii_lowercase()),
            });
            Ok(())
        }
        Command::Secret(change) => context.state.settings.lock().change_secret(change),
        Command::Use(schema) => {
            catalog.configure(|names| names.current = schema.clone());
            Ok(())
        }
        Command::Attach { path, name, if_not_exists, is_read_only, is_sqlite } => {
            let views = path.as_ref().map(|path| sqlite_views(context, path, *is_sqlite));
            let access = match is_read_only {
                true => Access::ReadOnly,
                false if is_dry_run => Access::DryRun,
                false => Access::ReadWrite,
            };
            let views = views.transpose()?.flatten();
            let attachment =
                Attachment { path: path.as_deref(), name: name.as_deref(), access, views };
            writer()?.attach(attachment, *if_not_exists)
        }
        Command::Control(Control::Begin(TransactionMode::Immediate)) if is_dry_run => {
            writer()?.begin(TransactionMode::Deferred)
        }
        Command::Control(Control::Begin(mode)) => writer()?.begin(*mode),
        Command::Control(Control::Commit) => writer()?.commit_transaction(),
        Command::Control(Control::Rollback) => writer()?.roll_back(),
        Command::Control(Control::Detach { name, if_exists }) => writer()?.detach(name, *if_exists),
        Command::Control(Control::Checkpoint(name)) if !is_dry_run => {
            writer()?.checkpoint(name.as_deref())
        }
        _ => Ok(()),
    }
}

/// If `path` is a file of SQLite, the name of each of its tables, with a view that reads it.
#[cfg(feature = "sqlite")]
fn sqlite_views(
    context: &Context,
    path: &str,
    must_be: bool,
) -> Result<Option<Vec<(String, Stored)>>> {
    use crate::data::{sql_identifier, sql_string};
    use crate::storage::{FileKind, is_url};

    if !must_be && !is_url(path) && !context.storage.has(path, FileKind::File) {
        return Ok(None);
    }
    let reading = context.read_context(&context.storage);
    let Some(tables) = crate::io::sqlite::tables_in(path, must_be || is_url(path), reading)? else {
        return Ok(None);
    };
    // The working directory may change while it is attached.
    let whole_path = std::path::absolute(path).ok().filter(|_| !is_url(path));
    let path = sql_string(whole_path.as_deref().and_then(|it| it.to_str()).unwrap_or(path));
    let view = |table: String| {
        let scan = format!("sqlite_scan({path}, {})", sql_string(&table));
        let view = Stored::new(&format!("CREATE VIEW {} AS FROM {scan}", sql_identifier(&table)));
        (table, view)
    };
    Ok(Some(tables.into_iter().map(view).collect()))
}

#[cfg(not(feature = "sqlite"))]
fn sqlite_views(_: &Context, _: &str, must_be: bool) -> Result<Option<Vec<(String, Stored)>>> {
    match must_be {
        true => Err(crate::Error::unsupported("SQLite, in this build,")),
        false => Ok(None),
    }
}
