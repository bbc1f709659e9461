//! The names and types of a CSV's columns, and how sure each type is.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use serde::{Deserialize, Serialize};

use super::cell::Cell;
use super::declared::{column_names, declared_types};
use super::doubt::{Doubt, Explanation};
use super::evidence::{Evidence, Fact};
use super::moment::format_of;
use super::reading::{Reading, Spellings};
use super::restrictions::{Restrictions, as_candidate, without_nulls};
use super::verdict::{Conventions, Verdict};
use crate::Result;
use crate::data::wire::{pack, unpack};
use crate::data::{Field, Type, sql_string};
use crate::error::quoted;
use crate::functions::Environment;
use crate::io::csv::dialect::Separator;
use crate::io::csv::options::Options;
use crate::io::csv::scan::{Chunk, Converter, Fault, Misfit, WEB_LOG_COLUMNS, selected};
use crate::io::{self, Survey, UsedColumns};
use crate::plan::{Unsettled, UnsettledList};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Certainty {
    /// No row can change it, or every row was seen, or the input cannot be read again.
    Final,
    /// It is text whatever comes, but later rows may show that it is not unsettled.
    Text,
    /// It fits the samples.
    Guessed,
    /// The head had no value or is ambiguous, or the later samples disagree with it.
    Doubtful,
}

/// What the other files of a set say of a column.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::io::csv) struct Shared {
    /// That of all the files with this one's delimiter.
    pub evidence: Option<Arc<Evidence>>,
    /// Whether the set has it as text, so that its values must keep their spelling.
    pub is_text: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Column {
    name: String,
    /// The type that the user gave.
    declared: Option<Type>,
    evidence: Evidence,
    shared: Shared,
}

/// What the verdicts rest on, besides the evidence.
#[derive(Clone)]
struct Setup {
    spellings: Spellings,
    restrictions: Restrictions,
    file: Arc<FileFacts>,
}

#[derive(Serialize, Deserialize)]
struct FileFacts {
    path: String,
    separator: Separator,
    null_texts: Vec<String>,
    named_width: usize,
    is_verbatim: bool,
}

/// All of a schema that the options do not say.
#[derive(Serialize, Deserialize)]
pub(in crate::io::csv) struct SavedSchema {
    columns: Vec<Column>,
    certainties: Vec<Certainty>,
    file: Arc<FileFacts>,
}

pub(in crate::io::csv) struct Schema {
    /// Those of `columns` but for any at the end that have no name and have shown no value.
    pub fields: Vec<Field>,
    columns: Vec<Column>,
    readings: Vec<Reading>,
    unsettled: UnsettledList,
    setup: Setup,
    certainties: Vec<Certainty>,
}

impl Setup {
    fn new(options: &Options, file: Arc<FileFacts>) -> Self {
        let spellings = options.spellings.clone();
        Self { spellings, restrictions: options.restrictions.clone(), file }
    }
}

impl Column {
    fn all_evidence(&self) -> Evidence {
        let mut all = self.shared.evidence.as_deref().cloned().unwrap_or_default();
        // That of the set has the samples of this file, but perhaps not what it has shown since.
        if all.is_empty() || !all.includes(&self.evidence) {
            all.merge(&self.evidence);
        }
        all
    }

    /// A set is read as one file, unless its files each have a spelling of their own.
    fn verdict(&self, setup: &Setup, conventions: Conventions) -> Verdict {
        let of = |evidence: &Evidence| evidence.verdict(&setup.spellings, conventions);
        let evidence = self.all_evidence();
        let verdict = match of(&evidence) {
            Err(doubt) if doubt.is_a_clash_of_spellings() => of(&self.evidence).or(Err(doubt)),
            verdict => verdict,
        };
        let is_given = setup.spellings.are_given() || self.declared.is_some();
        match verdict {
            Ok(Reading::BooleanLetter) if setup.file.is_verbatim => Ok(Reading::Text),
            Ok(reading) if setup.file.is_verbatim && reading.respells() && !is_given => {
                Err(Doubt::Verbatim(reading))
            }
            Ok(Reading::Double) if evidence.shows(Fact::CodeInText) && !is_given => {
                Err(Doubt::CodesInText)
            }
            // Whoever declares numbers has said that they are no lists.
            Err(Doubt::Lists | Doubt::Pairs)
                if self.declared.as_ref().is_some_and(Type::is_numeric) =>
            {
                Ok(self.evidence.as_numbers())
            }
            verdict => verdict,
        }
    }
}

impl Schema {
    /// The first of `samples` is the head. Only it decides a type, since the others may have been
    /// cut inside a quoted field; they can only cast doubt.
    pub fn guess(
        path: &str,
        names: Option<Vec<String>>,
        samples: &[Chunk],
        options: &Options,
        is_final: bool,
    ) -> Result<Self> {
        let shape = samples[0].shape.clone();
        let names = column_names(names, shape.width, shape.named_width, options)?;
        options.restrictions.check_names(&names)?;
        let mut declared = declared_types(&names, options)?;
        if shape.dialect.separator == Separator::WebLog {
            declared
                .iter_mut()
                .zip(WEB_LOG_COLUMNS)
                .for_each(|(given, (_, ty))| _ = given.get_or_insert(ty));
        }
        let spellings = &options.spellings;
        let conventions = Conventions::of(&shape.dialect.separator);
        let column = |(index, (name, declared)): (usize, (String, Option<Type>))| {
            let mut evidence = Evidence::of_column(&samples[0], index, spellings);
            let of_head = evidence.verdict(spellings, conventions);
            let is_surely_text =
                of_head == Ok(Reading::Text) && !evidence.has_no_guess_worth_trying(of_head);
            for window in samples[1..].iter().filter(|_| !is_surely_text) {
                evidence.merge(&Evidence::of_column(window, index, spellings));
            }
            let is_hidden = index >= shape.named_width && evidence.is_empty();
            let certainty = match of_head {
                _ if is_hidden && !is_final => Certainty::Guessed,
                _ if is_final || is_surely_text || declared.is_some() => Certainty::Final,
                Err(Doubt::Strays | Doubt::LongNumbers) => Certainty::Text,
                _ if evidence.verdict(spellings, conventions) != of_head => Certainty::Doubtful,
                _ => Certainty::Guessed,
            };
            (Column { name, declared, evidence, shared: Shared::default() }, certainty)
        };
        let (columns, certainties) =
            names.into_iter().zip(declared).enumerate().map(column).unzip();
        let file = FileFacts {
            path: path.to_owned(),
            separator: shape.dialect.separator.clone(),
            null_texts: shape.dialect.null_texts.clone(),
            named_width: shape.named_width,
            is_verbatim: shape.is_verbatim,
        };
        Ok(Self::new(columns, Setup::new(options, file.into()), certainties))
    }

    fn new(columns: Vec<Column>, setup: Setup, mut certainties: Vec<Certainty>) -> Self {
        let mut conventions = Conventions::of(&setup.file.separator);
        columns.iter().for_each(|column| conventions.learn_from(&column.evidence));
        let is_shown = |column: &Column| !column.evidence.is_empty();
        let shown = columns.iter().rposition(is_shown).map_or(0, |last| last + 1);
        let mut fields = Vec::new();
        let mut readings = Vec::new();
        let mut unsettled = Vec::new();
        for (column, certainty) in columns.iter().zip(&mut certainties) {
            let verdict = column.verdict(&setup, conventions);
            let is_visible = fields.len() < shown.max(setup.file.named_width);
            let evidence = column.all_evidence();
            if *certainty == Certainty::Guessed
                && is_visible
                && evidence.has_no_guess_worth_trying(verdict)
            {
                *certainty = Certainty::Doubtful;
            }
            let explained = |doubt: Doubt| {
                let Explanation { cause, remedy } =
                    doubt.explain(&column.name, &evidence, &setup.file.null_texts);
                let is_of_respelled_dates = evidence.has_respelled_dates();
                Arc::new(Unsettled {
                    path: setup.file.path.clone(),
                    column: column.name.clone(),
                    cause,
                    remedy,
                    is_of_respelled_dates,
                    ..Unsettled::default()
                })
            };
            let reading = verdict.ok().filter(|_| !column.shared.is_text).unwrap_or(Reading::Text);
            let candidate = || setup.restrictions.candidate_for(reading.ty(&setup.spellings));
            let ty = column.declared.clone().or_else(candidate);
            let reading = if ty.is_some() { reading } else { Reading::Text };
            let ty = ty.unwrap_or(Type::Varchar);
            unsettled.push(verdict.err().filter(|_| column.declared.is_none()).map(explained));
            readings.push(reading);
            fields.extend(is_visible.then(|| Field::new(&*column.name, ty)));
        }
        Self { fields, columns, readings, unsettled, setup, certainties }
    }

    /// How to read a column whose earlier rows were read in the `usual` way, which settles its
    /// decimal mark and its order of day and month. `None` if its values contradict that.
    pub fn reading_after(&self, column: usize, usual: Reading) -> Option<Reading> {
        let spellings = self.setup.spellings.settled_by(usual);
        let conventions = Conventions::of(&self.setup.file.separator);
        self.columns[column].evidence.verdict(&spellings, conventions).ok()
    }

    pub fn save(&self) -> Result<Vec<u8>> {
        pack(&(&self.columns, &self.certainties))
    }

    /// The schema that was saved, of the same file.
    pub fn restored(&self, saved: &[u8]) -> Result<Self> {
        let (columns, certainties) = unpack(saved)?;
        Ok(Self::new(columns, self.setup.clone(), certainties))
    }

    pub fn saved_whole(&self) -> SavedSchema {
        let Self { columns, certainties, setup, .. } = self;
        SavedSchema {
            columns: columns.clone(),
            certainties: certainties.clone(),
            file: setup.file.clone(),
        }
    }

    pub fn recalled(
        SavedSchema { columns, certainties, file }: SavedSchema,
        options: &Options,
    ) -> Self {
        Self::new(columns, Setup::new(options, file), certainties)
    }

    pub fn delimiter(&self) -> Option<u8> {
        self.setup.file.separator.byte()
    }

    pub fn readings(&self) -> &[Reading] {
        &self.readings[..self.fields.len()]
    }

    fn changed(&self, change: impl FnOnce(&mut [Column], &mut [Certainty])) -> Self {
        let mut columns = self.columns.clone();
        let mut certainties = self.certainties.clone();
        change(&mut columns, &mut certainties);
        Self::new(columns, self.setup.clone(), certainties)
    }

    /// The selected rows of a column of the converter's chunk.
    pub fn convert(
        &self,
        converter: &Converter,
        column: usize,
        selection: Option<&UInt32Array>,
        environment: &Environment,
    ) -> Result<ArrayRef, Misfit> {
        if !self.forbids_null(column) {
            return self.convert_with_nulls(converter, column, selection, environment);
        }
        let values = self.convert_with_nulls(converter, column, None, environment)?;
        selected(without_nulls(values, &self.fields[column].ty)?, selection)
    }

    fn convert_with_nulls(
        &self,
        converter: &Converter,
        column: usize,
        selection: Option<&UInt32Array>,
        environment: &Environment,
    ) -> Result<ArrayRef, Misfit> {
        let reading = self.readings[column];
        let spellings = &self.setup.spellings;
        if let Some(ty) = &self.columns[column].declared {
            return converter.declared(column, ty, reading, spellings, selection, environment);
        }
        let Some(candidate) = self.other_candidate(column) else {
            return converter.read(column, reading, spellings, selection);
        };
        let values = converter.read(column, reading, spellings, None)?;
        selected(as_candidate(&values, &reading.ty(spellings), candidate, environment)?, selection)
    }

    /// The type of an undeclared column, if `auto_type_candidates` lacks that of its reading.
    fn other_candidate(&self, column: usize) -> Option<&Type> {
        let ty = &self.fields.get(column)?.ty;
        (*ty != self.readings[column].ty(&self.setup.spellings)).then_some(ty)
    }

    fn forbids_null(&self, column: usize) -> bool {
        let field = self.fields.get(column);
        field.is_some_and(|field| self.setup.restrictions.forbids_null(&field.name))
    }

    /// Bytes that differ wherever [`convert`](Self::convert) may read the column otherwise.
    pub fn way_of_reading(&self, column: usize) -> Vec<u8> {
        format!("{:?} {:?}", self.readings[column], self.columns[column].declared).into_bytes()
    }

    pub fn is_declared(&self, column: usize) -> bool {
        self.columns[column].declared.is_some()
    }

    /// Whether the column may hold text, or numbers with a sign or a space from beyond ASCII.
    pub fn may_go_beyond_ascii(&self, column: usize) -> bool {
        let reading = self.readings[column];
        self.is_declared(column) || reading == Reading::Text || reading.respells()
    }

    pub fn is_untyped(&self, column: usize) -> bool {
        let has_no_value = self.columns[column].evidence.is_empty() && !self.forbids_null(column);
        !self.is_declared(column) && has_no_value
    }

    pub fn unsettled(&self, column: usize) -> Option<Arc<Unsettled>> {
        self.unsettled[column].clone()
    }

    pub fn evidence(&self, column: usize) -> &Evidence {
        &self.columns[column].evidence
    }

    /// The same columns in a set, which says this of each.
    pub fn sharing(&self, shared: impl Fn(usize, &Shared) -> Shared) -> Self {
        self.changed(|columns, _| {
            for (at, column) in columns.iter_mut().enumerate().take(self.fields.len()) {
                column.shared = shared(at, &column.shared);
            }
        })
    }

    /// The same with `columns` as text, in their original spelling.
    pub fn with_text(&self, columns: &[usize]) -> Self {
        self.sharing(|column, shared| Shared {
            is_text: columns.contains(&column),
            ..shared.clone()
        })
    }

    /// The same, knowing that each of `places` had a value such as `1.10` in a cell of text.
    #[cfg(feature = "workbooks")]
    pub fn with_codes(&self, places: &[usize]) -> Self {
        self.changed(|columns, _| {
            for (place, column) in columns.iter_mut().enumerate() {
                column.evidence.note(Fact::CodeInText, places.contains(&place));
            }
        })
    }

    /// A line for each unsettled column that is `used`.
    pub fn notes(&self, used: &UsedColumns) -> Vec<String> {
        let columns = (0..self.fields.len()).filter(|&at| used.contains(at));
        let unsettled = columns.filter_map(|at| self.unsettled[at].as_ref());
        unsettled.map(|column| format!("{}: {}", column.path, column.advice())).collect()
    }

    /// The columns with no name that are not shown, if a scan of these `columns` would show them.
    pub fn hidden_beside(&self, columns: &[usize]) -> std::ops::Range<usize> {
        let shown = self.fields.len();
        if columns.len() == shown { shown..self.columns.len() } else { 0..0 }
    }

    /// Whether a later row may have a value under a blank name, and so bring a column.
    pub fn guesses_names(&self) -> bool {
        self.certainties[self.fields.len()..].contains(&Certainty::Guessed)
    }

    /// Whether the samples gave no guess worth trying for any of `columns`.
    pub fn doubts_any(&self, columns: impl IntoIterator<Item = usize>) -> bool {
        columns.into_iter().any(|at| self.certainties[at] == Certainty::Doubtful)
    }

    /// The `used` columns of which a later row might tell more.
    pub fn guessed_columns(&self, used: &UsedColumns) -> Vec<usize> {
        let UsedColumns::Only(used) = used else {
            let all = 0..self.columns.len();
            return all.filter(|&at| self.certainties[at] != Certainty::Final).collect();
        };
        let may_change =
            |&at: &usize| matches!(self.certainties[at], Certainty::Guessed | Certainty::Doubtful);
        used.iter().copied().chain(self.hidden_beside(used)).filter(may_change).collect()
    }

    pub fn certainty(&self, used: &UsedColumns) -> io::Certainty {
        match self.guessed_columns(used) {
            none if none.is_empty() => io::Certainty::Sure,
            guessed if self.doubts_any(guessed.iter().copied()) => io::Certainty::Doubtful,
            _ => io::Certainty::Guessed,
        }
    }

    /// The schema that has taken in what each of `surveys` saw in the `used` columns.
    pub fn settled(&self, used: &UsedColumns, surveys: &[Survey]) -> Result<Self> {
        let evidence = surveys.iter().map(|survey| unpack(&survey.findings));
        Ok(self.having_seen(&self.guessed_columns(used), evidence.collect::<Result<_>>()?))
    }

    fn having_seen(&self, observed: &[usize], surveys: Vec<Vec<Evidence>>) -> Self {
        self.changed(|columns, certainties| {
            for (place, &at) in observed.iter().enumerate() {
                certainties[at] = Certainty::Final;
                columns[at].evidence = Evidence::default();
                surveys.iter().for_each(|seen| columns[at].evidence.merge(&seen[place]));
            }
        })
    }

    /// Whether `other` reads and reports every column as this does.
    pub fn reads_as(&self, other: &Self) -> bool {
        other.fields == self.fields
            && other.readings == self.readings
            && other.unsettled == self.unsettled
            && (0..self.columns.len()).all(|at| other.is_untyped(at) == self.is_untyped(at))
    }

    /// What to say of a field that is not of its column's type.
    pub fn misfit(&self, chunk: &Chunk, column: usize, row: usize) -> Fault {
        let offset = chunk.offset_of(row);
        let text = String::from_utf8_lossy(chunk.column(column).content(row));
        let value = quoted(&text);
        let Some(field) = self.fields.get(column) else {
            let names = self.columns.iter().map(|column| sql_string(&column.name));
            let hint = format!(
                "name it with read_csv(…, names => [{}])",
                names.collect::<Vec<_>>().join(", ")
            );
            return Fault::new(
                offset,
                &format!("{value} is in a column that has no name, and no value before it"),
            )
            .with_hint(&hint);
        };
        let Field { name, ty } = field;
        let is_declared = self.is_declared(column);
        let is_null = matches!(Cell::of(text.trim()), Cell::Missing)
            || chunk.shape.dialect.is_null_text(text.as_bytes());
        let mut fault = misfit_at(offset, &text, field, is_declared);
        if is_null && self.forbids_null(column) {
            fault.cause =
                format!("column `{name}`: {value} is not {ty}, and `force_not_null` forbids NULL");
        } else if !is_declared && self.other_candidate(column).is_some() {
            fault.cause =
                format!("column `{name}`: {value} is not {ty}, the best of `auto_type_candidates`");
        }
        fault
    }
}

/// What to say of `text`, in the record at `offset`, which is not of the type of its `column`.
pub(in crate::io::csv) fn misfit_at(
    offset: usize,
    text: &str,
    column: &Field,
    is_declared: bool,
) -> Fault {
    let Field { name, ty } = column;
    let cell = Cell::of(text.trim());
    let is_a_fraction = matches!(cell, Cell::Number(_)) && text.trim().parse::<f64>().is_ok();
    let wider = if ty.is_integer() && is_a_fraction { Type::Double } else { Type::Varchar };
    let source = if is_declared { "as declared" } else { "as the rows before it are" };
    let mut hint =
        format!("give the type with read_csv(…, types => {{{}: '{wider}'}})", sql_string(name));
    if matches!(cell, Cell::Moment(_))
        && matches!(ty, Type::Date | Type::Timestamp | Type::TimestampTz)
    {
        let option = if text.contains(':') { "timestampformat" } else { "dateformat" };
        let format = sql_string(&format_of(text.trim()));
        hint = format!("give its format, such as read_csv(…, {option} => {format}), or {hint}");
    }
    let cause = format!("column `{name}`: {} is not {ty}, {source}", quoted(text));
    Fault::new(offset, &cause).with_hint(&hint)
}
