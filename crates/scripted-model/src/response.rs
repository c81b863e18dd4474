//! What the server answers, and how it delivers the bytes.

use std::io::{self, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use serde_json::Value;

/// A chunked response. It is sent in one write unless it is split or paced.
#[derive(Debug, Clone)]
pub struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    splits: Vec<usize>,
    pause: Duration,
    ending: Ending,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Ending {
    Complete,
    Hang,
    Drop,
}

impl Response {
    pub fn raw(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: vec![("Content-Type".to_owned(), content_type.to_owned())],
            body: body.into(),
            splits: Vec::new(),
            pause: Duration::ZERO,
            ending: Ending::Complete,
        }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::raw(status, "application/json", body.to_string())
    }

    /// One server-sent event for each value. A string, such as `"[DONE]"`, is sent without quotes.
    pub fn sse(events: impl IntoIterator<Item = Value>) -> Self {
        let frames = events.into_iter().map(|event| match (&event, event["type"].as_str()) {
            (Value::String(data), _) => format!("data: {data}\n\n"),
            (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
            (_, None) => format!("data: {event}\n\n"),
        });
        Self::raw(200, "text/event-stream", frames.collect::<String>())
    }

    pub fn body(&self) -> &[u8] {
        &self.body
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Starts a new HTTP chunk at each of these byte offsets into the body.
    pub fn split_at(mut self, offsets: impl IntoIterator<Item = usize>) -> Self {
        self.splits.extend(offsets);
        self
    }

    /// Waits this long before each piece: those of [`Self::split_at`], or else each line of text.
    pub fn paced(self, pause: Duration) -> Self {
        Self { pause, ..self }
    }

    /// After the body, keeps the connection open and silent.
    pub fn then_hang(self) -> Self {
        Self { ending: Ending::Hang, ..self }
    }

    /// After the body, closes the connection with no terminating chunk.
    pub fn then_drop(self) -> Self {
        Self { ending: Ending::Drop, ..self }
    }

    /// Sends the response, and says whether the connection can carry another.
    pub(crate) fn send(&self, mut stream: &TcpStream) -> io::Result<bool> {
        let mut out = Vec::with_capacity(self.body.len() + 256);
        write!(out, "HTTP/1.1 {} Scripted\r\nTransfer-Encoding: chunked\r\n", self.status)?;
        for (name, value) in &self.headers {
            write!(out, "{name}: {value}\r\n")?;
        }
        out.extend(b"\r\n");
        for (index, piece) in self.pieces().into_iter().enumerate() {
            if index > 0 || !self.pause.is_zero() {
                stream.write_all(&out)?;
                out.clear();
                thread::sleep(self.pause);
            }
            write!(out, "{:x}\r\n", piece.len())?;
            out.extend(piece);
            out.extend(b"\r\n");
        }
        if self.ending == Ending::Complete {
            out.extend(b"0\r\n\r\n");
        }
        stream.write_all(&out)?;
        if self.ending == Ending::Hang {
            // Returns when the client gives up or the server is dropped.
            io::copy(&mut stream, &mut io::sink())?;
        }
        Ok(self.ending == Ending::Complete)
    }

    /// Never an empty piece: as a chunk, it would end the body.
    fn pieces(&self) -> Vec<&[u8]> {
        let body = &self.body;
        let mut cuts = self.splits.clone();
        if cuts.is_empty() && !self.pause.is_zero() {
            cuts.extend((1..body.len()).filter(|&at| body[at - 1] == b'\n' && body[at] != b'\n'));
        }
        cuts.retain(|&at| at < body.len());
        cuts.extend([0, body.len()]);
        cuts.sort_unstable();
        cuts.dedup();
        cuts.windows(2).map(|pair| &body[pair[0]..pair[1]]).collect()
    }
}
