//! Accepts connections until a signal comes, and then drains them.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::signal;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::guard::Caller;
use super::request::SENDING_TIME;
use super::socket::{Abort, Socket};
use super::{Server, memory, routes};
use crate::process::{Status, tell};

/// Further connections wait in the listen backlog, which is as long.
const MOST_CONNECTIONS: u16 = 4096;

/// The buffer for each direction of a connection. It also bounds a request's headers.
const BUFFER_BYTES: usize = 128 << 10;

/// A client may read nothing for as long as a query may take, within these bounds.
const LEAST_WRITE_TIMEOUT: Duration = Duration::from_secs(2);
const MOST_WRITE_TIMEOUT: Duration = Duration::from_secs(60);

/// How long after the last query's time is up a drain still waits for its client.
const GRACE: Duration = Duration::from_secs(2);

/// When `accept` fails, most likely for want of descriptors, it would fail again at once.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

pub async fn serve(address: SocketAddr, server: Arc<Server>) -> io::Result<Status> {
    let listener = listen(address)?;
    let mut stop = pin!(stop_signal()?);
    tell(format_args!("listening on http://{}", listener.local_addr()?));
    tokio::spawn(memory::give_back(server.jobs.running()));

    let router = routes::router(server.clone());
    let is_closing = watch::Sender::new(false);
    let write_timeout = server.jobs.time_limit.clamp(LEAST_WRITE_TIMEOUT, MOST_WRITE_TIMEOUT);
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            () = &mut stop => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MOST_CONNECTIONS.into() => {
                let Ok((stream, _)) = accepted else {
                    sleep(PAUSE_AFTER_FAILURE).await;
                    continue;
                };
                let is_closing = is_closing.subscribe();
                let caller = server.guard.caller(&stream);
                let router = router.clone();
                connections.spawn(serve_client(stream, caller, router, write_timeout, is_closing));
            }
        }
    }

    server.jobs.drain();
    drop(listener);
    tell("draining: running queries may finish; Ctrl-C stops at once");
    let drained = async {
        _ = server.jobs.running().wait_for(|&running| running == 0).await;
        is_closing.send_replace(true);
        while connections.join_next().await.is_some() {}
    };
    tokio::select! {
        _ = timeout(server.jobs.time_limit + GRACE, drained) => Ok(Status::Success),
        Ok(()) = signal::ctrl_c() => Ok(Status::Interrupted),
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this would let another program take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(MOST_CONNECTIONS.into())
}

/// Catches the signals from now on, not only once it is awaited.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}

/// Serves one connection. However that ends, its response is dropped, which stops its query.
async fn serve_client(
    stream: TcpStream,
    caller: Caller,
    router: Router,
    write_timeout: Duration,
    mut is_closing: watch::Receiver<bool>,
) {
    let abort = Abort::default();
    let routes = TowerToHyperService::new(router);
    let mut socket = Socket::new(stream, abort.clone(), write_timeout);
    let service = service_fn(move |mut request: hyper::Request<_>| {
        request.extensions_mut().insert(abort.clone());
        request.extensions_mut().insert(caller);
        routes.call(request)
    });
    let mut connection = Box::pin(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(SENDING_TIME)
            .max_buf_size(BUFFER_BYTES)
            .serve_connection(TokioIo::new(&mut socket), service),
    );
    let closing = async { _ = is_closing.wait_for(|&is_closing| is_closing).await };
    tokio::select! {
        _ = &mut connection => {}
        () = closing => {
            connection.as_mut().graceful_shutdown();
            _ = (&mut connection).await;
        }
    }
    drop(connection);
    socket.close().await;
}
