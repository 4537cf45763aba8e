//! Yes or no, then the nodes; or for several workloads, a row for each.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::analysis::finding::FindingKind;
use crate::analysis::fit::{Fit, FitAnswer, Limit, NodeFit, Standing};
use crate::analysis::scheduler::Reason;
use crate::model::text::count;
use crate::model::units::{need, precise, room, sizes};
use crate::model::{ResourceName, Resources};
use crate::render::cells::{amount_cell, short_title, stated};
use crate::render::{Cell, Column, CsvTable, Flow, Layout, NONE, Page, Table};

/// Past this many nodes, the rest are counted by their reason.
const MAX_NODES: usize = 16;
const MAX_OF_EACH: usize = 8;

impl Layout for Fit {
    const FINDING_KINDS: &[FindingKind] = &[FindingKind::FitNoRoom, FindingKind::FitRefused];

    const FINDING_FLOW: Flow = Flow::Prose;

    fn heading(&self) -> String {
        let answer = &self.deciding;
        if !self.workloads.is_empty() {
            let workloads = count(self.workloads.len(), "workload");
            return format!(
                "{workloads} placed in order on {}",
                count(answer.nodes.len(), "node")
            );
        }
        format!(
            "namespace {}, {} asking for {}",
            answer.namespace,
            answer.label,
            sizes(&answer.requests, precise)
        )
    }

    fn draw(&self, page: &mut Page) {
        if self.workloads.is_empty() {
            page.line(verdict(&self.deciding));
            draw_nodes(&self.deciding, page);
        } else {
            draw_workloads(&self.workloads, page);
        }
        if self.answers().iter().any(|answer| answer.estimate) {
            page.remark("~ is an estimate: the order in which pods are placed can change it");
        }
    }

    fn is_no(&self) -> bool {
        !self.deciding.fits
    }

    fn csv(&self) -> CsvTable {
        let rows: Vec<(&FitAnswer, &NodeFit)> = (self.answers().iter())
            .flat_map(|answer| answer.nodes.iter().map(move |node| (answer, node)))
            .collect();
        let mut columns = CsvTable::of(&rows)
            .text("workload", |(answer, _)| answer.workload.as_ref())
            .text("node", |(_, node)| Some(&node.name))
            .text("fits", |(_, node)| Some(node.fits))
            .text("replicas", |(_, node)| Some(node.replicas));
        for resource in [&ResourceName::Cpu, &ResourceName::Memory] {
            columns = columns.figure(resource, "free", |(_, node)| node.free.of(resource));
        }
        columns
            .text("limited_by", |(_, node)| Some(limits(node, "; ")))
            .text("reasons", |(_, node)| Some(node.reasons.join("; ")))
            .done()
    }
}

impl Fit {
    fn answers(&self) -> &[FitAnswer] {
        match &self.workloads[..] {
            [] => std::slice::from_ref(&self.deciding),
            several => several,
        }
    }
}

fn total(answer: &FitAnswer) -> String {
    format!(
        "{}{}",
        if answer.estimate { "~" } else { "" },
        answer.replicas
    )
}

fn verdict(answer: &FitAnswer) -> String {
    let (word, wanted) = (if answer.fits { "yes" } else { "no" }, answer.wanted);
    let more = if answer.standing == Standing::Running {
        " more"
    } else {
        ""
    };
    let fitting = answer
        .nodes
        .iter()
        .filter(|node| node.fits || node.replicas > 0)
        .count();
    let all_nodes = count(answer.nodes.len(), "node");
    let sentence = match (answer.is_daemon, answer.replicas) {
        _ if answer.nodes.is_empty() => "there are no nodes".to_owned(),
        (true, _) if wanted == 0 && more.is_empty() => {
            "but no node is eligible, so it would make no pods".to_owned()
        }
        (true, _) if wanted == 0 => "every eligible node has its pod".to_owned(),
        (_, 0) if answer.room > 0 => {
            "the nodes have room, but the API server would refuse it".to_owned()
        }
        (true, _) => format!(
            "it fits on {} of {}",
            total(answer),
            count(
                wanted,
                if more.is_empty() {
                    "eligible node"
                } else {
                    "more eligible node"
                }
            )
        ),
        (false, 0) => format!("it fits on 0 of {all_nodes}"),
        (false, replicas) => {
            let of_wanted = if wanted > 1 {
                format!(" ({wanted} wanted)")
            } else {
                String::new()
            };
            let noun = if replicas == 1 { "replica" } else { "replicas" };
            format!(
                "room for {}{more} {noun}{of_wanted}, on {fitting} of {all_nodes}",
                total(answer)
            )
        }
    };
    match (answer.runs_out_first.as_ref()).filter(|_| answer.replicas > 0) {
        Some(Limit::Rule(rule)) => format!("{word}: {sentence}; {rule} sets the limit"),
        Some(Limit::PodSlots) => format!("{word}: {sentence}; pod slots run out first"),
        Some(limit) => format!("{word}: {sentence}; {limit} runs out first"),
        None => format!("{word}: {sentence}"),
    }
}

fn limits(node: &NodeFit, separator: &str) -> String {
    let limits: Vec<&str> = node.limited_by.iter().map(Limit::as_str).collect();
    limits.join(separator)
}

fn draw_nodes(answer: &FitAnswer, page: &mut Page) {
    let Some(first) = answer.nodes.first() else {
        return;
    };
    let resources: Vec<&ResourceName> = (first.free.iter().map(|entry| &entry.name))
        .filter(|name| **name != ResourceName::Pods || page.is_wide())
        .collect();
    let free = resources
        .iter()
        .map(|name| Column::new(&format!("{} free", short_title(name))));
    let mut table = Table::new(
        (["NODE", "FITS"].map(Column::new).into_iter())
            .chain(free)
            .chain([Column::new("LIMIT")]),
    );
    let row = |node: &NodeFit| {
        let free = (resources.iter()).map(|name| Cell::from(room(name, node.free.of(name))));
        let (replicas, limit) = match node.replicas {
            0 if !node.fits => (NONE.to_owned(), short_details(node)),
            replicas => (replicas.to_string(), limits(node, ", ")),
        };
        let start = [Cell::from(node.name.as_str()), replicas.into()];
        start
            .into_iter()
            .chain(free)
            .chain([limit.into()])
            .collect::<Vec<_>>()
    };
    let sum_row = |name: String, replicas: String, limit: &str| {
        let blanks = resources.iter().map(|_| Cell::default());
        let start = [Cell::from(name), replicas.into()];
        start
            .into_iter()
            .chain(blanks)
            .chain([limit.into()])
            .collect::<Vec<_>>()
    };
    if page.is_wide() || answer.nodes.len() <= MAX_NODES {
        answer.nodes.iter().for_each(|node| table.row(row(node)));
        return page.table(table);
    }

    let (mut open, closed): (Vec<&NodeFit>, Vec<&NodeFit>) =
        (answer.nodes.iter()).partition(|node| node.fits || node.replicas > 0);
    open.sort_by_key(|node| Reverse(node.replicas));
    let (shown, rest) = open.split_at(open.len().min(MAX_OF_EACH));
    shown.iter().for_each(|node| table.row(row(node)));
    if !rest.is_empty() {
        let replicas: usize = rest.iter().map(|node| node.replicas).sum();
        table.row(sum_row(
            count(rest.len(), "more node"),
            replicas.to_string(),
            "",
        ));
    }
    let groups = by_reason(closed);
    let (shown, rest) = groups.split_at(groups.len().min(MAX_OF_EACH));
    for nodes in shown {
        table.row(match nodes[..] {
            [only] => row(only),
            _ => sum_row(count(nodes.len(), "node"), NONE.into(), &nodes[0].summary()),
        });
    }
    if !rest.is_empty() {
        let nodes = count(rest.iter().map(Vec::len).sum(), "node");
        table.row(sum_row(
            nodes,
            NONE.into(),
            &count(rest.len(), "other reason"),
        ));
    }
    page.table(table);
    page.remark("-o wide lists every node");
}

/// What is free has columns of its own.
fn short_details(node: &NodeFit) -> String {
    let gaps = node.verdict.iter().map(Reason::gap);
    let gaps: Option<Resources> = gaps
        .map(|gap| gap.map(|(name, gap)| (name.clone(), gap)))
        .collect();
    gaps.map_or_else(
        || node.summary(),
        |gaps| format!("short of {}", sizes(&gaps, need)),
    )
}

fn by_reason(nodes: Vec<&NodeFit>) -> Vec<Vec<&NodeFit>> {
    let mut groups: BTreeMap<String, Vec<&NodeFit>> = BTreeMap::new();
    for node in nodes {
        groups.entry(node.summary()).or_default().push(node);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|nodes| Reverse(nodes.len()));
    groups
}

fn draw_workloads(answers: &[FitAnswer], page: &mut Page) {
    let all = count(answers.len(), "workload");
    page.line(match answers.iter().filter(|answer| !answer.fits).count() {
        0 => format!("yes: all {all} fit"),
        1 => format!("no: 1 of {all} does not fit"),
        misfits => format!("no: {misfits} of {all} do not fit"),
    });
    let titles = [
        "WORKLOAD", "CPU req", "MEM req", "WANTED", "ROOM", "FITS", "LIMIT",
    ];
    let mut table = Table::new(titles.map(Column::new));
    let one_namespace = answers
        .iter()
        .all(|it| it.namespace == answers[0].namespace);
    for answer in answers {
        let size = |resource| amount_cell(resource, stated(answer.requests.of(resource)));
        table.row([
            match one_namespace {
                true => answer.label.as_str().into(),
                false => format!("{}/{}", answer.namespace, answer.label).into(),
            },
            size(&ResourceName::Cpu),
            size(&ResourceName::Memory),
            answer.wanted.to_string().into(),
            total(answer).into(),
            Cell::from(if answer.fits { "yes" } else { "no" }).flagged_if(!answer.fits),
            answer
                .runs_out_first
                .as_ref()
                .map_or("", Limit::as_str)
                .into(),
        ]);
    }
    page.table(table);
}
