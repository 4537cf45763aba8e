//! Whether the saved files plainly lack pods.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::store::Store;
use crate::input;
use crate::model::text::{count, join_some};
use crate::model::{Kind, Node, Pod};

/// Every cluster has these.
const STANDARD_NAMESPACES: [&str; 2] = ["default", "kube-system"];
/// `kubectl cluster-info dump` saves this many namespaces unless it is told otherwise.
const DEFAULT_DUMP_NAMESPACES: usize = 2;
const NAMES_SHOWN: usize = 5;

#[derive(Default)]
pub struct Gaps {
    /// Some list was taken across all namespaces.
    cluster_wide: bool,
    /// Namespaces that have pods, or a list that says they have none.
    listed: BTreeSet<String>,
    has_namespace_lists: bool,
    /// The namespaces that the paths of empty pod lists name.
    empty: BTreeSet<String>,
    /// Empty pod lists in a stream. Each may be that of any namespace.
    unplaced: usize,
    /// Pages of one list share a resource version.
    pages: BTreeMap<(Kind, String), Pages>,
    has_snapshot: bool,
    has_namespace_snapshot: bool,
    pub is_must_gather: bool,
    /// Whole sentences, which hold for every namespace.
    doubts: Vec<String>,
}

#[derive(Default)]
struct Pages {
    has_last: bool,
    least_total: usize,
}

#[derive(Default, serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListMetadata {
    pub self_link: String,
    resource_version: String,
    #[serde(rename = "continue")]
    continue_token: Option<String>,
    remaining_item_count: Option<usize>,
    pub kres_snapshot: Option<SnapshotHeader>,
}

/// What `kres snapshot` writes in its list's metadata, because the items cannot say it.
#[derive(Default, serde::Serialize, serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SnapshotHeader {
    pub time: Option<Timestamp>,
    pub server_version: Option<String>,
    /// The only namespace that was read.
    pub namespace: Option<String>,
    /// The kinds that were read, so that having none of a kind differs from not knowing.
    pub kinds: Vec<String>,
    pub missing_pod_notes: Vec<String>,
}

impl Gaps {
    /// The namespaces of pods that were saved together.
    pub fn saw_pods(&mut self, namespaces: BTreeSet<String>) {
        self.cluster_wide |= namespaces.len() > 1;
        self.listed.extend(namespaces);
    }

    pub fn saw_pod_list(&mut self, namespaces: BTreeSet<String>) {
        self.has_namespace_lists |= namespaces.len() == 1;
        self.saw_pods(namespaces);
    }

    /// A pod list that says what it was taken from: one namespace, or all.
    pub fn saw_scope(&mut self, namespace: Option<&str>) {
        self.cluster_wide |= namespace.is_none();
        self.saw_pod_list(namespace.map(str::to_owned).into_iter().collect());
    }

    /// A file whose only pod list is empty.
    pub fn saw_empty_file(&mut self, path: &str) {
        match namespace_in(path) {
            Some(namespace) => _ = self.empty.insert(namespace.to_owned()),
            None => self.unplaced += 1,
        }
    }

    pub fn saw_empty_lists(&mut self, lists: usize) {
        self.unplaced += lists;
    }

    pub fn saw_page(&mut self, kind: Kind, metadata: &ListMetadata, items: usize) {
        let pages = self
            .pages
            .entry((kind, metadata.resource_version.clone()))
            .or_default();
        pages.has_last |= metadata
            .continue_token
            .as_ref()
            .is_none_or(String::is_empty);
        if let Some(remaining) = metadata.remaining_item_count {
            pages.least_total = pages.least_total.max(items.saturating_add(remaining));
        }
    }

    pub fn saw_snapshot(&mut self, header: &SnapshotHeader) {
        self.saw_scope(header.namespace.as_deref());
        self.has_snapshot = true;
        self.has_namespace_snapshot |= header.namespace.is_some();
        self.doubts.extend_from_slice(&header.missing_pod_notes);
    }

    pub fn could_not_read(&mut self, what: &str) {
        self.doubts.push(too_low(what));
    }

    pub fn notes(&self, store: &Store, namespace: Option<&str>) -> Vec<String> {
        let gap = match namespace {
            _ if self.cluster_wide => None,
            Some(namespace) => (!self.covers(namespace))
                .then(|| format!("the saved files have no pod list for namespace {namespace}")),
            None => self.namespace_gap(store),
        };
        // A snapshot's lists are whole, even if a pod left between its reads.
        let gap = gap.or_else(|| match self.has_snapshot {
            true => None,
            false => measured_but_absent(store, namespace)
                .or_else(|| self.cluster_wide.then(|| only_node(store))?),
        });
        let mut notes: Vec<String> = self
            .missing_page(store)
            .iter()
            .chain(&gap)
            .map(|gap| too_low(gap))
            .collect();
        for doubt in &self.doubts {
            if !notes.contains(doubt) {
                notes.push(doubt.clone());
            }
        }
        notes
    }

    /// Whether the files are snapshots of other namespaces than this one.
    pub fn leaves_out(&self, namespace: &str) -> bool {
        self.has_namespace_snapshot && !self.cluster_wide && !self.covers(namespace)
    }

    fn covers(&self, namespace: &str) -> bool {
        self.listed.contains(namespace) || self.empty.contains(namespace)
    }

    fn namespace_gap(&self, store: &Store) -> Option<String> {
        let known = self.known_namespaces(store);
        let missing: Vec<&str> = known
            .iter()
            .copied()
            .filter(|namespace| !self.covers(namespace))
            .collect();
        let listed: Vec<&String> = self.listed.iter().collect();
        let lists = listed.len() + self.empty.difference(&self.listed).count() + self.unplaced;
        if listed.is_empty() {
            Some("the saved files hold no pods".to_owned())
        } else if lists <= DEFAULT_DUMP_NAMESPACES || self.has_namespace_snapshot {
            Some(format!(
                "the saved pods come only from {}",
                namespaces(&listed)
            ))
        } else if missing.len() > self.unplaced {
            Some(format!(
                "the saved files have no pod list for {}",
                namespaces(&missing)
            ))
        } else {
            self.is_must_gather
                .then(|| "a must-gather holds only the platform's own namespaces".to_owned())
        }
    }

    fn known_namespaces<'a>(&self, store: &'a Store) -> BTreeSet<&'a str> {
        let inhabited = Kind::ALL
            .iter()
            .flat_map(|kind| store.keys(*kind))
            .map(|(namespace, _)| namespace);
        let declared = store.keys(Kind::Namespace).map(|(_, name)| name);
        let standard = STANDARD_NAMESPACES
            .into_iter()
            .filter(|_| self.has_namespace_lists);
        inhabited
            .chain(declared)
            .chain(standard)
            .filter(|name| !name.is_empty())
            .collect()
    }

    fn missing_page(&self, store: &Store) -> Option<String> {
        let is_short =
            |kind: Kind, pages: &Pages| !pages.has_last || store.count(kind) < pages.least_total;
        let ((kind, _), _) = self.pages.iter().find(|((kind, _), pages)| {
            matches!(kind, Kind::Pod | Kind::Node) && is_short(*kind, pages)
        })?;
        Some(format!(
            "a list of {} was saved without all its pages",
            kind.plural()
        ))
    }
}

fn measured_but_absent(store: &Store, wanted: Option<&str>) -> Option<String> {
    let mut absent: Vec<String> = store
        .keys(Kind::PodMetrics)
        .filter(|(namespace, name)| {
            wanted.is_none_or(|wanted| wanted == *namespace)
                && !store.has(Kind::Pod, namespace, name)
        })
        .map(|(namespace, name)| format!("{namespace}/{name}"))
        .collect();
    absent.sort();
    let (number, some) = (count(absent.len(), "pod"), join_some(&absent, 2));
    (!absent.is_empty())
        .then(|| format!("the saved files lack {number} whose usage they hold ({some})"))
}

/// A list that was filtered by node. A DaemonSet would have put pods on the other nodes too.
fn only_node(store: &Store) -> Option<String> {
    let (mut only, mut has_daemon) = (None, false);
    for pod in store.objects::<Pod>() {
        let Some(node) = pod.node() else { continue };
        if only.get_or_insert_with(|| node.to_owned()) != node {
            return None;
        }
        has_daemon |= (pod.metadata.controller()).is_some_and(|owner| owner.kind == "DaemonSet");
    }
    let only = only.filter(|_| has_daemon)?;
    (store.objects::<Node>())
        .any(|node| node.name() != only && node.is_ready() == Some(true))
        .then(|| format!("the saved pods come only from node {only}"))
}

/// Dumps keep a namespace's pods in `NAME.json`, `NAME/pods.json` or `NAME/core/pods.yaml`, and
/// people in `pods-NAME.json` too.
fn namespace_in(path: &str) -> Option<&str> {
    let mut parts = input::unpacked_name(path).rsplit(['/', '\\']);
    let (stem, _) = parts.next()?.split_once('.')?;
    if stem == "pods" {
        let (folder, above) = (parts.next()?, parts.next());
        let is_group = folder == "core" && parts.next() == Some("namespaces");
        return if is_group { above } else { Some(folder) };
    }
    let bare = (stem.strip_prefix("pods")).or(stem.strip_suffix("pods"));
    Some(bare.unwrap_or(stem).trim_matches(['-', '_']))
}

fn namespaces(names: &[impl AsRef<str>]) -> String {
    let plural = if names.len() == 1 { "" } else { "s" };
    format!("namespace{plural} {}", join_some(names, NAMES_SHOWN))
}

fn too_low(reason: &str) -> String {
    format!("{reason}, so the sums may be too low.")
}
