//! Bytes become text by their byte order mark, else by the encoding that is given, else as UTF-8.

use super::{assert_gives, file, file_and_stream, long_table};
use crate::folder::Folder;

fn utf16(text: &str, spell: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(spell).collect()
}

#[test]
fn a_byte_order_mark_settles_the_encoding_for_every_reader() {
    for (name, text, reader, rows) in [
        ("f.csv", "\"by\"\tn\r\nTromsø\t1\r\n", "read_csv", "by,n\nTromsø,1\n"),
        ("f.json", "[{\"by\": \"Tromsø\"}]", "read_json", "by\nTromsø\n"),
        ("f.txt", "Tromsø\n", "read_lines", "line_number,line\n1,Tromsø\n"),
    ] {
        let text = format!("\u{feff}{text}");
        for bytes in [utf16(&text, u16::to_le_bytes), utf16(&text, u16::to_be_bytes), text.into()] {
            let folder = Folder::of(&[(name, bytes)]);
            for options in ["", ", encoding => 'windows-1252'"] {
                assert_gives(&folder, &format!("FROM {reader}('~/{name}'{options})"), rows, &[]);
            }
        }
    }
}

#[test]
fn no_encoding_is_guessed() {
    for (bytes, encoding, town) in [
        (b"town\nWroc\xb3aw\n".to_vec(), "windows-1250", "Wrocław"),
        (b"town\n\x84S\xe8te\x93 \x80\n".to_vec(), "windows-1252", "„Sète“ €"),
        (utf16("town\nTromsø\n", u16::to_le_bytes), "utf-16le", "Tromsø"),
    ] {
        let folder = file(bytes);
        folder.assert_fails("FROM '~/f.csv'", &["line ", "encoding =>"]);
        let sql = format!("FROM read_csv('~/f.csv', encoding => '{encoding}')");
        assert_gives(&folder, &sql, &format!("town\n{town}\n"), &[]);
    }
    file("a\n").assert_fails("FROM read_csv('~/f.csv', encoding => 'morse')", &["an encoding"]);
}

#[test]
fn a_stray_byte_is_an_error_with_its_line_for_every_reader() {
    for folder in file_and_stream(long_table(b"1,p\xeache,7\n")) {
        let mentions = ["line 60002:", "encoding => 'windows-1252'"];
        folder.assert_fails("SELECT max(fruit) FROM '~/f.csv'", &mentions);
        folder.assert_fails("SELECT max(line) FROM read_lines('~/f.csv')", &mentions);
        let sql = "SELECT count(*) AS n FROM read_csv('~/f.csv', ignore_errors => true)";
        assert_gives(&folder, sql, "n\n60000\n", &["1 bad row"]);
    }
    let json = Folder::of(&[("f.jsonl", b"{\"a\":\"x\"}\n{\"a\":\"p\xeache\"}\n")]);
    json.assert_fails("FROM '~/f.jsonl'", &["line 2:", "encoding => 'windows-1252'"]);
    assert_eq!(json.rows("FROM read_json('~/f.jsonl', encoding => 'latin1')"), "a\nx\npêche\n");
}

#[test]
fn bytes_that_the_given_encoding_lacks_are_not_replaced() {
    let sql = "FROM read_csv('~/f.csv', encoding => 'shift_jis')";
    file(b"town\nKobe\n\x93\xff\n").assert_fails(sql, &["Shift_JIS"]);
}

#[test]
fn no_encoding_is_suggested_against_a_byte_order_mark() {
    let marked = |text: &[u8]| ["\u{feff}".as_bytes(), text].concat();
    for (name, text, reader) in [
        ("f.csv", b"id,fruit\n1,pear\n2,p\xeache\n".to_vec(), "read_csv"),
        ("f.csv", long_table(b"1,p\xeache,7\n"), "read_csv"),
        ("f.jsonl", b"{\"a\":\"x\"}\n{\"a\":\"p\xeache\"}\n".to_vec(), "read_json"),
        ("f.txt", b"pear\np\xeache\n".to_vec(), "read_lines"),
    ] {
        let folder = Folder::of(&[(name, marked(&text))]);
        let skipping = format!("{reader}('~/{name}', ignore_errors => true)");
        folder.assert_fails(&format!("FROM {reader}('~/{name}')"), &["byte order mark", &skipping]);
        assert!(folder.rows(&format!("FROM {skipping}")).lines().count() > 1);
    }
}

#[test]
fn utf32_is_refused_by_name() {
    for spell in [u32::to_le_bytes, u32::to_be_bytes] {
        let bytes = Vec::from_iter("\u{feff}a\n1\n".chars().map(u32::from).flat_map(spell));
        file(bytes).assert_fails("FROM '~/f.csv'", &["UTF-32", "iconv"]);
    }
}
