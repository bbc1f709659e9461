//! Input that can be read only once: standard input, a named pipe, a terminal.
//!
//! A thread of its own does the reading, so that a query can end, or be cancelled, while the writer
//! at the other end is silent. Its head can be looked at any number of times before the one scan.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use parking_lot::Mutex;

use crate::pipeline::Run;
use crate::{Error, Result};

const BLOCK_BYTES: usize = 1 << 16;
const BLOCKS_AHEAD: usize = 16;
const CANCEL_POLL: Duration = Duration::from_millis(20);

pub(crate) struct Pipe {
    path: String,
    /// `None` once a scan has taken it.
    reader: Mutex<Option<PipeReader>>,
}

pub(crate) struct PipeReader {
    /// Received and not yet read.
    head: VecDeque<u8>,
    blocks: Receiver<io::Result<Vec<u8>>>,
    run: Option<Run>,
}

impl Pipe {
    /// So many that a pipe of unknown length is streamed past a join, and not held.
    pub const ESTIMATED_ROWS: f64 = 1e12;

    pub fn new(mut file: File, path: &str) -> Result<Self> {
        let (sender, blocks) = sync_channel(BLOCKS_AHEAD);
        let forward = move || {
            let mut buffer = vec![0; BLOCK_BYTES];
            loop {
                match file.read(&mut buffer) {
                    Ok(0) => return,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => return drop(sender.send(Err(error))),
                    Ok(length) if sender.send(Ok(buffer[..length].to_vec())).is_err() => return,
                    Ok(_) => {}
                }
            }
        };
        std::thread::Builder::new()
            .name("sipql-pipe".to_owned())
            .spawn(forward)
            .map_err(|error| Error::file(path, error))?;
        Ok(Self {
            path: path.to_owned(),
            reader: Mutex::new(Some(PipeReader { head: VecDeque::new(), blocks, run: None })),
        })
    }

    fn used_up(&self) -> Error {
        Error::file(&self.path, "it can be read only once, and was read already")
            .with_hint("to use its rows again, keep them: CREATE TABLE t AS FROM stdin".to_owned())
    }

    /// A reader from the first byte that leaves all that it reads in place.
    pub fn previewer(self: Arc<Self>) -> Result<impl Read + Send + 'static> {
        self.reader.lock().as_ref().ok_or_else(|| self.used_up())?;
        Ok(Previewer { pipe: self, offset: 0 })
    }

    /// All of the input, from its first byte. Reading fails once `run` is cancelled.
    pub fn take(&self, run: &Run) -> Result<PipeReader> {
        let reader = self.reader.lock().take().ok_or_else(|| self.used_up())?;
        Ok(PipeReader { run: Some(run.clone()), ..reader })
    }
}

struct Previewer {
    pipe: Arc<Pipe>,
    offset: usize,
}

impl Read for Previewer {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut reader = self.pipe.reader.lock();
        let reader = reader.as_mut().ok_or_else(|| io::Error::other("it was read already"))?;
        if reader.head.len() == self.offset {
            reader.receive()?;
        }
        let length = (&reader.head.make_contiguous()[self.offset..]).read(buffer)?;
        self.offset += length;
        Ok(length)
    }
}

impl PipeReader {
    /// Waits for another block, and returns false if there will be none.
    fn receive(&mut self) -> io::Result<bool> {
        loop {
            self.run.iter().try_for_each(Run::check).map_err(io::Error::other)?;
            match self.blocks.recv_timeout(CANCEL_POLL) {
                Ok(block) => break self.head.extend(block?),
                Err(RecvTimeoutError::Disconnected) => return Ok(false),
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        Ok(true)
    }
}

impl Read for PipeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.head.is_empty() {
            self.receive()?;
        }
        self.head.read(buffer)
    }
}
