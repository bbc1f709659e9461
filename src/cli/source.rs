//! The text of a script, wherever it came from.

use std::io::{self, Read};
use std::path::Path;

use sipql::text::{closest, printable};
use sipql::{Script, Span, Statement};

use super::arguments::ScriptArgument;
use super::{commands, previous};
use crate::lexer::tokens;

/// A line that starts with this, where a statement could start, is a command.
pub const COMMAND_MARK: char = '.';

pub enum Item {
    Statement(Statement),
    Command(String, Span),
}

/// The statements and commands of `text`, in order.
pub fn items(text: &str) -> impl Iterator<Item = Item> + use<> {
    let mut script = Script::new(text);
    std::iter::from_fn(move || match script.next_command(COMMAND_MARK) {
        Some((line, place)) => Some(Item::Command(line, place)),
        None => script.next().map(Item::Statement),
    })
}

pub struct Source {
    /// The script's name in errors. SQL that was typed has no name.
    pub name: Option<String>,
    pub sql: String,
}

impl Source {
    pub fn typed(sql: String) -> Self {
        Self { name: None, sql }
    }

    pub fn items(&self) -> impl Iterator<Item = Item> + use<> {
        items(&self.sql)
    }

    /// A quick test for `$name`, `?`, `.read` and `.default`, which spares most scripts a parse.
    pub fn may_have_parameters(&self) -> bool {
        let lower_case = self.sql.to_ascii_lowercase();
        ["$", "?", ".r", ".d"].iter().any(|sign| lower_case.contains(sign))
    }

    /// Keeping every result costs time and disk, which most scripts can be spared.
    pub fn may_use_a_previous_result(&self) -> bool {
        let shows_it = |item| match item {
            Item::Command(line, _) => commands::shows_a_previous_result(&line),
            _ => false,
        };
        let lower_case = self.sql.to_ascii_lowercase();
        // A quick test for `.last` and `.plot`, which spares most scripts an extra parse.
        let may_have_the_commands = lower_case.contains(".l") || lower_case.contains(".p");
        let names_the_table =
            || tokens(&self.sql).any(|token| token.name().as_deref() == Some(previous::TABLE));
        may_have_the_commands && self.items().any(shows_it) || names_the_table()
    }

    pub fn load(script: &ScriptArgument) -> Result<Self, String> {
        match script {
            ScriptArgument::Sql(sql) => Ok(Self::typed(sql.clone())),
            ScriptArgument::File(path) if path == Path::new("-") => Self::standard_input(),
            ScriptArgument::File(path) => {
                Self::decode(&path.to_string_lossy(), std::fs::read(path))
            }
        }
    }

    pub fn standard_input() -> Result<Self, String> {
        let mut bytes = Vec::new();
        Self::decode("<stdin>", io::stdin().read_to_end(&mut bytes).map(|_| bytes))
    }

    /// Drops a byte order mark and the text of a `#!` line. Lines keep their numbers.
    fn decode(name: &str, bytes: io::Result<Vec<u8>>) -> Result<Self, String> {
        let name = printable(name);
        let bytes = bytes.map_err(|cause| format!("{name}: {cause}{}", near_file(&name)))?;
        let text = str::from_utf8(&bytes).map_err(|cause| {
            let line = bytes[..cause.valid_up_to()].split(|&byte| byte == b'\n').count();
            format!("{name}:{line}: the script is not UTF-8 text")
        })?;
        let mut sql = text.strip_prefix('\u{feff}').unwrap_or(text);
        if sql.starts_with("#!") {
            sql = sql.trim_start_matches(|c| c != '\n');
        }
        Ok(Self { name: Some(name), sql: sql.to_owned() })
    }
}

/// A hint at the file that `path` may be a typo for, or nothing.
fn near_file(path: &str) -> String {
    let name_start = path.rfind(std::path::is_separator).map_or(0, |at| at + 1);
    let (folder, name) = path.split_at(name_start);
    let entries = std::fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
    let names: Vec<String> = entries.flat_map(|entry| entry.file_name().into_string()).collect();
    let near = closest(name, names.iter().map(String::as_str)).filter(|near| *near != name);
    near.map_or(String::new(), |near| {
        format!("\nhint: did you mean '{folder}{}'?", printable(near))
    })
}
