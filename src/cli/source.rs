//! The text of a script, wherever it came from.

use std::io::{self, Read};
use std::path::Path;

use sipql::text::printable;

use super::arguments::ScriptArgument;

pub struct Source {
    /// What errors call it. SQL that was typed has no name.
    pub name: Option<String>,
    pub sql: String,
}

impl Source {
    pub fn typed(sql: String) -> Self {
        Self { name: None, sql }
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
        let bytes = bytes.map_err(|cause| format!("{name}: {cause}"))?;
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
