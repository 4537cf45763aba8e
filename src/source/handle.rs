//! An open source, and the reads that a command can start on it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::access::lock;
use super::backend::Backend;
use super::files::SavedCluster;
use super::held::HeldList;
use super::live::Live;
use super::query::Query;
use super::reading::PendingRead;
use super::settings::SourceSettings;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Kind, Node, Object, Origin, Packed, ServerVersion, Version};

/// A recorder outlives an upgrade of its cluster.
const VERSION_LIFETIME: Duration = Duration::from_mins(10);

type DatedVersion = (Instant, Option<Version>);

#[derive(Clone)]
pub struct Source {
    pub(super) backend: Arc<dyn Backend>,
    held: Vec<Arc<HeldList>>,
    /// When the lists began to be held.
    held_at: Option<Timestamp>,
    /// Read when an object first needs it.
    version: Arc<Mutex<Option<DatedVersion>>>,
}

impl Source {
    pub fn open(settings: &SourceSettings) -> Result<Self> {
        let backend: Arc<dyn Backend> = match settings {
            SourceSettings::Live(live) => Arc::new(Live::open(live)?),
            SourceSettings::Files(paths) => Arc::new(SavedCluster::open(paths)?),
            SourceSettings::Demo(sample) => Arc::new(SavedCluster::sample(*sample)?),
        };
        Ok(Self::of(backend))
    }

    /// For a command that can do without a cluster. Where none is set up, it is `NotFound`.
    pub fn open_if_configured(settings: &SourceSettings) -> Result<Self> {
        let SourceSettings::Live(settings) = settings else {
            return Self::open(settings);
        };
        let backend = Arc::new(Live::open_if_configured(settings)?);
        Ok(Self::of(backend))
    }

    fn of(backend: Arc<dyn Backend>) -> Self {
        Self {
            backend,
            held: Vec::new(),
            held_at: None,
            version: Arc::default(),
        }
    }

    /// The same source with its clock stopped, and with each of these kinds listed only once in
    /// this namespace, or in all. Saved files are like that already.
    pub fn read_once(&self, namespace: Option<&str>, kinds: &[Kind]) -> Self {
        let hold = |kind: &Kind| Arc::new(HeldList::new(self.backend.clone(), *kind, namespace));
        let held = kinds.iter().filter(|_| self.is_live()).map(hold);
        Self {
            backend: self.backend.clone(),
            held: self.held.iter().cloned().chain(held).collect(),
            held_at: Some(self.now()),
            version: self.version.clone(),
        }
    }

    fn backend_for(&self, kind: Kind, query: &Query) -> Arc<dyn Backend> {
        match self.held.iter().find(|list| list.holds(kind, query)) {
            Some(list) => list.clone(),
            None => self.backend.clone(),
        }
    }

    /// Makes an object follow the rules of the server's version.
    pub(super) fn adapt(&self, object: &mut impl Object) {
        object.follow_server(|| {
            let mut known = lock(&self.version);
            known.take_if(|(read_at, _)| read_at.elapsed() > VERSION_LIFETIME);
            let read = || self.server_version().wait().ok().map(|it| it.version);
            known.get_or_insert_with(|| (Instant::now(), read())).1
        });
    }

    /// Adds each object to a total as it arrives, so that memory does not grow with the list.
    pub fn fold<T: Object, A: Clone + Send + 'static>(
        &self,
        query: Query,
        empty: A,
        add: impl FnMut(&mut A, T) + Send + 'static,
    ) -> PendingRead<A> {
        self.fold_and_finish(query, empty, add, |_, _| {})
    }

    fn fold_and_finish<T: Object, A: Clone + Send + 'static>(
        &self,
        query: Query,
        empty: A,
        mut add: impl FnMut(&mut A, T) + Send + 'static,
        finish: fn(&mut A, &dyn Backend),
    ) -> PendingRead<A> {
        let (backend, source) = (self.backend_for(T::KIND, &query), self.clone());
        let add = move |total: &mut A, mut object: T| {
            source.adapt(&mut object);
            add(total, object);
        };
        PendingRead::start(backend, query, empty, Box::new(add), finish)
    }

    /// The objects in the source's order, which for a cluster is the order that kubectl shows.
    pub fn list<T: Object>(&self, query: Query) -> PendingRead<Vec<T>> {
        let sort = |objects: &mut Vec<T>, backend: &dyn Backend| {
            if !backend.keeps_order() {
                objects.sort_by_cached_key(etcd_key);
            }
        };
        self.fold_and_finish(query, Vec::new(), Vec::push, sort)
    }

    /// Like [`Self::list`], for a list that may be too long to hold unpacked.
    pub fn packed_list<T: Object>(
        &self,
        query: Query,
        trim: fn(T) -> T,
    ) -> PendingRead<Vec<Packed<T>>> {
        let sort = |objects: &mut Vec<Packed<T>>, backend: &dyn Backend| {
            if !backend.keeps_order() {
                objects.sort_by_cached_key(|it| etcd_key(&it.unpack()));
            }
        };
        let add = move |all: &mut Vec<_>, object| all.push(Packed::of(&trim(object)));
        self.fold_and_finish(query, Vec::new(), add, sort)
    }

    pub fn origin(&self) -> Origin {
        self.backend.origin()
    }

    /// For saved files, the newest time in them.
    pub fn now(&self) -> Timestamp {
        self.held_at.unwrap_or_else(|| self.backend.now())
    }

    /// The version that the server states, or failing that the newest kubelet's.
    pub fn server_version(&self) -> PendingRead<ServerVersion> {
        let backend = self.backend.clone();
        PendingRead::spawn(backend.clone(), move |_| {
            let stated = backend.stated_version();
            let of_kubelets = || {
                let add = |newest: &mut Option<Version>, node: Node| {
                    *newest = Version::parse(&node.status.node_info.kubelet_version).max(*newest);
                };
                let reading =
                    PendingRead::start(backend, Query::all(), None, Box::new(add), |_, _| {});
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

    /// Whether the pods come from a snapshot that left out their emptyDir volumes.
    pub fn may_lack_empty_dirs(&self) -> bool {
        self.backend.may_lack_empty_dirs()
    }

    /// Whether this failure to list a kind shows that the cluster has no such objects.
    pub fn has_none(&self, kind: Kind, error: &Error) -> bool {
        kind.is_custom() && error.kind == ErrorKind::NotFound && self.is_live()
    }

    /// Stops every program that the source has started.
    pub fn close(&self) {
        self.backend.close();
    }
}

/// etcd orders by the bytes of `namespace/name`, so `a-b/x` comes before `a/x`.
fn etcd_key(object: &impl Object) -> String {
    object.meta().key().to_string()
}
