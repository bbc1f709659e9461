//! `follow(view)`.

use std::fs;
use std::time::Duration;

use sipql::text::spell_column;
use sipql::{Batches, Session};

use super::{TOTALS, World, rows};

/// The rows of the next batch that has any, with `|` between their cells.
fn next_rows(batches: &mut Batches) -> Vec<String> {
    let batch = batches.map(Result::unwrap).find(|batch| batch.num_rows() > 0).unwrap();
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    let texts = Vec::from_iter(columns.map(|(field, array)| spell_column(field, array).unwrap()));
    let row = |row| Vec::from_iter(texts.iter().filter_map(|it| it.iter().nth(row)?)).join("|");
    let mut found = Vec::from_iter((0..batch.num_rows()).map(row));
    found.sort();
    found
}

fn follow(session: &Session, sql: &str) -> Batches {
    session.with_timeout(Duration::from_secs(60)).sql(sql).unwrap().run()
}

#[test]
fn the_changes_of_files_come_as_they_happen() {
    let world = World::with_sales();
    world.run(TOTALS);
    let mut changes = follow(&world.open(), "SELECT shop, total FROM follow(v)");
    assert_eq!(next_rows(&mut changes), ["1|1|11", "1|2|322"]);
    world.append("landing/a.csv", "1,4\n");
    assert_eq!(next_rows(&mut changes), ["-1|1|11", "1|1|15"]);
    fs::remove_file(world.path("landing/c.csv")).unwrap();
    assert_eq!(next_rows(&mut changes), ["-1|2|322", "1|2|22"]);
}

#[test]
fn so_do_those_of_a_table_that_another_session_changes() {
    let world = World::new();
    world.run(
        "CREATE TABLE t AS FROM range(4) r(n); CREATE MATERIALIZED VIEW v AS FROM t WHERE n > 1",
    );
    let mut changes = follow(&world.open(), "SELECT sum(n) FROM follow(main.v)");
    assert_eq!(next_rows(&mut changes), ["1|5"]);
    world.run("DELETE FROM t WHERE n = 3");
    assert_eq!(next_rows(&mut changes), ["-1|5", "1|2"]);
    world.run("CREATE OR REPLACE MATERIALIZED VIEW v AS FROM t");
    assert_eq!(next_rows(&mut changes), ["-1|2", "1|3"]);
}

#[test]
fn with_a_checkpoint_each_run_gives_what_has_changed_since_the_last() {
    let world = World::with_sales();
    world.run(TOTALS);
    let run = || {
        let builder = Session::builder().once(true).checkpoint(world.path("checkpoint"));
        let session = builder.open(world.path("work.sipql")).unwrap();
        let mut found = rows(&session, "SELECT shop, total FROM follow(v)");
        found.sort();
        found
    };
    assert_eq!(run(), ["1|1|11", "1|2|322"]);
    assert!(run().is_empty());
    world.write("landing/c.csv", "shop,total\n2,100\n");
    assert_eq!(run(), ["-1|2|322", "1|2|122"]);
}
