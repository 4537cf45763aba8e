//! Reads a cluster straight from its API server.

mod client;
mod connection;
mod credentials;
mod each;
mod fault;
mod kubeconfig;
mod plugin;
mod proxy;
mod request;
mod response;
mod site;
mod stream;
mod target;

use std::io::Read;
use std::sync::Arc;

use self::client::Client;
use self::request::Request;
pub use self::site::Site;
use self::target::Target;
use super::Query;
use super::access::children::Family;
use super::access::{Console, Options};
use super::backend::Sink;
use super::decode::version;
use super::document::{Document, Failure};
use super::link::{Break, Link};
use super::list::{self, Manner};
use crate::error::Error;
use crate::model::{Kind, Origin, Version};

/// Past this many objects, one list costs the server less than a request for each.
const MOST_SINGLE_READS: usize = 500;
const MOST_VERSION_BYTES: u64 = 1 << 16;

pub const NO_KUBECONFIG: &str = "there is no kubeconfig";
pub const FIND_A_CLUSTER: &str =
    "set KUBECONFIG or pass --kubeconfig FILE; --demo needs no cluster";

/// Why the direct path cannot start, and so whether kubectl is worth a try.
#[derive(Debug)]
pub enum Obstacle {
    NoKubeconfig,
    /// The kubeconfig has no current context, or that has no server.
    NoServer(Error),
    /// Names an option or a kubeconfig feature that only kubectl implements.
    NeedsKubectl(String),
    /// A fault that kubectl may not have: with the kubeconfig, TLS, a proxy or credentials.
    Fault(Error),
    /// A fault that kubectl would have too.
    Final(Error),
}

impl Obstacle {
    pub fn into_error(self) -> Error {
        match self {
            Self::NoServer(error) | Self::Fault(error) | Self::Final(error) => error,
            Self::NeedsKubectl(what) => Error::unreadable(format!("kres cannot use {what}")),
            Self::NoKubeconfig => Error::unreadable(NO_KUBECONFIG).hint(FIND_A_CLUSTER),
        }
    }

    fn fault(message: String) -> Self {
        Self::Fault(Error::unreadable(message))
    }
}

pub fn context_names(options: &Options) -> Option<Vec<String>> {
    let contexts = kubeconfig::load(options.value("kubeconfig")).ok()?.contexts;
    Some(contexts.into_iter().map(|context| context.name).collect())
}

pub struct Api {
    client: Client,
}

impl Api {
    /// Runs the login plugin, if there is one, and sends nothing to the server.
    pub fn open(
        options: &Options,
        console: &Arc<Console>,
        family: &Arc<Family>,
    ) -> Result<Self, Obstacle> {
        let target = Target::resolve(options)?;
        let client = Client::new(target, console.clone(), family.clone())?;
        Ok(Self { client })
    }

    pub fn read(&self, kind: Kind, query: &Query, sink: &mut dyn Sink) -> Result<(), Break> {
        if let Some(keys) = &query.only
            && keys.len() <= MOST_SINGLE_READS
        {
            match each::read(&self.client, kind, keys, sink) {
                // An account may have `list` without `get`, and a list settles what a 404 meant.
                Err(fault) if matches!(fault.status(), Some(403 | 404)) => {}
                Err(fault) => {
                    let namespace = query.namespace_for(kind);
                    return Err(fault.explain(&self.speaker(), "get", kind, namespace));
                }
                Ok(()) => return Ok(()),
            }
        }
        list::read(self, kind, query, Manner::Cached, sink).map(drop)
    }

    pub fn version(&self) -> Option<Version> {
        let body = self.client.get(&Request::version()).ok()?.into_body();
        let mut json = Vec::new();
        body.take(MOST_VERSION_BYTES).read_to_end(&mut json).ok()?;
        version::from_json(&json)
    }

    pub fn document(&self, document: &Document) -> Result<Vec<u8>, Break<Failure>> {
        site::read(&self.client, document)
    }

    pub fn origin(&self) -> Origin {
        let target = &self.client.target;
        match &target.context {
            Some(context) => Origin::Context(context.clone()),
            None => Origin::Server(target.shown()),
        }
    }

    pub fn default_namespace(&self) -> Option<String> {
        self.client.target.namespace.clone()
    }
}
