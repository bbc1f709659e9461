//! The bytes of files and pipes. No other folder of the library touches files, and this one knows
//! no format.
//!
//! A `store` lists, describes, reads and writes files, and the local `disk` is one. `stores` picks
//! the store for a path, and has `listing` find the files that a folder or a pattern stands for. A
//! file's `version` tells whether it has changed, and a `watch` whether any of several has. The
//! paths of a stored view are `anchored` to a folder.
//!
//! A reader gets an `input`: a `stored` file, which is read at any offset, bytes that are `held`,
//! or a `pipe`, after any `archive` is unpacked and with any `decoding` to UTF-8.
//! Text for a `terminal` is escaped.

pub(crate) mod anchored;
pub(crate) mod archive;
pub(crate) mod decoding;
pub(crate) mod disk;
#[cfg(feature = "workbooks")]
mod held;
mod input;
mod listing;
pub(crate) mod pipe;
mod store;
pub(crate) mod stored;
mod stores;
pub(crate) mod terminal;
pub(crate) mod version;
mod watch;

pub(crate) use input::Input;
pub(crate) use listing::{Listed, existing_files, is_several, list, list_now, list_versions};
pub(crate) use pipe::Pipe;
pub(crate) use store::{FileKind, Object, Upload};
pub(crate) use stored::StoredFile;
pub(crate) use stores::Storage;
pub(crate) use version::{Version, checksum};
pub(crate) use watch::Watch;
