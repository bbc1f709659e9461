//! The parts of file paths.
//!
//! A last argument may name the separator: 'forward_slash', 'backslash', 'system', or by default
//! 'both_slash'.

use arrow::array::ArrayRef;

use super::build::{cut_rows, map_parts, write_rows};
use crate::data::Type::{self, Boolean, Varchar};
use crate::error::quoted;
use crate::functions::scalar::Scalars;
use crate::functions::scalar::operands::{all_become, uniform};
use crate::functions::{Call, Kernel};
use crate::{Error, Result};

pub(super) fn register(functions: &mut Scalars) {
    let mut add = |name, doc, returns: Type, kernel: Kernel| {
        let function = functions.add(name, doc).form([Varchar], returns.clone(), kernel);
        function.form([Varchar, Varchar], returns, kernel);
    };
    add("parse_path", "The directories and file name of a path.", Type::list(Varchar), components);
    add("parse_dirname", "The top directory of a path.", Varchar, top_directory);
    add("parse_dirpath", "A path without its last part.", Varchar, parent);
    add(
        "parse_filename",
        "The last part of a path; `true` drops its extension.",
        Varchar,
        file_name,
    );
    functions.extend("parse_filename").form([Varchar, Boolean], Varchar, file_name).form(
        [Varchar, Boolean, Varchar],
        Varchar,
        file_name,
    );
    functions.add("path_join", "The paths one after the other, without any `.` or `..`.").generic(
        "(VARCHAR, ...) -> VARCHAR",
        |operands| {
            let fits = !operands.is_empty() && all_become(operands, &Varchar);
            Ok(fits.then(|| uniform(operands.len(), Varchar)))
        },
        |call| {
            write_rows(call.rows, call.nulls(), |row, out| {
                let paths = call.args.iter().filter_map(|arg| arg.get::<&str>(row));
                out.push_str(&joined(paths)?);
                Ok(())
            })
        },
    );
}

/// A path that has a root can follow only its own start.
fn joined<'a>(paths: impl Iterator<Item = &'a str>) -> Result<String> {
    let mut root = "";
    let mut names = Vec::new();
    let mut ends_in_a_slash = false;
    for (place, path) in paths.enumerate() {
        let own_root = root_of(path);
        let own_names = path[own_root.len()..].split('/').filter(|name| !matches!(*name, "" | "."));
        if !own_root.is_empty() {
            let goes_on =
                own_root == root && own_names.clone().take(names.len()).eq(names.drain(..));
            if place > 0 && !goes_on {
                let cause = format!("{} is absolute, and cannot follow another path", quoted(path));
                return Err(Error::value(cause));
            }
            root = own_root;
        }
        for name in own_names {
            match name {
                ".." if names.pop_if(|last| *last != "..").is_some() || !root.is_empty() => {}
                _ => names.push(name),
            }
        }
        ends_in_a_slash = path.ends_with('/');
    }
    let gap = if root.ends_with('/') || root.is_empty() { "" } else { "/" };
    let end = if ends_in_a_slash && !names.is_empty() { "/" } else { "" };
    let path = [root, gap, &names.join("/"), end].concat();
    Ok(if path.is_empty() { ".".to_owned() } else { path })
}

/// The scheme and the host of a URL, a leading slash, or nothing.
fn root_of(path: &str) -> &str {
    match path.split_once("://").filter(|(scheme, _)| !scheme.contains('/')) {
        Some((_, rest)) => &path[..path.len() - rest.len() + rest.find('/').unwrap_or(rest.len())],
        None => &path[..usize::from(path.starts_with('/'))],
    }
}

fn separators(call: &Call, row: usize) -> &'static [char] {
    let last = call.args.len() - 1;
    let is_given = last > 0 && call.types[last] == Varchar;
    match is_given.then(|| call.args[last].get::<&str>(row)).flatten() {
        Some("forward_slash") => &['/'],
        Some("backslash") => &['\\'],
        Some("system") => &[std::path::MAIN_SEPARATOR],
        _ => &['/', '\\'],
    }
}

/// A NULL option means its default, so only a NULL path gives NULL.
fn cut_paths<'a>(
    call: &Call<'a>,
    cut: impl Fn(usize, &'a str, &[char]) -> &'a str,
) -> Result<ArrayRef> {
    cut_rows(call, call.args[0].nulls(call.rows), |row, path| {
        Ok(cut(row, path, separators(call, row)))
    })
}

/// A leading separator is the root, and counts as a directory.
fn components(call: &Call) -> Result<ArrayRef> {
    map_parts(call, call.args[0].nulls(call.rows), |row, path, parts| {
        let separators = separators(call, row);
        if path.starts_with(separators) {
            parts.push(&path[..1]);
        }
        let mut names = path.split(separators).filter(|name| !name.is_empty());
        names.try_for_each(|name| parts.push_element(Some(name)))
    })
}

fn top_directory(call: &Call) -> Result<ArrayRef> {
    cut_paths(call, |_, path, separators| {
        path.find(separators).map_or("", |end| &path[..end.max(1)])
    })
}

fn parent(call: &Call) -> Result<ArrayRef> {
    cut_paths(call, |_, path, separators| match path.rfind(separators) {
        Some(_) if path.len() == 1 => path,
        end => &path[..end.unwrap_or(0)],
    })
}

fn file_name(call: &Call) -> Result<ArrayRef> {
    let has_flag = call.types.get(1) == Some(&Boolean);
    cut_paths(call, |row, path, separators| {
        let name = path.rsplit(separators).next().unwrap_or(path);
        let drops_extension = has_flag && call.args[1].get(row) == Some(true);
        name.rsplit_once('.').filter(|_| drops_extension).map_or(name, |(stem, _)| stem)
    })
}
