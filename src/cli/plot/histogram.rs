//! How the values of one column are spread: a bar for each of some equal ranges.

use super::bars::{Bar, chart};
use super::scale::Scale;
use super::{Column, Data, Lines, number};
use crate::cli::failure::Failure;
use crate::cli::terminal::counted;

const WANTED_BINS: usize = 18;

pub(super) fn draw(data: &Data, values: &Column) -> Lines {
    let table = format!("(SELECT {} AS x FROM {})", values.position(), data.table);
    let sql = format!("SELECT min(x), max(x), bool_and(x = floor(x)) FROM {table}");
    let range = data.runner.ask(&sql)?.remove(0);
    let (Some(least), Some(greatest)) = (number(&range[0]), number(&range[1])) else {
        return Err(Failure::new(format!("`{}` has no number to plot", values.name)));
    };
    let is_whole = range[2].as_deref() == Some("true");
    let scale = Scale::covering(least, greatest, WANTED_BINS, if is_whole { 1.0 } else { 0.0 });
    let bin = format!("floor(x / {:e} + {:e})", scale.step, Scale::SLACK);
    let mut counts = vec![0.0; scale.steps];
    for row in data.runner.ask(&format!("SELECT {bin}, count(*) FROM {table} GROUP BY 1"))? {
        if let (Some(bin), Some(count)) = (number(&row[0]), number(&row[1])) {
            counts[((bin - scale.first) as usize).min(scale.steps - 1)] += count;
        }
    }
    let width = (0..=scale.steps).map(|edge| scale.label(edge).len()).max().unwrap_or(0);
    let label = |bin| match (scale.label(bin), scale.label(bin + 1)) {
        (only, _) if is_whole && scale.step == 1.0 => format!("{only:>width$}"),
        (from, to) => format!("[{from:>width$}, {to:>width$})"),
    };
    let bar =
        |(bin, &value): (usize, &f64)| Bar { label: label(bin), text: value.to_string(), value };
    let bars = counts.iter().enumerate().map(bar).collect();
    let mut lines = chart(format!("rows by {}", values.name), bars, data.size.width);
    let left_out = data.rows - counts.iter().sum::<f64>() as usize;
    if left_out > 0 {
        lines.push(format!("… and {} with no number", counted(left_out, "row")));
    }
    Ok(lines)
}
