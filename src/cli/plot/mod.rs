//! `.plot`: draws the previous result. SQL over that result boils it down to what the screen can
//! show, so a plot of millions of rows holds none of them.
//!
//! The kinds are `bars`, a `histogram` and a `line`, whose axes take their numbers from `scale`.

mod bars;
mod histogram;
mod line;
mod scale;

use std::io::{self, Write};

use sipql::arrow::datatypes::{DataType, Schema};
use sipql::text::printable;

use super::failure::Failure;
use super::previous;
use super::runner::Runner;
use super::terminal::{self, Size};
use crate::lexer::tokens;

pub const KINDS: [&str; 3] = ["bars", "line", "histogram"];

const NEEDS: &str = "bars need a label and a number, a line a time and a number, \
                     and a histogram one number";

/// A column of the previous result.
#[derive(Clone)]
struct Column {
    /// The name in the queries of a plot, which needs no quotes.
    alias: String,
    name: String,
    data_type: DataType,
}

impl Column {
    fn is_number(&self) -> bool {
        self.data_type.is_numeric()
    }

    fn is_time(&self) -> bool {
        matches!(self.data_type, DataType::Date32 | DataType::Timestamp(..) | DataType::Time64(_))
    }

    /// The SQL for the value as a DOUBLE, or for NULL if that has no place on an axis.
    fn position(&self) -> String {
        let alias = &self.alias;
        let value =
            if self.is_time() { format!("epoch({alias})") } else { format!("{alias}::DOUBLE") };
        format!("CASE WHEN isfinite({value}) THEN {value} END")
    }
}

/// The previous result, and the room to draw it in.
struct Data<'a> {
    runner: &'a Runner,
    /// The result as it stands in FROM.
    table: String,
    rows: usize,
    size: Size,
}

type Lines = Result<Vec<String>, Failure>;

fn number(cell: &Option<String>) -> Option<f64> {
    cell.as_ref()?.parse().ok()
}

pub fn plot(runner: &mut Runner, operand: &str) -> Result<(), Failure> {
    let kept = runner.previous.whole()?;
    let all = columns_of(&kept.schema);
    let mut words: Vec<String> = tokens(operand).filter_map(|token| token.name()).collect();
    // The first word may be a kind, or three or more letters of one, unless it names a column.
    let kind_named = |word: &String| {
        KINDS.into_iter().find(|kind| word.len() >= 3 && kind.starts_with(word.as_str()))
    };
    let kind = words.first().filter(|word| named(&all, word).is_err()).and_then(kind_named);
    if kind.is_some() {
        words.remove(0);
    }
    let chosen = words.iter().map(|word| named(&all, word)).collect::<Result<Vec<_>, _>>()?;
    let aliases: Vec<&str> = all.iter().map(|column| &*column.alias).collect();
    let table = format!("{} AS previous({})", previous::TABLE, aliases.join(", "));
    let data = Data { runner, table, rows: kept.rows, size: terminal::size() };
    if data.rows == 0 {
        return Err(Failure::new("the previous result has no rows"));
    }
    let lines = draw(&data, kind, if chosen.is_empty() { all } else { chosen })?;
    Ok(lines.iter().try_for_each(|line| writeln!(io::stdout(), "{}", line.trim_end()))?)
}

fn columns_of(schema: &Schema) -> Vec<Column> {
    let fields = schema.fields().iter().enumerate();
    let columns = fields.map(|(place, field)| Column {
        alias: format!("c{place}"),
        name: printable(field.name()),
        data_type: field.data_type().clone(),
    });
    columns.collect()
}

fn named(all: &[Column], name: &str) -> Result<Column, Failure> {
    let names = || all.iter().map(|column| &*column.name);
    all.iter().find(|column| column.name.eq_ignore_ascii_case(name)).cloned().ok_or_else(|| {
        let hint = format!("the columns are {}", Vec::from_iter(names()).join(", "));
        Failure::unknown("column", name, names().chain(KINDS), hint)
    })
}

/// The first column that is no number goes along the axis, or else the first of all.
fn draw(data: &Data, kind: Option<&str>, columns: Vec<Column>) -> Lines {
    let (mut numbers, mut labels): (Vec<_>, Vec<_>) =
        columns.into_iter().partition(Column::is_number);
    if labels.is_empty() && numbers.len() > 1 && kind != Some("histogram") {
        labels.push(numbers.remove(0));
    }
    // A few rows with a number for an axis read better as bars, unless a line is asked for.
    let fits_a_line = match &labels[..] {
        [axis] => {
            axis.is_time() || axis.is_number() && (kind.is_some() || data.rows > bars::MOST_BARS)
        }
        _ => false,
    };
    match (kind, numbers.first()) {
        (Some("histogram"), Some(values)) => histogram::draw(data, values),
        (None, Some(values)) if labels.is_empty() => histogram::draw(data, values),
        (Some("line") | None, Some(_)) if fits_a_line => line::draw(data, &labels[0], &numbers),
        (Some("bars") | None, Some(values)) if !labels.is_empty() => {
            bars::draw(data, &labels, values)
        }
        _ => Err(Failure::with_hint("these columns make no such plot", NEEDS)),
    }
}
