//! Requests, usage and idle requests by namespace or workload.

use super::{patch, sizing};
use crate::analysis::finding::FindingKind::{self, *};
use crate::analysis::holders::{HolderRow, Holders};
use crate::analysis::sizing::Sizing;
use crate::model::ResourceName::{Cpu, Memory};
use crate::model::text::count;
use crate::render::cells::{
    UNLIMITED_LEGEND, WORTH_LEGEND, amount_cell, has_usage, marked_cell, peak_heading,
    resource_title, shown, stated, used_title, worth_cell,
};
use crate::render::{Cell, Column, CsvTable, Layout, Page, Patches, Table};

impl Layout for Holders {
    const FINDING_KINDS: &[FindingKind] = &[
        PodsUnscheduled,
        CpuThrottled,
        AutoscalerCapped,
        SuggestionRefused,
        QosChanges,
        LeftAlone,
    ];
    const MAX_FINDINGS_OF_A_KIND: usize = 5;

    fn heading(&self) -> String {
        let namespace = self.namespace.iter().map(|it| format!("namespace {it}, "));
        let groups = count(self.groups.len() + self.omitted, self.by.noun());
        namespace.chain([groups, peak_heading(self.peak)]).collect()
    }

    fn draw(&self, page: &mut Page) {
        let mut columns = vec![
            Column::new(
                &self
                    .label
                    .as_deref()
                    .unwrap_or(self.by.noun())
                    .to_uppercase(),
            ),
            Column::new("PODS"),
        ];
        for resource in shown(&self.extras) {
            columns.push(Column::new("requests").under(&resource_title(resource)));
            if has_usage(resource) {
                columns.extend([used_title(self.peak), "idle"].map(Column::new));
            }
            columns.extend(page.is_wide().then(|| Column::new("limits")));
        }
        columns.extend(
            self.is_priced
                .then(|| Column::new("a month").under("IDLE WORTH")),
        );
        let mut table = Table::new(columns);
        for row in &self.groups {
            table.row(cells(&row.label, row, page));
        }
        if !self.unscheduled.is_empty() {
            table.row(["not scheduled:".into()]);
        }
        for row in &self.unscheduled {
            table.row(cells(&format!("  {}", row.label), row, page));
        }
        page.table(table);
        let is_partial = |row: &HolderRow| (1..row.pods).contains(&row.unmeasured_pods());
        if self.groups.iter().any(is_partial) {
            let used = used_title(self.peak);
            page.remark(format!(
                "+ under {used} and idle: the sum leaves out pods with no sample"
            ));
        }
        if self.peak.is_some() {
            page.remark(
                "peak adds up the present pods' own peaks, which need not have come at once",
            );
        }
        let rows = self.groups.iter().chain(&self.unscheduled);
        let mut figures = rows.flat_map(|row| row.figures.iter());
        if page.is_wide() && figures.any(|(_, it)| it.unlimited && it.own.limits > 0) {
            page.remark(UNLIMITED_LEGEND);
        }
        if self.is_priced {
            page.remark(format!("idle worth: half of a node's price is for its cpu, and half for its memory; {WORTH_LEGEND}"));
        }
        if let Some(sizing) = &self.sizing {
            sizing::draw(sizing, self.omitted, page);
        }
    }

    fn csv(&self) -> CsvTable {
        let mut rows = Vec::from_iter(self.groups.iter().map(|row| (row, true)));
        rows.extend(self.unscheduled.iter().map(|row| (row, false)));
        let mut columns = CsvTable::of(&rows)
            .text("namespace", |(row, _)| Some(&row.holder.namespace))
            .text("kind", |(row, _)| Some(&row.holder.kind))
            .text("name", |(row, _)| Some(&row.holder.name))
            .text("scheduled", |(_, scheduled)| Some(scheduled))
            .text("pods", |(row, _)| Some(row.pods))
            .text("unsampled_pods", |(row, _)| Some(row.unsampled_pods));
        for resource in shown(&self.extras) {
            columns = columns
                .footprint(resource, |(row, _)| row.figures.of(resource).own)
                .figure(resource, "idle", |(row, _)| row.figures.of(resource).idle);
            if self.peak.is_some() {
                columns = columns.figure(resource, "peak", |(row, _)| {
                    row.figures.of(resource).own.peak.amount()
                });
            }
        }
        if self.peak.is_some() {
            columns = columns.text("pods_without_peak", |(row, _)| row.pods_without_peak);
            for resource in [&Cpu, &Memory] {
                columns = columns.figure(resource, "idle_at_peak", |(row, _)| {
                    row.figures.of(resource).idle_at_peak.amount()
                });
            }
        }
        if let Some(sizes) = self.sizing.as_ref().map(Sizing::by_workload) {
            let size = |(row, scheduled): &(&HolderRow, bool)| {
                sizes.get(&row.label).filter(|_| *scheduled)
            };
            columns = columns
                .figure(&Cpu, "suggested", |row| size(row)?.cpu)
                .figure(&Memory, "suggested", |row| size(row)?.memory)
                .text("data_seconds", |row| size(row)?.data_seconds)
                .text("oom_killed", |row| Some(size(row)?.oom_killed));
        }
        if self.is_priced {
            columns = columns
                .text("idle_worth_monthly", |(row, _)| row.idle_worth?.monthly)
                .text("idle_worth_at_least", |(row, _)| row.idle_worth?.at_least);
        }
        columns.done()
    }

    fn patches(&self) -> Option<Patches> {
        self.sizing.as_ref().map(patch::of)
    }
}

fn cells(label: &str, row: &HolderRow, page: &Page) -> Vec<Cell> {
    let mut cells = vec![Cell::from(label), row.pods.to_string().into()];
    for (resource, figures) in row.figures.iter() {
        let own = figures.own;
        cells.push(amount_cell(resource, stated(own.requests)));
        if has_usage(resource) {
            let usage = [own.shown(), figures.idle_at_peak.or_used(figures.idle)];
            cells.extend(usage.map(|it| marked_cell(resource, it, row.unmeasured_pods() > 0)));
        }
        if page.is_wide() {
            cells.push(marked_cell(resource, stated(own.limits), figures.unlimited));
        }
    }
    cells.extend(row.idle_worth.map(worth_cell));
    cells
}
