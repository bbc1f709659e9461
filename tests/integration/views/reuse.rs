//! What a read of a view has to compute, as EXPLAIN ANALYZE tells.

use std::fs;

use sipql::Session;

use super::{COMPUTED, NOTHING, TOTALS, World, rows};

#[test]
fn only_the_file_that_changed_is_read_and_none_when_one_goes() {
    let world = World::with_sales();
    world.run(TOTALS);
    assert_eq!(world.work("v"), [NOTHING, NOTHING]);
    world.append("landing/b.csv", "1,5\n");
    assert_eq!(world.work("v"), ["computed 1 of 3 pieces; read landing/b.csv", COMPUTED]);
    fs::remove_file(world.path("landing/c.csv")).unwrap();
    assert_eq!(world.work("v"), [NOTHING, COMPUTED]);
    assert_eq!(world.run("FROM v"), ["1|16|10", "2|22|20"]);
}

#[test]
fn an_edit_shows_though_the_file_is_old_and_keeps_its_length_and_time() {
    let world = World::with_sales();
    std::thread::sleep(std::time::Duration::from_millis(2100));
    world.run(TOTALS);
    assert_eq!(world.work("v"), [NOTHING, NOTHING]);
    world.edit_in_place("landing/c.csv", |bytes| *bytes = b"shop,total\n2,900\n".to_vec());
    assert_eq!(world.run("FROM v"), ["1|11|10", "2|922|900"]);
}

#[test]
fn a_join_parses_only_the_side_that_changed() {
    let world = World::with_sales();
    world.run(
        "CREATE MATERIALIZED VIEW v AS SELECT region, sum(total)
         FROM '@landing/*.csv' JOIN '@shops.csv' USING (shop) GROUP BY ALL ORDER BY ALL",
    );
    let files_read = || {
        let work = world.work("v");
        Vec::from_iter(work.iter().filter_map(|line| Some(line.split_once("read ")?.1.to_owned())))
    };
    world.append("landing/a.csv", "1,100\n");
    assert_eq!(files_read(), ["landing/a.csv"]);
    world.write("shops.csv", "shop,region\n1,east\n2,east\n");
    assert_eq!(files_read(), ["shops.csv"]);
    assert_eq!(world.run("FROM v"), ["east|433"]);
}

#[test]
fn another_file_can_change_how_an_unchanged_one_is_read() {
    let world = World::new();
    world.write("landing/a.csv", "day,code\n03/04/2024,1\n13/04/2024,2\n");
    world.write("landing/b.csv", "day,code\n01/02/2024,3\n");
    world.run("CREATE MATERIALIZED VIEW v AS SELECT min(day), max(code) FROM '@landing/*.csv'");
    assert_eq!(world.run("FROM v"), ["2024-02-01|3"]);
    world.write("landing/a.csv", "day,code\n04/13/2024,1.5\n");
    assert_eq!(world.run("FROM v"), ["2024-01-02|3.0"]);
}

/// A debug build cuts a file this long into parts.
#[cfg(debug_assertions)]
#[test]
fn a_long_file_is_read_from_just_before_where_it_grew() {
    let world = World::new();
    // The samples miss the one value that makes the column DOUBLE.
    let half = "1,2\n".repeat(100_001);
    world.write("long.csv", &format!("shop,total\n{half}1,0.5\n{half}{half}"));
    world.run("CREATE MATERIALIZED VIEW v AS SELECT sum(total) FROM '@long.csv'");
    world.append("long.csv", "1,7\n");
    let work = world.work("v").remove(0);
    assert!(work.starts_with("computed 1 of 19 pieces; read long.csv from byte 11"), "{work}");
    assert_eq!(world.run("FROM v"), ["600013.5"]);
}

#[test]
fn a_long_file_whose_cuts_would_mislead_is_read_whole() {
    let world = World::new();
    let in_quotes = format!("1,\"{}\"\n", "2,x\n".repeat(30_000));
    world.write("quoted.csv", &format!("n,text\n3,y\n4,z\n{}", in_quotes.repeat(5)));
    world.write("summed.csv", &format!("name,n\n{}Total,200000\n", "a,2\n".repeat(100_000)));
    for (file, sum) in [("quoted", "12"), ("summed", "200000")] {
        let query = world.sql(&format!("SELECT sum(n) FROM '@{file}.csv'"));
        let notes = |sql: &str| {
            let mut batches = world.open().sql(sql).unwrap().run();
            batches.by_ref().for_each(|batch| drop(batch.unwrap()));
            batches.notes()
        };
        assert_eq!(
            world.run(&format!("CREATE MATERIALIZED VIEW {file} AS {query}; FROM {file}")),
            [sum]
        );
        assert_eq!(world.work(file), [NOTHING, NOTHING]);
        assert_eq!(notes(&format!("FROM {file}")), notes(&query));
    }
}

#[test]
fn a_view_of_a_view_reads_only_the_piece_that_changed() {
    let world = World::with_sales();
    world.run(
        "CREATE MATERIALIZED VIEW large AS FROM '@landing/*.csv' WHERE total > 1;
         CREATE MATERIALIZED VIEW v AS SELECT sum(total) FROM large",
    );
    world.write("landing/d.csv", "shop,total\n1,1000\n");
    let mut work = world.work("v");
    work.sort();
    assert_eq!(
        work,
        ["computed 1 of 4 pieces", "computed 1 of 4 pieces; read landing/d.csv", COMPUTED]
    );
    assert_eq!(world.run("FROM v"), ["1332"]);
}

#[test]
fn a_change_to_a_table_costs_the_segments_and_columns_that_it_touches() {
    let world = World::new();
    world.run(
        "CREATE TABLE t AS SELECT range AS id, 1 AS n, 0 AS other FROM range(250000);
         CREATE MATERIALIZED VIEW v AS SELECT sum(n) FROM t;
         UPDATE t SET other = 1 WHERE id = 7",
    );
    assert_eq!(world.work("v"), [NOTHING, NOTHING]);
    world.run("UPDATE t SET n = 5 WHERE id = 7");
    assert!(world.work("v")[0].starts_with("computed 1 of"));
    assert_eq!(world.run("DELETE FROM t WHERE id = 8; FROM v"), ["250003"]);
    assert_eq!(world.run("BEGIN; DELETE FROM t; FROM v"), ["NULL"]);
    assert_eq!(world.run("FROM v"), ["250003"]);
}

#[test]
fn what_is_below_the_clock_or_chance_is_kept() {
    let world = World::with_sales();
    let session = Session::new();
    let query = "SELECT now(), sum(total + random()) FROM '@landing/*.csv'";
    rows(&session, &world.sql(&format!("CREATE MATERIALIZED VIEW v AS {query}")));
    assert_eq!(world.work_in(&session, "v"), [NOTHING, COMPUTED]);
    let [first, second] = [0, 1].map(|_| rows(&session, "FROM v").remove(0));
    assert!(first.split('|').zip(second.split('|')).all(|(a, b)| a != b), "{first} {second}");
}

#[test]
fn the_time_zone_a_macro_and_a_variable_count_as_changes() {
    let world = World::new();
    world.write("landing/a.csv", "at\n2024-01-01 23:30:00+00\n");
    world.run(
        "CREATE MACRO shift(n) AS n;
         CREATE MATERIALIZED VIEW v AS SELECT shift(hour(\"at\")), getvariable('x') FROM '@landing/*.csv'",
    );
    assert_eq!(world.run("SET timezone = 'UTC'; FROM v"), ["23|NULL"]);
    assert_eq!(world.run("SET timezone = 'Asia/Tokyo'; FROM v"), ["8|NULL"]);
    let script = "SET timezone = 'UTC'; CREATE OR REPLACE MACRO shift(n) AS n + 1; SET VARIABLE x = 2; FROM v";
    assert_eq!(world.run(script), ["24|2"]);
}

#[test]
fn files_that_are_not_opened_again_still_have_their_say() {
    let world = World::new();
    world
        .write("landing/a.csv", "Sales of May\n\nday,code,n\n01/02/2024,007,1\n03/04/2024,008,2\n");
    world.write("landing/b.csv", "day,code,n\n05/06/2024,9,3\n");
    std::thread::sleep(std::time::Duration::from_millis(2100));
    let query = world.sql("FROM '@landing/*.csv'");
    world.run(&format!("CREATE MATERIALIZED VIEW v AS {query}"));
    let outcome = |sql: &str| {
        let mut batches = world.open().sql(sql).unwrap().run();
        batches.by_ref().for_each(|batch| drop(batch.unwrap()));
        (world.run(sql), batches.notes())
    };
    for row in ["13/01/2024,1,0.5", "01/13/2024,x,4", "01/01/2024,2,tbd", ",,"] {
        world.write("landing/c.csv", &format!("day,code,n\n{row}\n"));
        assert_eq!(outcome("FROM v"), outcome(&query), "{row}");
    }
}
