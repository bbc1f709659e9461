//! A remote folder of partitions, of which only those that a query needs are listed and opened.
//!
//! ```text
//! FROM 's3://logs/app/' WHERE year = 2024     lists  app/  app/year=2024/  and one other branch
//! ```
//!
//! The filters are known only once the table has columns. So it starts as one file of its last
//! partition. A plan then tells which partitions may have its rows, their files join the set, and
//! the statement is planned again, until it needs no more. Such a set has no exact statistics.

use std::sync::Arc;

use foldhash::HashSet;

use super::folders::{Partition, partitions_of};
use super::summaries::Opening;
use super::{FileSet, OpenFiles, Options, check_declared, check_listed, open_each};
use crate::Result;
use crate::data::same_name;
use crate::io::{ReadContext, Reader};
use crate::plan::{ScanRequest, Setting};
use crate::storage::wildcards::{Part, is_bookkeeping, is_wild};
use crate::storage::{FileKind, Storage, is_url, is_web_url, list, within};

/// A folder, and what of the user's pattern lies below it.
struct Branch {
    folder: String,
    /// Between the slashes. With none, it stands for all that the folder holds.
    parts: Vec<String>,
}

impl Branch {
    fn root_of(path: &str) -> Self {
        let names = Vec::from_iter(path.trim_end_matches('/').split('/'));
        let (folder, parts) = names.split_at(names.iter().take_while(|it| !is_wild(it)).count());
        Self { folder: folder.join("/"), parts: parts.iter().map(|it| it.to_string()).collect() }
    }

    fn partitions(&self) -> Vec<Partition> {
        partitions_of(&within(&self.folder, "file"))
    }

    fn files(&self, context: ReadContext) -> Result<Vec<String>> {
        let pattern = within(&self.folder, &self.parts.join("/"));
        if !self.parts.is_empty() && !is_wild(&pattern) {
            return match context.storage.stat(&pattern) {
                Ok(found) => Ok(Vec::from_iter((found.kind == FileKind::File).then_some(pattern))),
                Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(Vec::new()),
                Err(cause) => Err(context.storage.unreadable(&pattern, &cause)),
            };
        }
        context.storage.store_of(&pattern).list(&pattern, context.run)
    }

    /// The branches that have all its files between them, if each is a `key=value` folder.
    fn children(&self, storage: &Storage) -> Option<Vec<Self>> {
        let (part, rest) = match self.parts.as_slice() {
            [] => (Part::Descent, &[][..]),
            all @ [first, ..] if first == "**" => (Part::Descent, all),
            [_] => return None,
            [first, rest @ ..] => (Part::new(first).ok()?, rest),
        };
        let mut names = storage.store_of(&self.folder).names_in(&self.folder).ok()?;
        names.retain(|name| part.matches(name) && !is_bookkeeping(name));
        names.sort();
        // In `**/x=1/*.csv`, the folder may itself be what follows the descent.
        if matches!(part, Part::Descent) && rest.len() > 2 {
            return None;
        }
        let child = |name: &String| {
            let folder = within(&self.folder, name);
            let is_a_partition = name.find('=').is_some_and(|at| at > 0) && !is_wild(name);
            (is_a_partition && storage.has(&folder, FileKind::Folder))
                .then(|| Self { folder, parts: rest.to_vec() })
        };
        names.iter().map(child).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
    }
}

/// The start of such a set, or `None` if `paths` are to be listed whole.
pub(super) fn open(
    paths: &[String],
    reader: Option<Reader>,
    own: &Options,
    options: &[Setting],
    context: ReadContext,
) -> Result<Option<FileSet>> {
    let [path] = paths else { return Ok(None) };
    // A view must know of every file.
    let needs_all = context.tracking.is_some() || own.hive_partitioning == Some(false);
    if !is_url(path) || is_web_url(path) || needs_all {
        return Ok(None);
    }
    let mut branch = Branch::root_of(path);
    let mut seen = Vec::new();
    while let Some(mut children) = branch.children(context.storage) {
        seen.extend(children.iter().filter_map(|child| child.partitions().pop()));
        branch = children.pop().unwrap_or(branch);
    }
    let partitions = branch.partitions();
    let keys = HashSet::from_iter(partitions.iter().map(|it| it.key.to_ascii_lowercase()));
    // Of two folders with one key only the inner counts, so the outer rules nothing out.
    if seen.is_empty() || keys.len() < partitions.len() {
        return Ok(None);
    }
    let sample = Vec::from_iter(branch.files(context)?.pop());
    check_listed(context.storage, paths, &sample, context.run)?;
    // It is one of several, though it may be of no partition that the query needs.
    let opening = Opening { reader, options, count: 2, context };
    let Some(members) = open_each(&sample, opening).ok().filter(|it| !it.is_empty()) else {
        return Ok(None);
    };
    let own = Options { seen_folders: Some(seen.into()), has_only_a_sample: true, ..own.clone() };
    FileSet::new(members, own, context.environment, context.tracking.is_some()).map(Some)
}

impl FileSet {
    pub(super) fn is_partly_listed(&self) -> bool {
        self.options.seen_folders.is_some()
    }

    fn column_of(&self, folder: &Partition) -> Option<usize> {
        self.fields.iter().position(|field| same_name(&field.name, &folder.key))
    }

    fn may_have_rows(&self, branch: &Branch, request: &ScanRequest) -> bool {
        let folders = branch.partitions();
        !request.rules_out(|column| {
            let folder = folders.iter().find(|folder| self.column_of(folder) == Some(column))?;
            Some(self.constant(folder.value_as(&self.fields[column].ty), column).ok()?.array)
        })
    }

    /// Whether a filter is on a key of the folders below `branch`.
    fn may_rule_out_below(&self, branch: &Branch, request: &ScanRequest) -> bool {
        let above = Vec::from_iter(branch.partitions().iter().map(|it| self.column_of(it)));
        let keys = partitions_of(&self.members[0].path);
        let below = keys.iter().map(|key| self.column_of(key)).filter(|key| !above.contains(key));
        let places = request.filters.iter().flat_map(|filter| &filter.inputs);
        below.flatten().any(|key| places.clone().any(|&place| request.columns[place] == key))
    }

    /// The files that may have rows for any of `requests`. It adds to the folders that are `seen`.
    fn files_for(
        &self,
        path: &str,
        requests: &[ScanRequest],
        seen: &mut HashSet<Partition>,
        context: ReadContext,
    ) -> Result<Vec<String>> {
        let run = context.run.for_waiting();
        let mut branches = vec![Branch::root_of(path)];
        let mut leaves = Vec::new();
        while !branches.is_empty() {
            let expand = |branch: Branch| {
                let is_worth_it = requests.iter().all(|it| self.may_rule_out_below(&branch, it));
                Ok((is_worth_it.then(|| branch.children(context.storage)).flatten(), branch))
            };
            for (children, branch) in run.map_in_parallel(std::mem::take(&mut branches), expand)? {
                match children {
                    Some(children) => branches.extend(children),
                    None => leaves.push(branch),
                }
            }
            seen.extend(branches.iter().filter_map(|branch| branch.partitions().pop()));
            branches.retain(|branch| requests.iter().any(|it| self.may_have_rows(branch, it)));
        }
        Ok(run.map_in_parallel(leaves, |leaf| leaf.files(context))?.concat())
    }
}

impl OpenFiles {
    pub fn is_partly_listed(&self) -> bool {
        self.as_set().is_some_and(FileSet::is_partly_listed)
    }

    /// Takes in the files that the scans with these `requests` need, or with `None` all files.
    /// Returns whether there is a new `source`.
    pub fn list_partitions(
        &mut self,
        requests: Option<&[ScanRequest]>,
        context: ReadContext,
    ) -> Result<bool> {
        let is_scanned = requests.is_none_or(|requests| !requests.is_empty());
        let Some(set) = self.as_set().filter(|_| is_scanned) else { return Ok(false) };
        let context = ReadContext { storage: &self.storage, ..context };
        let root = Branch::root_of(&self.paths[0]);
        let narrows = |all: &&[ScanRequest]| all.iter().all(|it| set.may_rule_out_below(&root, it));
        let mut own = set.options.clone();
        let known_folders = own.seen_folders.take().unwrap_or_default();
        let mut seen = HashSet::from_iter(known_folders.iter().cloned());
        let count_before = seen.len();
        let mut files = match requests.filter(narrows) {
            Some(requests) => {
                let files = set.files_for(&self.paths[0], requests, &mut seen, context)?;
                own.seen_folders = Some(seen.iter().cloned().collect());
                files
            }
            None => list(context.storage, &self.paths, context.run)?,
        };
        // A file that no query needs must not tell how the others are read, as by its dates.
        let drops_sample =
            own.has_only_a_sample && !files.is_empty() && !files.contains(&set.members[0].path);
        own.has_only_a_sample &= files.is_empty();
        let kept = if drops_sample { &[][..] } else { &set.members };
        let known = HashSet::from_iter(kept.iter().map(|member| &member.path));
        files.retain(|path| !known.contains(path));
        check_listed(context.storage, &self.paths, &files, context.run)?;
        let (_, options) = crate::io::follow::is_asked_for(&self.options)?;
        let (_, options) = Options::split(&options)?;
        let count = known.len() + files.len();
        let mut members =
            open_each(&files, Opening { reader: self.reader, options: &options, count, context })?;
        let is_the_same = own.has_only_a_sample == set.options.has_only_a_sample;
        if is_the_same
            && members.is_empty()
            && own.seen_folders.is_some()
            && seen.len() == count_before
        {
            return check_declared(&options, &set.fields).map(|()| false);
        }
        members.extend(kept.iter().map(|it| (it.path.clone(), it.source.clone())));
        members.sort_by(|(a, _), (b, _)| a.split('/').cmp(b.split('/')));
        let set = FileSet::new(members, own, set.environment, set.is_tracked)?;
        if !set.is_partly_listed() {
            check_declared(&options, &set.fields)?;
        }
        self.checked = Arc::new(set);
        self.source = self.checked.clone();
        self.forget_scans();
        Ok(true)
    }
}
