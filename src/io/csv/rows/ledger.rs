//! Checks the sums of the rows that may be totals, which are called suspects.
//!
//! A row is a total if its label says so and the rows around it add up to it. It is data if that
//! could well be chance, and an error if only one of the two says so.

use std::ops::Range;

use super::record::{Kind, Record};
use super::totals::{Amount, Label, MARKS, RowLabel, Totals, outweighing_cells};
use crate::io::csv::infer::{DecimalMark, is_among};
use crate::io::csv::scan::{Chunk, Fault};

/// A total may sum the rows back to, or up to, any of so many totals on either side.
const MOST_NESTED: usize = 64;

/// How far rounded shares may be from their total, as a part of it.
const ROUNDING_OF_SHARES: f64 = 0.01;

/// What a spreadsheet may list below a total.
const STATISTICS: &str = "count min max minimum maximum median stdev";

/// The numbers of a column so far, read with one decimal mark.
#[derive(Clone, Copy)]
struct Account {
    sum: f64,
    least: f64,
    most: f64,
}

struct Suspect {
    /// Where the row is in the input.
    place: u64,
    label: Label,
    /// The row's own number for each account.
    amounts: Vec<Option<Amount>>,
    /// The sum of each account over the rows above, without the suspects.
    sums_above: Vec<f64>,
    rows_above: usize,
    has_values: bool,
    /// Whether the row fills fewer cells than its neighbour, or has a word in a typed column:
    /// `Total,,13` below `B,beans,4`.
    is_unlike_a_row: bool,
    /// Whether the row has words or dates of its own, as `Total,Paris,100` does.
    has_details: bool,
    /// The place of the next row, if that has the label of a statistic.
    statistic_below: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Finding {
    Data,
    Total,
    InDoubt,
}

/// How many suspects have some label, and how many of those add up.
#[derive(Clone, Copy, Default)]
struct Peers {
    all: usize,
    adding_up: usize,
}

/// What the rest of the input says about a suspect.
struct Context {
    /// How many cells add up to the suspect's numbers. The more, the less likely it is chance.
    cells_summed: usize,
    /// Whether all the rows of data are on one side of the suspect.
    is_at_an_end: bool,
    peers: Peers,
    /// Whether some row of the input surely is a total.
    has_totals: bool,
}

/// The running sums and the suspects of an input, which is added a chunk at a time, in order.
#[derive(Default)]
pub(in crate::io::csv) struct Ledger {
    /// For each typed column, one for each of [`MARKS`].
    accounts: Vec<Account>,
    /// The rows so far that are no suspects.
    rows: usize,
    suspects: Vec<Suspect>,
}

impl Suspect {
    fn finding(&self, context: Context) -> Finding {
        let Self { label, is_unlike_a_row, has_details, .. } = *self;
        let Context { cells_summed, is_at_an_end, peers, has_totals } = context;
        // `Total` may be a category like any other, which adds up now and then.
        let is_a_category = peers.all > 1 && peers.adding_up * 2 < peers.all && !is_unlike_a_row;
        if is_a_category || !self.has_values {
            return Finding::Data;
        }
        // `Total,Paris,100` among other firms.
        let is_a_full_row = has_details && !is_unlike_a_row;
        // `A Total,,5` and `B Total,,8`.
        let is_one_of_a_series = peers.adding_up > 1;
        let is_a_name = is_a_full_row && !is_one_of_a_series;
        let is_the_only_total = label == Label::Total && !has_details && peers.all == 1;
        // One row with the same number is most often chance.
        let adds_up = cells_summed > 1 || cells_summed == 1 && (has_totals || is_the_only_total);
        let doubt_if = |is_in_doubt| if is_in_doubt { Finding::InDoubt } else { Finding::Data };
        match label {
            Label::Blank => doubt_if(cells_summed > 1),
            Label::Unknown => doubt_if(cells_summed > 2 && !is_a_name),
            Label::Total if is_a_name && !is_at_an_end => Finding::Data,
            Label::Total if adds_up => Finding::Total,
            Label::Total => {
                // `Total,10` below rows that add up to 9.
                let is_expected = !has_details && has_totals || is_the_only_total && is_at_an_end;
                doubt_if(is_unlike_a_row || is_expected)
            }
            Label::Average | Label::Loose if is_a_full_row => Finding::Data,
            Label::Average if adds_up && (is_unlike_a_row || is_at_an_end) => Finding::Total,
            Label::Average => Finding::Data,
            Label::Loose => {
                // `All regions,69` needs more than its sum, which `all,50` may match by chance.
                let has_other_signs = is_unlike_a_row || has_totals || is_one_of_a_series;
                if adds_up && has_other_signs || is_at_an_end && cells_summed > 2 {
                    return Finding::Total;
                }
                doubt_if(is_at_an_end && (adds_up || is_unlike_a_row && !has_details))
            }
        }
    }
}

/// A suspect's record, and those right above and below it.
struct Surroundings {
    record: Record,
    above: Option<Record>,
    below: Option<Record>,
    label_column: usize,
}

impl Surroundings {
    fn neighbours(&self) -> impl Iterator<Item = &Record> {
        self.above.iter().chain(&self.below)
    }

    /// The suspect's number in `column`, unless it is an id: in `3,Total` below `1,Shell` and
    /// `2,BP`, the 3 is no sum.
    fn amount(&self, column: usize, mark: DecimalMark) -> Option<Amount> {
        let own = Amount::of(self.record.cell(column), mark)?;
        let previous = self.above.as_ref().and_then(|above| Amount::of(above.cell(column), mark));
        let counts_on = previous.is_some_and(|previous| previous.value + 1.0 == own.value);
        let is_an_id = column < self.label_column && counts_on;
        (!is_an_id).then_some(own)
    }

    /// Whether `column` has a word or a date that is no label, and is not just copied from a
    /// neighbour, as the name of a group would be.
    fn is_detail(&self, column: usize) -> bool {
        let cell = self.record.cell(column);
        matches!(self.record.kind(column), Kind::Word | Kind::Other)
            && column != self.label_column
            && Label::of_cell(cell).is_none()
            && Amount::of(cell, DecimalMark::Point).is_none()
            && self.neighbours().all(|other| other.cell(column) != cell)
    }
}

impl Ledger {
    /// The ledger of one chunk, in which the place of a row is its offset.
    pub fn of(chunk: &Chunk, suspects: &[usize]) -> Self {
        let mut ledger = Self::default();
        ledger.add(chunk, suspects, |offset| offset as u64);
        ledger
    }

    /// `place` turns an offset in the chunk into a place in the input.
    pub fn add(&mut self, chunk: &Chunk, suspects: &[usize], place: impl Fn(usize) -> u64) {
        let kinds = &chunk.shape.kinds;
        let columns: Vec<usize> = (0..kinds.len()).filter(|&at| kinds[at].is_value()).collect();
        let empty = Account { sum: 0.0, least: f64::INFINITY, most: f64::NEG_INFINITY };
        self.accounts.resize(columns.len() * MARKS.len(), empty);
        for row in 0..chunk.rows() {
            if suspects.binary_search(&row).is_ok() {
                let suspect = self.suspect(chunk, row, &columns, &place);
                self.suspects.extend(suspect);
                continue;
            }
            self.rows += 1;
            let cells = columns.iter().map(|&column| chunk.column(column).content(row));
            let amounts = cells.flat_map(|cell| MARKS.map(|mark| Amount::of(cell, mark)));
            for (account, amount) in self.accounts.iter_mut().zip(amounts) {
                let Some(Amount { value, .. }) = amount else { continue };
                account.sum += value;
                account.least = account.least.min(value);
                account.most = account.most.max(value);
            }
        }
    }

    fn suspect(
        &self,
        chunk: &Chunk,
        row: usize,
        typed_columns: &[usize],
        place: impl Fn(usize) -> u64,
    ) -> Option<Suspect> {
        let RowLabel { label, column: label_column } = RowLabel::of_suspect(chunk, row)?;
        let around = Surroundings {
            record: chunk.record(row)?,
            above: row.checked_sub(1).and_then(|above| chunk.record(above)),
            below: if row + 1 < chunk.rows() { chunk.record(row + 1) } else { None },
            label_column,
        };
        let record = &around.record;
        let amounts_in = |&column: &usize| MARKS.map(|mark| around.amount(column, mark));
        let amounts: Vec<_> = typed_columns.iter().flat_map(amounts_in).collect();
        // `Total,35` in a wider table has its number in a column of text.
        let has_shifted_values = record.width() < chunk.shape.named_width && record.has_values();
        let is_emptier = around.neighbours().next().is_some_and(|it| record.filled < it.filled);
        let has_a_statistic =
            around.below.as_ref().is_some_and(|row| is_among(row.cell(label_column), STATISTICS));
        Some(Suspect {
            place: place(record.start),
            label,
            sums_above: self.accounts.iter().map(|account| account.sum).collect(),
            rows_above: self.rows,
            has_values: amounts.iter().any(Option::is_some) || has_shifted_values,
            amounts,
            is_unlike_a_row: is_emptier || chunk.shape.fit(record).misfits > 0,
            has_details: (0..record.width()).any(|column| around.is_detail(column)),
            statistic_below: has_a_statistic.then(|| place(chunk.offset_of(row + 1))),
        })
    }

    /// The rows above a boundary. Boundary 0 is the start of the input, the next ones are the
    /// suspects, and the last is the end.
    fn rows_above(&self, boundary: usize) -> usize {
        let Some(index) = boundary.checked_sub(1) else { return 0 };
        self.suspects.get(index).map_or(self.rows, |suspect| suspect.rows_above)
    }

    fn sum_above(&self, boundary: usize, account: usize) -> f64 {
        let Some(index) = boundary.checked_sub(1) else { return 0.0 };
        let suspect = self.suspects.get(index);
        suspect.map_or(self.accounts[account].sum, |suspect| suspect.sums_above[account])
    }

    /// How many cells `suspect` sums, if it is the total of the rows `between` two boundaries.
    fn cells_summed(&self, suspect: &Suspect, between: Range<usize>) -> Option<usize> {
        let rows = self.rows_above(between.end) - self.rows_above(between.start);
        let divisor = if suspect.label == Label::Average { rows as f64 } else { 1.0 };
        let error = |account: usize, amount: Amount| {
            let sum = self.sum_above(between.end, account) - self.sum_above(between.start, account);
            (sum / divisor - amount.value).abs()
        };
        let is_sum = |account: usize| {
            suspect.amounts[account]
                .is_some_and(|it| it.value != 0.0 && error(account, it) <= it.tolerance)
        };
        // Whether a total could have this cell, be it the sum or not.
        let is_explained = |account: usize| {
            let Some(amount) = suspect.amounts[account] else { return true };
            let is_rounded = error(account, amount) <= amount.value.abs() * ROUNDING_OF_SHARES;
            // A year or a rate is not summed, and lies among the values of its column.
            let Account { least, most, .. } = self.accounts[account];
            let is_in_range = (least..=most).contains(&amount.value);
            is_sum(account) || is_rounded || is_in_range || amount.value == 0.0
        };
        // Either decimal mark will do.
        let columns = (0..self.accounts.len()).step_by(MARKS.len());
        let are_explained = columns.clone().all(|at| is_explained(at) || is_explained(at + 1));
        let summed_columns = columns.filter(|&at| is_sum(at) || is_sum(at + 1)).count();
        // A copy of one row is no more of a total for being wide.
        let cells = if rows > 1 { rows * summed_columns } else { rows };
        (are_explained && summed_columns > 0).then_some(cells)
    }

    /// The most cells that the suspect at `index` sums, in any run of rows that it starts or ends.
    fn most_cells_summed(&self, index: usize) -> usize {
        let own = index + 1;
        let last = self.suspects.len() + 1;
        let above = (own.saturating_sub(MOST_NESTED)..own).chain([0]).map(|start| start..own);
        let below = (own + 1..last.min(own + MOST_NESTED)).chain([last]).map(|end| own..end);
        let runs = above.chain(below);
        runs.filter_map(|run| self.cells_summed(&self.suspects[index], run)).max().unwrap_or(0)
    }

    /// What each suspect is.
    fn findings(&self) -> Vec<Finding> {
        let cells_summed: Vec<usize> =
            (0..self.suspects.len()).map(|index| self.most_cells_summed(index)).collect();
        let mut peers = [Peers::default(); Label::Unknown as usize + 1];
        for (suspect, cells) in self.suspects.iter().zip(&cells_summed) {
            peers[suspect.label as usize].all += 1;
            peers[suspect.label as usize].adding_up += usize::from(*cells > 0);
        }
        let find = |has_totals: bool| -> Vec<Finding> {
            let finding = |(suspect, &cells_summed): (&Suspect, &usize)| {
                suspect.finding(Context {
                    cells_summed,
                    is_at_an_end: [0, self.rows].contains(&suspect.rows_above),
                    peers: peers[suspect.label as usize],
                    has_totals,
                })
            };
            self.suspects.iter().zip(&cells_summed).map(finding).collect()
        };
        // One sure total makes the other suspects more likely to be totals too.
        let sure = find(false);
        if sure.contains(&Finding::Total) { find(true) } else { sure }
    }

    /// Which rows to look at in the rest of a longer input, judging by these first ones.
    pub fn outlook(&self) -> Totals {
        let labelled = || self.suspects.iter().filter(|suspect| suspect.label == Label::Total);
        if self.findings().contains(&Finding::Total) || labelled().any(|it| it.is_unlike_a_row) {
            Totals::Likely
        } else if labelled().count() > 2 {
            // `Total` is a category here.
            Totals::Absent
        } else {
            Totals::Unlikely
        }
    }

    /// The places of the totals of a whole input, in order, or of a row in doubt with its fault.
    pub fn totals(&self) -> Result<Vec<u64>, (u64, Fault)> {
        let mut totals = Vec::new();
        for (suspect, finding) in self.suspects.iter().zip(self.findings()) {
            match finding {
                Finding::Total => {
                    // `Count,2` and `Max,23` at the end, below the total.
                    let rows_below = self.rows - suspect.rows_above;
                    if let Some(place) = suspect.statistic_below
                        && rows_below <= STATISTICS.split(' ').count()
                    {
                        return Err((place, statistic(rows_below)));
                    }
                    totals.push(suspect.place);
                }
                Finding::InDoubt if self.rows > 0 => {
                    let reason = "the rows around it do not plainly add up to it";
                    return Err((suspect.place, in_doubt(suspect.label, reason)));
                }
                Finding::InDoubt | Finding::Data => {}
            }
        }
        Ok(totals)
    }

    /// The fault for an input that cannot be added up, if one of its `suspects` looks like a total.
    pub fn unchecked(chunk: &Chunk, suspects: &[usize]) -> Option<Fault> {
        let fault = |chunk: &Chunk, row: usize| {
            let label = RowLabel::of_suspect(chunk, row)?.label;
            let is_likely = match label {
                Label::Total => true,
                Label::Loose | Label::Blank => row > 2 && outweighing_cells(chunk, row) > 0,
                Label::Average | Label::Unknown => false,
            };
            let reason = "the rows above it cannot be read again, to add them up";
            is_likely.then(|| Fault { offset: chunk.offset_of(row), ..in_doubt(label, reason) })
        };
        chunk.with_fields(|chunk| suspects.iter().find_map(|&row| fault(chunk, row)))
    }
}

const AS_DATA: &str = "read_csv(…, skip_totals => false) reads";

fn in_doubt(label: Label, reason: &str) -> Fault {
    match label {
        Label::Blank | Label::Unknown => {
            Fault::new(0, "the row seems to be the total of those above it, but no label says so")
                .with_hint(&format!(
                    "read_csv(…, skip_last => 1) leaves it out, and {AS_DATA} it as data"
                ))
        }
        _ => Fault::new(0, &format!("the row has the label of a total, but {reason}")).with_hint(
            &format!(
                "read_csv(…, skip_totals => true) leaves out every row with such a label, and \
                 {AS_DATA} them as data"
            ),
        ),
    }
}

fn statistic(rows_left: usize) -> Fault {
    let cause = "the row below the total seems to be a statistic of the table";
    Fault::new(0, cause).with_hint(&format!(
        "read_csv(…, skip_last => {rows_left}) leaves out the last rows, and {AS_DATA} all as data"
    ))
}
