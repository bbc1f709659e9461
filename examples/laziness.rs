//! A trace of when closures run: none before the action, and then each element through every node.
//!
//! `cargo run --example laziness`

use std::sync::mpsc::channel;

use sipql::pipeline::Pipeline;

fn main() -> sipql::Result<()> {
    report().map(|lines| println!("{}", lines.join("\n")))
}

pub fn report() -> sipql::Result<Vec<String>> {
    let (log, trace) = channel();
    let noting = |what: &'static str| {
        let log = log.clone();
        move |n: u32| {
            _ = log.send(format!("{what} {n}"));
            n
        }
    };
    let (read, test, square) = (noting("read"), noting("test"), noting("square"));
    let squares = Pipeline::from_partitions(1, move |_| (1..=3).map(read.clone()))
        .name("numbers")
        .filter(move |&n| test(n) % 2 == 1)
        .name("odd")
        .map(move |n| square(n).pow(2))
        .name("square");

    _ = log.send(squares.explain());
    _ = log.send("nothing has run so far".to_owned());
    _ = log.send(format!("collected {:?}", squares.collect()?));
    Ok(trace.try_iter().collect())
}
