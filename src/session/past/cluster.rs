//! What the cluster, or a dump of it, still remembers.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::analysis::history::from_cluster::{self, is_relevant};
use crate::analysis::history::reconcile::ListedPods;
use crate::analysis::history::wanted_pods::WantedPods;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{
    Event, Field, Kind, Node, NodeChange, Packed, Past, PastQuery, PastSubject, Pod,
};
use crate::session::Reader;
use crate::source::Query;

const MAX_NODES_BY_NAME: usize = 4;
const NO_EVENTS: &str = "this account may not read events, which name most causes.";

/// Reads the events once, however many questions are asked.
#[derive(Default)]
pub struct EventCache {
    /// With the namespace that they were read from.
    events: Option<(Option<String>, Vec<Packed<Event>>)>,
    /// What could not be read. A question notes it only if its answer rests on the past.
    pub notes: Vec<String>,
}

impl EventCache {
    pub fn oldest_event(&self) -> Option<Timestamp> {
        let events = self.events.iter().flat_map(|(_, events)| events);
        events.filter_map(|it| it.unpack().last_seen()).min()
    }

    /// Fills `listed`, where a history is to be checked against it and the pods can be read.
    pub fn read(
        &mut self,
        source: Reader,
        query: &PastQuery,
        namespace: Option<&str>,
        listed: Option<ListedPods>,
    ) -> Result<(Past, Option<ListedPods>)> {
        let wanted = Query::all().in_namespace(namespace);
        let wanted = match &query.subject {
            PastSubject::Node(node) => wanted.with(Field::NodeName, node),
            PastSubject::Pod { name, .. } => wanted.with(Field::Name, name),
            _ => wanted,
        };
        let is_whole = matches!(query.subject, PastSubject::Changes(_));
        let mut choice = WantedPods::of(query);
        // Otherwise the events are read below, while the pods come in.
        if is_whole {
            self.read_events(source, namespace)?;
            let events = self.events.iter().flat_map(|(_, events)| events);
            events.for_each(|it| choice.keep_named(&it.unpack()));
        }
        let add =
            |(pods, listed, choice): &mut (Vec<Packed<Pod>>, Option<ListedPods>, WantedPods),
             pod: Pod| {
                listed.iter_mut().for_each(|it| it.add(&pod));
                pods.extend(
                    choice
                        .takes(&pod)
                        .then(|| Packed::of(&from_cluster::trimmed(pod))),
                );
            };
        let pods = source.fold(wanted, (Vec::new(), listed, choice), add);
        self.read_events(source, namespace)?;
        let events = self.events.as_ref().map_or(&[][..], |(_, events)| events);
        let pods = match pods.wait() {
            Err(error) if error.kind == ErrorKind::NotFound && !events.is_empty() => {
                let note = format!("{error}, so only events tell of them.");
                self.notes.push(note);
                source.unnoted(Kind::Pod, Err(error))
            }
            pods => Some(source.needs(namespace, pods)?),
        };
        let (now, (pods, listed)) = (source.now(), pods.map(|it| (it.0, it.1)).unzip());
        let pods = pods.map(|all| all.into_iter().map(|it| it.unpack()));
        let events = events.iter().map(Packed::unpack).collect();
        let mut past = from_cluster::past(pods, events, query, now);
        let ended =
            (past.stays.iter()).filter(|it| it.to.is_some() || it.pod.metadata.is_deleting());
        let mut names: BTreeSet<&str> = ended.filter_map(|stay| stay.pod.node()).collect();
        if let PastSubject::Node(node) = &query.subject {
            names.insert(node);
        }
        let nodes = match is_whole {
            true => all_nodes(source),
            false => nodes(source, &names),
        };
        past.node_changes = nodes.iter().map(|it| NodeChange::new(it, now)).collect();
        Ok((past, listed.flatten()))
    }

    fn read_events(&mut self, source: Reader, namespace: Option<&str>) -> Result<()> {
        if (self.events.as_ref())
            .is_some_and(|(read, _)| read.is_none() || read.as_deref() == namespace)
        {
            return Ok(());
        }
        let read = |query: Query, keep: fn(&Event) -> bool| {
            source.fold(query, Vec::new(), move |events, event: Event| {
                events.extend(keep(&event).then(|| Packed::of(&event)));
            })
        };
        let of_pods = read(Query::all().in_namespace(namespace), |it| {
            !it.involved_object.is(Kind::Node) && is_relevant(it)
        });
        let of_nodes = Query::all().with(Field::InvolvedKind, Kind::Node.name());
        let of_nodes = read(of_nodes, is_relevant);
        let of_pods = of_pods.wait();
        match &of_pods {
            Err(error) if !error.is_withheld() => return Err(error.clone()),
            Err(error) if error.kind == ErrorKind::Forbidden => {
                self.notes.push(NO_EVENTS.to_owned())
            }
            _ => {}
        }
        // Rights to one namespace do not reach the nodes' events.
        let both = [of_pods, of_nodes.wait()].map(|it| source.unnoted(Kind::Event, it));
        let events = both.into_iter().flatten().flatten().collect();
        self.events = Some((namespace.map(str::to_owned), events));
        Ok(())
    }
}

/// A node's state only adds to the evidence, so those that cannot be read are done without.
fn nodes(source: Reader, names: &BTreeSet<&str>) -> Vec<Node> {
    let queries: Vec<Query> = match names.len() {
        ..=MAX_NODES_BY_NAME => names.iter().map(|name| Query::named(name)).collect(),
        _ => vec![Query::all()],
    };
    let reads = Vec::from_iter(queries.into_iter().map(|it| source.list::<Node>(it)));
    let nodes = (reads.into_iter())
        .flat_map(|it| source.unnoted(Kind::Node, it.wait()))
        .flatten();
    nodes.filter(|node| names.contains(node.name())).collect()
}

fn all_nodes(source: Reader) -> Vec<Node> {
    let note = |error: &Error| format!("changes to nodes may be missing: {error}");
    let nodes = source.list::<Node>(Query::all()).wait();
    source
        .best_effort(Kind::Node, nodes, note)
        .unwrap_or_default()
}
