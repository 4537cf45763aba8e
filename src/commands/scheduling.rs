//! Reads what the scheduler's filters need, for `fit` and `why` alike.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use super::suggest_namespace;

use crate::analysis::scheduler::{Cluster, Occupancy, Storage};
use crate::error::Result;
use crate::model::{Namespace, Node, Object, ObjectMeta, Pod};

use crate::source::{Query, Reading, Source};

/// Reads the nodes and every active pod. `also` folds the same pods into a total of its own, so
/// that a command reads them once. Follow it with [`complete`].
pub(super) fn read<A: Clone + Send + 'static>(
    source: &Source,
    empty: A,
    mut also: impl FnMut(&mut A, Pod) + Send + 'static,
) -> Result<(Cluster, A)> {
    let nodes = source.list::<Node>(Query::all());
    let pods = source.fold(
        Query::active_pods(),
        (Occupancy::default(), empty),
        move |(occupancy, total), pod: Pod| {
            occupancy.add(&pod);
            also(total, pod);
        },
    );
    let server = source.server_version();
    let explain = |error| suggest_namespace(error, source);
    let nodes = nodes.wait().map_err(explain)?;
    let (occupancy, total) = pods.wait().map_err(explain)?;
    let mut cluster = Cluster::new(nodes, occupancy);
    if let Ok(server) = server.wait_briefly() {
        cluster.version = server.version;
    }
    Ok((cluster, total))
}

/// Reads storage and namespaces, if judging these pods needs them. What cannot be read is left
/// out, and an attempt then names it as not judged.
pub(super) fn complete(source: &Source, cluster: &mut Cluster, pods: &[&Pod]) {
    let namespaces = (pods.iter().any(|pod| cluster.needs_namespaces(pod)))
        .then(|| source.list::<Namespace>(Query::all()));
    cluster.storage = read_storage(source, pods);
    if let Some(Ok(namespaces)) = namespaces.map(Reading::wait) {
        let labels = |Namespace { metadata }| (metadata.name, metadata.labels);
        cluster.namespaces = Some(namespaces.into_iter().map(labels).collect());
    }
}

pub(super) fn read_storage(source: &Source, pods: &[&Pod]) -> Storage {
    let with_claims: BTreeSet<&str> = (pods.iter())
        .filter(|pod| (pod.spec.volumes.iter()).any(|volume| !volume.is_inline_disk()))
        .map(|pod| pod.metadata.namespace.as_str())
        .collect();
    let Some(first) = with_claims.first() else {
        return Storage::default();
    };
    let only = (with_claims.len() == 1).then_some(*first);
    let name = |meta: &ObjectMeta| meta.name.clone();
    let claims = index(source, Query::all().in_namespace(only), ObjectMeta::key);
    let volumes = index(source, Query::all(), name);
    let classes = index(source, Query::all(), name);
    Storage {
        claims: claims.wait().ok(),
        volumes: volumes.wait().ok(),
        classes: classes.wait().ok(),
        planned: HashMap::new(),
    }
}

fn index<T: Object, Key: Eq + Hash + Clone + Send + 'static>(
    source: &Source,
    query: Query,
    key: fn(&ObjectMeta) -> Key,
) -> Reading<HashMap<Key, T>> {
    source.fold(query, HashMap::new(), move |all, object: T| {
        all.insert(key(object.meta()), object);
    })
}
