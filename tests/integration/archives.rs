//! Reading bzip2, xz, Zstandard's long frames, and tars.

use std::io::Write;

use tar::{EntryType, Header};

use crate::faults::written;
use crate::folder::Folder;

const TABLE: &str = "plot,kilos\nA,12\nB,7\n";

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn bzip2(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn xz(bytes: &[u8]) -> Vec<u8> {
    let options = lzma_rust2::XzOptions::with_preset(0);
    let mut encoder = lzma_rust2::XzWriter::new(Vec::new(), options).unwrap();
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

type Compress = fn(&[u8]) -> Vec<u8>;

/// Each way to pack a tar, by the extension that it gets.
pub const TAR_PACKINGS: [(&str, Compress); 6] = [
    ("tar", <[u8]>::to_vec),
    ("tgz", gzip),
    ("tar.gz", gzip),
    ("tar.bz2", bzip2),
    ("tar.xz", xz),
    ("tar.zst", zstd),
];

pub fn tar_of_entries(entries: &[(EntryType, &str, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for &(kind, name, content) in entries {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(0o644);
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, name, content).unwrap();
    }
    builder.into_inner().unwrap()
}

pub fn tar(name: &str, content: impl AsRef<[u8]>) -> Vec<u8> {
    tar_of_entries(&[(EntryType::Regular, name, content.as_ref())])
}

fn tar_of_two() -> Vec<u8> {
    let long = format!("n\n{}", "1\n".repeat(100_000));
    tar_of_entries(&[
        (EntryType::Regular, "a.csv", long.as_bytes()),
        (EntryType::Regular, "b.csv", b"n\n2\n"),
    ])
}

#[test]
fn every_stream_of_bzip2_and_xz_is_read() {
    for (name, compress) in [("bzip2", bzip2 as Compress), ("xz", xz)] {
        let streams = [compress(b""), compress(b"n\n1\n"), compress(b"2\n")].concat();
        let folder = Folder::of(&[("data", streams)]);
        assert_eq!(folder.rows("FROM '~/data'"), "n\n1\n2\n");
        assert!(folder.rows("FROM sniff('~/data')").contains(&format!("compression,{name}")));
    }
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_zstd_frame_may_have_a_window_of_two_gigabytes() {
    // The magic number, no flags, a window of 2^(10 + 21) bytes, and a last block stored as it is.
    let block_header = ((TABLE.len() as u32) << 3 | 1).to_le_bytes();
    let frame = [&[0x28, 0xb5, 0x2f, 0xfd, 0, 21 << 3], &block_header[..3], TABLE.as_bytes()];
    assert_eq!(Folder::of(&[("a.csv.zst", frame.concat())]).rows("FROM '~/a.csv.zst'"), TABLE);
}

#[test]
fn text_that_starts_like_an_archive_is_text() {
    let like_a_tar =
        format!("{}0000644{}ustar\n{}", "x".repeat(100), "y".repeat(150), "z\n".repeat(300));
    for text in ["BZh,n\n1,2\n", "BZh9\n1\n", "BZh91AY,n\n1,2\n", &like_a_tar] {
        assert_eq!(Folder::of(&[("a.csv", text)]).rows("FROM '~/a.csv'"), text);
    }
}

#[test]
fn a_tar_of_one_file_is_that_file() {
    let long_name = format!("crop/{}.csv", "long".repeat(40));
    let tar = tar_of_entries(&[
        (EntryType::XGlobalHeader, "pax_global_header", b"13 comment=x\n"),
        (EntryType::Directory, "crop/", b""),
        (EntryType::Regular, "crop/._a.csv", b"\0\x05\x16\x07"),
        (EntryType::XHeader, "PaxHeader/a.csv", b"13 mtime=1.5\n"),
        (EntryType::Regular, &long_name, TABLE.as_bytes()),
        (EntryType::Regular, "crop/.DS_Store", b"\0\0\0\x01Bud1"),
    ]);
    for (extension, compress) in TAR_PACKINGS {
        let name = format!("crop.{extension}");
        assert_eq!(Folder::of(&[(&name, compress(&tar))]).rows(&format!("FROM '~/{name}'")), TABLE);
    }
}

#[test]
fn a_tar_may_have_no_magic_word_or_hold_parquet() {
    let mut header = Header::new_old();
    header.set_mode(0o644);
    header.set_size(TABLE.len() as u64);
    let mut old = tar::Builder::new(Vec::new());
    old.append_data(&mut header, "a.csv", TABLE.as_bytes()).unwrap();
    let parquet = tar("a.parquet", written("SELECT 7 AS n", "a.parquet", ""));
    let folder = Folder::of(&[("old", old.into_inner().unwrap()), ("parquet", parquet)]);
    assert_eq!(folder.rows("FROM '~/old'"), TABLE);
    assert_eq!(folder.rows("FROM '~/parquet'"), "n\n7\n");
}

#[test]
fn a_tar_of_several_files_or_of_none_is_refused() {
    for (_, compress) in TAR_PACKINGS {
        let folder = Folder::of(&[
            ("two", compress(&tar_of_two())),
            ("joined", [compress(&tar("a.csv", TABLE)), compress(&tar("b.csv", TABLE))].concat()),
            ("none", compress(&tar_of_entries(&[(EntryType::Directory, "crop/", b"")]))),
            ("link", compress(&tar_of_entries(&[(EntryType::Symlink, "a.csv", b"")]))),
        ]);
        folder.assert_fails("FROM '~/two' LIMIT 1", &["tar has several files", "a.csv and b.csv"]);
        folder.assert_fails("FROM '~/joined'", &["tar has several files", "a.csv and b.csv"]);
        folder.assert_fails("FROM '~/none'", &["tar has no file"]);
        folder.assert_fails("FROM '~/link'", &["a.csv in the tar is a link"]);
    }
}

#[test]
fn an_archive_that_is_cut_is_an_error() {
    for (name, compress) in [("bzip2", bzip2 as Compress), ("xz", xz)] {
        let whole = compress(TABLE.as_bytes());
        for length in 10..whole.len() {
            Folder::of(&[("a", &whole[..length])]).assert_fails("FROM '~/a'", &[name, "truncated"]);
        }
    }
    let whole = tar("a.csv", TABLE);
    // After the header, in the data, in its padding, before the end mark, and in it.
    for length in [512, 520, 600, 1024, 1100] {
        Folder::of(&[("a", &whole[..length])]).assert_fails("FROM '~/a'", &["tar is truncated"]);
    }
}

#[test]
fn damage_to_an_archive_never_changes_its_rows() {
    let tar = tar("a.csv", TABLE);
    for whole in [bzip2(TABLE.as_bytes()), xz(TABLE.as_bytes()), gzip(&tar), xz(&tar)] {
        for at in 10..whole.len() {
            let mut damaged = whole.clone();
            damaged[at] ^= 0x10;
            match Folder::of(&[("a", damaged)]).run("FROM '~/a'") {
                Ok((rows, _)) => assert_eq!(rows, TABLE, "byte {at}"),
                Err(error) => assert!(error.starts_with("~/a: "), "byte {at}: {error}"),
            }
        }
    }
}

#[test]
fn the_extension_of_the_format_shows_through_those_of_the_archive() {
    let tabs = b"a,b\tc\n1,2\t3\n";
    let folder = Folder::of(&[
        ("a.tsv.bz2", bzip2(tabs)),
        ("a.tsv.xz", xz(tabs)),
        ("a.tsv.tgz", gzip(&tar("a", tabs))),
        ("a.json.tar.gz", gzip(&tar("a", "1\n2\n"))),
        ("b.json.tar.gz", gzip(&tar("b", r#"{"n": 5}"#))),
    ]);
    assert_eq!(folder.rows("SELECT sum(c) AS c FROM '~/a.tsv.*'"), "c\n9\n");
    assert_eq!(folder.rows("FROM '~/a.json.tar.gz'"), "json\n1\n2\n");
    let session = sipql::Session::new();
    session.execute("CREATE TABLE t (n INTEGER)").unwrap();
    session.execute(&format!("COPY t FROM '{}/b.json.tar.gz'", folder.path().display())).unwrap();
    assert_eq!(crate::session::csv_of(&session, "FROM t").unwrap(), "n\n5\n");
}

#[test]
#[cfg(all(feature = "cli", unix))]
fn archives_are_read_from_a_pipe() {
    use std::process::{Command, Stdio};

    let piped = |bytes: &[u8]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sipql"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.args(["-c", "FROM stdin LIMIT 2"]).spawn().unwrap();
        child.stdin.take().unwrap().write_all(bytes).unwrap();
        let output = child.wait_with_output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    for (extension, compress) in TAR_PACKINGS {
        assert_eq!(piped(&compress(TABLE.as_bytes())), TABLE, "{extension}");
        assert_eq!(piped(&compress(&tar("a.csv", TABLE))), TABLE, "{extension}");
        assert!(piped(&compress(&tar_of_two())).contains("a.csv and b.csv"), "{extension}");
    }
}
