//! The folder that PARTITION_BY or a cluster writes. It is filled under a hidden name, and takes
//! its place only when every file is complete.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::overwrite::{IsData, check_replaceable};
use super::target::{
    copy_with_start, existing_folder_of, folder_of, inherit_access, is_temporary_name, resolve,
    sync_folder,
};
use super::workspace::{Workspace, remove_abandoned};
use crate::Error;
use crate::pipeline::Run;

/// What to do about a folder that already holds something.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Existing {
    Refuse,
    /// Removes all that it held, if that is only partitions of data files.
    Replace,
    /// Replaces the files of the same names, and keeps the others.
    Merge,
}

impl Existing {
    /// The folder whose entries change when `place` is written.
    fn workplace(self, place: &Path) -> &Path {
        if self == Self::Merge { place } else { folder_of(place) }
    }
}

pub(in crate::storage) fn not_empty(folder: &str) -> io::Error {
    let hint = "OVERWRITE replaces its partitions; with PARTITION_BY, OVERWRITE_OR_IGNORE replaces \
                only files of the same names";
    io::Error::other(Error::file(folder, "the folder is not empty").with_hint(hint.to_owned()))
}

/// Dropping it removes all that was written.
pub(crate) struct StagedFolder {
    workspace: Workspace,
    staging: PathBuf,
    place: PathBuf,
    existing: Existing,
    is_data: IsData,
}

impl StagedFolder {
    pub fn create(path: &str, existing: Existing, is_data: IsData) -> io::Result<Self> {
        let refuse = |cause: &str, hint: &str| {
            Err(io::Error::other(Error::file(path, cause).with_hint(hint.to_owned())))
        };
        // Without its last slash, a link is the link and not what it leads to.
        let place = resolve(Path::new(path).components().as_path())?;
        remove_abandoned(existing_folder_of(&place)?);
        if !place.try_exists()? {
            return Self::new(place, Existing::Refuse, is_data);
        }
        if !place.is_dir() {
            return refuse(
                "this is not a folder",
                "with PARTITION_BY or on a cluster, COPY writes a folder of files",
            );
        }
        let place = place.canonicalize()?;
        remove_abandoned(&place);
        let is_empty = fs::read_dir(&place)?.next().is_none();
        let is_in_use = std::env::current_dir().is_ok_and(|current| current.starts_with(&place));
        let existing = match existing {
            // A folder that is the working one, or that a disk is mounted on, cannot be swapped.
            _ if is_empty && (is_in_use || is_mount_point(&place)) => Existing::Merge,
            Existing::Refuse if !is_empty => return Err(not_empty(path)),
            Existing::Replace if is_in_use => {
                return refuse(
                    "OVERWRITE would remove the working folder",
                    "name a folder of its own, or with PARTITION_BY use OVERWRITE_OR_IGNORE",
                );
            }
            Existing::Replace => check_replaceable(&place, is_data).map(|()| existing)?,
            other => other,
        };
        let folder = Self::new(place, existing, is_data)?;
        if cfg!(unix) && existing != Existing::Merge {
            inherit_access(&File::open(folder.path())?, &folder.place.metadata()?)?;
        }
        Ok(folder)
    }

    fn new(place: PathBuf, existing: Existing, is_data: IsData) -> io::Result<Self> {
        let workspace = Workspace::create_in(existing.workplace(&place))?;
        let staging = workspace.join("new");
        fs::create_dir(&staging)?;
        Ok(Self { workspace, staging, place, existing, is_data })
    }

    /// One inside `temp_dir`, whose files are to be sent elsewhere and not published.
    #[cfg(feature = "urls")]
    pub(in crate::storage) fn temporary(temp_dir: &Path, is_data: IsData) -> io::Result<Self> {
        remove_abandoned(temp_dir);
        let folder = Self::new(temp_dir.to_owned(), Existing::Merge, is_data)?;
        #[cfg(unix)]
        fs::set_permissions(folder.path(), std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        Ok(folder)
    }

    pub(in crate::storage) fn path(&self) -> &Path {
        &self.staging
    }

    /// Where another process is to write the file of this `name`.
    pub fn absolute_path_of(&self, name: &Path) -> io::Result<String> {
        Ok(std::path::absolute(self.path().join(name))?.display().to_string())
    }

    /// Removes the unfinished files of other processes that were killed.
    pub fn remove_drafts(&self) -> io::Result<()> {
        let entries = fs::read_dir(self.path())?.flatten();
        let mut drafts = entries.filter(|entry| is_temporary_name(&entry.file_name()));
        drafts.try_for_each(|draft| fs::remove_file(draft.path()))
    }

    /// Makes an empty file, and any folders around it. It fails if the name is taken.
    pub fn create_file(&self, name: &Path) -> io::Result<()> {
        let place = self.path().join(name);
        fs::create_dir_all(folder_of(&place))?;
        File::create_new(place).map(drop)
    }

    pub fn append_to(&self, name: &Path) -> io::Result<impl Write + use<>> {
        File::options().append(true).open(self.path().join(name)).map(BufWriter::new)
    }

    /// Puts `start` in the place of the first `old_length` bytes of a file.
    pub fn replace_start(&self, name: &Path, old_length: u64, start: &[u8]) -> io::Result<()> {
        let place = self.path().join(name);
        let draft = place.with_extension("draft");
        copy_with_start(&File::open(&place)?, old_length, start, &mut File::create(&draft)?)?;
        fs::rename(draft, place)
    }

    /// Puts `files`, which are all that it holds, in their place, unless `run` is cancelled.
    pub fn publish(mut self, files: &[PathBuf], run: &Run) -> io::Result<()> {
        self.sync(files)?;
        run.check().map_err(io::Error::other)?;
        match self.existing {
            // This fails if the folder has gained a file since it was found empty.
            Existing::Refuse => fs::rename(self.path(), &self.place)?,
            Existing::Replace => {
                check_replaceable(&self.place, self.is_data)?;
                self.swap()?
            }
            Existing::Merge => self.merge(files)?,
        }
        sync_folder(self.existing.workplace(&self.place));
        Ok(())
    }

    fn sync(&self, files: &[PathBuf]) -> io::Result<()> {
        // Each sync waits for the disk, so past a few files one for the whole disk is quicker.
        #[cfg(target_os = "linux")]
        if files.len() > 64 {
            return Ok(rustix::fs::syncfs(File::open(self.path())?)?);
        }
        for file in files {
            File::options().append(true).open(self.path().join(file))?.sync_all()?;
            file.ancestors().skip(1).for_each(|folder| sync_folder(&self.path().join(folder)));
        }
        Ok(())
    }

    /// The old content ends up in the workspace, and is removed with it.
    fn swap(&mut self) -> io::Result<()> {
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        {
            use rustix::fs::{CWD, RenameFlags, renameat_with};
            if renameat_with(CWD, self.path(), CWD, &self.place, RenameFlags::EXCHANGE).is_ok() {
                return Ok(());
            }
        }
        let old = self.workspace.join("old");
        self.workspace.set_precious(true);
        let outcome = fs::rename(&self.place, &old).and_then(|()| {
            fs::rename(self.path(), &self.place).inspect_err(|_| _ = fs::rename(&old, &self.place))
        });
        self.workspace.set_precious(outcome.is_err() && old.exists());
        outcome
    }

    /// Moves the files in one by one, and back out if any cannot be moved. To swap in a copy of the
    /// whole folder would lose what others write to it meanwhile.
    fn merge(&self, files: &[PathBuf]) -> io::Result<()> {
        let mut steps = Vec::new();
        let outcome = files.iter().try_for_each(|file| {
            self.move_in(file, &mut steps)
                .map_err(|error| io::Error::other(format!("{}: {error}", file.display())))
        });
        if outcome.is_err() {
            steps.into_iter().rev().for_each(|step| _ = step.undo());
        }
        outcome
    }

    fn move_in(&self, file: &Path, steps: &mut Vec<Step>) -> io::Result<()> {
        let place = self.place.join(file);
        let missing = place.ancestors().skip(1).take_while(|folder| !folder.exists());
        for folder in Vec::from_iter(missing).into_iter().rev() {
            fs::create_dir_all(folder)?;
            steps.push(Step::MadeFolder(folder.to_owned()));
        }
        if place.is_dir() {
            return Err(io::Error::other("this is a folder"));
        }
        let old = place.exists().then(|| self.workspace.join(&format!("old{}", steps.len())));
        if let Some(old) = &old {
            fs::hard_link(&place, old).or_else(|_| fs::copy(&place, old).map(drop))?;
        }
        fs::rename(self.path().join(file), &place)?;
        steps.push(Step::MovedFile { place, old });
        Ok(())
    }
}

/// A change that merging has made.
enum Step {
    MadeFolder(PathBuf),
    MovedFile { place: PathBuf, old: Option<PathBuf> },
}

impl Step {
    fn undo(self) -> io::Result<()> {
        match self {
            Self::MadeFolder(folder) => fs::remove_dir(folder),
            Self::MovedFile { place, old: Some(old) } => fs::rename(old, place),
            Self::MovedFile { place, old: None } => fs::remove_file(place),
        }
    }
}

#[cfg(unix)]
fn is_mount_point(folder: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let device = |path: &Path| path.metadata().ok().map(|found| found.dev());
    device(folder) != device(folder_of(folder))
}

#[cfg(not(unix))]
fn is_mount_point(_: &Path) -> bool {
    false
}
