//! The options that restrict columns, `allow_empty`, and `sniff_csv`.

use super::{file, long_table};

fn types_among(content: &str, candidates: &str) -> String {
    let table = format!("read_csv('~/f.csv', auto_type_candidates => [{candidates}])");
    let sql = format!("SELECT string_agg(column_type, ' ') AS t FROM (DESCRIBE FROM {table})");
    file(content).rows(&sql).lines().nth(1).unwrap().trim_matches('"').to_owned()
}

#[test]
fn a_column_gets_the_best_candidate_or_is_text() {
    let content = "n,x,day,flag\n1,1.5,2020-01-01,true\n2,2,2020-01-02,false\n";
    for (candidates, types) in [
        ("'DOUBLE'", "DOUBLE DOUBLE VARCHAR VARCHAR"),
        ("'INTEGER', 'FLOAT', 'TIMESTAMP'", "INTEGER FLOAT TIMESTAMP VARCHAR"),
        ("'DECIMAL(5,2)', 'BOOLEAN'", "DECIMAL(5,2) DECIMAL(5,2) VARCHAR BOOLEAN"),
        ("'SMALLINT', 'BIGINT', 'DATE'", "BIGINT VARCHAR DATE VARCHAR"),
        ("'VARCHAR'", "VARCHAR VARCHAR VARCHAR VARCHAR"),
    ] {
        assert_eq!(types_among(content, candidates), types);
    }
    let sql = "FROM read_csv('~/f.csv', auto_type_candidates => ['DECIMAL(5,2)']) WHERE n > 1";
    assert_eq!(file(content).rows(sql), "n,x,day,flag\n2.00,2.00,2020-01-02,false\n");
}

#[test]
fn no_value_is_changed_to_fit_a_candidate() {
    for (value, candidate) in
        [("70000", "SMALLINT"), ("1.255", "DECIMAL(5,2)"), ("9007199254740993", "DOUBLE")]
    {
        let sql = format!("FROM read_csv('~/f.csv', auto_type_candidates => ['{candidate}'])");
        file(format!("a,b\n1,x\n{value},y\n")).assert_fails(&sql, &["line 3", value, "candidates"]);
    }
    file("a\n1\n")
        .assert_fails("FROM read_csv('~/f.csv', auto_type_candidates => ['UUID'])", &["not UUID"]);
}

#[test]
fn a_late_value_moves_a_column_to_another_candidate() {
    let table = "read_csv('~/f.csv', auto_type_candidates => ['INTEGER', 'DOUBLE'])";
    let sql = format!("SELECT sum(kg) AS kg, typeof(max(id)) AS id FROM {table}");
    assert_eq!(file(long_table("1,fig,0.5\n")).rows(&sql), "kg,id\n420000.5,INTEGER\n");
}

#[test]
fn a_forced_column_has_empty_text_for_null_or_fails() {
    let folder = file("a,b,c\n1,,\n,x,y\n");
    let forcing = |name: &str| format!("read_csv('~/f.csv', force_not_null => ['{name}'])");
    let sql = format!("SELECT b = '' AS b, c IS NULL AS c FROM {} WHERE a = 1", forcing("B"));
    assert_eq!(folder.rows(&sql), "b,c\ntrue,true\n");
    folder.assert_fails(&format!("FROM {}", forcing("a")), &["line 3", "forbids NULL"]);
    folder.assert_fails(&format!("FROM {}", forcing("z")), &["no such column"]);
}

#[test]
fn a_followed_file_refuses_what_it_would_not_keep_to() {
    for option in
        ["force_not_null => ['a']", "auto_type_candidates => ['INT']", "store_rejects => true"]
    {
        let sql = format!("FROM read_csv('~/f.csv', follow => true, {option})");
        file("a\n1\n").assert_fails(&sql, &["for a followed file"]);
    }
}

#[test]
fn allow_empty_passes_over_paths_with_no_file() {
    let folder = file("a\n1\n");
    assert_eq!(folder.rows("FROM read_csv('~/no*.csv', allow_empty => true)"), "empty\n");
    let sql = "FROM read_csv(['~/no*.csv', '~/gone.csv', '~/f.csv'], allow_empty => true)";
    assert_eq!(folder.rows(sql), "a\n1\n");
    folder.assert_fails("FROM read_csv('~/no*.csv', allow_empty => false)", &["no file matches"]);
}

#[test]
fn a_hint_has_all_the_types_in_one_option() {
    let folder = file("a,b\n1,x\n");
    for types in ["['INT', 'INT']", "{'a': 'INT', 'b': 'INT'}"] {
        let error = folder.run(&format!("FROM read_csv('~/f.csv', types => {types})")).unwrap_err();
        let call = "read_csv('~/f.csv', types => {'a': 'INTEGER', 'b': 'VARCHAR'})";
        assert!(error.ends_with(call), "{error}");
    }
}

#[test]
fn filename_is_ambiguous_beside_a_joined_file_that_has_its_own() {
    let folder = crate::folder::Folder::of(&[("f.csv", "a\n1\n"), ("g.csv", "a,filename\n1,x\n")]);
    let join = "FROM '~/f.csv' f JOIN '~/g.csv' g USING (a)";
    folder.assert_fails(&format!("SELECT filename {join}"), &["ambiguous"]);
    assert_eq!(folder.rows(&format!("SELECT g.filename {join}")), "filename\nx\n");
    assert_eq!(folder.rows("SELECT filename FROM '~/g.csv', range(1)"), "filename\nx\n");
}

#[test]
fn sniff_csv_tells_the_dialect_and_the_types_of_the_whole_file() {
    let sql = "SELECT Delimiter, NewLineDelimiter, SkipRows, HasHeader, Columns[2].type AS t, \
               UserArguments FROM sniff_csv('~/f.csv', skip => 1)";
    let rows = file("made today\r\na;b\r\n1;2020-01-01\r\n").rows(sql);
    assert_eq!(rows.lines().nth(1), Some(r";,\r\n,1,true,DATE,skip=1"));
    let sql = "SELECT Columns[3].type AS t FROM sniff_csv('~/f.csv')";
    assert_eq!(file(long_table("1,fig,0.5\n")).rows(sql), "t\nDOUBLE\n");
}

#[test]
fn the_prompt_of_sniff_csv_reads_the_same_rows() {
    for content in [
        "a,b\n1,\"x,\"\"y\"\n2,z\n",
        "Sales report\n\nday;sum\n31.01.2024;1.234,5\n01.02.2024;7,25\n",
        "1\t2\n3\t4\n",
        "name\nAda\nBo\n",
        "| a | b |\n|---|---|\n| 1 | x |\n",
    ] {
        let folder = file(content);
        let rows = folder.rows("SELECT Prompt FROM sniff_csv('~/f.csv')");
        let prompt = rows.lines().nth(1).unwrap().trim_matches('"').replace("\"\"", "\"");
        assert_eq!(folder.rows(&prompt), folder.rows("FROM '~/f.csv'"), "{prompt}");
    }
}
