//! A line over time, in Braille dots: two across and four down in each cell.

use console::style;
use unicode_width::UnicodeWidthStr;

use super::scale::Scale;
use super::{Column, Data, Lines, number};
use crate::cli::failure::Failure;
use crate::cli::output::cut;

/// Each series gets a chart of its own, since their units may differ.
const MOST_SERIES: usize = 3;

const WANTED_TICKS: usize = 3;

/// The lines around a chart: its title, its axis and their labels.
const OTHER_LINES: usize = 4;

pub(super) fn draw(data: &Data, axis: &Column, series: &[Column]) -> Lines {
    let shown = &series[..series.len().min(MOST_SERIES)];
    let height = (data.size.height.saturating_sub(2) / shown.len()).saturating_sub(OTHER_LINES);
    let charts = shown.iter().map(|values| chart(data, axis, values, height.clamp(5, 16)));
    let mut lines = charts.collect::<Result<Vec<_>, _>>()?.concat();
    if let Some(next) = series.get(MOST_SERIES) {
        lines.push(format!(
            "… and more columns: name them, as in .plot {} {}",
            axis.name, next.name
        ));
    }
    Ok(lines)
}

/// The bounds of the points of a chart.
struct Extent {
    start: f64,
    end: f64,
    least: f64,
    greatest: f64,
    /// The first and the last value along the axis, as the result shows them.
    start_label: String,
    end_label: String,
}

impl Extent {
    /// `None` if there are no `points`.
    fn of(data: &Data, points: &str) -> Result<Option<Self>, Failure> {
        let extremes = "min(x), max(x), min(y), max(y), min(written), max(written)";
        let row = data.runner.ask(&format!("SELECT {extremes} FROM {points}"))?.remove(0);
        let read = || {
            Some(Self {
                start: number(&row[0])?,
                end: number(&row[1])?,
                least: number(&row[2])?,
                greatest: number(&row[3])?,
                start_label: row[4].clone().unwrap_or_default(),
                end_label: row[5].clone().unwrap_or_default(),
            })
        };
        Ok(read())
    }
}

fn chart(data: &Data, axis: &Column, values: &Column, height: usize) -> Lines {
    let x = axis.position();
    let y = values.position();
    let written = &axis.alias;
    let points = format!(
        "(SELECT {x} AS x, {y} AS y, {written} AS written FROM {}) WHERE x + y * 0 IS NOT NULL",
        data.table
    );
    let Some(Extent { start, end, least, greatest, start_label, end_label }) =
        Extent::of(data, &points)?
    else {
        return Err(Failure::new(format!("`{}` has no number to plot", values.name)));
    };
    let scale = Scale::covering(least, greatest, WANTED_TICKS, 0.0);
    // The last step is not drawn if the greatest value is right at its start.
    let is_last_step_empty = greatest <= scale.edge(scale.steps - 1);
    let ticks = (scale.steps - usize::from(is_last_step_empty)).max(1);
    let labels: Vec<String> = (0..=ticks).rev().map(|tick| scale.label(tick)).collect();
    let margin = labels.iter().map(String::len).max().unwrap_or(0);
    let rows_per_tick = (height / ticks).max(1);
    let mut canvas =
        Canvas::new(data.size.width.saturating_sub(margin + 3).max(1), ticks * rows_per_tick + 1);

    // Each column of dots gets the first, the extremes and the last of its points, so no peak is
    // lost.
    let dots = 2 * canvas.width - 1;
    let span = (end - start).max(f64::MIN_POSITIVE);
    let column = format!("round((x - {start:e}) / {span:e} * {dots})");
    let figures = "arg_min(y, x), min(y), max(y), arg_max(y, x)";
    let dots_per_tick = (4 * rows_per_tick) as f64;
    // The dots from the top down to a value. A tick is at the middle of its row of cells.
    let depth =
        |y: f64| ((scale.first + ticks as f64 - y / scale.step) * dots_per_tick + 1.5) as usize;
    let sql = format!("SELECT {column}, {figures} FROM {points} GROUP BY 1 ORDER BY 1");
    for row in data.runner.ask(&sql)? {
        let x = number(&row[0]).unwrap_or(0.0) as usize;
        for y in row[1..].iter().filter_map(number) {
            canvas.line_to(Dot { x, y: depth(y) });
        }
    }

    let mut title = format!("{} over {}", values.name, axis.name);
    cut(&mut title, data.size.width);
    let mut lines = vec![style(title).bold().to_string()];
    for (row, dots) in canvas.rows().enumerate() {
        let is_tick = row % rows_per_tick == 0;
        let label = if is_tick { &*labels[row / rows_per_tick] } else { "" };
        let mark = if is_tick { '┤' } else { '│' };
        lines.push(format!("{label:>margin$} {mark}{}", style(dots).cyan()));
    }
    let room = canvas.width.saturating_sub(start_label.width() + 1);
    lines.push(format!("{:margin$} └{}", "", "─".repeat(canvas.width)));
    lines.push(format!("{:margin$}  {start_label} {end_label:>room$}", ""));
    Ok(lines)
}

/// A place on a canvas, counted in dots from its top left.
#[derive(Clone, Copy)]
struct Dot {
    x: usize,
    y: usize,
}

struct Canvas {
    /// In cells.
    width: usize,
    /// A bit for each dot.
    cells: Vec<u8>,
    /// Where the last line ended.
    pen: Option<Dot>,
}

impl Canvas {
    fn new(width: usize, height: usize) -> Self {
        Self { width, cells: vec![0; width * height], pen: None }
    }

    fn line_to(&mut self, to: Dot) {
        /// The numbering of Unicode's Braille patterns.
        const BITS: [[u8; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];
        let most_x = 2 * self.width - 1;
        let most_y = 4 * self.cells.len() / self.width - 1;
        let to = Dot { x: to.x.min(most_x), y: to.y.min(most_y) };
        let from = self.pen.replace(to).unwrap_or(to);
        let steps = from.x.abs_diff(to.x).max(from.y.abs_diff(to.y)).max(1);
        for step in 0..=steps {
            let between = |from, to| (from * (steps - step) + to * step + steps / 2) / steps;
            let x = between(from.x, to.x);
            let y = between(from.y, to.y);
            self.cells[y / 4 * self.width + x / 2] |= BITS[y % 4][x % 2];
        }
    }

    fn rows(&self) -> impl Iterator<Item = String> {
        const FIRST_PATTERN: u32 = 0x2800;
        let glyph = |&dots: &u8| match dots {
            0 => ' ',
            _ => char::from_u32(FIRST_PATTERN + u32::from(dots)).unwrap_or(' '),
        };
        self.cells.chunks(self.width).map(move |row| row.iter().map(glyph).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_joins_its_points() {
        let mut canvas = Canvas::new(3, 2);
        [(0, 7), (3, 4), (3, 0), (5, 0)]
            .into_iter()
            .for_each(|(x, y)| canvas.line_to(Dot { x, y }));
        assert_eq!(Vec::from_iter(canvas.rows()), [" ⢸⠉", "⡠⠊ "]);
    }
}
