//! A line on standard error for each request. It has no SQL, value, path or secret: every word of it
//! but the client's address is the server's own.
//!
//! A thread writes the lines, so a standard error that nobody reads holds up no client. Lines are
//! then dropped, and counted.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use chrono::{SecondsFormat, Utc};
use parking_lot::Mutex;

use super::metrics::{Metrics, RequestKind};
use crate::process::tell;

const MOST_WAITING_LINES: usize = 4096;

/// How long a server that is stopping waits for its last lines to be written.
const LAST_LINES_TIME: Duration = Duration::from_millis(500);

/// That of a request whose client left before its end.
const ABANDONED: &str = "abandoned";
pub const OK: &str = "ok";

enum Message {
    Line(String),
    /// Is dropped once the lines before it are written.
    Mark(SyncSender<()>),
}

pub struct Log {
    messages: SyncSender<Message>,
    is_quiet: bool,
    pub metrics: Metrics,
}

/// A request that is being answered. It is logged and counted when it is dropped.
pub struct Entry {
    log: Arc<Log>,
    client: IpAddr,
    protocol: &'static str,
    route: &'static str,
    start: Instant,
    ending: Mutex<Ending>,
}

struct Ending {
    /// An HTTP status or an SQLSTATE.
    status: Option<String>,
    /// `ok`, or the kind of the error.
    outcome: &'static str,
}

fn write_lines(messages: Receiver<Message>) {
    for message in messages {
        match message {
            Message::Line(line) => tell(line),
            Message::Mark(mark) => drop(mark),
        }
    }
}

impl Log {
    /// One that `is_quiet` only counts the requests.
    pub fn start(is_quiet: bool) -> io::Result<Arc<Self>> {
        let (messages, received) = sync_channel(MOST_WAITING_LINES);
        std::thread::Builder::new().name("sipql-log".to_owned()).spawn(|| write_lines(received))?;
        Ok(Arc::new(Self { messages, is_quiet, metrics: Metrics::default() }))
    }

    pub fn tell(&self, line: String) {
        if self.messages.try_send(Message::Line(line)).is_err() {
            self.metrics.count_dropped_line();
        }
    }

    pub fn begin(
        self: &Arc<Self>,
        client: IpAddr,
        protocol: &'static str,
        route: &'static str,
    ) -> Entry {
        let ending = Mutex::new(Ending { status: None, outcome: ABANDONED });
        Entry { log: self.clone(), client, protocol, route, start: Instant::now(), ending }
    }

    pub fn finish(&self) {
        let (mark, reached) = sync_channel(0);
        _ = self.messages.try_send(Message::Mark(mark));
        _ = reached.recv_timeout(LAST_LINES_TIME);
    }
}

impl Entry {
    pub fn set_status(&self, status: &str) {
        self.ending.lock().status = Some(status.to_owned());
    }

    pub fn set_outcome(&self, outcome: &'static str) {
        self.ending.lock().outcome = outcome;
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let Self { log, client, protocol, route, start, ending } = self;
        let Ending { status, outcome } = ending.get_mut();
        let seconds = start.elapsed().as_secs_f64();
        log.metrics.count_request(RequestKind { protocol, route }, outcome, seconds);
        if log.is_quiet {
            return;
        }
        let time = Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true);
        let status = status.as_deref().unwrap_or("-");
        log.tell(format!(
            "{time} client={client} protocol={protocol} route={route} status={status} \
             outcome={outcome} ms={:.1}",
            seconds * 1e3
        ));
    }
}
