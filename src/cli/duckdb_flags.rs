//! The flags of DuckDB's shell, which have one dash, as ours.

use std::ffi::OsString;

use crate::lexer::as_text;

/// Each with the arguments that it stands for.
const FLAGS: &[(&str, &[&str])] = &[
    ("-bail", &[]),
    ("-batch", &[]),
    ("-box", &["--format", "table"]),
    ("-cmd", &["--cmd"]),
    ("-csv", &["--format", "csv"]),
    ("-header", &["--cmd", ".headers on"]),
    ("-help", &["--help"]),
    ("-init", &["--init"]),
    ("-json", &["--format", "json"]),
    ("-jsonlines", &["--format", "jsonl"]),
    ("-line", &["--format", "record"]),
    ("-markdown", &["--format", "markdown"]),
    ("-no-init", &["--no-init"]),
    ("-noheader", &["--cmd", ".headers off"]),
    ("-readonly", &["--read-only"]),
    ("-s", &["-c"]),
    ("-table", &["--format", "table"]),
    ("-version", &["--version"]),
];

pub fn translated(mut given: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut own = Vec::new();
    while let Some(argument) = given.next() {
        if argument == "--" {
            own.extend([argument].into_iter().chain(&mut given));
        } else if argument == "-nullvalue"
            && let Some(text) = given.next()
        {
            let command = format!(".nullvalue {}", as_text(&text.to_string_lossy()));
            own.extend(["--cmd".into(), command.into()]);
        } else if let Some((_, meaning)) = FLAGS.iter().find(|(flag, _)| argument == *flag) {
            own.extend(meaning.iter().map(OsString::from));
        } else {
            own.push(argument);
        }
    }
    own
}
