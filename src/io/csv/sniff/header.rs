//! Tells the rows of a header from rows of data, by how their cells differ from the values below.
//!
//! A column is "typed" if most of its values are numbers, dates, times or booleans.

use std::collections::HashSet;

use crate::io::csv::infer::{is_among, is_measure};
use crate::io::csv::rows::{Kind, Record, column_kinds, is_of_keys_and_values, is_placeholder};

/// Words that name a column more often than they are a value in one.
const HEADINGS: &str = "name id code key label type category description date time year unit units \
                        total sum mean average median min max number percent rate amount value \
                        price cost quantity score response country land region place item";

fn is_heading(cell: &[u8]) -> bool {
    is_among(cell, HEADINGS)
}

fn is_year(cell: &[u8]) -> bool {
    matches!(
        cell,
        [b'1', b'8' | b'9', b'0'..=b'9', b'0'..=b'9'] | [b'2', b'0', b'0'..=b'9', b'0'..=b'9']
    )
}

/// Whether a cell is text or a year, either of which may be a name.
fn may_be_a_name(record: &Record, column: usize) -> bool {
    !record.kind(column).is_value() || is_year(record.cell(column))
}

struct TypedColumn {
    index: usize,
    kind: Kind,
}

/// The typed columns of `rows` in which `first` has a cell.
fn typed_columns(first: &Record, rows: &[Record]) -> Vec<TypedColumn> {
    let kinds = column_kinds(rows, first.width());
    let columns = kinds.into_iter().enumerate().map(|(index, kind)| TypedColumn { index, kind });
    columns.filter(|it| it.kind.is_value() && first.kind(it.index) != Kind::Missing).collect()
}

/// Whether the numbers in `first` are names: years over values that are not, or the `,0,1,2` that
/// pandas writes. One year alone may be a value.
fn has_numbered_names(first: &Record, rows: &[Record]) -> bool {
    let numbers = Vec::from_iter((0..first.width()).filter(|&at| first.kind(at).is_value()));
    let is_counting = first.cell(0).is_empty()
        && (1..first.width()).all(|at| first.cell(at) == (at - 1).to_string().as_bytes());
    let below = || numbers.iter().flat_map(|&at| rows.iter().map(move |row| row.cell(at)));
    let are_years = numbers.iter().all(|&at| is_year(first.cell(at)))
        && below().filter(|cell| is_year(cell)).count() * 2 < below().count();
    numbers.len() > 1 && (is_counting || are_years)
}

/// Whether the first record is a header beyond doubt: it has names above all the typed columns, of
/// which there is at least one.
pub(super) fn has_plain_header(records: &[Record]) -> bool {
    let Some((first, rows)) = records.split_first() else { return false };
    let typed = typed_columns(first, rows);
    let is_named =
        |column: &TypedColumn| ![column.kind, Kind::Number].contains(&first.kind(column.index));
    !typed.is_empty() && (typed.iter().all(is_named) || has_numbered_names(first, rows))
}

/// Whether `first` has names and not values, or `None` if it could be either.
pub(super) fn is_header(first: &Record, rows: &[Record]) -> Option<bool> {
    let typed = typed_columns(first, rows);
    if !first.has_values() {
        return Some(!typed.is_empty() || !has_an_identifier(first, rows));
    }
    let are_values_years = (0..first.width()).all(|at| may_be_a_name(first, at));
    if rows.is_empty() {
        // `land,2023,2024` is a header, and `2023,2024` a row.
        return Some(are_values_years && !first.filled_cells().all(is_year));
    }
    let (fitting, misfitting): (Vec<_>, Vec<_>) =
        typed.iter().partition(|column| first.kind(column.index) == column.kind);
    if fitting.is_empty() || has_numbered_names(first, rows) {
        return Some(true);
    }
    let has_a_heading = first.cells().any(is_heading);
    let has_only_years =
        |column: &&TypedColumn| rows.iter().all(|row| may_be_a_name(row, column.index));
    // `land,2024` above `NO,5` is a header, but `Ada,2024` above `Bo,5` could be a row.
    let is_a_word_and_years = first.kind(0) == Kind::Word && are_values_years;
    if is_a_word_and_years && misfitting.is_empty() && !fitting.iter().all(has_only_years) {
        return has_a_heading.then_some(true);
    }
    // `1,absent` above `2,7`.
    let is_like_a_row = misfitting.iter().all(|column| is_placeholder(first.cell(column.index)));
    if is_like_a_row {
        return Some(false);
    }
    // Some cells fit their columns and some do not, as in `id,1,2` above `7,8,9`.
    (are_values_years || has_a_heading).then_some(true)
}

/// Whether a cell of `first` is an address or a version as those below it are, or differs from them
/// only in its digits, as `INV-7` does from `INV-12`.
fn has_an_identifier(first: &Record, rows: &[Record]) -> bool {
    let has_addresses = |at: usize| rows.iter().chain([first]).all(|row| is_address(row.cell(at)));
    let has_serials = |at: usize| {
        let letters = |row| Record::cell(row, at).iter().filter(|byte| !byte.is_ascii_digit());
        let is_alike = |row| letters(row).eq(letters(first)) && row.cell(at) != first.cell(at);
        first.cell(at).iter().any(u8::is_ascii_digit) && rows.iter().all(is_alike)
    };
    !rows.is_empty() && (0..first.width()).any(|at| has_addresses(at) || has_serials(at))
}

/// `https://example.org`, `ada@example.org` or `10.0.0.7`.
fn is_address(cell: &[u8]) -> bool {
    let is_url = cell.starts_with(b"http") && cell.contains(&b'/');
    let is_dotted = cell.first().is_some_and(u8::is_ascii_digit)
        && cell.contains(&b'.')
        && !cell.contains(&b' ');
    is_url || cell.contains(&b'@') || is_dotted
}

/// Whether `upper`, which has too few cells for a header, groups the names in `lower`, as
/// `,2023,,2024,` does `shop,in,out,in,out`. Merged cells leave gaps between them, where a title
/// has its few cells side by side.
pub(super) fn is_a_row_of_groups(upper: &Record, lower: &Record) -> bool {
    let is_prose = upper.is_labelled() || upper.is_spaced;
    let spans_the_names = (2..=lower.width() + 1).contains(&upper.extent());
    let has_gaps = upper.filled > 1 && (upper.extent() > upper.filled || lower.cell(0).is_empty());
    !lower.follows_a_gap
        && !is_prose
        && spans_the_names
        && (0..upper.width()).all(|at| may_be_a_name(upper, at))
        && (has_gaps || has_repeats(lower.filled_cells()))
}

/// What a row below the names is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Data,
    /// Units, or the lower part of the names.
    Names,
    /// A part of the header that adds nothing to the names: the wording of questions, or formats.
    Annotation,
    Unclear,
}

/// The role of `lower`, which comes after `names` and `between` other rows of the header, and
/// before `rows`.
pub(super) fn role(names: &Record, between: usize, lower: &Record, rows: &[Record]) -> Role {
    if lower.follows_a_gap || rows.is_empty() || is_of_keys_and_values(names) {
        return Role::Data;
    }
    let row = LowerRow::new(names, between, lower, rows);
    if row.has_years_for_names() {
        Role::Names
    } else if lower.has_values() {
        Role::Data
    } else if row.has_formats() || row.has_questions() {
        Role::Annotation
    } else if row.is_the_name_of_an_index() || row.has_the_choices_of_a_survey() {
        Role::Names
    } else if !row.has_words_over_values() {
        Role::Data
    } else {
        row.role_of_words_over_values()
    }
}

/// A row below the names, compared with the columns of the rows below it.
struct LowerRow<'a> {
    record: &'a Record,
    names: &'a Record,
    /// Whether other rows of the header stand between the names and this one.
    is_third_or_later: bool,
    rows: &'a [Record],
    typed_columns: Vec<usize>,
    text_columns: Vec<usize>,
    /// The row's cells in the typed columns, without blanks and dashes.
    over_values: Vec<&'a [u8]>,
    /// Whether the row has such a cell in a column of text, as a row of data would.
    has_text: bool,
    /// Whether the names repeat, as `shop,Sales,Sales` does, or have a blank that this row fills.
    are_names_incomplete: bool,
}

impl<'a> LowerRow<'a> {
    fn new(names: &'a Record, between: usize, record: &'a Record, rows: &'a [Record]) -> Self {
        let kinds = column_kinds(rows, record.width());
        let (typed_columns, text_columns): (Vec<usize>, Vec<usize>) =
            (0..kinds.len()).partition(|&at| kinds[at].is_value());
        let typed_cells = typed_columns.iter().map(|&at| record.cell(at));
        let fills_a_blank = |at: usize| names.cell(at).is_empty() && !record.cell(at).is_empty();
        Self {
            record,
            names,
            is_third_or_later: between > 0,
            rows,
            over_values: typed_cells.filter(|cell| adds_to_a_name(cell)).collect(),
            has_text: text_columns.iter().any(|&at| adds_to_a_name(record.cell(at))),
            are_names_incomplete: has_repeats(names.filled_cells())
                || (1..kinds.len()).any(fills_a_blank),
            typed_columns,
            text_columns,
        }
    }

    fn has_a_heading(&self) -> bool {
        self.record.cells().any(is_heading)
    }

    fn is_first_column_typed(&self) -> bool {
        self.typed_columns.first() == Some(&0)
    }

    /// `,2023,2024` below `shop,Sales,Sales`.
    fn has_years_for_names(&self) -> bool {
        (self.are_names_incomplete || !self.has_text)
            && !self.record.kind(0).is_value()
            && has_numbered_names(self.record, self.rows)
    }

    /// `8s,10d,12n` or `str,i64`.
    fn has_formats(&self) -> bool {
        self.record.filled > 1 && self.record.filled_cells().all(is_a_format)
    }

    /// `End date,How many beds do you sow?`. Among text, one question alone may be a value.
    fn has_questions(&self) -> bool {
        let is_a_question = |&at: &usize| {
            let asks = |row: &Record| row.cell(at).ends_with(b"?");
            asks(self.record) && !self.rows.iter().any(asks)
        };
        self.typed_columns.iter().any(is_a_question)
            || self.rows.len() > 1
                && self.text_columns.iter().copied().filter(is_a_question).count() > 1
    }

    /// `k,,` below `,a,a` and `,min,max`: pandas gives the name of its index a row of its own.
    fn is_the_name_of_an_index(&self) -> bool {
        self.is_third_or_later && self.record.extent() == 1 && self.names.cell(0).is_empty()
    }

    /// `,,Response` below `id,ended,Do you sow?`. It lacks the id, which every answer has.
    fn has_the_choices_of_a_survey(&self) -> bool {
        let have_rows_an_id =
            self.is_first_column_typed() && self.rows.iter().all(|row| row.kind(0).is_value());
        self.over_values.is_empty()
            && have_rows_an_id
            && (self.are_names_incomplete || self.has_a_heading())
    }

    /// Whether the typed columns have words here, and none that stands for a value, as `unknown`
    /// and `<5` do.
    fn has_words_over_values(&self) -> bool {
        let is_wording = |cell: &[u8]| {
            Kind::of(cell) == Kind::Word && !is_placeholder(cell) && !cell.starts_with(b"<")
        };
        !self.over_values.is_empty()
            && self.over_values.iter().all(|cell| is_wording(cell) || is_unit(cell))
    }

    /// `s,mm` below `time,depth`. Beside text, as in `Ada,m`, single letters may be values.
    fn has_units(&self) -> bool {
        self.over_values.iter().all(|cell| is_unit(cell))
            && (!self.has_text || self.over_values.iter().any(|cell| cell.len() > 1))
    }

    fn role_of_words_over_values(&self) -> Role {
        let words = self.over_values.len();
        let fills_typed_columns = words == self.typed_columns.len();
        // A remark in a row of data tends to repeat, as in `Ada,sick,sick`.
        let are_distinct = words > 1 && !has_repeats(self.over_values.iter());
        if self.has_units() {
            return Role::Names;
        }
        // `,Avg,Tot` below a logger's names and units.
        if self.is_third_or_later && (!self.has_text || fills_typed_columns) {
            return Role::Annotation;
        }
        // `,total` below `city,People`.
        if !self.has_text && (are_distinct || !self.text_columns.is_empty()) {
            return Role::Names;
        }
        // `Ada,sick,` below `name,day 1,day 2`.
        if !fills_typed_columns {
            return Role::Data;
        }
        // `name,total,peak` below `site,rain,wind`, or `name,price` below `Product,Unit`.
        let reads_as_names =
            self.has_a_heading() && are_distinct || self.record.filled_cells().all(is_heading);
        // `shop,bought,sold` below `Our,Goods,Goods`.
        let completes_the_names = self.are_names_incomplete && self.has_text && words > 1;
        if reads_as_names || completes_the_names {
            return Role::Names;
        }
        // `Respondent,Beds sown,Main crop` below `id,Q1,Q2`: a row of data would have its id.
        if self.is_first_column_typed() && (are_distinct || words > 2) {
            return Role::Annotation;
        }
        // `place,fathoms` below `site,depth`.
        if are_distinct || self.has_a_heading() { Role::Unclear } else { Role::Data }
    }
}

/// `(kg)` or `deg C`.
fn is_unit(cell: &[u8]) -> bool {
    let unspaced: Vec<u8> = cell.iter().copied().filter(|byte| *byte != b' ').collect();
    is_measure(&unspaced) || matches!(cell, [b'(' | b'[', .., b')' | b']'])
}

/// `15s` of a gauge, `{"ImportId":…}` of a survey, or the name of a type.
fn is_a_format(cell: &[u8]) -> bool {
    matches!(
        cell,
        [b'0'..=b'9', b's' | b'd' | b'n'] | [b'0'..=b'9', b'0'..=b'9', b's' | b'd' | b'n']
    ) || cell.starts_with(b"{\"ImportId\"")
        || is_among(cell, "varchar bigint integer int32 int64 double boolean timestamp")
        || is_among(cell, "i32 i64 u32 u64 f32 f64 str bool")
}

/// Whether a cell below a name adds to it. A dash stands for no unit.
fn adds_to_a_name(cell: &[u8]) -> bool {
    !matches!(cell, b"" | b"-")
}

fn has_repeats<T: Eq + std::hash::Hash>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = HashSet::new();
    !items.all(|item| seen.insert(item))
}

/// The names in a header of any number of rows. A cell reaches over the empty ones to its right, as
/// merged cells do, if it has a name below it too.
pub(super) fn names(header: &[Record]) -> Option<Vec<String>> {
    let text = |cell: &[u8]| String::from_utf8_lossy(cell).trim().to_owned();
    let (last, above) = header.split_last()?;
    let mut names: Vec<String> = last.cells().map(text).collect();
    for upper in above.iter().rev() {
        names.resize(names.len().max(upper.width()), String::new());
        let mut group = String::new();
        for (at, name) in names.iter_mut().enumerate() {
            if !adds_to_a_name(name.as_bytes()) {
                *name = text(upper.cell(at));
                group.clear();
                continue;
            } else if !upper.cell(at).is_empty() {
                group = text(upper.cell(at));
            }
            *name = format!("{group} {name}").trim().to_owned();
        }
    }
    Some(names)
}
