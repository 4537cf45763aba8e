//! One whole answer from a server that is not Kubernetes, directly or through a cluster.

use std::io::{self, Read};
use std::time::Duration;

/// Any JSON that a server gives for a GET.
pub struct Document {
    /// The path and the query, escaped.
    pub address: String,
    /// A quick request whose answer shows that a silent server is at work on this one.
    pub probe: Option<String>,
    pub most_bytes: usize,
}

/// Each message follows the name of the server.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{1}")]
    Refused(u16, String),
    #[error("{0}")]
    Tls(String),
    #[error("timed out after {0:?}")]
    Late(Duration),
    #[error("answered with an HTML page, probably a login page")]
    WebPage,
    #[error("sent more than {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("{0}")]
    Other(String),
}

impl Document {
    pub fn read_whole(&self, body: impl Read) -> io::Result<Result<Vec<u8>, Failure>> {
        let mut bytes = Vec::new();
        let length = body.take(self.most_bytes as u64).read_to_end(&mut bytes)?;
        Ok(if length == self.most_bytes {
            Err(Failure::TooLarge(length))
        } else if bytes.trim_ascii_start().starts_with(b"<") {
            Err(Failure::WebPage)
        } else {
            Ok(bytes)
        })
    }
}
