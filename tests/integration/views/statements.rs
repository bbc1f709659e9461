//! What creates, shows and drops a materialised view.

use sipql::{ErrorKind, Session};

use super::{TOTALS, World, rows, try_rows};
use crate::database::assert_fails;

#[test]
fn it_is_listed_described_replaced_renamed_and_dropped() {
    let world = World::with_sales();
    world.run(TOTALS);
    assert_eq!(world.run("SHOW TABLES"), ["v"]);
    assert_eq!(
        world.run("SELECT table_type FROM information_schema.tables"),
        ["MATERIALIZED VIEW"]
    );
    assert_eq!(world.run("SELECT column_name FROM (DESCRIBE v)"), ["shop", "total", "max(total)"]);
    assert_eq!(
        world.run("CREATE OR REPLACE MATERIALIZED VIEW v(n) AS SELECT 1; SELECT n FROM v"),
        ["1"]
    );
    assert_eq!(world.run("CREATE MATERIALIZED VIEW IF NOT EXISTS v AS SELECT 2; FROM v"), ["1"]);
    assert_eq!(world.run("ALTER MATERIALIZED VIEW v RENAME TO w; FROM w"), ["1"]);
    assert!(
        world
            .run("DROP MATERIALIZED VIEW w; DROP MATERIALIZED VIEW IF EXISTS w; SHOW TABLES")
            .is_empty()
    );
}

#[test]
fn a_statement_about_one_refuses_anything_else() {
    let session = Session::new();
    rows(&session, "CREATE VIEW plain AS SELECT 1; CREATE MATERIALIZED VIEW v AS SELECT 1 AS n");
    assert_fails(
        &session,
        "REFRESH MATERIALIZED VIEW plain",
        ErrorKind::Type,
        "no materialised view",
    );
    assert_fails(&session, "DROP MATERIALIZED VIEW plain", ErrorKind::Type, "is a view");
    assert_fails(&session, "REFRESH MATERIALIZED VIEW w", ErrorKind::Name, "no table named");
    assert_fails(&session, "DELETE FROM v", ErrorKind::Type, "view");
    let failing = "CREATE MATERIALIZED VIEW w AS SELECT ('x' || range)::INTEGER FROM range(2)";
    assert_fails(&session, failing, ErrorKind::Value, "x0");
    assert_eq!(rows(&session, "SHOW TABLES"), ["plain", "v"]);
}

#[test]
fn it_fails_as_its_query_does_and_for_only_as_long() {
    let world = World::with_sales();
    world.run(TOTALS);
    let query = world.sql(TOTALS.split_once(" AS\n").unwrap().1);
    for bad in ["shop,total\n1,5\n2,tbd\n1,6\n1,7\n", "shop,amount\n1,5\n", "shop,total\n1,\"5\n"] {
        world.write("landing/d.csv", bad);
        let message = |sql| try_rows(&world.open(), sql).unwrap_err().message().to_owned();
        assert_eq!(message("FROM v"), message(&query));
    }
    world.write("landing/d.csv", "shop,total\n1,5\n");
    assert_eq!(world.run("FROM v"), ["1|16|10", "2|322|300"]);
}

#[test]
fn a_column_that_is_unsettled_in_its_file_is_so_in_the_view() {
    let world = World::new();
    world.write("landing/a.csv", "price\n9\n10\ntbd\n11\n");
    world.run("CREATE MATERIALIZED VIEW v AS FROM '@landing/*.csv'");
    assert_fails(&world.open(), "SELECT max(price) FROM v", ErrorKind::Type, "tbd");
    world.run("CREATE TABLE copy AS FROM v");
    assert_fails(&world.open(), "SELECT max(price) FROM copy", ErrorKind::Type, "tbd");
}

#[test]
fn explain_says_how_each_stage_is_kept_and_computes_nothing() {
    let world = World::with_sales();
    world.run(
        "CREATE MATERIALIZED VIEW v AS SELECT now(), shop, rank() OVER (ORDER BY sum(total))
         FROM '@landing/*.csv' GROUP BY shop",
    );
    world.append("landing/a.csv", "1,1\n");
    let mut stages = world.run("EXPLAIN FROM v");
    stages.retain(|line| line.starts_with("  stage"));
    let expected = [
        "  stage 1 is incremental: it keeps the groups of each piece of @landing/*.csv",
        "  stage 2 is computed again after a change: it combines the groups of all the pieces",
        "  stage 3 is computed at every read: `now` depends on the time",
    ];
    assert_eq!(stages, expected.map(|line| world.sql(line)));
    assert!(world.work("v")[0].starts_with("computed 1 of 3"));
}

#[test]
fn a_query_that_cannot_be_kept_is_run_at_each_read() {
    let session = Session::new();
    rows(
        &session,
        "CREATE SEQUENCE s; CREATE MATERIALIZED VIEW v AS SELECT nextval('s') FROM range(1)",
    );
    assert_eq!([0, 1].map(|_| rows(&session, "FROM v").remove(0)), ["1", "2"]);
    let explained = rows(&session, "EXPLAIN FROM v").join("\n");
    assert!(explained.ends_with("keeps nothing: it advances a sequence"), "{explained}");
}
