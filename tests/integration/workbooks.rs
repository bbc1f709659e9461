//! Workbooks as people type them, and as COPY writes them.

use std::io::{Cursor, Write};

use calamine::{Data, Reader, Xlsx};
use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook, Worksheet};
use zip::write::SimpleFileOptions;

use crate::folder::Folder;

/// Fills `sheet` from `rows`, whose cells have `|` between them. A cell is a number, a date after
/// `d`, or text, which a `'` before it makes of anything.
fn fill(sheet: &mut Worksheet, rows: &[&str]) {
    let date = Format::new().set_num_format("dd/mm/yy");
    for (row, cells) in (0..).zip(rows) {
        for (column, cell) in (0..).zip(cells.split('|')) {
            let day = cell.strip_prefix('d').and_then(|it| ExcelDateTime::parse_from_str(it).ok());
            match (cell.parse::<f64>(), day) {
                (Ok(number), _) => sheet.write(row, column, number),
                (_, Some(day)) => sheet.write_datetime_with_format(row, column, day, &date),
                _ => sheet.write(row, column, cell.trim_start_matches('\'')),
            }
            .unwrap();
        }
    }
}

fn book(rows: &[&str], finish: impl FnOnce(&mut Workbook)) -> Folder {
    let mut book = Workbook::new();
    fill(book.add_worksheet(), rows);
    finish(&mut book);
    Folder::of(&[("a.xlsx", book.save_to_buffer().unwrap())])
}

/// The rows of the result, without its header.
#[track_caller]
fn values(folder: &Folder, sql: &str) -> String {
    folder.rows(sql).split_once('\n').unwrap().1.trim_end().to_owned()
}

fn first(book: &mut Workbook) -> &mut Worksheet {
    book.worksheet_from_index(0).unwrap()
}

fn merge(book: &mut Workbook, (top, left): (u32, u16), (bottom, right): (u32, u16), text: &str) {
    first(book).merge_range(top, left, bottom, right, text, &Format::new()).unwrap();
}

fn zip_of(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in parts {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn a_report_is_read_without_its_title_total_and_footnote() {
    let rows = [
        "",
        "",
        "",
        "|code|day|price|said",
        "|'007|d2024-04-03|1.234|'2,5",
        "|'012|d2024-04-05|2|'3,5",
        "|'031|d2024-05-06|4|'1,5",
        "|Total||7.234",
        "",
        "|Source: the shops' own figures.",
    ];
    let folder = book(&rows, |book| merge(book, (1, 1), (1, 4), "Sales of the spring"));
    let sql = "SELECT min(code), max(day), min(price), count(*) FROM '~/a.xlsx'";
    assert_eq!(values(&folder, sql), "007,2024-05-06,1.234,3");
}

#[test]
fn merged_headings_name_their_columns_and_merged_labels_their_rows() {
    let folder = book(&["", "|Q1|Q2|Q1|Q2", "|1|2|3|4", "|5|6|7|8", "south|9|9|9|9"], |book| {
        merge(book, (0, 0), (1, 0), "region");
        merge(book, (0, 1), (0, 2), "units");
        merge(book, (0, 3), (0, 4), "sales");
        merge(book, (2, 0), (3, 0), "north");
    });
    let sql = r#"SELECT sum("units Q2"), sum("sales Q1") FROM '~/a.xlsx' WHERE region = 'north'"#;
    assert_eq!(values(&folder, sql), "8,10");
}

#[test]
fn merged_cells_tell_how_tall_a_header_of_text_is() {
    let folder = book(&["", "|first|last", "a1|Ann|Lee", "b2|Bo|Ray"], |book| {
        merge(book, (0, 0), (1, 0), "id");
        merge(book, (0, 1), (0, 2), "name");
    });
    assert_eq!(folder.rows("FROM '~/a.xlsx'"), "id,name first,name last\na1,Ann,Lee\nb2,Bo,Ray\n");
}

#[test]
fn a_date_that_is_merged_down_is_that_of_each_row() {
    let rows = ["day|n", "d2024-04-03|1", "|2", "d2024-04-05|4"];
    let folder = book(&rows, |book| {
        merge(book, (1, 0), (2, 0), "");
        fill(first(book), &rows);
    });
    assert_eq!(values(&folder, "SELECT sum(n) FROM '~/a.xlsx' WHERE day = '2024-04-03'"), "3");
}

#[test]
fn a_number_keeps_its_digits_among_text_and_its_value_beside_other_marks() {
    let folder = book(&["code|n", "1.234|1", "left|2", "right|3"], |_| {});
    assert_eq!(values(&folder, "SELECT code FROM '~/a.xlsx' WHERE n = 1"), "1.234");
    let folder = book(&["n", "1.234", "'1.234.567"], |_| {});
    let error = folder.run("SELECT sum(n) FROM '~/a.xlsx'").unwrap_err().to_string();
    assert!(error.contains("unsettled"), "{error}");
}

#[test]
fn text_that_a_number_would_shorten_is_unsettled() {
    let folder = book(&["version|n", "1.1|1.5", "'1.10|2", "1.2|3"], |_| {});
    assert_eq!(values(&folder, "SELECT version FROM '~/a.xlsx'"), "1.1\n1.10\n1.2");
    assert_eq!(values(&folder, "SELECT sum(#2) FROM '~/a.xlsx'"), "6.5");
    folder.assert_fails("SELECT max(version) FROM '~/a.xlsx'", &["cells of text", "'DOUBLE'"]);
    let typed = "SELECT max(version) FROM read_xlsx('~/a.xlsx', types => {'version': 'DOUBLE'})";
    assert_eq!(values(&folder, typed), "1.2");
}

#[test]
fn text_with_an_exponent_is_unsettled() {
    let folder = book(&["sku", "'1E5", "'2E3"], |_| {});
    assert_eq!(values(&folder, "FROM '~/a.xlsx'"), "1E5\n2E3");
    folder.assert_fails("SELECT max(sku) FROM '~/a.xlsx'", &["cells of text"]);
}

#[test]
fn what_copy_wrote_is_read_back_as_it_was() {
    let folder = Folder::of(&[("unused", "")]);
    for rows in [
        "('45%', 1), ('N/A', 2), ('5%', 7)",
        "('tea', 4), ('jam', 6), ('Total', 10)",
        "('a', 1), (NULL, NULL), ('Source: a survey', NULL)",
    ] {
        let query = format!("FROM (VALUES {rows}) t(\"2024\", n)");
        folder.rows(&format!("COPY ({query}) TO '~/a.xlsx'"));
        assert_eq!(folder.run("FROM '~/a.xlsx'").unwrap().0, folder.rows(&query));
    }
}

#[test]
fn the_first_visible_sheet_is_read_and_a_note_names_the_others() {
    let folder = book(&["n", "1"], |book| {
        fill(book.add_worksheet().set_name("May").unwrap().set_active(true), &["n", "2"]);
        fill(book.add_worksheet().set_name("2024").unwrap(), &["a|n|b", "x|3|y", "x|4|y", "x|5|y"]);
        first(book).set_hidden(true);
    });
    let (_, notes) = folder.run("FROM '~/a.xlsx'").unwrap();
    assert!(
        notes[0].ends_with("sheet 'May'; sheet => picks another: 'Sheet1', '2024'"),
        "{notes:?}"
    );
    assert_eq!(values(&folder, "FROM '~/a.xlsx'"), "2");
    let part = "SELECT sum(n) FROM read_xlsx('~/a.xlsx', sheet => '2024', range => 'B1:B3')";
    assert_eq!(values(&folder, part), "7");
    let listed = "SELECT string_agg(name, ' ') FROM xlsx_sheets('~/a.xlsx') WHERE is_visible";
    assert_eq!(values(&folder, listed), "May 2024");
    folder
        .assert_fails("FROM read_xlsx('~/a.xlsx', sheet => 'June')", &["no sheet 'June'", "'May'"]);
    folder.assert_fails("FROM read_xlsx('~/a.xlsx', range => 'B9:A1')", &["two corners"]);
    folder.assert_fails("FROM read_xlsx('~/a.xlsx', delim => ';')", &["no option `delim`"]);
}

#[test]
fn a_word_among_numbers_is_refused_with_a_hint_for_this_reader() {
    let folder = book(&["item|price", "a|9", "b|10", "c|tbd", "d|11"], |_| ());
    folder.assert_fails("SELECT max(price) FROM '~/a.xlsx'", &["tbd", "read_xlsx("]);
    assert_eq!(
        values(&folder, "SELECT max(price) FROM read_xlsx('~/a.xlsx', nullstr => 'tbd')"),
        "11"
    );
}

#[test]
fn a_formula_gives_its_saved_value_or_is_an_error() {
    let folder = book(&["n|twice", "2", "3"], |book| {
        first(book).write(1, 1, Formula::new("=A2*2").set_result("4")).unwrap();
        first(book).write(2, 1, Formula::new("=A3*2")).unwrap();
    });
    folder.assert_fails("FROM '~/a.xlsx'", &["the formula in B3 has no saved value"]);
    assert_eq!(values(&folder, "FROM read_xlsx('~/a.xlsx', range => 'A1:B2')"), "2,4");
}

#[test]
fn dates_may_count_from_1904() {
    let cell = |value| format!(r#"<c s="1"><v>{value}</v></c>"#);
    let sheet = format!(
        "<worksheet><sheetData><row>{}{}</row></sheetData></worksheet>",
        cell(1.5),
        cell(0.25)
    );
    let bytes = zip_of(&[
        ("[Content_Types].xml", "<Types/>"),
        (
            "_rels/.rels",
            r#"<Relationships><Relationship Id="r" Target="xl/workbook.xml"
               Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"/>
               </Relationships>"#,
        ),
        (
            "xl/workbook.xml",
            r#"<workbook><workbookPr date1904="1"/><sheets><sheet name="s" r:id="r"/></sheets></workbook>"#,
        ),
        (
            "xl/_rels/workbook.xml.rels",
            r#"<Relationships><Relationship Id="r" Target="worksheets/s.xml"
               Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet"/>
               </Relationships>"#,
        ),
        (
            "xl/styles.xml",
            r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>"#,
        ),
        ("xl/worksheets/s.xml", &sheet),
    ]);
    assert_eq!(
        values(&Folder::of(&[("a.xlsx", bytes)]), "FROM '~/a.xlsx'"),
        "1904-01-02 12:00:00,06:00:00"
    );
}

#[test]
fn what_is_no_whole_workbook_or_too_large_a_one_is_refused() {
    let whole = std::fs::read(book(&["n", "1"], |_| ()).path().join("a.xlsx")).unwrap();
    let folder = Folder::of(&[
        ("cut.xlsx", whole[..whole.len() / 2].to_vec()),
        ("text.xlsx", b"n\n1\n".to_vec()),
        ("text.xls", b"n\n1\n".to_vec()),
        ("letter.docx", zip_of(&[("[Content_Types].xml", ""), ("word/document.xml", "")])),
        ("open/a.xlsx", whole),
        ("open/~$a.xlsx", b"someone".to_vec()),
    ]);
    folder.assert_fails("FROM '~/cut.xlsx'", &["truncated or damaged"]);
    folder.assert_fails("FROM '~/text.xlsx'", &["no workbook"]);
    folder.assert_fails("FROM '~/letter.docx'", &["no workbook"]);
    assert_eq!(
        [values(&folder, "FROM '~/text.xls'"), values(&folder, "FROM '~/open/*.xlsx'")],
        ["1", "1"]
    );
    let sparse = book(&["n"], |book| _ = first(book).write(1_048_575, 16_383, 1).unwrap());
    sparse.assert_fails("FROM '~/a.xlsx'", &["more than 2 GiB"]);
}

#[test]
fn copy_writes_what_a_spreadsheet_would_change_as_text() {
    let folder = Folder::of::<&str>(&[]);
    let copy = "COPY (SELECT '=1+1' AS a, 123456789012345 AS b, 1234567890123456 AS c, 0.1::DOUBLE AS d,
                       'nan'::DOUBLE AS e, DATE '1899-01-01' AS f, true AS g, [1] AS h, NULL AS i,
                       DATE '2024-02-29' AS j, TIMESTAMP '2024-02-29 13:30:05' AS k, TIME '06:00' AS l)
                TO '~/out.xlsx' (SHEET 'May')";
    folder.run(copy).unwrap();
    let mut book: Xlsx<_> = calamine::open_workbook(folder.path().join("out.xlsx")).unwrap();
    let cells = book.worksheet_range("May").unwrap();
    let text = |text: &str| Data::String(text.to_owned());
    let expected = [
        text("=1+1"),
        Data::Float(123456789012345.0),
        text("1234567890123456"),
        Data::Float(0.1),
        text("nan"),
        text("1899-01-01"),
        Data::Bool(true),
        text("[1]"),
        Data::Empty,
    ];
    let row = cells.rows().nth(1).unwrap();
    assert_eq!(row[..9], expected);
    assert!(row[9..].iter().all(|cell| matches!(cell, Data::DateTime(_))));
    let back = values(&folder, "SELECT j, k, l FROM '~/out.xlsx'");
    assert_eq!(back, "2024-02-29,2024-02-29 13:30:05,06:00:00");
}

#[test]
fn copy_refuses_what_a_sheet_cannot_hold_and_leaves_no_file() {
    let folder = Folder::of::<&str>(&[]);
    folder.assert_fails("COPY (SELECT 1, repeat('x', 32768)) TO '~/a.xlsx'", &["32,767", "B2"]);
    folder.assert_fails("COPY (SELECT NULL FROM range(1048576)) TO '~/a.xlsx'", &["1,048,576"]);
    folder.assert_fails("COPY (SELECT 1) TO '~/a.xlsx' (SHEET 'a/b')", &["31 characters"]);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_long_sheet_is_the_same_wherever_its_merged_cells_are() {
    let mut rows = vec!["shop|n".to_owned()];
    rows.extend((1..=300).map(|n| format!("s{n}|{n}")));
    let rows = Vec::from_iter(rows.iter().map(String::as_str));
    for (top, bottom) in [(1, 2), (100, 200), (299, 300)] {
        let folder = book(&rows, |book| {
            merge(book, (top, 0), (bottom, 0), "one");
            fill(book.add_worksheet(), &["other", "7"]);
        });
        let sql = "SELECT count(*), sum(n), count(*) FILTER (shop = 'one') FROM '~/a.xlsx'";
        assert_eq!(values(&folder, sql), format!("300,45150,{}", bottom - top + 1));
        assert_eq!(values(&folder, "FROM read_xlsx('~/a.xlsx', sheet => 'Sheet2')"), "7");
    }
}
