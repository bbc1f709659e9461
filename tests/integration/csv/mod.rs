//! Tables in plain text, as people and programs save them.

mod encodings;
mod hints;
mod layout;
mod options;
mod rejects;
mod round_trip;
mod rows;
mod sets;
mod types;
mod unsettled;

use std::io::Write;

use crate::folder::Folder;

fn file(content: impl AsRef<[u8]>) -> Folder {
    Folder::of(&[("f.csv", content)])
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The content as a file that is read in parallel, and as one that is read in order.
fn file_and_stream(content: impl AsRef<[u8]>) -> [Folder; 2] {
    [file(&content), file(gzip(content.as_ref()))]
}

/// A header and rows enough for several chunks, and then `tail` from line 60,002.
fn long_table(tail: impl AsRef<[u8]>) -> Vec<u8> {
    let rows: String = (0..60_000).map(|id| format!("{id},pear,7\n")).collect();
    [b"id,fruit,kg\n", rows.as_bytes(), tail.as_ref()].concat()
}

/// There must be a note for each of `mentions`, in order, and no other.
#[track_caller]
fn assert_gives(folder: &Folder, sql: &str, rows: &str, mentions: &[&str]) {
    let (found, notes) = folder.run(sql).unwrap_or_else(|error| panic!("{rows:?}: {error}"));
    assert_eq!(found, rows, "{notes:?}");
    let are_mentioned = notes.iter().zip(mentions).all(|(note, mention)| note.contains(mention));
    assert!(notes.len() == mentions.len() && are_mentioned, "{rows:?}: {notes:?}");
}

#[track_caller]
fn assert_read_as(cases: &[(&str, &str)], mentions: &[&str]) {
    for (content, rows) in cases {
        assert_gives(&file(content), "FROM '~/f.csv'", rows, mentions);
    }
}

#[track_caller]
fn assert_unchanged(contents: &[&str]) {
    for content in contents {
        assert_eq!(file(content).rows("FROM '~/f.csv'"), *content);
    }
}
