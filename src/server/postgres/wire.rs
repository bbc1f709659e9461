//! The messages of one connection, within limits of size and time.

use std::collections::VecDeque;
use std::future::pending;
use std::time::Duration;

use bytes::BytesMut;
use futures_util::{FutureExt, SinkExt, StreamExt};
use pgwire::error::PgWireError;
use pgwire::messages::{
    DecodeContext, PgWireBackendMessage as Backend, PgWireFrontendMessage as Frontend,
    ProtocolVersion,
};
use pgwire::tokio::server::MaybeTls;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::codec::{Decoder, Encoder, Framed, FramedParts};

use super::fault::{Fault, LIMIT_EXCEEDED, PROTOCOL_VIOLATION};
use crate::server::listener::hang_up;

/// While a query runs, so many messages are read ahead to see whether its client is still there.
const MOST_READ_AHEAD: usize = 16;

/// So much is gathered before it is written.
const WRITE_BYTES: usize = 64 << 10;

/// A message starts with a byte for its kind, and then its length.
const HEADER_BYTES: usize = 5;

pub struct Wire {
    socket: Framed<MaybeTls, Codec>,
    read_ahead: VecDeque<Frontend>,
    write_timeout: Duration,
    /// It changes when the client asks, on another connection, to cancel what this one is doing.
    pub cancels: Option<watch::Receiver<()>>,
}

struct Codec {
    context: DecodeContext,
    most_bytes: usize,
}

impl Decoder for Codec {
    type Item = Frontend;
    type Error = PgWireError;

    fn decode(&mut self, bytes: &mut BytesMut) -> Result<Option<Frontend>, PgWireError> {
        // The first message has no kind, and the library keeps it short.
        if !self.context.awaiting_frontend_startup
            && let Some(&[_, a, b, c, d]) = bytes.first_chunk::<HEADER_BYTES>()
            && let length = u32::from_be_bytes([a, b, c, d]) as usize
            && length > self.most_bytes
        {
            return Err(PgWireError::MessageTooLarge(self.most_bytes, length));
        }
        let message = Frontend::decode(bytes, &self.context)?;
        self.context.awaiting_frontend_startup &= message.is_none();
        Ok(message)
    }
}

impl Encoder<Backend> for Codec {
    type Error = PgWireError;

    fn encode(&mut self, message: Backend, bytes: &mut BytesMut) -> Result<(), PgWireError> {
        message.encode(bytes)
    }
}

fn fault_of(error: PgWireError) -> Fault {
    match error {
        PgWireError::IoError(_) => Fault::disconnected(),
        PgWireError::MessageTooLarge(limit, _) => {
            let message = format!("a message is larger than the limit of {limit} bytes");
            Fault::new(LIMIT_EXCEEDED, message).fatal()
        }
        _ => Fault::new(PROTOCOL_VIOLATION, "a message is malformed").fatal(),
    }
}

impl Wire {
    /// For a socket that has been through any TLS handshake, and is yet to give its first message.
    pub fn new<C>(
        negotiated: Framed<MaybeTls, C>,
        most_bytes: usize,
        write_timeout: Duration,
    ) -> Self {
        let mut context = DecodeContext::new(ProtocolVersion::PROTOCOL3_0);
        context.awaiting_frontend_ssl = false;
        let negotiated = negotiated.into_parts();
        let mut parts = FramedParts::new::<Backend>(negotiated.io, Codec { context, most_bytes });
        parts.read_buf = negotiated.read_buf;
        let mut socket = Framed::from_parts(parts);
        socket.set_backpressure_boundary(WRITE_BYTES);
        Self { socket, read_ahead: VecDeque::new(), write_timeout, cancels: None }
    }

    pub async fn receive(&mut self) -> Result<Frontend, Fault> {
        if let Some(message) = self.read_ahead.pop_front() {
            return Ok(message);
        }
        self.socket.next().await.ok_or_else(Fault::disconnected)?.map_err(fault_of)
    }

    /// It may wait for a [`flush`](Self::flush).
    pub async fn send(&mut self, message: Backend) -> Result<(), Fault> {
        if self.socket.write_buffer().len() >= WRITE_BYTES {
            self.flush().await?;
        }
        self.socket.start_send_unpin(message).map_err(fault_of)
    }

    pub async fn flush(&mut self) -> Result<(), Fault> {
        let flushed = timeout(self.write_timeout, self.socket.flush()).await;
        flushed.map_err(|_| Fault::disconnected())?.map_err(fault_of)
    }

    /// A cancel that came between statements is not meant for the next.
    pub fn forget_cancels(&mut self) {
        self.cancels.iter_mut().for_each(watch::Receiver::mark_unchanged);
    }

    /// Waits for `work`, unless the client cancels it or leaves.
    pub async fn wait_for<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Fault> {
        let mut work = std::pin::pin!(work);
        if self.cancels.as_ref().is_some_and(|cancels| cancels.has_changed().unwrap_or(false)) {
            return Err(Fault::cancelled());
        }
        if let Some(output) = (&mut work).now_or_never() {
            return Ok(output);
        }
        // The rows so far may be all that a continuous query has for a long time.
        self.flush().await?;
        loop {
            let Self { socket, read_ahead, cancels, .. } = self;
            let cancelled = async {
                match cancels {
                    Some(cancels) => _ = cancels.changed().await,
                    None => pending().await,
                }
            };
            tokio::select! {
                output = &mut work => return Ok(output),
                () = cancelled => return Err(Fault::cancelled()),
                message = socket.next(), if read_ahead.len() < MOST_READ_AHEAD => {
                    read_ahead.push_back(message.ok_or_else(Fault::disconnected)?.map_err(fault_of)?)
                }
            }
        }
    }

    /// Tells the client why, if it is still there.
    pub async fn end_with(&mut self, fault: Fault) {
        if self.send(fault.fatal().to_message()).await.is_ok() && self.flush().await.is_ok() {
            hang_up(self.socket.get_mut()).await;
        }
    }
}
