//! `COPY … TO`: writes the rows of a query to a file, or to a folder of partitions.
//!
//! The `options` make an `export`, once its format has taken its own out of those `given`. CSV and
//! JSON share `text`, which is written in a `charset`. Rows reach the format in `pieces`, and
//! `partitions` sorts them into folders. A cluster's tasks write `parts` of a folder, and a
//! continuous query writes to a `sink`.

mod charset;
mod export;
mod given;
mod options;
mod partitions;
mod parts;
mod pieces;
mod sink;
mod text;

pub(super) use self::charset::Charset;
pub(crate) use self::export::Export;
pub(super) use self::export::{Exporter, Job};
pub(super) use self::given::{Given, Layout, inner_extension, positions};
pub(super) use self::pieces::PieceSize;
pub(crate) use self::sink::{Committed, History, Sink};
pub(super) use self::text::{Syntax, TextOptions};
