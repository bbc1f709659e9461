//! The names and types of a CSV's columns, and how sure each type is.

use parking_lot::Mutex;

use super::chunk::{Chunk, Fault};
use super::infer::Evidence;
use super::options::Options;
use crate::data::{Field, Type, same_name, unique_names};
use crate::error::quoted;
use crate::functions::cast::can_cast;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Certainty {
    /// The user gave the type.
    Declared,
    /// No row can change it, or every row was seen, or the input cannot be read again.
    Final,
    /// It fits the samples.
    Guessed,
    /// The head had no value, or the later samples disagree with it.
    Doubtful,
}

#[derive(Clone, Copy)]
struct Knowledge {
    certainty: Certainty,
    is_used: bool,
    is_empty: bool,
}

pub(super) struct Schema {
    pub fields: Vec<Field>,
    knowledge: Mutex<Vec<Knowledge>>,
    declared: Vec<bool>,
}

fn names(header: Option<Vec<String>>, width: usize, options: &Options) -> Result<Vec<String>> {
    let given = options.names.len();
    if given > width || options.names_all && given < width {
        return Err(Error::value(format!("there are {width} columns, but {given} are named")));
    }
    // Padded as DuckDB pads them, so that they sort in order.
    let digits = (width - 1).to_string().len();
    let mut header = header.into_iter().flatten();
    let name = |index: usize| {
        let written = options
            .names
            .get(index)
            .cloned()
            .into_iter()
            .chain(header.next())
            .find(|name| !name.is_empty());
        written.unwrap_or_else(|| format!("column{index:0digits$}"))
    };
    Ok(unique_names((0..width).map(name)))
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
        let names = names(header, samples[0].dialect.width, options)?;
        let mut declared: Vec<Option<Type>> =
            vec![options.all_varchar.then_some(Type::Varchar); names.len()];
        for (position, Field { name, ty }) in options.types.iter().enumerate() {
            let by_name = || names.iter().position(|known| same_name(known, name));
            let unknown = || {
                Error::name(format!("a type is given for `{name}`, but there is no such column"))
            };
            let index = if name.is_empty() || options.names_all {
                Some(position).filter(|at| *at < names.len())
            } else {
                by_name()
            };
            let index = index
                .ok_or_else(|| unknown().suggesting(name, names.iter().map(String::as_str)))?;
            declared[index] = Some(ty.clone()).filter(|ty| can_cast(&Type::Varchar, ty));
        }
        let column = |(index, (name, declared)): (usize, (String, &Option<Type>))| {
            if let Some(ty) = declared {
                return (Field::new(name, ty.clone()), Certainty::Declared);
            }
            let mut head = Evidence::default();
            head.observe(&samples[0], index, &options.null_texts);
            let mut all = head;
            samples[1..].iter().for_each(|chunk| all.observe(chunk, index, &options.null_texts));
            let certainty = if is_final || head.is_surely_text() {
                Certainty::Final
            } else if head.is_empty() || all.ty() != head.ty() {
                Certainty::Doubtful
            } else {
                Certainty::Guessed
            };
            (Field::new(name, all.ty()), certainty)
        };
        let (fields, certainties): (_, Vec<_>) =
            names.into_iter().zip(&declared).enumerate().map(column).unzip();
        let knowledge = certainties
            .into_iter()
            .map(|certainty| Knowledge { certainty, is_used: false, is_empty: false })
            .collect();
        Ok(Self {
            fields,
            knowledge: Mutex::new(knowledge),
            declared: declared.iter().map(Option::is_some).collect(),
        })
    }

    pub fn is_declared(&self, column: usize) -> bool {
        self.declared[column]
    }

    pub fn is_untyped(&self, column: usize) -> bool {
        self.knowledge.lock()[column].is_empty
    }

    pub fn with_text(&self, columns: &[usize]) -> Self {
        let (mut fields, mut knowledge) = (self.fields.clone(), self.knowledge.lock().clone());
        for &column in columns {
            (fields[column].ty, knowledge[column].certainty) = (Type::Varchar, Certainty::Final);
        }
        Self { fields, knowledge: Mutex::new(knowledge), declared: self.declared.clone() }
    }

    pub fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    pub fn note_use(&self, columns: &[usize]) {
        let mut knowledge = self.knowledge.lock();
        columns.iter().for_each(|&column| knowledge[column].is_used = true);
    }

    /// Records that every row of `columns` has the type that was guessed.
    pub fn confirm(&self, columns: &[usize]) {
        let mut knowledge = self.knowledge.lock();
        columns.iter().for_each(|&column| knowledge[column].certainty = Certainty::Final);
    }

    pub fn uses_a_doubtful_column(&self) -> bool {
        self.knowledge
            .lock()
            .iter()
            .any(|column| column.is_used && column.certainty == Certainty::Doubtful)
    }

    /// The columns whose type a later row might change: the used ones, or `all`.
    pub fn guessed_columns(&self, all: bool) -> Vec<usize> {
        let is_open = |column: &Knowledge| {
            matches!(column.certainty, Certainty::Guessed | Certainty::Doubtful)
                && (all || column.is_used)
        };
        self.knowledge
            .lock()
            .iter()
            .enumerate()
            .filter(|(_, column)| is_open(column))
            .map(|(index, _)| index)
            .collect()
    }

    /// Takes in what each worker saw in all rows of `columns`. Gives a new schema if a type changed.
    pub fn settled(&self, columns: &[usize], by_worker: Vec<Vec<Evidence>>) -> Option<Self> {
        let (mut fields, mut knowledge) = (self.fields.clone(), self.knowledge.lock().clone());
        for (place, &column) in columns.iter().enumerate() {
            let mut evidence = Evidence::default();
            by_worker.iter().for_each(|seen| evidence |= seen[place]);
            (fields[column].ty, knowledge[column].certainty) = (evidence.ty(), Certainty::Final);
        }
        if fields == self.fields {
            self.confirm(columns);
            return None;
        }
        Some(Self { fields, knowledge: Mutex::new(knowledge), declared: self.declared.clone() })
    }

    /// What to say of a field that is not of its column's type.
    pub fn misfit(&self, chunk: &Chunk, column: usize, row: usize) -> Fault {
        let (Field { name, ty }, bytes) = (&self.fields[column], chunk.column(column).content(row));
        let (offset, value) = (chunk.offset_of(row), quoted(&String::from_utf8_lossy(bytes)));
        if str::from_utf8(bytes).is_err() {
            let hint =
                "convert the file's encoding first, as with `iconv -f WINDOWS-1252 -t UTF-8`"
                    .to_owned();
            return Fault {
                offset,
                cause: format!("column `{name}`: {value} is not UTF-8"),
                hint: Some(hint),
            };
        }
        let wider = if *ty == Type::BigInt && Evidence::of_value(bytes).ty() == Type::Double {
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
