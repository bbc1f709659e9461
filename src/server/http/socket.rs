//! A client's socket, which fails when the client has left or has stopped reading, or on request.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};

/// Ends a connection in the middle of its response.
#[derive(Clone, Default)]
pub struct Abort {
    is_wanted: Arc<AtomicBool>,
}

impl Abort {
    /// Has the connection end after what is already written has been flushed.
    pub fn once_flushed(&self) {
        self.is_wanted.store(true, Ordering::Relaxed);
    }
}

pub struct Socket {
    stream: TcpStream,
    abort: Abort,
    /// How long a write may wait for the client.
    write_timeout: Duration,
    /// The timer of a write that is waiting.
    stall: Option<Pin<Box<Sleep>>>,
}

impl Socket {
    pub fn new(stream: TcpStream, abort: Abort, write_timeout: Duration) -> Self {
        Self { stream, abort, write_timeout, stall: None }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let Self { stream, write_timeout, stall, .. } = &mut *self;
        if let written @ Poll::Ready(_) = Pin::new(stream).poll_write_vectored(context, slices) {
            *stall = None;
            return written;
        }
        ready!(stall.get_or_insert_with(|| Box::pin(sleep(*write_timeout))).as_mut().poll(context));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// Hyper calls this whenever it has nothing left to write.
    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        // Hyper does not see a client leave that sent anything after its request, even a line end.
        let next = self.stream.poll_peek(context, &mut ReadBuf::new(&mut [0]));
        let has_left = matches!(next, Poll::Ready(Ok(0) | Err(_)));
        if has_left || self.abort.is_wanted.load(Ordering::Relaxed) {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
