//! A windowed stream join: a click meets the advert that was shown in its tick or the one before.
//! With `Ticker::every` and `from_channel`, the same code runs on live events.
//!
//! `cargo run --example stream_join`

use std::time::Duration;

use sipql::pipeline::stream::{Ticker, VirtualClock};

fn main() -> sipql::Result<()> {
    report().map(|lines| println!("{}", lines.join("\n")))
}

pub fn report() -> sipql::Result<Vec<String>> {
    let second = Duration::from_secs(1);
    let ticker = Ticker::on_clock(second, VirtualClock::default());
    let shown =
        ticker.from_iterator([vec![("ada", "tea"), ("bo", "jam")], vec![], vec![("cy", "oats")]]);
    let clicks =
        ticker.from_iterator([vec![], vec!["ada"], vec!["bo", "cy"]]).map(|user| (user, ()));

    // Each click is in one window only, so it is counted once. Bo's comes too late.
    let bought = clicks.join(&shown.window(2 * second, second));
    let mut lines = Vec::new();
    for tick in bought.map(|(user, ((), advert))| format!("{user} clicked {advert}")).ticks() {
        let (time, pipeline) = tick?;
        lines.push(format!("{time:?}: {:?}", pipeline.collect()?));
    }
    Ok(lines)
}
