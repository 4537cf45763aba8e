//! Suggested requests, under the workload table.

use jiff::SignedDuration;

use crate::analysis::sizing::{Adjustment, Sizing, Totals};
use crate::model::ResourceName::{Cpu, Memory};
use crate::model::sampled::CPU_PERCENTILE;
use crate::model::text::{count, join_and};
use crate::model::units::{amount, precise, span};
use crate::render::cells::{amount_cell, stated};
use crate::render::{Cell, Column, NONE, Page, Table};

const MAX_LINES: usize = 5;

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
        for (resource, size) in [(Cpu, &row.cpu), (Memory, &row.memory)] {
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
        let mut marks = Vec::from_iter(row.oom_killed.then_some("OOM"));
        marks.extend(
            [&row.cpu, &row.memory]
                .iter()
                .filter_map(|it| it.adjustment.map(mark)),
        );
        marks.dedup();
        cells.push([&[&*data], &marks[..]].concat().join(", ").into());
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
    draw_targets(sizing, page);
}

fn mark(adjustment: Adjustment) -> &'static str {
    match adjustment {
        Adjustment::Autoscaler => "HPA",
        Adjustment::VerticalAutoscaler => "VPA",
        Adjustment::Throttling => "throttled",
        Adjustment::LimitRange => "LimitRange",
        Adjustment::Quota => "quota",
        Adjustment::NodeSize => "node size",
        Adjustment::PodLevel => "pod-level",
    }
}

fn draw_targets(sizing: &Sizing, page: &mut Page) {
    let mut lines = Vec::new();
    for all in sizing.workloads() {
        for resource in [Cpu, Memory] {
            let scaled = all
                .iter()
                .filter_map(|it| Some((it, it.size(&resource).autoscaler.as_ref()?)));
            let scaled = Vec::from_iter(scaled);
            for own in scaled.chunk_by(|one, other| one.1 == other.1) {
                let is_held = own
                    .iter()
                    .any(|it| it.0.size(&resource).adjustment == Some(Adjustment::Autoscaler));
                let Some(target) = own[0].1.target_for_needed.filter(|_| is_held) else {
                    continue;
                };
                let sizes = own.iter().filter_map(|(it, _)| {
                    Some(format!(
                        "{} for {}",
                        precise(&resource, it.size(&resource).needed?),
                        it.container
                    ))
                });
                let (workload, now, sizes) = (
                    &all[0].workload,
                    own[0].1.target,
                    join_and(&Vec::from_iter(sizes)),
                );
                lines.push(format!(
                    "  {workload}: {sizes} needs a {resource} target of {target}%, not {now}%"
                ));
            }
        }
    }
    draw_list(
        "HPA: another request would change the replicas, unless the target changes with it:",
        &lines,
        page,
    );
}

fn draw_limits(sizing: &Sizing, page: &mut Page) {
    let mut passed = Vec::new();
    for row in &sizing.suggestions {
        for (resource, size) in [(Cpu, &row.cpu), (Memory, &row.memory)] {
            passed.extend(size.limit_passed().map(|limit| {
                let (workload, container, limit) =
                    (&row.workload, &row.container, amount(&resource, limit));
                format!("  {workload}, container {container}, is limited to {limit} {resource}")
            }));
        }
    }
    draw_list(
        "raise these limits too, since a request above its limit is refused:",
        &passed,
        page,
    );
}

fn draw_list(lead: &str, lines: &[String], page: &mut Page) {
    let shown = lines.len().min(page.limit(MAX_LINES));
    if shown > 0 {
        page.remark(lead);
    }
    lines[..shown].iter().for_each(|line| page.remark(line));
    if shown < lines.len() {
        page.remark(format!(
            "  and {} more, -o wide lists them all",
            lines.len() - shown
        ));
    }
}
