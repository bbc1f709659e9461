//! The folder of a database.
//!
//! ```text
//! work.sipql/
//!   catalog.sqlite        names, definitions, and which files have which rows
//!   data/3fa0….parquet    rows; a file is never changed
//!   readers/17            empty; each reader of epoch 17 holds a shared lock on it
//!   views/5d41…/          the state of a materialised view, which can always be made again
//! ```
//!
//! A commit that retires files ends an epoch. They are removed once no reader holds that epoch or
//! an earlier one. The system drops the locks of a process that is killed.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::durable::{create_private_folder, try_lock};
use super::immutable::ImmutableFile;
use super::target::folder_of;
use super::view_folder::{self, ViewFolder};
use crate::{Error, Result};

pub(crate) const CATALOG: &str = "catalog.sqlite";
const DATA: &str = "data";
const READERS: &str = "readers";
const VIEWS: &str = "views";

/// The start of the name of a catalog that is being made.
const DRAFT: &str = "unfinished-catalog";

pub(crate) struct DatabaseFolder {
    pub root: PathBuf,
    /// As the user wrote it.
    pub path: String,
}

/// Keeps the files of an epoch, and of later ones, for as long as it lives.
pub(crate) struct EpochLock {
    _file: Option<File>,
}

/// Makes the names in `folder` survive a power cut. Windows does that by itself.
fn sync(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned())
}

impl DatabaseFolder {
    /// Whether anything is at `path` that is, or would have to be, a database.
    pub fn is_taken(path: &str) -> bool {
        let path = Path::new(path);
        path.exists() && !(path.is_dir() && names_in(path).all(|name| name.starts_with(DRAFT)))
    }

    /// Changes nothing.
    pub fn open(path: &str) -> Result<Self> {
        let root = fs::canonicalize(path).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::file(path, "there is no such database"),
            _ => Error::file(path, cause),
        })?;
        if root.join(CATALOG).is_file() {
            return Ok(Self { root, path: path.to_owned() });
        }
        let cause = match root.is_dir() {
            true => format!("this folder is no sipql database, since it has no {CATALOG}"),
            false => "this is a file, and a sipql database is a folder".to_owned(),
        };
        Err(Error::file(path, cause).with_hint("to make one, give a path that is new".to_owned()))
    }

    /// Has `fill` write the catalog, which gets its name only once it is whole. If another process
    /// is first, that one's stays.
    pub fn create(path: &str, fill: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let root = Path::new(path);
        let create = || {
            fs::metadata(folder_of(root))?;
            create_private_folder(root)?;
            let draft = tempfile::Builder::new().prefix(DRAFT).tempfile_in(root)?.into_temp_path();
            fill(&draft)?;
            File::options().write(true).open(&draft)?.sync_all()?;
            let catalog = root.join(CATALOG);
            if let Err(failure) = draft.persist_noclobber(&catalog)
                && !catalog.exists()
            {
                return Err(failure.error);
            }
            sync(root)?;
            sync(folder_of(root))
        };
        create()
            .map_err(|cause| Error::file(path, format!("no database can be made here: {cause}")))
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.root == other.root
    }

    pub fn catalog(&self) -> PathBuf {
        self.root.join(CATALOG)
    }

    /// Whether this process can make no file here, and no other has the catalog open. SQLite can
    /// then read it only if it is told that it does not change.
    pub fn is_sealed(&self) -> bool {
        #[cfg(unix)]
        let is_writable = rustix::fs::access(&self.root, rustix::fs::Access::WRITE_OK).is_ok();
        #[cfg(not(unix))]
        let is_writable = true;
        !is_writable && !self.root.join(format!("{CATALOG}-wal")).exists()
    }

    /// A file goes by a number, so that no catalog can name one outside the folder.
    pub fn path_of(&self, number: i64) -> PathBuf {
        self.root.join(DATA).join(format!("{number:016x}.parquet"))
    }

    /// Makes the folders that a writer needs, and removes any file that is not `is_known`. Only the
    /// one writer may, before it has written a file of its own.
    pub fn prepare(&self, is_known: impl Fn(i64) -> bool) -> io::Result<()> {
        if !self.root.join(DATA).exists() {
            create_private_folder(&self.root.join(DATA))?;
            sync(&self.root)?;
        }
        for name in names_in(&self.root.join(DATA)) {
            let digits = name.strip_suffix(".parquet");
            let number = digits.and_then(|digits| i64::from_str_radix(digits, 16).ok());
            number.into_iter().filter(|&it| !is_known(it)).for_each(|it| self.remove(it));
        }
        for name in names_in(&self.root).filter(|name| name.starts_with(DRAFT)) {
            _ = fs::remove_file(self.root.join(name));
        }
        Ok(())
    }

    /// A new file, which is on the disk when this returns. Its name is so after
    /// [`sync_names`](Self::sync_names).
    pub fn write(&self, bytes: &[u8]) -> io::Result<ImmutableFile> {
        let number = (RandomState::new().hash_one(std::process::id()) >> 1) as i64;
        let path = self.path_of(number);
        let mut file = File::create_new(&path)?;
        let draft = ImmutableFile::draft(number, path, bytes);
        file.write_all(bytes)?;
        file.sync_all()?;
        Ok(draft)
    }

    pub fn sync_names(&self) -> io::Result<()> {
        sync(&self.root.join(DATA))
    }

    /// One that stays is found again by [`prepare`](Self::prepare).
    pub fn remove(&self, number: i64) {
        _ = fs::remove_file(self.path_of(number));
    }

    /// `name` must be fit for a file.
    pub fn view(&self, name: &str) -> ViewFolder {
        ViewFolder(self.root.join(VIEWS).join(name))
    }

    pub fn remove_views_but(&self, names: &[String]) {
        view_folder::remove_all_but(&self.root.join(VIEWS), names);
    }

    /// Where nothing can be written, nothing is held.
    pub fn hold(&self, epoch: i64) -> io::Result<EpochLock> {
        let folder = self.root.join(READERS);
        let path = folder.join(epoch.to_string());
        let create = |_| fs::create_dir_all(&folder).and_then(|()| File::create(&path));
        let file = File::open(&path).or_else(create).ok();
        file.iter().try_for_each(File::lock_shared)?;
        Ok(EpochLock { _file: file })
    }

    /// The earliest epoch that a reader holds, which is at most the `current` one.
    pub fn oldest_held(&self, current: i64) -> i64 {
        let folder = self.root.join(READERS);
        let is_held = |epoch: &i64| {
            let path = folder.join(epoch.to_string());
            match File::open(&path) {
                Ok(file) if try_lock(&file).unwrap_or(false) => fs::remove_file(&path).is_err(),
                Ok(_) => true,
                Err(cause) => cause.kind() != io::ErrorKind::NotFound,
            }
        };
        let epochs = names_in(&folder).filter_map(|name| name.parse().ok());
        epochs.filter(|epoch| *epoch < current).filter(is_held).min().unwrap_or(current)
    }
}
