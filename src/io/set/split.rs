//! A table of files as splits: files, or parts of files, that other processes can read.
//!
//! A process opens only the files of its own splits, and is told the types that were settled for
//! the whole table. Where a record of a large CSV file starts depends on every quote before it, so
//! the start of each part is a guess. The part before it checks that guess as it ends, and the
//! first starts at a known place: if every part succeeds, all were exact. If not, a survey finds
//! the truth.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::opened::{Cut, Needed, OpenFiles, Unsure};
use super::{FileSet, Member, Options, Supply};
use crate::data::Field;
use crate::io::{
    FileSource, GuessedTypes, Part, ReadContext, Splittable, Survey, UsedColumns, read, registry,
};
use crate::plan::{ScanRequest, Setting};
use crate::storage::decoding::encoding_named;
use crate::storage::version::Difference;
use crate::storage::{FileKind, Input, Storage, Version};
use crate::{Error, Result};

/// All that another process needs to read a file, or a part of one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Split {
    path: String,
    place: PathBuf,
    version: Version,
    /// The name of the format, if the call gives one.
    reader: Option<String>,
    options: Vec<Setting>,
    /// The name of the session's.
    encoding: Option<String>,
    types: Vec<u8>,
    part: Option<Part>,
    /// The columns that a survey is to observe.
    surveyed: UsedColumns,
    /// Set if the file is one of a set.
    supplies: Option<Vec<Supply>>,
    /// About how much of the file it is.
    pub bytes: u64,
}

/// Runs a [survey](Split::survey) of each split.
type Surveyor<'a> = dyn Fn(Vec<Split>) -> Result<Vec<Result<Survey>>> + 'a;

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
                let count = version.length.div_ceil(bytes.max(1));
                let parts = source.as_splittable().map_or(Ok(Vec::new()), |it| it.parts(count))?;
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
                reader: self.reader.map(|format| format.name.to_owned()),
                options: options.clone(),
                encoding: self.encoding.map(|encoding| encoding.name().to_owned()),
                types: source.as_splittable().map_or(Ok(Vec::new()), Splittable::saved_types)?,
                part: None,
                surveyed: UsedColumns::of([]),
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
        let mut by_file = self.splits_by_file(split_bytes)?;
        Ok(scanned.into_iter().flat_map(|file| std::mem::take(&mut by_file[file])).collect())
    }

    /// Makes the start of every part exact, and tells whether any has moved. Each round settles at
    /// least the first that was wrong in each file, and most often all.
    pub fn find_starts(&self, split_bytes: &dyn Fn(u64) -> u64, survey: &Surveyor) -> Result<bool> {
        let mut has_moved = false;
        let mut ends = HashMap::<(String, Range<u64>), Result<Survey>>::default();
        let key = |path: &str, part: &Part| (path.to_owned(), part.range.clone());
        while self.cuts.lock().values().any(|cut| cut.has_guessed_starts) {
            let splits = self.splits_by_file(split_bytes)?.into_iter().flatten();
            let is_open = |split: &Split| self.cuts.lock()[&split.path].has_guessed_starts;
            let unknown = splits
                .filter(is_open)
                .filter_map(|split| Some((key(&split.path, split.part.as_ref()?), split)));
            let (keys, splits): (Vec<_>, _) =
                unknown.filter(|(key, _)| !ends.contains_key(key)).unzip();
            ends.extend(keys.into_iter().zip(survey(splits)?));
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

    /// As [`settle`](Self::settle), with the reading done by others.
    pub fn settle_with(
        &mut self,
        needed: Needed,
        split_bytes: &dyn Fn(u64) -> u64,
        survey: &Surveyor,
    ) -> Result<bool> {
        let unsure = self.unsure(needed);
        if unsure.is_empty() {
            return Ok(false);
        }
        self.splits_by_file(split_bytes).and_then(|_| self.find_starts(split_bytes, survey))?;
        let by_file = self.splits_by_file(split_bytes)?;
        let mut splits = Vec::new();
        for Unsure { member, used, .. } in &unsure {
            let surveying = |split: &Split| Split { surveyed: used.clone(), ..split.clone() };
            splits.extend(by_file[*member].iter().map(surveying));
        }
        let mut surveys = survey(splits)?.into_iter();
        let mut settled = Vec::new();
        for file in unsure {
            let own = surveys.by_ref().take(by_file[file.member].len());
            let own = own.collect::<Result<Vec<_>>>()?;
            settled.push((file.member, file.guessed().settled_by(&file.used, &own)?));
        }
        self.take_in(settled)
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
        let mut input = Input::open_among(&Storage::unrestricted(), &place, usize::MAX)?;
        input.path.clone_from(&self.path);
        let encoding = self.encoding.as_deref().and_then(encoding_named);
        let context = ReadContext { encoding, ..context };
        let reader = self.reader.as_deref().and_then(registry::named);
        let source = read(input, reader, &self.options, context)?;
        source.as_splittable().map_or(Ok(source.clone()), |it| it.confined(&self.types, part))
    }

    /// Reads it through, to learn where the next part starts and perhaps its true types.
    pub fn survey(&self, context: ReadContext) -> Result<Survey> {
        let unchecked = self.part.clone().map(|part| Part { next_start: None, ..part });
        let source = self.open(unchecked, context)?;
        let survey = |guessed: &dyn GuessedTypes| guessed.survey(&self.surveyed, context.run);
        source.as_guessed().map_or(Ok(Survey::default()), survey)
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
        let members = splits.iter().map(member).collect::<Result<_>>()?;
        Ok(Arc::new(FileSet::stated(fields, members, context.environment)))
    }
}
