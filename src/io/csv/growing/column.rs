//! How one column of a followed file is read.
//!
//! A batch query sees all values before it reads any. Here the rows so far are counted already, so
//! a reading may give way only to one that would have given them the same values.

use std::sync::Arc;

use arrow::array::{ArrayRef, new_null_array};

use crate::data::{Field, Type, sql_string};
use crate::functions::Environment;
use crate::functions::cast::widens;
use crate::io::csv::infer::{Cell, Reading, Schema, misfit_at};
use crate::io::csv::options::Options;
use crate::io::csv::scan::{Chunk, Converter, Fault, Misfit};
use crate::io::growing::FileColumn;
use crate::plan::Unsettled;

/// How the files so far have spelled a column.
#[derive(Clone, Copy)]
pub(super) enum Custom {
    Read(Reading),
    /// They contradict each other, so none settles what another leaves open.
    EachItsOwn,
}

impl Custom {
    pub fn contradicts(self, other: Self) -> bool {
        let (Self::Read(own), Self::Read(other)) = (self, other) else { return false };
        own.contradicts(other)
    }
}

/// What a column is read with.
#[derive(Clone, Copy)]
pub(super) struct Tools<'a> {
    pub converter: &'a Converter<'a>,
    pub options: &'a Options,
    pub environment: &'a Environment,
}

pub(super) struct OwnColumn {
    /// Its place in the file's records.
    pub position: usize,
    pub name: String,
    pub declared: Option<Type>,
    /// `None` until it has had a value.
    reading: Option<Reading>,
    /// Whether the latest values fit neither that reading nor a wider one, and so can only be text.
    has_misfits: bool,
    unsettled: Option<Arc<Unsettled>>,
}

impl OwnColumn {
    pub fn new(schema: &Schema, position: usize) -> Self {
        let Field { name, ty } = schema.fields[position].clone();
        let declared = schema.is_declared(position).then_some(ty);
        Self { position, name, declared, reading: None, has_misfits: false, unsettled: None }
    }

    pub fn key(&self) -> String {
        self.name.to_ascii_lowercase()
    }

    /// Takes the word of `schema`, and gives the custom that this starts.
    pub fn settle(&mut self, schema: &Schema) -> Option<Custom> {
        let position = self.position;
        if schema.is_untyped(position) {
            return None;
        }
        self.unsettled = schema.unsettled(position);
        self.has_misfits = self.unsettled.is_some();
        self.reading = (!self.has_misfits).then(|| schema.readings()[position]);
        self.reading.map(Custom::Read)
    }

    /// Makes room for the values of which `schema` was guessed, and updates the `custom`.
    pub fn learn(&mut self, schema: &Schema, custom: &mut Option<Custom>, tools: Tools) {
        let position = self.position;
        self.has_misfits = false;
        self.unsettled = None;
        if schema.is_untyped(position) {
            return;
        }
        let customary = match *custom {
            Some(Custom::Read(reading)) => Some(reading),
            _ => None,
        };
        let own = self.reading;
        let mut known = own.into_iter().chain(customary).filter(|it| *it != Reading::Text);
        if let Some(fitting) = known.clone().find(|&reading| self.read(reading, tools).is_ok()) {
            self.reading = Some(fitting);
            return;
        }
        let usual = known.clone().find(|reading| reading.has_a_convention()).or(known.next());
        let Some(usual) = usual else {
            let started = self.settle(schema);
            *custom = custom.or(started);
            return;
        };
        let ty = |reading: Reading| reading.ty(&tools.options.spellings);
        let is_alike = |reading: &Reading| {
            let are_one_kind =
                widens(&ty(usual), &ty(*reading)) || widens(&ty(*reading), &ty(usual));
            self.declared.is_some() || are_one_kind && reading.unit() == usual.unit()
        };
        let alone = schema.unsettled(position).is_none().then(|| schema.readings()[position]);
        if let Some(wider) = schema.reading_after(position, usual).filter(is_alike) {
            self.reading = Some(wider);
            let has_more_to_say = wider.has_a_convention() || !usual.has_a_convention();
            if customary == Some(usual) && has_more_to_say {
                *custom = Some(Custom::Read(wider));
            }
        } else if let Some(alone) = alone.filter(is_alike)
            && !own.is_some_and(Reading::has_a_convention)
        {
            self.reading = Some(alone);
            *custom = Some(Custom::EachItsOwn);
        } else {
            self.reading = Some(usual);
            self.has_misfits = true;
            self.unsettled = schema.unsettled(position);
        }
    }

    pub fn shown(&self, options: &Options) -> FileColumn {
        let inferred = match self.reading {
            _ if self.has_misfits => Type::Varchar,
            Some(reading) => reading.ty(&options.spellings),
            None => Type::Null,
        };
        FileColumn {
            field: Field::new(&self.name, self.declared.clone().unwrap_or(inferred)),
            unsettled: self.unsettled.clone().filter(|_| self.declared.is_none()),
            is_declared: self.declared.is_some(),
        }
    }

    fn read(&self, reading: Reading, tools: Tools) -> Result<ArrayRef, Misfit> {
        let Tools { converter, options, environment } = tools;
        let spellings = &options.spellings;
        match &self.declared {
            Some(ty) => {
                converter.declared(self.position, ty, reading, spellings, None, environment)
            }
            None => converter.read(self.position, reading, spellings, None),
        }
    }

    /// Its values in `chunk` with their type, which is `wanted` or widens to it.
    pub fn values(
        &self,
        chunk: &Chunk,
        wanted: &Type,
        tools: Tools,
    ) -> Result<(ArrayRef, Type), Misfit> {
        let spellings = &tools.options.spellings;
        let reading = match self.reading {
            _ if self.declared.is_some() => self.reading.unwrap_or(Reading::Text),
            _ if *wanted == Type::Varchar => Reading::Text,
            Some(reading) if widens(&reading.ty(spellings), wanted) => reading,
            _ => {
                return match first_value(chunk, self.position) {
                    Some(row) => Err(Misfit(row)),
                    None => Ok((new_null_array(&wanted.storage(), chunk.rows()), wanted.clone())),
                };
            }
        };
        let ty = self.declared.clone().unwrap_or_else(|| reading.ty(spellings));
        Ok((self.read(reading, tools)?, ty))
    }

    /// What to say of its value in `row`, which is not of the table's type.
    pub fn misfit(&self, chunk: &Chunk, row: usize, wanted: &Field, options: &Options) -> Fault {
        let text = String::from_utf8_lossy(chunk.column(self.position).content(row));
        let mut fault = misfit_at(chunk.offset_of(row), &text, wanted, self.declared.is_some());
        let remedy = match (Cell::of(text.trim()), &self.unsettled) {
            (Cell::Word | Cell::Letter | Cell::Boolean, _) => {
                let stray = text.trim().to_owned();
                let texts = options.null_texts.iter().chain([&stray]).map(|text| sql_string(text));
                let texts = texts.collect::<Vec<_>>().join(", ");
                Some(format!("read_csv(…, nullstr => [{texts}]) makes it NULL"))
            }
            (Cell::Number(_), Some(unsettled)) => Some(unsettled.remedy.clone()),
            _ => fault.hint.take(),
        };
        let remedy = remedy.map(|remedy| remedy + "; ").unwrap_or_default();
        fault.with_hint(&format!("{remedy}read_csv(…, ignore_errors => true) skips such rows"))
    }
}

/// The first row of `chunk` in which the column at `position` is not missing.
pub(super) fn first_value(chunk: &Chunk, position: usize) -> Option<usize> {
    let cells = chunk.column(position);
    (0..chunk.rows()).find(|&row| {
        let content = cells.content(row).trim_ascii();
        let is_missing = || matches!(Cell::of(&String::from_utf8_lossy(content)), Cell::Missing);
        !content.is_empty() && !chunk.shape.dialect.is_null_text(content) && !is_missing()
    })
}
