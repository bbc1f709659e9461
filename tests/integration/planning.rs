//! Plans that are too large to write out in a grammar test.

use sipql::Session;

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
