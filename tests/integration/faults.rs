//! Damaged and hostile inputs: each is an error that names its file, and never a crash.

use std::fs;
use std::sync::Arc;

use sipql::Session;
use sipql::arrow::array::{ArrayRef, Int32Array, RecordBatch, RunArray};
use sipql::arrow::datatypes::Int32Type;
use sipql::arrow::ipc::writer::StreamWriter;

use crate::file_sets::zip;
use crate::folder::Folder;

/// The bytes of `name`, as a COPY writes it.
pub fn written(rows: &str, name: &str, options: &str) -> Vec<u8> {
    let folder = Folder::of::<&str>(&[]);
    let path = folder.path().join(name);
    Session::new().execute(&format!("COPY ({rows}) TO '{}' {options}", path.display())).unwrap();
    fs::read(path).unwrap()
}

#[test]
fn a_compressed_file_that_is_cut_or_has_a_wrong_checksum_is_an_error() {
    for (name, from_the_end) in
        [("a.csv.gz", 6), ("a.csv.gz", 2), ("a.csv.zst", 0), ("a.jsonl.zst", 0)]
    {
        let mut bytes = written("FROM range(5000)", name, "");
        match bytes.len() {
            length if from_the_end == 0 => bytes.truncate(length - 9),
            length => bytes[length - from_the_end] ^= 1,
        }
        Folder::of(&[(name, bytes)])
            .assert_fails(&format!("SELECT sum(range) FROM '~/{name}'"), &[name]);
    }
}

#[test]
fn a_zip_that_is_cut_or_claims_gigabytes_is_an_error() {
    let whole = zip(&[("a.csv", "n\n1\n")]);
    let mut claiming = whole.clone();
    let compressed_size = memchr::memmem::find(&whole, b"PK\x01\x02").unwrap() + 20;
    claiming[compressed_size..][..4].copy_from_slice(&0xffff_fff0_u32.to_le_bytes());
    for bytes in [&whole[..whole.len() - 30], &claiming] {
        Folder::of(&[("a.zip", bytes)]).assert_fails("FROM '~/a.zip'", &["a.zip", "damaged"]);
    }
}

#[test]
fn a_file_of_any_format_that_is_truncated_once_it_is_opened_is_an_error() {
    for name in ["a.csv", "a.jsonl", "a.arrow", "a.parquet"] {
        let folder = Folder::of(&[(name, written("FROM range(50000)", name, ""))]);
        let path = folder.path().join(name);
        let query =
            Session::new().sql(&format!("SELECT sum(range) FROM '{}'", path.display())).unwrap();
        fs::File::options().write(true).open(path).unwrap().set_len(100).unwrap();
        let error = query.run().next().unwrap().unwrap_err();
        assert!(error.message().contains(name) && error.message().contains("shrank"), "{error}");
    }
}

#[test]
fn deeply_nested_lists_come_back_from_arrow() {
    let bytes =
        written(&format!("SELECT {}7{} AS c", "[".repeat(60), "]".repeat(60)), "a.arrow", "");
    assert_eq!(
        Folder::of(&[("a.arrow", bytes)]).rows("SELECT length(c::VARCHAR) AS n FROM '~/a.arrow'"),
        "n\n121\n"
    );
}

#[test]
fn a_parquet_dictionary_that_claims_gigabytes_is_an_error() {
    let rows = "SELECT [range % 10, 7] AS c FROM range(1000)";
    let mut bytes = written(rows, "a.parquet", "(COMPRESSION uncompressed)");
    // In Thrift, the header of the dictionary page and its count of ten.
    let count = memchr::memmem::find(&bytes, b"\x4c\x15\x14").unwrap() + 2;
    bytes.splice(count..=count, *b"\xfe\xff\xff\xff\x0f");
    Folder::of(&[("a.parquet", bytes)])
        .assert_fails("FROM '~/a.parquet'", &["a.parquet", "dictionary"]);
}

/// A number as Thrift writes one that has a sign.
fn zigzag(number: i32) -> Vec<u8> {
    varint(((number << 1) ^ (number >> 31)).cast_unsigned())
}

fn varint(mut number: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

/// A Parquet file of these `pages`, whose footer has a `schema` of so many nodes and then `rest`.
fn parquet_file(pages: &[u8], nodes: u32, schema: &[u8], rest: &[u8]) -> Vec<u8> {
    let footer = [&b"\x15\x02\x19\xfc"[..], &varint(nodes), schema, rest, b"\0"].concat();
    [&b"PAR1"[..], pages, &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
}

/// The root of a schema, with one child.
const ROOT: &[u8] = b"\x48\x01m\x15\x02\0";
/// `required int32 c`, and the same as a TINYINT, which is left to the decoder of the crate.
const INTEGER: &[u8] = b"\x15\x02\x25\0\x18\x01c\0";
const TINYINT: &[u8] = b"\x15\x02\x25\0\x18\x01c\x25\x1e\0";

/// A file with one uncompressed `column`, which has so many `rows` in these `pages`.
fn parquet_of_pages(column: &[u8], rows: i32, pages: &[u8]) -> Vec<u8> {
    let i64_field = |number| [vec![0x16], zigzag(number)].concat();
    let (rows, bytes) = (i64_field(rows), i64_field(pages.len() as i32));
    // The type, the encodings PLAIN and RLE_DICTIONARY, the path and the codec; last, the offset.
    let start = b"\x15\x02\x19\x25\0\x10\x19\x18\x01c\x15\0";
    let chunk = [&start[..], &rows, &bytes, &bytes, b"\x26\x08\0"].concat();
    let group = [&b"\x19\x1c\x26\x08\x1c"[..], &chunk, b"\0", &bytes, &rows, b"\0"].concat();
    parquet_file(pages, 2, &[ROOT, column].concat(), &[&rows[..], b"\x19\x1c", &group].concat())
}

/// A page with the checksum of its `body`. `details` is the last field of its header.
fn page(kind: i32, details: &[u8], body: &[u8]) -> Vec<u8> {
    let mut crc = flate2::Crc::new();
    crc.update(body);
    let length = body.len() as i32;
    let numbers = [kind, length, length, crc.sum().cast_signed()];
    let numbers = numbers.map(|number| [vec![0x15], zigzag(number)].concat()).concat();
    [&numbers[..], details, b"\0", body].concat()
}

#[test]
fn a_parquet_page_whose_checksum_does_not_match_is_an_error() {
    // One value, which is PLAIN.
    let intact = page(0, b"\x1c\x15\x02\x15\0\x15\x06\x15\x06\0", &7_i32.to_le_bytes());
    let mut damaged = intact.clone();
    damaged[intact.len() - 4] = 8;
    for column in [INTEGER, TINYINT] {
        let folder = |page: &[u8]| Folder::of(&[("a.parquet", parquet_of_pages(column, 1, page))]);
        assert_eq!(folder(&intact).rows("FROM '~/a.parquet'"), "c\n7\n");
        folder(&damaged).assert_fails("FROM '~/a.parquet'", &["a.parquet", "checksum"]);
    }
}

#[test]
fn a_parquet_column_with_two_dictionaries_is_an_error() {
    // A dictionary of one value, and a page of one code.
    let pages = |value: i32| {
        let dictionary = page(2, b"\x3c\x15\x02\x15\0\0", &value.to_le_bytes());
        [dictionary, page(0, b"\x1c\x15\x02\x15\x10\x15\x06\x15\x06\0", b"\x01\x02\0")].concat()
    };
    for column in [INTEGER, TINYINT] {
        let folder = Folder::of(&[
            ("one.parquet", parquet_of_pages(column, 1, &pages(7))),
            ("two.parquet", parquet_of_pages(column, 2, &[pages(7), pages(8)].concat())),
        ]);
        assert_eq!(folder.rows("FROM '~/one.parquet'"), "c\n7\n");
        folder.assert_fails("FROM '~/two.parquet'", &["two.parquet", "more than one dictionary"]);
    }
}

#[test]
fn a_parquet_schema_that_would_overflow_the_stack_is_an_error() {
    let nested = |groups: u32| {
        let schema =
            [ROOT, &b"\x35\0\x18\x01g\x15\x02\0".repeat(groups as usize), INTEGER].concat();
        // No rows, and no row groups.
        Folder::of(&[("a.parquet", parquet_file(b"", groups + 2, &schema, b"\x16\0\x19\x0c"))])
    };
    let sql = "SELECT count(*) AS n FROM '~/a.parquet'";
    assert_eq!(nested(20).rows(sql), "n\n0\n");
    nested(1_000_000).assert_fails(sql, &["a.parquet", "2048 levels"]);
}

#[test]
fn a_json_list_whose_missing_keys_would_take_gigabytes_is_an_error() {
    let keys = Vec::from_iter((0..1000).map(|key| format!("\"k{key}\":1"))).join(",");
    let record = format!("{{\"l\":[{{{keys}}}{}]}}\n", ",{}".repeat(100_000));
    let folder = Folder::of(&[("a.jsonl", record)]);
    folder.assert_fails("FROM '~/a.jsonl'", &["a.jsonl", "line 1", "too many keys", "`types`"]);
    let as_json = "SELECT len(l) AS n FROM read_json('~/a.jsonl', types => {'l': 'JSON[]'})";
    assert_eq!(folder.rows(as_json), "n\n100001\n");
}

/// An Arrow stream of one batch, whose column has runs of 1, 2, … up to these `ends`, and the same
/// compressed, which is read as a pipe is.
fn runs_ending_at(ends: &[i32]) -> Folder {
    let values = Int32Array::from_iter_values((1..).take(ends.len()));
    let runs = RunArray::<Int32Type>::try_new(&Int32Array::from(ends.to_vec()), &values).unwrap();
    let batch = RecordBatch::try_from_iter([("c", Arc::new(runs) as ArrayRef)]).unwrap();
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    let bytes = writer.into_inner().unwrap();
    let compressed = zstd::encode_all(bytes.as_slice(), 0).unwrap();
    Folder::of(&[("a.arrows", bytes), ("a.arrows.zst", compressed)])
}

#[test]
fn an_arrow_batch_of_very_long_runs_is_read_in_parts() {
    let (endless, long) = (runs_ending_at(&[i32::MAX]), runs_ending_at(&[1_100_000, 1_100_003]));
    for name in ["a.arrows", "a.arrows.zst"] {
        assert_eq!(endless.rows(&format!("FROM '~/{name}' LIMIT 1")), "c\n1\n");
        assert_eq!(long.rows(&format!("SELECT sum(c) AS n FROM '~/{name}'")), "n\n1100006\n");
        assert_eq!(long.rows(&format!("FROM '~/{name}' WHERE c > 1")), "c\n2\n2\n2\n");
    }
}

#[test]
fn a_json_column_that_holds_no_json_is_an_error() {
    let mut bytes =
        written(r#"SELECT '{"key":12345678}'::JSON AS c, '[1]'::JSON AS d"#, "a.arrow", "");
    let digits = memchr::memmem::find(&bytes, b"12345678").unwrap();
    bytes[digits + 7] = b',';
    let folder = Folder::of(&[("a.arrow", bytes)]);
    folder.assert_fails("SELECT c FROM '~/a.arrow'", &["a.arrow", "not JSON"]);
    assert_eq!(folder.rows("SELECT d FROM '~/a.arrow'"), "d\n[1]\n");
}

#[cfg(unix)]
#[test]
fn a_link_that_leads_nowhere_is_never_passed_over() {
    let folder = Folder::of(&[("files/a.csv", "n\n1\n"), ("folders/k=1/a.csv", "n\n1\n")]);
    for (link, pattern) in [("files/b.csv", "files/*.csv"), ("folders/k=2", "folders/*/*.csv")] {
        std::os::unix::fs::symlink("nowhere", folder.path().join(link)).unwrap();
        folder.assert_fails(&format!("FROM '~/{pattern}'"), &[link, "a link to nowhere"]);
    }
}

/// A loop of links is unreadable to root as well.
#[cfg(unix)]
#[test]
fn an_unreadable_file_or_folder_in_a_pattern_is_an_error() {
    let folder = Folder::of(&[("files/a.csv", "n\n1\n"), ("folders/one/a.csv", "n\n1\n")]);
    for (link, pattern) in [("files/b.csv", "files/*.csv"), ("folders/two", "folders/*/a.csv")] {
        let path = folder.path().join(link);
        std::os::unix::fs::symlink(&path, &path).unwrap();
        folder.assert_fails(&format!("FROM '~/{pattern}'"), &[link, "symbolic links"]);
    }
}

#[cfg(all(feature = "cli", unix))]
#[test]
fn an_endless_line_is_an_error() {
    let script =
        r#"(echo n; yes | tr -d '\n') | "$0" -c "FROM read_csv(stdin, max_line_size => 100000)""#;
    let output = std::process::Command::new("sh")
        .args(["-c", script, env!("CARGO_BIN_EXE_sipql")])
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("max_line_size"));
}
