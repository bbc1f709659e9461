//! The reader against records that are known, at every chunk size.

use std::io::Write;
use std::sync::Arc;

use arrow::array::AsArray;

use super::chunk::Chunk;
use super::convert::Converter;
use super::field::Depth;
use super::file::CsvFile;
use super::stream::CsvStream;
use super::tally::Passes;
use super::text::Text;
use crate::io::csv::dialect::{Dialect, Separator};
use crate::io::csv::rows::{Leniency, Shape};
use crate::pipeline::{MemoryPool, Run};
use crate::storage::StoredFile;

pub(super) const WIDTH: usize = 3;

fn commas() -> Dialect {
    Dialect {
        separator: Separator::Byte(b','),
        quote: b'"',
        escape: b'"',
        comment: None,
        trims_spaces: false,
        has_backslash_escapes: false,
        null_texts: Vec::new(),
        is_backslash_n_null: false,
        is_quoted_empty_null: false,
        max_record_bytes: 1 << 20,
    }
}

/// A table in which every record is a row.
fn strict_table() -> Arc<Shape> {
    let leniency = Leniency {
        pads_short_rows: Some(false),
        skips_empty_rows: false,
        skips_footnotes: false,
        skips_bad_rows: false,
    };
    Arc::new(Shape::new(commas(), leniency, WIDTH, &[]))
}

type Record = Vec<Option<String>>;

/// A text and its records. Some texts suit the vector path, and some need the plain path.
pub(super) fn random_csv(rng: &mut fastrand::Rng) -> (Vec<u8>, Vec<Record>) {
    let is_odd = rng.bool();
    let line_ends: &[&str] =
        if is_odd { &["\n", "\r\n", "\r", "\n\n", "\r\n\r\n"] } else { &["\n", "\r\n"] };
    let pieces =
        ["a", "é", "12", ",", "\"", "\n", "\r\n", " ", "a longer piece of text", "x,y,z\n"];
    let mut text = String::new();
    let mut records = Vec::new();
    for _ in 0..rng.usize(1..40) {
        let mut record = Record::new();
        for column in 0..WIDTH {
            let value: String = (0..rng.usize(..5)).map(|_| rng.choice(pieces).unwrap()).collect();
            let has_quote = if is_odd { value.starts_with('"') } else { value.contains('"') };
            let is_quoted = has_quote || value.contains([',', '\n']) || rng.u8(..4) == 0;
            text += if column == 0 { "" } else { "," };
            text += &if is_quoted {
                format!("\"{}\"", value.replace('"', "\"\""))
            } else {
                value.clone()
            };
            record.push((is_quoted || !value.is_empty()).then_some(value));
        }
        text += rng.choice(line_ends).unwrap();
        records.push(record);
    }
    let length = if rng.bool() { text.len() } else { text.trim_end_matches(['\r', '\n']).len() };
    (text.as_bytes()[..length].to_vec(), records)
}

fn records_of(chunk: &Chunk) -> Vec<Record> {
    let converter = Converter::new(chunk);
    let columns: Vec<_> = (0..WIDTH).map(|i| converter.text(i, None).ok().unwrap()).collect();
    columns.iter().for_each(|column| column.to_data().validate_full().unwrap());
    let cell = |row: usize, column: &arrow::array::ArrayRef| {
        column.as_string_view().iter().nth(row).unwrap().map(str::to_owned)
    };
    (0..chunk.rows()).map(|row| columns.iter().map(|column| cell(row, column)).collect()).collect()
}

fn file_of(bytes: &[u8], shape: &Arc<Shape>) -> CsvFile {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    CsvFile {
        file: Arc::new(StoredFile::new(file).unwrap()),
        path: "file".into(),
        length: bytes.len() as u64,
        data_start: 0,
        shape: shape.clone(),
    }
}

/// The records of a text, and its notes without their lines. A file and a pipe must agree on them.
#[track_caller]
fn read_both_ways(
    bytes: &[u8],
    shape: &Arc<Shape>,
    chunk_bytes: usize,
    threads: usize,
) -> (Vec<Record>, Vec<String>) {
    let of_pipe = Passes::default();
    let of_file = Passes::default();
    let pass = of_pipe.begin().max(of_file.begin());
    let take = |passes: &Passes, chunk: Chunk| {
        passes.add(pass, &chunk.tally, |_| 0);
        records_of(&chunk)
    };
    let stream = CsvStream::new(bytes, "pipe", shape.clone(), chunk_bytes, 0);
    let from_pipe: Vec<Record> = stream.flat_map(|read| take(&of_pipe, read.unwrap().0)).collect();

    let file = file_of(bytes, shape);
    let read = |ticket| {
        Ok(file.read(ticket, Depth::Fields)?.map_or(Vec::new(), |(chunk, _)| take(&of_file, chunk)))
    };
    let from_file = Run::new(threads, MemoryPool::unlimited())
        .map_in_parallel(file.tickets(None, chunk_bytes), read);
    let result = (from_file.unwrap().concat(), of_file.notes(None, |_| 0));
    assert_eq!(result, (from_pipe, of_pipe.notes(None, |_| 0)), "{}", bytes.escape_ascii());
    result
}

const CHUNK_SIZES: [usize; 9] = [1, 2, 7, 63, 64, 65, 200, 1500, 100_000];

#[test]
fn files_and_pipes_give_the_same_records_at_any_chunk_size() {
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (bytes, expected) = random_csv(&mut rng);
        let (records, _) = read_both_ways(
            &bytes,
            &strict_table(),
            rng.choice(CHUNK_SIZES).unwrap(),
            rng.usize(1..4),
        );
        assert_eq!(records, expected, "seed {seed}");
    }
}

#[test]
fn a_chunk_need_not_wait_for_a_worker_that_is_held_up() {
    let text: String = (0..100).map(|row| format!("{row},\"a\nb\",c\n")).collect();
    let file = file_of(text.as_bytes(), &strict_table());
    let read = |ticket| records_of(&file.read(ticket, Depth::Fields).unwrap().unwrap().0);
    let mut tickets = file.tickets(None, 100);
    let mut records = Vec::new();
    while let Some(held_up) = tickets.next() {
        let later = tickets.next().map(read);
        records.extend(read(held_up).into_iter().chain(later.into_iter().flatten()));
    }
    assert_eq!(records.len(), 100);
    assert_eq!(records, read_both_ways(text.as_bytes(), &strict_table(), 100_000, 1).0);
}

#[test]
fn what_is_padded_or_skipped_does_not_depend_on_the_chunk_size() {
    let lines = [
        "1,a,b",
        "2,c,d,",
        "3,\"e\nf\",g",
        "4, \"h,i\" ,j",
        "5,\"k\\\"\",l",
        "6,m",
        "7,n,o,p,q",
        "8,\"open,r",
        "",
        " ",
        ",,",
        "# a comment",
        "9,s,t # more",
        "Source: a survey",
        "(2 rows)",
        "-----",
        "Figures are rounded,,",
        "1,They may not add up,",
    ];
    for seed in 0..1000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let line_end = rng.choice(["\n", "\r\n", "\r"]).unwrap();
        let text: Vec<&str> = (0..rng.usize(1..16)).map(|_| rng.choice(lines).unwrap()).collect();
        let text = text.join(line_end) + rng.choice(["", line_end]).unwrap();
        let dialect = Dialect {
            escape: rng.choice(*b"\"\\").unwrap(),
            comment: rng.bool().then_some(b'#'),
            trims_spaces: rng.u8(..4) == 0,
            ..commas()
        };
        let leniency = Leniency { skips_bad_rows: true, ..Leniency::default() };
        let shape = Shape::new(dialect, leniency, WIDTH, &[]);
        let shape = Arc::new(Shape { spare_fields: rng.usize(..2), ..shape });
        let in_pieces = read_both_ways(text.as_bytes(), &shape, rng.usize(1..40), 2);
        assert_eq!(
            in_pieces,
            read_both_ways(text.as_bytes(), &shape, 100_000, 1),
            "seed {seed}: {text:?}"
        );
    }
}

#[test]
fn the_csv_crate_reads_those_records_too() {
    for seed in 0..100 {
        let (bytes, ours) = random_csv(&mut fastrand::Rng::with_seed(seed));
        let theirs = csv::ReaderBuilder::new()
            .has_headers(false)
            .from_reader(bytes.as_slice())
            .into_records();
        let theirs: Vec<Vec<String>> =
            theirs.map(|record| record.unwrap().iter().map(str::to_owned).collect()).collect();
        let ours: Vec<Vec<String>> = ours
            .into_iter()
            .map(|record| record.into_iter().map(Option::unwrap_or_default).collect())
            .collect();
        assert_eq!(ours, theirs, "seed {seed}");
    }
}

#[test]
fn short_rows_under_a_very_wide_header_do_not_fill_the_memory() {
    let shape = Arc::new(Shape::new(commas(), Leniency::default(), 50_000, &[]));
    let parse =
        |rows: usize| Chunk::parse(Text::new(b"1\n".repeat(rows), 0, 2 * rows, true), &shape);
    assert_eq!(parse(3).unwrap().rows(), 3);
    let fault = parse(100_000).err().unwrap();
    assert!(fault.cause.contains("50000 columns"), "{fault:?}");
}
