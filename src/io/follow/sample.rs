//! Waits until a followed input has enough in it to tell its format by.

use std::io::Read;
use std::time::Duration;

use super::detect::Detected;
use super::packing::Packing;
use super::whole;
use crate::io::cutter::RECORD_BYTES;
use crate::io::growing::Stretch;
use crate::io::set::check_listed;
use crate::io::{ReadContext, Reader};
use crate::plan::Setting;
use crate::storage::{Pipe, list_now};
use crate::{Error, Result};

/// The layout and the types come from up to this much, unless the first record is longer.
const SAMPLE_BYTES: usize = 4 << 20;

/// How often an input that is too short to tell them is looked at again.
const POLL: Duration = Duration::from_millis(25);

/// An input whose format is to be worked out.
pub(super) struct Sampled<'a> {
    pub paths: &'a [String],
    pub pipe: Option<&'a Pipe>,
    pub reader: Option<Reader>,
    pub options: &'a [Setting],
    pub once: bool,
    pub is_checkpointed: bool,
}

impl Sampled<'_> {
    /// Waits for its columns, and if it `needs_types` for a row as well.
    pub fn wait(&self, needs_types: bool, context: ReadContext) -> Result<Detected> {
        loop {
            context.run.check()?;
            let (detected, may_grow) = self.look(context)?;
            match detected {
                Some(detected) if detected.format.is_typed() || !needs_types => {
                    return Ok(detected);
                }
                Some(detected) if !may_grow && !self.is_checkpointed => return Ok(detected),
                _ if may_grow => std::thread::sleep(POLL),
                _ => {
                    let hint =
                        "run it when there are some, or give the types with `columns`".to_owned();
                    return Err(Error::file(
                        &self.paths[0],
                        "it has no rows yet to tell its columns by",
                    )
                    .with_hint(hint));
                }
            }
        }
    }

    /// The format of the first file with rows, or else of any; and whether to hope for more.
    fn look(&self, context: ReadContext) -> Result<(Option<Detected>, bool)> {
        if let Some(pipe) = self.pipe {
            let mut has_ended = false;
            let arrived = |most| pipe.arrived(most).inspect(|(_, is_all)| has_ended = *is_all);
            return Ok((self.detect(&self.paths[0], arrived, context)?, !has_ended));
        }
        let mut best = None;
        let files = list_now(context.storage, self.paths, context.run)?;
        check_listed(context.storage, self.paths, &files)?;
        for path in files {
            let start = |most: usize| {
                let unreadable = |cause| context.storage.unreadable(&path, &cause);
                let file = context.storage.store_of(&path).object(&path).map_err(unreadable)?;
                let is_compressed = Packing::of_file(&*file, &path)? == Packing::Compressed;
                let mut bytes = Vec::new();
                let read = match is_compressed {
                    true => whole::unpacked(&path, context)?
                        .take(most as u64)
                        .read_to_end(&mut bytes)
                        .map(|_| bytes),
                    false => file.read_range(0, most),
                };
                let bytes = read.map_err(|cause| Error::file(&path, cause))?;
                Ok((bytes, is_compressed || (self.once && !self.is_checkpointed)))
            };
            match self.detect(&path, start, context)? {
                Some(typed) if typed.format.is_typed() => return Ok((Some(typed), false)),
                untyped => best = best.or(untyped),
            }
        }
        Ok((best, !self.once))
    }

    /// `start` gives up to so many bytes of the input, and whether no more will be added to it.
    fn detect(
        &self,
        path: &str,
        mut start: impl FnMut(usize) -> Result<(Vec<u8>, bool)>,
        context: ReadContext,
    ) -> Result<Option<Detected>> {
        let mut most = SAMPLE_BYTES;
        loop {
            let (bytes, has_ended) = start(most)?;
            let sample = Stretch {
                bytes: &bytes,
                path,
                lines_before: 0,
                is_last: has_ended && bytes.len() < most,
            };
            let detected = Detected::from_sample(
                &sample,
                self.pipe.is_some(),
                self.reader,
                self.options,
                context,
            )?;
            if bytes.len() < most
                || detected.as_ref().is_some_and(|detected| detected.format.is_typed())
            {
                return Ok(detected);
            } else if most > RECORD_BYTES {
                return Err(Error::file(
                    path,
                    format!("its first record runs past {RECORD_BYTES} bytes"),
                ));
            }
            most *= 2;
        }
    }
}
