//! Any bytes, sent to a server in this process as the messages of one PostgreSQL client.
//!
//! In the input each message is its type, one byte of length, and its body.

#![no_main]

use std::ffi::OsString;
use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

const STARTUP: &[u8] = b"\0\0\0\x13\0\x03\0\0user\0fuzz\0\0";

/// The SQLSTATE of an internal error, as a field of the reply.
const INTERNAL_ERROR: &[u8] = b"\0CXX000\0";

const MOST_REPLY_BYTES: u64 = 1 << 20;

static SERVER: LazyLock<SocketAddr> = LazyLock::new(|| {
    let free = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr());
    let address = free.expect("a port is free");
    let command = format!(
        "sipql serve --quiet --listen 127.0.0.1:0 --postgres {address} --timeout 1 --threads 1 \
         --memory-limit 1GB"
    );
    let root = tempfile::tempdir().expect("a temporary folder can be made").keep();
    let mut arguments = Vec::from_iter(command.split_whitespace().map(OsString::from));
    arguments.extend(["--root".into(), root.into()]);
    thread::spawn(move || sipql::run_command(arguments));
    thread::sleep(Duration::from_secs(1));
    address
});

fn framed(mut input: &[u8]) -> Vec<u8> {
    let mut messages = STARTUP.to_vec();
    while let [kind, length, rest @ ..] = input {
        let body;
        (body, input) = rest.split_at(usize::from(*length).min(rest.len()));
        messages.push(*kind);
        messages.extend((body.len() as u32 + 4).to_be_bytes());
        messages.extend(body);
    }
    messages
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut connection = TcpStream::connect(*SERVER).expect("the server is still listening");
    let mut reply = Vec::new();
    // The server may hang up on a client that breaks the protocol.
    _ = connection.write_all(&[&framed(bytes)[..], b"S\0\0\0\x04X\0\0\0\x04"].concat());
    _ = (&connection).take(MOST_REPLY_BYTES).read_to_end(&mut reply);
    _ = connection.shutdown(Shutdown::Both);
    let is_internal = reply.windows(INTERNAL_ERROR.len()).any(|field| field == INTERNAL_ERROR);
    assert!(!is_internal, "{}", String::from_utf8_lossy(&reply));
});
