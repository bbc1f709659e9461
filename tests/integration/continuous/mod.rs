//! Continuous queries: the law, the sources, a landing folder, and checkpoints.

#[cfg(all(feature = "cli", unix))]
mod checkpoints;
mod drift;
mod job;
mod landing;
mod law;
mod outputs;
#[cfg(all(feature = "cli", unix))]
mod random;
mod sources;
mod world;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use sipql::arrow::array::RecordBatch;
use sipql::{Format, Writer};

fn append(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
    File::options()
        .append(true)
        .create(true)
        .open(path)
        .unwrap()
        .write_all(bytes.as_ref())
        .unwrap();
}

/// With its header.
fn csv(batch: &RecordBatch) -> String {
    let mut writer = Writer::new(Vec::new(), Format::Csv, batch.schema()).unwrap();
    writer.write(batch).unwrap();
    String::from_utf8(writer.finish().unwrap()).unwrap()
}

/// The rows that some changes add up to, each with how many times it is there.
#[derive(Debug, Default, PartialEq)]
struct Tally(BTreeMap<String, i64>);

impl Tally {
    fn of(csv: &str) -> Self {
        let mut tally = Self::default();
        tally.add(csv);
        tally
    }

    /// Fails if a row is taken back that is not there, to the last digit.
    fn add(&mut self, csv: &str) {
        let has_weights = csv.starts_with("_diff,");
        for line in csv.lines().skip(1) {
            let (weight, row) =
                if has_weights { line.split_once(',').unwrap() } else { ("1", line) };
            let count = self.0.entry(row.to_owned()).or_default();
            *count += weight.parse::<i64>().unwrap();
            assert!(*count >= 0, "{row} was taken back, but was not there");
        }
        self.0.retain(|_, count| *count > 0);
    }

    /// The rows in order, with spaces between them.
    fn text(&self) -> String {
        let rows = self.0.iter().flat_map(|(row, count)| vec![row.as_str(); *count as usize]);
        Vec::from_iter(rows).join(" ")
    }

    fn rounded_rows(&self) -> Vec<String> {
        let rounded = |cell: &str| {
            cell.parse::<f64>()
                .map_or(cell.to_owned(), |number| format!("{:.8}", number + 3.3e-9 + 0.0))
        };
        let rows = self.0.iter().flat_map(|(row, count)| {
            vec![Vec::from_iter(row.split(',').map(rounded)).join(","); *count as usize]
        });
        let mut rows = Vec::from_iter(rows);
        rows.sort();
        rows
    }
}
