//! Chooses the separator: reads the head of a text with each likely one, and keeps the candidate
//! that explains it best.

use std::cmp::Reverse;

use super::aligned;
use super::candidate::Candidate;
use super::header::has_plain_header;
use super::leading::{RECORDS_READ, leading_records};
use super::top::Top;
use crate::io::csv::dialect::Separator;
use crate::io::csv::options::Options;
use crate::io::csv::rows::{Kind, Record, column_kinds};
use crate::io::csv::scan::{BARS, Text};
use crate::io::csv::verbatim;

/// The common delimiters, in order of preference where they explain the text equally well.
pub(in crate::io::csv) const DELIMITERS: [u8; 4] = [b',', b'\t', b';', b'|'];

/// The characters that a rarer delimiter is made of.
const RARE_MARKS: &str = "|^~:§¦¬þ\x01\x1f";

/// `given` is a separator that the user or the text has named, and `extension` is the file's.
pub(super) fn best_candidate(
    text: &Text,
    given: Option<Separator>,
    options: &Options,
    extension: &str,
) -> Candidate {
    let read = |separator| Candidate::new(text, separator, options);
    let read_if_evident = |separator| Some(read(separator)).filter(|it| is_evident(it, text));
    if let Some(verbatim) = read_verbatim(text, given.as_ref(), options) {
        return verbatim;
    }
    if let Some(separator) = given {
        return read(separator);
    }
    let lines = text.lines().take(RECORDS_READ).filter(|line| !line.trim().is_empty());
    let first_line = lines.clone().next().unwrap_or_default();

    // These go first, since a common delimiter may split their lines evenly too.
    let web_log = first_line.contains("] \"").then_some(Separator::WebLog);
    let has_bars = lines.clone().any(|line| line.trim_start().starts_with(BARS));
    let bars = has_bars.then_some(Separator::Bars);
    let long = rare_delimiters(first_line).filter(|run| run.len() > 1 && run.contains(['|', ':']));
    let mut distinctive = web_log.into_iter().chain(bars).chain(long.map(Separator::delimiter));
    if let Some(found) = distinctive.find_map(read_if_evident) {
        return found;
    }

    let has_doubtful_title = |it: &Candidate| it.top.title.rows > 0 && it.top.title.is_by_shape;
    match best_common_delimiter(text, options, extension == "tsv") {
        Some(common) if !has_doubtful_title(&common) => common,
        doubtful => rare_delimiters(first_line)
            .map(Separator::delimiter)
            .find_map(read_if_evident)
            .or_else(|| aligned::find(text, options))
            .or(doubtful)
            .unwrap_or_else(|| read(Separator::None)),
    }
}

/// The candidate for a file whose header has the mark of [`verbatim`].
fn read_verbatim(text: &Text, given: Option<&Separator>, options: &Options) -> Option<Candidate> {
    let has_a_quote = text.lines().next().is_some_and(|line| line.contains('"'));
    let is_header_overruled = options.header == Some(false) || options.header_rows.is_some();
    if !has_a_quote && !options.is_verbatim || is_header_overruled {
        return None;
    }
    let is_allowed = |&byte: &u8| given.is_none_or(|given| *given == Separator::Byte(byte));
    DELIMITERS.into_iter().filter(is_allowed).find_map(|delimiter| {
        let mut dialect = options.dialect(Separator::Byte(delimiter));
        let records = leading_records(text, &dialect);
        let is_marked = options.is_verbatim || verbatim::is_marked(&records, delimiter);
        if !is_marked || records.is_empty() {
            return None;
        }
        if records[0].width() == 1 {
            dialect.separator = Separator::None;
        }
        Some(Candidate { dialect, records, top: Top::bare(true), is_verbatim: true })
    })
}

/// How well a delimiter explains the text. The fields are compared in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    /// Whether most records are split as the first of the table is.
    fits: bool,
    needs_no_doubtful_title: bool,
    /// The records that are split otherwise, or whose quotes are broken.
    misfits: Reverse<usize>,
    has_plain_header: bool,
    suits_the_extension: bool,
    /// The bytes that are left in numbers and dates: `1,5;2,5` is not cut at its commas.
    typed_bytes: usize,
    width: usize,
}

struct Scored {
    candidate: Candidate,
    score: Score,
}

fn best_common_delimiter(text: &Text, options: &Options, is_tsv: bool) -> Option<Candidate> {
    let mut best: Option<Scored> = None;
    for delimiter in DELIMITERS {
        let is_possible = ![options.quote, options.comment].contains(&Some(delimiter))
            && memchr::memchr(delimiter, text.bytes()).is_some();
        if !is_possible || best.as_ref().is_some_and(|best| best.rules_out(delimiter, text)) {
            continue;
        }
        let candidate = Candidate::new(text, Separator::Byte(delimiter), options);
        if let Some(score) = score(&candidate, delimiter, is_tsv)
            && best.as_ref().is_none_or(|best| score > best.score)
        {
            best = Some(Scored { candidate, score });
        }
    }
    best.map(|best| best.candidate)
}

impl Scored {
    /// Whether `rival` need not be tried: this candidate is flawless, and the rival cannot be,
    /// since the first and the last record lack it.
    fn rules_out(&self, rival: u8, text: &Text) -> bool {
        let Candidate { records, top, .. } = &self.candidate;
        let Some((first, last)) = records.first().zip(records.last()) else { return false };
        let has_no_footnotes = records.len() >= RECORDS_READ || last.end == text.range.end;
        let is_flawless = self.score.misfits == Reverse(0)
            && top.title.rows == 0
            && has_no_footnotes
            && !records.iter().any(|record| record.follows_a_gap);
        let lacks_rival = |record: &Record| !text.buffer[record.start..record.end].contains(&rival);
        is_flawless && lacks_rival(first) && lacks_rival(last)
    }
}

/// `None` if the delimiter is only a stray character in a file of one column.
fn score(candidate: &Candidate, delimiter: u8, is_tsv: bool) -> Option<Score> {
    let table = candidate.table();
    let (first, rows) = table.split_first()?;
    if is_stray(delimiter, first, rows) {
        return None;
    }
    let width = first.width();
    let row_width = width + usize::from(candidate.has_row_names());
    let fits = |row: &&Record| {
        let has_the_width =
            row.width() == width || row.width() > width && row.extent() <= row_width;
        row.is_rule || !row.is_broken && has_the_width
    };
    let fitting = table.iter().filter(fits).count();
    let is_typed =
        |cell: &&[u8]| cell.iter().all(|byte| byte.is_ascii_digit() || b",.-: ".contains(byte));
    let typed_cells = table.iter().flat_map(Record::cells).filter(is_typed);
    Some(Score {
        fits: fitting * 2 > table.len(),
        needs_no_doubtful_title: !candidate.top.title.is_by_shape,
        misfits: Reverse(table.len() - fitting),
        has_plain_header: has_plain_header(table),
        suits_the_extension: is_tsv && delimiter == b'\t',
        typed_bytes: typed_cells.map(<[u8]>::len).sum(),
        width,
    })
}

/// Whether `delimiter` splits too little to be one, as the `;` in a row `buy; cook` below `to do`.
fn is_stray(delimiter: u8, first: &Record, rows: &[Record]) -> bool {
    let split_rows = rows.iter().filter(|row| row.width() > 1 || row.is_rule).count();
    if first.width() == 1 {
        // Tabs in every row below an odd title are a table, and must fail rather than be a column.
        let is_table_below = delimiter == b'\t' && split_rows > 1 && split_rows == rows.len();
        return !is_table_below;
    }
    // Under a header that is plainly split, rows without the delimiter are short rows.
    let is_phrase = (0..first.width()).any(|at| first.value(at).contains(&b' '));
    let is_plainly_split = delimiter == b',' && !first.is_spaced || split_rows > 0 && !is_phrase;
    split_rows * 4 < rows.len() && !is_plainly_split
}

/// Whether an uncommon separator splits the table so well that it cannot be chance.
fn is_evident(candidate: &Candidate, text: &Text) -> bool {
    let table = candidate.table();
    let Some((first, rows)) = table.split_first() else { return false };
    let fits = |row: &&Record| !row.is_broken && (row.width() == first.width() || row.is_rule);
    let fitting_rows = rows.iter().filter(fits).count();
    let is_even =
        first.width() > 1 && !first.is_broken && !rows.is_empty() && fitting_rows == rows.len();
    match &candidate.dialect.separator {
        Separator::WebLog => !first.is_broken && fitting_rows * 2 >= rows.len(),
        Separator::Bars => {
            let line = String::from_utf8_lossy(&text.buffer[first.start..first.end]);
            let is_between_bars = line.trim().starts_with(BARS) && line.trim().ends_with(BARS);
            // With no border, `|a|b|` may be four columns of which two are empty.
            is_between_bars && (is_even || text.lines().take(RECORDS_READ).any(is_border))
        }
        delimiter => is_even && candidate.top.title.rows == 0 && makes_columns(delimiter, table),
    }
}

/// `+---+---+`, `|-|-|` or `├───┼───┤`.
fn is_border(line: &str) -> bool {
    line.contains("--") || line.contains("|-") || line.contains(['─', '═'])
}

/// Whether a rare `delimiter` that splits `table` evenly is more than punctuation in its values.
fn makes_columns(delimiter: &Separator, table: &[Record]) -> bool {
    let first = &table[0];
    let kinds = column_kinds(table, first.width());
    let is_wide = first.width() > 2;
    match delimiter {
        // A time of day, an address and a label have colons too, unlike `root:x:0:0`.
        Separator::Byte(b':') => {
            let has_words_and_numbers =
                kinds.contains(&Kind::Word) && kinds.contains(&Kind::Number);
            let has_spaces = first.cells().any(|cell| cell.contains(&b' '));
            let is_like_a_row = is_wide && has_words_and_numbers && !has_spaces;
            !first.is_spaced && (is_like_a_row || has_plain_header(table))
        }
        // `Oslo ~ Lima` is a phrase.
        _ if first.is_spaced && !is_wide => false,
        // `std::vector` is one name.
        Separator::Text(run) if run == "::" && !kinds.iter().any(|kind| kind.is_value()) => is_wide,
        // After an id, the values may have common delimiters in them: `1::Up::Comedy|Drama`.
        _ if is_wide && kinds[0] == Kind::Number => true,
        _ => !first.cells().flatten().any(|byte| DELIMITERS.contains(byte)),
    }
}

/// The first few runs of marks in `line` that might be its delimiter.
fn rare_delimiters(line: &str) -> impl Iterator<Item = &str> {
    let runs = line.split(|c: char| !RARE_MARKS.contains(c)).filter(|run| !["", "|"].contains(run));
    let mut runs: Vec<&str> = runs.take(8).collect();
    runs.dedup();
    runs.into_iter()
}
