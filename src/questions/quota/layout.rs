//! Quotas by key, and the stuck pods that hold them.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::analysis::finding::FindingKind;
use crate::analysis::quota::rules::spell;
use crate::analysis::quota::stuck::{StuckPod, WayOut};
use crate::analysis::quota::{KeyFigures, QuotaRow, Quotas};
use crate::model::text::count;
use crate::model::units::span;
use crate::model::{ResourceName, Resources};
use crate::render::{Cell, Column, CsvTable, Layout, NONE, Page, Table};

const MAX_STUCK_PODS: usize = 10;
const MAX_POD_COMMANDS: usize = 3;

impl Layout for Quotas {
    const FINDING_KINDS: &[FindingKind] = &[
        FindingKind::QuotaHigh,
        FindingKind::QuotaStale,
        FindingKind::QuotaHeld,
        FindingKind::PodsStuck,
    ];
    const MAX_FINDINGS_OF_A_KIND: usize = 3;

    fn heading(&self) -> String {
        let scope = (self.namespace.as_ref()).map(|name| format!("namespace {name}, "));
        scope.unwrap_or_default() + &count(self.quotas.len(), "quota")
    }

    fn draw(&self, page: &mut Page) {
        if !self.quotas.is_empty() {
            let titles = [
                "QUOTA",
                "KEY",
                "hard",
                "recorded",
                "computed",
                "most held by",
            ];
            let mut table = Table::new(titles.map(Column::new));
            for quota in &self.quotas {
                self.add_keys(quota, &mut table, page);
            }
            page.table(table);
        }
        for quota in self.quotas.iter().filter(|quota| !quota.scopes.is_empty()) {
            let name = self.name(&quota.namespace, &quota.name);
            page.remark(format!("{name} has scope {}", quota.scopes.join(" and ")));
        }
        self.draw_stuck_pods(page);
        self.draw_ways_out(page);
    }

    fn csv(&self) -> CsvTable {
        let mut rows = Vec::new();
        for quota in &self.quotas {
            rows.extend(quota.resources.iter().map(|(key, it)| (quota, key, it)));
        }
        CsvTable::of(&rows)
            .text("namespace", |(quota, ..)| Some(&quota.namespace))
            .text("name", |(quota, ..)| Some(&quota.name))
            .text("key", |(_, key, _)| Some(key))
            .number("hard", |(.., figures)| figures.hard)
            .number("recorded", |(.., figures)| figures.recorded)
            .number("computed", |(.., figures)| figures.computed)
            .text("stuck_pods", |(quota, ..)| Some(quota.stuck_pods.len()))
            .done()
    }
}

impl Quotas {
    fn name(&self, namespace: &str, name: &str) -> String {
        match self.namespace {
            Some(_) => name.to_owned(),
            None => format!("{namespace}/{name}"),
        }
    }

    fn stuck_pods(&self) -> impl Iterator<Item = &StuckPod> {
        let counted = self.quotas.iter().flat_map(|quota| &quota.stuck_pods);
        counted.chain(&self.other_stuck_pods)
    }

    fn add_keys(&self, quota: &QuotaRow, table: &mut Table, page: &Page) {
        let name = self.name(&quota.namespace, &quota.name);
        if quota.resources.is_empty() {
            table.row([&name, NONE].map(Cell::from));
        }
        for (key, figures) in &quota.resources {
            let recorded = match (figures.recorded, figures.share()) {
                (Some(used), Some(share)) => format!("{} {}%", spell(key, used), share.percent()),
                (Some(used), None) => spell(key, used),
                (None, _) => NONE.to_owned(),
            };
            let computed = figures.computed.map(|sum| spell(key, sum));
            let is_high = page.is_flagged(FindingKind::QuotaHigh, &quota.label(), Some(key));
            table.row([
                Cell::from(&name),
                key.as_str().into(),
                spell(key, figures.hard).into(),
                Cell::from(recorded).flagged_if(is_high),
                computed.map_or(NONE.into(), Cell::from),
                holders(key, figures, page.limit(2)).into(),
            ]);
        }
    }

    /// A pod that several quotas count has one row.
    fn draw_stuck_pods(&self, page: &mut Page) {
        let mut pods: BTreeMap<String, Vec<&StuckPod>> = BTreeMap::new();
        for pod in self.stuck_pods() {
            let name = self.name(&pod.namespace, &pod.name);
            pods.entry(name).or_default().push(pod);
        }
        if pods.is_empty() {
            return;
        }
        let mut pods: Vec<_> = pods.into_iter().collect();
        pods.sort_by_key(|(_, views)| !views.iter().any(|view| view.holds_quota));
        let most = page.rows(MAX_STUCK_PODS);
        let titles = ["STUCK POD", "NODE", "for", "released", "holds"];
        let mut table = Table::new(titles.map(Column::new));
        for (name, views) in pods.iter().take(most) {
            let age = span(self.time.duration_since(views[0].since));
            let release = release(views, self.time);
            table.row([name, &views[0].node, &age, &release, &holdings(views)].map(Cell::from));
        }
        page.gap();
        page.table(table);
        if pods.len() > most {
            let rest = pods.len() - most;
            page.remark(format!("and {rest} more, -o wide lists them all"));
        }
    }

    fn draw_ways_out(&self, page: &mut Page) {
        let Some(first) = self.ways_out.first().filter(|_| !page.is_quiet()) else {
            return;
        };
        let (nodes, commands) = (page.limit(1), page.limit(MAX_POD_COMMANDS));
        page.gap();
        for way in self.ways_out.iter().take(nodes) {
            draw_way_out(way, commands, page);
        }
        if self.ways_out.len() > nodes || first.pod_commands.len() > commands {
            page.line_after("  ", "-o wide has the commands for the other stuck pods");
        }
        page.paragraph("", first.risk);
        if self.stuck_pods().any(|pod| !pod.finalizers.is_empty()) {
            page.line("None of them removes a finalizer, and a pod stays until it has none.");
        }
        page.gap();
    }
}

fn draw_way_out(way: &WayOut, most: usize, page: &mut Page) {
    let (needs_several, has_choice) = (way.pod_commands.len() > 1, !way.node_commands.is_empty());
    let lead = match (has_choice, needs_several) {
        (true, _) => "each of these is a way out",
        (false, true) => "the way out is all of these",
        (false, false) => "this is the way out",
    };
    page.line(format!("If {} will not come back, {lead}:", way.node));
    for command in &way.node_commands {
        page.line_after("  ", command.clone());
    }
    if has_choice && needs_several {
        page.line("or all of these together:");
    }
    for command in way.pod_commands.iter().take(most) {
        page.line_after("  ", command.clone());
    }
}

fn holders(key: &ResourceName, figures: &KeyFigures, most: usize) -> String {
    let named: Vec<String> = (figures.holders.iter().take(most))
        .map(|holding| format!("{} {}", holding.workload.name, spell(key, holding.amount)))
        .collect();
    named.join(", ")
}

fn release(views: &[&StuckPod], now: Timestamp) -> String {
    match views.iter().find_map(|view| view.released_at) {
        Some(time) if time < now => format!("{} ago", span(now.duration_since(time))),
        Some(time) => format!("in {}", span(time.duration_since(now))),
        None if views.iter().any(|view| view.holds_quota) => "never".to_owned(),
        None => NONE.to_owned(),
    }
}

fn holdings(views: &[&StuckPod]) -> String {
    let mut held = Resources::default();
    views.iter().for_each(|view| held.raise_to(&view.holds));
    if held.is_empty() {
        return "no quota".to_owned();
    }
    held.sort_by(|a, b| a.name.cmp(&b.name));
    let parts = (held.iter()).map(|it| format!("{} {}", it.name, spell(&it.name, it.value)));
    Vec::from_iter(parts).join(", ")
}
