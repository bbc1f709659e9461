//! SQL from Rust: joins a CSV file to Arrow data in memory, and streams the result as CSV.
//!
//! From the root of the repository: `cargo run --example session`

use std::error::Error;
use std::io::{self, Write};

use sipql::arrow::array::record_batch;
use sipql::{Format, Session, Writer};

const SQL: &str = "
    SELECT tier, count(*) AS orders, sum(total) AS total
    FROM orders JOIN tiers USING (customer)
    WHERE placed >= $since
    GROUP BY tier
    ORDER BY tier";

fn main() -> Result<(), Box<dyn Error>> {
    report(io::stdout())
}

pub fn report(out: impl Write) -> Result<(), Box<dyn Error>> {
    let session = Session::new();
    session.register_file("orders", "examples/data/orders.csv")?;
    let tiers =
        record_batch!(("customer", Int64, [1, 2, 3]), ("tier", Utf8, ["gold", "silver", "gold"]))?;
    session.register_batches("tiers", tiers.schema(), [tiers])?;
    let session = session.with_parameter("since", "2024-01-01");

    // Planning checks the names and types. The query runs only as its batches are pulled.
    let mut batches = session.sql(SQL)?.run();
    let mut writer = Writer::new(out, Format::Csv, batches.schema()?)?;
    for batch in batches {
        writer.write(&batch?)?;
    }
    writer.finish()?;
    Ok(())
}
