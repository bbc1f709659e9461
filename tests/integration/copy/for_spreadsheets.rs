//! The options of CSV that suit a file to the program that will open it.

use crate::folder::Folder;

const ROWS: &str = "(FROM (VALUES ('=é', -1.5), ('a.b', 1000.25)) t(name, x))";

/// The file, and its rows when it is read back with these `reading` options.
fn written(options: &str, reading: &str) -> (Vec<u8>, String) {
    let folder = Folder::of::<&str>(&[]);
    folder.rows(&format!("COPY {ROWS} TO '~/a.csv' ({options})"));
    let rows = folder.rows(&format!("FROM read_csv('~/a.csv'{reading})"));
    (std::fs::read(folder.path().join("a.csv")).unwrap(), rows)
}

#[test]
fn each_option_gives_its_bytes_and_is_read_back() {
    let utf16 = "\u{feff}name,x\n=é,-1.50\na.b,1000.25\n".encode_utf16();
    let cases: [(&str, &str, Vec<u8>); 6] = [
        (r"NEW_LINE '\r\n'", "", "name,x\r\n=é,-1.50\r\na.b,1000.25\r\n".into()),
        ("DECIMAL_SEPARATOR ',', DELIMITER ';'", "", "name;x\n=é;-1,50\na.b;1000,25\n".into()),
        ("DECIMAL_SEPARATOR ','", "", "name,x\n=é,\"-1,50\"\na.b,\"1000,25\"\n".into()),
        (
            "ENCODING 'latin-1'",
            ", encoding => 'latin-1'",
            b"name,x\n=\xe9,-1.50\na.b,1000.25\n".into(),
        ),
        ("ENCODING 'utf-16'", "", utf16.flat_map(u16::to_le_bytes).collect()),
        ("BOM, ESCAPE_FORMULAS false", "", "\u{feff}name,x\n=é,-1.50\na.b,1000.25\n".into()),
    ];
    for (options, reading, bytes) in cases {
        let rows = "name,x\n=é,-1.5\na.b,1000.25\n".to_owned();
        assert_eq!(written(options, reading), (bytes, rows), "{options}");
    }
}

#[test]
fn a_mark_turns_the_escaping_of_formulas_on() {
    assert_eq!(written("BOM", "").0, "\u{feff}name,x\n'=é,-1.50\na.b,1000.25\n".as_bytes());
}

#[test]
fn a_total_is_still_read_back_as_a_row() {
    let folder = Folder::of::<&str>(&[]);
    let rows = "(FROM (VALUES ('a', 1), ('b', 2), ('Total', 3)) t(name, x))";
    folder.rows(&format!(r"COPY {rows} TO '~/a.csv.gz' (BOM, NEW_LINE '\r\n', ENCODING 'utf-16')"));
    assert_eq!(folder.rows("FROM '~/a.csv.gz'"), "name,x\na,1\nb,2\nTotal,3\n");
}

#[test]
fn what_cannot_be_written_is_an_error() {
    let folder = Folder::of::<&str>(&[]);
    let refusals = [
        ("ENCODING 'windows-1252'", "has no `ł`"),
        ("ENCODING 'latin-1'", "has no"),
        ("ENCODING 'windows-1250', BOM", "byte order mark"),
        ("NEW_LINE ';'", "new_line"),
        ("DECIMAL_SEPARATOR ',', QUOTE ''", "decimal comma"),
        ("FORMAT json, BOM", "does not apply"),
    ];
    for (options, mention) in refusals {
        folder.assert_fails(&format!("COPY (SELECT '€ł') TO '~/a.csv' ({options})"), &[mention]);
    }
    assert!(!folder.path().join("a.csv").exists());
}
