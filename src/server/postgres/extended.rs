//! The extended protocol: Parse makes a statement, Bind makes a portal of it, and Execute runs that.
//!
//! A client may keep the columns that it was once told of a statement, and read later rows by them.
//! The columns of a file can change, so each run is checked against those.

use std::sync::Arc;

use parking_lot::Mutex;
use pgwire::messages::PgWireBackendMessage as Backend;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete,
    TARGET_TYPE_BYTE_STATEMENT,
};

use super::command::Command;
use super::connection::{Connection, Portal, no_cursor, no_statement, statements_of};
use super::decode::Argument;
use super::fault::{DUPLICATE_STATEMENT, Fault, LIMIT_EXCEEDED, PROTOCOL_VIOLATION, SYNTAX_ERROR};
use super::portal::{row_description, types_of};
use super::request::Description;
use super::types::{Formats, PgType};

/// The statements of a connection may together be as long as so many of the largest messages.
const MESSAGES_KEPT: usize = 16;
const MOST_STATEMENTS: usize = 4096;

/// The types that leave it to the server.
const UNSPECIFIED: [u32; 2] = [0, 705];

pub struct Prepared {
    command: Command,
    bytes: usize,
    told: Mutex<Told>,
}

/// What the client has said or been told of a statement.
#[derive(Clone)]
struct Told {
    parameters: Vec<Option<PgType>>,
    columns: Option<Vec<PgType>>,
    /// Whether those rest on the samples of files, and not on a run.
    is_guessed: bool,
}

fn no_data() -> Backend {
    Backend::NoData(NoData::new())
}

impl Connection<'_> {
    pub(super) async fn parse(
        &mut self,
        Parse { name, query, type_oids, .. }: Parse,
    ) -> Result<(), Fault> {
        let name = name.unwrap_or_default();
        if !name.is_empty() && self.statements.contains_key(&name) {
            return Err(Fault::new(
                DUPLICATE_STATEMENT,
                format!("there is already a statement named `{name}`"),
            ));
        }
        self.statements.remove("");
        let bytes = name.len() + query.len();
        let kept_bytes: usize = self.statements.values().map(|statement| statement.bytes).sum();
        let most_bytes = self.postgres.most_message_bytes.saturating_mul(MESSAGES_KEPT);
        if self.statements.len() >= MOST_STATEMENTS || kept_bytes + bytes > most_bytes {
            return Err(Fault::new(
                LIMIT_EXCEEDED,
                "this connection has too many prepared statements",
            ));
        }
        let command = match &statements_of(&query)[..] {
            [] => Command::Empty,
            [only] => Command::of(only.clone())?,
            _ => {
                return Err(Fault::new(
                    SYNTAX_ERROR,
                    "a prepared statement cannot have several commands",
                ));
            }
        };
        self.state.admit(&command)?;
        let declared = |oid: u32| match PgType::with_oid(oid) {
            None if !UNSPECIFIED.contains(&oid) => {
                Err(Fault::unsupported(format_args!("a parameter of the type {oid}")))
            }
            known => Ok(known),
        };
        let mut parameters = type_oids.into_iter().map(declared).collect::<Result<Vec<_>, _>>()?;
        parameters.resize(parameters.len().max(command.parameter_count()), None);
        let told = Mutex::new(Told { parameters, columns: None, is_guessed: false });
        self.statements.insert(name, Arc::new(Prepared { command, bytes, told }));
        self.wire.send(Backend::ParseComplete(ParseComplete::new())).await
    }

    fn statement(&self, name: Option<String>) -> Result<Arc<Prepared>, Fault> {
        let name = name.unwrap_or_default();
        let statement = self.statements.get(&name).ok_or_else(|| no_statement(&name))?;
        self.state.admit(&statement.command).map(|()| statement.clone())
    }

    pub(super) async fn bind(&mut self, bind: Bind) -> Result<(), Fault> {
        let statement = self.statement(bind.statement_name)?;
        let types = statement.told.lock().parameters.clone();
        if bind.parameters.len() != types.len() {
            let message = format!(
                "{} parameters were bound, and the statement has {}",
                bind.parameters.len(),
                types.len()
            );
            return Err(Fault::new(PROTOCOL_VIOLATION, message));
        }
        let formats = Formats(bind.parameter_format_codes);
        let argument =
            |(place, (bytes, ty))| Argument { ty, is_binary: formats.is_binary(place), bytes };
        let portal = Portal {
            arguments: bind.parameters.into_iter().zip(types).enumerate().map(argument).collect(),
            formats: Formats(bind.result_column_format_codes),
            statement: Some(statement.clone()),
            ..Portal::of(statement.command.clone())
        };
        self.add_portal(bind.portal_name.unwrap_or_default(), portal)?;
        self.wire.send(Backend::BindComplete(BindComplete::new())).await
    }

    pub(super) async fn describe(
        &mut self,
        Describe { target_type, name, .. }: Describe,
    ) -> Result<(), Fault> {
        if target_type == TARGET_TYPE_BYTE_STATEMENT {
            return self.describe_statement(&*self.statement(name)?).await;
        }
        let (name, mut portal) = self.take_portal(name)?;
        let description = self.description_of(&mut portal).await?;
        if let (Some(statement), Some(rows)) = (portal.statement.take(), &portal.rows) {
            let mut told = statement.told.lock();
            told.columns = Some(types_of(&rows.schema));
            told.is_guessed = false;
        }
        self.portals.insert(name, portal);
        self.wire.send(description.unwrap_or_else(no_data)).await
    }

    async fn describe_statement(&mut self, statement: &Prepared) -> Result<(), Fault> {
        let declared = statement.told.lock().parameters.clone();
        let (parameters, schema) = match (self.request_for(&statement.command)?, &statement.command)
        {
            (Some(request), _) => {
                let sql = request.sql.clone();
                let starting =
                    self.server.jobs.start(move |session, _| request.describe(&session, &declared));
                let outcome = self.wire.wait_for(async { starting.await?.await }).await?;
                let Description { parameters, schema } =
                    outcome.map_err(|problem| sql.fault(problem))?;
                *statement.told.lock() = Told {
                    parameters: parameters.iter().copied().map(Some).collect(),
                    columns: Some(types_of(&schema)),
                    is_guessed: true,
                };
                (parameters, Some(schema))
            }
            (None, command) => {
                let schema = match command {
                    Command::Fetch { cursor, is_silent: false, .. } => {
                        Some(self.cursor_rows(cursor)?.0.schema.clone())
                    }
                    _ => None,
                };
                (
                    declared.iter().map(|ty| ty.unwrap_or(PgType::carrying("VARCHAR"))).collect(),
                    schema,
                )
            }
        };
        let oids = parameters.into_iter().map(PgType::oid).collect();
        self.wire.send(Backend::ParameterDescription(ParameterDescription::new(oids))).await?;
        let columns = schema.map(|schema| row_description(&schema, &Formats::default()));
        self.wire.send(columns.unwrap_or_else(no_data)).await
    }

    /// It is put back unless it fails, which so stops its query.
    fn take_portal(&mut self, name: Option<String>) -> Result<(String, Portal), Fault> {
        let name = name.unwrap_or_default();
        let portal = self.portals.remove(&name).ok_or_else(|| no_cursor(&name))?;
        self.state.admit(&portal.command).map(|()| (name, portal))
    }

    pub(super) async fn execute_portal(
        &mut self,
        Execute { name, max_rows, .. }: Execute,
    ) -> Result<(), Fault> {
        let (name, mut portal) = self.take_portal(name)?;
        let told = portal.statement.take().map(|statement| statement.told.lock().clone());
        self.start(&mut portal, told.as_ref().is_some_and(|told| told.is_guessed)).await?;
        if let (Some(known), Some(rows)) = (told.and_then(|told| told.columns), &portal.rows)
            && !known
                .into_iter()
                .map(PgType::oid)
                .eq(types_of(&rows.schema).into_iter().map(PgType::oid))
        {
            return Err(Fault::stale_types());
        }
        let most_rows = usize::try_from(max_rows).ok().filter(|most| *most > 0);
        self.execute(&mut portal, most_rows).await?;
        self.portals.insert(name, portal);
        Ok(())
    }

    pub(super) async fn close(
        &mut self,
        Close { target_type, name, .. }: Close,
    ) -> Result<(), Fault> {
        let name = name.unwrap_or_default();
        if target_type == TARGET_TYPE_BYTE_STATEMENT {
            self.statements.remove(&name);
        } else {
            self.portals.remove(&name);
        }
        self.wire.send(Backend::CloseComplete(CloseComplete::new())).await
    }
}
