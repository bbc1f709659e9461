//! Drops the rows that come too late, and keeps the watermark.
//!
//! Each file has its own: the greatest time in it so far, less the lateness. The query's is the
//! least of those, among the files that have lately had rows. It never moves back.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use arrow::array::Array;
use arrow::buffer::BooleanBuffer;

use super::Frontier;
use super::frontier::Clock;
use crate::Result;
use crate::data::{Batch, Change, Element, MICROS_PER_DAY};
use crate::functions::calendar::hopping::has_windows;
use crate::pipeline::Run;
use crate::plan::{Origin, Reject, WindowShape};
use crate::stream::clock::Now;
use crate::stream::operator::{Message, Operator, Tables, table_of_numbers};

/// A time that is further in the future is a mistake, and moves no watermark. A local time may be
/// ahead by less.
const MOST_AHEAD: i64 = MICROS_PER_DAY;

pub(in crate::stream) struct WatermarkSpec {
    pub time: usize,
    /// What the note calls it.
    pub name: String,
    pub shape: WindowShape,
    pub lateness: i64,
    pub idle_timeout: i64,
    /// If its input already has a frontier, it follows that, and no row is late.
    pub inherited: Option<Frontier>,
    /// The columns with the line and the text of each row, if it has those.
    pub trace: Option<[usize; 2]>,
    pub now: Now,
}

pub(in crate::stream) struct Watermark {
    spec: WatermarkSpec,
    /// What the nodes above read. It is the watermark until the input ends.
    clock: Clock,
    watermark: i64,
    /// Of all files, idle or not.
    greatest: i64,
    /// The files that are not idle.
    active: BTreeMap<u64, Activity>,
    late_rows: usize,
}

#[derive(Clone, Copy)]
struct Activity {
    greatest: i64,
    /// When it last had rows, by the wall clock.
    seen_at: i64,
}

impl Watermark {
    /// Also gives its frontier.
    pub fn new(spec: WatermarkSpec) -> (Self, Frontier) {
        let clock = Clock::new(i64::MIN.into());
        let frontier = Frontier::of(clock.clone());
        let active = BTreeMap::new();
        let watermark =
            Self { spec, clock, watermark: i64::MIN, greatest: i64::MIN, active, late_rows: 0 };
        (watermark, frontier)
    }

    fn is_late(&self, time: i64, watermark: i64) -> bool {
        time < watermark
            && match self.spec.shape {
                WindowShape::Hopping(hopping) => hopping.first_end(time) <= watermark,
                WindowShape::Session { .. } | WindowShape::Unwindowed => true,
            }
    }

    /// Which of `rows` are kept, and the numbers of those that are late. Each is judged by the rows
    /// before it, so the boundaries of micro-batches make no difference.
    fn judge(&mut self, rows: &Batch, origin: &Origin) -> (BooleanBuffer, Vec<usize>) {
        let now = self.spec.now.get();
        let others = self.active.iter().filter(|(file, _)| **file != origin.file);
        let least_other = others.map(|(_, other)| other.greatest).min().unwrap_or(i64::MAX);
        // A file that is waiting to be read may start anywhere.
        let limit = if origin.has_backlog { i64::MIN } else { least_other };
        let mut own = self.active.get(&origin.file).map_or(i64::MIN, |own| own.greatest);
        let can_be_late = self.spec.inherited.is_none();
        let times = i64::reader(&rows.columns[self.spec.time]);
        let nulls = rows.columns[self.spec.time].nulls();
        let mut late = Vec::new();
        let kept = BooleanBuffer::collect_bool(rows.rows, |row| {
            let time = times[row];
            if nulls.is_some_and(|nulls| nulls.is_null(row)) || !has_windows(time) {
                return false;
            }
            let watermark = self.watermark.max(own.min(limit).saturating_sub(self.spec.lateness));
            if time > own && time - MOST_AHEAD <= now {
                own = time;
            }
            let is_late = can_be_late && self.is_late(time, watermark);
            if is_late {
                late.push(row);
            }
            !is_late
        });
        if origin.has_records || rows.rows > 0 {
            self.active.insert(origin.file, Activity { greatest: own, seen_at: now });
            self.greatest = self.greatest.max(own);
        }
        (kept, late)
    }

    fn expire_idle_files(&mut self, origin: &Origin) {
        let idle_before = self.spec.now.get().saturating_sub(self.spec.idle_timeout);
        let has_rows = |file: u64| origin.has_records && origin.file == file;
        self.active.retain(|file, own| own.seen_at > idle_before || has_rows(*file));
    }

    fn reject(&self, rows: &Batch, late: &[usize], origin: &Origin) {
        let Some(rejects) = &origin.rejects else { return };
        for &row in late {
            let trace = self.spec.trace.map(|columns| columns.map(|at| &rows.columns[at]));
            rejects.add(Reject {
                file: origin.path.to_string(),
                line: trace.and_then(|[lines, _]| i64::at(lines, row)),
                reason: format!("it is late, going by {}", self.spec.name),
                record: trace.and_then(|[_, texts]| <&str>::at(texts, row)).map(str::to_owned),
            });
        }
    }
}

impl Operator for Watermark {
    fn step(&mut self, inputs: &[Message], _: &Run) -> Result<Change> {
        let Message { change: Change { added: rows, .. }, has_ended, origin } = &inputs[0];
        let origin = origin.clone().unwrap_or_default();
        if !origin.has_backlog {
            self.expire_idle_files(&origin);
        }
        let (kept, late) = self.judge(rows, &origin);
        self.late_rows += late.len();
        self.reject(rows, &late, &origin);
        let least_active = self.active.values().map(|file| file.greatest).min();
        let reached = match &self.spec.inherited {
            Some(frontier) => frontier.now(),
            None if origin.has_backlog => i64::MIN,
            None => least_active.unwrap_or(self.greatest),
        };
        self.watermark = self.watermark.max(reached.saturating_sub(self.spec.lateness));
        self.clock.store(if *has_ended { i64::MAX } else { self.watermark }, Ordering::Relaxed);
        rows.filter(&kept).map(Change::adding)
    }

    fn waits_for_time(&self) -> bool {
        self.spec.inherited.is_none() && self.active.values().any(|it| it.greatest < self.greatest)
    }

    fn note(&self) -> Option<String> {
        let rows = if self.late_rows == 1 { "row was" } else { "rows were" };
        (self.late_rows > 0).then(|| {
            format!(
                "{} late {rows} left out, going by {}; a greater `lateness` waits longer",
                self.late_rows, self.spec.name
            )
        })
    }

    fn save(&self, tables: &mut Vec<Batch>) -> Result<()> {
        tables.extend([self.greatest, self.watermark].map(|time| table_of_numbers([time])));
        let numbers = |(file, own): (&u64, &Activity)| [*file as i64, own.greatest, own.seen_at];
        tables.push(table_of_numbers(self.active.iter().flat_map(numbers)));
        Ok(())
    }

    /// Format 1 has one greatest time for all files.
    fn load(&mut self, tables: &mut Tables, _: &Run) -> Result<()> {
        self.greatest = tables.number()?;
        if tables.is_format_1 {
            let own = self.spec.inherited.is_none().then_some(self.greatest);
            self.watermark = own.unwrap_or(i64::MIN).saturating_sub(self.spec.lateness);
            return Ok(());
        }
        self.watermark = tables.number()?;
        for &[file, greatest, seen_at] in tables.numbers()?.as_chunks().0 {
            self.active.insert(file as u64, Activity { greatest, seen_at });
        }
        Ok(())
    }
}
