//! `read_lines`, which gives each line of a text as a row.

use super::{Files, LONG, repeated};

#[test]
fn each_line_is_a_row() {
    let files = Files::new().with("a.log", "\u{feff}one\r\n\n\"t,wo\n{}").with("b.log", "x\n");
    for batch_rows in [1, 2048] {
        files.session.execute(&format!("SET batch_rows = {batch_rows}")).unwrap();
        let expected = "line_number,line\n1,one\n2,\"\"\n3,\"\"\"t,wo\"\n4,{}\n1,x\n";
        assert_eq!(files.rows("FROM read_lines('@/*.log')"), expected);
    }
    let files = Files::new().with("long", repeated("usual", LONG) + "odd").with("empty", "");
    assert_eq!(
        files.rows("FROM read_lines('@/long') WHERE line = 'odd'"),
        "line_number,line\n601,odd\n"
    );
    assert_eq!(files.rows("FROM read_lines('@/empty')"), "line_number,line\n");
    files.assert_fails(
        "FROM read_lines('@/long', max_line_size => 9)",
        &["line 1", "max_line_size"],
    );
}

#[test]
fn a_line_that_is_not_utf8_is_never_changed_silently() {
    let files = Files::new().with("t", b"tea\ncaf\xe9\nmilk\n");
    files.assert_fails("SELECT count(*) FROM read_lines('@/t')", &["t: line 2", "encoding"]);
    let decoded = files.rows("SELECT line FROM read_lines('@/t', encoding => 'latin-1')");
    assert_eq!(decoded, "line\ntea\ncafé\nmilk\n");
    let (rows, notes) =
        files.run("SELECT line_number AS n FROM read_lines('@/t', ignore_errors => true)").unwrap();
    assert_eq!(rows, "{\"n\":1}\n{\"n\":3}\n");
    assert!(notes[0].contains("skipped 1 "), "{notes:?}");
}
