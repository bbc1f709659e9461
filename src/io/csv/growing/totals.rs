//! The totals of a followed file, whose rows come a piece at a time.

use super::layout::text_of;
use crate::Result;
use crate::io::csv::options::Options;
use crate::io::csv::rows::{Ledger, Shape, Totals};
use crate::io::csv::scan::{Chunk, Fault};
use crate::io::growing::{Earlier, Stretch};

/// Finds them in each piece of one file.
pub(super) struct TotalFinder {
    outlook: Totals,
    has_totals: bool,
}

impl TotalFinder {
    pub fn new(shape: &Shape, options: &Options) -> Self {
        let has_none = options.skips_totals == Some(false)
            || options.skips_totals.is_none() && shape.is_verbatim;
        let outlook = if has_none { Totals::Absent } else { Totals::Likely };
        Self { outlook, has_totals: false }
    }

    /// The rows of `chunk`, which was cut from `text`, that are totals. The `earlier` rows are read
    /// again only if it takes their sums to tell.
    pub fn find(
        &mut self,
        chunk: &Chunk,
        text: &Stretch,
        options: &Options,
        earlier: &dyn Fn() -> Result<Earlier>,
    ) -> Result<Vec<usize>> {
        if options.skips_totals == Some(true) {
            return Ok(Totals::labelled(chunk));
        }
        let mut suspects = self.outlook.suspects(chunk);
        if suspects.is_empty() {
            return Ok(suspects);
        }
        let failed = |fault: Fault| fault.in_text(text.path, &chunk.text, text.lines_before);
        let Earlier { text: above, is_all } = earlier()?;
        let start = above.len() as u64;
        let mut ledger = Ledger::default();
        if let Ok(above) = Chunk::parse(text_of(&above, false), &chunk.shape) {
            ledger.add(&above, &Totals::Likely.suspects(&above), |offset| offset as u64);
        }
        if is_all {
            ledger.add(chunk, &suspects, |offset| start + offset as u64);
        }
        if ledger.outlook() == Totals::Absent {
            self.outlook = Totals::Absent;
            return Ok(Vec::new());
        }
        if !is_all {
            return Ledger::unchecked(chunk, &suspects).map(failed).map_or(Ok(Vec::new()), Err);
        }
        let places = ledger.totals().map_err(|(place, fault)| {
            failed(Fault { offset: place.saturating_sub(start) as usize, ..fault })
        })?;
        suspects.retain(|&row| places.contains(&(start + chunk.offset_of(row) as u64)));
        Ok(suspects)
    }

    /// Past the first rows, only those that start like a total are looked at, unless there was one.
    pub fn pass(&mut self, had_totals: bool) {
        self.has_totals |= had_totals;
        if self.outlook == Totals::Likely && !self.has_totals {
            self.outlook = Totals::Unlikely;
        }
    }
}
