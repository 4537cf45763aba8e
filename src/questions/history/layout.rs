//! Stays as a table with a timeline, or the pods of one moment with their sums.

use jiff::{SignedDuration, Timestamp};

use crate::analysis::finding::FindingKind;
use crate::analysis::history::row::StayRow;
use crate::analysis::history::{Amounts, PodsAt, Timeline};
use crate::model::moment::Clock;

use crate::model::text::{count, join_some};
use crate::model::units::{Share, amount, span};
use crate::model::{Amount, Gap, ResourceName, Span};
use crate::render::cells::{amount_cell, left, marked_time, stated};
use crate::render::{Cell, Column, CsvTable, Flow, Layout, NONE, Page, Table};

const SLOTS: usize = 20;
const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const MAX_ENDED: usize = 40;
const MAX_EVENTS: usize = 10;
const MAX_GAPS: usize = 3;
const CPU: &ResourceName = &ResourceName::Cpu;
const MEMORY: &ResourceName = &ResourceName::Memory;

impl Layout for Timeline {
    const FINDING_KINDS: &[FindingKind] = &[FindingKind::PodDisrupted];
    const MAX_FINDINGS_OF_A_KIND: usize = 5;

    const FINDING_FLOW: Flow = Flow::Prose;

    fn heading(&self) -> String {
        let clock = &self.clock;
        let when = match &self.at {
            Some(at) => format!("at {}", clock.full(at.time)),
            None => stretch(clock, self.span),
        };
        let scope = self.part_of_node().map(|it| format!(", namespace {it}"));
        let (scope, pods) = (scope.unwrap_or_default(), count(self.stays.len(), "pod"));
        format!("{}{scope}, {when}, {pods}", self.subject)
    }

    fn draw(&self, page: &mut Page) {
        match &self.at {
            Some(at) => self.draw_moment(at, page),
            None => self.draw_span(page),
        }
        self.draw_legend(page);
        self.draw_events(page);
    }

    fn csv(&self) -> CsvTable {
        CsvTable::of(&self.stays)
            .text("namespace", |row| Some(&row.namespace))
            .text("pod", |row| Some(&row.pod))
            .text("uid", |row| row.uid.as_ref())
            .text("node", |row| row.node.as_ref())
            .text("from", |row| Some(row.from))
            .text("to", |row| row.to)
            .text("from_uncertain", |row| Some(row.from_uncertain))
            .text("to_uncertain", |row| Some(row.to_uncertain))
            .text("cause", |row| row.cause)
            .text("inferred", |row| Some(row.inferred))
            .figure(CPU, "requests", |row| row.cpu.requests)
            .figure(MEMORY, "requests", |row| row.memory.requests)
            .done()
    }
}

impl Timeline {
    /// The namespace, where only that one's share of a node is shown.
    fn part_of_node(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|_| self.is_of_node)
    }

    /// Every pod that is still there, and those that left last.
    fn shown(&self, most_ended: usize) -> impl Iterator<Item = &StayRow> {
        let rows = self.stays.iter().enumerate();
        let mut ends = Vec::from_iter(rows.clone().filter_map(|(at, row)| Some((row.to?, at))));
        ends.sort_unstable();
        let cut = ends.into_iter().nth_back(most_ended);
        let is_shown = move |at, row: &StayRow| row.to.is_none_or(|to| Some((to, at)) > cut);
        rows.filter_map(move |(at, row)| is_shown(at, row).then_some(row))
    }

    fn draw_span(&self, page: &mut Page) {
        let [first, last] =
            [self.span.from, self.span.to].map(|it| self.clock.format(it, self.axis_format()));
        let axis = format!("{first}{last:>0$}", SLOTS - first.len());
        let mut table = Table::new(self.titles(&["FROM", "TO", &axis, "LEFT"]));
        let most_ended = page.limit(MAX_ENDED);
        let shown: Vec<&StayRow> = self.shown(most_ended).collect();
        for row in &shown {
            let rest = [self.bar(row), left(row, page.is_wide())].map(Cell::from);
            table.row(self.start_of(row).chain(self.times(row)).chain(rest));
        }
        for resource in [CPU, MEMORY] {
            if let Some((line, peak)) = self.sparkline(resource) {
                let cells = [&format!("{resource} used"), "", "", "", "", &line, &peak];
                table.row(cells.map(Cell::from));
            }
        }
        page.table(table);
        let hidden = self.stays.len() - shown.len();
        if hidden > 0 {
            let pods = count(hidden, "pod");
            page.line(format!(
                "and {pods} that left earlier, -o wide lists them all"
            ));
        }
    }

    fn draw_moment(&self, at: &PodsAt, page: &mut Page) {
        let mut table = Table::new(self.titles(&["MEM LIMIT", "FROM", "TO", "LEFT"]));
        for row in &self.stays {
            let limit = [amount_cell(MEMORY, row.memory.limits)];
            let left = [left(row, page.is_wide()).into()];
            let start = self.start_of(row).chain(limit);
            table.row(start.chain(self.times(row)).chain(left));
        }
        let mut sum = |label: &str, amounts: Amounts| {
            let node = (!self.is_of_node).then(Cell::default);
            let figures = [CPU, MEMORY].map(|it| amount_cell(it, amounts.of(it)));
            table.row([Cell::from(label)].into_iter().chain(node).chain(figures));
        };
        let scope = self.part_of_node().map(|it| format!(" in {it}"));
        let label = format!("requested{}", scope.unwrap_or_default());
        sum(&label, at.requests);
        if self.is_of_node {
            let label = at.usage.map_or("used".to_owned(), |it| {
                format!("used at {}", self.time(it.time, false))
            });
            sum(&label, at.usage.map(|it| it.used).unwrap_or_default());
            sum("allocatable", self.allocatable);
        }
        page.table(table);
    }

    fn titles(&self, rest: &[&str]) -> Vec<Column> {
        let node = (!self.is_of_node).then_some("NODE");
        let start = ["POD"].into_iter().chain(node).chain(["CPU", "MEM"]);
        start.chain(rest.iter().copied()).map(Column::new).collect()
    }

    fn start_of(&self, row: &StayRow) -> impl Iterator<Item = Cell> {
        let (name, node) = match self.is_of_node {
            true => (row.label(), None),
            false => (
                row.pod.clone(),
                Some(row.node.as_deref().unwrap_or(NONE).into()),
            ),
        };
        let requests =
            [(CPU, row.cpu), (MEMORY, row.memory)].map(|(resource, asked)| match asked.requests {
                Some(requests) => amount_cell(resource, stated(requests)),
                None => "?".into(),
            });
        [Cell::from(name)].into_iter().chain(node).chain(requests)
    }

    fn times(&self, row: &StayRow) -> [Cell; 2] {
        let to = (row.to).map_or(NONE.to_owned(), |to| self.time(to, row.to_uncertain));
        [self.time(row.from, row.from_uncertain), to].map(Cell::from)
    }

    fn time(&self, time: Timestamp, is_uncertain: bool) -> String {
        marked_time(&self.clock, time, self.context(), is_uncertain)
    }

    fn axis_format(&self) -> &'static str {
        match self.span.to.duration_since(self.span.from).as_mins() {
            ..10 => "%T",
            10..=1440 => "%R",
            _ => "%m-%d",
        }
    }

    fn slot(&self, time: Timestamp) -> usize {
        let [part, whole] = [time, self.span.to].map(|it| it.duration_since(self.span.from));
        let slot = part.as_millis() * SLOTS as i128 / whole.as_millis().max(1);
        slot.clamp(0, SLOTS as i128 - 1) as usize
    }

    fn bar(&self, row: &StayRow) -> String {
        let mut bar = ['.'; SLOTS];
        let first = self.slot(row.from);
        let mark = if row.node.is_some() { '=' } else { '-' };
        bar[first..=self.slot(row.to.unwrap_or(self.span.to)).max(first)].fill(mark);
        for gap in &self.gaps {
            // Only slots wholly inside a gap, or `record --once` from cron would blank every bar.
            let start = self.slot(gap.from) + usize::from(gap.from >= self.span.from);
            let is_never_closed = self.covered.is_some_and(|it| it.to < gap.to);
            let runs_on = gap.to > self.span.to || is_never_closed;
            let end = self.slot(gap.to) + usize::from(runs_on);
            (bar.iter_mut().take(end).skip(start))
                .filter(|mark| **mark == '=')
                .for_each(|mark| *mark = '?');
        }
        let kills = row.oom_kills.iter().map(|kill| kill.time);
        for time in kills.filter(|time| self.span.contains(*time)) {
            bar[self.slot(time)] = '!';
        }
        bar.iter().collect()
    }

    /// Each slot's highest sample, against the node's size where that is known.
    fn sparkline(&self, resource: &ResourceName) -> Option<(String, String)> {
        let mut peaks: [Option<Amount>; SLOTS] = [None; SLOTS];
        for sample in &self.usage {
            let peak = &mut peaks[self.slot(sample.time)];
            *peak = sample.used.of(resource).max(*peak);
        }
        let peak = peaks.iter().copied().max()??;
        let size = self.allocatable.of(resource);
        let top = size.unwrap_or(peak).max(1);
        let level = |used: Amount| LEVELS[(used * 8 / top).clamp(0, 7) as usize];
        let share = size.and_then(|size| Share::new(peak, size));
        let peak = share.map_or(amount(resource, peak), |share| {
            format!("{}%", share.percent())
        });
        let line = peaks.iter().map(|peak| peak.map_or(' ', level));
        Some((line.collect(), format!("peak {peak}")))
    }

    fn draw_legend(&self, page: &mut Page) {
        let any = |test: fn(&StayRow) -> bool| self.stays.iter().any(test);
        let mut kills = self.stays.iter().flat_map(|row| &row.oom_kills);
        let has_kills = self.at.is_none() && kills.any(|kill| self.span.contains(kill.time));
        let has_unplaced = self.at.is_none() && any(|row| row.node.is_none());
        let has_uncertain = any(|row| row.from_uncertain || row.to_uncertain);
        let no_requests = match self.resolution_seconds {
            Some(_) => "? requests not known",
            None => "? known only from events",
        };
        let marks = [
            has_kills.then_some("! an OOM kill"),
            has_unplaced.then_some("- on no known node"),
            has_uncertain.then_some("~ not seen as it happened"),
            any(|row| row.cpu.requests.is_none()).then_some(no_requests),
            any(|row| row.inferred).then_some("* inferred"),
        ];
        let used = Vec::from_iter(marks.into_iter().flatten());
        if !used.is_empty() {
            page.remark(used.join("   "));
        }
        draw_limits(
            &self.gaps,
            self.resolution_seconds,
            |it| self.time(it, false),
            page,
        );
    }

    fn draw_events(&self, page: &mut Page) {
        if self.events.is_empty() || page.is_quiet() {
            return;
        }
        let hidden = self.events.len().saturating_sub(page.limit(MAX_EVENTS));
        let mut table = Table::new(["TIME", "NODE EVENT", ""].map(Column::new));
        for entry in &self.events[hidden..] {
            let meaning = entry.meaning.as_ref().filter(|_| !page.is_wide());
            let mut words = meaning.unwrap_or(&entry.message).clone();
            if entry.count > 1 {
                let first = self.time(entry.first_time, false);
                words += &format!(" ({} times since {first})", entry.count);
            }
            table.row([&self.time(entry.time, false), &entry.reason, &words].map(Cell::from));
        }
        page.gap();
        page.table(table);
        if hidden > 0 {
            page.line(format!("and {hidden} earlier, -o wide lists them all"));
        }
    }
}

/// For a heading, such as `2026-01-12 02:00 to 09:30 UTC`.
pub(super) fn stretch(clock: &Clock, span: Span) -> String {
    let day = |time| clock.zone.to_datetime(time).date();
    let is_one_day = day(span.from) == day(span.to);
    let from = clock.format_among(span.from, "%F %R", [span.to]);
    let to = clock.format(span.to, if is_one_day { "%R %Z" } else { "%F %R %Z" });
    format!("{from} to {to}")
}

pub(super) fn draw_limits(
    gaps: &[Gap],
    resolution_seconds: Option<i64>,
    time: impl Fn(Timestamp) -> String,
    page: &mut Page,
) {
    let gap = |gap: &Gap| [gap.from, gap.to].map(&time).join(" to ");
    let gaps: Vec<String> = gaps.iter().rev().map(gap).collect();
    if !gaps.is_empty() {
        let (number, times) = (count(gaps.len(), "gap"), join_some(&gaps, MAX_GAPS));
        page.remark(format!("{number} in the record: {times}"));
    }
    if let Some(seconds) = resolution_seconds {
        let step = span(SignedDuration::from_secs(seconds));
        page.remark(format!("times are from samples, and can be off by {step}"));
    }
}
