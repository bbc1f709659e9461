//! The file that COPY writes. It is made beside its place, synced, and then renamed into it, so the
//! path holds the whole old file or the whole new one, whatever happens.
//!
//! On Linux the new file has no name until then. Where it must have one, the next write beside it
//! removes what a kill has left.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use super::appended::refuse_if_held;
use super::workspace::remove_abandoned;
use crate::pipeline::Run;
use crate::plan::STDOUT;
use crate::storage::store::Upload;
use crate::storage::terminal::Escaping;

/// As many symbolic links in a row as Linux follows.
const MOST_LINKS: usize = 40;

const TEMPORARY_PREFIX: &str = ".sipql-";
const TEMPORARY_SUFFIX: &str = ".tmp";

pub(super) enum Target {
    /// A pipe, a device or an inherited descriptor, which a rename would cut off from its reader.
    InPlace(BufWriter<Box<dyn Write + Send>>),
    Staged {
        file: BufWriter<File>,
        name: Option<TempPath>,
        place: PathBuf,
    },
}

pub(crate) fn is_written_in_place(path: &str) -> bool {
    path == STDOUT
        || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
        || resolve(Path::new(path)).is_ok_and(|place| is_descriptor(&place))
}

fn is_descriptor(path: &Path) -> bool {
    path.starts_with("/dev/fd") || path.starts_with("/proc") && folder_of(path).ends_with("fd")
}

/// Where the symbolic links at `path` lead, even if nothing is there yet.
pub(super) fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut place = path.to_owned();
    for _ in 0..MOST_LINKS {
        if is_descriptor(&place) || !place.is_symlink() {
            return Ok(place);
        }
        place = folder_of(&place).join(fs::read_link(&place)?);
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The folder that is to hold `path`, which must exist.
pub(super) fn existing_folder_of(path: &Path) -> io::Result<&Path> {
    let folder = folder_of(path);
    match folder.try_exists()? {
        true => Ok(folder),
        false => Err(io::Error::other(format!("there is no folder '{}'", folder.display()))),
    }
}

/// Makes names that are hidden, and that no pattern for data files matches.
pub(super) fn temporary_names() -> Builder<'static, 'static> {
    let mut names = Builder::new();
    names.prefix(TEMPORARY_PREFIX).suffix(TEMPORARY_SUFFIX);
    names
}

pub(super) fn is_temporary_name(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    name.starts_with(TEMPORARY_PREFIX) && name.ends_with(TEMPORARY_SUFFIX)
}

/// Makes a rename in `folder` last. Not every system can, and by now the rename has succeeded.
pub(super) fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

fn guarded(out: impl Write + IsTerminal + Send + 'static) -> Box<dyn Write + Send> {
    if out.is_terminal() { Box::new(Escaping(out)) } else { Box::new(out) }
}

impl Target {
    pub fn open(path: &str) -> io::Result<Self> {
        if is_written_in_place(path) {
            let out = match path {
                STDOUT => guarded(io::stdout()),
                "/dev/stderr" => guarded(io::stderr()),
                _ => guarded(File::options().append(true).open(path)?),
            };
            return Ok(Self::InPlace(BufWriter::new(out)));
        }
        let place = resolve(Path::new(path))?;
        if place.is_dir() || path.ends_with(std::path::is_separator) {
            return Err(io::Error::other("this is a folder, which only PARTITION_BY writes"));
        }
        Self::staged(place)
    }

    fn staged(place: PathBuf) -> io::Result<Self> {
        // A rename would also replace a file that its permissions protect.
        let old = match File::options().write(true).open(&place) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            opened => Some(refuse_if_held(opened?)?.metadata()?),
        };
        let folder = existing_folder_of(&place)?;
        remove_abandoned(folder);
        let (file, name) = create_in(folder)?;
        if let Some(old) = old {
            inherit_access(&file, &old)?;
        }
        Ok(Self::Staged { file: BufWriter::new(file), name, place })
    }

    fn out(&mut self) -> &mut dyn Write {
        match self {
            Self::InPlace(out) => out,
            Self::Staged { file, .. } => file,
        }
    }
}

impl Upload for Target {
    fn is_in_place(&self) -> bool {
        matches!(self, Self::InPlace(_))
    }

    fn replace_start(&mut self, old_length: u64, start: &[u8]) -> io::Result<()> {
        self.flush()?;
        let Self::Staged { file, place, .. } = self else {
            return Err(io::Error::other("its start has been read already"));
        };
        let mut again = Self::staged(place.clone())?;
        copy_with_start(file.get_ref(), old_length, start, &mut again)?;
        *self = again;
        Ok(())
    }

    fn publish(mut self: Box<Self>, run: &Run) -> io::Result<()> {
        self.flush()?;
        let Self::Staged { file, name, place } = *self else { return Ok(()) };
        file.get_ref().sync_all()?;
        run.check().map_err(io::Error::other)?;
        let folder = folder_of(&place);
        name.map_or_else(|| nameless::link(file.get_ref(), folder), Ok)?.persist(&place)?;
        sync_folder(folder);
        Ok(())
    }
}

/// Writes `start` to `out`, and then all of `old` but its first `old_length` bytes.
pub(in crate::storage) fn copy_with_start(
    mut old: &File,
    old_length: u64,
    start: &[u8],
    out: &mut impl Write,
) -> io::Result<()> {
    old.seek(SeekFrom::Start(old_length))?;
    out.write_all(start)?;
    io::copy(&mut old, out).map(drop)
}

impl Write for Target {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out().flush()
    }
}

/// A file with the permissions of any new one, and its name if it needs one.
fn create_in(folder: &Path) -> io::Result<(File, Option<TempPath>)> {
    if let Some(file) = nameless::create(folder) {
        hold(&file);
        return Ok((file, None));
    }
    let create = |path: &Path| {
        let file = File::create_new(path)?;
        hold(&file);
        // If another process has just taken it for abandoned, another name is tried.
        if path.exists() { Ok(file) } else { Err(io::ErrorKind::AlreadyExists.into()) }
    };
    let (file, name) = temporary_names().make_in(folder, create)?.into_parts();
    Ok((file, Some(name)))
}

/// Shows that a draft is not abandoned. On Windows a shared lock would stop its own writer.
fn hold(draft: &File) {
    _ = if cfg!(windows) { draft.lock() } else { draft.lock_shared() };
}

/// Gives `new` the permissions of `old`, and its group and owner as far as this user may.
pub(super) fn inherit_access(new: &File, old: &fs::Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let _ =
            fchown(new, None, Some(old.gid())).and_then(|()| fchown(new, Some(old.uid()), None));
    }
    new.set_permissions(old.permissions())
}

#[cfg(target_os = "linux")]
mod nameless {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    use super::{File, Path, PathBuf, TempPath, io, temporary_names};

    fn descriptor_path(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }

    /// `None` if the file system cannot make one, or it could not be named later.
    pub fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = File::from(open(folder, flags, Mode::from_raw_mode(0o666)).ok()?);
        descriptor_path(&file).exists().then_some(file)
    }

    pub fn link(file: &File, folder: &Path) -> io::Result<TempPath> {
        let link = |name: &Path| {
            Ok(linkat(CWD, descriptor_path(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
        };
        Ok(temporary_names().make_in(folder, link)?.into_temp_path())
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use super::{File, Path, TempPath, io};

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<TempPath> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
