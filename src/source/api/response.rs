//! An answer from the server, as a blocking stream of bytes.

use std::io::{self, BufRead, BufReader, Read};
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use flate2::bufread::MultiGzDecoder;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderName, LOCATION, RETRY_AFTER};
use http::response::Parts;
use http_body_util::BodyExt;
use tokio::time::timeout;

use super::connection::{Connection, ConnectionPool, Incoming, SILENCE_LIMIT};
use super::error::{ErrorResponse, HttpError};
use crate::source::access::Console;

const INFLATED_BYTES: usize = 128 << 10;
const MAX_ERROR_BYTES: u64 = 64 << 10;

/// How long the body may take.
#[derive(Clone, Copy)]
enum BodyTimeout {
    /// Counted from the last byte.
    Idle(Duration),
    /// Counted from the start of the request.
    Total(Duration),
}

pub struct Response<'a> {
    pool: &'a ConnectionPool,
    console: &'a Console,
    head: Parts,
    frames: kube::client::Body,
    /// `None` once the body has ended.
    connection: Option<Connection>,
    unread: Bytes,
    label: String,
    started: Instant,
    received: u64,
    timeout: BodyTimeout,
}

impl<'a> Response<'a> {
    pub fn new(
        pool: &'a ConnectionPool,
        console: &'a Console,
        connection: Connection,
        answer: Incoming,
        label: String,
        started: Instant,
        request_timeout: Option<Duration>,
    ) -> Self {
        let (head, frames) = answer.into_parts();
        Self {
            pool,
            console,
            head,
            frames,
            connection: Some(connection),
            unread: Bytes::new(),
            label,
            started,
            received: 0,
            timeout: match request_timeout {
                None => BodyTimeout::Idle(SILENCE_LIMIT),
                Some(Duration::ZERO) => BodyTimeout::Idle(Duration::MAX),
                Some(limit) => BodyTimeout::Total(limit),
            },
        }
    }

    pub fn is_ok(&self) -> bool {
        self.head.status == http::StatusCode::OK
    }

    /// For a watch, which is quiet for long, and must end even under `--request-timeout 0`.
    pub fn allowing_silence(mut self, limit: Duration) -> Self {
        self.timeout = BodyTimeout::Idle(limit);
        self
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let status = self.head.status;
        let pause = self.header(RETRY_AFTER)?;
        // A proxy may give a date, by a clock that need not agree with ours.
        (status == 429 || status.is_server_error())
            .then(|| Duration::from_secs(pause.trim().parse().unwrap_or(1)))
    }

    /// The body, unless it is empty or a web page.
    pub fn into_content(self) -> Result<Box<dyn BufRead + 'a>, HttpError> {
        let media_type = self.header(CONTENT_TYPE).unwrap_or_default();
        let is_page = media_type.starts_with("text/html");
        let mut body = self.into_body();
        match body.fill_buf()?.first() {
            Some(b'<') => Err(HttpError::WebPage),
            _ if is_page => Err(HttpError::WebPage),
            None => Err(HttpError::Cut),
            Some(_) => Ok(body),
        }
    }

    pub fn into_error(self, secrets: &[&str]) -> ErrorResponse {
        let code = self.head.status;
        let location = self.header(LOCATION).map(str::to_owned);
        let mut body = Vec::new();
        let mut reader = self.into_body().take(MAX_ERROR_BYTES);
        // A body that breaks off loses only the details, so the status is still reported.
        let _ = reader.read_to_end(&mut body);
        ErrorResponse::new(code, &body, location.as_deref(), secrets)
    }

    pub fn into_body(self) -> Box<dyn BufRead + 'a> {
        if self.is_compressed() {
            let inflated = MultiGzDecoder::new(self);
            Box::new(BufReader::with_capacity(INFLATED_BYTES, inflated))
        } else {
            Box::new(self)
        }
    }

    fn is_compressed(&self) -> bool {
        self.header(CONTENT_ENCODING)
            .is_some_and(|encoding| encoding.eq_ignore_ascii_case("gzip"))
    }

    fn header(&self, name: HeaderName) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    fn receive(&mut self) -> Result<(), HttpError> {
        let Some(connection) = &self.connection else {
            return Ok(());
        };
        let (time_left, late) = match self.timeout {
            BodyTimeout::Idle(limit) => (limit, HttpError::Silent(limit)),
            BodyTimeout::Total(limit) => {
                let time_left = limit.saturating_sub(self.started.elapsed());
                (time_left, HttpError::TimedOut(limit))
            }
        };
        if time_left.is_zero() {
            return Err(late);
        }
        let frame = connection.block_on(async { timeout(time_left, self.frames.frame()).await });
        if let Some(frame) = frame.map_err(|_| late)? {
            let frame = frame.map_err(|_| HttpError::Cut)?;
            self.unread = frame.into_data().unwrap_or_default();
            self.received += self.unread.len() as u64;
            self.console.count(self.unread.len());
        } else if let Some(connection) = self.connection.take() {
            self.pool.put(connection);
        }
        Ok(())
    }
}

impl BufRead for Response<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.unread.is_empty() && self.connection.is_some() {
            self.receive().map_err(io::Error::other)?;
        }
        Ok(&self.unread)
    }

    fn consume(&mut self, length: usize) {
        self.unread.advance(length);
    }
}

impl Read for Response<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}

impl Drop for Response<'_> {
    fn drop(&mut self) {
        let is_protobuf = self
            .header(CONTENT_TYPE)
            .is_some_and(|it| it.contains("protobuf"));
        let remarks = [
            (true, self.head.status.as_str()),
            (is_protobuf, "protobuf"),
            (self.is_compressed(), "gzip"),
            (self.connection.is_some(), "unfinished"),
        ];
        let outcome: Vec<&str> = remarks.iter().filter(|it| it.0).map(|it| it.1).collect();
        let console = self.console;
        console.trace(&self.label, &outcome.join(" "), self.received, self.started);
    }
}
