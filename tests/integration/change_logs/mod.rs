//! `read_debezium`: which records count, their order, their values, and following.

mod following;
mod order;
mod random;
mod records;
mod tables;
mod unavailable;
mod values;

use std::collections::BTreeMap;

use sipql::{Format, Session, SessionBuilder, Writer};

use crate::folder::Folder;

const GAP: &str = r#""__debezium_unavailable_value""#;

/// An event whose `row` and `source` have these members. The row of a delete is its `before`.
fn event(op: &str, row: &str, source: &str) -> String {
    let image = if op == "d" { "before" } else { "after" };
    format!(r#"{{"op":"{op}","{image}":{{{row}}},"source":{{{source}}}}}"#)
}

/// `payload` with a schema whose rows have these `fields`.
fn with_schema(fields: &str, payload: &str) -> String {
    let fields = fields.replace('\n', "");
    let schema =
        format!(r#"{{"type":"struct","fields":[{{"field":"after","fields":[{fields}]}}]}}"#);
    format!(r#"{{"schema":{schema},"payload":{payload}}}"#)
}

fn text_of(lines: &[impl AsRef<str>]) -> String {
    lines.iter().flat_map(|line| [line.as_ref(), "\n"]).collect()
}

/// A folder with these `lines` in `log.jsonl`.
fn log(lines: &[impl AsRef<str>]) -> Folder {
    Folder::of(&[("log.jsonl", text_of(lines))])
}

/// The table of all logs in a folder, with the key `id` and these further `options`.
fn table(options: &str) -> String {
    let comma = if options.is_empty() { "" } else { ", " };
    format!("read_debezium('~/*.jsonl', key => ['id']{comma}{options})")
}

/// The rows of `sql`, sorted, with spaces between them.
#[track_caller]
fn sorted_rows(folder: &Folder, sql: &str) -> String {
    let csv = folder.rows(sql);
    let mut rows = Vec::from_iter(csv.lines().skip(1));
    rows.sort_unstable();
    rows.join(" ")
}

/// The rows that the changes of a continuous query add up to.
#[derive(Default)]
struct Followed(BTreeMap<String, i64>);

impl Followed {
    /// Runs `sql` to the end of what is in `folder`.
    fn run(&mut self, folder: &Folder, builder: SessionBuilder, sql: &str) -> Result<(), String> {
        let sql = sql.replace('~', folder.path().to_str().unwrap());
        let batches = builder.once(true).threads(1).build().execute(&sql);
        let explain = |error: sipql::Error| format!("{error} {}", error.hint().unwrap_or_default());
        batches.map_err(explain)?.iter().for_each(|batch| self.add(batch));
        Ok(())
    }

    fn add(&mut self, change: &sipql::arrow::array::RecordBatch) {
        let mut writer = Writer::new(Vec::new(), Format::Csv, change.schema()).unwrap();
        writer.write(change).unwrap();
        for line in String::from_utf8(writer.finish().unwrap()).unwrap().lines().skip(1) {
            let (weight, row) = line.split_once(',').unwrap();
            let count = self.0.entry(row.to_owned()).or_default();
            *count += weight.parse::<i64>().unwrap();
            assert!(*count >= 0, "{row} was taken back, but was not there");
        }
    }

    /// As [`sorted_rows`] gives them.
    fn rows(&self) -> String {
        let rows = self.0.iter().flat_map(|(row, count)| vec![row.as_str(); *count as usize]);
        Vec::from_iter(rows).join(" ")
    }
}

/// The final rows of `sql` when its log is followed an event at a time.
fn followed(folder: &Folder, sql: &str) -> Result<String, String> {
    let mut changes = Followed::default();
    changes.run(folder, Session::builder().micro_batch_rows(1), sql)?;
    Ok(changes.rows())
}

/// Checks the rows of a log, both read once and followed.
#[track_caller]
fn assert_rows(lines: &[impl AsRef<str>], options: &str, expected: &str) {
    let folder = log(lines);
    let text = text_of(lines);
    assert_eq!(sorted_rows(&folder, &format!("FROM {}", table(options))), expected, "{text}");
    let follow = format!("follow => true, {options}");
    let sql = format!("FROM {}", table(follow.trim_end_matches(", ")));
    assert_eq!(followed(&folder, &sql).as_deref(), Ok(expected), "followed: {text}");
}

/// Checks that a log is refused, both read once and followed.
#[track_caller]
fn assert_refused(lines: &[impl AsRef<str>], options: &str, mentions: &[&str]) {
    let folder = log(lines);
    folder.assert_fails(&format!("FROM {}", table(options)), mentions);
    let follow = format!("follow => true, {options}");
    let sql = format!("FROM {}", table(follow.trim_end_matches(", ")));
    let error = followed(&folder, &sql).expect_err("following should fail");
    assert!(mentions.iter().all(|mention| error.contains(mention)), "{mentions:?}: {error}");
}

/// Checks that every order of a few `lines` gives these rows.
#[track_caller]
fn assert_rows_in_any_order(lines: &[String], expected: &str) {
    let mut orders = vec![Vec::new()];
    for line in lines {
        let with_line =
            |order: &Vec<_>, place| [&order[..place], &[line], &order[place..]].concat();
        let longer =
            orders.iter().flat_map(|order| (0..=order.len()).map(|at| with_line(order, at)));
        orders = longer.collect();
    }
    for order in orders {
        assert_rows(&order, "", expected);
    }
}
