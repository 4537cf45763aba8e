//! Yes or no, then what blocks, and what becomes of each workload.

mod shrink;

use std::collections::HashSet;

use jiff::SignedDuration;

use crate::analysis::finding::FindingKind::{self, *};
use crate::analysis::what_if::{Applied, Blocker, Drained, Losses, Lost, WhatIf, WorkloadEffect};
use crate::model::text::{count, join_some};
use crate::model::units::span;
use crate::render::{Cell, Column, CsvTable, Flow, Layout, NONE, Page, Table};

const MAX_ROWS: usize = 20;
const MAX_NAMED: usize = 3;
const MAX_FINDINGS: usize = 5;

impl<Own> WhatIf<Own> {
    /// What limits the verdict is in its own lines, since `--quiet` has no findings or notes.
    fn draw_verdict(&self, page: &mut Page, sentence: &str) {
        let word = match self.safe && !self.not_judged.is_empty() {
            true => "unsure",
            false => verdict_word(self.safe, self.certain),
        };
        page.paragraph("", format!("{word}: {sentence}"));
        if !self.not_judged.is_empty() {
            let shown = &self.not_judged[..self.not_judged.len().min(MAX_NAMED)];
            let more = if shown.len() < self.not_judged.len() {
                "; and more"
            } else {
                ""
            };
            page.paragraph("", format!("not judged: {}{more}", shown.join("; ")));
        }
        if let Some(doubt) = self.doubts.first() {
            page.paragraph("", format!("not certain: {doubt}"));
        }
    }

    fn with_added(&self, heading: String) -> String {
        let added = self.added.iter();
        let added =
            added.map(|it| format!(", with {} like {}", count(it.count, "more node"), it.like));
        heading + &String::from_iter(added)
    }

    fn workloads_that(&self, test: impl Fn(&WorkloadEffect) -> bool) -> Option<String> {
        let found = self.workloads.iter().filter(|it| test(it)).count();
        (found > 0).then(|| count(found, "workload"))
    }

    fn passing_harm(&self) -> String {
        let dark = self.workloads_that(|it| it.goes_dark() && it.after > 0);
        dark.map(|it| format!("; {it} would go dark for a time"))
            .unwrap_or_default()
    }

    fn draw_workloads(&self, page: &mut Page, is_timed: bool) {
        let titles = ["WORKLOAD", "READY", "LOWEST", "AFTER"].into_iter();
        let mut table = Table::new(titles.chain(is_timed.then_some("BACK")).map(Column::new));
        for it in self.workloads.iter().take(page.rows(MAX_ROWS)) {
            let back = match it.back_after_seconds {
                _ if it.short > 0 => "not all".to_owned(),
                _ if it.waiting > 0 => "by hand".to_owned(),
                Some(seconds) => format!(
                    "~{}",
                    span(SignedDuration::from_mins(
                        seconds.min(i32::MAX.into()) / 60 + i64::from(seconds % 60 > 0)
                    ))
                ),
                None => NONE.to_owned(),
            };
            let cells = [
                it.workload.to_string().into(),
                format!("{}/{}", it.before, it.wanted).into(),
                Cell::from(it.lowest.to_string()).flagged_if(it.goes_dark()),
                Cell::from(it.after.to_string()).flagged_if(it.short + it.waiting > 0),
            ];
            table.row(cells.into_iter().chain(is_timed.then(|| back.into())));
        }
        draw_rows(page, table, self.workloads.len(), "workload");
    }

    fn draw_moves(&self, page: &mut Page) {
        let mut table = Table::new(["POD", "FROM", "LIKELY TO"].map(Column::new));
        if self.moves.len() > page.rows(MAX_ROWS) {
            return page.remark(format!(
                "-o wide says where each of the {} would go",
                count(self.moves.len(), "pod")
            ));
        }
        for it in &self.moves {
            let node = |name: &Option<String>| Cell::from(name.as_deref().unwrap_or(NONE));
            let pod = format!("{}/{}", it.namespace, it.pod).into();
            table.row([
                pod,
                node(&it.from),
                node(&it.to).flagged_if(it.to.is_none()),
            ]);
        }
        draw_rows(page, table, self.moves.len(), "pod");
    }

    /// A row for each pod that blocks, and for each that moves.
    fn pods_csv(&self, blockers: &[Blocker]) -> CsvTable {
        let blocked = blockers.iter().map(|it| {
            let (kind, budget) = (it.kind.to_string(), it.budget.clone().unwrap_or_default());
            [
                it.namespace.clone(),
                it.pod.clone(),
                it.node.clone(),
                String::new(),
                kind,
                budget,
                it.why.clone(),
            ]
        });
        let moved = self.moves.iter().map(|it| {
            let [from, to] = [&it.from, &it.to].map(|it| it.clone().unwrap_or_default());
            [
                it.namespace.clone(),
                it.pod.clone(),
                from,
                to,
                String::new(),
                String::new(),
                it.reasons.join("; "),
            ]
        });
        let (rows, not_judged) = (
            Vec::from_iter(blocked.chain(moved)),
            self.not_judged.join("; "),
        );
        let names = [
            "namespace",
            "pod",
            "from",
            "to",
            "blocker",
            "budget",
            "reasons",
        ]
        .into_iter();
        let columns = (names.enumerate()).fold(CsvTable::of(&rows), |all, (at, name)| {
            all.text(name, |row| Some(&row[at]))
        });
        columns.text("not_judged", |_| Some(&not_judged)).done()
    }
}

fn verdict_word(is_safe: bool, is_certain: bool) -> &'static str {
    match (is_safe, is_certain) {
        (true, true) => "yes",
        (true, false) => "probably",
        (false, true) => "no",
        (false, false) => "probably not",
    }
}

fn draw_rows(page: &mut Page, table: Table, rows: usize, noun: &str) {
    if rows > 0 {
        page.gap();
        page.table(table);
    }
    if let hidden @ 1.. = rows.saturating_sub(page.rows(MAX_ROWS)) {
        page.remark(format!(
            "and {}: -o wide lists all",
            count(hidden, &format!("more {noun}"))
        ));
    }
}

fn named(nodes: &[String]) -> String {
    match nodes.len() {
        ..=MAX_NAMED => join_some(nodes, MAX_NAMED),
        many => count(many, "node"),
    }
}

impl Layout for WhatIf<Drained> {
    const FINDING_KINDS: &[FindingKind] = &[
        DrainBlocked,
        LeftShort,
        NodesNeeded,
        Preempts,
        GoesDark,
        NotJudged,
    ];
    const MAX_FINDINGS_OF_A_KIND: usize = MAX_FINDINGS;
    const FINDING_FLOW: Flow = Flow::Prose;

    fn heading(&self) -> String {
        self.with_added(format!("a drain of {}", named(&self.own.order)))
    }

    fn draw(&self, page: &mut Page) {
        let Drained {
            blockers, order, ..
        } = &self.own;
        let blocked: HashSet<&String> = blockers.iter().map(|it| &it.node).collect();
        let short = self.workloads_that(|it| it.short > 0 && !self.safe);
        let stop = blockers
            .iter()
            .find(|it| it.kind.hangs())
            .or(blockers.first());
        let sentence = match (stop, short) {
            (Some(stop), _) => {
                let verb = if stop.kind.hangs() { "hang" } else { "fail" };
                let share = format!(
                    "; {} of {} can be drained",
                    order.len() - blocked.len(),
                    count(order.len(), "node")
                );
                format!(
                    "the drain would {verb} at {}{}",
                    stop.node,
                    if order.len() > 1 { &share } else { "" }
                )
            }
            (None, Some(short)) => format!("the drain would finish, but leave {short} short"),
            (None, None) => {
                let moved = self.moves.iter().filter(|it| it.to.is_some()).count();
                format!(
                    "the drain would finish, and move {}{}",
                    count(moved, "pod"),
                    self.passing_harm()
                )
            }
        };
        self.draw_verdict(page, &sentence);
        if order.len() > 1 {
            page.remark(format!("order: {}", join_some(order, page.limit(MAX_ROWS))));
        }
        let mut table = Table::new(["BLOCKED BY", "NODE", "POD", "WHY"].map(Column::new));
        for it in blockers.iter().take(page.rows(MAX_ROWS)) {
            let cause = match it.budget.as_ref().filter(|_| it.kind.hangs()) {
                Some(budget) => format!("budget {budget}"),
                None => it.kind.words().to_owned(),
            };
            table.row(
                [
                    cause,
                    it.node.clone(),
                    format!("{}/{}", it.namespace, it.pod),
                    it.why.clone(),
                ]
                .map(Cell::from),
            );
        }
        draw_rows(page, table, blockers.len(), "blocker");
        self.draw_workloads(page, false);
        self.draw_moves(page);
    }

    fn csv(&self) -> CsvTable {
        self.pods_csv(&self.own.blockers)
    }

    fn is_no(&self) -> bool {
        !self.safe
    }
}

impl Layout for WhatIf<Lost> {
    const FINDING_KINDS: &[FindingKind] = &[
        LeftShort,
        NodesNeeded,
        Preempts,
        GoesDark,
        WaitsForHand,
        QuotaHeld,
        NotJudged,
    ];
    const MAX_FINDINGS_OF_A_KIND: usize = MAX_FINDINGS;
    const FINDING_FLOW: Flow = Flow::Prose;

    fn heading(&self) -> String {
        let removed = if self.own.removed { " and removal" } else { "" };
        self.with_added(format!("the loss{removed} of {}", named(&self.own.nodes)))
    }

    fn draw(&self, page: &mut Page) {
        let waiting = self.workloads_that(|it| it.waiting > 0);
        let sentence = match (self.workloads_that(|it| it.short > 0), waiting) {
            _ if self.own.evictions_held => {
                "too many nodes are down for Kubernetes to replace their pods".to_owned()
            }
            (Some(short), Some(waiting)) => {
                format!("{short} would stay short, and {waiting} would need pods deleted by hand")
            }
            (Some(short), None) => format!("{short} would stay short"),
            (None, Some(waiting)) => {
                format!(
                    "there is room for every pod, but {waiting} would need pods deleted by hand"
                )
            }
            (None, None) if self.workloads.is_empty() => "no pod would have to move".to_owned(),
            (None, None) if self.workloads.iter().any(|it| it.reason.is_some()) => {
                "every pod that works now would come back by itself".to_owned()
            }
            (None, None) => "every pod would come back by itself".to_owned(),
        };
        self.draw_verdict(page, &(sentence + &self.passing_harm()));
        self.draw_workloads(page, true);
        self.draw_moves(page);
    }

    fn csv(&self) -> CsvTable {
        self.pods_csv(&[])
    }

    fn is_no(&self) -> bool {
        !self.safe
    }
}

impl Layout for WhatIf<Losses> {
    const FINDING_KINDS: &[FindingKind] =
        &[LeftShort, NodesNeeded, GoesDark, WaitsForHand, NotJudged];
    const MAX_FINDINGS_OF_A_KIND: usize = MAX_NAMED;
    const FINDING_FLOW: Flow = Flow::Prose;

    fn heading(&self) -> String {
        let each = self.own.label.as_deref().unwrap_or("node");
        self.with_added(format!("the loss of each {each} in turn"))
    }

    fn draw(&self, page: &mut Page) {
        let losses = &self.own.losses;
        let sentence = match losses.iter().filter(|it| !it.safe).count() {
            0 => format!(
                "no workload would stay short, whichever of the {} is lost",
                losses.len()
            ),
            many => format!("{many} of the {} cannot be lost safely", losses.len()),
        };
        self.draw_verdict(page, &sentence);
        let titles = [
            "LOST",
            "NODES",
            "SAFE",
            "PODS SHORT",
            "PODS WAITING",
            "WORKLOADS DARK",
        ];
        let mut table = Table::new(titles.map(Column::new));
        for it in losses.iter().take(page.rows(MAX_ROWS)) {
            let safe = verdict_word(it.safe, it.certain);
            let lead = [
                it.subject.clone().into(),
                it.nodes.len().to_string().into(),
                Cell::from(safe).flagged_if(!it.safe),
            ];
            let counts = [it.short(), it.waiting(), it.dark()].map(|it| Cell::from(it.to_string()));
            table.row(lead.into_iter().chain(counts));
        }
        draw_rows(page, table, losses.len(), "row");
    }

    fn csv(&self) -> CsvTable {
        let not_judged = self.not_judged.join("; ");
        CsvTable::of(&self.own.losses)
            .text("subject", |it| Some(&it.subject))
            .text("nodes", |it| Some(it.nodes.len()))
            .text("safe", |it| Some(it.safe))
            .text("certain", |it| Some(it.certain))
            .text("pods_short", |it| Some(it.short()))
            .text("pods_waiting", |it| Some(it.waiting()))
            .text("workloads_dark", |it| Some(it.dark()))
            .text("not_judged", |_| Some(&not_judged))
            .done()
    }

    fn is_no(&self) -> bool {
        !self.safe
    }
}

impl Layout for WhatIf<Applied> {
    const FINDING_KINDS: &[FindingKind] = &[
        RolloutStalls,
        LeftShort,
        NodesNeeded,
        Preempts,
        GoesDark,
        NotJudged,
    ];
    const FINDING_FLOW: Flow = Flow::Prose;

    fn heading(&self) -> String {
        self.with_added(format!(
            "the rollout of {}",
            count(self.own.rollouts.len(), "workload")
        ))
    }

    fn draw(&self, page: &mut Page) {
        let all = &self.own.rollouts;
        let stalled = Vec::from_iter(all.iter().filter(|it| !it.completes));
        let sentence = match (
            &stalled[..],
            self.workloads_that(|it| it.short > 0 && !self.safe),
        ) {
            ([], None) if all.iter().all(|it| it.updated == 0 && it.old > 0) => {
                "it would replace no pod".to_owned()
            }
            ([], None) => format!("it would roll out{}", self.passing_harm()),
            ([], Some(short)) => format!("it would roll out, but leave {short} short"),
            ([only], _) => format!(
                "{} would stall at {} of {} updated",
                only.workload, only.updated, only.wanted
            ),
            _ => format!(
                "{} of {} would stall",
                stalled.len(),
                count(all.len(), "rollout")
            ),
        };
        self.draw_verdict(page, &sentence);
        self.draw_workloads(page, false);
        if page.is_wide() {
            self.draw_moves(page);
        }
    }

    fn csv(&self) -> CsvTable {
        let not_judged = self.not_judged.join("; ");
        CsvTable::of(&self.own.rollouts)
            .text("namespace", |it| Some(&it.workload.namespace))
            .text("kind", |it| Some(&it.workload.kind))
            .text("name", |it| Some(&it.workload.name))
            .text("completes", |it| Some(it.completes))
            .text("wanted", |it| Some(it.wanted))
            .text("updated", |it| Some(it.updated))
            .text("reason", |it| it.reason.as_ref())
            .text("not_judged", |_| Some(&not_judged))
            .done()
    }

    fn is_no(&self) -> bool {
        !self.safe
    }
}
