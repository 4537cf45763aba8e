//! What a place shows: a report, as rows that all have one shape.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::SignedDuration;

use super::held::Among;
use super::mirror::Mirror;
use super::place::{Ask, Gauge, NodeGroupKey, Place, Row};
use super::state::{Level, State};
use super::status::{pending_reason, status};
use crate::analysis::finding::Finding;
use crate::analysis::listing::{PerResource, SortKey};
use crate::analysis::nodes::{Figures, Slots, Total};
use crate::analysis::note::Note;
use crate::analysis::pods::PodRow;
use crate::analysis::report::Report;
use crate::model::ResourceName::{self, Cpu, Memory};
use crate::model::text::{count, join_some};
use crate::model::{LabelTest, Requirement, Selector, units};
use crate::render::{Layout, NONE, TOTAL};

pub const RESOURCES: [ResourceName; 2] = [Cpu, Memory];

#[derive(Default)]
pub struct Content {
    /// What follows the source in the header line.
    pub heading: String,
    /// Of the first column and the last.
    pub titles: [&'static str; 2],
    pub remark_title: &'static str,
    /// Whether a gauge's `whole` is a size of its own, so that a share of it means something.
    pub has_shares: bool,
    pub total: Option<Row>,
    pub rows: Vec<Row>,
    /// How many rows the filter hides.
    pub hidden: usize,
    pub findings: Vec<Finding>,
    pub notes: Vec<Note>,
}

impl Content {
    pub fn new(mirror: &Mirror, state: &State) -> Self {
        let level = match state.level.place {
            Place::Findings => state.table(),
            _ => &state.level,
        };
        let (selector, text) = narrowed(state, level);
        let mut content = match &level.place {
            Place::Nodes(group) => nodes(mirror, group.as_ref(), selector, state.sort),
            Place::Groups(label) => groups(mirror, label, &selector, state.sort),
            Place::Labels => labels(mirror, &selector),
            Place::Pods(Among::Pending) => pending(mirror, state.sort),
            Place::Pods(among) => pods(mirror, among, state.sort),
            Place::Answer(_) | Place::Findings | Place::Help => Self::default(),
        };
        let all = content.rows.len();
        (content.rows).retain(|row| row.name.to_lowercase().contains(&text));
        content.hidden = all - content.rows.len();
        if state.level.place.is_text() {
            content.rows.clear();
        }
        content
    }

    fn of<Body: Layout>(
        report: Report<Body>,
        titles: [&'static str; 2],
        mut rows: Vec<Row>,
    ) -> Self {
        let flagged: HashSet<&str> = (report.findings.iter())
            .map(|finding| finding.subject.as_str())
            .collect();
        for row in &mut rows {
            row.is_flagged |= flagged.contains(row.name.as_str());
        }
        Self {
            heading: report.body.heading(),
            titles,
            rows,
            findings: report.findings,
            notes: report.notes,
            ..Self::default()
        }
    }

    fn with_total(mut self, total: Row, mirror: &Mirror) -> Self {
        self.heading += &format!(", {} Pending", mirror.pods.tally().unscheduled);
        Self {
            has_shares: true,
            remark_title: "STATE",
            total: Some(total),
            ..self
        }
    }
}

/// The nodes to show, and the text that a name must hold. No name has a `=`, so that is a selector.
fn narrowed(state: &State, level: &Level) -> (Selector, String) {
    let mut selector = state.selector.clone().unwrap_or_default();
    let takes_labels = matches!(level.place, Place::Nodes(_) | Place::Groups(_));
    match level.filter.parse::<Selector>() {
        Ok(typed) if takes_labels && level.filter.contains('=') => {
            selector.0.extend(typed.0);
            (selector, String::new())
        }
        _ => (selector, level.filter.to_lowercase()),
    }
}

fn nodes(
    mirror: &Mirror,
    group: Option<&NodeGroupKey>,
    mut selector: Selector,
    sort: Option<SortKey>,
) -> Content {
    selector.0.extend(group.map(|group| Requirement {
        key: group.label.clone(),
        test: match &group.value {
            Some(value) => LabelTest::In(vec![value.clone()]),
            None => LabelTest::DoesNotExist,
        },
    }));
    let report = mirror.node_report(&selector, sort);
    let rows = report.body.nodes.iter().map(|node| {
        let opens = Place::Pods(Among::Node(node.name.clone()));
        let states = [
            (node.ready == Some(false), "NotReady"),
            (node.cordoned, "cordoned"),
        ];
        let states = Vec::from_iter(
            states
                .into_iter()
                .filter_map(|(is, word)| is.then_some(word)),
        );
        Row {
            remark: states.join(","),
            ..sized_row(&node.name, opens, &node.figures, node.pod_slots, false)
        }
    });
    let (rows, total) = (
        rows.collect(),
        total_row(TOTAL, Place::Nodes(None), &report.body.total),
    );
    let mut content = Content::of(report, ["NODE", "PODS"], rows);
    if let Some(NodeGroupKey { label, value }) = group {
        content.heading += &match value {
            Some(value) => format!(" with {label}={value}"),
            None => format!(" without {label}"),
        };
    }
    content.with_total(total, mirror)
}

fn groups(mirror: &Mirror, label: &str, selector: &Selector, sort: Option<SortKey>) -> Content {
    let report = mirror.group_report(label, selector, sort);
    let subjects: HashSet<_> = report.findings.iter().map(|it| &it.subject).collect();
    let flagged: HashSet<_> = (mirror.nodes.iter())
        .filter(|node| subjects.contains(&node.metadata.name))
        .map(|node| node.metadata.labels.get(label))
        .collect();
    let mut down: HashMap<_, usize> = HashMap::new();
    for node in mirror
        .nodes
        .iter()
        .filter(|it| it.is_ready() == Some(false) && selector.matches(&it.metadata.labels))
    {
        *down.entry(node.metadata.labels.get(label)).or_default() += 1;
    }
    let counted = |name: &str, opens, total: &Total| Row {
        last: total.node_count.to_string(),
        ..total_row(name, opens, total)
    };
    let rows = report.body.groups.iter().map(|group| {
        let opens = Place::Nodes(Some(NodeGroupKey {
            label: label.to_owned(),
            value: group.name.clone(),
        }));
        Row {
            is_flagged: flagged.contains(&group.name.as_ref()),
            remark: down
                .get(&group.name.as_ref())
                .map(|it| format!("{it} NotReady"))
                .unwrap_or_default(),
            ..counted(group.shown_name(), opens, &group.total)
        }
    });
    let (rows, total) = (
        rows.collect(),
        counted(TOTAL, Place::Nodes(None), &report.body.total),
    );
    Content::of(report, ["GROUP", "NODES"], rows).with_total(total, mirror)
}

fn total_row(name: &str, opens: Place, total: &Total) -> Row {
    let is_partial = total.unsampled_nodes > 0;
    sized_row(name, opens, &total.figures, total.pod_slots, is_partial)
}

fn sized_row(
    name: &str,
    opens: Place,
    figures: &PerResource<Figures>,
    slots: Slots,
    is_partial: bool,
) -> Row {
    let gauges = [figures.cpu, figures.memory].map(|figures| Gauge {
        requests: figures.own.requests,
        used: figures.own.used,
        whole: figures.allocatable,
        is_partial,
    });
    let [cpu, memory] = RESOURCES.map(|resource| {
        let figures = figures.of(&resource);
        let free = units::room(&resource, figures.free);
        let size = units::amount(&resource, figures.allocatable);
        format!("{free} of {size} {resource}")
    });
    Row {
        name: name.to_owned(),
        opens,
        is_flagged: false,
        gauges: Some(gauges),
        last: slots.used.to_string(),
        remark: String::new(),
        detail: format!("{name} has {cpu} and {memory} unrequested"),
    }
}

/// The labels that split the nodes into a few groups come first.
fn labels(mirror: &Mirror, selector: &Selector) -> Content {
    let mut labels: BTreeMap<&String, BTreeSet<&String>> = BTreeMap::new();
    let selected = (mirror.nodes.iter()).filter(|node| selector.matches(&node.metadata.labels));
    for (key, value) in selected.flat_map(|node| &node.metadata.labels) {
        labels.entry(key).or_default().insert(value);
    }
    let mut labels = Vec::from_iter(labels);
    labels.sort_by_key(|(_, values)| (values.len() == 1, values.len()));
    let row = |name: &str, opens, last, detail| Row {
        name: name.to_owned(),
        opens,
        is_flagged: false,
        gauges: None,
        last,
        remark: String::new(),
        detail,
    };
    let rows = labels.into_iter().map(|(key, values)| {
        let (opens, values) = (Place::Groups(key.clone()), Vec::from_iter(values));
        row(key, opens, values.len().to_string(), join_some(&values, 4))
    });
    let (none, blank) = (Place::Nodes(None), String::new);
    Content {
        heading: "choose a label to group the nodes by".to_owned(),
        titles: ["LABEL", "VALUES"],
        rows: rows
            .chain([row("(no grouping)", none, blank(), blank())])
            .collect(),
        ..Content::default()
    }
}

/// A pod has no size of its own, so a full bar is the largest figure in its column.
fn pods(mirror: &Mirror, among: &Among, sort: Option<SortKey>) -> Content {
    let report = mirror.pod_report(among, sort, mirror.now());
    let down = mirror
        .nodes
        .iter()
        .filter(|it| it.is_ready() == Some(false));
    let down = HashSet::<_>::from_iter(down.map(|it| it.name()));
    let mut statuses: HashMap<_, _> = (mirror.pods.among(among).into_iter())
        .map(|pod| {
            (
                pod.metadata.key(),
                status(pod, down.contains(&*pod.spec.node_name)),
            )
        })
        .collect();
    let largest = PerResource::new(&BTreeSet::new(), |resource| {
        let figures = report
            .body
            .pods
            .iter()
            .map(|pod| pod.figures.of(resource).own);
        figures.fold(0, |most, it| {
            it.requests.max(it.used.unwrap_or(0)).max(most)
        })
    });
    let rows = report.body.pods.iter().map(|pod| Row {
        name: pod.key.to_string(),
        opens: Place::Answer(Ask::Why(pod.key.clone())),
        is_flagged: false,
        gauges: Some(RESOURCES.map(|resource| Gauge {
            requests: pod.figures.of(&resource).own.requests,
            used: pod.figures.of(&resource).own.used,
            whole: largest.of(&resource),
            is_partial: false,
        })),
        last: statuses.remove(&pod.key).unwrap_or_default(),
        remark: String::new(),
        detail: pod_detail(pod, among),
    });
    let rows = rows.collect();
    Content::of(report, ["POD", "STATUS"], rows)
}

/// A pod with no node uses nothing, so its reason has the room of the bars.
fn pending(mirror: &Mirror, sort: Option<SortKey>) -> Content {
    let mut report = mirror.pod_report(&Among::Pending, sort, mirror.now());
    report.findings.clear();
    let pods = mirror.pods.among(&Among::Pending).into_iter();
    let pods = HashMap::<_, _>::from_iter(pods.map(|pod| (pod.metadata.key(), pod)));
    let rows = report.body.pods.iter().map(|pod| {
        let [cpu, memory] = RESOURCES.map(|it| {
            format!(
                "{} {it}",
                units::amount(&it, pod.figures.of(&it).own.requests)
            )
        });
        Row {
            name: pod.key.to_string(),
            opens: Place::Answer(Ask::Why(pod.key.clone())),
            is_flagged: false,
            gauges: None,
            last: pod.age_seconds.map_or(NONE.to_owned(), |it| {
                units::span(SignedDuration::from_secs(it))
            }),
            remark: pods
                .get(&pod.key)
                .map(|it| pending_reason(it))
                .unwrap_or_default(),
            detail: format!("{} requests {cpu} and {memory}", pod.key),
        }
    });
    let rows = rows.collect();
    let mut content = Content::of(report, ["POD", "AGE"], rows);
    content.heading += " Pending with no node";
    Content {
        remark_title: "THE SCHEDULER SAYS",
        ..content
    }
}

fn pod_detail(pod: &PodRow, among: &Among) -> String {
    let node = pod.node.as_ref().filter(|_| *among == Among::All);
    let place = node.map(|node| format!(" on {node}")).unwrap_or_default();
    let restarts = count(pod.restarts.max(0) as usize, "restart");
    format!("{}{place}, {:?}, {restarts}", pod.key, pod.qos_class)
}
