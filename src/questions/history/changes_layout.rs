//! A cluster's changes, a row for each.

use super::layout::{draw_limits, stretch};
use crate::analysis::finding::FindingKind;
use crate::analysis::history::changes::{Change, Changes};
use crate::model::text::{count, join_and};
use crate::render::cells::marked_time;
use crate::render::{Cell, Column, CsvTable, Flow, Layout, NONE, Page, TableColumns};

const MAX_CHANGES: usize = 30;
/// A page or a chat message has no terminal to say how wide it is.
const WIDTH: usize = 100;

impl Layout for Changes {
    const FINDING_KINDS: &[FindingKind] = &[
        FindingKind::NodeDisrupted,
        FindingKind::PodDisrupted,
        FindingKind::RolloutStalls,
    ];
    const MAX_FINDINGS_OF_A_KIND: usize = 3;
    const FINDING_FLOW: Flow = Flow::Prose;

    fn heading(&self) -> String {
        let namespace = self.namespace.iter().map(|it| format!("namespace {it}, "));
        let nodes = self.selector.iter().map(|it| format!("nodes with {it}, "));
        let when = format!(
            "{}, {}",
            stretch(&self.clock, self.span),
            count(self.changes.len(), "change")
        );
        namespace.chain(nodes).chain([when]).collect()
    }

    fn draw(&self, page: &mut Page) {
        if !page.is_wide() {
            page.assume_width(WIDTH);
        }
        let time = |time, is_uncertain| marked_time(&self.clock, time, self.span, is_uncertain);
        let mut shown = Vec::from_iter(self.changes.iter().enumerate());
        shown.sort_by_key(|(_, change)| change.rank());
        shown.truncate(page.rows(MAX_CHANGES));
        shown.sort_by_key(|(at, _)| *at);
        let shown = Vec::from_iter(shown.into_iter().map(|it| it.1));
        if shown.is_empty() {
            page.paragraph("", "Nothing that was read shows a change to a node, a rollout, an eviction or an OOM kill.");
        } else {
            let mut table = TableColumns::of(&shown);
            table.add(Column::new("FROM"), |it| time(it.from, it.from_uncertain));
            table.add(Column::new("TO"), |it| match it.to {
                Some(to) if to.as_second() == it.from.as_second() => String::new(),
                Some(to) => time(to, it.to_uncertain),
                None => NONE.to_owned(),
            });
            if page.is_wide() {
                table.add(Column::new("KIND"), |it| it.kind.to_string());
                table.add(Column::new("NODES"), |it| it.nodes.len().to_string());
                table.add(Column::new("PODS"), |it| it.pods.len().to_string());
            }
            table.add(Column::new("WHAT CHANGED"), |it| {
                let mark = if it.inferred { "*" } else { "" };
                Cell::from(format!("{}{mark}", it.summary))
                    .flagged_if(it.ongoing && it.kind.is_harm())
            });
            page.table(table.done());
        }
        if let hidden @ 1.. = self.changes.len() - shown.len() {
            page.line(format!(
                "and {}, -o wide lists them all",
                count(hidden, "lesser change")
            ));
        }
        let any = |test: fn(&&Change) -> bool| shown.iter().any(test);
        let marks = [
            any(|it| it.from_uncertain || it.to_uncertain).then_some("~ not seen as it happened"),
            any(|it| it.inferred).then_some("* inferred"),
        ];
        if marks.iter().any(Option::is_some) {
            page.remark(Vec::from_iter(marks.into_iter().flatten()).join("   "));
        }
        let others = Vec::from_iter(
            self.other_departures
                .iter()
                .map(|(cause, pods)| format!("{pods} {cause}")),
        );
        if !others.is_empty() {
            page.remark(format!("other pods that left: {}", join_and(&others)));
        }
        draw_limits(
            &self.gaps,
            self.resolution_seconds,
            |it| time(it, false),
            page,
        );
    }

    fn csv(&self) -> CsvTable {
        CsvTable::of(&self.changes)
            .text("kind", |it| Some(it.kind))
            .text("from", |it| Some(it.from))
            .text("to", |it| it.to)
            .text("from_uncertain", |it| Some(it.from_uncertain))
            .text("to_uncertain", |it| Some(it.to_uncertain))
            .text("ongoing", |it| Some(it.ongoing))
            .text("inferred", |it| Some(it.inferred))
            .text("nodes", |it| Some(it.nodes.len()))
            .text("zone", |it| it.zone.as_ref())
            .text("pool", |it| it.pool.as_ref())
            .text("workloads", |it| Some(it.workloads.len()))
            .text("pods", |it| Some(it.pods.len()))
            .text("summary", |it| Some(&it.summary))
            .done()
    }
}
