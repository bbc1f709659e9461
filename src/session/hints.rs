//! Completes the hints of readers, so that they can be pasted in.
//!
//! A reader knows only one file and the option that it lacks, and writes `read_csv(…, skip => 2)`.
//! The statement knows the paths and the options that go in the place of the `…`.

use crate::data::{Field, sql_string};
use crate::io::OpenFiles;
use crate::plan::{Setting, SettingValue};
use crate::storage::disk::would_read;
use crate::{Error, ErrorKind};

const PLACEHOLDER: &str = "(…, ";

/// `error`, which is about a file of the call with these `paths` and `options`.
pub(super) fn completed(error: Error, paths: &[String], options: &[Setting]) -> Error {
    let hint = error.hint().map(|hint| with_arguments(hint, paths, options));
    error.with_hint(hint)
}

fn with_arguments(hint: &str, paths: &[String], options: &[Setting]) -> String {
    let paths = match paths {
        [only] => sql_string(only),
        _ => list(paths.iter().map(|path| sql_string(path))),
    };
    let mut pieces = hint.split(PLACEHOLDER);
    let mut completed = pieces.next().unwrap_or_default().to_owned();
    for advice in pieces {
        // Types add up, and any other option that is advised takes the place of the one given.
        let call = advice.split_once(')').map_or(advice, |(call, _)| call);
        let advised = call.split(" =>").filter_map(|before| before.rsplit(' ').next());
        let is_kept = |option: &&Setting| {
            let replaces_it = |name| {
                Setting::are_rivals(name, &option.name)
                    || name == "header_rows" && option.name == "header"
            };
            option.name == "types" || !advised.clone().any(replaces_it)
        };
        let kept = options.iter().filter(is_kept);
        let kept = kept.map(|option| format!("{} => {}, ", option.name, as_sql(&option.value)));
        completed += &format!("({paths}, {}{advice}", kept.collect::<String>());
    }
    completed
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

fn as_sql(value: &SettingValue) -> String {
    let structure = |members: Vec<String>| format!("{{{}}}", members.join(", "));
    let type_name = |field: &Field| sql_string(&field.ty.to_string());
    match value {
        SettingValue::Boolean(value) => value.to_string(),
        SettingValue::Integer(value) => value.to_string(),
        SettingValue::Text(text) => sql_string(text),
        SettingValue::List(items) => list(items.iter().map(as_sql)),
        SettingValue::Struct(members) => {
            let member =
                |(name, value): &(String, _)| format!("{}: {}", sql_string(name), as_sql(value));
            structure(members.iter().map(member).collect())
        }
        SettingValue::Types(fields) if fields.iter().all(|field| field.name.is_empty()) => {
            list(fields.iter().map(type_name))
        }
        SettingValue::Types(fields) => {
            let member =
                |field: &Field| format!("{}: {}", sql_string(&field.name), type_name(field));
            structure(fields.iter().map(member).collect())
        }
    }
}

/// The CSV reader also finds the table in a sheet, but its advice must then name that one's reader.
fn for_reader(advice: &str, files: &OpenFiles) -> String {
    let is_a_workbook = || files.source.decisions().contains(&("format", "xlsx".to_owned()));
    match advice.contains("read_csv(") && is_a_workbook() {
        true => advice.replace("read_csv(", "read_xlsx("),
        false => advice.to_owned(),
    }
}

/// The notes of all `files`.
pub(super) fn notes_of(files: &[OpenFiles]) -> Vec<String> {
    let of_one = |file: &OpenFiles| {
        let notes = file.notes().into_iter();
        let whole =
            |note: String| with_arguments(&for_reader(&note, file), &file.paths, &file.options);
        notes.map(whole).collect::<Vec<_>>()
    };
    files.iter().flat_map(of_one).collect()
}

/// `error`, of a statement that has opened these `files`, with its hint whole and with their notes.
/// That of one that `is_ruled` by a policy tells nothing of their data.
pub(super) fn explained(error: Error, files: &[OpenFiles], is_ruled: bool) -> Error {
    if is_ruled {
        return explained(error, files, false).without_data();
    }
    // The notes of a stopped statement tell nothing, and counting their lines takes time.
    if matches!(error.kind(), ErrorKind::Cancelled | ErrorKind::Timeout) {
        return error;
    }
    let is_about = |file: &&OpenFiles| error.path().is_some_and(|path| file.has_member(path));
    // A followed file may have been rotated to any name.
    let followed = || files.iter().filter(|file| file.source.growing().is_some());
    let would_read_it =
        |file: &&OpenFiles| error.path().is_some_and(|path| would_read(&file.paths, path));
    let source =
        files.iter().find(is_about).or(followed().find(would_read_it)).or(followed().next());
    let error = match source {
        Some(file) => {
            let hint = error.hint().map(|hint| for_reader(hint, file));
            completed(error.with_hint(hint), &file.paths, &file.options)
        }
        None => error,
    };
    error.with_notes(notes_of(files))
}
