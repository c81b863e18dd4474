//! A request as it arrived.

use std::io::{self, BufRead};

use serde_json::Value;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    /// With the query, if there is one.
    pub path: String,
    pub body: Vec<u8>,
    /// Which connection carried it, counting from 0.
    pub connection: usize,
    headers: Vec<(String, String)>,
}

impl Request {
    /// The body as JSON. Panics if it is not, which fails the test.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).expect("the request's body is JSON")
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// Reads the next request. A body must have a `Content-Length`.
    pub(crate) fn read(reader: &mut impl BufRead, connection: usize) -> io::Result<Self> {
        let start = read_line(reader)?;
        let mut words = start.split(' ').map(str::to_owned);
        let (method, path) = words.next().zip(words.next()).ok_or(io::ErrorKind::InvalidData)?;
        let mut headers = Vec::new();
        while let Some((name, value)) = read_line(reader)?.split_once(':') {
            headers.push((name.to_owned(), value.trim().to_owned()));
        }
        let mut request = Self { method, path, body: Vec::new(), connection, headers };
        let length = request.header("content-length").unwrap_or("0");
        request.body = vec![0; length.parse().map_err(io::Error::other)?];
        reader.read_exact(&mut request.body)?;
        Ok(request)
    }
}

fn read_line(reader: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    match reader.read_line(&mut line)? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(line.trim_end().to_owned()),
    }
}
