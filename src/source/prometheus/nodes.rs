//! The state of nodes over time, which tells a lost or drained node from a deleted pod.

use std::collections::{BTreeMap, BTreeSet};

use super::answer::Series;
use super::promql::{any_of, quoted};
use super::scope::{Filter, Label, MetricScope};
use super::scrapes::Scrapes;
use crate::error::Result;
use crate::model::{Condition, Node, NodeChange, ResourceName, Taint};

const ALLOCATABLE: &str = "kube_node_status_allocatable";
const CREATED: &str = "kube_node_created";
const CONDITION: &str = "kube_node_status_condition";

/// Of these nodes, or of all. Of the taints it reads only those with these keys.
pub fn changes(
    scope: &MetricScope,
    nodes: Option<&BTreeSet<&str>>,
    taint_keys: &[&str],
    scrapes: &Scrapes,
) -> Result<Vec<NodeChange>> {
    if nodes.is_some_and(BTreeSet::is_empty) {
        return Ok(Vec::new());
    }
    let (grid, by) = (scrapes.grid, scope.by(&[Label::Node]));
    let named = |nodes: &BTreeSet<&str>| {
        Filter::default().matches(Label::Node, &any_of(nodes.iter().copied()))
    };
    let filter = nodes.map(named).unwrap_or_default();
    let holding = |metric, matchers: &[&str]| {
        let filter = (matchers.iter()).fold(filter.clone(), |filter, it| filter.and(it));
        let value = scope.over("last_over_time", metric, &filter, grid.step);
        format!("max by ({by},condition,status,key,value,effect) ({value} == 1)")
    };
    let keys = format!("key=~{}", quoted(&any_of(taint_keys.iter().copied())));
    let is_ready = r#"condition="Ready""#;
    let seen = scope.over(
        "count_over_time",
        CONDITION,
        &filter.and(is_ready),
        grid.step,
    );
    let sizes = filter.and(r#"resource=~"cpu|memory""#);
    // Only unhealthy states are queried, which keeps the answers small.
    let [troubles @ .., sizes, lasts, creations] = &scope.prometheus.query_all([
        grid.each_step(holding(CONDITION, &[is_ready, r#"status!="true""#])),
        grid.each_step(holding(CONDITION, &[r#"condition!="Ready",status="true""#])),
        grid.each_step(holding("kube_node_spec_unschedulable", &[])),
        grid.each_step(holding("kube_node_spec_taint", &[&keys])),
        scope.latest(ALLOCATABLE, &sizes, &format!("{by},resource")),
        grid.last(&format!("max by ({by}) ({seen})")),
        scope.latest(CREATED, &filter, &by),
    ])?;
    if nodes.is_none() {
        scope.note_missing(
            &scope.missing(&[CONDITION, CREATED])?,
            "changes to nodes may be missing",
        );
    }
    let [troubles, sizes, lasts, creations] = [
        by_node(scope, troubles.iter().flatten()),
        by_node(scope, sizes),
        by_node(scope, lasts),
        by_node(scope, creations),
    ];
    let known = [&troubles, &sizes, &lasts]
        .into_iter()
        .flat_map(|it| it.keys().copied());
    let known = known.filter(|it| !it.is_empty() && nodes.is_none_or(|nodes| nodes.contains(it)));
    let mut changes = Vec::new();
    for node in BTreeSet::from_iter(known) {
        let size = |series: &&Series| {
            let resource = ResourceName::from(series.label("resource"));
            let amount = super::usage::amount(&resource, series.value()?);
            Some((resource, amount))
        };
        let [last, created] =
            [&lasts, &creations].map(|all| Some(all.get(node)?[0].value()? as i64));
        let healthy = NodeChange {
            node: node.to_owned(),
            allocatable: sizes
                .get(node)
                .into_iter()
                .flatten()
                .filter_map(size)
                .collect(),
            created: created.map(|it| grid.time(it)),
            is_sampled: true,
            ..NodeChange::new(&Node::default(), grid.time(grid.start))
        };
        let troubles = troubles.get(node).map_or(&[][..], Vec::as_slice);
        changes.extend(of_node(&healthy, troubles, last, scrapes));
    }
    Ok(changes)
}

fn by_node<'a>(
    scope: &MetricScope,
    all: impl IntoIterator<Item = &'a Series>,
) -> BTreeMap<&'a str, Vec<&'a Series>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for series in all {
        groups
            .entry(scope.get(series, Label::Node))
            .or_default()
            .push(series);
    }
    groups
}

/// `last` is the last step at which the node was there. Its troubles end then, but it did not recover.
fn of_node(
    healthy: &NodeChange,
    troubles: &[&Series],
    last: Option<i64>,
    scrapes: &Scrapes,
) -> Vec<NodeChange> {
    let mut states: BTreeMap<i64, Vec<usize>> =
        scrapes.steps.iter().map(|&it| (it, Vec::new())).collect();
    for (at, series) in troubles.iter().enumerate() {
        for &(second, _) in &series.points {
            states.entry(second).or_default().push(at);
        }
    }
    let mut states = Vec::from_iter(states);
    states.retain(|(second, _)| last.is_none_or(|last| *second <= last));
    states.dedup_by(|later, earlier| later.1 == earlier.1);
    let mut changes: Vec<NodeChange> = Vec::new();
    for (second, holding) in states {
        let mut state = NodeChange {
            time: scrapes.grid.time(second),
            ..healthy.clone()
        };
        for at in holding {
            add_trouble(&mut state, troubles[at], changes.last());
        }
        if state.conditions.iter().all(|it| it.kind != "Ready") {
            add_condition(&mut state, "Ready", "True");
        }
        changes.push(state);
    }
    let end = last.and_then(|last| Some(scrapes.end(last)?.0.max(last + scrapes.resolution)));
    let gone = end.zip(changes.last()).map(|(second, state)| NodeChange {
        time: scrapes.grid.time(second),
        gone: true,
        ..state.clone()
    });
    changes.extend(gone);
    changes
}

fn add_trouble(state: &mut NodeChange, series: &Series, before: Option<&NodeChange>) {
    match (
        series.label("condition"),
        series.label("status"),
        series.label("key"),
    ) {
        ("", _, "") => state.cordoned = true,
        ("", _, key) => {
            let earlier = before.and_then(|it| it.taints.iter().find(|it| it.key == key));
            state.taints.push(Taint {
                key: key.to_owned(),
                value: series.label("value").to_owned(),
                effect: series.label("effect").to_owned(),
                time_added: earlier.map_or(state.time.into(), |it| it.time_added),
            });
        }
        (kind, "true", _) => add_condition(state, kind, "True"),
        (kind, "false", _) => add_condition(state, kind, "False"),
        (kind, _, _) => add_condition(state, kind, "Unknown"),
    }
}

fn add_condition(state: &mut NodeChange, kind: &str, status: &str) {
    state.conditions.push(Condition {
        kind: kind.to_owned(),
        status: status.to_owned(),
        last_transition_time: state.time.into(),
        ..Condition::default()
    });
}
