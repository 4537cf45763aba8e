//! An answer from the server, as a blocking stream of bytes.

use std::io::{self, BufRead, BufReader, Read};
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use flate2::bufread::MultiGzDecoder;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderName, LOCATION, RETRY_AFTER};
use http::response::Parts;
use http_body_util::BodyExt;
use tokio::time::timeout;

use super::client::Client;
use super::connection::{Connection, Incoming, SILENCE_LIMIT};
use super::fault::{Fault, Refusal};

const INFLATED_BYTES: usize = 128 << 10;
const MOST_REFUSAL_BYTES: u64 = 64 << 10;

pub struct Response<'a> {
    client: &'a Client,
    head: Parts,
    frames: kube::client::Body,
    /// `None` once the body has ended.
    connection: Option<Connection>,
    unread: Bytes,
    label: String,
    started: Instant,
    received: u64,
    /// Set for a watch, which is quiet for long and must end whatever the user's time limit.
    silence: Option<Duration>,
}

impl<'a> Response<'a> {
    pub fn new(
        client: &'a Client,
        connection: Connection,
        answer: Incoming,
        label: String,
        started: Instant,
    ) -> Self {
        let (head, frames) = answer.into_parts();
        Self {
            client,
            head,
            frames,
            connection: Some(connection),
            unread: Bytes::new(),
            label,
            started,
            received: 0,
            silence: None,
        }
    }

    pub fn is_ok(&self) -> bool {
        self.head.status == http::StatusCode::OK
    }

    pub fn allow_silence(&mut self, limit: Duration) {
        self.silence = Some(limit);
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let status = self.head.status;
        let pause = self.header(RETRY_AFTER)?;
        // A proxy may give a date, by a clock that need not agree with ours.
        (status == 429 || status.is_server_error())
            .then(|| Duration::from_secs(pause.trim().parse().unwrap_or(1)))
    }

    /// The body, unless it is empty or a web page.
    pub fn into_content(self) -> Result<Box<dyn BufRead + 'a>, Fault> {
        let media_type = self.header(CONTENT_TYPE).unwrap_or_default();
        let is_page = media_type.starts_with("text/html");
        let mut body = self.into_body();
        match body.fill_buf()?.first() {
            Some(b'<') => Err(Fault::WebPage),
            _ if is_page => Err(Fault::WebPage),
            None => Err(Fault::Cut),
            Some(_) => Ok(body),
        }
    }

    pub fn into_refusal(self, secrets: &[&str]) -> Refusal {
        let code = self.head.status;
        let location = self.header(LOCATION).map(str::to_owned);
        let mut body = Vec::new();
        // The status is the news. A body that breaks off only loses the details.
        let _ = (self.into_body().take(MOST_REFUSAL_BYTES)).read_to_end(&mut body);
        Refusal::new(code, &body, location.as_deref(), secrets)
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

    /// How long to wait for the next bytes, and the fault if they do not come.
    fn patience(&self) -> (Duration, Fault) {
        if let Some(limit) = self.silence {
            return (limit, Fault::Silent(limit));
        }
        match self.client.target.request_timeout {
            None => (SILENCE_LIMIT, Fault::Silent(SILENCE_LIMIT)),
            Some(Duration::ZERO) => (Duration::MAX, Fault::Cut),
            Some(limit) => (
                limit.saturating_sub(self.started.elapsed()),
                Fault::TimedOut(limit),
            ),
        }
    }

    fn receive(&mut self) -> Result<(), Fault> {
        let (patience, late) = self.patience();
        let Some(connection) = &self.connection else {
            return Ok(());
        };
        if patience.is_zero() {
            return Err(late);
        }
        let frames = &mut self.frames;
        let frame = connection.block_on(async { timeout(patience, frames.frame()).await });
        match frame.map_err(|_| late)? {
            Some(frame) => {
                self.unread = frame
                    .map_err(|_| Fault::Cut)?
                    .into_data()
                    .unwrap_or_default();
                self.received += self.unread.len() as u64;
                self.client.console.count(self.unread.len());
                Ok(())
            }
            None => {
                (self.connection.take().into_iter()).for_each(|it| self.client.keep(it));
                Ok(())
            }
        }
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
        let console = &self.client.console;
        console.trace(&self.label, &outcome.join(" "), self.received, self.started);
    }
}
