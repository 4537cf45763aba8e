//! Requests, usage and idle requests by namespace or workload.

use super::sizing;
use crate::analysis::finding::FindingKind;
use crate::analysis::holders::{HolderRow, Holders};
use crate::analysis::sizing::Sizing;
use crate::model::ResourceName::{Cpu, Memory};
use crate::model::text::count;
use crate::render::cells::{
    UNLIMITED_LEGEND, amount_cell, has_usage, marked_cell, peak_heading, resource_title, shown,
    stated, used_title,
};
use crate::render::{Cell, Column, CsvTable, Layout, Page, Table};

impl Layout for Holders {
    const FINDING_KINDS: &[FindingKind] = &[FindingKind::PodsUnscheduled];

    fn heading(&self) -> String {
        let scope = self.namespace.as_ref().map_or(String::new(), |namespace| {
            format!("namespace {namespace}, ")
        });
        scope + &count(self.groups.len() + self.omitted, self.by.noun()) + &peak_heading(self.peak)
    }

    fn draw(&self, page: &mut Page) {
        let mut columns = vec![
            Column::new(&self.by.noun().to_uppercase()),
            Column::new("PODS"),
        ];
        for resource in shown(&self.extras) {
            columns.push(Column::new("requests").under(&resource_title(resource)));
            if has_usage(resource) {
                columns.extend([used_title(self.peak), "idle"].map(Column::new));
            }
            columns.extend(page.is_wide().then(|| Column::new("limits")));
        }
        let mut table = Table::new(columns);
        self.groups
            .iter()
            .for_each(|row| table.row(cells(&row.label, row, page)));
        if !self.unscheduled.is_empty() {
            table.row(["not scheduled:".into()]);
            self.unscheduled
                .iter()
                .for_each(|row| table.row(cells(&format!("  {}", row.label), row, page)));
        }
        page.table(table);

        if self
            .groups
            .iter()
            .any(|row| (1..row.pods).contains(&row.unmeasured_pods()))
        {
            page.remark(format!(
                "+ under {} and idle: the sum leaves out pods with no sample",
                used_title(self.peak)
            ));
        }
        if self.peak.is_some() {
            page.remark(
                "peak adds up the present pods' own peaks, which need not have come at once",
            );
        }
        let mut figures = self
            .groups
            .iter()
            .chain(&self.unscheduled)
            .flat_map(|row| row.figures.iter());
        if page.is_wide() && figures.any(|(_, figures)| figures.unlimited && figures.limits > 0) {
            page.remark(UNLIMITED_LEGEND);
        }
        self.sizing
            .iter()
            .for_each(|it| sizing::draw(it, self.omitted, page));
    }

    fn csv(&self) -> CsvTable {
        let placed = self.groups.iter().map(|row| (row, true));
        let rows: Vec<_> = placed
            .chain(self.unscheduled.iter().map(|row| (row, false)))
            .collect();
        let mut columns = CsvTable::of(&rows)
            .text("namespace", |(row, _)| Some(&row.holder.namespace))
            .text("kind", |(row, _)| Some(&row.holder.kind))
            .text("name", |(row, _)| Some(&row.holder.name))
            .text("scheduled", |(_, scheduled)| Some(scheduled))
            .text("pods", |(row, _)| Some(row.pods))
            .text("unsampled_pods", |(row, _)| Some(row.unsampled_pods));
        for resource in shown(&self.extras) {
            columns = columns
                .figure(resource, "requests", |(row, _)| {
                    row.figures.of(resource).requests
                })
                .figure(resource, "limits", |(row, _)| {
                    row.figures.of(resource).limits
                })
                .figure(resource, "used", |(row, _)| row.figures.of(resource).used)
                .figure(resource, "idle", |(row, _)| row.figures.of(resource).idle);
            if self.peak.is_some() {
                columns = columns.figure(resource, "peak", |(row, _)| {
                    row.figures.of(resource).peak.amount()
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
        columns.done()
    }
}

fn cells(label: &str, row: &HolderRow, page: &Page) -> Vec<Cell> {
    let mut cells = vec![Cell::from(label), row.pods.to_string().into()];
    for (resource, figures) in row.figures.iter() {
        cells.push(amount_cell(resource, stated(figures.requests)));
        if has_usage(resource) {
            cells.extend(
                [
                    figures.peak.or_used(figures.used),
                    figures.idle_at_peak.or_used(figures.idle),
                ]
                .map(|figure| marked_cell(resource, figure, row.unmeasured_pods() > 0)),
            );
        }
        cells.extend(
            page.is_wide()
                .then(|| marked_cell(resource, stated(figures.limits), figures.unlimited)),
        );
    }
    cells
}
