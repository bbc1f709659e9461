//! Where the records are in a file: lines, arrays, and what surrounds them.

use super::Files;

#[test]
fn every_layout_gives_the_same_rows() {
    let utf16: Vec<u8> = "\u{feff}{\"a\":1}\n{\"b\":\"x\",\"a\":2}"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for content in [
        &b"{\"a\":1}\n{\"b\":\"x\",\"a\":2}"[..],
        b"\xef\xbb\xbf\r\n{\"a\":1}\r\n\r\n{\"a\":2,\"b\":\"\\u0078\"}\r\n",
        b"{\"a\":1,\"b\":null}{\"a\":2,\"b\":\"x\"}",
        b"{\n  \"a\": 1\n}\n{\n  \"a\": 2,\n  \"b\": \"x\"\n}\n",
        b" [{\"a\":1},\n {\"a\":2,\"\\u0062\":\"x\"}]\n",
        &utf16,
    ] {
        for name in ["t.json", "no-extension", "misnamed.csv"] {
            let files = Files::new().with(name, content);
            assert_eq!(files.rows(&format!("FROM '@/{name}'")), "a,b\n1,\n2,x\n");
        }
    }
}

#[test]
fn a_csv_may_start_with_a_bracket() {
    for (content, first_name) in [
        ("[id],[name]\n1,x\n", "[id]"),
        ("[1],b\n[2],c\n", "column0"),
        ("{id},b\n1,c\n", "{id}"),
        ("{},b\n1,c\n", "{}"),
    ] {
        let rows = Files::new().with("t", content).rows("FROM '@/t'");
        assert_eq!(rows.split(',').next(), Some(first_name));
    }
    Files::json("{\"a\":1}").assert_fails("FROM read_csv('@/t.json')", &["read_json"]);
}

#[test]
fn records_that_are_not_objects_are_one_column() {
    assert_eq!(Files::json("[1,2]").rows("FROM '@/t.json'"), "json\n1\n2\n");
    assert_eq!(Files::json("[1]").rows("FROM read_ndjson('@/t.json')"), "json\n[1]\n");
    assert_eq!(Files::json("[1]\n[2]").rows("FROM '@/t.json'"), "json\n[1]\n[2]\n");
    assert_eq!(Files::json("[]").rows("FROM '@/t.json'"), "json\n");
    assert_eq!(Files::json("").rows("FROM read_json('@/t.json', format => 'array')"), "json\n");
    let whole = Files::json("{\"a\":1}").types("read_json('@/t.json', records => false)");
    assert_eq!(whole, "STRUCT(a BIGINT)");
}

#[test]
fn comments_and_a_fence_around_the_records_are_passed_over() {
    for content in [
        "// exported today\n{\"a\":1}\n// and later\n{\"a\":2}\n",
        "```jsonl\n{\"a\":1}\n{\"a\":2}\n```",
        "```json\n[{\"a\":1},\n{\"a\":2}]\n```\n",
    ] {
        assert_eq!(Files::json(content).rows("FROM '@/t.json'"), "a\n1\n2\n");
    }
}

#[test]
fn an_array_must_be_whole() {
    let lenient = "FROM read_json('@/t.json', format => 'array', ignore_errors => true)";
    for content in ["[1,\n2", "[1,\n", "[1]\n2", "\n{}", "[1,\n{2]"] {
        Files::json(content).assert_fails(lenient, &["t.json: line 2:"]);
    }
    Files::json("[1,]").assert_fails("FROM '@/t.json'", &["expected a value"]);
    assert_eq!(Files::json("[1,{oops},3]").rows(lenient), "json\n1\n3\n");
}

#[test]
fn a_series_is_only_suggested_for_one() {
    let sql = "FROM read_json('@/t.json', format => 'array')";
    Files::json("[1]\n[2]").assert_fails(sql, &["format => 'newline_delimited'"]);
    assert_eq!(Files::json("[1],").run(sql).unwrap_err().hint(), None);
}
