//! The files beside those that are followed, among which a rotated one may be.

use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::ledger::Entry;
use super::lineage::earlier_names;
use crate::io::follow::reading::Reading;
use crate::storage::{FileKind, Version};

#[derive(Clone)]
pub(super) struct Found {
    pub path: String,
    pub version: Version,
}

/// Each folder is listed once, however many of its files have gone.
#[derive(Default)]
pub(super) struct Neighbours {
    /// The paths that are followed, which are no neighbours.
    pub listed: HashSet<String>,
    folders: HashMap<String, Folder>,
}

#[derive(Default)]
struct Folder {
    by_inode: HashMap<(u64, u64), Found>,
    by_earlier_name: HashMap<String, Vec<Found>>,
}

impl Neighbours {
    pub fn of(listed: HashSet<String>) -> Self {
        Self { listed, folders: HashMap::default() }
    }

    fn folder_of(&mut self, path: &str, reading: &Reading) -> &Folder {
        let folder = Path::new(path).parent().and_then(Path::to_str).unwrap_or_default();
        self.folders.entry(folder.to_owned()).or_insert_with(|| {
            let mut all = Folder::default();
            for name in reading.storage.store_of(path).names_in(folder).unwrap_or_default() {
                let path = Path::new(folder).join(name).to_string_lossy().into_owned();
                let stat = (!self.listed.contains(&path)).then(|| reading.storage.stat(&path).ok());
                let Some(stat) = stat.flatten().filter(|it| it.kind == FileKind::File) else {
                    continue;
                };
                let identity = stat.version.identity;
                let found = Found { path, version: stat.version };
                for name in earlier_names(&found.path) {
                    all.by_earlier_name.entry(name).or_default().push(found.clone());
                }
                all.by_inode.insert((identity.device, identity.inode), found);
            }
            all
        })
    }

    /// The path of the neighbour of `path` that has this device and inode.
    pub fn with_inode(
        &mut self,
        path: &str,
        inode: (u64, u64),
        reading: &Reading,
    ) -> Option<String> {
        Some(self.folder_of(path, reading).by_inode.get(&inode)?.path.clone())
    }

    /// The very file of `entry`, under whatever name.
    pub fn renamed(&mut self, entry: &Entry, reading: &Reading) -> Option<Found> {
        let identity = entry.version.identity;
        let folder = self.folder_of(&entry.path, reading);
        let found = folder.by_inode.get(&(identity.device, identity.inode))?;
        (found.version.identity == identity).then(|| found.clone())
    }

    /// Those whose names may have been made from `path`.
    pub fn named_after(&mut self, path: &str, reading: &Reading) -> Vec<Found> {
        self.folder_of(path, reading).by_earlier_name.get(path).cloned().unwrap_or_default()
    }

    pub fn has_parts_of(&mut self, path: &str, reading: &Reading) -> bool {
        self.folder_of(path, reading).by_earlier_name.contains_key(path)
    }

    /// Those whose names say that they may be copies of the file of `entry`.
    pub fn namesakes(&mut self, entry: &Entry, reading: &Reading) -> Vec<Found> {
        let folder = self.folder_of(&entry.path, reading);
        let by_name = entry.names().filter_map(|name| folder.by_earlier_name.get(name));
        let mut found = Vec::from_iter(by_name.flatten().cloned());
        found.sort_by(|a, b| a.path.cmp(&b.path));
        found.dedup_by(|a, b| a.path == b.path);
        found
    }
}
