//! Prints a result in the chosen mode, to standard output or to the file of `.output`.
//!
//! On a terminal, a table fits the screen and a long result shows only its ends. Anywhere else
//! every row and cell is printed whole. Neither holds the result in memory.
//!
//! A result becomes `cells` for a `table` or for `records`, of which a screen shows the `ends` or a
//! `pager` all. `live` redraws a continuous one, `file` is where `.output` writes, and the `look`
//! has what other commands have set.

mod cells;
mod ends;
mod file;
mod live;
mod look;
mod pager;
mod records;
mod table;

use std::io::{self, IsTerminal, Write};

use sipql::Format;
use sipql::arrow::array::RecordBatch;
use sipql::arrow::datatypes::SchemaRef;
use sipql::text::Escaping;

pub use self::file::OutputFile;
pub use self::live::redraw;
pub use self::look::Look;
pub use self::pager::page;
pub use self::table::cut;
use super::execution::Gives;
use super::failure::Failure;
use super::terminal::{self, Size};

pub type Rows<'a> = &'a mut dyn Iterator<Item = sipql::Result<RecordBatch>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Table,
    /// A line for each column of each row.
    Record,
    Data(Format),
}

impl Mode {
    pub fn all() -> impl Iterator<Item = Self> {
        [Self::Table, Self::Record].into_iter().chain(Format::ALL.iter().copied().map(Self::Data))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Record => "record",
            Self::Data(format) => format.name(),
        }
    }

    /// Finds a mode by its name, or by the name that another shell or a file extension has for it.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let own = match name.as_str() {
            "box" | "duckbox" => "table",
            "line" | "vertical" | "records" => "record",
            "jsonlines" | "ndjson" => "jsonl",
            "tabs" => "tsv",
            "md" => "markdown",
            own => own,
        };
        Self::all().find(|mode| mode.name() == own)
    }

    /// Prints each batch before the next is asked for. Empty batches are passed over, except a
    /// first one in a data format, which gets the header out.
    fn print_changes(
        self,
        mut schema: SchemaRef,
        rows: Rows,
        look: &Look,
        out: &mut dyn Write,
    ) -> Result<(), Failure> {
        let mut needs_header = matches!(self, Self::Data(_));
        let mut batches = rows.filter(|batch| {
            let is_for_header = std::mem::take(&mut needs_header);
            let is_empty = batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0);
            is_for_header || !is_empty
        });
        match self {
            Self::Data(format) => {
                let mut writer = look.writer(out, format, schema.clone())?;
                for batch in batches {
                    let batch = batch?;
                    if std::mem::replace(&mut schema, batch.schema()) != schema {
                        writer.widen(batch.schema())?;
                    }
                    writer.write(&batch)?;
                }
                Ok(writer.finish().map(drop)?)
            }
            Self::Table | Self::Record => batches.try_for_each(|batch| {
                let batch = batch?;
                self.print(batch.schema(), &mut std::iter::once(Ok(batch)), None, look, out)?;
                Ok(out.flush()?)
            }),
        }
    }

    /// With a `screen`, a table or records are cut to fit it.
    fn print(
        self,
        schema: SchemaRef,
        rows: Rows,
        screen: Option<Size>,
        look: &Look,
        out: &mut dyn Write,
    ) -> Result<(), Failure> {
        match self {
            Self::Table => table::print(&schema, rows, screen, look, out),
            Self::Record => records::print(&schema, rows, screen, look, out),
            Self::Data(format) => {
                let mut writer = look.writer(out, format, schema)?;
                for batch in rows {
                    match batch {
                        Ok(batch) => writer.write(&batch)?,
                        Err(error) if screen.is_some() => return Err(error.into()),
                        Err(error) => {
                            // The query's error matters more than one of the output.
                            _ = writer.break_off();
                            return Err(error.into());
                        }
                    }
                }
                Ok(writer.finish().map(drop)?)
            }
        }
    }
}

pub struct Printer {
    /// If `None`, the mode depends on where the rows go.
    pub chosen: Option<Mode>,
    pub file: Option<OutputFile>,
    /// Whether `file` is for one result alone.
    pub is_file_for_one: bool,
    pub look: Look,
}

const BINARY_ON_A_TERMINAL: &str = "the arrow format is binary: send it to a file or a pipe";

impl Printer {
    pub fn new(chosen: Option<Mode>) -> Result<Self, &'static str> {
        let printer = Self { chosen, file: None, is_file_for_one: false, look: Look::default() };
        if printer.would_garble() { Err(BINARY_ON_A_TERMINAL) } else { Ok(printer) }
    }

    pub fn mode(&self) -> Mode {
        let usual = if io::stdout().is_terminal() { Mode::Table } else { Mode::Data(Format::Csv) };
        self.chosen.or(self.file.as_ref().and_then(OutputFile::mode)).unwrap_or(usual)
    }

    fn is_on_screen(&self) -> bool {
        self.file.is_none() && io::stdout().is_terminal()
    }

    fn would_garble(&self) -> bool {
        self.is_on_screen() && self.mode() == Mode::Data(Format::Arrow)
    }

    pub fn can_redraw(&self) -> bool {
        self.is_on_screen() && self.mode() == Mode::Table && !terminal::is_dumb()
    }

    pub fn shows_rows_as_they_come(&self, gives: Gives) -> bool {
        self.is_on_screen() && (gives == Gives::Lines || matches!(self.mode(), Mode::Data(_)))
    }

    /// Whether it can go on with other types than those of the first rows.
    pub fn can_widen(&self) -> bool {
        !matches!(self.mode(), Mode::Data(Format::Arrow))
    }

    pub fn print(&mut self, gives: Gives, schema: SchemaRef, rows: Rows) -> Result<(), Failure> {
        if self.would_garble() {
            return Err(Failure::new(BINARY_ON_A_TERMINAL));
        }
        let mode = self.mode();
        let look = &self.look;
        let screen = self.is_on_screen().then(|| look.screen());
        let mut once = self.file.take_if(|_| self.is_file_for_one);
        let print = |out: &mut dyn Write| match mode {
            Mode::Table | Mode::Record if gives == Gives::Lines => print_lines(rows, out),
            _ if gives == Gives::Changes => mode.print_changes(schema, rows, look, out),
            _ => mode.print(schema, rows, screen, look, out),
        };
        match once.as_mut().or(self.file.as_mut()) {
            // Changes have no end to wait for, so an empty result replaces the old file first.
            Some(file) if gives == Gives::Changes => {
                file.add(|_| Ok(()))?;
                file.add(print)
            }
            Some(file) => file.add(print),
            None if screen.is_some() && matches!(mode, Mode::Data(_)) => {
                print(&mut Escaping(io::stdout()))
            }
            None => print(&mut io::stdout()),
        }
    }
}

/// Prints the first column with no frame around it.
fn print_lines(rows: Rows, out: &mut dyn Write) -> Result<(), Failure> {
    for batch in rows {
        cells::rows_of(&batch?, &Look::default())?
            .iter()
            .try_for_each(|row| writeln!(out, "{}", row[0].text()))?;
    }
    Ok(())
}
