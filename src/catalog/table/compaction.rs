//! Merges neighbouring segments that are small, so that many small commits leave few.
//!
//! A segment joins the one before it if that is less than twice as large. Sizes then fall by half
//! towards the end of a table: it has as many small segments as their rows have binary digits, and
//! a row is written about that often.

use std::ops::Range;
use std::sync::Arc;

use super::segment::Segment;
use super::writer::SegmentWriter;
use crate::Result;

/// A segment of up to this much is quickly written again.
const SMALL_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effort {
    /// After each statement.
    Routine,
    /// As a database is closed: every row gets into a file, and a small file is made current.
    Closing,
    /// For CHECKPOINT: the files have just the table's rows, and are as few as can be.
    Full,
}

/// Neighbours that are to be one segment.
struct Group {
    places: Range<usize>,
    rows: usize,
    bytes: usize,
    is_inline: bool,
}

impl SegmentWriter<'_> {
    pub fn compacted(
        &self,
        segments: Vec<Arc<Segment>>,
        effort: Effort,
    ) -> Result<Vec<Arc<Segment>>> {
        let groups = self.groups(&segments, effort);
        let is_rewritten = |group: &&Group| {
            let first = &segments[group.places.start];
            let is_stale = || group.is_inline || !first.is_current(&self.columns);
            group.places.len() > 1
                || match effort {
                    Effort::Routine => false,
                    Effort::Closing => group.bytes <= SMALL_BYTES && is_stale(),
                    Effort::Full => is_stale(),
                }
        };
        let due = Vec::from_iter(groups.iter().filter(is_rewritten));
        if due.is_empty() {
            return Ok(segments);
        }
        let rewrite = |group: &Group| {
            self.rewritten(&segments[group.places.clone()], effort == Effort::Routine)
        };
        let mut rewritten = self.run.map_in_parallel(due, rewrite)?.into_iter();
        let segment_of = |group: &Group| match is_rewritten(&group) {
            true => rewritten.next(),
            false => Some(segments[group.places.start].clone()),
        };
        Ok(groups.iter().filter_map(segment_of).collect())
    }

    fn groups(&self, segments: &[Arc<Segment>], effort: Effort) -> Vec<Group> {
        let mut groups: Vec<Group> = Vec::new();
        for (place, segment) in segments.iter().enumerate() {
            let rows = segment.live_rows();
            let bytes = segment.base.bytes / segment.positions() * rows;
            let is_inline = segment.base.is_inline();
            let mut last = Group { places: place..place + 1, rows, bytes, is_inline };
            while let Some(before) =
                groups.pop_if(|before| self.should_merge(before, &last, effort))
            {
                last.places.start = before.places.start;
                last.rows += before.rows;
                last.bytes += before.bytes;
                last.is_inline &= before.is_inline;
            }
            groups.push(last);
        }
        groups
    }

    fn should_merge(&self, before: &Group, last: &Group, effort: Effort) -> bool {
        let is_worth_it = match effort {
            Effort::Full => true,
            Effort::Closing if before.is_inline && last.is_inline => true,
            _ => before.rows < 2 * last.rows,
        };
        is_worth_it && self.fits(before.rows + last.rows, before.bytes + last.bytes)
    }
}
