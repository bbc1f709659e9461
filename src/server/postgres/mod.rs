//! Queries by PostgreSQL's protocol, version 3.0. The SQL is still sipql's.
//!
//! After its `login`, a `connection` takes messages from the `wire`. Each statement is a `command`.
//! Those about the connection's own `state`, such as its `settings`, are carried out here, and a
//! query becomes a `portal`, whose `request` runs as a job. Its parameters go through `decode` and
//! its rows through `encode` or `copy`, as PostgreSQL's `types`. A query that asks which tables
//! there are is answered by the `catalog`, and `dialect` mends what clients
//! write in any other. A `fault` is an error with its SQLSTATE.

mod catalog;
mod command;
mod connection;
mod copy;
mod decode;
mod dialect;
mod encode;
mod extended;
mod fault;
mod login;
mod portal;
mod request;
mod settings;
mod state;
mod types;
mod wire;

use std::sync::Arc;

use sipql::Session;
use tokio::net::TcpStream;
use tokio::time::timeout;

use self::catalog::Catalog;
use self::connection::Connection;
use self::login::Door;
use super::listener::{Client, SENDING_TIME};
use super::tls::Tls;
use super::{Options, Server};

/// The name of the protocol in the log.
const PROTOCOL: &str = "postgres";

/// What all its connections share.
pub struct Postgres {
    door: Door,
    catalog: Catalog,
    most_message_bytes: usize,
}

impl Postgres {
    pub fn new(
        session: &Session,
        token: Option<&str>,
        tls: Option<&Tls>,
        options: &Options,
    ) -> Result<Self, String> {
        let catalog = Catalog::of(session.with_timeout(options.timeout));
        Ok(Self {
            door: Door::new(token, tls),
            catalog: catalog.map_err(|error| error.to_string())?,
            most_message_bytes: options.max_body,
        })
    }
}

/// Serves one connection. However that ends, its portals are dropped, which stops their queries.
pub(super) async fn serve(
    stream: TcpStream,
    client: Client,
    postgres: Arc<Postgres>,
    server: Arc<Server>,
) {
    let admitted = timeout(SENDING_TIME, login::admit(stream, &client, &postgres, &server)).await;
    if let Ok(Some(login)) = admitted {
        Connection::new(login, &client, &postgres, &server).serve().await;
    }
}
