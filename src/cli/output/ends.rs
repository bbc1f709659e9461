//! The first and the last rows of a result, which is all that a screen has room for.

use std::collections::VecDeque;

use sipql::arrow::array::RecordBatch;

use super::cells::{Row, rows_of};
use super::{Look, Rows};
use crate::cli::terminal::counted;

pub struct Ends {
    pub head: Vec<Row>,
    pub hidden: usize,
    pub tail: Vec<Row>,
}

impl Ends {
    /// A result of up to `most` rows is kept whole. Of a longer one, `at_each_end` rows are kept at
    /// each end, but no more than `most` in all.
    pub fn of(rows: Rows, most: usize, at_each_end: usize, look: &Look) -> sipql::Result<Self> {
        let at_each_end = at_each_end.min(most / 2);
        let mut head = Vec::new();
        let mut last_batches = VecDeque::new();
        let mut count = 0;
        for batch in rows {
            let batch = batch?;
            let for_head = batch.num_rows().min(most - head.len());
            head.extend(rows_of(&batch.slice(0, for_head), look)?);
            count += batch.num_rows();
            let kept = batch.num_rows().min(at_each_end);
            last_batches.push_back(batch.slice(batch.num_rows() - kept, kept));
            // Until there are too many rows, no tail is wanted.
            while count > most && rows_after_first(&last_batches) >= at_each_end {
                last_batches.pop_front();
            }
        }
        if count <= most {
            return Ok(Self { head, hidden: 0, tail: Vec::new() });
        }
        head.truncate(at_each_end);
        let mut tail = last_batches
            .iter()
            .map(|batch| rows_of(batch, look))
            .collect::<Result<Vec<_>, _>>()?
            .concat();
        tail.drain(..tail.len() - at_each_end);
        Ok(Self { head, hidden: count - 2 * at_each_end, tail })
    }
}

fn rows_after_first(batches: &VecDeque<RecordBatch>) -> usize {
    batches.iter().skip(1).map(RecordBatch::num_rows).sum()
}

/// Such as `1 row` or `100 rows (60 hidden)`.
pub fn shown_of(shown: usize, all: usize, noun: &str) -> String {
    let count = counted(all, noun);
    if shown < all { format!("{count} ({} hidden)", all - shown) } else { count }
}
