//! What can and cannot be done with a column whose type is in doubt.

use sipql::Session;

use super::{file, file_and_stream, long_table};
use crate::folder::Folder;
use crate::session::csv_of;

const PRICES: &str = "id,price\n1,9.5\n2,12\n3,tbd\n";

/// The result of `script`, where `t` is the file with this content.
fn run(content: &str, script: &str) -> Result<String, String> {
    let folder = file(content);
    let session = Session::new();
    session.register_file("t", folder.path().join("f.csv")).unwrap();
    let (setup, sql) = script.rsplit_once(';').unwrap_or(("", script));
    session.execute(setup).unwrap();
    csv_of(&session, sql).map_err(|error| error.to_string())
}

#[test]
fn its_order_and_its_arithmetic_are_refused_by_every_route() {
    for script in [
        "SELECT max(price) FROM t",
        "SELECT sum(price) FROM t",
        "SELECT price * 2 FROM t",
        "SELECT round(price) FROM t",
        "FROM t ORDER BY price",
        "FROM t ORDER BY ALL",
        "FROM t WHERE price < '5'",
        "FROM t WHERE price = 12",
        "FROM t WHERE price IN (12, 13)",
        "FROM t WHERE price BETWEEN '1' AND '5'",
        "SELECT greatest(price, '5') FROM t",
        "SELECT arg_max(id, price) FROM t",
        "SELECT list(id ORDER BY price) FROM t",
        "SELECT list_max(list(price)) FROM t",
        "SELECT list_filter(list(price), p -> p > '5') FROM t",
        "SELECT list_max(list_transform(list(price), p -> p)) FROM t",
        "SELECT rank() OVER (ORDER BY price) FROM t",
        "SELECT max(price) OVER () FROM t",
        "SELECT max(p) FROM (SELECT lag(price) OVER (ORDER BY id) AS p FROM t)",
        "SELECT max(p) FROM (SELECT coalesce(price, '') AS p FROM t GROUP BY price)",
        "WITH c AS (FROM t) SELECT min(a.price) FROM c a JOIN c b USING (id)",
        "SELECT price FROM t UNION ALL SELECT '1' ORDER BY 1",
        "SELECT (SELECT price FROM t LIMIT 1) > '5'",
        "SELECT DISTINCT ON (id) * FROM t ORDER BY id, price",
        "FROM t a ASOF JOIN t b ON a.price >= b.price",
        "CREATE VIEW v AS SELECT price AS p FROM t; SELECT max(p) FROM v",
        "CREATE TABLE kept AS FROM t; SELECT max(price) FROM kept",
    ] {
        let error = run(PRICES, script).expect_err(script);
        let mentions = ["f.csv", "`price`", "'tbd'", "nullstr"];
        assert!(mentions.iter().all(|mention| error.contains(mention)), "{script}: {error}");
    }
}

#[test]
fn it_can_be_shown_counted_grouped_and_used_as_text() {
    for (select, value) in [
        ("count(DISTINCT price) FROM t", "3"),
        ("price FROM t GROUP BY price HAVING price = 'tbd'", "tbd"),
        ("id FROM t WHERE price LIKE '%.%'", "1"),
        ("max(upper(price)) FROM t", "TBD"),
        ("max(price::VARCHAR) FROM t", "tbd"),
        ("max(TRY_CAST(price AS DOUBLE)) FROM t", "12.0"),
        ("arg_max(price, id) FROM t", "tbd"),
        ("count(*) FROM t a JOIN t b USING (price)", "3"),
        ("count(*) FROM (SUMMARIZE t)", "2"),
    ] {
        let rows = run(PRICES, &format!("SELECT {select}")).unwrap();
        assert_eq!(rows.lines().nth(1), Some(value), "{select}");
    }
}

#[test]
fn every_kind_of_doubt_unsettles_a_column() {
    for values in [
        ["03/04/2024", "05/06/2024"],
        ["13/01/2024", "01/13/2024"],
        ["2024-01-01", "soon"],
        ["2,750", "1,100"],
        ["101,102", "103,104,105"],
        ["$5", "€4"],
        ["12 kg", "9 kg"],
        ["$5M", "$12M"],
        ["18446744073709551615", "9446744073709551615"],
        ["2024-03-01 10:00:00 CST", "2024-03-02 10:00:00 CST"],
        ["2024-03-01 10:00:00+01", "2024-03-02 10:00:00"],
    ] {
        let content = format!("id,x\n1,\"{}\"\n2,\"{}\"\n", values[0], values[1]);
        let error = run(&content, "SELECT max(x) FROM t").expect_err(&content);
        assert!(error.contains("`x` is unsettled"), "{error}");
    }
}

#[test]
fn ambiguous_dates_are_not_compared_with_a_date() {
    let dates = "id,day\n1,03/04/2024\n2,05/06/2024\n";
    for condition in ["day >= '2024-01-01'", "day = '2024-04-03'", "day = DATE '2024-04-03'"] {
        let error = run(dates, &format!("FROM t WHERE {condition}")).expect_err(condition);
        assert!(error.contains("dateformat"), "{error}");
    }
    assert_eq!(run(dates, "SELECT id FROM t WHERE day = '03/04/2024'").unwrap(), "id\n1\n");
}

#[test]
fn a_stray_word_on_the_last_row_unsettles_the_whole_column() {
    for folder in file_and_stream(long_table("1,fig,lots\n")) {
        folder.assert_fails("SELECT max(kg) FROM '~/f.csv'", &["`kg`", "'lots'"]);
        folder.assert_fails("SELECT count(*) FROM '~/f.csv' WHERE kg > 5", &["`kg`", "'lots'"]);
    }
}

#[test]
fn a_note_tells_of_it_only_if_it_is_used() {
    let folder = file(PRICES);
    let notes = |column| folder.run(&format!("SELECT {column} FROM '~/f.csv'")).unwrap().1;
    assert!(matches!(&notes("price")[..], [note] if note.contains("`price` is unsettled")));
    assert_eq!(notes("id"), [""; 0]);
}

#[test]
fn json_strings_are_text_unless_they_are_all_dates() {
    let folder = Folder::of(&[("f.jsonl", r#"{"day":"03/04/2024","version":"1.2.10","n":"7"}"#)]);
    folder.assert_fails("SELECT max(day) FROM '~/f.jsonl'", &["`day` is unsettled", "strptime"]);
    assert_eq!(folder.rows("SELECT max(version) || max(n) AS s FROM '~/f.jsonl'"), "s\n1.2.107\n");
}

#[test]
fn a_stray_string_unsettles_the_numbers_or_dates_of_json() {
    for (usual, stray) in
        [("9", "tbd"), ("9", ""), ("\"2024-01-01\"", "soon"), ("\"25/04/2024\"", "")]
    {
        let records = format!("{{\"v\":{usual}}}\n").repeat(2) + &format!("{{\"v\":\"{stray}\"}}");
        let folder = Folder::of(&[("f.jsonl", records)]);
        for sql in ["SELECT max(v) FROM '~/f.jsonl'", "FROM '~/f.jsonl' WHERE v > '5'"] {
            folder.assert_fails(sql, &["`v` is unsettled"]);
        }
    }
    let ids = Folder::of(&[("f.jsonl", "{\"v\":12}\n{\"v\":\"12\"}")]);
    assert_eq!(ids.rows("SELECT count(*) AS n FROM '~/f.jsonl' WHERE v = 12"), "n\n2\n");
}

#[test]
fn placeholders_unsettle_a_column_even_if_they_are_half_of_it() {
    let error =
        run("id,x\n1,12\n2,9\n3,tbd\n4,?\n5,unknown\n", "SELECT max(x) FROM t").unwrap_err();
    assert!(error.contains("nullstr => ['?', 'tbd', 'unknown']"), "{error}");
}

const NESTED: &str = r#"{"s":{"day":"03/04/2024","name":"b"},"items":[{"price":9},{"price":12}]}
{"s":{"day":"05/06/2024","name":"a"},"items":[{"price":"tbd"}]}"#;

#[test]
fn a_field_of_json_is_unsettled_apart_from_its_neighbours() {
    let folder = Folder::of(&[("f.jsonl", NESTED), ("g.jsonl", NESTED)]);
    for table in ["'~/f.jsonl'", "'~/*.jsonl'"] {
        for (select, name) in [
            ("max(s.day) FROM $", "`s.day`"),
            ("max(s['day']) FROM $", "`s.day`"),
            ("s FROM $ ORDER BY s", "`s.day`"),
            ("max(day) FROM (SELECT unnest(s) FROM $)", "`s.day`"),
            ("max(p.inner.day) FROM (SELECT {'inner': s} AS p FROM $)", "`s.day`"),
            ("max(item.price) FROM (SELECT unnest(items) AS item FROM $)", "`items[1].price`"),
        ] {
            let sql = format!("SELECT {}", select.replace('$', table));
            folder.assert_fails(&sql, &[name, "is unsettled"]);
        }
        assert_eq!(folder.rows(&format!("SELECT max(s.name) AS m FROM {table}")), "m\nb\n");
        let hinted = format!("SELECT max(TRY_CAST(items[1].price AS DOUBLE)) AS m FROM {table}");
        assert_eq!(folder.rows(&hinted), "m\n9.0\n");
        folder.assert_fails(&format!("SELECT s.nmae FROM {table}"), &["nmae"]);
    }
}

#[test]
fn a_member_of_many_keys_is_not_ordered_once_its_type_is_lost() {
    let record = |n| format!("{{\"fields\":{{\"level\":{n},\"key{n}\":1}}}}\n");
    let folder = Folder::of(&[("f.jsonl", String::from_iter((0..1200).map(record)))]);
    let both = "(FROM '~/f.jsonl' UNION ALL FROM '~/f.jsonl')";
    folder.assert_fails(&format!("SELECT max(fields.level) FROM {both}"), &["too many keys"]);
    let hinted = format!("SELECT max(fields['level']::DOUBLE) AS m FROM {both}");
    assert_eq!(folder.rows(&hinted), "m\n1199.0\n");
}

#[test]
fn it_stays_unsettled_in_a_copy_that_states_types() {
    let folder = Folder::of(&[("f.csv", PRICES), ("f.jsonl", NESTED)]);
    for format in ["parquet", "arrow", "arrows"] {
        for (source, unsettled, settled) in [("csv", "price", "id"), ("jsonl", "s.day", "s.name")] {
            let copy = format!("'~/{source}.{format}'");
            folder.rows(&format!("COPY (FROM '~/f.{source}') TO {copy}"));
            let sql = |column| format!("SELECT max({column}) FROM {copy}");
            folder.assert_fails(&sql(unsettled), &["unsettled", "copied from"]);
            assert_eq!(folder.rows(&sql(settled)).lines().count(), 2);
        }
    }
}

#[test]
fn it_stays_unsettled_in_a_result_that_is_registered_again() {
    let folder = file(PRICES);
    let session = Session::new();
    let path = folder.path().join("f.csv");
    let batches = session.execute(&format!("FROM '{}'", path.display())).unwrap();
    let schema = batches[0].schema();
    assert!(!format!("{schema:?}").contains("tbd"));
    session.register_batches("again", schema, batches).unwrap();
    let error = csv_of(&session, "SELECT max(price) FROM again").unwrap_err().to_string();
    assert!(error.contains("`price` is unsettled"), "{error}");
}
