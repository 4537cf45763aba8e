//! Suggested requests, under the workload table.

use jiff::SignedDuration;

use crate::analysis::sizing::{Sizing, Totals};
use crate::model::ResourceName::{Cpu, Memory};
use crate::model::sampled::CPU_PERCENTILE;
use crate::model::text::count;
use crate::model::units::{amount, span};
use crate::render::cells::{amount_cell, stated};
use crate::render::{Cell, Column, NONE, Page, Table};

const MAX_LIMITS: usize = 5;

/// `omitted` counts the workloads that the table above leaves out.
pub fn draw(sizing: &Sizing, omitted: usize, page: &mut Page) {
    if sizing.suggestions.is_empty() {
        return;
    }
    let mut table = Table::new([
        Column::new("WORKLOAD").under("SUGGESTED REQUESTS"),
        Column::new("CONTAINER"),
        Column::new("now").under("CPU"),
        Column::new(&format!("p{CPU_PERCENTILE}")),
        Column::new("ask"),
        Column::new("now").under("MEMORY"),
        Column::new("peak"),
        Column::new("ask"),
        Column::new("DATA"),
    ]);
    for row in &sizing.suggestions {
        let mut cells = vec![
            Cell::from(row.workload.to_string()),
            Cell::from(&row.container),
        ];
        for (resource, size) in [(Cpu, row.cpu), (Memory, row.memory)] {
            let figures = [stated(size.requests), size.measured, size.suggested];
            cells.extend(figures.map(|figure| amount_cell(&resource, figure)));
        }
        let (time, pods) = (
            span(SignedDuration::from_secs(row.data_seconds)),
            count(row.pods_measured, "pod"),
        );
        let data = if row.pods_measured == 0 {
            NONE.to_owned()
        } else {
            format!("{time}, {pods}")
        };
        cells.push(format!("{data}{}", if row.oom_killed { ", OOM" } else { "" }).into());
        table.row(cells);
    }
    page.gap();
    page.table(table);
    let [first, second] = &sizing.suggestion_rule;
    page.remark(format!("ask: {first}"));
    page.remark(format!("     {second}"));
    let words = |totals: Totals| {
        format!(
            "{} cpu and {} memory",
            amount(&Cpu, totals.cpu),
            amount(&Memory, totals.memory)
        )
    };
    let added = match sizing.added {
        Totals { cpu: 0, memory: 0 } => String::new(),
        added => format!(", and reserve {} more elsewhere", words(added)),
    };
    if sizing
        .suggestions
        .iter()
        .any(|it| it.memory.suggested.is_some())
    {
        let scope = match omitted {
            0 => String::new(),
            _ => format!("with the {} not shown, ", count(omitted, "workload")),
        };
        page.remark(format!(
            "{scope}this would free {}{added}",
            words(sizing.freed)
        ));
    }
    draw_limits(sizing, page);
}

fn draw_limits(sizing: &Sizing, page: &mut Page) {
    let mut passed = Vec::new();
    for row in &sizing.suggestions {
        for (resource, size) in [(Cpu, row.cpu), (Memory, row.memory)] {
            passed.extend(size.limit_passed().map(|limit| {
                let (workload, container, limit) =
                    (&row.workload, &row.container, amount(&resource, limit));
                format!("  {workload}, container {container}, is limited to {limit} {resource}")
            }));
        }
    }
    if passed.is_empty() {
        return;
    }
    page.remark("raise these limits too, since a request above its limit is refused:");
    let shown = if page.is_wide() {
        passed.len()
    } else {
        passed.len().min(MAX_LIMITS)
    };
    passed[..shown].iter().for_each(|line| page.remark(line));
    if shown < passed.len() {
        page.remark(format!(
            "  and {} more, -o wide lists them all",
            passed.len() - shown
        ));
    }
}
