//! A client for a server that is not a cluster. It never gets a cluster's credentials.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, Uri};
use kube::config::{AuthInfo, Cluster};

use super::client::Client;
use super::proxy::{self, variable};
use super::target::ApiTarget;
use crate::error::Result;
use crate::source::access::Console;
use crate::source::access::children::ChildSet;
use crate::source::raw_request::{RawRequest, RawRequestError};

pub struct HttpServer {
    client: Client,
}

impl HttpServer {
    pub fn open(
        server: Uri,
        authority: Option<&Path>,
        headers: HeaderMap,
        secrets: Vec<String>,
        timeout: Option<Duration>,
        console: Arc<Console>,
    ) -> Result<Self> {
        let target = ApiTarget {
            context: None,
            namespace: None,
            proxy: proxy::choose(&server, None, &variable).map_err(|error| error.to_error())?,
            server,
            cluster: Cluster {
                certificate_authority: authority.map(|path| path.display().to_string()),
                ..Cluster::default()
            },
            user: AuthInfo::default(),
            request_timeout: timeout,
        };
        let client =
            Client::new(target, console, ChildSet::new()).map_err(|error| error.to_error())?;
        let client = client.with_headers(headers, secrets);
        Ok(Self { client })
    }

    pub fn document(&self, document: &RawRequest) -> Result<Vec<u8>, RawRequestError> {
        document.check(self.client.document(document)?)
    }
}
