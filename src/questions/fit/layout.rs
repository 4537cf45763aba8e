//! Yes or no, then the nodes; or for several workloads, a row for each.

use std::cmp::Reverse;

use crate::analysis::finding::FindingKind;
use crate::analysis::fit::{Fit, FitAnswer, Limit, NodeFit, Standing};
use crate::analysis::scheduler::{Reason, group_by_verdict, summarize};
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
            let nodes = count(answer.nodes.len(), "node");
            return format!("{workloads} placed in order on {nodes}");
        }
        let (label, size) = (answer.label(), sizes(&answer.requests, precise));
        format!("namespace {}, {label} asking for {size}", answer.namespace)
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
    let mark = if answer.estimate { "~" } else { "" };
    format!("{mark}{}", answer.replicas)
}

fn verdict(answer: &FitAnswer) -> String {
    let (word, wanted) = (if answer.fits { "yes" } else { "no" }, answer.wanted);
    let is_running = answer.standing == Standing::Running;
    let (more, total) = (if is_running { "more " } else { "" }, total(answer));
    let usable = answer.nodes.iter().filter(|it| it.is_usable()).count();
    let all_nodes = count(answer.nodes.len(), "node");
    let sentence = match (answer.is_daemon_set(), answer.replicas) {
        _ if answer.nodes.is_empty() => "there are no nodes".to_owned(),
        (true, _) if wanted == 0 && is_running => "every eligible node has its pod".to_owned(),
        (true, _) if wanted == 0 => "but no node is eligible, so it would make no pods".to_owned(),
        (_, 0) if answer.room > 0 => {
            "the nodes have room, but the API server would refuse it".to_owned()
        }
        (true, _) => {
            let eligible = count(wanted, &format!("{more}eligible node"));
            format!("it fits on {total} of {eligible}")
        }
        (false, 0) => format!("it fits on 0 of {all_nodes}"),
        (false, replicas) => {
            let noun = if replicas == 1 { "replica" } else { "replicas" };
            let wanted = (wanted > 1).then(|| format!(" ({wanted} wanted)"));
            let wanted = wanted.unwrap_or_default();
            format!("room for {total} {more}{noun}{wanted}, on {usable} of {all_nodes}")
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
    let free = (resources.iter()).map(|name| Column::new(&format!("{} free", short_title(name))));
    let columns = ["NODE", "FITS"].map(Column::new).into_iter().chain(free);
    let mut table = Table::new(columns.chain([Column::new("LIMIT")]));
    // A row that sums several nodes has no free figures.
    let cells = |name: String, replicas: String, free: Option<&Resources>, limit: String| {
        let free =
            (resources.iter()).map(|it| free.map_or(String::new(), |free| room(it, free.of(it))));
        let texts = [name, replicas].into_iter().chain(free).chain([limit]);
        Vec::from_iter(texts.map(Cell::from))
    };
    let row = |node: &NodeFit| {
        let (replicas, limit) = match node.is_usable() {
            true => (node.replicas.to_string(), limits(node, ", ")),
            false => (NONE.to_owned(), short_details(node)),
        };
        cells(node.name.clone(), replicas, Some(&node.free), limit)
    };
    let refusing = |nodes, limit| cells(count(nodes, "node"), NONE.into(), None, limit);
    if page.is_wide() || answer.nodes.len() <= MAX_NODES {
        answer.nodes.iter().for_each(|node| table.row(row(node)));
        return page.table(table);
    }

    let (mut usable, others): (Vec<_>, Vec<_>) = answer.nodes.iter().partition(|it| it.is_usable());
    usable.sort_by_key(|node| Reverse(node.replicas));
    let (shown, rest) = usable.split_at(usable.len().min(MAX_OF_EACH));
    shown.iter().for_each(|node| table.row(row(node)));
    if !rest.is_empty() {
        let replicas: usize = rest.iter().map(|node| node.replicas).sum();
        let nodes = count(rest.len(), "more node");
        table.row(cells(nodes, replicas.to_string(), None, String::new()));
    }
    let groups = group_by_verdict(others, |node| &node.verdict);
    let (shown, rest) = groups.split_at(groups.len().min(MAX_OF_EACH));
    for nodes in shown {
        table.row(match nodes[..] {
            [only] => row(only),
            _ => refusing(nodes.len(), summarize(&nodes[0].verdict)),
        });
    }
    if !rest.is_empty() {
        let nodes = rest.iter().map(Vec::len).sum();
        table.row(refusing(nodes, count(rest.len(), "other reason")));
    }
    page.table(table);
    page.remark("-o wide lists every node");
}

/// Leaves out what is free, which has columns of its own.
fn short_details(node: &NodeFit) -> String {
    let gap = |reason: &Reason| reason.shortfall().map(|it| (it.resource.clone(), it.gap()));
    match node.verdict.iter().map(gap).collect() {
        Some(gaps) => format!("short of {}", sizes(&gaps, need)),
        None => summarize(&node.verdict),
    }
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
        .windows(2)
        .all(|it| it[0].namespace == it[1].namespace);
    for answer in answers {
        let limit = answer.runs_out_first.as_ref();
        let size = |resource| amount_cell(resource, stated(answer.requests.of(resource)));
        table.row([
            match one_namespace {
                true => answer.label().into(),
                false => format!("{}/{}", answer.namespace, answer.label()).into(),
            },
            size(&ResourceName::Cpu),
            size(&ResourceName::Memory),
            answer.wanted.to_string().into(),
            total(answer).into(),
            Cell::from(if answer.fits { "yes" } else { "no" }).flagged_if(!answer.fits),
            limit.map_or("", Limit::as_str).into(),
        ]);
    }
    page.table(table);
}
