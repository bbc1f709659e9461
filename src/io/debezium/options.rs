//! The options of `read_debezium`.

use super::placeholder::{self, Placeholder};
use crate::data::{Field, same_name};
use crate::io::cutter::{LONGEST_POSSIBLE_RECORD, RECORD_BYTES};
use crate::plan::{Setting, SettingValue};
use crate::{Error, Result};

const NAMES: &[&str] = &[
    "columns",
    "follow",
    "key",
    "maximum_object_size",
    "placeholder",
    "table",
    "types",
    "unavailable",
    "union_by_name",
    "unwrapped",
];

pub(super) struct Options {
    pub key: Vec<String>,
    /// The names of the tables to read as one. With none, the log must have only one.
    pub tables: Vec<String>,
    /// The user's types, which hold whatever a schema says.
    pub types: Vec<Field>,
    /// Whether those came as `columns`, so that a followed log need not wait for a row.
    pub has_columns: bool,
    /// Whether a record that shows no sign of Debezium is a row.
    pub is_unwrapped: bool,
    /// Whether a column that looks renamed is read as two.
    pub union_by_name: bool,
    pub placeholder: Placeholder,
    /// Whether a value that no event gives is NULL, and not an error.
    pub unavailable_is_null: bool,
    pub longest_record: usize,
}

impl Options {
    pub fn new(given: &[Setting]) -> Result<Self> {
        let mut options = Self {
            key: Vec::new(),
            tables: Vec::new(),
            types: Vec::new(),
            has_columns: false,
            is_unwrapped: false,
            union_by_name: false,
            placeholder: Placeholder::new(placeholder::DEFAULT),
            unavailable_is_null: false,
            longest_record: RECORD_BYTES,
        };
        for option in given {
            match (option.name.as_str(), &option.value) {
                ("key", _) => options.key = option.texts()?,
                ("table", _) => options.tables = option.texts()?,
                ("union_by_name", _) => options.union_by_name = option.boolean()?,
                ("unwrapped", _) => options.is_unwrapped = option.boolean()?,
                ("placeholder", _) => match option.text()? {
                    "" => return Err(option.must_be("a text that is not empty")),
                    text => options.placeholder = Placeholder::new(text),
                },
                ("unavailable", _) => {
                    options.unavailable_is_null =
                        option.choice(&[("error", false), ("null", true)])?
                }
                ("maximum_object_size", _) => {
                    options.longest_record = option.count(1..=LONGEST_POSSIBLE_RECORD)?
                }
                (name @ ("columns" | "types"), SettingValue::Types(fields)) => {
                    if fields.iter().any(|field| field.name.is_empty()) {
                        return Err(option.must_be("given by name, as in {'id': 'BIGINT'}"));
                    }
                    options.types.clone_from(fields);
                    options.has_columns |= name == "columns";
                }
                _ => return Err(option.unknown("read_debezium", NAMES)),
            }
        }
        if options.key.is_empty() {
            let hint = "name the table's primary key, as in key => ['id']".to_owned();
            return Err(Error::types("read_debezium needs a `key`").with_hint(hint));
        }
        Ok(options)
    }

    pub fn gives_a_type_for(&self, column: &str) -> bool {
        self.types.iter().any(|field| same_name(&field.name, column))
    }
}
