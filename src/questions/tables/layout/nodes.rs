//! The node table, and its totals by label.

use crate::analysis::finding::FindingKind::{self, *};
use crate::analysis::listing::PerResource;
use crate::analysis::nodes::groups::{NodeGroup, NodeGroups, Room};
use crate::analysis::nodes::{Figures, NodeRow, Nodes, Slots, Total};
use crate::model::Amount;
use crate::model::ResourceName::{self, Cpu, Memory, Pods};
use crate::model::sampled::Window;
use crate::model::text::count;
use crate::model::units::{self, Share};
use crate::render::cells::{
    AT_LEAST, UNLIMITED_LEGEND, amount_cell, has_usage, marked_cell, peak_heading, resource_title,
    stated, used_title,
};
use crate::render::{Cell, Column, CsvColumns, CsvTable, Layout, NONE, Page, TOTAL, TableColumns};

impl Layout for Nodes {
    const FINDING_KINDS: &[FindingKind] = &[
        NodeRequestsHigh,
        NodeUsageHigh,
        NodePodSlots,
        NodeNotReady,
        NodeCordoned,
        NodePressure,
        PodsUnscheduled,
        NodeOutsidePods,
    ];

    fn heading(&self) -> String {
        count(self.total.node_count, "node") + &peak_heading(self.peak)
    }

    fn draw(&self, page: &mut Page) {
        let total = page.is_wide().then(|| Line::of_total(TOTAL, &self.total));
        let lines: Vec<Line> = self.nodes.iter().map(Line::of_node).chain(total).collect();
        let marked = |line: &Line, text: &str| {
            let mut kinds = [NodeNotReady, NodeCordoned, NodePressure].into_iter();
            Cell::from(text).flagged_if(kinds.any(|kind| line.is_flagged(page, kind, None)))
        };
        let mut table = TableColumns::of(&lines);
        table.add(Column::new("NODE"), |line| marked(line, line.name));
        add_figures(&mut table, &self.total, self.peak, page);
        if page.is_wide() {
            table.add(Column::new("STATE"), |line| {
                marked(line, &line.node.map(state).unwrap_or_default())
            });
        }
        page.table(table.done());
        if page.is_wide() {
            legend(&self.total, page);
        }
    }

    fn csv(&self) -> CsvTable {
        let columns = CsvTable::of(&self.nodes).text("name", |node| Some(&node.name));
        let columns = figure_fields(columns, &self.total, Line::of_node);
        columns.text("state", |node| Some(state(node))).done()
    }
}

impl Layout for NodeGroups {
    /// All but the last, for which no pod's usage is read.
    const FINDING_KINDS: &[FindingKind] = Nodes::FINDING_KINDS.split_last().unwrap().1;

    fn heading(&self) -> String {
        let (nodes, label) = (count(self.total.node_count, "node"), &self.label);
        let groups = count(self.groups.len() + self.omitted, "group");
        format!("{nodes} in {groups} by {label}{}", peak_heading(self.peak))
    }

    fn draw(&self, page: &mut Page) {
        let total = page.is_wide().then(|| Line::of_total(TOTAL, &self.total));
        let lines: Vec<Line> = self
            .groups
            .iter()
            .map(Line::of_group)
            .chain(total)
            .collect();
        let mut table = TableColumns::of(&lines);
        table.add(Column::new("GROUP"), |line| line.name);
        table.add(Column::new("NODES"), |line| line.nodes.to_string());
        add_figures(&mut table, &self.total, self.peak, page);
        let titles = [
            Column::new("most cpu").under("LARGEST POD THAT FITS"),
            Column::new("most memory"),
        ];
        for (at, title) in titles.into_iter().enumerate() {
            table.add(title, |line| {
                line.group.map_or(String::new(), |it| room(rooms(it)[at]))
            });
        }
        page.table(table.done());
        legend(&self.total, page);
    }

    fn csv(&self) -> CsvTable {
        let columns = CsvTable::of(&self.groups)
            .text("name", |group| group.name.as_ref())
            .text("nodes", |group| Some(group.total.node_count))
            .text("unsampled_nodes", |group| Some(group.total.unsampled_nodes));
        figure_fields(columns, &self.total, Line::of_group)
            .number("most_cpu_cpu", |it| Some(rooms(it)[0]?.cpu))
            .number("most_cpu_memory", |it| Some(rooms(it)[0]?.memory))
            .number("most_memory_cpu", |it| Some(rooms(it)[1]?.cpu))
            .number("most_memory_memory", |it| Some(rooms(it)[1]?.memory))
            .done()
    }
}

/// One node, or a sum of nodes.
struct Line<'a> {
    name: &'a str,
    node: Option<&'a NodeRow>,
    group: Option<&'a NodeGroup>,
    nodes: usize,
    figures: &'a PerResource<Figures>,
    slots: Slots,
    lacks_samples: bool,
}

impl<'a> Line<'a> {
    fn of_node(node: &'a NodeRow) -> Self {
        Self {
            name: &node.name,
            node: Some(node),
            group: None,
            nodes: 1,
            figures: &node.figures,
            slots: node.pod_slots,
            lacks_samples: false,
        }
    }

    fn of_group(group: &'a NodeGroup) -> Self {
        Self {
            group: Some(group),
            ..Self::of_total(group.shown_name(), &group.total)
        }
    }

    fn of_total(name: &'a str, total: &'a Total) -> Self {
        Self {
            name,
            node: None,
            group: None,
            nodes: total.node_count,
            figures: &total.figures,
            slots: total.pod_slots,
            lacks_samples: total.unsampled_nodes > 0,
        }
    }

    fn is_flagged(&self, page: &Page, kind: FindingKind, resource: Option<&ResourceName>) -> bool {
        self.node.is_some() && page.is_flagged(kind, self.name, resource)
    }
}

fn add_figures(table: &mut TableColumns<Line>, total: &Total, peak: Option<Window>, page: &Page) {
    // The wide table has its own column for pod slots.
    let resources = total.figures.iter().map(|(resource, _)| resource);
    for resource in resources.filter(|it| !page.is_wide() || **it != Pods) {
        let of = |line: &Line| line.figures.of(resource);
        let existing = |line: &Line| {
            Some(of(line))
                .filter(|it| has_usage(resource) || it.allocatable > 0 || it.own.requests > 0)
        };
        let cell = |line: &Line, part: Option<Amount>, mark, kind| {
            let text = part.map(|part| with_share(resource, part, of(line).allocatable, mark));
            Cell::from(text.as_deref().unwrap_or(NONE)).flagged_if(line.is_flagged(
                page,
                kind,
                Some(resource),
            ))
        };
        let (width, high) = match resource {
            Memory => (12, NodeRequestsHigh),
            Pods => (11, NodePodSlots),
            _ => (11, NodeRequestsHigh),
        };
        let title = Column::new("requests").under(&resource_title(resource));
        table.add(title.at_least(width), |line| {
            cell(line, existing(line).map(|it| it.own.requests), "", high)
        });
        if has_usage(resource) {
            table.add(Column::new(used_title(peak)).at_least(11), |line| {
                let mark = if line.lacks_samples { AT_LEAST } else { "" };
                cell(line, of(line).own.shown(), mark, NodeUsageHigh)
            });
        }
        if page.is_wide() {
            table.add(Column::new("allocatable"), |line| {
                amount_cell(resource, existing(line).map(|it| it.allocatable))
            });
            table.add(Column::new("limits"), |line| {
                marked_cell(resource, stated(of(line).own.limits), of(line).unlimited)
            });
            table.add(Column::new("free"), |line| {
                existing(line).map_or(NONE.into(), |it| units::room(resource, it.free))
            });
        }
    }
    if page.is_wide() {
        table.add(Column::new("slots").under("PODS"), |line| {
            let slots = format!("{}/{}", line.slots.used, line.slots.allocatable);
            Cell::from(slots).flagged_if(line.is_flagged(page, NodePodSlots, Some(&Pods)))
        });
    }
}

fn figure_fields<'a, Row>(
    mut columns: CsvColumns<'a, Row>,
    total: &Total,
    line: fn(&'a Row) -> Line<'a>,
) -> CsvColumns<'a, Row> {
    for (resource, figures) in total.figures.iter() {
        let of = |row| line(row).figures.of(resource);
        columns = columns
            .figure(resource, "allocatable", |row| of(row).allocatable)
            .footprint(resource, |row| of(row).own)
            .figure(resource, "free", |row| of(row).free);
        if !figures.own.peak.is_unasked() {
            columns = columns.figure(resource, "peak", |row| of(row).own.peak.amount());
        }
    }
    columns
        .number("pod_slots_allocatable", |row| line(row).slots.allocatable)
        .number("pod_slots_used", |row| line(row).slots.used)
}

fn with_share(resource: &ResourceName, part: Amount, whole: Amount, mark: &str) -> String {
    let share = Share::new(part, whole).map_or(NONE.into(), |it| format!("{}%", it.percent()));
    format!("{}{mark} {share}", units::amount(resource, part))
}

/// With the most cpu, and with the most memory.
fn rooms(group: &NodeGroup) -> [Option<&Room>; 2] {
    let pod = group.largest_pod.as_ref();
    [pod.map(|it| &it.by_cpu), pod.map(|it| &it.by_memory)]
}

fn room(room: Option<&Room>) -> String {
    let sizes = |it: &Room| [units::room(&Cpu, it.cpu), units::room(&Memory, it.memory)];
    room.map_or(NONE.into(), |it| sizes(it).join(", "))
}

/// In kubectl's words.
fn state(node: &NodeRow) -> String {
    let readiness = |ready| if ready { "Ready" } else { "NotReady" };
    let mut words = vec![node.ready.map_or("Unknown", readiness)];
    words.extend(node.cordoned.then_some("SchedulingDisabled"));
    words.extend(node.pressure.iter().map(String::as_str));
    words.join(",")
}

fn legend(total: &Total, page: &mut Page) {
    let mut figures = total.figures.iter();
    if page.is_wide() && figures.any(|(_, it)| it.unlimited && it.own.limits > 0) {
        page.remark(UNLIMITED_LEGEND);
    }
    if !total.figures.cpu.own.peak.is_unasked() {
        page.remark("a sum of peaks is the most that the nodes can have used at once");
    }
    if (1..total.node_count).contains(&total.unsampled_nodes) {
        let nodes = count(total.unsampled_nodes, "node");
        page.remark(format!(
            "+ under used: the sum leaves out {nodes} with no sample"
        ));
    }
}
