//! Completes the hints of readers, so that they can be pasted in.
//!
//! A reader knows only one file and the option that it lacks, and writes `read_csv(…, skip => 2)`.
//! The statement knows the paths and the options that go in the place of the `…`.

use foldhash::HashSet;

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
        _ => SettingValue::List(paths.iter().cloned().map(SettingValue::Text).collect()).as_sql(),
    };
    let mut pieces = hint.split(PLACEHOLDER);
    let mut completed = pieces.next().unwrap_or_default().to_owned();
    for advice in pieces {
        // Any option that is advised takes the place of the one given, but types add up.
        let with_given_types = with_given_types(advice, options);
        let advice = with_given_types.as_deref().unwrap_or(advice);
        let call = advice.split_once(')').map_or(advice, |(call, _)| call);
        let advised = call.split(" =>").filter_map(|before| before.rsplit(' ').next());
        let is_kept = |option: &&Setting| {
            let replaces_it = |name| {
                Setting::are_rivals(name, &option.name)
                    || name == "header_rows" && option.name == "header"
            };
            option.name == "types" && with_given_types.is_none()
                || !advised.clone().any(replaces_it)
        };
        let kept = options.iter().filter(is_kept);
        let kept = kept.map(|option| format!("{} => {}, ", option.name, option.value.as_sql()));
        completed += &format!("({paths}, {}{advice}", kept.collect::<String>());
    }
    completed
}

/// `advice` that starts with `types`, with those that the `options` give the other columns.
fn with_given_types(advice: &str, options: &[Setting]) -> Option<String> {
    let advised = advice.strip_prefix("types => {")?;
    let (entries, _) = advised.split_once("})")?;
    let mut kept = String::new();
    for option in options.iter().filter(|option| option.name == "types") {
        let SettingValue::Types(fields) = &option.value else { return None };
        for Field { name, ty } in fields {
            if name.is_empty() {
                return None;
            }
            let key = format!("{}: ", sql_string(name));
            if !entries.to_lowercase().contains(&key.to_lowercase()) {
                kept += &format!("{key}{}, ", sql_string(&ty.to_string()));
            }
        }
    }
    Some(format!("types => {{{kept}{advised}"))
}

/// The options of `files`, with a name for each type that was given by position.
fn with_named_types(files: &OpenFiles) -> Vec<Setting> {
    let mut options = files.options.clone();
    for option in options.iter_mut().filter(|option| option.name == "types") {
        let SettingValue::Types(given) = &mut option.value else { continue };
        for (given, column) in given.iter_mut().zip(files.source.fields()) {
            if given.name.is_empty() {
                given.name.clone_from(&column.name);
            }
        }
    }
    options
}

/// The CSV reader also finds the table in a sheet, but its advice must then name that one's reader.
fn for_reader(advice: &str, files: &OpenFiles) -> String {
    let is_a_workbook = || files.source.decisions().contains(&("format", "xlsx".to_owned()));
    match advice.contains("read_csv(") && is_a_workbook() {
        true => advice.replace("read_csv(", "read_xlsx("),
        false => advice.to_owned(),
    }
}

/// The notes of all `files`. A file that is opened in two ways has its notes once.
pub(super) fn notes_of(files: &[OpenFiles]) -> Vec<String> {
    let of_one = |file: &OpenFiles| {
        let notes = file.notes().into_iter();
        let whole =
            |note: String| with_arguments(&for_reader(&note, file), &file.paths, &file.options);
        notes.map(whole).collect::<Vec<_>>()
    };
    let mut seen = HashSet::default();
    files.iter().flat_map(of_one).filter(|note| seen.insert(note.clone())).collect()
}

/// `error`, of a statement that has opened these `files`, with its hint whole and with their notes.
pub(super) fn explained(error: Error, files: &[OpenFiles]) -> Error {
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
            let advises_types = hint.as_ref().is_some_and(|hint| hint.contains("types => {"));
            let options = if advises_types { with_named_types(file) } else { file.options.clone() };
            completed(error.with_hint(hint), &file.paths, &options)
        }
        None => error,
    };
    error.with_notes(notes_of(files))
}
