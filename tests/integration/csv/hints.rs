//! The calls in hints and notes work when they are pasted in.

use super::file;
use crate::folder::Folder;

/// Each `read_csv(…)` in `text`.
fn calls(text: &str) -> Vec<&str> {
    let call = |(start, _)| {
        let mut is_quoted = false;
        let length = text[start..].find(|c| {
            is_quoted ^= c == '\'';
            c == ')' && !is_quoted
        });
        &text[start..=start + length.unwrap()]
    };
    text.match_indices("read_csv(").map(call).collect()
}

#[track_caller]
fn assert_calls_work(folder: &Folder, table: &str, select: &str) {
    let error = folder.run(&format!("{select} FROM {table}")).expect_err(table);
    assert!(!calls(&error).is_empty(), "{error}");
    for call in calls(&error) {
        let pasted = folder.run(&format!("{select} FROM {call}"));
        assert!(pasted.is_ok(), "{error}\n{call}: {pasted:?}");
    }
}

#[test]
fn the_hints_for_a_column_settle_it() {
    for values in [
        "9.5\n2;12\n3;it's open",
        "2,750\n2;1,100",
        "1.250\n2;980",
        "101,102\n2;103",
        "03/04/2024\n2;05/06/2024",
        "3.4.2024 9:05\n2;5.6.2024 10:30",
        "03/04/2024 9:05 PM\n2;05/06/2024 10:30 AM",
        "01-02-03\n2;04-05-06",
        "15-Jan-55\n2;16-Jan-56",
        "Jan 2024\n2;Feb 2024",
        "2024-03-01 10:00:00 CST",
        "2024-03-01 10:00:00+01\n2;2024-03-02 10:00:00",
        "09.50\n2;100.00\n3;12.00",
        "9:05:00\n2;8:00:00\n3;25:10:00",
        "8:00:00\n2;37:30:00\n3;125:00:00",
        "37:30\n2;125:00",
        "2024-03-01 10:00:00.1234567\n2;9999-12-31 23:59:59.9999999",
        "123456789012345678901234\n2;5",
    ] {
        let folder = file(format!("id;the \"x\"\n1;{values}\n"));
        assert_calls_work(&folder, "'~/f.csv'", r#"SELECT max("the ""x""")"#);
    }
}

#[test]
fn the_hints_for_a_row_get_past_it() {
    for content in [
        &b"crop,kg\nkale,2\nleeks,3\nTotal,6\n"[..],
        b"crop,kg\nkale,2\nleeks,3\n,5\n",
        b"crop,kg\nkale,2\nlee",
        b"crop,kg\nkale,2\nleeks,3\n\nbed,rows\nA,1\nB,2\n",
        b"id,crop,kg\n1,kale,2\nleeks,3\n3,beans,4\n",
        b"crop,kg\nkale,2\n# weighed wet\nleeks,3\n",
        b"crop,kg\nkale,2\nleeks,3,4\n",
        b"crop,kg\nname,stones\nkale,2\nleeks,3\n",
        b"Ada,2024\nBo,5\nCy,10\n",
        b"crop,kg\np\xeache,2\n",
    ] {
        assert_calls_work(&file(content), "'~/f.csv'", "SELECT *");
    }
}

#[test]
fn a_hint_keeps_the_paths_and_the_options_that_were_given() {
    let folder =
        Folder::of(&[("it's 1.csv", "a^b\n1^?\n2^3\n"), ("it's 2.csv", "a^b\n4^tbd\n5^6\n")]);
    let table = "read_csv(['~/it''s 1.csv', '~/it''s 2.csv'], delim => '^', nullstr => '?')";
    assert_calls_work(&folder, table, "SELECT max(b)");
}
