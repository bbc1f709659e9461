//! The loop over a client's messages, and what each command does.
//!
//! A simple query has one or more statements, each of which is run to its end. The messages of the
//! `extended` protocol take the same steps one at a time. After an error, the rest is skipped: of a
//! simple query, or up to the next Sync.

use std::collections::HashMap;
use std::sync::Arc;

use pgwire::messages::extendedquery::PortalSuspended;
use pgwire::messages::response::{
    CommandComplete, EmptyQueryResponse, ReadyForQuery, TransactionStatus,
};
use pgwire::messages::startup::ParameterStatus;
use pgwire::messages::{PgWireBackendMessage as Backend, PgWireFrontendMessage as Frontend};
use sipql::Script;

use super::command::{Command, Control, Forget, Sql};
use super::decode::Argument;
use super::extended::Prepared;
use super::fault::{
    DUPLICATE_CURSOR, Fault, LIMIT_EXCEEDED, NO_ACTIVE_TRANSACTION, NO_SUCH_CURSOR,
    NO_SUCH_STATEMENT, PROTOCOL_VIOLATION, SUCCESS,
};
use super::login::{Login, Ticket};
use super::portal::{Rows, row_description};
use super::request::Request;
use super::settings::Settings;
use super::state::State;
use super::types::Formats;
use super::wire::Wire;
use super::{PROTOCOL, Postgres};
use crate::lexer::as_text;
use crate::server::listener::Client;
use crate::server::log::{Entry, OK};
use crate::server::problem::Problem;
use crate::server::{Server, quoted_path};

const MOST_PORTALS: usize = 64;

pub struct Connection<'a> {
    pub(super) wire: Wire,
    pub(super) state: State,
    /// The settings as the client was last told them.
    told: Option<Settings>,
    /// Here and among the portals, the one with no name has the empty one.
    pub(super) statements: HashMap<String, Arc<Prepared>>,
    /// A cursor is a portal too.
    pub(super) portals: HashMap<String, Portal>,
    /// That of the work since the client was last told that the server is ready.
    entry: Option<Entry>,
    client: &'a Client,
    pub(super) postgres: &'a Arc<Postgres>,
    pub(super) server: &'a Server,
    _ticket: Ticket,
}

/// A command with its parameters.
pub struct Portal {
    pub command: Command,
    pub arguments: Vec<Argument>,
    pub formats: Formats,
    /// What it was bound from, whose columns the client may know from before.
    pub statement: Option<Arc<Prepared>>,
    /// Set once its query has started.
    pub rows: Option<Rows>,
    pub outlasts_transaction: bool,
}

impl Portal {
    pub fn of(command: Command) -> Self {
        let formats = Formats::default();
        Self {
            command,
            arguments: Vec::new(),
            formats,
            statement: None,
            rows: None,
            outlasts_transaction: false,
        }
    }
}

/// The statements of a client's `text`.
pub fn statements_of(text: &str) -> Vec<Sql> {
    let mut lines = text.split_inclusive('\n');
    let mut line = 1;
    let mut line_start = 0;
    let located = |statement: sipql::Statement| {
        let span = statement.span();
        line_start += lines
            .by_ref()
            .take(span.line.saturating_sub(line))
            .map(|it| it.chars().count())
            .sum::<usize>();
        line = span.line;
        Sql {
            text: statement.text().into(),
            characters_before: line_start + span.column.saturating_sub(1),
        }
    };
    Script::new(text).map(located).collect()
}

pub fn no_cursor(name: &str) -> Fault {
    Fault::new(NO_SUCH_CURSOR, format!("no cursor or portal named `{name}`"))
}

pub fn no_statement(name: &str) -> Fault {
    Fault::new(NO_SUCH_STATEMENT, format!("prepared statement \"{name}\" does not exist"))
}

impl<'a> Connection<'a> {
    pub(super) fn new(
        login: Login,
        client: &'a Client,
        postgres: &'a Arc<Postgres>,
        server: &'a Server,
    ) -> Self {
        Self {
            wire: login.wire,
            state: State::new(login.settings),
            told: None,
            statements: HashMap::new(),
            portals: HashMap::new(),
            entry: None,
            client,
            postgres,
            server,
            _ticket: login.ticket,
        }
    }

    pub async fn serve(mut self) {
        if let Err(fault) = self.answer_all().await {
            self.portals.clear();
            self.wire.end_with(fault).await;
        }
    }

    async fn answer_all(&mut self) -> Result<(), Fault> {
        self.get_ready().await?;
        let mut skips_to_sync = false;
        loop {
            let message = tokio::select! {
                message = self.wire.receive() => message?,
                () = self.client.closing() => return Err(Problem::stopping().into()),
            };
            let is_simple = matches!(message, Frontend::Query(_));
            match message {
                Frontend::Terminate(_) => return Ok(()),
                Frontend::Sync(_) => {
                    skips_to_sync = false;
                    self.get_ready().await?;
                }
                Frontend::Flush(_) => self.wire.flush().await?,
                _ if skips_to_sync => {}
                message => {
                    self.begin_request();
                    let outcome = self.answer(message).await;
                    skips_to_sync = outcome.is_err() && !is_simple;
                    if let Err(fault) = outcome {
                        self.report(fault).await?;
                    }
                    if is_simple {
                        self.get_ready().await?;
                    }
                }
            }
        }
    }

    async fn answer(&mut self, message: Frontend) -> Result<(), Fault> {
        match message {
            Frontend::Query(query) => self.simple_query(&query.query).await,
            Frontend::Parse(parse) => self.parse(parse).await,
            Frontend::Bind(bind) => self.bind(bind).await,
            Frontend::Describe(describe) => self.describe(describe).await,
            Frontend::Execute(execute) => self.execute_portal(execute).await,
            Frontend::Close(close) => self.close(close).await,
            _ => Err(Fault::new(PROTOCOL_VIOLATION, "this message was not expected").fatal()),
        }
    }

    fn begin_request(&mut self) {
        if self.entry.is_none() {
            self.wire.forget_cancels();
            self.entry = Some(self.server.log.begin(self.client.address.ip(), PROTOCOL, "query"));
        }
    }

    fn end_request(&mut self, code: &str, outcome: &'static str) {
        if let Some(entry) = self.entry.take() {
            entry.set_status(code);
            entry.set_outcome(outcome);
        }
    }

    /// Gives a fatal one back.
    async fn report(&mut self, fault: Fault) -> Result<(), Fault> {
        self.end_request(fault.code, fault.kind);
        if fault.is_fatal {
            return Err(fault);
        }
        self.state.note_failure();
        self.wire.send(fault.to_message()).await?;
        self.wire.flush().await
    }

    /// Tells the client that it may go on.
    async fn get_ready(&mut self) -> Result<(), Fault> {
        self.close_lapsed_portals();
        let settings = &self.state.settings;
        for (name, value) in Vec::from_iter(settings.news(self.told.as_ref())) {
            self.wire
                .send(Backend::ParameterStatus(ParameterStatus::new(
                    name.to_owned(),
                    value.to_owned(),
                )))
                .await?;
        }
        self.told = Some(settings.clone());
        self.wire.send(Backend::ReadyForQuery(ReadyForQuery::new(self.state.status()))).await?;
        self.wire.flush().await?;
        self.end_request(SUCCESS, OK);
        Ok(())
    }

    fn close_lapsed_portals(&mut self) {
        if !self.state.can_go_on() {
            self.portals.retain(|_, portal| portal.outlasts_transaction);
        }
    }

    async fn simple_query(&mut self, text: &str) -> Result<(), Fault> {
        let statements = statements_of(text);
        if statements.is_empty() {
            return self.execute(&mut Portal::of(Command::Empty), None).await;
        }
        for sql in statements {
            let mut portal = Portal::of(Command::of(sql)?);
            self.state.admit(&portal.command)?;
            if let Some(description) = self.description_of(&mut portal).await? {
                self.wire.send(description).await?;
            }
            self.execute(&mut portal, None).await?;
        }
        Ok(())
    }

    /// The query that gives the rows of `command`, unless it has none or they are a cursor's.
    pub(super) fn request_for(&self, command: &Command) -> Result<Option<Request>, Fault> {
        let settings = &self.state.settings;
        let own = |text: String| Sql { text: text.into(), characters_before: 0 };
        let sql = match command {
            Command::Query(sql) => sql.clone(),
            Command::Show(Some(name)) => {
                let (name, value) = settings.get(name)?;
                own(format!("SELECT {} AS {}", as_text(value), quoted_path(&[name.to_owned()])))
            }
            Command::Show(None) => {
                let rows =
                    settings.all().map(|(name, value)| format!("('{name}', {})", as_text(value)));
                own(format!("FROM (VALUES {}) t(name, setting)", Vec::from_iter(rows).join(", ")))
            }
            _ => return Ok(None),
        };
        Ok(Some(self.request(sql)))
    }

    fn request(&self, sql: Sql) -> Request {
        Request { sql, settings: self.state.settings.clone(), postgres: self.postgres.clone() }
    }

    /// Starts the query of `portal`, if it has one that has not started.
    pub(super) async fn start(
        &mut self,
        portal: &mut Portal,
        keeps_guesses: bool,
    ) -> Result<(), Fault> {
        if let Some(request) = self.request_for(&portal.command)?.filter(|_| portal.rows.is_none())
        {
            let arguments = std::mem::take(&mut portal.arguments);
            let starting =
                Rows::start(request, arguments, keeps_guesses, &self.server.jobs, &mut self.wire);
            portal.rows = Some(starting.await?);
        }
        Ok(())
    }

    pub(super) fn cursor_rows(&mut self, cursor: &str) -> Result<(&mut Rows, &mut Wire), Fault> {
        let rows = self.portals.get_mut(cursor).and_then(|portal| portal.rows.as_mut());
        Ok((rows.ok_or_else(|| no_cursor(cursor))?, &mut self.wire))
    }

    /// The columns of `portal`, if it gives rows. Its query is run until they are sure.
    pub(super) async fn description_of(
        &mut self,
        portal: &mut Portal,
    ) -> Result<Option<Backend>, Fault> {
        self.start(portal, false).await?;
        let schema = match &portal.command {
            Command::Fetch { cursor, is_silent: false, .. } => {
                Some(self.cursor_rows(cursor)?.0.schema.clone())
            }
            _ => portal.rows.as_ref().map(|rows| rows.schema.clone()),
        };
        Ok(schema.map(|schema| row_description(&schema, &portal.formats)))
    }

    pub(super) fn add_portal(&mut self, name: String, portal: Portal) -> Result<(), Fault> {
        if !name.is_empty() && self.portals.contains_key(&name) {
            return Err(Fault::new(
                DUPLICATE_CURSOR,
                format!("there is already a cursor named `{name}`"),
            ));
        }
        if !name.is_empty() && self.portals.len() >= MOST_PORTALS {
            return Err(Fault::new(
                LIMIT_EXCEEDED,
                format!("at most {MOST_PORTALS} cursors can be open"),
            ));
        }
        self.portals.insert(name, portal);
        Ok(())
    }

    /// Carries out the command of `portal`, which has been started. It gives at most `most_rows`.
    pub(super) async fn execute(
        &mut self,
        portal: &mut Portal,
        most_rows: Option<usize>,
    ) -> Result<(), Fault> {
        let formats = &portal.formats;
        let tag = match (&portal.command, &mut portal.rows) {
            (command, Some(rows)) => match rows
                .send(most_rows, Some(formats), &mut self.wire)
                .await?
            {
                portion if !portion.is_last => {
                    return self.wire.send(Backend::PortalSuspended(PortalSuspended::new())).await;
                }
                _ if matches!(command, Command::Show(_)) => "SHOW".to_owned(),
                portion => format!("SELECT {}", portion.rows),
            },
            (Command::Empty | Command::Query(_) | Command::Show(_), None) => {
                return self
                    .wire
                    .send(Backend::EmptyQueryResponse(EmptyQueryResponse::new()))
                    .await;
            }
            (Command::CopyOut(sql, format), None) => {
                // The client of a binary one has its types from a Describe of the query alone.
                let arguments = portal.arguments.clone();
                let starting = Rows::start(
                    self.request(sql.clone()),
                    arguments,
                    format.is_binary(),
                    &self.server.jobs,
                    &mut self.wire,
                );
                format!("COPY {}", starting.await?.copy_out(*format, &mut self.wire).await?)
            }
            (Command::Declare { cursor, query, outlasts_transaction }, None) => {
                let mut opened = Portal::of(Command::Query(query.clone()));
                opened.arguments = portal.arguments.clone();
                opened.outlasts_transaction = *outlasts_transaction;
                self.declare(cursor, opened).await.map(|()| "DECLARE CURSOR".to_owned())?
            }
            (Command::Fetch { cursor, count, is_silent }, None) => {
                let (rows, wire) = self.cursor_rows(cursor)?;
                let portion = rows.send(*count, (!is_silent).then_some(formats), wire).await?;
                format!("{} {}", if *is_silent { "MOVE" } else { "FETCH" }, portion.rows)
            }
            (Command::Forget(what), None) => self.forget(what)?.to_owned(),
            (Command::Control(control), None) => self.control(control)?.to_owned(),
        };
        self.wire.send(Backend::CommandComplete(CommandComplete::new(tag))).await
    }

    async fn declare(&mut self, name: &str, mut cursor: Portal) -> Result<(), Fault> {
        if !cursor.outlasts_transaction && self.state.status() == TransactionStatus::Idle {
            return Err(Fault::new(
                NO_ACTIVE_TRANSACTION,
                "a cursor needs a transaction, or WITH HOLD",
            ));
        }
        self.start(&mut cursor, false).await?;
        self.add_portal(name.to_owned(), cursor)
    }

    /// Gives the tag of the command, as [`forget`](Self::forget) does.
    fn control(&mut self, control: &Control) -> Result<&'static str, Fault> {
        let tag = self.state.apply(control, &self.postgres.catalog)?;
        if matches!(control, Control::Commit | Control::Rollback) {
            self.close_lapsed_portals();
        }
        Ok(tag)
    }

    fn forget(&mut self, what: &Forget) -> Result<&'static str, Fault> {
        match what {
            Forget::Cursor(Some(name)) => {
                self.portals.remove(name).map(|_| "CLOSE CURSOR").ok_or_else(|| no_cursor(name))
            }
            Forget::Cursor(None) => {
                self.portals.clear();
                Ok("CLOSE CURSOR ALL")
            }
            Forget::Statement(Some(name)) => {
                self.statements.remove(name).map(|_| "DEALLOCATE").ok_or_else(|| no_statement(name))
            }
            Forget::Statement(None) => {
                self.statements.retain(|name, _| name.is_empty());
                Ok("DEALLOCATE ALL")
            }
            Forget::Everything => {
                self.portals.clear();
                self.statements.clear();
                self.control(&Control::Reset(None)).map(|_| "DISCARD ALL")
            }
        }
    }
}
