//! A server that is not a cluster, reached over the same connections. It gets no cluster's credentials.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, Uri};
use kube::config::{AuthInfo, Cluster};

use super::client::Client;
use super::fault::Fault;
use super::request::Request;
use super::target::{Target, variable};
use super::{Obstacle, proxy};
use crate::error::Result;
use crate::source::access::Console;
use crate::source::access::children::Family;
use crate::source::document::{Document, Failure};
use crate::source::link::Break;

pub struct Site {
    client: Client,
}

impl Site {
    pub fn open(
        server: Uri,
        authority: Option<&Path>,
        headers: HeaderMap,
        secrets: Vec<String>,
        timeout: Option<Duration>,
        console: Arc<Console>,
    ) -> Result<Self> {
        let target = Target {
            context: None,
            namespace: None,
            proxy: proxy::choose(&server, None, &variable).map_err(Obstacle::into_error)?,
            server,
            cluster: Cluster {
                certificate_authority: authority.map(|path| path.display().to_string()),
                ..Cluster::default()
            },
            user: AuthInfo::default(),
            request_timeout: timeout,
        };
        let client = Client::new(target, console, Family::new()).map_err(Obstacle::into_error)?;
        let client = client.with_headers(headers, secrets);
        Ok(Self { client })
    }

    pub fn document(&self, document: &Document) -> Result<Vec<u8>, Failure> {
        read(&self.client, document).map_err(|broken| broken.error)
    }
}

pub(super) fn read(client: &Client, document: &Document) -> Result<Vec<u8>, Break<Failure>> {
    let request = Request {
        probe: document.probe.clone(),
        ..Request::json(document.address.clone())
    };
    let fetch = || Ok(document.read_whole(client.get(&request)?.into_content()?)?);
    Ok(fetch().map_err(|fault: Fault| fault.cause().of(Failure::from(fault)))??)
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Login(obstacle) => {
                Self::Other(format!("cannot be logged in to: {}", obstacle.into_error()))
            }
            Fault::Tls(_) => Self::Tls(fault.to_string()),
            Fault::Silent(limit) | Fault::TimedOut(limit) => Self::Late(limit),
            Fault::WebPage => Self::WebPage,
            Fault::Cut => Self::Other("did not finish its answer".to_owned()),
            _ => match fault.status() {
                Some(status) => Self::Refused(status, fault.to_string()),
                None => Self::Other(fault.to_string()),
            },
        }
    }
}
