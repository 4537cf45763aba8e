//! One whole answer from a server that is not Kubernetes, directly or through a cluster.

use std::io::{self, Read};
use std::time::Duration;

use super::access::percent_encoded;
use super::decode::MAX_OBJECT_BYTES;
use crate::error::{Error, ErrorKind};

/// Any JSON that a server gives for a GET.
pub struct RawRequest {
    /// The path and the query, escaped.
    pub address: String,
    /// A quick request whose answer shows that a silent server is at work on this one.
    pub probe: Option<String>,
    pub max_bytes: usize,
}

/// Why a document could not be fetched. Each message is printed after the server's name.
#[derive(Debug, thiserror::Error)]
pub enum RawRequestError {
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

impl RawRequestError {
    /// The error for a [`RawRequest::of_kubelet`].
    pub fn for_kubelet(self) -> Error {
        match self {
            Self::Refused(403, _) => {
                Error::new(ErrorKind::Forbidden, "the account needs get on nodes/proxy")
            }
            _ => Error::unreadable(format!("the API server {self}")),
        }
    }
}

impl RawRequest {
    /// What a node's kubelet serves at `path`, through the API server's proxy.
    pub fn of_kubelet(node: &str, path: &str) -> Self {
        Self {
            address: format!("/api/v1/nodes/{}/proxy/{path}", percent_encoded(node)),
            probe: None,
            max_bytes: MAX_OBJECT_BYTES,
        }
    }

    /// Stops at the size limit, which [`Self::check`] then reports.
    pub fn read(&self, body: impl Read) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        body.take(self.max_bytes as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn check(&self, bytes: Vec<u8>) -> Result<Vec<u8>, RawRequestError> {
        if bytes.len() == self.max_bytes {
            Err(RawRequestError::TooLarge(bytes.len()))
        } else if bytes.trim_ascii_start().starts_with(b"<") {
            Err(RawRequestError::WebPage)
        } else {
            Ok(bytes)
        }
    }
}
