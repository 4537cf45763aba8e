//! From pod UIDs and container ids to the names that people know.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Serialize;

use super::{ContainerId, ContainerRun, Ids, ObjectKey, PastSubject, Pod, PodUid, Stay};

/// A pod or a container, as far as it is known. Every source of names gives these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub pod_uid: Option<PodUid>,
    pub container_id: Option<ContainerId>,
    pub namespace: Option<String>,
    pub pod: Option<String>,
    pub container: Option<String>,
}

impl Identity {
    pub fn of_pod(pod: &Pod) -> Self {
        Self {
            pod_uid: pod.uid_on_node(),
            namespace: Some(pod.metadata.namespace.clone()),
            pod: Some(pod.metadata.name.clone()),
            ..Self::default()
        }
    }

    pub fn of_container(pod: &Pod, name: &str, id: Option<ContainerId>) -> Self {
        Self {
            container_id: id,
            container: Some(name.to_owned()),
            ..Self::of_pod(pod)
        }
    }

    pub fn of_run(pod: &Pod, run: &ContainerRun) -> Self {
        Self::of_container(pod, &run.container, run.id.clone())
    }

    pub fn key(&self) -> Option<ObjectKey> {
        Some(ObjectKey {
            namespace: self.namespace.clone()?,
            name: self.pod.clone()?,
        })
    }

    pub fn ids(&self) -> Ids {
        Ids {
            pod: self.pod_uid.clone(),
            container: self.container_id.clone(),
        }
    }

    /// `namespace/name`, or else the UID.
    pub fn pod_label(&self) -> Option<String> {
        let key = self.key().map(|key| key.to_string());
        key.or_else(|| self.pod_uid.as_ref().map(ToString::to_string))
    }

    /// Its name, or else its short id.
    pub fn container_label(&self) -> Option<String> {
        let id = self.container_id.as_ref();
        (self.container.clone()).or_else(|| id.map(|id| id.short().to_owned()))
    }

    /// `container app of shop/cart-0`, or as much of that as is known.
    pub fn label(&self) -> Option<String> {
        let pod = self.pod_label().map(|pod| match self.pod {
            Some(_) => pod,
            None => format!("pod {pod}"),
        });
        match (self.container_label(), pod) {
            (Some(container), Some(pod)) => Some(format!("container {container} of {pod}")),
            (container, pod) => pod.or(container.map(|name| format!("container {name}"))),
        }
    }

    pub fn without_container(&self) -> Self {
        Self {
            container_id: None,
            container: None,
            ..self.clone()
        }
    }
}

impl From<Ids> for Identity {
    fn from(ids: Ids) -> Self {
        Self {
            pod_uid: ids.pod,
            container_id: ids.container,
            ..Self::default()
        }
    }
}

/// Collects names from log folders, the cluster and the past, and keeps those of the wanted ids.
#[derive(Clone, Debug, Default)]
pub struct Names {
    wanted: BTreeSet<Ids>,
    wanted_pods: HashSet<PodUid>,
    wanted_short_ids: HashSet<String>,
    pods: HashMap<PodUid, Identity>,
    by_short_id: HashMap<String, Vec<Identity>>,
    nodes: HashMap<PodUid, String>,
}

impl Names {
    pub fn wanting(wanted: impl IntoIterator<Item = Ids>) -> Self {
        let wanted: BTreeSet<Ids> = wanted.into_iter().filter(|ids| !ids.is_empty()).collect();
        let containers = wanted.iter().filter_map(|ids| ids.container.as_ref());
        Self {
            wanted_pods: wanted.iter().filter_map(|ids| ids.pod.clone()).collect(),
            wanted_short_ids: containers.map(|id| id.short().to_owned()).collect(),
            wanted,
            ..Self::default()
        }
    }

    /// A wanted pod's other containers are kept too. The first source to name something wins.
    pub fn learn(&mut self, seen: Identity) {
        let wanted_pod = (seen.pod_uid.as_ref()).filter(|uid| self.wanted_pods.contains(uid));
        if let Some(uid) = wanted_pod.filter(|_| seen.pod.is_some()) {
            let known = self.pods.entry(uid.clone());
            known.or_insert_with(|| seen.without_container());
        }
        if let Some(id) = &seen.container_id
            && (wanted_pod.is_some() || self.wanted_short_ids.contains(id.short()))
        {
            let short = id.short().to_owned();
            self.by_short_id.entry(short).or_default().push(seen);
        }
    }

    pub fn learn_pod(&mut self, pod: &Pod) {
        let identity = Identity::of_pod(pod);
        for status in pod.container_statuses() {
            let ended = [&status.state, &status.last_state]
                .into_iter()
                .filter_map(|state| Some(&state.terminated.as_ref()?.container_id));
            let ids = ended.chain([&status.container_id]);
            for id in ids.filter_map(|id| ContainerId::parse(id)) {
                self.learn(Identity::of_container(pod, &status.name, Some(id)));
            }
        }
        // A static pod answers to its mirror's UID as well as to its hash.
        self.learn(Identity {
            pod_uid: PodUid::parse(&pod.metadata.uid),
            ..identity.clone()
        });
        if let Some((uid, node)) = identity.pod_uid.clone().zip(pod.node())
            && self.wanted_pods.contains(&uid)
        {
            self.nodes.insert(uid, node.to_owned());
        }
        self.learn(identity);
    }

    /// Where the pod with these ids ran, if its own object was read.
    pub fn node(&self, ids: &Ids) -> Option<&str> {
        self.nodes.get(ids.pod.as_ref()?).map(String::as_str)
    }

    /// A stay knows every run of its containers, where the pod knows only the last two.
    pub fn learn_stay(&mut self, stay: &Stay) {
        self.learn_pod(&stay.pod);
        (stay.runs.iter()).for_each(|run| self.learn(Identity::of_run(&stay.pod, run)));
    }

    /// The pods to ask the past about.
    pub fn subject(&self) -> PastSubject {
        let containers = self.wanted.iter().filter_map(|ids| ids.container.clone());
        PastSubject::Ids {
            pods: self.wanted_pods.iter().cloned().collect(),
            containers: containers.collect(),
        }
    }

    /// The ids, with whatever has been learnt about them.
    pub fn identify(&self, ids: &Ids) -> Identity {
        let container = ids.container.as_ref().and_then(|id| self.container(id));
        let pod = ids.pod.as_ref().and_then(|uid| self.pods.get(uid));
        let known = container.or(pod).cloned().unwrap_or_default();
        Identity {
            pod_uid: ids.pod.clone().or(known.pod_uid),
            // Of an id and its shortened form, the longer sorts last.
            container_id: ids.container.clone().max(known.container_id),
            ..known
        }
    }

    /// A shortened id that fits two containers names neither.
    fn container(&self, id: &ContainerId) -> Option<&Identity> {
        let fits =
            |seen: &Identity, id| seen.container_id.as_ref().is_some_and(|it| it.matches(id));
        let alike = self.by_short_id.get(id.short())?;
        let mut fitting = alike.iter().filter(|seen| fits(seen, id));
        let first = fitting.next()?;
        let first_id = first.container_id.as_ref()?;
        fitting.all(|seen| fits(seen, first_id)).then_some(first)
    }

    /// Whether every wanted id has its name, so that no other source need be read.
    pub fn is_complete(&self) -> bool {
        self.wanted.iter().all(|ids| {
            let known = self.identify(ids);
            known.pod.is_some() && known.container.is_some() == ids.container.is_some()
        })
    }

    /// How many of the wanted ids have no pod name yet.
    pub fn unnamed(&self) -> usize {
        let is_unnamed = |ids: &&Ids| self.identify(ids).pod.is_none();
        self.wanted.iter().filter(is_unnamed).count()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::object;

    const UID: &str = "0a1b2c3d-1111-4222-8333-abcdefabcdef";
    const HASH: &str = "00112233445566778899aabbccddeeff";

    fn identify(pod: &str, container: &str) -> (Identity, bool) {
        let ids = Ids {
            pod: PodUid::parse(pod),
            container: ContainerId::parse(container),
        };
        let mut names = Names::wanting([ids.clone()]);
        let twin = format!("{}{}", "a".repeat(12), "0".repeat(52));
        names.learn_pod(&object(json!({
            "metadata": {"namespace": "kube-system", "name": "etcd-a", "uid": UID,
                "annotations": {"kubernetes.io/config.hash": HASH}},
            "status": {"containerStatuses": [
                {"name": "etcd", "containerID": format!("containerd://{}", "a".repeat(64)),
                 "lastState": {"terminated": {"containerID": format!("containerd://{}", "b".repeat(64))}}},
                {"name": "twin", "containerID": twin},
            ]},
        })));
        (names.identify(&ids), names.is_complete())
    }

    #[test]
    fn a_static_pod_is_found_by_its_hash_and_by_its_mirror() {
        for uid in [HASH, UID] {
            let (found, is_complete) = identify(uid, "");
            assert_eq!(found.key().unwrap().to_string(), "kube-system/etcd-a");
            assert_eq!((found.container, is_complete), (None, true));
        }
    }

    #[test]
    fn a_shortened_id_of_the_last_run_gives_everything() {
        let (found, _) = identify("", &"b".repeat(12));
        assert_eq!(found.container.as_deref(), Some("etcd"));
        assert_eq!(found.container_id, ContainerId::parse(&"b".repeat(64)));
        assert_eq!(found.pod_uid, PodUid::parse(HASH));
    }

    #[test]
    fn an_unknown_container_keeps_its_pod_and_is_not_guessed() {
        let (found, is_complete) = identify(HASH, &"c".repeat(64));
        assert_eq!(found.pod.as_deref(), Some("etcd-a"));
        assert_eq!((found.container, is_complete), (None, false));
    }

    #[test]
    fn a_shortened_id_that_fits_two_containers_names_neither() {
        assert_eq!(identify("", &"a".repeat(12)).0.container, None);
        assert_eq!(identify("", &"a".repeat(13)).0.container.unwrap(), "etcd");
    }
}
