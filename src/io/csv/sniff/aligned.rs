//! Tables whose fields are separated by spaces: one each, or as many as line the columns up.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::candidate::Candidate;
use super::header::has_plain_header;
use super::leading::RECORDS_READ;
use super::title::Title;
use crate::io::csv::dialect::Separator;
use crate::io::csv::options::Options;
use crate::io::csv::rows::{Kind, Record, closes_a_table, column_kinds};
use crate::io::csv::scan::Text;

/// A title above such a table has at most so many lines before its blank one.
const TITLE_LINES: usize = 5;

/// The candidate for `text` as such a table, if it is plainly one and no column of phrases.
pub(super) fn find(text: &Text, options: &Options) -> Option<Candidate> {
    let lines: Vec<&str> = text.lines().take(RECORDS_READ).collect();
    let is_blank = |line: &&str| line.trim().is_empty();
    let past_comments = lines.iter().take_while(|it| it.starts_with('#') || is_blank(it)).count();
    let past_title = lines.iter().take(TITLE_LINES + 1).position(is_blank).map(|blank| blank + 1);
    let starts = [past_comments].into_iter().chain(past_title);
    starts
        .filter(|start| *start == 0 || options.skip.is_none())
        .find_map(|start| starting_at(&lines[start..], text, options))
}

/// The candidate whose table starts with `lines`. Whatever `text` has above them is its title.
fn starting_at(lines: &[&str], text: &Text, options: &Options) -> Option<Candidate> {
    let is_in_table = |line: &&str| {
        !line.trim().is_empty() && (is_rule(line) || !closes_a_table(line.trim().as_bytes()))
    };
    let table: Vec<&str> = lines.iter().copied().take_while(is_in_table).collect();
    // A date and its time are one value.
    let is_one_value = |line: &&str| Kind::of(line.trim().as_bytes()).is_value();
    if table.len() < 2 || table[1..].iter().all(is_one_value) {
        return None;
    }
    let rest = text.from(text.offset_of(table[0]));
    let options = Options { skip: Some(0), ..options.clone() };
    let by_widths = widths(&table).map(|widths| Separator::Widths { widths, has_gaps: true });
    let has_gaps = underlines_columns(table[1])
        || table.iter().all(|line| line.trim().contains("  ") || is_rule(line));
    let mut found = [Separator::Spaces]
        .into_iter()
        .chain(by_widths)
        .map(|separator| Candidate::new(&rest, separator, &options))
        .find(|candidate| is_a_table(candidate, has_gaps))?;

    let above = Text { range: text.range.start..rest.range.start, ..text.clone() };
    let title: Vec<Record> = Record::all(&above, &options.dialect(Separator::None)).collect();
    found.top.title = Title { rows: title.len(), is_by_shape: false };
    found.records.splice(..0, title);
    Some(found)
}

/// `has_gaps` says that the columns are set apart by more than single spaces.
fn is_a_table(candidate: &Candidate, has_gaps: bool) -> bool {
    let records = &candidate.records;
    let Some((first, rows)) = records.split_first() else { return false };
    let width = first.width() + usize::from(candidate.has_row_names());
    let is_even = rows.iter().all(|row| !row.is_broken && row.width() == width);
    let are_all_typed = column_kinds(rows, width).iter().all(|kind| kind.is_value());
    // Two words on a line are most often a phrase, as `12 kg` is.
    let has_names = has_plain_header(records) && (width > 2 || has_gaps);
    let is_lined_up = has_gaps && (records.len() > 2 || width > 2);
    is_even && width > 1 && (has_names || are_all_typed || first.is_all_quoted() || is_lined_up)
}

fn is_rule(line: &str) -> bool {
    line.contains("--") && line.chars().all(|c| "-= ".contains(c))
}

/// `--- ------- ----`.
fn underlines_columns(line: &str) -> bool {
    is_rule(line) && line.trim().contains(' ')
}

/// The widths of columns that are lined up: under the dashes of a rule, or between the gaps that
/// all `lines` share.
fn widths(lines: &[&str]) -> Option<Vec<usize>> {
    let rule = lines.iter().find(|line| underlines_columns(line));
    let lines: Vec<&str> = match rule {
        Some(rule) => vec![rule],
        None => lines.iter().copied().filter(|line| !is_rule(line)).collect(),
    };
    let (header, rows) = lines.split_first()?;
    let length = lines.iter().map(|line| line.width() + 1).max()?;
    let in_any = occupied(&lines, length);
    let in_header = occupied(&[header], length);
    let in_rows = occupied(rows, length);

    let mut starts = vec![0];
    // After a wide gap, the values of a column may start before its name.
    let mut unnamed_start = None;
    let first = in_any.iter().position(|is_occupied| *is_occupied)?;
    for start in (first + 2..length).filter(|&at| in_any[at] && !in_any[at - 1]) {
        let end = start + in_any[start..].iter().take_while(|is_occupied| **is_occupied).count();
        // One space may be inside a value or a name, unless numbers stand on either side of it.
        let follows_wide_gap = !in_any[start - 2];
        let is_beside_numbers = in_rows[start..end].contains(&true)
            && (numbers_end_at(rows, start - 2) || numbers_end_at(rows, end - 1));
        if !in_header[start..end].contains(&true) {
            if follows_wide_gap {
                unnamed_start = Some(start);
            }
        } else if rule.is_some() || follows_wide_gap || is_beside_numbers {
            starts.push(start);
            unnamed_start = None;
        } else {
            starts.extend(unnamed_start.take());
        }
    }
    starts.push(length);
    (starts.len() > 2).then(|| starts.windows(2).map(|pair| pair[1] - pair[0]).collect())
}

/// For each of `length` positions on the screen, whether any of `lines` has a character there.
fn occupied(lines: &[&str], length: usize) -> Vec<bool> {
    let mut in_any = vec![false; length];
    for line in lines {
        let in_line =
            line.chars().flat_map(|c| std::iter::repeat_n(c != ' ', c.width().unwrap_or(1)));
        in_any.iter_mut().zip(in_line).for_each(|(any, this)| *any |= this);
    }
    in_any
}

/// Whether every row has a number that reaches `position`, as in a right-aligned column.
fn numbers_end_at(rows: &[&str], position: usize) -> bool {
    rows.iter().all(|row| {
        let up_to_there = row.get(..=position).unwrap_or(" ");
        let word = up_to_there.rsplit(' ').next().unwrap_or_default();
        word.starts_with(|c: char| c.is_ascii_digit())
    })
}
