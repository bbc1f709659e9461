//! Queries over HTTP.
//!
//! Each `socket` is handed to the `routes`. A `request` for a `query` gets its `parameters`, and
//! its `rows` are sent in the `media` type that was asked for. Other answers are `json`.

mod json;
mod media;
mod parameters;
mod query;
mod request;
mod routes;
mod rows;
mod socket;

use std::sync::Arc;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use pgwire::tokio::TlsAcceptor;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;

pub use self::json::json_response;
pub use self::request::Bodies;
use self::socket::{Abort, Socket};
use super::Server;
use super::listener::{Client, SENDING_TIME, hang_up};

/// The buffer for each direction of a connection. It also bounds a request's headers.
const BUFFER_BYTES: usize = 128 << 10;

#[derive(Clone)]
pub struct Service {
    router: Router,
    tls: Option<TlsAcceptor>,
}

impl Service {
    pub(super) fn new(server: &Arc<Server>) -> Self {
        let tls = server.tls.as_ref().map(|tls| tls.acceptor("http/1.1"));
        Self { router: routes::router(server.clone()), tls }
    }

    /// Serves one connection. However that ends, its response is dropped, which stops its query.
    pub async fn serve(self, stream: TcpStream, client: Client) {
        let abort = Abort::default();
        let mut socket = Socket::new(stream, abort.clone(), client.write_timeout);
        match &self.tls {
            None => self.answer(&mut socket, &client, abort).await,
            Some(tls) => {
                if let Ok(Ok(secured)) = timeout(SENDING_TIME, tls.accept(&mut socket)).await {
                    self.answer(secured, &client, abort).await;
                }
            }
        }
        hang_up(&mut socket).await;
    }

    async fn answer(
        &self,
        socket: impl AsyncRead + AsyncWrite + Unpin,
        client: &Client,
        abort: Abort,
    ) {
        let routes = TowerToHyperService::new(self.router.clone());
        let Client { address, caller, .. } = *client;
        let service = service_fn(move |mut request: hyper::Request<_>| {
            request.extensions_mut().insert(abort.clone());
            request.extensions_mut().insert(caller);
            request.extensions_mut().insert(address);
            routes.call(request)
        });
        let mut connection = Box::pin(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(SENDING_TIME)
                .max_buf_size(BUFFER_BYTES)
                .serve_connection(TokioIo::new(socket), service),
        );
        tokio::select! {
            _ = &mut connection => {}
            () = client.closing() => {
                connection.as_mut().graceful_shutdown();
                _ = connection.await;
            }
        }
    }
}
