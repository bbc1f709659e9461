//! The names and types of a CSV's columns, and how sure each type is.

use arrow::array::{ArrayRef, UInt32Array};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::chunk::Chunk;
use super::convert::{Converter, Misfit};
use super::declared::{column_names, declared_types};
use super::doubt::Doubt;
use super::infer::{Evidence, type_of_value};
use super::options::Options;
use super::reading::{Reading, Spellings};
use super::spelling::DecimalMark;
use super::text::Fault;
use crate::Result;
use crate::data::wire::{pack, unpack};
use crate::data::{Field, Type};
use crate::error::quoted;
use crate::functions::Environment;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Certainty {
    /// No row can change it, or every row was seen, or the input cannot be read again.
    Final,
    /// It fits the samples.
    Guessed,
    /// The head had no value or is ambiguous, or the later samples disagree with it.
    Doubtful,
}

#[derive(Clone, Serialize, Deserialize)]
struct Column {
    name: String,
    /// The type that the user gave.
    declared: Option<Type>,
    evidence: Evidence,
}

/// What changes as scans are compiled and run.
#[derive(Clone, Serialize, Deserialize)]
struct Progress {
    certainties: Vec<Certainty>,
    /// `None` until there is a scan.
    is_used: Option<Vec<bool>>,
}

pub(super) struct Schema {
    pub fields: Vec<Field>,
    columns: Vec<Column>,
    verdicts: Vec<(Reading, Option<Doubt>)>,
    spellings: Spellings,
    delimiter: u8,
    progress: Mutex<Progress>,
}

impl Schema {
    /// The first of `samples` is the head. Only it decides a type, since the others may have been
    /// cut inside a quoted field; they can only cast doubt.
    pub fn guess(
        header: Option<Vec<String>>,
        samples: &[Chunk],
        options: &Options,
        is_final: bool,
    ) -> Result<Self> {
        let names = column_names(header, samples[0].dialect.width, options)?;
        let declared = declared_types(&names, options)?;
        let column = |(index, (name, declared)): (usize, (String, Option<Type>))| {
            let head = Evidence::of_column(&samples[0], index, options);
            let evidence = samples[1..]
                .iter()
                .fold(head, |seen, chunk| seen.and_column(chunk, index, options));
            let reading = head.verdict(None).0;
            let certainty = if is_final || declared.is_some() || head.is_surely_text() {
                Certainty::Final
            } else if reading == Reading::Text || evidence.verdict(None).0 != reading {
                Certainty::Doubtful
            } else {
                Certainty::Guessed
            };
            (Column { name, declared, evidence }, certainty)
        };
        let (columns, certainties) =
            names.into_iter().zip(declared).enumerate().map(column).unzip();
        Ok(Self::new(
            columns,
            options.spellings.clone(),
            samples[0].dialect.delimiter,
            Progress { certainties, is_used: None },
        ))
    }

    fn new(
        columns: Vec<Column>,
        spellings: Spellings,
        delimiter: u8,
        mut progress: Progress,
    ) -> Self {
        // Between commas, `"3,5"` may as well be a list.
        // Beside `3,5`, `1.250` may as well be whole.
        let has_comma = |column: &Column| {
            column.evidence.verdict(None).0 == Reading::GroupedDouble(DecimalMark::Comma)
        };
        let likely_mark = match spellings.mark() {
            Some(_) => None,
            None if delimiter == b',' => Some(DecimalMark::Point),
            None => columns.iter().any(has_comma).then_some(DecimalMark::Comma),
        };
        let verdict = |column: &Column| match column.evidence.verdict(likely_mark) {
            (reading, _) if spellings.contradicts(reading) => {
                (Reading::Text, Some(Doubt::UnevenDates))
            }
            verdict => verdict,
        };
        let verdicts: Vec<_> = columns.iter().map(verdict).collect();
        for (((_, doubt), column), certainty) in
            verdicts.iter().zip(&columns).zip(&mut progress.certainties)
        {
            if doubt.is_some() && column.declared.is_none() && *certainty == Certainty::Guessed {
                *certainty = Certainty::Doubtful;
            }
        }
        let field = |(column, (reading, _)): (&Column, &(Reading, _))| {
            Field::new(
                &*column.name,
                column.declared.clone().unwrap_or_else(|| reading.ty(&spellings)),
            )
        };
        Self {
            fields: columns.iter().zip(&verdicts).map(field).collect(),
            columns,
            verdicts,
            spellings,
            delimiter,
            progress: Mutex::new(progress),
        }
    }

    /// Columns that are read in these ways whatever their values. Since none can widen,
    /// `ignore_errors` skips the misfits of all.
    pub fn fixed(fields: &[Field], readings: &[Reading], options: &Options) -> Result<Self> {
        let names: Vec<String> = fields.iter().map(|field| field.name.clone()).collect();
        let declared = declared_types(&names, options)?.into_iter().zip(fields);
        let columns = declared.zip(readings).map(|((declared, field), reading)| {
            let declared = declared.or(options.leniency.skips_bad_rows.then(|| field.ty.clone()));
            (field.clone(), declared, *reading)
        });
        Ok(Self::of_fixed(columns, options.spellings.clone()))
    }

    /// For each of `origins` that column of this schema, or else one of text.
    pub fn rearranged(&self, origins: impl Iterator<Item = Option<usize>>) -> Self {
        let column = |origin: Option<usize>| match origin {
            Some(at) => {
                (self.fields[at].clone(), self.columns[at].declared.clone(), self.verdicts[at].0)
            }
            None => (Field::new("", Type::Varchar), None, Reading::Text),
        };
        Self::of_fixed(origins.map(column), self.spellings.clone())
    }

    fn of_fixed(
        all: impl Iterator<Item = (Field, Option<Type>, Reading)>,
        spellings: Spellings,
    ) -> Self {
        let parts = |(field, declared, reading): (Field, _, _)| {
            let column =
                Column { name: field.name.clone(), declared, evidence: Evidence::default() };
            (field, column, (reading, None))
        };
        let (fields, columns, verdicts): (Vec<_>, _, _) = all.map(parts).collect();
        let progress =
            Progress { certainties: vec![Certainty::Final; fields.len()], is_used: None };
        Self {
            fields,
            columns,
            verdicts,
            spellings,
            delimiter: b',',
            progress: Mutex::new(progress),
        }
    }

    pub fn save(&self) -> Result<Vec<u8>> {
        pack(&(&self.columns, &*self.progress.lock()))
    }

    /// The schema that was saved, of the same file.
    pub fn restored(&self, saved: &[u8]) -> Result<Self> {
        let (columns, progress) = unpack(saved)?;
        Ok(Self::new(columns, self.spellings.clone(), self.delimiter, progress))
    }

    pub fn readings(&self) -> Vec<Reading> {
        self.verdicts.iter().map(|(reading, _)| *reading).collect()
    }

    fn changed(&self, change: impl FnOnce(&mut [Column], &mut [Certainty])) -> Self {
        let (mut columns, mut progress) = (self.columns.clone(), self.progress.lock().clone());
        change(&mut columns, &mut progress.certainties);
        Self::new(columns, self.spellings.clone(), self.delimiter, progress)
    }

    /// The selected rows of a column of the converter's chunk.
    pub fn convert(
        &self,
        converter: &Converter,
        column: usize,
        selection: Option<&UInt32Array>,
        environment: &Environment,
    ) -> Result<ArrayRef, Misfit> {
        let reading = self.verdicts[column].0;
        match &self.columns[column].declared {
            Some(ty) => {
                converter.declared(column, ty, reading, &self.spellings, selection, environment)
            }
            None => converter.read(column, reading, &self.spellings, selection),
        }
    }

    pub fn is_declared(&self, column: usize) -> bool {
        self.columns[column].declared.is_some()
    }

    /// Whether the column may hold text, or numbers grouped by hard spaces.
    pub fn may_go_beyond_ascii(&self, column: usize) -> bool {
        self.is_declared(column)
            || matches!(
                self.verdicts[column].0,
                Reading::Text | Reading::GroupedInteger(_) | Reading::GroupedDouble(_)
            )
    }

    pub fn is_untyped(&self, column: usize) -> bool {
        !self.is_declared(column) && self.columns[column].evidence.is_empty()
    }

    pub fn with_text(&self, texts: &[usize]) -> Self {
        self.changed(|columns, certainties| {
            texts.iter().for_each(|&at| {
                (columns[at].declared, certainties[at]) = (Some(Type::Varchar), Certainty::Final)
            });
        })
    }

    /// Whether a scan uses the column, or there is no scan, and the user has not given its type.
    fn is_worth_a_note(&self, column: usize) -> bool {
        !self.is_declared(column)
            && self.progress.lock().is_used.as_ref().is_none_or(|used| used[column])
    }

    pub fn convention(&self, column: usize) -> Option<&'static str> {
        self.verdicts[column].0.convention().filter(|_| self.is_worth_a_note(column))
    }

    /// A line for each column that looks typed and was left as text, or may be misread.
    pub fn notes(&self) -> Vec<String> {
        let shows_a_point = |(column, (reading, _)): (&Column, &(Reading, _))| {
            *reading == Reading::Double && !column.evidence.may_have_thousands_for_decimals()
        };
        // Semicolons are the delimiter of the countries that write `1.250` for a whole number.
        let is_point_unproven = self.delimiter == b';'
            && self.spellings.mark().is_none()
            && !self.columns.iter().zip(&self.verdicts).any(shows_a_point);
        let note = |index: usize| {
            let Column { name, evidence, .. } = &self.columns[index];
            match self.verdicts[index].1 {
                Some(doubt) => Some(format!("column `{name}` is read as text: {}", doubt.advice(name))),
                None => (is_point_unproven && evidence.may_have_thousands_for_decimals()).then(|| {
                    format!(
                        "column `{name}` is read with a decimal point, though its points may mark \
                         thousands; say which with decimal_separator or thousands"
                    )
                }),
            }
        };
        (0..self.columns.len()).filter(|&at| self.is_worth_a_note(at)).filter_map(note).collect()
    }

    pub fn note_use(&self, columns: &[usize]) {
        let mut progress = self.progress.lock();
        let is_used = progress.is_used.get_or_insert_with(|| vec![false; self.columns.len()]);
        columns.iter().for_each(|&column| is_used[column] = true);
    }

    /// Records that every row of `columns` has the type that was guessed.
    pub fn confirm(&self, columns: &[usize]) {
        let mut progress = self.progress.lock();
        columns.iter().for_each(|&column| progress.certainties[column] = Certainty::Final);
    }

    /// The columns, used ones or `all`, whose certainty `is_wanted`.
    fn columns_that_are(&self, all: bool, is_wanted: impl Fn(Certainty) -> bool) -> Vec<usize> {
        let Progress { certainties, is_used } = &*self.progress.lock();
        (0..certainties.len())
            .filter(|&at| {
                is_wanted(certainties[at]) && (all || is_used.as_ref().is_some_and(|used| used[at]))
            })
            .collect()
    }

    pub fn uses_a_doubtful_column(&self) -> bool {
        !self.columns_that_are(false, |certainty| certainty == Certainty::Doubtful).is_empty()
    }

    pub fn has_a_doubtful_column(&self) -> bool {
        self.progress.lock().certainties.contains(&Certainty::Doubtful)
    }

    /// The columns whose type a later row might change: the used ones, or `all`.
    pub fn guessed_columns(&self, all: bool) -> Vec<usize> {
        self.columns_that_are(all, |certainty| certainty != Certainty::Final)
    }

    /// Takes in what each survey saw in the columns `observed`. Gives a new schema if that changes
    /// how any column is read or reported.
    pub fn settled(&self, observed: &[usize], surveys: Vec<Vec<Evidence>>) -> Option<Self> {
        let settled = self.changed(|columns, certainties| {
            for (place, &at) in observed.iter().enumerate() {
                (columns[at].evidence, certainties[at]) = (Evidence::default(), Certainty::Final);
                surveys.iter().for_each(|seen| columns[at].evidence |= seen[place]);
            }
        });
        if settled.verdicts == self.verdicts
            && observed.iter().all(|&at| settled.is_untyped(at) == self.is_untyped(at))
        {
            self.confirm(observed);
            return None;
        }
        Some(settled)
    }

    /// What to say of a field that is not of its column's type.
    pub fn misfit(&self, chunk: &Chunk, column: usize, row: usize) -> Fault {
        let (Field { name, ty }, bytes) = (&self.fields[column], chunk.column(column).content(row));
        let (offset, value) = (chunk.offset_of(row), quoted(&String::from_utf8_lossy(bytes)));
        let wider = if *ty == Type::BigInt && type_of_value(bytes) == Type::Double {
            Type::Double
        } else {
            Type::Varchar
        };
        let source =
            if self.is_declared(column) { "as declared" } else { "as the rows before it are" };
        let hint = format!(
            "give the type with read_csv(…, types => {{'{}': '{wider}'}})",
            name.replace('\'', "''")
        );
        Fault {
            offset,
            cause: format!("column `{name}`: {value} is not {ty}, {source}"),
            hint: Some(hint),
        }
    }
}
