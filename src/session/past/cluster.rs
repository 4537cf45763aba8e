//! What the cluster, or a dump of it, still remembers.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use crate::analysis::history::remains::{ClusterPast, is_relevant};
use crate::analysis::history::subject;
use crate::error::{ErrorKind, Result};
use crate::model::{
    Event, Field, Node, NodeChange, ObjectKey, Past, PastQuery, PastSubject, Pod, Stay,
};
use crate::session::{Reader, is_forbidden};
use crate::source::Query;

const MAX_NODES_BY_NAME: usize = 4;

/// Reads the events once, however many questions are asked.
#[derive(Default)]
pub struct EventCache {
    /// With the namespace that they were read from.
    events: Option<(Option<String>, Vec<Event>)>,
    /// What could not be read.
    pub notes: Vec<String>,
}

/// Every pod that a list held, even one that has left the subject, as an orphan has.
#[derive(Clone, Default)]
pub struct ListedPods(HashMap<ObjectKey, Listed>);

#[derive(Clone)]
struct Listed {
    uid: String,
    is_finished: bool,
}

impl EventCache {
    pub fn oldest_event(&self) -> Option<Timestamp> {
        let events = self.events.iter().flat_map(|(_, events)| events);
        events.filter_map(Event::last_seen).min()
    }

    /// There is no list if the pods could not be read.
    pub fn read(
        &mut self,
        source: Reader,
        query: &PastQuery,
        namespace: Option<&str>,
    ) -> Result<(Past, Option<ListedPods>)> {
        let wanted = Query::all().in_namespace(namespace);
        let wanted = match &query.subject {
            PastSubject::Node(node) => wanted.with(Field::NodeName, node),
            PastSubject::Pod { name, .. } => wanted.with(Field::Name, name),
            _ => wanted,
        };
        let about = query.subject.clone();
        let pods = source.fold(
            wanted,
            (Vec::new(), ListedPods::default()),
            move |(pods, listed), pod: Pod| {
                listed.add(&pod);
                pods.extend(subject::includes(&about, &pod).then_some(pod));
            },
        );
        self.read_events(source, namespace)?;
        let events = self.events.as_ref().map_or(&[][..], |(_, events)| events);
        let pods = match pods.wait() {
            Err(error) if error.kind == ErrorKind::NotFound && !events.is_empty() => {
                self.notes
                    .push(format!("{error}, so only events tell of them."));
                None
            }
            pods => Some(source.needs(namespace, pods)?),
        };
        let (now, (pods, listed)) = (source.now(), pods.unzip());
        let mut past = ClusterPast { pods, events, now }.past(query);
        let ended = past
            .stays
            .iter()
            .filter(|it| it.to.is_some() || it.pod.metadata.is_deleting());
        let mut names: BTreeSet<&str> = ended.filter_map(|stay| stay.pod.node()).collect();
        if let PastSubject::Node(node) = &query.subject {
            names.insert(node);
        }
        past.node_changes = nodes(source, &names)
            .iter()
            .map(|it| NodeChange::new(it, now))
            .collect();
        Ok((past, listed))
    }

    fn read_events(&mut self, source: Reader, namespace: Option<&str>) -> Result<()> {
        if (self.events.as_ref())
            .is_some_and(|(read, _)| read.is_none() || read.as_deref() == namespace)
        {
            return Ok(());
        }
        let read = |query: Query, keep: fn(&Event) -> bool| {
            source.fold(query, Vec::new(), move |events, event: Event| {
                events.extend(keep(&event).then_some(event));
            })
        };
        let of_pods = read(Query::all().in_namespace(namespace), |it| {
            it.involved_object.kind != "Node" && is_relevant(it)
        });
        let of_nodes = read(Query::all().with(Field::InvolvedKind, "Node"), is_relevant);
        let mut events = match of_pods.wait() {
            Ok(events) => events,
            Err(error) if error.kind == ErrorKind::NotFound => Vec::new(),
            Err(error) if is_forbidden(&error) => {
                self.notes
                    .push("this account may not read events, which name most causes.".to_owned());
                Vec::new()
            }
            Err(error) => return Err(error),
        };
        // Rights to one namespace do not reach these.
        events.extend(of_nodes.wait().unwrap_or_default());
        self.events = Some((namespace.map(str::to_owned), events));
        Ok(())
    }
}

impl ListedPods {
    fn add(&mut self, pod: &Pod) {
        let listed = Listed {
            uid: pod.metadata.uid.clone(),
            is_finished: pod.is_finished(),
        };
        self.0.insert(pod.metadata.key(), listed);
    }

    /// A history can have left a pod running that has gone, or have lost one that is still there.
    pub fn correct(&self, stay: &mut Stay, now: Timestamp) {
        let is_it = |pod: &&Listed| match stay.uid() {
            "" => stay.to.is_none(),
            uid => uid == pod.uid,
        };
        match self.0.get(&stay.key()).filter(is_it) {
            Some(pod) if pod.is_finished => stay.gone = false,
            Some(_) => (stay.to, stay.to_uncertain, stay.gone) = (None, false, false),
            None if stay.to.is_none() => {
                (stay.to, stay.to_uncertain, stay.gone) = (Some(now.max(stay.from)), true, true);
            }
            None => {}
        }
    }
}

/// A node's state only adds to the evidence, so those that cannot be read are done without.
fn nodes(source: Reader, names: &BTreeSet<&str>) -> Vec<Node> {
    let queries: Vec<Query> = match names.len() {
        ..=MAX_NODES_BY_NAME => names.iter().map(|name| Query::named(name)).collect(),
        _ => vec![Query::all()],
    };
    let readings: Vec<_> = queries
        .into_iter()
        .map(|it| source.list::<Node>(it))
        .collect();
    let nodes = readings
        .into_iter()
        .filter_map(|it| it.wait().ok())
        .flatten();
    nodes.filter(|node| names.contains(node.name())).collect()
}
