//! The columns of a followed table. They are matched by name, as those of any set of files are, and
//! only ever grow in number and widen in type.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::reading::Reading;
use crate::data::interchange::import_fields;
use crate::data::{Field, MAX_COLUMNS, Type, same_name, sql_identifier, sql_string};
use crate::functions::cast::widens;
use crate::io::NestedField;
use crate::io::csv::type_of_texts;
use crate::io::growing::{FileColumn, fact};
use crate::io::set::{Spelling, only_in, partitions_of, renamed, widened};
use crate::plan::{SavedFeed, SettingValue, Unsettled, UnsettledList};
use crate::{Error, Result};

/// So many different sets of names are kept, to notice a column that was renamed.
const MOST_HEADINGS: usize = 32;

#[derive(Clone, Default)]
pub(super) struct Columns {
    pub fields: Vec<Field>,
    pub unsettled: UnsettledList,
    /// The keys of the `key=value` folders that are columns.
    pub folder_keys: Vec<String>,
    /// Whether the types rest on some rows.
    pub has_rows: bool,
    /// How often it has changed.
    pub revision: usize,
    /// The names of those that have given a whole number which a DOUBLE would round.
    pub with_long_integers: Vec<String>,
    /// Whether the reader's options are not those of the checkpoint, and so may settle a column.
    has_new_options: bool,
    headings: Vec<Heading>,
}

/// The names that a file has.
#[derive(Clone, Serialize, Deserialize)]
struct Heading {
    path: String,
    names: Vec<NestedField>,
}

impl Columns {
    /// Format 1 has the fields alone.
    pub fn restored(saved: &SavedFeed, reading: &Reading) -> Result<Self> {
        let SavedFeed { facts, tables } = saved;
        let fields = tables.first().map(|columns| import_fields(&columns.schema())).transpose()?;
        let fields = fields.unwrap_or_default();
        let mut unsettled = fact::<Option<UnsettledList>>(facts, "unsettled")?.unwrap_or_default();
        unsettled.resize(fields.len(), None);
        let headings = fact::<Option<_>>(facts, "headings")?.unwrap_or_else(|| {
            let names = NestedField::all_in(&Type::Struct(fields.clone().into()), "");
            vec![Heading { path: "an earlier file".to_owned(), names }]
        });
        let folder_keys = fact::<Option<_>>(facts, "folder_keys")?.unwrap_or_default();
        let mut columns = Self {
            fields,
            unsettled,
            folder_keys,
            has_rows: true,
            revision: 0,
            with_long_integers: fact::<Option<_>>(facts, "long_integers")?.unwrap_or_default(),
            has_new_options: facts["options"] != reading.options_digest(),
            headings,
        };
        for option in &reading.options {
            let SettingValue::Types(declared) = &option.value else { continue };
            let known = declared.iter().filter(|field| columns.position(&field.name).is_some());
            let known = known
                .map(|field| FileColumn { is_declared: true, ..FileColumn::new(field.clone()) });
            columns.admit(known.collect(), &[])?;
        }
        columns.add_filename(reading);
        Ok(columns)
    }

    /// All but the fields.
    pub fn facts(&self, reading: &Reading) -> Value {
        // New options have their say until each column that was unsettled has had values.
        let is_open = self.has_new_options && self.unsettled.iter().any(Option::is_some);
        json!({
            "unsettled": self.unsettled,
            "headings": self.headings,
            "folder_keys": self.folder_keys,
            "long_integers": self.with_long_integers,
            "options": (!is_open).then(|| reading.options_digest()),
        })
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| same_name(&field.name, name))
    }

    /// Makes room for the `columns` of a file. One that is `in_use` has given rows, so it may only
    /// widen: its reader refuses a value that is of another kind.
    pub fn admit(&mut self, columns: Vec<FileColumn>, in_use: &[Field]) -> Result<()> {
        let names = self.fields.iter().map(|field| field.name.to_ascii_lowercase());
        let positions: foldhash::HashMap<String, usize> = names.zip(0..).collect();
        for FileColumn { field, unsettled, is_declared } in columns {
            let Some(&position) = positions.get(&field.name.to_ascii_lowercase()) else {
                self.fields.push(field);
                self.unsettled.push(unsettled);
                self.revision += 1;
                continue;
            };
            let old = &self.fields[position].ty;
            let was_unsettled = self.unsettled[position].is_some();
            let has_a_type = !matches!(field.ty, Type::Null | Type::Varchar);
            let is_declared = is_declared || self.has_new_options && was_unsettled && has_a_type;
            let new = if is_declared { field.ty.clone() } else { widened(old, &field.ty) };
            let would_round = new == Type::Double && old.is_integer() && !is_declared;
            if would_round && self.with_long_integers.contains(&self.fields[position].name) {
                return Err(rounding(&field.name));
            }
            let is_in_use = || in_use.iter().any(|used| same_name(&used.name, &field.name));
            if new != *old && (is_declared || widens(old, &new) || !is_in_use()) {
                let known = self.unsettled[position].take().or_else(|| mixed(&field, old, &new));
                self.unsettled[position] = unsettled.or(known).filter(|_| !is_declared);
                self.fields[position].ty = new;
                self.revision += 1;
            } else if is_declared && self.unsettled[position].take().is_some() {
                self.revision += 1;
            }
        }
        if self.fields.len() > MAX_COLUMNS {
            return Err(Error::limit("a table can have at most 50,000 columns"));
        }
        Ok(())
    }

    /// Notes the `names` of the file at `path`. Fails if it seems to have renamed a column
    /// `in_use`.
    pub fn check_names(
        &mut self,
        path: &str,
        names: Vec<NestedField>,
        format: &str,
        in_use: &[Field],
        reading: &Reading,
    ) -> Result<()> {
        if names.is_empty() || self.headings.iter().any(|known| known.names == names) {
            return Ok(());
        }
        // A file that has gained a key is no other file.
        let is_replaced =
            |known: &Heading| known.path == path && only_in(&known.names, &names).is_empty();
        self.headings.retain(|known| !is_replaced(known));
        for known in self.headings.iter().filter(|_| reading.set.union_by_name != Some(true)) {
            let lost = only_in(&known.names, &names);
            let gained = only_in(&names, &known.names);
            if reading.set.union_by_name == Some(false) && lost.len() + gained.len() > 0 {
                return Err(Error::file(path, "its columns are not those of the first file")
                    .with_hint("match them with union_by_name => true".to_owned()));
            }
            let mut pairs = lost.iter().flat_map(|old| gained.iter().map(move |new| (old, new)));
            let matters = |field: &NestedField| {
                let column = field.parent.split('.').nth(1).unwrap_or(&field.name);
                in_use.iter().any(|used| same_name(&used.name, column))
            };
            if let Some((old, new)) =
                pairs.find(|(old, new)| old.parent == new.parent && (matters(old) || matters(new)))
            {
                let old = Spelling { path: &known.path, name: &dotted(old) };
                return Err(renamed(old, Spelling { path, name: &dotted(new) }, format));
            }
        }
        if self.headings.len() == MOST_HEADINGS {
            self.headings.remove(1);
        }
        self.headings.push(Heading { path: path.to_owned(), names });
        Ok(())
    }

    /// The key of a `key=value` folder is a column if all `files` are in such a folder, or if some
    /// file has a column of that name.
    pub fn add_folders(&mut self, files: &[String], reading: &Reading) -> Result<()> {
        if reading.set.hive_partitioning == Some(false) || reading.is_a_change_log() {
            return Ok(());
        }
        let by_file: Vec<_> = files.iter().map(|path| partitions_of(path)).collect();
        for key in by_file.iter().flatten().map(|folder| &folder.key) {
            if self.folder_keys.iter().any(|known| same_name(known, key)) {
                continue;
            }
            let folders = by_file
                .iter()
                .map(|folders| folders.iter().rfind(|folder| same_name(&folder.key, key)));
            let position = self.position(key);
            let is_asked_for = reading.set.hive_partitioning == Some(true);
            if !is_asked_for && position.is_none() && folders.clone().any(|it| it.is_none()) {
                continue;
            }
            self.folder_keys.push(key.clone());
            if position.is_none_or(|position| self.fields[position].ty == Type::Null) {
                let values = folders.filter_map(|folder| folder?.value.as_deref());
                let ty = type_of_texts(values.filter(|value| *value != "NULL"));
                self.admit(vec![FileColumn::new(Field::new(key, ty))], &[])?;
            }
        }
        Ok(())
    }

    pub fn add_filename(&mut self, reading: &Reading) {
        let Some(name) = &reading.set.filename else { return };
        if self.position(name).is_none() {
            self.fields.push(Field::new(name, Type::Varchar));
            self.unsettled.push(None);
        }
    }
}

fn rounding(column: &str) -> Error {
    let cause =
        format!("column `{column}` has a fraction now, and as a DOUBLE would round earlier rows");
    let hint = format!(
        "give it a type that holds both, as in types => {{{}: 'DECIMAL(38,9)'}}",
        sql_string(column)
    );
    Error::value(cause).with_hint(hint)
}

fn dotted(field: &NestedField) -> String {
    format!("{}.{}", field.parent, field.name)[1..].to_owned()
}

/// A column is unsettled if it has become text for being of one kind here, and of an `old` one
/// before.
fn mixed(field: &Field, old: &Type, new: &Type) -> Option<Arc<Unsettled>> {
    let name = sql_identifier(&field.name);
    (*new == Type::Varchar && *old != Type::Null).then(|| {
        Arc::new(Unsettled {
            column: field.name.clone(),
            cause: format!("it is {old} in one file, and {} in another", field.ty),
            remedy: format!(
                "TRY_CAST({name} AS {old}) takes the values that fit, and {name}::VARCHAR means text"
            ),
            ..Unsettled::default()
        })
    })
}
