//! The node table, and its totals by label.

use crate::analysis::finding::FindingKind;
use crate::analysis::listing::PerResource;
use crate::analysis::nodes::groups::{NodeGroup, NodeGroups, Room};
use crate::analysis::nodes::{Figures, NodeRow, Nodes, Slots, Total};
use crate::model::text::count;
use crate::model::units::{self, Share};
use crate::model::{Amount, ResourceName};
use crate::render::cells::{
    AT_LEAST, UNLIMITED_LEGEND, amount_cell, has_usage, marked_cell, peak_heading, resource_title,
    stated,
};
use crate::render::{Cell, Column, CsvColumns, CsvTable, Layout, NONE, Page, Table};

impl Layout for Nodes {
    const FINDING_KINDS: &[FindingKind] = &[
        FindingKind::NodeRequestsHigh,
        FindingKind::NodeUsageHigh,
        FindingKind::NodePodSlots,
        FindingKind::NodeNotReady,
        FindingKind::NodeCordoned,
        FindingKind::NodePressure,
        FindingKind::PodsUnscheduled,
        FindingKind::NodeOutsidePods,
    ];

    fn heading(&self) -> String {
        count(self.total.node_count, "node") + &peak_heading(self.peak)
    }

    fn draw(&self, page: &mut Page) {
        let mut columns = vec![Column::new("NODE")];
        columns.extend(figure_columns(&self.total, page));
        columns.extend(page.is_wide().then(|| Column::new("STATE")));
        let mut table = Table::new(columns);
        for node in &self.nodes {
            let troubles = [
                FindingKind::NodeNotReady,
                FindingKind::NodeCordoned,
                FindingKind::NodePressure,
            ];
            let is_troubled = troubles
                .into_iter()
                .any(|kind| page.is_flagged(kind, &node.name, None));
            let mut cells = vec![Cell::from(&node.name).flagged_if(is_troubled)];
            cells.extend(Line::of_node(node).cells(page));
            cells.extend(
                page.is_wide()
                    .then(|| Cell::from(state(node)).flagged_if(is_troubled)),
            );
            table.row(cells);
        }
        if page.is_wide() {
            table.row(
                ["TOTAL".into()]
                    .into_iter()
                    .chain(Line::of_total(&self.total).cells(page)),
            );
        }
        page.table(table);
        if page.is_wide() {
            legend(&self.total, page);
        }
    }

    fn csv(&self) -> CsvTable {
        let columns = CsvTable::of(&self.nodes).text("name", |node| Some(&node.name));
        figure_fields(columns, &self.total, Line::of_node)
            .text("state", |node| Some(state(node)))
            .done()
    }
}

impl Layout for NodeGroups {
    /// All but the last, for which no pod's usage is read.
    const FINDING_KINDS: &[FindingKind] = Nodes::FINDING_KINDS
        .split_at(Nodes::FINDING_KINDS.len() - 1)
        .0;

    fn heading(&self) -> String {
        let (nodes, groups) = (
            count(self.total.node_count, "node"),
            count(self.groups.len() + self.omitted, "group"),
        );
        format!(
            "{nodes} in {groups} by {}{}",
            self.label,
            peak_heading(self.peak)
        )
    }

    fn draw(&self, page: &mut Page) {
        let mut columns = vec![Column::new("GROUP"), Column::new("NODES")];
        columns.extend(figure_columns(&self.total, page));
        columns.extend([
            Column::new("most cpu").under("LARGEST POD THAT FITS"),
            Column::new("most memory"),
        ]);
        let mut table = Table::new(columns);
        let cells = |name: &str, total: &Total| {
            [name.into(), total.node_count.to_string().into()]
                .into_iter()
                .chain(Line::of_total(total).cells(page))
        };
        for group in &self.groups {
            let name = group.shown_name();
            let rooms = group
                .largest_pod
                .as_ref()
                .map(|pod| [&pod.by_cpu, &pod.by_memory].map(room));
            table.row(cells(name, &group.total).chain(rooms.unwrap_or([NONE; 2].map(Cell::from))));
        }
        if page.is_wide() {
            table.row(cells("TOTAL", &self.total));
        }
        page.table(table);
        legend(&self.total, page);
    }

    fn csv(&self) -> CsvTable {
        let columns = CsvTable::of(&self.groups)
            .text("name", |group| group.name.as_ref())
            .text("nodes", |group| Some(group.total.node_count))
            .text("unsampled_nodes", |group| Some(group.total.unsampled_nodes));
        figure_fields(columns, &self.total, |group: &NodeGroup| {
            Line::of_total(&group.total)
        })
        .number("most_cpu_cpu", |group| {
            Some(group.largest_pod.as_ref()?.by_cpu.cpu)
        })
        .number("most_cpu_memory", |group| {
            Some(group.largest_pod.as_ref()?.by_cpu.memory)
        })
        .number("most_memory_cpu", |group| {
            Some(group.largest_pod.as_ref()?.by_memory.cpu)
        })
        .number("most_memory_memory", |group| {
            Some(group.largest_pod.as_ref()?.by_memory.memory)
        })
        .done()
    }
}

/// The figures of one node, or of a sum of nodes.
struct Line<'a> {
    node: Option<&'a str>,
    figures: &'a PerResource<Figures>,
    slots: Slots,
    lacks_samples: bool,
}

impl<'a> Line<'a> {
    fn of_node(node: &'a NodeRow) -> Self {
        Self {
            node: Some(&node.name),
            figures: &node.figures,
            slots: node.pod_slots,
            lacks_samples: false,
        }
    }

    fn of_total(total: &'a Total) -> Self {
        Self {
            node: None,
            figures: &total.figures,
            slots: total.pod_slots,
            lacks_samples: total.unsampled_nodes > 0,
        }
    }

    fn cells(&self, page: &Page) -> Vec<Cell> {
        let flagged = |kind, resource| {
            self.node
                .is_some_and(|node| page.is_flagged(kind, node, Some(resource)))
        };
        let few_slots = flagged(FindingKind::NodePodSlots, &ResourceName::Pods);
        let mut cells = Vec::new();
        for (resource, figures) in drawn(self.figures, page) {
            let exists = has_usage(resource) || figures.allocatable > 0 || figures.requests > 0;
            let is_high = flagged(FindingKind::NodeRequestsHigh, resource)
                || (*resource == ResourceName::Pods && few_slots);
            let requests = with_share(
                resource,
                exists.then_some(figures.requests),
                figures.allocatable,
                "",
            );
            cells.push(requests.flagged_if(is_high));
            if has_usage(resource) {
                let used = with_share(
                    resource,
                    figures.shown(),
                    figures.allocatable,
                    if self.lacks_samples { AT_LEAST } else { "" },
                );
                cells.push(used.flagged_if(flagged(FindingKind::NodeUsageHigh, resource)));
            }
            if page.is_wide() {
                cells.push(amount_cell(resource, exists.then_some(figures.allocatable)));
                cells.push(marked_cell(
                    resource,
                    stated(figures.limits),
                    figures.unlimited,
                ));
                cells.push(if exists {
                    units::room(resource, figures.free).into()
                } else {
                    NONE.into()
                });
            }
        }
        if page.is_wide() {
            cells.push(
                Cell::from(format!("{}/{}", self.slots.used, self.slots.allocatable))
                    .flagged_if(few_slots),
            );
        }
        cells
    }
}

/// The wide table has its own column for pod slots.
fn drawn<'a>(
    figures: &'a PerResource<Figures>,
    page: &Page,
) -> impl Iterator<Item = (&'a ResourceName, &'a Figures)> + use<'a> {
    let is_wide = page.is_wide();
    figures
        .iter()
        .filter(move |(resource, _)| !is_wide || **resource != ResourceName::Pods)
}

fn figure_columns(total: &Total, page: &Page) -> Vec<Column> {
    let mut columns = Vec::new();
    for (resource, figures) in drawn(&total.figures, page) {
        let used = if figures.peak.is_unasked() {
            "used"
        } else {
            "peak"
        };
        let least_width = if *resource == ResourceName::Memory {
            12
        } else {
            11
        };
        columns.push(
            Column::new("requests")
                .under(&resource_title(resource))
                .at_least(least_width),
        );
        columns.extend(has_usage(resource).then(|| Column::new(used).at_least(11)));
        if page.is_wide() {
            columns.extend(["allocatable", "limits", "free"].map(Column::new));
        }
    }
    columns.extend(page.is_wide().then(|| Column::new("slots").under("PODS")));
    columns
}

fn figure_fields<'a, Row>(
    mut columns: CsvColumns<'a, Row>,
    total: &Total,
    line: fn(&'a Row) -> Line<'a>,
) -> CsvColumns<'a, Row> {
    for (resource, figures) in total.figures.iter() {
        let of = |row| *line(row).figures.of(resource);
        columns = columns
            .figure(resource, "allocatable", |row| of(row).allocatable)
            .figure(resource, "requests", |row| of(row).requests)
            .figure(resource, "limits", |row| of(row).limits)
            .figure(resource, "used", |row| of(row).used)
            .figure(resource, "free", |row| of(row).free);
        if !figures.peak.is_unasked() {
            columns = columns.figure(resource, "peak", |row| of(row).peak.amount());
        }
    }
    columns
        .number("pod_slots_allocatable", |row| line(row).slots.allocatable)
        .number("pod_slots_used", |row| line(row).slots.used)
}

fn with_share(resource: &ResourceName, part: Option<Amount>, whole: Amount, mark: &str) -> Cell {
    let Some(part) = part else { return NONE.into() };
    let share =
        Share::new(part, whole).map_or(NONE.to_owned(), |share| format!("{}%", share.percent()));
    format!("{}{mark} {share}", units::amount(resource, part)).into()
}

fn room(room: &Room) -> Cell {
    format!(
        "{}, {}",
        units::room(&ResourceName::Cpu, room.cpu),
        units::room(&ResourceName::Memory, room.memory)
    )
    .into()
}

/// In kubectl's words.
fn state(node: &NodeRow) -> String {
    let readiness = node
        .ready
        .map_or("Unknown", |ready| if ready { "Ready" } else { "NotReady" });
    let words = [readiness]
        .into_iter()
        .chain(node.cordoned.then_some("SchedulingDisabled"));
    words
        .chain(node.pressure.iter().map(String::as_str))
        .collect::<Vec<_>>()
        .join(",")
}

fn legend(total: &Total, page: &mut Page) {
    if page.is_wide()
        && total
            .figures
            .iter()
            .any(|(_, figures)| figures.unlimited && figures.limits > 0)
    {
        page.remark(UNLIMITED_LEGEND);
    }
    if !total.figures.cpu.peak.is_unasked() {
        page.remark("a sum of peaks is the most that the nodes can have used at once");
    }
    if (1..total.node_count).contains(&total.unsampled_nodes) {
        page.remark(format!(
            "+ under used: the sum leaves out {} with no sample",
            count(total.unsampled_nodes, "node")
        ));
    }
}
