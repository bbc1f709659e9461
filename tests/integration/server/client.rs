//! A bare HTTP client, which can misbehave and can see how a response ends.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

pub fn get(path: &str, headers: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n")
}

pub fn post(path: &str, headers: &str, body: &str) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n\
         Content-Length: {}\r\n{headers}\r\n{body}",
        body.len()
    )
}

pub struct Connection(BufReader<TcpStream>);

#[derive(Default)]
pub struct Reply {
    pub status: u16,
    /// By name in lower case.
    pub headers: HashMap<String, String>,
    pub trailers: HashMap<String, String>,
    pub body: Vec<u8>,
    pub is_complete: bool,
}

impl Connection {
    pub fn to(port: u16) -> io::Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port))?;
        stream.set_read_timeout(Some(super::PATIENCE))?;
        Ok(Self(BufReader::new(stream)))
    }

    pub fn send(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.0.get_mut().write_all(text.as_ref()).unwrap();
        self
    }

    pub fn reply(&mut self) -> Reply {
        let head = self.head();
        self.rest(head)
    }

    pub fn head(&mut self) -> Reply {
        let status = self.line().expect("a status line")[9..12].parse().unwrap();
        Reply { status, headers: self.fields(), ..Reply::default() }
    }

    /// Reads until the body ends or breaks off.
    pub fn rest(&mut self, mut reply: Reply) -> Reply {
        if let Some(length) = reply.headers.get("content-length") {
            let body = self.bytes(length.parse().unwrap());
            return Reply { is_complete: body.is_some(), body: body.unwrap_or_default(), ..reply };
        }
        while let Some(chunk) = self.chunk() {
            if chunk.is_empty() {
                return Reply { is_complete: true, trailers: self.fields(), ..reply };
            }
            reply.body.extend(chunk);
        }
        reply
    }

    /// Reads chunks until they add up to `expected`.
    #[track_caller]
    pub fn expect(&mut self, expected: &str) {
        let mut text = Vec::new();
        while text.len() < expected.len() {
            text.extend(self.chunk().filter(|chunk| !chunk.is_empty()).expect("more rows"));
        }
        assert_eq!(String::from_utf8_lossy(&text), expected);
    }

    /// The final one is empty. `None` if the connection ends first.
    pub fn chunk(&mut self) -> Option<Vec<u8>> {
        match usize::from_str_radix(&self.line()?, 16).unwrap() {
            0 => Some(Vec::new()),
            length => self.bytes(length).filter(|_| self.line().is_some()),
        }
    }

    /// `None` at the end of the connection.
    pub fn line(&mut self) -> Option<String> {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        line.strip_suffix("\r\n").map(str::to_owned)
    }

    fn bytes(&mut self, length: usize) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        (&mut self.0).take(length as u64).read_to_end(&mut bytes).unwrap();
        (bytes.len() == length).then_some(bytes)
    }

    fn fields(&mut self) -> HashMap<String, String> {
        let field = |line: String| {
            line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        };
        std::iter::from_fn(|| self.line().and_then(field)).collect()
    }
}

impl Reply {
    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    /// The body of a whole, good answer.
    #[track_caller]
    pub fn rows(&self) -> &str {
        assert_eq!((self.status, self.is_complete), (200, true), "{}", self.text());
        self.text()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.rows()).unwrap()
    }

    #[track_caller]
    pub fn assert_error(&self, status: u16, kind: &str) -> Value {
        assert_eq!(self.status, status, "{}", self.text());
        assert_eq!(self.headers["content-type"], "application/json");
        self.last_error(kind)
    }

    /// For JSON Lines that failed midway.
    #[track_caller]
    pub fn assert_broken_off(&self, kind: &str) -> Value {
        assert_eq!((self.status, self.is_complete), (200, false));
        self.last_error(kind)
    }

    #[track_caller]
    fn last_error(&self, kind: &str) -> Value {
        let last = self.text().lines().next_back().unwrap();
        let error = serde_json::from_str::<Value>(last).unwrap()["error"].take();
        assert_eq!(error["kind"], kind, "{last}");
        assert!(["message", "line", "column", "hint"].iter().all(|key| error.get(key).is_some()));
        error
    }
}
