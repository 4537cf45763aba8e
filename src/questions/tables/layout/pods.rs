//! The pod table, with or without each pod's containers.

use jiff::SignedDuration;

use crate::analysis::finding::FindingKind;
use crate::analysis::pods::{Detail, PartRow, PodRow, Pods};
use crate::model::requests::Role;
use crate::model::text::count;
use crate::model::{Amount, units};
use crate::render::cells::{
    UNLIMITED_LEGEND, amount_cell, has_usage, marked_cell, peak_heading, short_title, shown,
    stated, used_title,
};
use crate::render::{Cell, Column, CsvTable, Layout, NONE, Page, Table};

const UNCOUNTED_LEGEND: [&str; 2] = [
    "( ) adds nothing: a pod holds its pod-level request, or else the larger of its",
    "    running containers and an init container with the sidecars before it",
];

impl Layout for Pods {
    const FINDING_KINDS: &[FindingKind] = &[
        FindingKind::PodOverRequest,
        FindingKind::PodNoRequest,
        FindingKind::PodNearLimit,
        FindingKind::PodsUnscheduled,
        FindingKind::NodeOutsidePods,
    ];

    fn heading(&self) -> String {
        let scope = [
            ("namespace", &self.scope.namespace),
            ("node", &self.scope.node),
        ];
        let scope = scope
            .into_iter()
            .filter_map(|(noun, name)| Some(format!("{noun} {}, ", name.as_ref()?)));
        scope.collect::<String>()
            + &count(self.pods.len() + self.omitted, "pod")
            + &peak_heading(self.peak)
    }

    fn draw(&self, page: &mut Page) {
        let shows_node = self.scope.node.is_none();
        let mut columns = vec![Column::new("POD")];
        for resource in shown(&self.extras) {
            columns.push(Column::new(&format!("{} req", short_title(resource))).at_least(9));
            columns.extend(
                has_usage(resource).then(|| Column::new(used_title(self.peak)).at_least(7)),
            );
            columns.extend(page.is_wide().then(|| Column::new("limit")));
        }
        if page.is_wide() {
            columns.extend(["QOS", "RESTARTS", "AGE"].map(Column::new));
        }
        columns.extend(shows_node.then(|| Column::new("NODE")));

        let mut table = Table::new(columns);
        for pod in &self.pods {
            let node = shows_node.then(|| pod.node.as_deref().unwrap_or(NONE).into());
            table.row(pod_cells(pod, page).into_iter().chain(node));
            pod.containers
                .iter()
                .for_each(|part| table.row(part_cells(part, page)));
        }
        page.table(table);
        self.legend(page);
    }

    /// With containers, each pod's row is followed by its parts, which have a `role`.
    fn csv(&self) -> CsvTable {
        let rows: Vec<(&PodRow, Option<&PartRow>)> = (self.pods.iter())
            .flat_map(|pod| {
                [None]
                    .into_iter()
                    .chain(pod.containers.iter().map(Some))
                    .map(move |part| (pod, part))
            })
            .collect();
        let mut columns = CsvTable::of(&rows)
            .text("namespace", |(pod, _)| Some(&pod.key.namespace))
            .text("name", |(pod, _)| Some(&pod.key.name))
            .text("node", |(pod, _)| pod.node.as_ref());
        if self.detail == Detail::Containers {
            columns = columns
                .text("container", |(_, part)| (*part)?.name.as_ref())
                .text("role", |(_, part)| Some(role((*part)?.role)));
        }
        for resource in shown(&self.extras) {
            let of = |&(pod, part): &(&PodRow, Option<&PartRow>)| match part
                .map(|part| part.figures.of(resource))
            {
                Some(part) => (part.requests, part.limits, part.used, part.peak),
                None => (
                    pod.figures.of(resource).requests,
                    pod.figures.of(resource).limits,
                    pod.figures.of(resource).used,
                    pod.figures.of(resource).peak,
                ),
            };
            columns = columns
                .figure(resource, "requests", |row| of(row).0)
                .figure(resource, "limits", |row| of(row).1)
                .figure(resource, "used", |row| of(row).2);
            if self.peak.is_some() {
                columns = columns.figure(resource, "peak", |row| of(row).3.amount());
            }
        }
        columns
            .text("qos_class", |(pod, _)| Some(format!("{:?}", pod.qos_class)))
            .number("restarts", |(pod, _)| Amount::from(pod.restarts))
            .number("age_seconds", |(pod, _)| pod.age_seconds.map(Amount::from))
            .done()
    }
}

impl Pods {
    fn legend(&self, page: &mut Page) {
        let mut figures = self.pods.iter().flat_map(|pod| pod.figures.iter());
        if page.is_wide() && figures.any(|(_, figures)| figures.unlimited && figures.limits > 0) {
            page.remark(UNLIMITED_LEGEND);
        }
        let mut parts = self
            .pods
            .iter()
            .flat_map(|pod| &pod.containers)
            .flat_map(|part| part.figures.iter());
        if parts.any(|(_, figures)| !figures.counted && figures.requests > 0) {
            UNCOUNTED_LEGEND
                .into_iter()
                .for_each(|line| page.remark(line));
        }
    }
}

fn pod_cells(pod: &PodRow, page: &Page) -> Vec<Cell> {
    let name = pod.key.to_string();
    let mut cells = vec![Cell::from(&name)];
    for (resource, figures) in pod.figures.iter() {
        let troubles = [
            FindingKind::PodOverRequest,
            FindingKind::PodNoRequest,
            FindingKind::PodNearLimit,
        ];
        let is_flagged = troubles
            .into_iter()
            .any(|kind| page.is_flagged(kind, &name, Some(resource)));
        cells.push(amount_cell(resource, stated(figures.requests)));
        cells.extend(
            has_usage(resource)
                .then(|| amount_cell(resource, figures.shown()).flagged_if(is_flagged)),
        );
        cells.extend(
            page.is_wide()
                .then(|| marked_cell(resource, stated(figures.limits), figures.unlimited)),
        );
    }
    if page.is_wide() {
        let age = pod.age_seconds.map_or(NONE.to_owned(), |seconds| {
            units::span(SignedDuration::from_secs(seconds))
        });
        cells.extend(
            [
                format!("{:?}", pod.qos_class),
                pod.restarts.to_string(),
                age,
            ]
            .map(Cell::from),
        );
    }
    cells
}

fn part_cells(part: &PartRow, page: &Page) -> Vec<Cell> {
    let label = match (&part.name, part.role) {
        (Some(name), Role::App) => format!("  {name}"),
        (Some(name), other) => format!("  {name} [{}]", role(other)),
        (None, other) => format!("  [{}]", role(other)),
    };
    let mut cells = vec![Cell::from(label)];
    for (resource, figures) in part.figures.iter() {
        cells.push(match stated(figures.requests) {
            Some(requests) if !figures.counted => {
                format!("({})", units::amount(resource, requests)).into()
            }
            requests => amount_cell(resource, requests),
        });
        cells.extend(has_usage(resource).then(|| amount_cell(resource, figures.shown())));
        cells.extend(
            page.is_wide()
                .then(|| amount_cell(resource, stated(figures.limits))),
        );
    }
    cells
}

fn role(role: Role) -> &'static str {
    match role {
        Role::App => "app",
        Role::Sidecar => "sidecar",
        Role::Init => "init",
        Role::PodLevel => "pod-level",
        Role::Overhead => "overhead",
    }
}
