//! A bar for each label.

use console::{Alignment, pad_str, style};
use sipql::text::printable;
use unicode_width::UnicodeWidthStr;

use super::{Column, Data, Lines, number};
use crate::cli::output::cut;
use crate::cli::terminal::counted;

pub const MOST_BARS: usize = 40;

/// The end of a bar, in eighths of a cell.
const TIPS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

pub struct Bar {
    pub label: String,
    /// The value as it is written beside the bar.
    pub text: String,
    pub value: f64,
}

pub(super) fn draw(data: &Data, labels: &[Column], values: &Column) -> Lines {
    let list = |part: fn(&Column) -> &str| Vec::from_iter(labels.iter().map(part)).join(", ");
    let position = values.position();
    let value = &values.alias;
    let others = list(|label| &label.alias);
    let sql = format!("SELECT {position}, {value}, {others} FROM {} LIMIT {MOST_BARS}", data.table);
    let text = |cell: &Option<String>| printable(cell.as_deref().unwrap_or("NULL"));
    let bar = |row: &Vec<Option<String>>| Bar {
        label: Vec::from_iter(row[2..].iter().map(text)).join(", "),
        text: text(&row[1]),
        value: number(&row[0]).unwrap_or(0.0),
    };
    let bars: Vec<Bar> = data.runner.ask(&sql)?.iter().map(bar).collect();
    let title = format!("{} by {}", values.name, list(|label| &label.name));
    let mut lines = chart(title, bars, data.size.width);
    if data.rows > MOST_BARS {
        lines.push(format!("… and {}", counted(data.rows - MOST_BARS, "more row")));
    }
    Ok(lines)
}

/// Bars start at zero, and those of negative values go to the left of it.
pub fn chart(mut title: String, mut bars: Vec<Bar>, width: usize) -> Vec<String> {
    bars.iter_mut().for_each(|bar| cut(&mut bar.label, (width / 3).max(1)));
    let widest =
        |part: fn(&Bar) -> &str| bars.iter().map(|bar| part(bar).width()).max().unwrap_or(0);
    let label_width = widest(|bar| &bar.label);
    let text_width = widest(|bar| &bar.text);
    let room = width.saturating_sub(label_width + text_width + 5).max(1) as f64;
    // The reach of the bars on one side of zero. It is halved, so that `span` cannot overflow.
    let farthest =
        |sign: f64| bars.iter().fold(0.0, |most, bar| f64::max(most, sign * bar.value / 2.0));
    let span = (farthest(-1.0) + farthest(1.0)).max(f64::MIN_POSITIVE);
    let cells = |value: f64| value.abs() / 2.0 / span * room;
    let left_room = cells(2.0 * farthest(-1.0)).round() as usize;
    let line = |Bar { label, text, value }: &Bar| {
        let mut left = String::new();
        let mut right = String::new();
        if *value < 0.0 {
            left = "█".repeat((cells(*value).round() as usize).min(left_room));
        } else {
            // Any value but zero gets at least a sliver.
            let eighths = ((cells(*value) * 8.0).round() as usize).max(usize::from(*value != 0.0));
            right = "█".repeat(eighths / 8) + TIPS[eighths % 8];
        }
        let label = pad_str(label, label_width, Alignment::Left, None);
        let left = style(format!("{left:>left_room$}")).red();
        format!("{label}  {text:>text_width$} {left}│{}", style(right).cyan())
    };
    cut(&mut title, width);
    [style(title).bold().to_string()].into_iter().chain(bars.iter().map(line)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_are_in_proportion_on_both_sides_of_zero() {
        let bar = |(label, value): (&str, f64)| Bar {
            label: label.into(),
            text: value.to_string(),
            value,
        };
        let bars = [("東京", 6.0), ("b", 1.5), ("c", -2.0), ("d", 0.0)].map(bar);
        let lines = chart("t".into(), bars.into(), 20);
        let plain: Vec<_> = lines.iter().map(|line| console::strip_ansi_codes(line)).collect();
        let expected =
            ["t", "東京    6   │██████", "b     1.5   │█▌", "c      -2 ██│", "d       0   │"];
        assert_eq!(plain, expected);
    }
}
