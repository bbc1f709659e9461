//! An aggregate of one's own over two inputs: the mean price of what is on offer, from a log of
//! inserts and one of deletes. The same operation then runs in a sliding window.
//!
//! `cargo run --example inserts_and_deletes`

use std::time::Duration;

use sipql::pipeline::Pipeline;
use sipql::pipeline::aggregate::{OneOf2, Operation};
use sipql::pipeline::stream::{Ticker, VirtualClock};

/// Prices are whole cents, so taking one away is exact.
#[derive(Default)]
struct Offers {
    count: i64,
    total: i64,
}

impl Offers {
    fn add(&mut self, count: i64, total: i64) {
        (self.count, self.total) = (self.count + count, self.total + total);
    }
}

fn mean_price() -> Operation<OneOf2<i64, i64>, Offers, Option<i64>> {
    Operation::create(Offers::default)
        .accumulate2(
            |offers, inserted: &i64| offers.add(1, *inserted),
            |offers, deleted: &i64| offers.add(-1, -deleted),
        )
        .combine(|offers, part| offers.add(part.count, part.total))
        .deduct(|offers, part| offers.add(-part.count, -part.total))
        .export(|offers| offers.total.checked_div(offers.count))
}

fn main() -> sipql::Result<()> {
    report().map(|lines| println!("{}", lines.join("\n")))
}

pub fn report() -> sipql::Result<Vec<String>> {
    let inserts = Pipeline::from_vec(vec![("tea", 300), ("tea", 500), ("jam", 250), ("tea", 900)]);
    let deletes = Pipeline::from_vec(vec![("tea", 900), ("jam", 250)]);
    let means = inserts.co_aggregate_by_key(&deletes, mean_price());
    let mut lines = means.map(|(item, mean)| format!("{item}: {mean:?}")).collect()?;
    lines.sort();

    let day = Duration::from_secs(24 * 60 * 60);
    let days = [300, 500, 1000].map(|price| [("tea", OneOf2::First(price))]);
    let changes = Ticker::on_clock(day, VirtualClock::default()).from_iterator(days);
    for (time, means) in
        changes.aggregate_by_key_and_window(mean_price(), 2 * day, day).collect()?
    {
        lines.push(format!("the two days to day {}: {means:?}", time.div_duration_f64(day)));
    }
    Ok(lines)
}
