//! A node's kubelet, asked through the API server.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::access::percent_encoded;
use super::backend::Backend;
use super::decode::MOST_OBJECT_BYTES;
use super::document::{Document, Failure};
use super::{Reading, Source};
use crate::error::{Error, ErrorKind, Result};
use crate::model::kubelet::KubeletPage;

/// A starved kubelet is slow, and for a lost one the API server would wait half a minute.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Kubelet {
    backend: Arc<dyn Backend>,
    node: String,
    deadline: Option<Instant>,
}

impl Source {
    pub fn kubelet(&self, node: &str) -> Kubelet {
        Kubelet {
            backend: self.backend.clone(),
            node: node.to_owned(),
            deadline: (self.backend.patience(None)).map(|_| Instant::now() + PATIENCE),
        }
    }
}

impl Kubelet {
    pub fn read<T: KubeletPage>(&self) -> Reading<T> {
        let (backend, node) = (self.backend.clone(), self.node.clone());
        backend.announce_document(&page(&node, T::PATH));
        Reading::spawn(backend, move |backend| {
            serde_json::from_slice(&backend.kubelet_page(&node, T::PATH)?)
                .map_err(|error| Error::unreadable(format!("its answer cannot be read: {error}")))
        })
    }

    pub fn wait<T: KubeletPage>(&self, reading: Reading<T>) -> Result<T> {
        let Some(deadline) = self.deadline else {
            return reading.wait();
        };
        reading.wait_until(deadline).unwrap_or_else(|| {
            let seconds = PATIENCE.as_secs();
            let message = format!("no answer in {seconds} s, --request-timeout 30s waits longer");
            Err(Error::unreadable(message))
        })
    }
}

pub(super) fn page(node: &str, path: &str) -> Document {
    Document {
        address: format!("/api/v1/nodes/{}/proxy/{path}", percent_encoded(node)),
        probe: None,
        most_bytes: MOST_OBJECT_BYTES,
    }
}

pub(super) fn explain(failure: Failure) -> Error {
    match failure {
        Failure::Refused(403, _) => {
            Error::new(ErrorKind::Forbidden, "the account needs get on nodes/proxy")
        }
        _ => Error::unreadable(format!("the API server {failure}")),
    }
}
