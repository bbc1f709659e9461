//! CSV as people save it: dialects, encodings, titles, footnotes and broken rows.

use std::io::Write;

use crate::folder::Folder;

fn file(content: impl AsRef<[u8]>) -> Folder {
    Folder::of(&[("f.csv", content)])
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The content as a file that is read in parallel, and as one that is read in order.
fn file_and_stream(content: impl AsRef<[u8]>) -> [Folder; 2] {
    [file(&content), file(gzip(content.as_ref()))]
}

/// A header and rows enough for several chunks, and then `tail` from line 60,002.
fn long_table(tail: impl AsRef<[u8]>) -> Vec<u8> {
    let rows: String = (0..60_000).map(|id| format!("{id},pear,7\n")).collect();
    [b"id,fruit,kg\n", rows.as_bytes(), tail.as_ref()].concat()
}

/// There must be a note for each of `mentions`, in order, and no other.
#[track_caller]
fn assert_gives(folder: &Folder, sql: &str, rows: &str, mentions: &[&str]) {
    let (found, notes) = folder.run(sql).unwrap_or_else(|error| panic!("{rows:?}: {error}"));
    assert_eq!(found, rows, "{notes:?}");
    let are_mentioned = notes.iter().zip(mentions).all(|(note, mention)| note.contains(mention));
    assert!(notes.len() == mentions.len() && are_mentioned, "{rows:?}: {notes:?}");
}

#[track_caller]
fn assert_read_as(cases: &[(&str, &str)], mentions: &[&str]) {
    for (content, rows) in cases {
        assert_gives(&file(content), "FROM '~/f.csv'", rows, mentions);
    }
}

#[track_caller]
fn assert_unchanged(contents: &[&str]) {
    for content in contents {
        assert_eq!(file(content).rows("FROM '~/f.csv'"), *content);
    }
}

#[test]
fn quotes_and_escapes_are_detected() {
    assert_read_as(
        &[
            ("a,b\n\"say \\\"hi\\\", \\\\ \\n\",1\n", "a,b\n\"say \"\"hi\"\", \\ \\n\",1\n"),
            ("a,b\n\"C:\\bin\\\",1\n", "a,b\nC:\\bin\\,1\n"),
            ("a,b\n'Ng, Ada',1\nBo,2\n", "a,b\n\"Ng, Ada\",1\nBo,2\n"),
            ("'a','b'\n'it''s',1\n", "a,b\nit's,1\n"),
        ],
        &[],
    );
    assert_unchanged(&[
        "a,b\n'90s,1\nthe dogs',2\n",
        "a,b\n'Heroes',1\nLow,2\n",
        "a,b\n'007,1\n'008,2\n",
    ]);
    let late = file(long_table("1,\"6\\\" pear\",7\n"));
    late.assert_fails("SELECT count(*) FROM '~/f.csv'", &["line 60002:", "escape => '\\'"]);
    let sql = "SELECT min(fruit) AS m FROM read_csv('~/f.csv', escape => '\\')";
    assert_eq!(late.rows(sql), "m\n\"6\"\" pear\"\n");
}

#[test]
fn spaces_and_delimiters_that_are_a_habit_are_dropped() {
    assert_read_as(
        &[
            (
                "a, b, c\nx, \"y, z\", 1\nv ,  w , 2\nt,\" u\", 3\n",
                "a,b,c\nx,\"y, z\",1\nv,w,2\nt, u,3\n",
            ),
            ("a,b,,\r\n1,x,,\r\n2,y,,\r\n", "a,b\n1,x\n2,y\n"),
            ("a;b\n1;x;\n2;y;\n3;z\n", "a,b\n1,x\n2,y\n3,z\n"),
            ("a,b,\n1,x,\n2,y,z\n", "a,b,column2\n1,x,\n2,y,z\n"),
        ],
        &[],
    );
    assert_unchanged(&["a,b\n1, indented\n2,plain\n"]);
    let kept = file("a, b\n1, x\n").rows("FROM read_csv('~/f.csv', trim_spaces => false)");
    assert_eq!(kept, "a,b\n1, x\n");
}

#[test]
fn a_space_does_not_hide_quotes_that_are_plainly_meant() {
    assert_read_as(
        &[
            ("id,name\n1, \"Ada\"\n2, \"Bo\"\n", "id,name\n1,Ada\n2,Bo\n"),
            ("id,name\n1,Bo\n2, \"Ng, A\"\n3,Cy\n", "id,name\n1,Bo\n2,\"Ng, A\"\n3,Cy\n"),
        ],
        &[],
    );
}

#[test]
fn tabs_may_come_with_no_quoting() {
    let said =
        ("id\tline\n1\t\"Hi\" she said\n2\tno\n", "id,line\n1,\"\"\"Hi\"\" she said\"\n2,no\n");
    assert_read_as(&[said], &["quote =>"]);
    file("id\tline\n1\t\"Hi\n2\tno\n").assert_fails("FROM '~/f.csv'", &["line 2:", "never closed"]);
}

#[test]
fn a_first_row_of_data_is_no_header() {
    for rows in [
        "2024-01-01,main,410.5\n",
        "1,Ada,x\n",
        "Ada,cook,ada@example.org\nBo,chef,bo@example.org\n",
    ] {
        assert_read_as(&[(rows, &format!("column0,column1,column2\n{rows}"))], &[]);
    }
    assert_unchanged(&["land,2023,2024\n", "h1,h2\nv1,v2\n"]);
    let (paid, priced) = ("-£5.00,Grocer\n-£40.10,Garage\n", "land,2023/24\nNO,$5\nSE,$6\n");
    assert_read_as(
        &[(paid, &format!("column0,column1\n{paid}")), (priced, priced)],
        &["a sign such as"],
    );
}

#[test]
fn a_first_row_that_could_be_either_is_noted() {
    for table in ["land,2024\nNO,5\nSE,10\n", "land,2024,2019,2020\nNO,5,6,7\n", "id,1,2\n7,8,9\n"]
    {
        assert_read_as(&[(table, table)], &["header => false"]);
    }
    for rows in ["1,Ada,absent\n2,Bo,3\n3,Cy,4\n", "land,2022,2023\nNO,1950,2010\nSE,1890,3000\n"] {
        assert_read_as(&[(rows, &format!("column0,column1,column2\n{rows}"))], &["header => true"]);
    }
}

#[test]
fn what_programs_draw_around_a_table_is_dropped() {
    let table = "id,name\n1,Ada\n2,Bo\n";
    for (content, notes) in [
        ("```csv\nid,name\n1,Ada\n2,Bo\n```\n", &["1 line of title", "footnote row on line 5"][..]),
        (" id | name \n----+------\n  1 | Ada\n  2 | Bo\n(2 rows)\n\n", &["dashes", "footnote"]),
        ("id,name\n--,----\n1,Ada\n2,Bo\n\n(2 rows affected)\n", &["on line 2;", "footnote"]),
        ("id,name\n-,-\n1,Ada\n2,Bo\n", &["dashes"]),
        ("id;name\n1;Ada\n2;Bo\n________\nAs of: 1 May\n", &["2 footnote rows"]),
        ("id,name\r\n1,Ada\r\n2,Bo\r\n\x1a", &["footnote"]),
    ] {
        assert_read_as(&[(content, table)], notes);
    }
    assert_read_as(&[("```\nname\nAda\n```\n", "name\nAda\n```\n")], &["title", "skip_last"]);
    assert_read_as(&[("a,b\nx,y\n----\nz,w\n", "a,b\nx,y\n----,\nz,w\n")], &["1 short row"]);
}

#[test]
fn a_last_row_that_looks_like_a_total_is_kept_and_noted() {
    for last in ["Grand total,9\n", ",9\n", "Source: the till,\n"] {
        let table = format!("item,n\na,2\nb,3\nc,4\n{last}");
        assert_read_as(&[(&table, &table)], &["on line 5, looks like a total"]);
    }
    for table in ["sex,n\nTotal,5\nF,2\nTotal,6\n", "item,n\na,2\nb,3\nc,4\n,8\n"] {
        assert_read_as(&[(table, table)], &[]);
    }
    for folder in file_and_stream(long_table("Total,,420000\n\n")) {
        let sql = "SELECT sum(kg) AS kg FROM '~/f.csv'";
        assert_gives(&folder, sql, "kg\n840000\n", &["line 60002, looks like a total"]);
        let sql = "SELECT sum(kg) AS kg, max(id) AS id FROM read_csv('~/f.csv', skip_last => 1)";
        assert_gives(&folder, sql, "kg,id\n420000,59999\n", &[]);
    }
}

#[test]
fn comments_need_their_option() {
    let folder = file("# made by hand\na,b\n1,\"#x\"\n# gone\n2,y# too\n");
    assert_gives(&folder, "FROM read_csv('~/f.csv', comment => '#')", "a,b\n1,#x\n2,y\n", &[]);
    assert_unchanged(&["# id,name\nx,y\n#z,w\n"]);
}

#[test]
fn titles_are_skipped() {
    let table = "id,shop,paid\n1,Acme,12.5\n2,Bolt,3.5\n";
    for title in [
        "Spending\n",
        "Spending,,\nPeriod:,Spring,\n,,\n",
        "Spending by shop\nPrinted in May, page 1, of 2, draft\n\n",
        "\"Petty\" cash\nOwner,Bo\nYear,2024\nRows,2\nUnit,EUR\n",
        "Till,North,v2\nOwner,Bo\n\n",
        "# tool 2.1\n# run 7\n",
        "Spending so far, by shop, in euros\n",
        "Account,Current\nBalance,120.5\nLimit,100\n\n",
        &"gain: high\n".repeat(200),
    ] {
        assert_read_as(&[(&format!("{title}{table}"), table)], &["of title"]);
    }
    assert_read_as(
        &[
            ("Staff list\nname,role\nAda,cook\n", "name,role\nAda,cook\n"),
            ("Staff\n\nname,role,town\n", "name,role,town\n"),
            ("Staff,\n,\nname,role\nAda,cook\n", "name,role\nAda,cook\n"),
            ("Prices, spring\nitem;cost\ntea;1,5\njam;2,5\n", "item,cost\ntea,1.5\njam,2.5\n"),
            ("Sample,14\nBench,B\n\nnm,level\n400,2\n410,3\n", "nm,level\n400,2\n410,3\n"),
            ("Births,,\nland,2023,2024\nNO,1,2\nSE,3,4\n", "land,2023,2024\nNO,1,2\nSE,3,4\n"),
            (
                "Meter log\n2024-01-01,a,4\n2024-01-02,b,5\n",
                "column0,column1,column2\n2024-01-01,a,4\n2024-01-02,b,5\n",
            ),
        ],
        &["skip =>"],
    );
    let sql = "SELECT count(*) AS n FROM read_csv('~/f.csv', skip => 0)";
    assert_eq!(file(format!("Spending,,\n{table}")).rows(sql), "n\n3\n");
}

#[test]
fn rows_of_the_table_are_not_taken_for_a_title_or_a_header() {
    assert_unchanged(&[
        "Q1: home town,Q2: pet\nOslo,cat\nLima,dog\n",
        "name,score\nAda,absent\nBo,3\nCy,4\n",
        "name,a,b\nAda,unknown,pending\nBo,3,4\nCy,5,6\n",
        "city,temp,rain\nOslo,cold,wet\nLima,20,3\nRome,25,4\n",
        "a,b\n1,x\0y\n",
        "name,a,b\nAda,<5,$12\nBo,3,4\nCy,5,6\n",
        "a,b,c\nx,,\ny,p,q\nz,1,2\nw,3,4\n",
    ]);
    let unnamed = file(",total cost\na,lost\nb,1\nc,2\n").rows("FROM '~/f.csv'");
    assert_eq!(unnamed, "column0,total cost\na,lost\nb,1\nc,2\n");
    file("a,b\nx,1\ny,2\n\nc,d,e\n1,2,3\n").assert_fails("FROM '~/f.csv'", &["line 5:"]);
    file("a,b\n1,2,3\n4,5,6\n").assert_fails("FROM '~/f.csv'", &["line 2:", "3 fields"]);
}

#[test]
fn one_column_stays_one_column() {
    let noted = "a\nx\n\nSource: a survey\n";
    assert_read_as(
        &[
            ("to do\nbuy; cook\nsweep\na|b\n", "to do\nbuy; cook\nsweep\na|b\n"),
            ("unit price\n1,5\n2,25\n", "unit price\n1.5\n2.25\n"),
            (noted, noted),
        ],
        &[],
    );
    let names = ("full name\nNg, Ada\nLi, Bo\n", "full name\n\"Ng, Ada\"\n\"Li, Bo\"\n");
    assert_read_as(&[names], &["one column"]);
}

#[test]
fn two_header_rows_are_joined() {
    assert_read_as(
        &[
            (
                ",2023,,2024,\nshop,in,out,in,out\nA,1,2,3,4\n",
                "shop,2023 in,2023 out,2024 in,2024 out\nA,1,2,3,4\n",
            ),
            (
                "shop,Sales,,Costs,\n,Q1,Q2,rent,pay\nA,1,2,3,4\n",
                "shop,Sales Q1,Sales Q2,Costs rent,Costs pay\nA,1,2,3,4\n",
            ),
            (
                "shop,Sales,Sales\n,2023,2024\nA,1,2\nB,3,4\n",
                "shop,Sales 2023,Sales 2024\nA,1,2\nB,3,4\n",
            ),
            ("site,rain,wind\nname,total,peak\nA,1,2\n", "site name,rain total,wind peak\nA,1,2\n"),
            ("time,depth\ns,mm\n1,2\n", "time s,depth mm\n1,2\n"),
            ("name,weight\n,(kg)\nA,2\n", "name,weight (kg)\nA,2\n"),
            ("city,People\n,total\nOslo,5\n", "city,People total\nOslo,5\n"),
            ("Product,Unit\nname,price\ntea,3\n", "Product name,Unit price\ntea,3\n"),
            ("weight\nkg\n1\n2\n", "weight kg\n1\n2\n"),
            ("time,name\n(s),\n1,a\n", "time (s),name\n1,a\n"),
            ("id,mass,heat\n-,kg,deg C\n1,2,3\n", "id,mass kg,heat deg C\n1,2,3\n"),
        ],
        &["header => true"],
    );
    let report =
        "Rain by site,,\n,,\nsite,rain,wind\n,mm,km/h\nA,1,2\nB,3,4\n,,\nSource: gauges,,\n";
    let notes = ["skipped 2 lines", "lines 3 and 4", "1 footnote row on line 8"];
    assert_read_as(&[(report, "site,rain mm,wind km/h\nA,1,2\nB,3,4\n")], &notes);
}

#[test]
fn a_second_row_that_could_be_names_is_noted_and_joined_on_request() {
    let table = "site,depth\nplace,fathoms\nA,1\nB,2\n";
    assert_read_as(&[(table, table)], &["line 2 has words above numbers or dates"]);
    let joined = file(table).rows("FROM read_csv('~/f.csv', header_rows => 2)");
    assert_eq!(joined, "site place,depth fathoms\nA,1\nB,2\n");
    let three = file(",Air,\nday,low,high\n,C,C\n1,2,3\n");
    let sql = "FROM read_csv('~/f.csv', header_rows => 3)";
    assert_gives(&three, sql, "day,Air low C,Air high C\n1,2,3\n", &[]);
}

#[test]
fn notes_of_a_statistics_office_are_footnotes() {
    let table = "region,n,m\nNorth,1,2\nSouth,2,3\n";
    for notes in [
        "1) Provisional,,\n.. not available,,\n",
        "Notes,,\n1,Provisional,\n",
        "Exported by,Ada,\nDate,2024-01-01,\n",
        ",Source: the census,\n",
    ] {
        assert_read_as(&[(&format!("{table},,\n{notes}"), table)], &["footnote row"]);
    }
}

#[test]
fn a_title_has_no_say_in_what_a_footnote_is() {
    let report = "Sales of the month,,\nFigures from the tills,May,\n,,\nid,a,b\n1,x,y\n,,\nProvisional figures,,\n";
    assert_read_as(&[(report, "id,a,b\n1,x,y\n")], &["3 lines of title", "1 footnote row"]);
}

#[test]
fn a_last_row_that_reads_like_the_others_is_no_footnote() {
    for (top, last) in [
        ("task,who,hours\nBuy more flour,Ada,1\n", "Feed the old cat,,\n"),
        ("task,who,hours\nshop,Ada,1\n", "feed the cat,,\n"),
        ("id,who,hours\n1,Ada,1\n", "spare,,\n"),
    ] {
        assert_read_as(&[(&format!("{top}\n{last}"), &format!("{top}{last}"))], &[]);
    }
    let table = "task,who,hours\nBuy more flour,Ada,1\n";
    assert_read_as(&[(&format!("{table}\nHours are rounded up.,,\n"), table)], &["footnote"]);
}

#[test]
fn rows_of_nulls_are_kept_where_every_column_has_gaps() {
    for table in ["a,b\n1,\n,\n,x\n2,y\n,\n", "a,b\n,\n"] {
        assert_read_as(&[(table, table)], &[]);
    }
    let gaps =
        [("a,b\r\n1,\r\n,\r\n,x\r\n", "a,b\n1,\n,x\n"), ("a,b\n1,\n,\n2,x\n", "a,b\n1,\n2,x\n")];
    assert_read_as(&gaps, &["1 empty row on line 3"]);
    let sql = "FROM read_csv('~/f.csv', skip_empty_rows => true)";
    assert_gives(&file("a,b\n1,\n,\n,x\n"), sql, "a,b\n1,\n,x\n", &["1 empty row"]);
}

#[test]
fn footnotes_are_dropped_and_last_rows_are_not() {
    let total = "SELECT count(*) AS n, max(id) AS id FROM '~/f.csv'";
    let notes = "\nSource: the market, 2024\n\n* provisional,,\n1,Weights are rounded up,\n,,\n";
    for folder in file_and_stream(long_table(notes)) {
        let note = "3 footnote rows, the first on line 60003; skip_footnotes";
        assert_gives(&folder, total, "n,id\n60000,59999\n", &[note]);
        let sql = "SELECT count(*) AS n FROM read_csv('~/f.csv', skip_footnotes => false)";
        assert_eq!(folder.rows(sql), "n\n60003\n");
    }
    for note in ["Provisional\n", "2 rows\n", "Prepared by,Finance,\n"] {
        let table = "id,a,b\n1,x,y\n";
        assert_read_as(&[(&format!("{table}\n{note}"), table)], &["1 footnote row"]);
    }
    let total = ("name,team,age\nAda,x,1\n\nTotal,,9\n", "name,team,age\nAda,x,1\nTotal,,9\n");
    assert_read_as(&[total], &["looks like a total"]);
    for last in ["Mary Ann Lee,,\n", "those who left early,,\nCy,z,3\n", "Note: x,y,3\n"] {
        let top = "name,team,age\nAda,x,1\n";
        assert_read_as(&[(&format!("{top}\n{last}"), &format!("{top}{last}"))], &[]);
    }
    file("a,b\n1,2\n\n\"Source: a survey\n")
        .assert_fails("FROM '~/f.csv'", &["line 4:", "never closed"]);
}

#[test]
fn short_and_empty_rows_are_counted_once_however_often_they_are_read() {
    for folder in file_and_stream(long_table("1,fig\n,,\n2,fig,0.5\n3,fi")) {
        let notes =
            ["2 short rows with NULL, the first on line 60002", "1 empty row on line 60003"];
        let sql = "SELECT count(*) AS n, sum(kg) AS kg FROM '~/f.csv'";
        assert_gives(&folder, sql, "n,kg\n60003,420000.5\n", &notes);
        let strict = "SELECT count(*) FROM read_csv('~/f.csv', null_padding => false)";
        folder.assert_fails(strict, &["line 60002:", "2 fields", "null_padding"]);
    }
    let sql = "FROM read_csv('~/f.csv', skip_empty_rows => false)";
    assert_gives(&file("a,b\n,\n1,2\n"), sql, "a,b\n,\n1,2\n", &[]);
}

#[test]
fn bad_rows_are_skipped_on_request_whichever_columns_are_used() {
    for folder in
        file_and_stream(long_table("1,a,b,c\n2,\"open,7\n3,\"fig\",7\n4,fig,lots\n5,fig,7\n"))
    {
        folder.assert_fails("SELECT id FROM '~/f.csv'", &["line 60002:", "ignore_errors"]);
        let from = "FROM read_csv('~/f.csv', ignore_errors => true, types => {'kg': 'INTEGER'})";
        for count in ["count(*)", "count(kg)"] {
            let note = "skipped 3 bad rows, the first on line 60002";
            assert_gives(&folder, &format!("SELECT {count} AS n {from}"), "n\n60002\n", &[note]);
        }
    }
    let whole = gzip(&long_table(""));
    let sql = "SELECT count(*) FROM read_csv('~/f.csv', ignore_errors => true)";
    file(&whole[..whole.len() - 100]).assert_fails(sql, &["f.csv", "line 5"]);
}

#[test]
fn utf16_is_recognised_with_or_without_its_mark() {
    for text in ["\u{feff}by\tn\r\nTromsø\t1\r\n", "by\tn\nTromsø\t1"] {
        for spell in [u16::to_le_bytes, u16::to_be_bytes] {
            let folder = file(text.encode_utf16().flat_map(spell).collect::<Vec<u8>>());
            for sql in ["FROM '~/f.csv'", "FROM read_csv('~/f.csv', encoding => 'utf-16')"] {
                assert_gives(&folder, sql, "by,n\nTromsø,1\n", &[]);
            }
        }
    }
}

#[test]
fn windows_1252_is_decoded_wherever_it_first_shows() {
    let early = file(b"caf\xe9,n\n\"\x84Fu\xdf\x93 \"\"\x80\"\"\",1\n");
    assert_gives(&early, "FROM '~/f.csv'", "café,n\n\"„Fuß“ \"\"€\"\"\",1\n", &["line 1 "]);
    for late in file_and_stream(long_table(b"1,p\xeache,7\n")) {
        let sql = "SELECT DISTINCT fruit FROM '~/f.csv' ORDER BY 1";
        assert_gives(&late, sql, "fruit\npear\npêche\n", &["Windows-1252, since line 60002"]);
    }
}

#[test]
fn no_letter_of_windows_1252_is_a_quote_where_there_are_none() {
    for folder in file_and_stream(b"a,b\n\xffx,1\ny\xff,2\n\xff,3\n") {
        let rows = folder.rows("FROM read_csv('~/f.csv', quote => '')");
        assert_eq!(rows, "a,b\nÿx,1\nyÿ,2\nÿ,3\n");
    }
}

#[test]
fn other_bytes_are_an_error_that_names_the_option() {
    let (utf8, stray) = ("1,pêche,7\n".as_bytes(), b"2,m\xfbre,7\n".as_slice());
    let filler = "3,fig,7\n".repeat(50_000);
    for (first, last, line) in [(utf8, stray, "line 110003:"), (stray, utf8, "line 60002:")] {
        for folder in file_and_stream(long_table([first, filler.as_bytes(), last].concat())) {
            folder.assert_fails("SELECT max(fruit) FROM '~/f.csv'", &[line, "encoding =>"]);
            let sql = "SELECT count(*) AS n FROM read_csv('~/f.csv', encoding => 'utf-8', ignore_errors => true)";
            assert_gives(&folder, sql, "n\n110001\n", &["1 bad row"]);
        }
    }
    let cyrillic = file(b"city,n\n\xcc\xee\xf1\xea\xe2\xe0,1\n");
    cyrillic.assert_fails("FROM '~/f.csv'", &["line 2:", "encoding =>"]);
    let sql = "FROM read_csv('~/f.csv', encoding => 'windows-1251')";
    assert_gives(&cyrillic, sql, "city,n\nМосква,1\n", &[]);
    cyrillic
        .assert_fails("FROM read_csv('~/f.csv', encoding => 'morse')", &["name of an encoding"]);
}

#[test]
fn sniff_lists_the_layout() {
    let found = file(b"Price list\n\nitem; cost\nth\xe9; 2\n").rows("FROM sniff('~/f.csv')");
    for decision in
        ["encoding,windows-1252", "delim,;", "trim_spaces,true", "skip,2", "header,true"]
    {
        assert!(found.lines().any(|line| line == decision), "{decision}: {found}");
    }
}
