//! Writes to the catalog how one state of a database differs from the one before.
//!
//! What a statement has not touched is the same allocation in both, so a commit costs what it has
//! changed.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rusqlite::{Connection, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::format::{
    Fault, Head, Retired, SavedFile, SavedKind, SavedObject, SavedPiece, checksum_of, word_for,
};
use crate::Error;
use crate::catalog::database::{Database, Entry, Key, Member};
use crate::catalog::table::{Content, Piece, Segment};
use crate::sql::objects::{Position, Sequence};
use crate::storage::disk::immutable::ImmutableFile;

/// What is left to do about the rows that were written, by whether they are committed.
#[derive(Default)]
pub(super) struct Difference<'a> {
    /// The files of the segments that were written, and of those that were taken out. A segment
    /// that has only moved has its files in both.
    written: HashMap<i64, &'a ImmutableFile>,
    taken_out: HashSet<i64>,
    sequences: Vec<&'a Sequence>,
}

impl Difference<'_> {
    pub fn added_files(&self) -> impl Iterator<Item = &ImmutableFile> {
        self.written.values().copied().filter(|file| !self.taken_out.contains(&file.number))
    }

    pub fn retired_files(&self) -> impl Iterator<Item = i64> {
        self.taken_out.iter().copied().filter(|number| !self.written.contains_key(number))
    }

    pub fn mark_saved(&self) {
        self.sequences.iter().for_each(|sequence| sequence.mark_saved());
    }
}

fn file_of(piece: &Piece) -> Option<&ImmutableFile> {
    if let Content::File(stored) = &piece.content { Some(&stored.file) } else { None }
}

fn segments_of(member: Option<&Arc<Member>>) -> &[Arc<Segment>] {
    match member.map(|member| &member.entry) {
        Some(Entry::Table(table)) => &table.segments,
        _ => &[],
    }
}

/// Each piece that is a file, with the number of that.
pub(super) fn files_of(database: &Database) -> impl Iterator<Item = (i64, &Arc<Piece>)> {
    let segments = database.members.values().flat_map(|member| segments_of(Some(member)));
    let pieces = segments.flat_map(|segment| segment.pieces());
    pieces.filter_map(|piece| Some((file_of(piece)?.number, piece)))
}

/// What could not be read back, such as a type that is nested too deep, is never written.
fn json_of<T: Serialize + DeserializeOwned>(value: &T) -> Result<String, Fault> {
    let json = serde_json::to_string(value);
    let json = json.and_then(|json| serde_json::from_str::<T>(&json).map(|_| json));
    json.map_err(|cause| {
        Fault::Other(Error::limit(format!("a database cannot keep this: {cause}")))
    })
}

pub(super) fn difference<'a>(
    connection: &Connection,
    old: &'a Database,
    new: &'a Database,
) -> Result<Difference<'a>, Fault> {
    if old.schemas != new.schemas {
        connection.execute("DELETE FROM schemas", [])?;
        for (key, name) in &new.schemas {
            connection.execute("INSERT INTO schemas VALUES (?, ?)", [key, name])?;
        }
    }
    let mut saver = Saver { connection, difference: Difference::default() };
    let dropped = old.members.keys().filter(|key| !new.members.contains_key(key));
    for key in dropped.chain(new.members.keys()) {
        let before = old.members.get(key);
        let after = new.members.get(key);
        if !has_same_definition(before, after) {
            saver.object(key, after)?;
        }
        if before.map(Arc::as_ptr) != after.map(Arc::as_ptr) {
            saver.segments(key, segments_of(before), segments_of(after))?;
        }
    }
    Ok(saver.difference)
}

fn has_same_definition(before: Option<&Arc<Member>>, after: Option<&Arc<Member>>) -> bool {
    let Some((before, after)) = before.zip(after) else { return false };
    match (&before.entry, &after.entry) {
        (Entry::Table(old), Entry::Table(new)) => {
            before.name == after.name && Arc::ptr_eq(&old.definition, &new.definition)
        }
        (_, Entry::Sequence(sequence)) if !sequence.is_saved() => false,
        _ => Arc::ptr_eq(before, after),
    }
}

/// Moves the `head` on, and notes which files are newly `retired` and which are `removed`.
pub(super) fn bookkeeping(
    connection: &Connection,
    head: Head,
    retired: &[Retired],
    removed: &[i64],
) -> Result<(), Fault> {
    let mut update = connection.prepare_cached("UPDATE head SET commit_number = ?, epoch = ?")?;
    update.execute([head.commit_number, head.epoch])?;
    for Retired { file, epoch } in retired {
        connection.prepare_cached("INSERT INTO retired VALUES (?, ?)")?.execute([file, epoch])?;
    }
    for file in removed {
        connection.prepare_cached("DELETE FROM retired WHERE file = ?")?.execute([file])?;
    }
    Ok(())
}

struct Saver<'a, 'c> {
    connection: &'c Connection,
    difference: Difference<'a>,
}

impl<'a> Saver<'a, '_> {
    fn object(&mut self, key: &Key, member: Option<&'a Arc<Member>>) -> Result<(), Fault> {
        let namespace = word_for(key.namespace);
        let Some(member) = member else {
            let delete = "DELETE FROM objects WHERE schema = ? AND name = ? AND namespace = ?";
            self.connection.execute(delete, params![key.schema, key.name, namespace])?;
            return Ok(());
        };
        let kind = match &member.entry {
            Entry::Table(table) => SavedKind::Table(table.definition.clone()),
            Entry::View(view) => SavedKind::View(view.clone()),
            Entry::Type(ty) => SavedKind::Type(ty.clone()),
            Entry::Macro(definition) => SavedKind::Macro(definition.clone()),
            Entry::Sequence(sequence) => {
                self.difference.sequences.push(sequence);
                let Position { set_to, taken } = sequence.position();
                SavedKind::Sequence { definition: sequence.definition.clone(), taken, set_to }
            }
            Entry::File(_) | Entry::Source(_) => {
                return Err(Fault::Other(Error::internal("a table of the program's is on disk")));
            }
        };
        let json = json_of(&SavedObject { name: member.name.clone(), kind })?;
        let mut replace =
            self.connection.prepare_cached("REPLACE INTO objects VALUES (?, ?, ?, ?, ?)")?;
        replace.execute(params![key.schema, key.name, namespace, json, checksum_of(&json, &[])])?;
        Ok(())
    }

    fn segments(
        &mut self,
        key: &Key,
        old: &[Arc<Segment>],
        new: &'a [Arc<Segment>],
    ) -> Result<(), Fault> {
        for place in 0..old.len().max(new.len()) {
            let before = old.get(place);
            let after = new.get(place);
            if before.map(Arc::as_ptr) == after.map(Arc::as_ptr) {
                continue;
            }
            if let Some(segment) = before {
                let delete = "DELETE FROM pieces WHERE schema = ? AND name = ? AND segment = ?";
                let mut delete = self.connection.prepare_cached(delete)?;
                delete.execute(params![key.schema, key.name, place as i64])?;
                let files = segment.pieces().filter_map(|piece| file_of(piece));
                self.difference.taken_out.extend(files.map(|file| file.number));
            }
            for (number, piece) in (0..).zip(after.into_iter().flat_map(|segment| segment.pieces()))
            {
                self.piece(key, place as i64, number, piece)?;
            }
        }
        Ok(())
    }

    fn piece(
        &mut self,
        key: &Key,
        segment: i64,
        number: i64,
        piece: &'a Piece,
    ) -> Result<(), Fault> {
        let content = match &piece.content {
            Content::Inline(batch) => batch.clone().into_bytes().map_err(Fault::Other)?,
            Content::File(stored) => {
                self.difference.written.insert(stored.file.number, &stored.file);
                stored.file.checksums.iter().flat_map(|checksum| checksum.to_le_bytes()).collect()
            }
        };
        let json = json_of(&SavedPiece {
            columns: piece.columns.clone(),
            rows: piece.rows,
            bytes: piece.bytes,
            file: file_of(piece).map(|file| SavedFile { number: file.number, length: file.length }),
        })?;
        let checksum = checksum_of(&json, &content);
        let mut insert =
            self.connection.prepare_cached("INSERT INTO pieces VALUES (?, ?, ?, ?, ?, ?, ?)")?;
        insert.execute(params![key.schema, key.name, segment, number, json, content, checksum])?;
        Ok(())
    }
}
