//! Spares a materialised view the opening of each file of a set that is as it was.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Tracking;
use crate::io::format::Reopen;
use crate::io::{FileSource, ReadContext, Reader, read, registry};
use crate::plan::Setting;
use crate::storage::decoding::take_option;
use crate::storage::{Input, Version};
use crate::{Error, Result};

/// What a reader found when it opened one version of a file.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Summary {
    version: Version,
    format: String,
    findings: Arc<[u8]>,
}

/// How the files of a set are opened.
#[derive(Clone, Copy)]
pub(super) struct Opening<'a> {
    pub reader: Option<Reader>,
    pub options: &'a [Setting],
    /// How many files the set has.
    pub count: usize,
    pub context: ReadContext<'a>,
}

impl Opening<'_> {
    /// What opens the file at `path` later, if it then still has this `version`.
    fn later(self, path: &str, version: Version) -> Reopen {
        let Self { reader, count, context, .. } = self;
        let ReadContext { environment, encoding, .. } = context;
        let path = path.to_owned();
        let options = self.options.to_vec();
        let storage = context.storage.clone();
        let temp_dir = context.temp_dir.to_owned();
        let run = context.run.clone();
        Box::new(move || {
            let input = Input::open_among(&storage, &path, count)?;
            if input.version() != Some(version) {
                return Err(Error::file(&path, "the file was changed while it was being read"));
            }
            let context = ReadContext {
                environment,
                storage: &storage,
                temp_dir: &temp_dir,
                run: &run,
                encoding,
                cache: None,
                tracking: None,
            };
            read(input, reader, &options, context)
        })
    }
}

impl Tracking {
    /// The file at `path`, unopened, if there is a summary of it as it is.
    pub(super) fn recall(
        &self,
        path: &str,
        opening: Opening,
    ) -> Result<Option<Arc<dyn FileSource>>> {
        let version = self.listing.get(path).map(|listed| listed.version);
        let summary = self.tracker.summary(self.key_of(path), |it| Some(it.version) == version);
        let Some(Summary { version, format, findings }) = summary else { return Ok(None) };
        let (_, options) = take_option(opening.options)?;
        let recall = registry::named(&format).and_then(|format| format.recall);
        recall.map(|recall| recall(&findings, &options, opening.later(path, version))).transpose()
    }

    /// Keeps a summary of `source`, which has just been opened and had this `version` then.
    pub(super) fn remember(&self, path: &str, version: Option<Version>, source: &dyn FileSource) {
        let listed = self.listing.get(path);
        let listed = listed.filter(|it| it.is_trustworthy && Some(it.version) == version);
        if let Some(listed) = listed
            && let Some((format, findings)) = source.summary()
        {
            let format = format.name.to_owned();
            let summary = Summary { version: listed.version, format, findings: findings.into() };
            self.tracker.keep_summary(self.key_of(path), summary);
        }
    }
}
