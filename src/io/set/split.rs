//! A table of files as splits: files, or parts of files, that other processes can read.
//!
//! A process opens only the files of its own splits, and is told the types that were settled for the
//! whole table. Where a record of a large CSV file starts depends on every quote before it, so the
//! start of each part is a guess. The part before it checks that guess as it ends, and the first
//! starts at a known place: if every part succeeds, all were exact. If not, a survey finds the truth.

use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;

use encoding_rs::Encoding;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{FileSet, Member, Options, Supply};
use crate::data::Field;
use crate::io::{FileSource, Part, ReadContext, Survey, read};
use crate::plan::{Reader, ScanRequest, Setting};
use crate::storage::decoding::encoding_named;
use crate::storage::version::Difference;
use crate::storage::{FileKind, Input, Storage, Version};
use crate::{Error, Result};

/// Files as one statement reads them. Every mention with the same options shares it.
#[derive(Clone)]
pub(crate) struct OpenFiles {
    pub storage: Storage,
    pub paths: Vec<String>,
    pub reader: Option<Reader>,
    pub options: Vec<Setting>,
    pub encoding: Option<&'static Encoding>,
    pub source: Arc<dyn FileSource>,
    /// By path. They outlast a change of types.
    pub cuts: Arc<Mutex<HashMap<String, Cut>>>,
}

/// A file as it was when it was first cut.
#[derive(Clone)]
pub(crate) struct Cut {
    version: Version,
    /// `None` is the whole file.
    parts: Vec<Option<Part>>,
    has_guessed_starts: bool,
}

/// All that another process needs to read a file, or a part of one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Split {
    path: String,
    place: PathBuf,
    version: Version,
    reader: Option<Reader>,
    options: Vec<Setting>,
    /// The name of the session's.
    encoding: Option<String>,
    types: Vec<u8>,
    part: Option<Part>,
    /// Set if the file is one of a set.
    supplies: Option<Vec<Supply>>,
    /// About how much of the file it is.
    pub bytes: u64,
}

/// Runs a [survey](Split::survey) of each split, with or without its types.
type Surveyor<'a> = dyn Fn(Vec<Split>, Asked) -> Result<Vec<Result<Survey>>> + 'a;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Asked {
    EndsAlone,
    UsedColumns,
    AllColumns,
}

/// The version of a file that a cluster is to read.
fn version_of(path: &str) -> Result<Version> {
    let storage = Storage::unrestricted();
    let found = storage.stat(path).map_err(|cause| storage.unreadable(path, &cause))?;
    match found.kind {
        FileKind::File => Ok(found.version),
        _ => Err(Error::unsupported("reading a pipe on a cluster").within(path)),
    }
}

impl OpenFiles {
    fn as_set(&self) -> Option<&FileSet> {
        (&*self.source as &dyn Any).downcast_ref()
    }

    pub fn has_member(&self, path: &str) -> bool {
        let is_in_set = |set: &FileSet| set.members.iter().any(|member| member.path == path);
        self.paths.iter().any(|own| own == path) || self.as_set().is_some_and(is_in_set)
    }

    fn members(&self) -> Vec<Member> {
        let only = || Member {
            path: self.paths[0].clone(),
            source: self.source.clone(),
            supplies: Vec::new(),
        };
        self.as_set().map_or_else(|| vec![only()], |set| set.members.clone())
    }

    /// The splits of each file. `split_bytes` gives their size for that of the table.
    fn splits_by_file(&self, split_bytes: &dyn Fn(u64) -> u64) -> Result<Vec<Vec<Split>>> {
        let members = self.members();
        let mut cuts = self.cuts.lock();
        if cuts.is_empty() {
            let versions = members
                .iter()
                .map(|member| version_of(&member.path))
                .collect::<Result<Vec<_>>>()?;
            let bytes = split_bytes(versions.iter().map(|version| version.length).sum());
            let cut = |(Member { path, source, .. }, version): (&Member, Version)| {
                let parts = source.parts(version.length.div_ceil(bytes.max(1)))?;
                let has_guessed_starts = parts.iter().any(|part| part.next_start.is_some());
                let parts = if parts.len() > 1 {
                    parts.into_iter().map(Some).collect()
                } else {
                    vec![None]
                };
                Ok((path.clone(), Cut { version, parts, has_guessed_starts }))
            };
            *cuts = members.iter().zip(versions).map(cut).collect::<Result<_>>()?;
        }
        let (_, options) = crate::io::follow::is_asked_for(&self.options)?;
        let (_, options) = Options::split(&options)?;
        let of_file = |Member { path, source, supplies }: &Member| {
            let Cut { version, parts, .. } = &cuts[path];
            let whole = Split {
                path: path.clone(),
                place: std::path::absolute(path).map_err(|cause| Error::file(path, cause))?,
                version: *version,
                reader: self.reader,
                options: options.clone(),
                encoding: self.encoding.map(|encoding| encoding.name().to_owned()),
                types: source.saved_types()?,
                part: None,
                supplies: self.as_set().map(|_| supplies.clone()),
                bytes: version.length / parts.len() as u64,
            };
            Ok(Vec::from_iter(
                parts.iter().map(|part| Split { part: part.clone(), ..whole.clone() }),
            ))
        };
        members.iter().map(of_file).collect()
    }

    /// The splits that `request` needs, in order.
    pub fn splits(
        &self,
        request: ScanRequest,
        split_bytes: &dyn Fn(u64) -> u64,
    ) -> Result<Vec<Split>> {
        self.as_set().map_or(Ok(()), |set| set.refuse_renamed(&request))?;
        let scanned = self.as_set().map_or(vec![0], |set| set.scanned_by(&request));
        // A source learns which of its columns matter from the scans that are compiled.
        drop(self.source.clone().scan(request));
        let mut by_file = self.splits_by_file(split_bytes)?;
        Ok(scanned.into_iter().flat_map(|file| std::mem::take(&mut by_file[file])).collect())
    }

    /// Makes the start of every part exact, and tells whether any has moved. Each round settles at
    /// least the first that was wrong in each file, and most often all.
    pub fn find_starts(&self, split_bytes: &dyn Fn(u64) -> u64, survey: &Surveyor) -> Result<bool> {
        let (mut has_moved, mut ends) =
            (false, HashMap::<(String, u64, u64), Result<Survey>>::default());
        let key = |path: &str, part: &Part| (path.to_owned(), part.range.start, part.range.end);
        while self.cuts.lock().values().any(|cut| cut.has_guessed_starts) {
            let splits = self.splits_by_file(split_bytes)?.into_iter().flatten();
            let is_open = |split: &Split| self.cuts.lock()[&split.path].has_guessed_starts;
            let unknown = splits
                .filter(is_open)
                .filter_map(|split| Some((key(&split.path, split.part.as_ref()?), split)));
            let (keys, splits): (Vec<_>, _) =
                unknown.filter(|(key, _)| !ends.contains_key(key)).unzip();
            ends.extend(keys.into_iter().zip(survey(splits, Asked::EndsAlone)?));
            for (path, cut) in self.cuts.lock().iter_mut().filter(|(_, cut)| cut.has_guessed_starts)
            {
                let mut is_sure = true;
                let mut next_start = None;
                for part in cut.parts.iter_mut().flatten() {
                    let is_in_place = next_start.is_none_or(|start| start == part.range.start);
                    if let Some(start) = next_start.filter(|_| !is_in_place) {
                        part.range.start = start;
                        is_sure = false;
                        has_moved = true;
                    }
                    next_start = match ends.get(&key(path, part)).filter(|_| is_in_place) {
                        Some(Ok(surveyed)) => surveyed.next_start,
                        Some(Err(fault)) if is_sure => return Err(fault.clone()),
                        _ => None,
                    };
                    part.next_start = part.next_start.and(next_start).or(part.next_start);
                }
                cut.has_guessed_starts = !is_sure;
            }
        }
        Ok(has_moved)
    }

    /// As [`FileSource::settle`], with the reading done by others.
    pub fn settle(
        &self,
        all: bool,
        split_bytes: &dyn Fn(u64) -> u64,
        survey: &Surveyor,
    ) -> Result<Option<Arc<dyn FileSource>>> {
        let members = self.members();
        let are_unsure = Vec::from_iter(members.iter().map(|member| member.source.is_unsure(all)));
        if !are_unsure.contains(&true) {
            return Ok(None);
        }
        self.splits_by_file(split_bytes).and_then(|_| self.find_starts(split_bytes, survey))?;
        let mut by_file = self.splits_by_file(split_bytes)?;
        by_file
            .iter_mut()
            .zip(&are_unsure)
            .for_each(|(splits, &is_unsure)| splits.retain(|_| is_unsure));
        let asked = if all { Asked::AllColumns } else { Asked::UsedColumns };
        let mut surveys = survey(by_file.concat(), asked)?.into_iter();
        let mut settled = Vec::new();
        for (Member { source, .. }, splits) in members.into_iter().zip(by_file) {
            let own = surveys.by_ref().take(splits.len()).collect::<Result<Vec<_>>>()?;
            settled.push(if own.is_empty() { None } else { source.settled_by(all, &own)? });
        }
        match self.as_set() {
            Some(set) => set.with_members(settled),
            None => Ok(settled.pop().flatten()),
        }
    }
}

impl Split {
    fn open(&self, part: Option<Part>, context: ReadContext) -> Result<Arc<dyn FileSource>> {
        let place = self.place.to_string_lossy();
        let unseen = "every machine of the cluster must see the file at this path".to_owned();
        let now = version_of(&place).map_err(|error| error.with_hint(unseen))?;
        if now.content_since(&self.version) != Difference::None {
            return Err(Error::file(
                &self.path,
                "the file is not as it was when the query was planned",
            ));
        }
        let mut input = Input::open_among(Storage::unrestricted(), &place, usize::MAX)?;
        input.path.clone_from(&self.path);
        let encoding = self.encoding.as_deref().and_then(encoding_named);
        let mut source =
            read(input, self.reader, &self.options, ReadContext { encoding, ..context })?;
        let own =
            Arc::get_mut(&mut source).ok_or_else(|| Error::internal("a new source is shared"))?;
        own.confine(&self.types, part)?;
        Ok(source)
    }

    /// Reads it through, to learn where the next part starts and perhaps its true types.
    pub fn survey(&self, asked: Asked, context: ReadContext) -> Result<Survey> {
        let unchecked = self.part.clone().map(|part| Part { next_start: None, ..part });
        self.open(unchecked, context)?.survey(asked, context.run)
    }

    /// One table of `splits`, all of a table that has these `fields`.
    pub fn table(
        splits: &[Self],
        fields: Vec<Field>,
        context: ReadContext,
    ) -> Result<Arc<dyn FileSource>> {
        if let [only @ Self { supplies: None, .. }] = splits {
            return only.open(only.part.clone(), context);
        }
        let member = |split: &Self| {
            let own_columns = || (0..fields.len()).map(Supply::Column).collect();
            let supplies = split.supplies.clone().unwrap_or_else(own_columns);
            Ok(Member {
                path: split.path.clone(),
                source: split.open(split.part.clone(), context)?,
                supplies,
            })
        };
        Ok(Arc::new(FileSet {
            members: splits.iter().map(member).collect::<Result<_>>()?,
            own_columns: fields.len(),
            unsettled: vec![None; fields.len()],
            fields,
            options: Options::default(),
            environment: context.environment,
        }))
    }
}
