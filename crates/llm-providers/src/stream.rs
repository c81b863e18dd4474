//! Reads a response into a [`Draft`].
//!
//! Events are framed as bytes and decoded afterwards, so a split character is harmless. HTTP 200
//! is not success: only the format's own ending is.

use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
use sse_stream::SseByteStream;
use tokio::time::timeout;

use crate::ErrorKind;
use crate::draft::{Draft, Stage};
use crate::failure::Failure;
use crate::http::{self, Chunks};
use crate::wire::{Framing, Wire};

/// How long to wait for what may follow a finished reply, such as its usage.
const TRAILER_LIMIT: Duration = Duration::from_secs(2);
/// How long the caller waits for the body to close, so that its next request reuses the connection.
const CLOSE_LIMIT: Duration = Duration::from_millis(2);

/// The data of each event.
type Frames = BoxStream<'static, Result<Vec<u8>, Failure>>;

pub(crate) async fn read(
    response: Response,
    idle: Duration,
    wire: &dyn Wire,
    draft: &mut Draft<'_>,
) -> Result<(), Failure> {
    let content_type = response.headers().get(CONTENT_TYPE);
    let is_sse = content_type.is_some_and(|value| value.as_bytes().starts_with(b"text/event-s"));
    let (first, chunks) = peek(http::chunks(response, idle)).await?;
    // A last event need not be terminated.
    let chunks = chunks.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))])).boxed();
    // The first byte decides, since servers also stream under the wrong content type.
    match (wire.dialect().framing, first) {
        (Framing::Lines, Some(b'{') | None) => read_frames(lines(chunks), wire, draft).await,
        (Framing::Events, _) if is_sse => read_frames(events(chunks), wire, draft).await,
        (Framing::Events, Some(b'd' | b'e' | b':') | None) => {
            read_frames(events(chunks), wire, draft).await
        }
        _ => read_document(&http::read_all(chunks).await?, wire, draft),
    }
}

async fn read_frames(
    mut frames: Frames,
    wire: &dyn Wire,
    draft: &mut Draft<'_>,
) -> Result<(), Failure> {
    loop {
        let frame = match draft.stage {
            Stage::Open => frames.next().await.ok_or_else(unfinished)??,
            Stage::Finished => match timeout(TRAILER_LIMIT, frames.next()).await {
                Ok(Some(Ok(frame))) => frame,
                _ => return Ok(()),
            },
            Stage::Ended => break,
        };
        match frame.trim_ascii() {
            b"" => {}
            b"[DONE]" if draft.stage == Stage::Finished => break,
            b"[DONE]" => return Err(unfinished()),
            // Skipping a damaged event could lose a piece of a file.
            data => match serde_json::from_slice(data) {
                Ok(event) => decode(&event, wire, draft)?,
                Err(error) => return Err(damaged(error)),
            },
        }
    }
    let mut rest = Box::pin(async move { while let Some(Ok(_)) = frames.next().await {} });
    if timeout(CLOSE_LIMIT, &mut rest).await.is_err() {
        tokio::spawn(timeout(TRAILER_LIMIT, rest));
    }
    Ok(())
}

/// Reads the answer of a server that ignored `stream`, or that is no model server.
fn read_document(body: &[u8], wire: &dyn Wire, draft: &mut Draft<'_>) -> Result<(), Failure> {
    if let Ok(document) = serde_json::from_slice(body) {
        decode(&document, wire, draft)?;
    }
    if draft.stage != Stage::Open {
        return Ok(());
    }
    let message = format!("the answer is not a model's stream: {}", String::from_utf8_lossy(body));
    Err(Failure::fatal(ErrorKind::BadRequest, message)
        .advising("check the provider's base URL and `api`"))
}

fn decode(event: &Value, wire: &dyn Wire, draft: &mut Draft<'_>) -> Result<(), Failure> {
    if !event["error"].is_null() || event["type"] == "error" || event["object"] == "error" {
        return Err(draft.failure(event));
    }
    wire.decode(event, draft)
}

/// The first byte that is not white space, and the whole body.
async fn peek(mut chunks: Chunks) -> Result<(Option<u8>, Chunks), Failure> {
    while let Some(chunk) = chunks.next().await.transpose()? {
        if let Some(&first) = chunk.trim_ascii_start().first() {
            return Ok((Some(first), stream::iter([Ok(chunk)]).chain(chunks).boxed()));
        }
    }
    Ok((None, stream::empty().boxed()))
}

fn events(chunks: Chunks) -> Frames {
    let data = |event: Result<sse_stream::Sse, _>| match event {
        Ok(event) if event.event.as_deref() == Some("ping") => Ok(Vec::new()),
        Ok(event) => Ok(event.data.unwrap_or_default().into_bytes()),
        Err(sse_stream::Error::Body(error)) => Err(error.downcast().map_or_else(damaged, |f| *f)),
        Err(error) => Err(damaged(error)),
    };
    SseByteStream::new(chunks).map(data).boxed()
}

fn lines(chunks: Chunks) -> Frames {
    let mut partial = Vec::new();
    let split = move |chunk: Result<Bytes, Failure>| {
        let mut lines = Vec::new();
        match chunk {
            Ok(chunk) => {
                for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
                    partial.extend_from_slice(piece);
                    if piece.ends_with(b"\n") {
                        lines.push(Ok(std::mem::take(&mut partial)));
                    }
                }
            }
            Err(failure) => lines.push(Err(failure)),
        }
        stream::iter(lines)
    };
    chunks.flat_map(split).boxed()
}

fn unfinished() -> Failure {
    Failure::transient("the stream ended before the reply did")
}

fn damaged(error: impl std::fmt::Display) -> Failure {
    Failure::transient(format!("the stream is damaged: {error}"))
}
