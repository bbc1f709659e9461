//! Columns that look renamed: one file lacks a column, and has another in its place.
//!
//! Matching by name would give half of such a column's values under each name, and NULL for the
//! rest. A column that was merely added is NULL in the older files, and rightly so.

use std::hash::Hash;

use foldhash::HashSet;

use super::{FileSet, Member, Supply};
use crate::io::NestedField;
use crate::plan::ScanRequest;
use crate::{Error, Result};

impl FileSet {
    /// Fails if `request` uses such a column, unless the user has said how to match the files.
    pub(super) fn refuse_renamed(&self, request: &ScanRequest) -> Result<()> {
        if self.options.union_by_name.is_some() || self.members.len() < 2 {
            return Ok(());
        }
        let is_read = |member: &&Member| !self.is_pruned_by_folders(member, request);
        let members = Vec::from_iter(self.members.iter().filter(is_read));
        let layouts = distinct(&members, |member| self.presence_in(member));
        for &column in request.columns.iter().filter(|&&column| column < self.own_columns) {
            self.refuse_renamed_column(column, &layouts)?;
            self.refuse_renamed_field(column, &members)?;
        }
        Ok(())
    }

    fn refuse_renamed_column(
        &self,
        column: usize,
        layouts: &[(Vec<Option<bool>>, &Member)],
    ) -> Result<()> {
        let with = |is_there| layouts.iter().filter(move |(has, _)| has[column] == Some(is_there));
        for (lacks, lacking) in with(false) {
            for (has, having) in with(true) {
                let is_instead =
                    |&other: &usize| lacks[other] == Some(true) && has[other] == Some(false);
                if let Some(other) = (0..self.own_columns).find(is_instead) {
                    let name = &self.fields[column].name;
                    return Err(lacking.renamed(name, &self.fields[other].name, having));
                }
            }
        }
        Ok(())
    }

    /// The same for the fields of the structs in a column.
    fn refuse_renamed_field(&self, column: usize, members: &[&Member]) -> Result<()> {
        let layouts = distinct(members, |member| match member.supplies[column] {
            Supply::Column(own) => member.source.nested_fields(own),
            _ => Vec::new(),
        });
        let dotted = |field: &NestedField| {
            format!("{}{}.{}", self.fields[column].name, field.parent, field.name)
        };
        for (place, (has, having)) in layouts.iter().enumerate() {
            for (lacks, lacking) in &layouts[place + 1..] {
                let others = only_in(lacks, has);
                for field in only_in(has, lacks) {
                    if let Some(other) = others.iter().find(|other| other.parent == field.parent) {
                        return Err(lacking.renamed(&dotted(field), &dotted(other), having));
                    }
                }
            }
        }
        Ok(())
    }

    /// For each column of the files, whether `member` has it, or `None` if only some rows do.
    fn presence_in(&self, member: &Member) -> Vec<Option<bool>> {
        let presence = |supply: &Supply| match supply {
            Supply::Column(own) => {
                member.source.as_inferred().map_or(Some(true), |it| it.has_column(*own))
            }
            Supply::Constant(_) => Some(true),
            Supply::Missing => Some(false),
        };
        member.supplies[..self.own_columns].iter().map(presence).collect()
    }
}

/// Each different layout of `members`, with the first that has it. Most files have the same as some
/// other.
fn distinct<'a, Layout: Clone + Eq + Hash>(
    members: &[&'a Member],
    layout_of: impl Fn(&Member) -> Layout,
) -> Vec<(Layout, &'a Member)> {
    let mut seen = HashSet::default();
    let layouts = members.iter().map(|&member| (layout_of(member), member));
    layouts.filter(|(layout, _)| seen.insert(layout.clone())).collect()
}

/// The fields that one file always has, and the `other` never.
pub(in crate::io) fn only_in<'a>(
    own: &'a [NestedField],
    other: &[NestedField],
) -> Vec<&'a NestedField> {
    let key = |field: &NestedField| format!("{}.{}", field.parent, field.name).to_lowercase();
    let others: HashSet<String> = other.iter().map(key).collect();
    own.iter().filter(|field| field.is_always_there && !others.contains(&key(field))).collect()
}

impl Member {
    fn renamed(&self, name: &str, own_name: &str, having: &Self) -> Error {
        let format = self.source.decisions().into_iter().find(|(name, _)| *name == "format");
        let format = format.map_or("parquet".to_owned(), |(_, format)| format);
        let old = Spelling { path: &having.path, name };
        renamed(old, Spelling { path: &self.path, name: own_name }, &format)
    }
}

/// What a file calls a column.
pub(in crate::io) struct Spelling<'a> {
    pub path: &'a str,
    pub name: &'a str,
}

/// The error for a file in `format` that has a `new` name in the place of an `old` one.
pub(in crate::io) fn renamed(old: Spelling, new: Spelling, format: &str) -> Error {
    let cause = format!(
        "it has `{}` where {} has `{}`, so the column may have been renamed",
        new.name, old.path, old.name
    );
    Error::file(new.path, cause).with_hint(format!(
        "read_{format}(…, union_by_name => true) keeps both, each NULL where a file lacks it; \
         coalesce then makes one column of them"
    ))
}
