//! The options that steer inference, `read_json_objects`, and unions.

use super::{Files, LONG, repeated};

fn table(options: &str) -> String {
    format!("read_json('@/t.json', {options})")
}

#[test]
fn values_at_the_maximum_depth_are_json() {
    let files = Files::json(r#"{"a":"1","o":{"x":[{"y":1}]},"l":[[1]]}"#);
    for (depth, types) in [
        (0, "JSON"),
        (1, "JSON; JSON; JSON"),
        (2, "VARCHAR; STRUCT(x JSON); JSON[]"),
        (3, "VARCHAR; STRUCT(x JSON[]); JSON[][]"),
        (-1, "VARCHAR; STRUCT(x STRUCT(y BIGINT)[]); BIGINT[][]"),
    ] {
        assert_eq!(files.types(&table(&format!("maximum_depth => {depth}"))), types);
    }
    let sql = format!("SELECT o.x->>'$[0].y' AS y FROM {}", table("maximum_depth => 2"));
    assert_eq!(files.rows(&sql), "y\n1\n");
}

#[test]
fn a_format_takes_the_place_of_iso_8601() {
    let files = Files::json(r#"{"d":"03/04/2020","t":["03/04/2020 10.11"],"iso":"2020-01-01"}"#);
    let formats = "dateformat => '%d/%m/%Y', timestampformat => '%d/%m/%Y %H.%M'";
    assert_eq!(files.types(&table(formats)), "DATE; TIMESTAMP[]; VARCHAR");
    let sql = format!("SELECT d, t[1] AS t FROM {}", table(formats));
    assert_eq!(files.rows(&sql), "d,t\n2020-04-03,2020-04-03 10:11:00\n");
    assert_eq!(files.types(&table("dateformat => 'iso'")), "VARCHAR; VARCHAR[]; DATE");
    let twice = table("dateformat => '%d/%m/%Y', date_format => 'iso'");
    files.assert_fails(&format!("FROM {twice}"), &["not both"]);
}

#[test]
fn a_format_reads_declared_columns_too() {
    let files = Files::json(r#"{"d":"03/04/2020","t":"2020-04-03 10h +02","iso":"2020-01-01"}"#);
    let formats = "dateformat => '%m/%d/%Y', timestampformat => '%Y-%m-%d %Hh %z'";
    let given = table(&format!("{formats}, columns => {{d: 'DATE', t: 'TIMESTAMPTZ'}}"));
    let sql = format!("SELECT d, epoch(t)::BIGINT % 86400 // 3600 AS h FROM {given}");
    assert_eq!(files.rows(&sql), "d,h\n2020-03-04,8\n");
    let sql = format!("FROM {}", table(&format!("{formats}, columns => {{iso: 'DATE'}}")));
    files.assert_fails(&sql, &["2020-01-01", "is not DATE"]);
}

#[test]
fn strings_are_integers_only_if_all_are_and_none_would_change() {
    let head = repeated(r#"{"n":"-2","code":"1","late":"1"}"#, LONG);
    let files = Files::json(head + r#"{"n":"5000","code":"007","late":"1.5"}"#);
    let converted = table("convert_strings_to_integers => true");
    assert_eq!(files.types(&converted), "BIGINT; VARCHAR; VARCHAR");
    let sql = format!("SELECT sum(n) AS n, min(code) AS code FROM {converted}");
    assert_eq!(files.rows(&sql), "n,code\n3800,007\n");
}

#[test]
fn objects_with_rare_keys_are_maps() {
    let files = Files::json(r#"{"o":{"a":1}} {"o":{"b":1}} {"o":{"c":1}} {"o":{"d":2}}"#);
    let as_struct = "STRUCT(a BIGINT, b BIGINT, c BIGINT, d BIGINT)";
    for (options, types) in [
        ("field_appearance_threshold => 0.3", "MAP(VARCHAR, BIGINT)"),
        ("field_appearance_threshold => 0.25", as_struct),
        ("field_appearance_threshold => 0.3, map_inference_threshold => -1", as_struct),
    ] {
        assert_eq!(files.types(&table(options)), types);
    }
    let mixed = Files::json(r#"{"a":1} {"b":"x"}"#);
    assert_eq!(mixed.types(&table("field_appearance_threshold => 1")), "MAP(VARCHAR, JSON)");
    mixed.assert_fails(&format!("FROM {}", table("field_appearance_threshold => 2")), &["0 to 1"]);
}

#[test]
fn keys_in_another_case_can_be_one_key() {
    let files = Files::json(r#"{"id":1,"o":{"k":1}} {"ID":2,"O":{"K":2}}"#);
    let sql = format!("SELECT id, o.k FROM {}", table("case_insensitive_keys => true"));
    assert_eq!(files.rows(&sql), "id,k\n1,1\n2,2\n");
    let sql = format!("FROM {}", table("case_insensitive_keys => true, columns => {Id: 'INT'}"));
    assert_eq!(files.rows(&sql), "Id\n1\n2\n");
}

#[test]
fn array_says_whether_the_elements_are_the_records() {
    let files = Files::json(r#"[{"a":1},{"a":2}]"#);
    assert_eq!(files.types(&table("\"array\" => true")), "BIGINT");
    assert_eq!(files.types(&table("\"array\" => false")), "STRUCT(a BIGINT)[]");
}

#[test]
fn read_json_objects_gives_each_record_whole() {
    for content in ["{\"a\": 1}\n{\"b\": [2]}\n", "[{\"a\": 1}, {\"b\": [2]}]"] {
        let files = Files::json(content);
        assert_eq!(files.types("read_json_objects('@/t.json')"), "JSON");
        let (rows, _) = files.run("FROM read_json_objects('@/t.json')").unwrap();
        assert_eq!(rows, "{\"json\":{\"a\":1}}\n{\"json\":{\"b\":[2]}}\n");
    }
}

#[test]
fn unions_are_copied_back_as_they_were_written() {
    let files = Files::new();
    let script = "CREATE TYPE u AS UNION(n INT, s VARCHAR); CREATE TABLE t (one u, many u[]); \
                  INSERT INTO t VALUES (1, [2]), ('1', ['b', NULL]), (NULL, NULL); \
                  COPY t TO '@/t.json'; DELETE FROM t; COPY t FROM '@/t.json'";
    files.session.execute(&files.sql(script)).unwrap();
    let sql =
        "SELECT union_tag(one) AS tag, one::VARCHAR AS one, many[1].s AS s, many[1].n AS n FROM t";
    assert_eq!(files.rows(sql), "tag,one,s,n\nn,1,,2\ns,1,b,\n,,,\n");
}
