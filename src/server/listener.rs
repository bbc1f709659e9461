//! Accepts connections until a signal comes, and then drains them.

use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::signal;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::guard::Caller;
use super::postgres::{self, Postgres};
use super::{Server, http};
use crate::process::{Status, tell};

/// How long a client has for each step of asking: a handshake, its headers, its body.
pub const SENDING_TIME: Duration = Duration::from_secs(10);

/// After this much silence the system asks whether the client's machine is still there.
const PROBE_AFTER: Duration = Duration::from_secs(60);

/// How long a closing connection goes on taking bytes: in all, and since the last.
const LINGER: Duration = Duration::from_secs(5);
const LINGER_IN_SILENCE: Duration = Duration::from_millis(500);

/// Further connections wait in the listen backlog, which is as long.
const MOST_CONNECTIONS: u16 = 4096;

/// A client may read nothing for as long as a query may take, within these bounds.
const LEAST_WRITE_TIMEOUT: Duration = Duration::from_secs(2);
const MOST_WRITE_TIMEOUT: Duration = Duration::from_secs(60);

/// How long after the last query's time is up a drain still waits for its client.
const GRACE: Duration = Duration::from_secs(2);

/// When `accept` fails, most likely for want of descriptors, it would fail again at once.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

/// What a protocol is told of a connection, besides its socket.
pub struct Client {
    pub address: SocketAddr,
    pub caller: Caller,
    /// How long a write may wait for it.
    pub write_timeout: Duration,
    is_closing: watch::Receiver<bool>,
}

impl Client {
    /// Is ready once the server has drained.
    pub fn closing(&self) -> impl Future<Output = ()> + use<> {
        let mut is_closing = self.is_closing.clone();
        async move { _ = is_closing.wait_for(|&is_closing| is_closing).await }
    }
}

pub async fn serve(
    address: SocketAddr,
    postgres: Option<(SocketAddr, Arc<Postgres>)>,
    server: Arc<Server>,
) -> Result<Status, String> {
    let (listener, address) = listen(address)?;
    let mut greeting = match server.tls {
        Some(_) => format!("listening on https://{address}"),
        None => format!("listening on http://{address}"),
    };
    let mut postgres_listener = None;
    if let Some((address, postgres)) = postgres {
        let (listener, address) = listen(address)?;
        greeting += &format!("\nlistening on postgresql://{address}");
        postgres_listener = Some((listener, postgres));
    }
    let mut stop = pin!(stop_signal().map_err(|cause| format!("cannot catch signals: {cause}"))?);
    tell(greeting);
    #[cfg(feature = "mimalloc")]
    tokio::spawn(super::memory::give_back(server.jobs.running()));

    let service = http::Service::new(&server);
    let is_closing = watch::Sender::new(false);
    let write_timeout = server.jobs.time_limit.clamp(LEAST_WRITE_TIMEOUT, MOST_WRITE_TIMEOUT);
    let mut connections = JoinSet::new();
    loop {
        server.log.metrics.connections.store(connections.len(), Ordering::Relaxed);
        let has_room = connections.len() < MOST_CONNECTIONS.into();
        let postgres_client = async {
            let Some((listener, postgres)) = &postgres_listener else { return pending().await };
            (listener.accept().await, Some(postgres.clone()))
        };
        let (accepted, postgres) = tokio::select! {
            () = &mut stop => break,
            Some(_) = connections.join_next() => continue,
            accepted = listener.accept(), if has_room => (accepted, None),
            client = postgres_client, if has_room => client,
        };
        let Ok((stream, address)) = accepted else {
            sleep(PAUSE_AFTER_FAILURE).await;
            continue;
        };
        set_options(&stream);
        let caller = server.guard.caller(&stream);
        let client = Client { address, caller, write_timeout, is_closing: is_closing.subscribe() };
        match postgres {
            Some(postgres) => {
                connections.spawn(postgres::serve(stream, client, postgres, server.clone()))
            }
            None => connections.spawn(service.clone().serve(stream, client)),
        };
    }

    server.jobs.drain();
    drop((listener, postgres_listener));
    server.log.tell("draining: running queries may finish; Ctrl-C stops at once".to_owned());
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

/// Gives the address too, since its port may have been 0.
fn listen(address: SocketAddr) -> Result<(TcpListener, SocketAddr), String> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows this would let another program take the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        let bound = socket.local_addr()?;
        Ok((socket.listen(MOST_CONNECTIONS.into())?, bound))
    };
    bind().map_err(|cause: io::Error| format!("cannot listen on {address}: {cause}"))
}

fn set_options(stream: &TcpStream) {
    _ = stream.set_nodelay(true);
    _ = SockRef::from(stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(PROBE_AFTER));
}

/// Reads and discards for a while first. Closing with bytes unread resets the connection, and a
/// client that is still sending would never see why it was refused.
pub async fn hang_up(socket: &mut (impl AsyncRead + AsyncWrite + Unpin)) {
    let mut scrap = vec![0; 16 << 10];
    let discard_all = async {
        _ = socket.shutdown().await;
        while let Ok(Ok(1..)) = timeout(LINGER_IN_SILENCE, socket.read(&mut scrap)).await {}
    };
    _ = timeout(LINGER, discard_all).await;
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
