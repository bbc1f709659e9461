//! Runs the statements of a script in order, and prints their results and errors.

use std::io::{self, Write};
use std::ops::ControlFlow;

use sipql::arrow::array::RecordBatch;
use sipql::text::{printable, spell_column};
use sipql::{Batches, ErrorKind, Script, Session, Span, Statement, Writer};

use super::arguments::Output;
use super::interrupt::Interrupt;
use super::source::Source;
use super::{report, table};

pub struct Runner<'a> {
    session: &'a Session,
    output: Output,
    interrupt: Interrupt,
    has_failed: bool,
    pub keep_going: bool,
    /// Whether statements are only planned.
    pub check_only: bool,
}

/// Why a statement did not finish.
pub enum Failure {
    Statement(sipql::Error),
    Output(io::Error),
}

impl From<sipql::Error> for Failure {
    fn from(error: sipql::Error) -> Self {
        Self::Statement(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        error.downcast().map_or_else(Self::Output, Self::Statement)
    }
}

impl<'a> Runner<'a> {
    pub fn new(session: &'a Session, output: Output, interrupt: Interrupt) -> Self {
        Self { session, output, interrupt, has_failed: false, keep_going: false, check_only: false }
    }

    /// Whether any error has been reported.
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Runs the statements of `source`. Breaks if no further script should run.
    pub fn run(&mut self, source: &Source) -> ControlFlow<()> {
        self.interrupt.reset();
        Script::new(&source.sql).try_for_each(|statement| match self.execute(&statement) {
            Ok(()) => ControlFlow::Continue(()),
            Err(failure) => self.fail(failure, source, statement.span()),
        })
    }

    fn fail(&mut self, failure: Failure, source: &Source, start: Span) -> ControlFlow<()> {
        match failure {
            // Whoever read the results has seen enough, as `head` does.
            Failure::Output(cause) if cause.kind() == io::ErrorKind::BrokenPipe => {}
            Failure::Output(cause) => {
                self.has_failed = true;
                report(format_args!("cannot write the result: {cause}"));
            }
            Failure::Statement(error) => {
                self.has_failed = true;
                let Span { line, column, .. } = error.span().unwrap_or(start);
                match &source.name {
                    Some(name) => report(format_args!("{name}:{line}:{column}: {error}")),
                    None => report(&error),
                }
                if self.keep_going && error.kind() != ErrorKind::Cancelled {
                    return ControlFlow::Continue(());
                }
            }
        }
        ControlFlow::Break(())
    }

    fn execute(&self, statement: &Statement) -> Result<(), Failure> {
        let query = self.session.plan_statement(statement)?;
        if self.check_only {
            return Ok(query.check()?);
        }
        let (has_result, is_explain) = (query.has_result(), query.is_explain());
        let mut batches = query.run();
        self.interrupt.watch(batches.cancel_handle());
        let out = &mut io::stdout().lock();
        match self.output {
            _ if !has_result => Ok(batches.try_for_each(|batch| batch.map(drop))?),
            Output::Table if is_explain => batches.try_for_each(|batch| print_lines(&batch?, out)),
            Output::Table => table::print(&mut batches, out),
            Output::Data(format) => print_data(&mut batches, format, out),
        }?;
        for note in batches.notes() {
            super::tell(format_args!("note: {}", sipql::text::printable(&note)));
        }
        Ok(())
    }
}

fn print_data(
    batches: &mut Batches,
    format: sipql::Format,
    out: &mut dyn Write,
) -> Result<(), Failure> {
    let mut writer = Writer::new(out, format, batches.schema()?)?;
    for batch in batches {
        writer.write(&batch?)?;
    }
    writer.finish()?;
    Ok(())
}

/// Prints the first column with no frame around it.
fn print_lines(batch: &RecordBatch, out: &mut dyn Write) -> Result<(), Failure> {
    for line in &spell_column(batch.schema_ref().field(0), batch.column(0))? {
        writeln!(out, "{}", printable(line.unwrap_or_default()))?;
    }
    Ok(())
}
