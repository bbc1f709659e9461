//! Plans that are too large, or too changeable, to write out in a grammar test.

use sipql::Session;

use crate::folder::Folder;
use crate::session::csv_of;

const TABLES: usize = 60;

/// Joins each table but the first to its `parent`, with tables and conditions in shuffled order.
fn assert_joins_without_a_product(parent: fn(usize) -> usize) {
    // A step that shares no factor with the count visits every number once.
    let shuffled = |step: usize| (0..TABLES).map(move |place| (place * step + 11) % TABLES);
    let tables: Vec<String> =
        shuffled(37).map(|table| format!("range({}) AS t{table}(id)", 5 + table % 7)).collect();
    let conditions: Vec<String> = shuffled(23)
        .filter(|&table| table > 0)
        .map(|table| format!("t{table}.id = t{}.id", parent(table)))
        .collect();
    let sql = format!(
        "SELECT count(*) AS n FROM {} WHERE {}",
        tables.join(", "),
        conditions.join(" AND ")
    );

    let session = Session::new();
    let plan = csv_of(&session, &format!("EXPLAIN {sql}")).unwrap();
    assert_eq!(plan.matches("join inner on id = id").count(), TABLES - 1, "{plan}");
    assert_eq!(csv_of(&session, &sql).unwrap(), "n\n5\n");
}

#[test]
fn a_chain_of_sixty_tables_has_no_cross_product() {
    assert_joins_without_a_product(|table| table - 1);
}

#[test]
fn a_star_of_sixty_tables_has_no_cross_product() {
    assert_joins_without_a_product(|_| 0);
}

#[test]
fn explain_analyze_gives_the_rows_time_and_memory_of_each_node() {
    let sql = "EXPLAIN ANALYZE WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40)
        SELECT i % 7 FROM n JOIN range(0, 9000, 2) r(i) USING (i) GROUP BY ALL";
    let report = csv_of(&Session::new(), sql).unwrap();
    let readings = |node: &str| -> Vec<&str> {
        let line = report.lines().find(|line| line.contains(node)).expect(node);
        line[..line.find(node).unwrap()].trim_matches('"').split_whitespace().collect()
    };
    assert!(matches!(readings("aggregate combine")[..], ["20", "7", _, "ms", _, "kB"]), "{report}");
    assert!(matches!(readings("join inner")[..], [_, "20", _, "ms", _, "kB"]), "{report}");
    // Each round of the recursion adds to the same readings.
    assert!(matches!(readings("filter i < 40")[..], ["40", "39", _, "ms"]), "{report}");
    assert!(matches!(readings("from start to end")[..], [_, "ms"]), "{report}");

    let error = csv_of(&Session::new(), "EXPLAIN ANALYZE CREATE TABLE t AS SELECT 1").unwrap_err();
    assert!(error.message().contains("EXPLAIN ANALYZE of what is not a query"), "{error}");
}

/// A set of files is sampled, and JSON is not.
#[test]
fn a_large_table_streams_past_its_small_ones_however_it_is_stored() {
    let folder = Folder::of(&[("unused", "")]);
    let sales = "SELECT range % 300 AS item, range * 7 % 1500 AS buyer, range % 3 AS part
        FROM range(30000)";
    folder.rows(&format!("COPY ({sales}) TO '~/csv' (FORMAT csv, PARTITION_BY part)"));
    folder.rows(&format!("COPY ({sales}) TO '~/sales.jsonl'"));
    folder.rows("COPY (FROM range(300) t(item)) TO '~/items.csv'");
    folder.rows("COPY (FROM range(1500) t(buyer)) TO '~/buyers.csv'");
    for path in ["~/csv/*/*.csv", "~/sales.jsonl"] {
        let plan = folder.rows(&format!(
            "EXPLAIN SELECT count(*) FROM '{path}' JOIN '~/items.csv' USING (item)
             JOIN '~/buyers.csv' USING (buyer)"
        ));
        let first_scan = plan.lines().find(|line| line.contains("scan")).unwrap();
        assert!(first_scan.contains(&path[1..]), "{plan}");
        assert_eq!(plan.matches("builds the second").count(), 2, "{plan}");
    }
}
