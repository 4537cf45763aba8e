//! Reads Kubernetes objects from a live cluster or from saved files, through one interface.

mod access;
mod api;
mod backend;
mod decode;
mod document;
mod files;
mod kubectl;
mod kubelet;
mod link;
mod list;
mod live;
mod prometheus;
mod query;
mod reading;
mod settings;
mod watch;

use std::sync::Arc;

use jiff::Timestamp;

pub use self::access::WAIT_LONGER;
pub use self::access::children::stop_children;
pub use self::access::signals::{before_dying, on_stop, stop_on_hangup};
use self::backend::Backend;
pub use self::files::Snapshot;
pub use self::files::{Manifest, Planned};
pub use self::prometheus::{Address, Matchers, PodChoice, Prometheus, PrometheusSettings};
pub use self::query::Query;
pub use self::reading::Reading;
pub use self::settings::{LiveSettings, Sample, SourceSettings, Verbosity, Via};
pub use self::watch::{Change, Watching};
use crate::error::{Error, Result};
use crate::model::{Node, Object, Origin, ServerVersion, Version};

/// The contexts in the kubeconfig, or none if it cannot be read.
pub fn context_names(settings: &SourceSettings) -> Vec<String> {
    api::context_names(&settings.options()).unwrap_or_default()
}

pub struct Source {
    backend: Arc<dyn Backend>,
}

impl Source {
    pub fn open(settings: &SourceSettings) -> Result<Self> {
        match settings {
            SourceSettings::Live(live) => Ok(Self {
                backend: Arc::new(live::Live::open(live)?),
            }),
            SourceSettings::Files(paths) => Ok(Self {
                backend: Arc::new(files::Saved::open(paths)?),
            }),
            SourceSettings::Demo(sample) => Ok(Self {
                backend: Arc::new(files::Saved::sample(*sample)?),
            }),
        }
    }

    /// For a command that can do without a cluster. It fails where none is set up, since kubectl
    /// would then try whatever listens on localhost:8080.
    pub fn open_if_configured(settings: &SourceSettings) -> Result<Self> {
        let SourceSettings::Live(settings) = settings else {
            return Self::open(settings);
        };
        let backend = Arc::new(live::Live::open_if_configured(settings)?);
        Ok(Self { backend })
    }

    /// Adds each object to a total as it arrives, so that memory does not grow with the list.
    pub fn fold<T: Object, A: Clone + Send + 'static>(
        &self,
        query: Query,
        empty: A,
        add: impl FnMut(&mut A, T) + Send + 'static,
    ) -> Reading<A> {
        Reading::start(self.backend.clone(), query, empty, Box::new(add), |_, _| {})
    }

    /// The objects in the source's order, which for a cluster is the order that kubectl shows.
    pub fn list<T: Object>(&self, query: Query) -> Reading<Vec<T>> {
        Reading::start(
            self.backend.clone(),
            query,
            Vec::new(),
            Box::new(Vec::push),
            |objects: &mut Vec<T>, backend| {
                if !backend.keeps_order() {
                    // etcd orders by the bytes of `namespace/name`, so `a-b/x` comes before `a/x`.
                    objects.sort_by_cached_key(|object| object.meta().key().to_string());
                }
            },
        )
    }

    pub fn origin(&self) -> Origin {
        self.backend.origin()
    }

    /// For saved files, the newest time in them.
    pub fn now(&self) -> Timestamp {
        self.backend.now()
    }

    /// What the server states. Where that cannot be had, the newest kubelet's version.
    pub fn server_version(&self) -> Reading<ServerVersion> {
        let backend = self.backend.clone();
        Reading::spawn(backend.clone(), move |_| {
            let stated = backend.stated_version();
            let of_kubelets = || {
                let add = |newest: &mut Option<Version>, node: Node| {
                    *newest = Version::parse(&node.status.node_info.kubelet_version).max(*newest);
                };
                let reading = Reading::start(backend, Query::all(), None, Box::new(add), |_, _| {});
                reading.wait().ok()?
            };
            let (version, inferred) = (stated.or_else(of_kubelets), stated.is_none());
            let version = version.map(|version| ServerVersion { version, inferred });
            version.ok_or_else(|| Error::not_found("the server's version is unknown"))
        })
    }

    pub fn default_namespace(&self) -> Option<String> {
        self.backend.default_namespace()
    }

    /// Reasons to think that pods are missing from this namespace, or from the whole cluster.
    pub fn missing_pod_notes(&self, namespace: Option<&str>) -> Vec<String> {
        self.backend.missing_pod_notes(namespace)
    }

    /// Stops every program that the source has started, as dropping it does.
    pub fn close(&self) {
        self.backend.close();
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.close();
    }
}
