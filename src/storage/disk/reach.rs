//! The files that a statement may read: any, none, or those under one folder that are not hidden.
//!
//! Under a root, a path keeps the user's spelling in messages, and no answer depends on what is or
//! is not outside.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::plan::STDIN;
use crate::storage::url::is_url;
use crate::{Error, ErrorKind, Result};

/// How many neighbours of a missing file are searched for a near name.
const MOST_NEIGHBOURS: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub(in crate::storage) enum Disk {
    Whole,
    /// The root has no link in it. Relative paths start there.
    Under(Arc<Path>),
    Closed,
}

pub(in crate::storage) fn denied(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, Error::new(ErrorKind::Denied, reason))
}

fn outside() -> io::Error {
    denied("it is outside the folder that may be read")
}

/// Such names are those of secrets more often than of data: `.env`, `.git`, `.ssh`.
fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

fn refuse_hidden(within: &Path) -> io::Result<()> {
    match within.iter().any(is_hidden) {
        true => Err(denied("a hidden file or folder may not be read")),
        false => Ok(()),
    }
}

impl Disk {
    pub fn under(root: &Path) -> Result<Self> {
        let name = root.to_string_lossy();
        match root.canonicalize() {
            Ok(root) if root.is_dir() => Ok(Self::Under(root.into())),
            Ok(_) => Err(Error::file(&name, "this is not a folder")),
            Err(cause) => Err(Self::Whole.explain(&name, &cause)),
        }
    }

    /// Where `path` is by its spelling alone. Only its links can still lead outside.
    pub fn place(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        if path.as_ref().to_str().is_some_and(is_url) {
            return Err(io::Error::other(Error::unsupported("a URL in this place")));
        }
        let (path, root) = match self {
            Self::Whole if path.as_ref() == Path::new("") => return Ok(".".into()),
            Self::Whole => return Ok(path.as_ref().to_owned()),
            Self::Closed => return Err(denied("no file may be read")),
            Self::Under(_) if path.as_ref() == Path::new(STDIN) => {
                return Err(denied("standard input may not be read"));
            }
            Self::Under(root) => (path.as_ref(), root),
        };
        let mut within = PathBuf::new();
        for part in path.strip_prefix(root).unwrap_or(path).components() {
            match part {
                Component::Normal(name) => within.push(name),
                Component::CurDir => {}
                Component::ParentDir if within.pop() => {}
                _ => return Err(outside()),
            }
        }
        refuse_hidden(&within).map(|()| root.join(within))
    }

    /// Where `path` leads, if that may be read.
    pub fn locate(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        let place = self.place(path)?;
        let Self::Under(root) = self else { return Ok(place) };
        let check = |real: &Path| refuse_hidden(real.strip_prefix(root).map_err(|_| outside())?);
        let is_inside = |path: &Path| path.canonicalize().is_ok_and(|real| check(&real).is_ok());
        let nearest = || place.ancestors().find(|path| path.symlink_metadata().is_ok());
        match place.canonicalize() {
            Ok(real) if check(&real).is_ok() => Ok(real),
            Err(cause) if nearest().is_some_and(is_inside) => Err(cause),
            _ => Err(outside()),
        }
    }

    pub fn metadata(&self, path: impl AsRef<Path>) -> io::Result<Metadata> {
        self.locate(path)?.metadata()
    }

    /// The names in a folder, in no order.
    pub fn entries_in(
        &self,
        folder: &Path,
    ) -> io::Result<impl Iterator<Item = io::Result<OsString>> + use<>> {
        let names = self.locate(folder)?.read_dir()?.map(|entry| Ok(entry?.file_name()));
        let shows_hidden = *self == Self::Whole;
        let is_shown = move |name: &io::Result<OsString>| {
            shows_hidden || !name.as_deref().is_ok_and(is_hidden)
        };
        Ok(names.filter(is_shown))
    }

    pub fn open_file(&self, path: &str) -> io::Result<File> {
        match (self, self.locate(path)?) {
            (Self::Under(root), real) => {
                let file = open_beneath(root, real.strip_prefix(root).map_err(|_| outside())?)?;
                let kind = file.metadata()?.file_type();
                match kind.is_file() || kind.is_dir() {
                    true => Ok(file),
                    false => Err(denied("a pipe or a device may not be read")),
                }
            }
            _ if path == STDIN => standard_input(),
            (_, path) => File::open(path),
        }
    }

    /// The error for a path that cannot be opened, with a near name if it is missing.
    pub fn explain(&self, path: &str, cause: &io::Error) -> Error {
        if let Some(refusal) = cause.get_ref().and_then(|inner| inner.downcast_ref::<Error>()) {
            return refusal.clone().within(path);
        }
        if cause.kind() != io::ErrorKind::NotFound {
            return Error::file(path, cause);
        }
        if let Ok(target) = self.place(path).and_then(std::fs::read_link) {
            let target = target.display();
            return Error::file(path, format_args!("it is a link to {target}, which is not there"));
        }
        let folder = Path::new(path).parent().unwrap_or(Path::new(""));
        let name = Path::new(path).file_name().unwrap_or_default().to_string_lossy();
        let neighbours = self.entries_in(folder).into_iter().flatten().take(MOST_NEIGHBOURS);
        let names: Vec<String> =
            neighbours.filter_map(|name| name.ok()?.into_string().ok()).collect();
        let near = crate::error::closest(&name, names.iter().map(String::as_str));
        Error::file(path, "no such file")
            .with_hint(near.map(|near| format!("did you mean '{}'?", folder.join(near).display())))
    }
}

/// Follows no link, so one that is put on the way after the path was checked leads nowhere. Nor
/// does it wait for the writer of a named pipe.
#[cfg(unix)]
fn open_beneath(root: &Path, within: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags, openat};
    let flags =
        OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    within.iter().try_fold(File::open(root)?, |folder, name| {
        Ok(openat(&folder, name, flags, Mode::empty())?.into())
    })
}

#[cfg(not(unix))]
fn open_beneath(root: &Path, within: &Path) -> io::Result<File> {
    File::open(root.join(within))
}

fn standard_input() -> io::Result<File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned();
    handle.map(File::from)
}
