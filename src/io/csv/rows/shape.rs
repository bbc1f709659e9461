//! What the rows of a table look like, and what becomes of a record that looks otherwise.

use std::sync::{Arc, LazyLock};

use super::record::{Kind, Record, column_kinds, is_of_keys_and_values, is_placeholder, words};
use super::screen::Screen;
use crate::data::MAX_COLUMNS;
use crate::io::csv::dialect::{Dialect, Separator};
use crate::io::csv::scan::{Fault, Text};

/// A header that comes again in another order is known by one of its first so many names.
const SCREENED_NAMES: usize = 64;

/// The screen of a table with nothing above it. It is shared, since a screen takes 9 KB and
/// sniffing makes a shape for each place where footnotes may start.
static BARE_SCREEN: LazyLock<Arc<Screen>> = LazyLock::new(|| Arc::new(Screen::new(&[])));

/// The advice that every hint for a short row includes.
const PAD: &str = "read_csv(…, null_padding => true) fills the row with NULL";

/// What the options say of the records that are not plainly rows of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::io::csv) struct Leniency {
    /// By default a short row is padded only if what it has is in its place.
    pub pads_short_rows: Option<bool>,
    /// Rows of nothing but delimiters.
    pub skips_empty_rows: bool,
    pub skips_footnotes: bool,
    pub skips_bad_rows: bool,
}

impl Default for Leniency {
    fn default() -> Self {
        Self {
            pads_short_rows: None,
            skips_empty_rows: true,
            skips_footnotes: true,
            skips_bad_rows: false,
        }
    }
}

#[derive(Clone)]
pub(in crate::io::csv) struct Shape {
    pub dialect: Dialect,
    pub leniency: Leniency,
    pub width: usize,
    /// The columns up to the last that has a name. A row with fewer fields is short.
    pub named_width: usize,
    /// How many empty fields may follow the last column, as trailing delimiters leave them.
    pub spare_fields: usize,
    /// What most values of each column are.
    pub kinds: Vec<Kind>,
    /// The most words in a value of the first column.
    pub most_words: usize,
    /// Whether a value of the first column ends as a sentence does.
    pub has_full_stops: bool,
    pub title: Vec<Record>,
    /// The first of these has the names.
    pub header: Vec<Record>,
    /// Whether the file's writer marked every record as a row, and every value as literal.
    pub is_verbatim: bool,
    pub screen: Arc<Screen>,
}

/// How a record suits the columns of numbers and dates. Missing cells count as neither.
pub(super) struct Fit {
    /// The cells that are of their column's kind.
    pub values: usize,
    /// The cells that are of another kind.
    pub misfits: usize,
}

impl Shape {
    /// The shape of a table with these first `rows`, and nothing above them.
    pub fn new(dialect: Dialect, leniency: Leniency, width: usize, rows: &[Record]) -> Self {
        // A sentence alone in its row may be a note itself.
        let labels = || rows.iter().filter(|row| row.filled > 1).map(|row| row.cell(0));
        Self {
            dialect,
            leniency,
            width,
            named_width: width,
            spare_fields: 0,
            kinds: column_kinds(rows, width),
            most_words: labels().map(|label| words(label).count()).max().unwrap_or(0),
            has_full_stops: labels().any(|label| label.ends_with(b".") && label.contains(&b' ')),
            title: Vec::new(),
            header: Vec::new(),
            is_verbatim: false,
            screen: BARE_SCREEN.clone(),
        }
    }

    /// The same shape, with a `title` and a `header` above its rows.
    pub fn below(self, title: &[Record], header: &[Record]) -> Self {
        let names = header.iter().take(1).flat_map(Record::filled_cells).take(SCREENED_NAMES);
        let starts = title.iter().chain(header).map(Record::first_filled);
        let screen = Arc::new(Screen::new(&starts.chain(names).collect::<Vec<_>>()));
        Self { title: title.to_vec(), header: header.to_vec(), screen, ..self }
    }

    pub(super) fn fit(&self, record: &Record) -> Fit {
        let typed = || self.kinds.iter().zip(0..record.width()).filter(|(kind, _)| kind.is_value());
        let values = typed().filter(|&(kind, at)| record.kind(at) == *kind).count();
        let missing = typed().filter(|&(_, at)| record.kind(at) == Kind::Missing).count();
        Fit { values, misfits: typed().count() - values - missing }
    }

    /// Whether `record` is a line from above the table again, as in files joined end to end.
    pub fn repeats_the_top(&self, record: &Record) -> bool {
        // `-,-` may be a row of missing values.
        let is_row_of_dashes = record.is_rule
            && record.width() == self.width
            && !record.first_filled().starts_with(b"---");
        // In a single column, a name that fits the column may as well be a value.
        let fits_the_only_column = self.width == 1 && self.fit(record).misfits == 0;
        if self.is_verbatim || is_row_of_dashes || fits_the_only_column {
            return false;
        }
        self.header.iter().chain(&self.title).any(|line| is_same_line(line, record))
            || self.is_title_renumbered(record)
    }

    /// `Page 2`, where the title has `Page 1`.
    fn is_title_renumbered(&self, record: &Record) -> bool {
        let letters =
            |line| Record::first_filled(line).iter().filter(|byte| !byte.is_ascii_digit());
        let is_a_caption = record.width() == 1 && self.width > 1 && !record.has_values();
        is_a_caption && self.title.iter().any(|line| letters(line).eq(letters(record)))
    }

    /// Whether `record` has the header's names in any order.
    fn has_the_names(&self, record: &Record) -> bool {
        let is_named = |names: &Record| {
            let is_name = |cell: &[u8]| names.cells().any(|name| name.eq_ignore_ascii_case(cell));
            names.filled == record.filled && record.filled_cells().all(is_name)
        };
        !self.is_verbatim
            && (record.filled > 1 || self.fit(record).misfits > 0)
            && self.header.first().is_some_and(is_named)
    }

    pub fn is_like_the_header(&self, record: &Record) -> bool {
        self.repeats_the_top(record) || self.has_the_names(record)
    }

    /// Whether `record` is another header after a gap, as `day,views` below rows like `/a,50,30`.
    pub fn starts_a_second_table(&self, record: &Record) -> bool {
        let has_only_names =
            record.filled > 1 && !record.has_values() && !record.filled_cells().any(is_placeholder);
        let is_unlike_a_row = self.fit(record).misfits > 0 || record.extent() > self.width;
        let takes_any_value = self.header.first().is_some_and(is_of_keys_and_values);
        record.follows_a_gap && has_only_names && is_unlike_a_row && !takes_any_value
    }

    /// Accepts `record` of `text`, which is no note, as a row, or says why it cannot be one.
    pub fn admit(&self, record: &Record, text: &Text) -> Result<(), Fault> {
        let fault = |cause: &str, hint: &str| Err(Fault::new(record.start, cause).with_hint(hint));
        if self.has_the_names(record) {
            let hint = "read_csv(…, skip => {above}) reads the rows below it; to have all, read \
                        the files that were joined here as a list";
            return fault("the header comes again, with its names in another order", hint);
        }
        if self.leniency.skips_footnotes && self.starts_a_second_table(record) {
            let mut hint = format!(
                "read_csv(…, {}) leaves it out, and read_csv(…, skip => {{above}}) reads it alone",
                option_to_skip_from(record, text)
            );
            if record.width() == self.width {
                hint += "; read_csv(…, skip_footnotes => false) takes it for more rows";
            }
            return fault("a second table seems to start here", &hint);
        }
        if record.width() < self.named_width {
            return self.admit_short_row(record, text);
        }
        if self.has_no_extra_value(record) {
            return Ok(());
        }
        let hint = "a value that has the delimiter in it needs quotes; read_csv(…, ignore_errors \
                    => true) skips such rows, and read_csv(…, skip => {above}) starts the table \
                    here";
        fault(&self.width_mismatch(record), hint)
    }

    /// Unless the user has decided, a short row is padded only if nothing else explains it.
    fn admit_short_row(&self, record: &Record, text: &Text) -> Result<(), Fault> {
        let fault = |cause: &str, hint: &str| Err(Fault::new(record.start, cause).with_hint(hint));
        let counts = self.width_mismatch(record);
        if let Some(pads) = self.leniency.pads_short_rows {
            return if pads { Ok(()) } else { fault(&counts, PAD) };
        }
        let fit = self.fit(record);
        if text.is_unended && record.end == text.range.end {
            fault(
                &format!("the file seems to be cut short: it has no line end, and {counts}"),
                &format!("read_csv(…, skip_last => 1) leaves the row out, and {PAD}"),
            )
        } else if record.value(record.width() - 1).ends_with(b"\\") {
            fault(
                &format!("{counts}, and it ends in a backslash"),
                &format!(
                    "read_csv(…, backslash_escapes => true) goes on with the next line, and {PAD}"
                ),
            )
        } else if record.first_filled().starts_with(b"#") {
            fault(
                &format!("{counts}, and it may be a comment"),
                &format!("read_csv(…, comment => '#') skips it, and {PAD}"),
            )
        } else if self.dialect.separator == Separator::Spaces {
            fault(
                &format!("{counts}, and spaces do not tell which are missing"),
                &format!("`widths` reads columns that line up; {PAD}"),
            )
        } else if fit.misfits > 0 || record.closes_a_table {
            fault(
                &format!("{counts}, and its values are not in their columns"),
                &format!("{PAD}, and read_csv(…, ignore_errors => true) skips such rows"),
            )
        } else if self.leniency.skips_footnotes && record.follows_a_gap && fit.values == 0 {
            let skip = option_to_skip_from(record, text);
            fault(
                &format!("{counts}, and after a gap it may be no part of it"),
                &format!("read_csv(…, {skip}) leaves it out, and {PAD}"),
            )
        } else {
            Ok(())
        }
    }

    fn width_mismatch(&self, record: &Record) -> String {
        let found = record.width();
        let plural = if found == 1 { "" } else { "s" };
        let or_more = if found > MAX_COLUMNS { " or more" } else { "" };
        format!("the row has {found} field{plural}{or_more}, but the table has {}", self.width)
    }

    /// Whether the fields of `record` past the last column can be dropped. Even an empty one may be
    /// the last value, pushed along by a delimiter that lacks its quotes. That is ruled out if such
    /// fields are usual in the file or hold only spaces, or if the last value is in its place.
    fn has_no_extra_value(&self, record: &Record) -> bool {
        let last = self.width - 1;
        let is_usual = record.width() <= self.width + self.spare_fields;
        let are_spaces = (self.width..record.width()).all(|at| !record.value(at).is_empty());
        let is_in_place = self.kinds[last].is_value() && record.kind(last) == self.kinds[last];
        record.extent() <= self.width && (is_usual || are_spaces || is_in_place)
    }
}

/// Whether two records differ only in case, quotes, byte order marks and trailing delimiters.
fn is_same_line(a: &Record, b: &Record) -> bool {
    let folded = |cell: &'_ [u8]| -> Vec<u8> {
        let cell = cell.strip_prefix("\u{feff}".as_bytes()).unwrap_or(cell);
        cell.iter().filter(|byte| **byte != b'"').map(u8::to_ascii_lowercase).collect()
    };
    a.filled == b.filled && a.cells().zip(b.cells()).all(|(a, b)| folded(a) == folded(b))
}

/// The option to suggest for leaving out `record` and what follows it.
fn option_to_skip_from(record: &Record, text: &Text) -> String {
    match text.is_last {
        true => format!("skip_last => {}", text.from(record.start).filled_lines()),
        false => "ignore_errors => true".to_owned(),
    }
}
