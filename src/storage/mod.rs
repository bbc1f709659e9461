//! The bytes of files and pipes. No other folder of the library touches files, and this one knows
//! no format.
//!
//! A `store` lists, describes, reads and writes files. The local `disk` is one, and so are the
//! `remote` servers and buckets that a `url` leads to, and the inside of an `archive`. `stores`
//! picks the store for a path, and has `listing` find the files that a folder or `wildcards` stand
//! for. A file's `version` tells whether it has changed, and a `watch` whether any of several has.
//! The paths of a stored view are `anchored` to a folder. A `new_folder` or a `growing` one is
//! written to any store, and a `companion` has rows of the file beside it. A `footprint` tells
//! whether two paths may lead to one file.
//!
//! A reader gets an `input`: a `stored` file, which is read at any offset, bytes that are `held`,
//! or a `pipe`, after any `archive` is unpacked and with any `decoding` to UTF-8.
//! Text for a `terminal` is escaped.

pub(crate) mod anchored;
pub(crate) mod archive;
mod companion;
pub(crate) mod decoding;
pub(crate) mod disk;
mod footprint;
mod growing;
#[cfg(feature = "workbooks")]
mod held;
mod input;
mod listing;
mod new_folder;
pub(crate) mod pipe;
#[cfg(feature = "urls")]
pub(crate) mod remote;
mod store;
pub(crate) mod stored;
mod stores;
pub(crate) mod terminal;
mod url;
pub(crate) mod version;
mod watch;
pub(crate) mod wildcards;

pub(crate) use companion::Companion;
pub(crate) use footprint::Footprint;
pub(crate) use growing::Growing;
pub(crate) use input::Input;
pub(crate) use listing::{Listed, existing_files, is_several, list, list_now, list_versions};
pub(crate) use new_folder::NewFolder;
pub(crate) use pipe::Pipe;
pub(crate) use store::{FileKind, Object, Upload};
pub(crate) use stored::StoredFile;
pub(crate) use stores::{Reach, Storage, Terms};
pub(crate) use url::{is_url, is_web_url, within, without_query};
pub(crate) use version::{Version, checksum};
pub(crate) use watch::{Watch, least_pause};
