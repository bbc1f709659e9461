//! Runs the statements and commands of scripts in order, and reports what fails.

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Instant;

use sipql::arrow::array::RecordBatch;
use sipql::text::{closest, printable};
use sipql::{ErrorKind, Script, Session, Span, Statement};

use super::background::Background;
use super::commands;
use super::execution::{Destination, Execution, Gives, Place, text_rows};
use super::failure::Failure;
use super::interrupt::Interrupt;
use super::notes::Notes;
use super::output::{Printer, redraw};
use super::parameters::{Mentions, values_of};
use super::previous::{self, Previous};
use super::source::{Item, Source};
use super::terminal::{note, report};
use crate::lexer::tokens;
use crate::process::tell;

/// How deep `.read` goes, which is reached when a script reads itself.
const DEEPEST_SCRIPT: usize = 16;

pub struct Runner {
    pub session: Session,
    /// The names of those of `-p`, in lower case.
    pub given_parameters: Vec<String>,
    /// Whether the command line has a path that a change of folder would lead astray.
    pub has_relative_paths: bool,
    /// The text of the latest statement, for `.edit`.
    pub last_statement: String,
    pub printer: Printer,
    pub previous: Previous,
    pub interrupt: Interrupt,
    pub keep_going: bool,
    /// Whether statements are only planned.
    pub check_only: bool,
    pub shows_time: bool,
    pub has_checkpoint: bool,
    pub has_followed: bool,
    /// In a script, where each COPY runs that would otherwise hold up the rest for ever.
    pub background: Option<Background>,
    /// Whether the process ends with the scripts that it is given.
    pub is_last_run: bool,
    /// Whether anything comes after the statement that is running.
    has_followers: bool,
    has_failed: bool,
    depth: usize,
}

/// Why the rest of a script is not run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Failed,
    Quit,
}

impl Runner {
    pub fn new(
        session: Session,
        printer: Printer,
        previous: Previous,
        interrupt: Interrupt,
    ) -> Self {
        Self {
            session,
            given_parameters: Vec::new(),
            has_relative_paths: false,
            last_statement: String::new(),
            printer,
            previous,
            interrupt,
            keep_going: false,
            check_only: false,
            shows_time: false,
            has_checkpoint: false,
            has_followed: false,
            background: None,
            is_last_run: false,
            has_followers: true,
            has_failed: false,
            depth: 0,
        }
    }

    /// Whether any error has been reported.
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Runs each of `sources`, or none if one lacks a parameter.
    pub fn run(&mut self, sources: &[Source]) -> ControlFlow<Stop> {
        if let Err(mistake) = self.take_defaults(sources) {
            self.has_failed = true;
            report(mistake);
            return Break(Stop::Failed);
        }
        let mut seen = HashSet::new();
        sources.iter().try_for_each(|source| self.check_parameters(source, &mut seen))?;
        let is_followed = if self.depth > 0 { self.has_followers } else { !self.is_last_run };
        sources.iter().enumerate().try_for_each(|(place, source)| {
            let mut items = source.items().peekable();
            let mut flow = Continue(());
            while flow.is_continue()
                && let Some(item) = items.next()
            {
                self.has_followers =
                    is_followed || place + 1 < sources.len() || items.peek().is_some();
                flow = self.item(item, source);
            }
            let was_typed = source.name.is_none() && io::stdin().is_terminal();
            if flow == Break(Stop::Failed) && was_typed && items.next().is_some() {
                note("what came after it was not run");
            }
            flow
        })
    }

    /// Scripts that give defaults have said what they take, so any other `-p` may be a typo.
    fn take_defaults(&mut self, sources: &[Source]) -> Result<(), String> {
        let Mentions { defaults, used, .. } = Mentions::of(sources);
        let are_all_known = self.is_last_run && self.depth == 0 && !defaults.is_empty();
        let unused =
            self.given_parameters.iter().find(|name| are_all_known && !used.contains(*name));
        if let Some(name) = unused {
            let near = closest(name, used.iter().map(String::as_str));
            let hint =
                near.map(|near| format!("\nhint: did you mean `{near}`?")).unwrap_or_default();
            return Err(format!("the script never uses the parameter `{}`{hint}", printable(name)));
        }
        for (name, value) in values_of(&defaults)? {
            if !self.given_parameters.contains(&name) {
                self.session = self.session.with_parameter(&name, value);
            }
        }
        Ok(())
    }

    /// Also looks into the scripts that `source` reads, except those that are `seen`.
    fn check_parameters(
        &mut self,
        source: &Source,
        seen: &mut HashSet<Option<String>>,
    ) -> ControlFlow<Stop> {
        let may_have_any = source.may_have_parameters();
        for item in source.items().take_while(|_| may_have_any) {
            match item {
                Item::Statement(statement) => {
                    if let Err(error) = self.session.check_parameters(&statement) {
                        let error =
                            error.with_hint("give it one with --param NAME=VALUE".to_owned());
                        _ = self.fail(error.into(), source, statement.span());
                        return Break(Stop::Failed);
                    }
                }
                Item::Command(line, _) => {
                    let script = commands::script_read_by(&line);
                    if let Some(script) = script.filter(|script| seen.insert(script.name.clone())) {
                        self.check_parameters(&script, seen)?;
                    }
                }
            }
        }
        Continue(())
    }

    /// Runs a script that another one reads.
    pub fn include(&mut self, source: Source) -> Result<ControlFlow<Stop>, Failure> {
        if self.depth == DEEPEST_SCRIPT {
            let message = format!("scripts read each other more than {DEEPEST_SCRIPT} deep");
            return Err(Failure::new(message));
        }
        self.previous.is_wanted |= source.may_use_a_previous_result();
        self.depth += 1;
        let flow = self.run(&[source]);
        self.depth -= 1;
        Ok(flow)
    }

    /// The rows of a query that a command needs, as text. They are not printed or kept.
    pub fn ask(&self, sql: &str) -> Result<Vec<Vec<Option<String>>>, Failure> {
        let start = |statement| {
            let to = Destination { place: Place::Stream, can_widen: false };
            Execution::start(&self.session, &statement, &self.interrupt, to)
        };
        Ok(Script::new(sql).next().map_or(Ok(Vec::new()), |only| text_rows(start(only)?))?)
    }

    fn item(&mut self, item: Item, source: &Source) -> ControlFlow<Stop> {
        let (outcome, place) = match item {
            Item::Command(line, place) => (commands::run(self, &line), place),
            Item::Statement(statement) => {
                let outcome = self.execute(&statement).map(Continue);
                (outcome.map_err(|failure| self.explained(failure)), statement.span())
            }
        };
        outcome.unwrap_or_else(|failure| self.fail(failure, source, place))
    }

    /// To the session, a previous result that was not kept is only a table that does not exist.
    fn explained(&self, failure: Failure) -> Failure {
        let Failure::Statement(error) = &failure else { return failure };
        let is_about_it = error.kind() == ErrorKind::Name
            && error.message().contains(&format!("table named `{}`", previous::TABLE));
        self.previous.whole().err().filter(|_| is_about_it).unwrap_or(failure)
    }

    fn fail(&mut self, failure: Failure, source: &Source, start: Span) -> ControlFlow<Stop> {
        let (place, may_go_on) = match &failure {
            // Whoever read the results has seen enough, as `head` does.
            Failure::Output(cause) if cause.kind() == io::ErrorKind::BrokenPipe => {
                return Break(Stop::Failed);
            }
            Failure::Output(_) => (None, false),
            Failure::Command { .. } => (Some(start), true),
            Failure::Statement(error) if error.kind() == ErrorKind::Cancelled => {
                // Ends the line on which the terminal has shown `^C`.
                tell("");
                (Some(start), false)
            }
            Failure::Statement(error) => (error.span().or(Some(start)), true),
        };
        self.has_failed = true;
        if let Failure::Statement(error) = &failure {
            Notes::default().tell(error.notes().to_vec());
        }
        match source.name.as_ref().zip(place) {
            Some((name, Span { line, column, .. })) => {
                report(format_args!("{name}:{line}:{column}: {failure}"))
            }
            None => report(failure),
        }
        if self.keep_going && may_go_on { Continue(()) } else { Break(Stop::Failed) }
    }

    fn execute(&mut self, statement: &Statement) -> Result<(), Failure> {
        if self.check_only {
            return self.check(statement);
        }
        statement.text().clone_into(&mut self.last_statement);
        let started = Instant::now();
        let place = match &self.printer.file {
            Some(file) => Place::File(file.path().to_owned()),
            // After a checkpoint only what is new is known, and that is no table.
            None if self.printer.can_redraw() && !self.has_checkpoint => Place::Screen,
            None => Place::Stream,
        };
        let to = Destination { place, can_widen: self.printer.can_widen() };
        let session = self.session.expecting_more(self.has_followers);
        let mut execution = Execution::start(&session, statement, &self.interrupt, to)?;
        self.has_followed |= execution.is_continuous;
        match &mut self.background {
            Some(background) if execution.is_endless && execution.gives == Gives::Nothing => {
                return background.start(execution, self.keep_going);
            }
            _ if execution.is_continuous => self.follow(&mut execution)?,
            _ if describes_tables(statement) => {
                let most_rows = self.printer.look.most_rows.replace(usize::MAX);
                let printed = self.print(&mut execution);
                self.printer.look.most_rows = most_rows;
                printed?
            }
            _ => self.print(&mut execution)?,
        }
        if self.shows_time {
            tell(format_args!("time: {:.3} s", started.elapsed().as_secs_f64()));
        }
        Ok(())
    }

    fn follow(&mut self, execution: &mut Execution) -> Result<(), Failure> {
        execution.stop_showing_progress();
        let gives = execution.gives;
        let schema = execution.schema.clone();
        let mut notes = Notes::default();
        if gives == Gives::Tables {
            return redraw(execution, &self.printer.look);
        }
        let mut batches = std::iter::from_fn(|| {
            execution.next().inspect(|_| notes.tell_if_due(execution.remarks().notes))
        });
        match gives {
            Gives::Nothing => batches.try_for_each(|batch| batch.map(drop))?,
            _ => self.printer.print(gives, schema, &mut batches)?,
        }
        notes.tell(execution.remarks().notes);
        Ok(())
    }

    fn print(&mut self, execution: &mut Execution) -> Result<(), Failure> {
        let gives = execution.gives;
        let schema = execution.schema.clone();
        if self.printer.shows_rows_as_they_come(gives) {
            execution.stop_showing_progress();
        }
        let is_kept = self.previous.is_wanted && gives == Gives::Rows;
        let mut keeper = is_kept.then(|| self.previous.keeper(schema.clone()));
        let mut keep = |batch: &RecordBatch| keeper.iter_mut().for_each(|keeper| keeper.add(batch));
        let mut batches = execution.by_ref().map(|batch| batch.inspect(&mut keep));
        match gives {
            Gives::Nothing => batches.try_for_each(|batch| batch.map(drop))?,
            _ => self.printer.print(gives, schema, &mut batches)?,
        }
        Notes::default().tell(execution.remarks().notes);
        Ok(keeper.map_or(Ok(()), |keeper| self.previous.replace(keeper, &self.session))?)
    }

    fn check(&mut self, statement: &Statement) -> Result<(), Failure> {
        let query = self.session.statement(statement)?;
        if self.previous.is_wanted && query.has_result() && !query.is_explain() {
            self.session.register_batches(previous::TABLE, query.schema(), [])?;
        }
        Ok(query.check()?)
    }
}

/// Each row of such a result is about a table or a column, and none may be left out.
fn describes_tables(statement: &Statement) -> bool {
    tokens(statement.text()).next().is_some_and(|first| first.is("DESCRIBE DESC SUMMARIZE SHOW"))
}
