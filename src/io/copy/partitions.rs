//! PARTITION_BY: sorts rows into `key=value` folders, as Hive lays them out.
//!
//! Rows are gathered in rounds of a bounded size, and a round gives pieces for each partition that
//! it has. A file is open only while one piece is appended to it.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{AsArray, UInt32Array};

use super::pieces::{PieceSize, gather};
use crate::Result;
use crate::data::{Batch, Field, GroupTable, RowsByGroup, Type};
use crate::error::quoted;
use crate::functions::cast::{OnFailure, cast};
use crate::functions::{Environment, percent};
use crate::io::encoding::Encoding;
use crate::pipeline::Pipeline;
use crate::storage::disk::staged_folder::StagedFolder;

const ROUND: PieceSize = PieceSize { rows: 1 << 21, bytes: 32 << 20 };

/// The most that unfinished files may hold, such as the footers of Parquet. Past it they are all
/// finished, and a partition that has more rows gets another file.
const MOST_HELD_BYTES: usize = 128 << 20;

/// How Hive and DuckDB spell NULL in the name of a folder.
const NULL_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

#[derive(Clone)]
pub(super) struct Partitioning {
    /// All columns of the query.
    pub fields: Vec<Field>,
    /// The positions of the columns that name the folders, outermost first.
    pub keys: Vec<usize>,
    /// The positions of the columns that the files hold.
    pub written: Vec<usize>,
    pub environment: Environment,
}

/// Some rows of one partition, not yet copied out of their round.
pub(super) struct Part {
    /// Such as `year=2024/city=Oslo`.
    pub folder: String,
    round: Arc<Batch>,
    indices: UInt32Array,
}

impl Part {
    pub fn rows(&self) -> Result<Batch> {
        self.round.take(&self.indices)
    }
}

impl Partitioning {
    /// The rows of each partition keep their order.
    pub fn split(
        &self,
        rows: &Pipeline<Batch>,
        part_rows: usize,
        most_bytes: usize,
    ) -> Pipeline<Part> {
        let this = self.clone();
        gather(rows, ROUND.within(most_bytes)).in_sequence(move |rounds| {
            let this = this.clone();
            rounds.flat_map(move |round| {
                match round.and_then(|round| this.parts(round, part_rows)) {
                    Ok(parts) => parts.into_iter().map(Ok).collect(),
                    Err(error) => vec![Err(error)],
                }
            })
        })
    }

    fn parts(&self, round: Vec<Batch>, part_rows: usize) -> Result<Vec<Part>> {
        let types: Vec<Type> = self.fields.iter().map(|field| field.ty.clone()).collect();
        let round = Batch::concat(&round, &types)?;
        let key_types: Vec<Type> = self.keys.iter().map(|&key| types[key].clone()).collect();
        let mut table = GroupTable::new(&key_types);
        let groups = table.insert(&round.project(&self.keys).columns, round.rows)?;
        let folders = self.folders(table)?;
        let by_group = RowsByGroup::new(&groups, folders.len());
        let round = Arc::new(round.project(&self.written));
        let mut parts = Vec::new();
        for (group, folder) in folders.iter().enumerate() {
            parts.extend(by_group.rows[by_group.range(group)].chunks(part_rows).map(|rows| Part {
                folder: folder.clone(),
                round: round.clone(),
                indices: rows.to_vec().into(),
            }));
        }
        Ok(parts)
    }

    /// The folder of each group. Encoding leaves no separator, and a name with `=` in it is never
    /// `..`, so no value leaves its folder.
    fn folders(&self, table: GroupTable) -> Result<Vec<String>> {
        let mut folders = vec![String::new(); table.len()];
        for (&key, values) in self.keys.iter().zip(table.into_keys()?) {
            let Field { name, ty } = &self.fields[key];
            let values = cast(&values, ty, &Type::Varchar, OnFailure::Error, &self.environment)?;
            for (folder, value) in folders.iter_mut().zip(values.as_string_view()) {
                folder.extend((!folder.is_empty()).then_some('/'));
                // A folder whose name starts with a dot is hidden from readers.
                let undotted = name.strip_prefix('.').inspect(|_| folder.push_str("%2E"));
                percent::encode(undotted.unwrap_or(name).as_bytes(), folder);
                folder.push('=');
                match value {
                    None => folder.push_str(NULL_VALUE),
                    // Readers take these for NULL, unless a letter is encoded.
                    Some(text) if text == NULL_VALUE || text.eq_ignore_ascii_case("null") => {
                        let _ = write!(folder, "%{:02X}{}", text.as_bytes()[0], &text[1..]);
                    }
                    Some(text) => percent::encode(text.as_bytes(), folder),
                }
            }
        }
        Ok(folders)
    }
}

/// The files of all partitions, while they are written.
pub(super) struct PartitionFiles<'a, E: Encoding> {
    encoding: &'a E,
    root: &'a StagedFolder,
    extension: &'a str,
    /// By folder. Paths start below the root.
    unfinished: foldhash::HashMap<String, (PathBuf, E::File)>,
    finished: Vec<PathBuf>,
    held_bytes: usize,
}

impl<'a, E: Encoding> PartitionFiles<'a, E> {
    pub fn new(encoding: &'a E, root: &'a StagedFolder, extension: &'a str) -> Self {
        Self {
            encoding,
            root,
            extension,
            unfinished: Default::default(),
            finished: Vec::new(),
            held_bytes: 0,
        }
    }

    pub fn append(&mut self, folder: String, piece: E::Piece) -> io::Result<()> {
        let (path, mut file, mut out) = match self.unfinished.remove(&folder) {
            Some((path, file)) => {
                self.held_bytes -= self.encoding.held_bytes(&file);
                let out = self.root.append_to(&path)?;
                (path, file, out)
            }
            None => {
                let path = self.create(&folder).map_err(|error| {
                    io::Error::new(
                        error.kind(),
                        format!("the partition {}: {error}", quoted(&folder)),
                    )
                })?;
                let mut out = self.root.append_to(&path)?;
                (path, self.encoding.begin(&mut out)?, out)
            }
        };
        self.encoding.append(&mut file, piece, &mut out)?;
        out.flush()?;
        self.held_bytes += self.encoding.held_bytes(&file);
        self.unfinished.insert(folder, (path, file));
        if self.held_bytes > MOST_HELD_BYTES { self.end_all() } else { Ok(()) }
    }

    /// Gives the path of every file.
    pub fn finish(mut self) -> io::Result<Vec<PathBuf>> {
        self.end_all().map(|()| self.finished)
    }

    fn end_all(&mut self) -> io::Result<()> {
        for (path, file) in std::mem::take(&mut self.unfinished).into_values() {
            let mut out = self.root.append_to(&path)?;
            let new_start = self.encoding.new_start(&file)?;
            self.encoding.end(file, &mut out)?;
            out.flush()?;
            if let Some(start) = new_start {
                self.root.replace_start(&path, start.old_length, &start.bytes)?;
            }
            self.finished.push(path);
        }
        self.held_bytes = 0;
        Ok(())
    }

    /// Takes the first free name. Where the file system ignores case, partitions can share a
    /// folder.
    fn create(&self, folder: &str) -> io::Result<PathBuf> {
        let mut number = 0;
        loop {
            let path = PathBuf::from(format!("{folder}/data_{number}.{}", self.extension));
            match self.root.create_file(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
                created => return created.map(|()| path),
            }
        }
    }
}
