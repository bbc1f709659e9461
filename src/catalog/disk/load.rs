//! Reads a whole catalog, and checks that each part of it and each file is as it was written.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use rusqlite::{Connection, Row};
use serde::de::DeserializeOwned;

use super::format::{Fault, Retired, SavedFile, SavedKind, SavedObject, SavedPiece, checksum_of};
use super::save::files_of;
use crate::catalog::database::{Database, Entry, Key};
use crate::catalog::table::{Content, Piece, Segment, Table};
use crate::data::Batch;
use crate::data::Fingerprint;
use crate::io::ParquetRows;
use crate::sql::objects::{Namespace, Position, Sequence};
use crate::storage::disk::database_folder::DatabaseFolder;
use crate::storage::disk::immutable::ImmutableFile;

/// The last commit. The files that the session knew `earlier` keep what has been read of them.
pub(super) fn contents(
    connection: &Connection,
    folder: &DatabaseFolder,
    earlier: &Database,
) -> Result<Database, Fault> {
    let mut select = connection.prepare_cached("SELECT key, name FROM schemas")?;
    let schemas = select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let mut database =
        Database { schemas: schemas.collect::<Result<_, _>>()?, members: BTreeMap::new() };

    let known_files = HashMap::from_iter(files_of(earlier));
    let loader = Loader { connection, folder, known_files };
    let mut select =
        connection.prepare_cached("SELECT schema, name, definition, checksum FROM objects")?;
    let mut objects = select.query([])?;
    while let Some(row) = objects.next()? {
        let schema: String = row.get("schema")?;
        let key: String = row.get("name")?;
        let SavedObject { name, kind } = checked(row, "definition", &[])?;
        let entry = match kind {
            SavedKind::Table(definition) => {
                Entry::Table(Table { definition, segments: loader.segments(&schema, &key)? }.into())
            }
            SavedKind::View(view) => Entry::View(view),
            SavedKind::Type(ty) => Entry::Type(ty),
            SavedKind::Macro(definition) => Entry::Macro(definition),
            SavedKind::Sequence { definition, taken, set_to } => {
                let known = earlier.members.get(&Key::new(Namespace::Sequence, &schema, &key));
                let known = known.and_then(|member| match &member.entry {
                    Entry::Sequence(sequence) => Some(sequence),
                    _ => None,
                });
                Entry::Sequence(Sequence::resumed(definition, Position { set_to, taken }, known))
            }
        };
        database.put(&schema, &name, entry);
    }
    Ok(database)
}

pub(super) fn retired(connection: &Connection) -> Result<Vec<Retired>, Fault> {
    let mut select = connection.prepare_cached("SELECT file, epoch FROM retired")?;
    let all = select.query_map([], |row| Ok(Retired { file: row.get(0)?, epoch: row.get(1)? }))?;
    Ok(all.collect::<Result<_, _>>()?)
}

/// The JSON in `column`, if the row's checksum is that of it and `content`.
fn checked<T: DeserializeOwned>(row: &Row, column: &str, content: &[u8]) -> Result<T, Fault> {
    let json: String = row.get(column)?;
    if row.get::<_, u32>("checksum")? != checksum_of(&json, content) {
        return Err(Fault::Damaged("a row of its catalog fails its checksum".to_owned()));
    }
    serde_json::from_str(&json).map_err(|cause| Fault::Damaged(cause.to_string()))
}

struct Loader<'a> {
    connection: &'a Connection,
    folder: &'a DatabaseFolder,
    known_files: HashMap<i64, &'a Arc<Piece>>,
}

impl Loader<'_> {
    fn segments(&self, schema: &str, name: &str) -> Result<Vec<Arc<Segment>>, Fault> {
        let mut select = self.connection.prepare_cached(
            "SELECT segment, piece, description, content, checksum FROM pieces
             WHERE schema = ? AND name = ? ORDER BY segment, piece",
        )?;
        let mut rows = select.query([schema, name])?;
        let mut segments: Vec<Segment> = Vec::new();
        while let Some(row) = rows.next()? {
            let piece = self.piece(row)?;
            let is_base = row.get::<_, i64>("piece")? == 0;
            let is_in_place =
                row.get::<_, i64>("segment")? + 1 == segments.len() as i64 + i64::from(is_base);
            match (segments.last_mut(), piece.columns.len()) {
                _ if is_base && is_in_place => {
                    segments.push(Segment { base: piece, deleted: None, patches: Vec::new() });
                }
                (Some(segment), 1) if is_in_place => segment.deleted = Some(piece),
                (Some(segment), 2) if is_in_place => segment.patches.push(piece),
                _ => return Err(Fault::Damaged(format!("a part of `{name}` is missing"))),
            }
        }
        Ok(segments.into_iter().map(Arc::new).collect())
    }

    fn piece(&self, row: &Row) -> Result<Arc<Piece>, Fault> {
        let content: Vec<u8> = row.get("content")?;
        let SavedPiece { columns, rows, bytes, file } = checked(row, "description", &content)?;
        let Some(SavedFile { number, length }) = file else {
            let fingerprint = Fingerprint::of_bytes(&content);
            let batch = Batch::from_bytes(content).map_err(|it| Fault::Damaged(it.to_string()))?;
            let mut piece = Piece::new(columns, rows, bytes, Content::Inline(batch));
            // So that every process knows it for the same.
            piece.fingerprint = fingerprint;
            return Ok(piece.into());
        };
        if let Some(known) = self.known_files.get(&number) {
            return Ok(Arc::clone(known));
        }
        let path = self.folder.path_of(number);
        let checksums = content.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        let file = ImmutableFile::committed(number, path.clone(), length, checksums)
            .map_err(|cause| Fault::Damaged(format!("{}: {cause}", path.display())))?;
        let types = columns.iter().map(|column| column.ty.clone()).collect();
        Ok(Piece::new(columns, rows, bytes, Content::File(ParquetRows::new(file, types))).into())
    }
}
