//! Finds the objects that a pattern matches.
//!
//! A bucket has keys and no folders, and lists those with some prefix a page at a time: either all
//! of them, or only as far as the next slash. The first takes fewer requests, and the second lets a
//! pattern such as `year=202[34]/*/*.csv` pass over whole partitions.

use std::sync::Arc;

use foldhash::HashSet;
use object_store::ObjectMeta;
use object_store::list::PaginatedListOptions;

use super::address::BucketPath;
use super::failure::Attempt;
use super::file::RemoteFile;
use super::network::{Found, Network};
use super::tasks::finish;
use crate::pipeline::Run;
use crate::storage::FileKind;
use crate::storage::store::Store;
use crate::storage::url::within;
use crate::storage::wildcards::{Part, PathPattern, is_wild, sort_by_names};
use crate::{Error, Result};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Question {
    pub folder: String,
    /// Only the names that start so.
    pub name_start: String,
    /// Whether it goes on into subfolders.
    pub is_deep: bool,
}

/// Each is a URL.
#[derive(Default)]
pub(super) struct Listing {
    pub files: Vec<String>,
    pub folders: Vec<String>,
}

impl Question {
    pub fn of_all(folder: &str, is_deep: bool) -> Self {
        let folder = folder.trim_end_matches('/').to_owned();
        Self { folder, name_start: String::new(), is_deep }
    }

    fn of_names(folder: &str, part: &Part) -> Self {
        let name_start = match part {
            Part::Name(name) => name,
            Part::Wild(pattern) => {
                pattern.as_str().split(['*', '?', '[']).next().unwrap_or_default()
            }
            Part::Descent => "",
        };
        Self { name_start: name_start.to_owned(), ..Self::of_all(folder, false) }
    }
}

/// Whether some of the folders that one finds at this place of a pattern may not match it.
fn is_selective(part: &Part) -> bool {
    match part {
        Part::Name(_) => true,
        Part::Wild(pattern) => {
            let text = pattern.as_str();
            text != "*" && text.strip_suffix("=*").is_none_or(is_wild)
        }
        Part::Descent => false,
    }
}

impl Network {
    pub(super) fn listing(&self, question: &Question) -> Attempt<Arc<Listing>> {
        let memory = self.memory.lock();
        let shallow = memory.listings.get(&Question { is_deep: false, ..question.clone() });
        let has_it_all = |shallow: &&Arc<Listing>| shallow.folders.is_empty();
        if let Some(known) = memory.listings.get(question).or(shallow.filter(has_it_all)) {
            return Ok(known.clone());
        }
        drop(memory);
        let listing = Arc::new(self.list_anew(question)?);
        self.memory.lock().listings.insert(question.clone(), listing.clone());
        Ok(listing)
    }

    fn list_anew(&self, question: &Question) -> Attempt<Listing> {
        let place = BucketPath::parse(&question.folder)?;
        let bucket = self.bucket_of(&question.folder)?;
        let prefix = within(place.key, &question.name_start);
        let mut objects = Vec::new();
        let mut folders = Vec::new();
        let delimiter = (!question.is_deep).then_some("/".into());
        let mut options = PaginatedListOptions { delimiter, ..PaginatedListOptions::default() };
        loop {
            let page = finish(bucket.clone().page(prefix.clone(), options.clone()), self.cancel())?;
            objects.extend(page.result.objects);
            let prefixes = page.result.common_prefixes.into_iter();
            folders.extend(prefixes.map(|key| within(place.root, key.as_ref())));
            options.page_token = page.page_token;
            if options.page_token.is_none() {
                break;
            }
        }
        drop_folder_markers(&mut objects, place.key);
        let mut memory = self.memory.lock();
        let mut files = Vec::new();
        for folder in &folders {
            memory.found.insert(folder.clone(), Ok(Found::Folder));
        }
        for meta in objects {
            let url = files.push_mut(within(place.root, meta.location.as_ref()));
            let file = RemoteFile::in_bucket(url, bucket.clone(), meta);
            memory.found.insert(url.clone(), Ok(Found::File(file.into())));
        }
        Ok(Listing { files, folders })
    }

    /// Whether any key starts with that of `folder` and a slash.
    pub(super) fn has_anything_in(&self, folder: &str) -> Attempt<bool> {
        let prefix = within(BucketPath::parse(folder)?.key, "");
        let bucket = self.bucket_of(folder)?;
        let mut options = PaginatedListOptions { max_keys: Some(1), ..Default::default() };
        loop {
            let page = finish(bucket.clone().page(prefix.clone(), options.clone()), self.cancel())?;
            // A page may be empty and yet not the last.
            if !page.result.objects.is_empty() || page.page_token.is_none() {
                return Ok(!page.result.objects.is_empty());
            }
            options.page_token = page.page_token;
        }
    }

    pub(super) fn files_matching(&self, path: &str, run: &Run) -> Result<Vec<String>> {
        let is_a_folder =
            !is_wild(path) || self.stat(path).is_ok_and(|it| it.kind == FileKind::Folder);
        let first_wildcard = path.find(['*', '?', '[']).filter(|_| !is_a_folder);
        let end_of_root = first_wildcard.and_then(|at| path[..at].rfind('/')).unwrap_or(path.len());
        let (root, pattern) = path.split_at(end_of_root);
        let root = root.trim_end_matches('/');
        let pattern = PathPattern::new(pattern).map_err(|error| Error::file(path, error.msg))?;
        let list_each = |questions: Vec<Question>| {
            let list =
                |question| self.listing(&question).map_err(|it| self.unreadable(path, &it.into()));
            run.for_waiting().map_in_parallel(questions, list)
        };

        let mut folders = vec![root.to_owned()];
        let mut parts = pattern.parts.as_slice();
        while let [part, rest @ ..] = parts {
            let of_folders = parts[..parts.len() - 1].iter();
            if !of_folders.take_while(|part| !matches!(part, Part::Descent)).any(is_selective) {
                break;
            }
            let listings =
                list_each(folders.iter().map(|it| Question::of_names(it, part)).collect())?;
            let found = listings.iter().flat_map(|listing| &listing.folders);
            let matches = |url: &&String| part.matches(url.rsplit('/').next().unwrap_or_default());
            folders = found.filter(matches).cloned().collect();
            parts = rest;
        }
        let question = |folder: &String| match parts {
            [last] => Question::of_names(folder, last),
            _ => Question::of_all(folder, true),
        };
        let listings = list_each(folders.iter().map(question).collect())?;
        let found = listings.iter().flat_map(|listing| &listing.files);
        let matches =
            |url: &&String| url.get(root.len() + 1..).is_some_and(|it| pattern.matches(it));
        let mut files = Vec::from_iter(found.filter(matches).cloned());
        sort_by_names(&mut files);
        Ok(files)
    }
}

/// Consoles and Hadoop stand for a folder by an empty object whose key ends with a slash. The
/// library drops that slash, so such an object would pass for an empty file.
fn drop_folder_markers(objects: &mut Vec<ObjectMeta>, listed_folder: &str) {
    let mut folders = HashSet::from_iter([listed_folder.to_owned()]);
    for key in objects.iter().map(|meta| meta.location.as_ref()) {
        let ancestors = key.rmatch_indices('/').map(|(at, _)| &key[..at]);
        for ancestor in ancestors {
            if !folders.insert(ancestor.to_owned()) {
                break;
            }
        }
    }
    objects.retain(|meta| {
        let has_an_extension = meta.location.extension().is_some();
        meta.size > 0 || has_an_extension && !folders.contains(meta.location.as_ref())
    });
}
