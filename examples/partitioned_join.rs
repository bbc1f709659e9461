//! A join with a partitioner of one's own, so that each partition of the result is one region.
//!
//! `cargo run --example partitioned_join`

use sipql::pipeline::{Partitioner, Pipeline};

/// The first digit of a shop's number is its region.
struct ByRegion;

impl Partitioner<u32> for ByRegion {
    fn partitions(&self) -> usize {
        2
    }

    fn partition(&self, shop: &u32) -> usize {
        (shop / 100 - 1) as usize
    }
}

fn main() -> sipql::Result<()> {
    report().map(|lines| println!("{}", lines.join("\n")))
}

pub fn report() -> sipql::Result<Vec<String>> {
    let sales = Pipeline::from_vec(vec![(201, 40), (101, 15), (102, 5), (101, 30), (203, 8)]);
    let shops = Pipeline::from_vec(vec![(101, "Bergen"), (102, "Oslo"), (201, "Lima")]);
    let regions = sales.left_join_with(&shops, ByRegion).map_partitions(|sales| {
        let shown =
            sales.map(|(_, (amount, shop))| format!("{} {amount}", shop.unwrap_or("unknown")));
        [shown.collect::<Vec<_>>().join(", ")]
    });
    regions.collect()
}
