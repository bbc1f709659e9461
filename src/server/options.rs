//! The flags of `sipql serve`, and the session that they describe.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueHint, value_parser};
use sipql::text::printable;
use sipql::{Policy, Session};

use super::init::{InitScript, views_of};
use crate::process::{assignment, byte_count};

const AFTER_HELP: &str = "\
Routes: POST /v1/query, POST /v1/plan, GET /v1/tables, GET /healthz, GET /metrics,
GET /openapi.json

Example:
  sipql serve --root data --table trips=data/2024.csv
  curl localhost:8765/v1/query --json '{\"sql\": \"FROM trips LIMIT $n\", \"params\": {\"n\": 3}}'";

/// A year: as good as no limit, and safe to add to any clock.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[derive(Debug, Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// The folder whose files queries may read
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    #[arg(required_unless_present_any = ["database", "url_prefixes", "init"])]
    root: Option<PathBuf>,

    /// Let queries read the URLs that start so, such as s3://logs/public/; it can be repeated
    #[arg(long = "allow-url", value_name = "PREFIX")]
    url_prefixes: Vec<String>,

    /// The database whose tables and views queries may read; others may write to it meanwhile
    #[arg(long, value_name = "PATH", value_hint = ValueHint::DirPath)]
    database: Option<PathBuf>,

    /// Where to listen; port 0 picks a free one, and all but loopback needs --token-file
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8765", value_parser = address)]
    pub(super) listen: SocketAddr,

    /// Also listen here for PostgreSQL's clients, whose password is the token
    #[arg(long, value_name = "IP:PORT", value_parser = address)]
    pub(super) postgres: Option<SocketAddr>,

    /// Run this script first, to define views and macros for every client; its paths start at the root
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    init: Option<PathBuf>,

    /// Speak only TLS, with the chain of certificates in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The private key of --tls-cert, in a PEM file
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// Write no line of log for each request
    #[arg(long)]
    pub(super) quiet: bool,

    /// Make a file a table with this name; it may be outside the root
    #[arg(short = 't', long = "table", value_name = "NAME=PATH", value_parser = assignment)]
    pub(super) tables: Vec<(String, String)>,

    /// Require the bearer token that this file holds
    #[arg(long, value_name = "FILE")]
    pub(super) token_file: Option<PathBuf>,

    /// With no token, answer every user of this machine, and not only the one who runs the server
    #[arg(long, conflicts_with = "token_file")]
    pub(super) any_user: bool,

    /// The largest request body, or message of PostgreSQL's protocol
    #[arg(long, value_name = "SIZE", default_value = "1MiB", value_parser = byte_count)]
    pub(super) max_body: usize,

    /// How long a query may take, unless it is continuous
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    pub(super) timeout: Duration,

    /// How many queries run at once, besides continuous ones
    #[arg(long, value_name = "N", default_value = "16", value_parser = value_parser!(u16).range(1..))]
    pub(super) max_queries: u16,

    /// How many continuous queries run at once [default: as --max-queries]
    #[arg(long, value_name = "N")]
    max_continuous: Option<u16>,

    /// The memory for all queries, of which each has an equal share [default: 80% of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = byte_count)]
    memory_limit: Option<usize>,

    /// How many threads a query uses [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,

    /// The encoding of text files that have no byte order mark, such as windows-1252
    /// [default: utf-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,

    /// Where temporary files go
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    temp_dir: Option<PathBuf>,
}

#[cfg(feature = "urls")]
fn allow(policy: Policy, prefix: &str) -> sipql::Result<Policy> {
    policy.and_urls_under(prefix)
}

#[cfg(not(feature = "urls"))]
fn allow(_: Policy, _: &str) -> sipql::Result<Policy> {
    Err(sipql::Error::new(sipql::ErrorKind::Unsupported, "this build opens no URL"))
}

impl Options {
    /// The session as one request has it: held to the root, and to one share of the memory.
    pub(super) fn open_session(&self) -> Result<Session, String> {
        let policy = self.root.as_ref().map_or(Ok(Policy::no_files()), Policy::files_under);
        let policy = self.url_prefixes.iter().fold(policy, |policy, prefix| allow(policy?, prefix));
        let policy = policy.map_err(|error| error.to_string())?;
        self.check_paths()?;
        let mut builder = Session::builder();
        if let Some(threads) = self.threads {
            builder = builder.threads(threads.get());
        }
        if let Some(folder) = &self.temp_dir {
            builder = builder.temp_dir(folder);
        }
        let session = match &self.database {
            Some(path) => builder.open_read_only(path).map_err(|error| error.to_string())?,
            None => builder.build(),
        };
        let session = session.expecting_more(true);
        crate::process::set_encoding(&session, self.encoding.as_deref())?;
        let guest = session.restricted(policy);
        if let Some(path) = &self.init {
            let script = InitScript::read(path)?;
            let stored_views = views_of(&session)?;
            // The script runs in another folder.
            self.register_tables(&session, |path| std::path::absolute(&path).unwrap_or(path))?;
            script.run(&session, self.root.as_deref(), self.database.is_some())?;
            self.register_tables(&session, |path| path)?;
            script.check_views(&guest, &stored_views)?;
        } else {
            self.register_tables(&session, |path| path)?;
        }
        let total = self.memory_limit.unwrap_or_else(|| session.memory_limit());
        let share = (total / (usize::from(self.max_queries) + self.most_continuous())).max(1);
        Ok(guest.with_memory_limit(share))
    }

    /// Those of `--table`, each with its local path as `spelled`.
    fn register_tables(
        &self,
        session: &Session,
        spelled: fn(PathBuf) -> PathBuf,
    ) -> Result<(), String> {
        let mut taken = HashSet::new();
        for (name, path) in &self.tables {
            if !taken.insert(name.to_ascii_lowercase()) {
                return Err(printable(&format!("two tables are named `{name}`")));
            }
            if matches!(path.as_str(), "-" | "/dev/stdin") {
                return Err("standard input cannot be served as a table".to_owned());
            }
            let path = if path.contains("://") { path.into() } else { spelled(self.locate(path)) };
            session.register_file(name, path).map_err(|error| error.to_string())?;
        }
        Ok(())
    }

    /// Those of the certificates and of the key.
    pub(super) fn tls_files(&self) -> Option<(&Path, &Path)> {
        self.tls_cert.as_deref().zip(self.tls_key.as_deref())
    }

    pub(super) fn most_continuous(&self) -> usize {
        self.max_continuous.unwrap_or(self.max_queries).into()
    }

    /// Refuses at the start the paths that would give a client a secret, or fail its query later.
    fn check_paths(&self) -> Result<(), String> {
        for (file, what) in [(&self.token_file, "a token file"), (&self.tls_key, "a private key")] {
            if let Some(file) = file.as_deref().filter(|file| self.is_under_root(file)) {
                let file = file.display();
                return Err(printable(&format!("{file}: {what} under the root could be queried")));
            }
        }
        if let Some(folder) = &self.temp_dir
            && !folder.is_dir()
        {
            return Err(printable(&format!("{}: no such folder", folder.display())));
        }
        Ok(())
    }

    fn is_under_root(&self, path: &Path) -> bool {
        match (path.canonicalize(), self.root.as_deref().map(Path::canonicalize)) {
            (Ok(path), Some(Ok(root))) => path.starts_with(root),
            _ => false,
        }
    }

    /// A path or pattern starts at the working directory, unless only the root has it.
    fn locate(&self, path: &str) -> PathBuf {
        let exists = |path: &Path| {
            path.exists()
                || glob::glob(&path.to_string_lossy()).is_ok_and(|mut found| found.next().is_some())
        };
        let in_root = self.root.as_ref().map(|root| root.join(path));
        in_root.filter(|in_root| !exists(Path::new(path)) && exists(in_root)).unwrap_or(path.into())
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let numeric = text.strip_prefix("localhost:").map(|port| format!("127.0.0.1:{port}"));
    let parsed = numeric.as_deref().unwrap_or(text).parse();
    parsed.map_err(|_| "expected an IP address and a port, such as 127.0.0.1:8765")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .map(|duration| duration.min(LONGEST_TIMEOUT))
        .ok_or("expected a number of seconds above zero, such as 30 or 0.5")
}
