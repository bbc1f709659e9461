//! SQL and closures in one lazy job: typed rows of a file, a closure, and SQL with an aggregate that
//! is written in Rust.
//!
//! `cargo run --example sql_and_closures`

use serde::{Deserialize, Serialize};
use sipql::Session;
use sipql::pipeline::aggregate::{max, min};

#[derive(Deserialize)]
struct Order {
    total: Option<f64>,
    tags: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Tagged {
    tag: String,
    total: Option<f64>,
}

fn main() -> sipql::Result<()> {
    report().map(|lines| println!("{}", lines.join("\n")))
}

pub fn report() -> sipql::Result<Vec<String>> {
    let session = Session::new();
    let tagged = session.rows::<Order>("examples/data/orders.csv").flat_map(|order| {
        let tags = order.tags.iter().flat_map(|tags| tags.split('|'));
        tags.map(|tag| Tagged { tag: tag.to_uppercase(), total: order.total }).collect::<Vec<_>>()
    });
    session.register_pipeline("tagged", &tagged)?;

    let spread = max(|total: &f64| *total).and(min(|total| *total));
    session.register_aggregate("spread", spread.map(|(most, least)| Some(most? - least?)))?;

    let sql = "SELECT tag, count(*), spread(total) FROM tagged GROUP BY tag ORDER BY tag";
    let rows = session.query::<(String, u32, f64)>(sql);
    // The file has not been opened yet.
    rows.map(|(tag, orders, spread)| format!("{tag}: {orders} orders, {spread} apart")).collect()
}
