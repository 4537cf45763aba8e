//! OOM kills, a row for each victim, then what is inferred about them.

use crate::analysis::finding::FindingKind;
use crate::analysis::oom::Kills;
use crate::analysis::oom::kill::{Candidate, Kill, LimitScope, TimeBasis, memory};
use crate::model::oom::OomKiller;
use crate::model::text::{count, join_some};
use crate::render::{Cell, Column, CsvTable, Layout, NONE, Page, Table};

const MAX_KILLS: usize = 20;
const MAX_CANDIDATES: usize = 4;
const MAX_LIMIT_HITS: usize = 10;
const MAX_INFERENCES: usize = 3;
const LIKELY: &str = "By inference: the runtime said Error, 137, and the kubelet did not kill it.";
const UNTOLD: &str = "(not known)";
const NOTHING_TO_KILL: &str = "The kernel found nothing that it could kill at these limits:";

type Cells<'a> = (&'a str, &'a dyn Fn(&Kill) -> Option<String>);

impl Layout for Kills {
    const FINDING_KINDS: &[FindingKind] = &[FindingKind::OomKill];
    const MAX_FINDINGS_OF_A_KIND: usize = 5;

    fn heading(&self) -> String {
        let node = self.node.iter().map(|name| format!("node {name}, "));
        let namespace = (self.namespace.iter()).map(|name| format!("namespace {name}, "));
        let some = |number, noun| (number > 0).then(|| count(number, noun));
        let fruitless = self.nothing_to_kill.iter().filter_map(|it| it.reports);
        let counts = [
            some(self.kills.len(), "OOM kill"),
            some(self.likely_kills.len(), "likely OOM kill"),
            some(fruitless.sum(), "OOM report").map(|it| it + " with nothing to kill"),
        ];
        let kills = match Vec::from_iter(counts.into_iter().flatten()) {
            counts if counts.is_empty() => "no OOM kills".to_owned(),
            counts => counts.join(", "),
        };
        let since = (self.since).map(|since| format!(" since {}", self.clock.full(since)));
        node.chain(namespace).chain([kills]).chain(since).collect()
    }

    fn draw(&self, page: &mut Page) {
        self.draw_rows(&self.kills, page);
        let mut is_first = self.kills.is_empty();
        for (rows, title) in [
            (&self.likely_kills, LIKELY),
            (&self.nothing_to_kill, NOTHING_TO_KILL),
        ] {
            if !rows.is_empty() {
                if !std::mem::take(&mut is_first) {
                    page.gap();
                }
                page.line(title);
                self.draw_rows(rows, page);
            }
        }
        self.draw_limit_hits(page);
        if page.is_quiet() {
            return;
        }
        let (tables, inferences) = (page.limit(1), page.limit(MAX_INFERENCES));
        let latest = || self.kills.iter().rev();
        let with_table = latest().filter(|kill| !kill.largest.is_empty());
        let inferred: Vec<_> = latest().filter(|kill| kill.inference.is_some()).collect();
        (with_table.take(tables)).for_each(|kill| draw_largest(kill, page));
        (inferred.iter().take(inferences)).for_each(|kill| draw_inference(kill, page));
        if inferred.len() > inferences {
            page.line("-o wide has the candidates for the earlier kills");
        }
        if !inferred.is_empty() || latest().any(|kill| !kill.largest.is_empty()) {
            page.gap();
        }
    }

    fn csv(&self) -> CsvTable {
        let rows = Vec::from_iter(self.all().cloned());
        CsvTable::of(&rows)
            .text("time", |kill| kill.time)
            .text("uptime_seconds", |kill| kill.uptime_seconds)
            .text("node", |kill| kill.node.as_ref())
            .text("pid", |kill| kill.pid)
            .text("process", |kill| kill.process.as_ref())
            .text("scope", |kill| kill.scope)
            .text("pod_uid", |kill| kill.identity.pod_uid.as_ref())
            .text("container_id", |kill| kill.identity.container_id.as_ref())
            .text("namespace", |kill| kill.identity.namespace.as_ref())
            .text("pod", |kill| kill.identity.pod.as_ref())
            .text("container", |kill| kill.identity.container.as_ref())
            .number("anon_rss_bytes", |kill| kill.anon_rss_bytes)
            .number("limit_bytes", |kill| kill.limit_bytes)
            .number("container_limit_bytes", |kill| kill.container_limit_bytes)
            .text("restarts", |kill| kill.restarts)
            .text("outcome", |kill| Some(kill.outcome))
            .text("killer", |kill| Some(kill.killer))
            .done()
    }
}

impl Kills {
    fn draw_rows(&self, all: &[Kill], page: &mut Page) {
        if all.is_empty() {
            return;
        }
        let earlier = match page.is_quiet() {
            true => 0,
            false => all.len().saturating_sub(page.rows(MAX_KILLS)),
        };
        page.table(self.table(all, &all[earlier..], page.is_wide()));
        if earlier > 0 {
            page.line(format!("and {earlier} earlier, -o wide lists them all"));
        }
    }

    fn draw_limit_hits(&self, page: &mut Page) {
        let hits = self.limit_hits.as_deref().unwrap_or_default();
        if hits.is_empty() || page.is_quiet() {
            return;
        }
        let most = page.limit(MAX_LIMIT_HITS);
        let mut table = Table::new(["POD", "CONTAINER", "TIMES", "LAST"].map(Column::new));
        let kills = self.all().filter_map(|kill| kill.time);
        let others = Vec::from_iter(
            kills
                .chain(hits.iter().map(|hit| hit.last))
                .chain([self.clock.now]),
        );
        for hit in hits.iter().take(most) {
            let pod = format!("{}/{}", hit.namespace, hit.pod);
            let last = (self.clock).format_among(hit.last, "%b %d %R", others.iter().copied());
            let container = Some(&*hit.container).filter(|it| !it.is_empty());
            let container = container.unwrap_or(UNTOLD).to_owned();
            table.row([pod, container, hit.times.to_string(), last].map(Cell::from));
        }
        page.gap();
        page.line("hit its limit, so that the kernel had to reclaim memory, which is not a kill:");
        page.table(table);
        if hits.iter().take(most).any(|hit| hit.container.is_empty()) {
            page.line(format!(
                "{UNTOLD}: the pod's limit, or that of a container that cannot be told"
            ));
        }
        if hits.len() > most {
            page.line(format!("-o wide has {} more", hits.len() - most));
        }
        page.gap();
    }

    /// A column that is empty in every row is left out, since each place knows different things.
    fn table(&self, all: &[Kill], rows: &[Kill], is_wide: bool) -> Table {
        let zone = (self.clock).common_zone(rows.iter().filter_map(|kill| kill.time));
        let time = zone
            .as_ref()
            .map_or("TIME".to_owned(), |it| format!("TIME {it}"));
        let first = &all[0];
        let is_one_node = all.iter().all(|kill| kill.node == first.node);
        let shows_node = is_wide || !is_one_node || self.node.is_none() && first.restarts.is_some();
        let wide = |value: &dyn ToString| is_wide.then(|| value.to_string());
        let columns: [Cells; 14] = [
            (&time, &|kill| self.time(kill, zone.as_deref())),
            ("NODE", &|kill| kill.node.clone().filter(|_| shows_node)),
            ("PROCESS", &Kill::process_label),
            ("POD", &|kill| Some(pod(kill))),
            ("CONTAINER", &|kill| kill.identity.container_label()),
            ("HELD", &|kill| kill.anon_rss_bytes.map(memory)),
            ("LIMIT", &|kill| kill.container_limit_bytes.map(memory)),
            ("RESTARTS", &|kill| Some(kill.restarts?.to_string())),
            ("LIMIT HIT", &limit_hit),
            ("KILLED BY", &|it| {
                (it.killer != OomKiller::Kernel).then(|| it.killer.to_string())
            }),
            ("TIMES", &|kill| Some(kill.reports?.to_string())),
            ("SCORE ADJ", &|it| wide(&it.oom_score_adj?)),
            ("POD UID", &|it| wide(it.identity.pod_uid.as_ref()?)),
            ("CONTAINER ID", &|it| {
                wide(it.identity.container_id.as_ref()?)
            }),
        ];
        let shown: Vec<_> = (columns.iter())
            .filter(|(_, cell)| rows.iter().any(|kill| cell(kill).is_some()))
            .collect();
        let mut table = Table::new(shown.iter().map(|(title, _)| Column::new(title)));
        for kill in rows {
            let cells = shown.iter().map(|(_, cell)| cell(kill));
            table.row(cells.map(|it| it.map_or(NONE.into(), Cell::from)));
        }
        table
    }

    /// With no zone in the column's title, each time names its own.
    fn time(&self, kill: &Kill, zone: Option<&str>) -> Option<String> {
        let Some(time) = kill.time else {
            return Some(format!("boot+{:.0}s", kill.uptime_seconds?.floor()));
        };
        let year = |time| self.clock.zone.to_datetime(time).year();
        let says_year =
            year(time) != year(self.clock.now) && kill.time_basis != Some(TimeBasis::AssumedYear);
        let format = if says_year { "%F %T" } else { "%b %d %T" };
        let own_zone = if zone.is_none() { " %Z" } else { "" };
        Some(self.clock.format(time, &format!("{format}{own_zone}")))
    }
}

fn pod(kill: &Kill) -> String {
    let unit = || kill.unit().map(|unit| format!("({unit})"));
    (kill.identity.pod_label().or_else(unit)).unwrap_or(NONE.to_owned())
}

fn limit_hit(kill: &Kill) -> Option<String> {
    let size = kill.limit_bytes.map(memory);
    let scope = kill.scope.map(LimitScope::words);
    let words: Vec<&str> = scope.into_iter().chain(size.as_deref()).collect();
    (!words.is_empty()).then(|| words.join(" "))
}

fn draw_largest(kill: &Kill, page: &mut Page) {
    let is_inferred = kill.largest.iter().any(|it| !it.candidates.is_empty());
    let may_be = is_inferred.then_some("MAY BE (inferred from the score)");
    let titles = ["PROCESS", "RSS", "SCORE ADJ", may_be.unwrap_or_default()];
    let mut table = Table::new(titles.map(Column::new));
    for process in &kill.largest {
        let name = |it: &Candidate| {
            let (pod, container) = (it.identity.pod_label()?, it.identity.container.as_ref()?);
            Some(format!("{pod} {container}"))
        };
        let names: Vec<_> = process.candidates.iter().filter_map(name).collect();
        let cells = [
            format!("{} ({})", process.process, process.pid),
            memory(process.rss_bytes),
            process.oom_score_adj.to_string(),
            join_some(&names, page.limit(1)),
        ];
        table.row(cells.map(Cell::from));
    }
    page.gap();
    let victim = victim(kill);
    page.line(format!("The largest processes when {victim} was killed:"));
    page.table(table);
}

fn draw_inference(kill: &Kill, page: &mut Page) {
    let candidates = kill.inference.iter().flat_map(|it| &it.candidates);
    let most = page.limit(MAX_CANDIDATES);
    let total = candidates.clone().count();
    page.gap();
    let verdict = match total {
        0 => "No pod now on the node has its score: a host process, or a pod that is gone.",
        _ => "By inference, it may be:",
    };
    let unnamed = match kill.killer {
        OomKiller::Kernel => "The kernel".to_owned(),
        program => program.to_string(),
    };
    let unnamed = format!("{unnamed} names no pod for {}. {verdict}", victim(kill));
    page.paragraph("", unnamed);
    for candidate in candidates.take(most) {
        page.line_after("  ", candidate.identity.label().unwrap_or_default());
        (candidate.evidence.iter()).for_each(|it| page.paragraph("    ", it));
    }
    if let hidden @ 1.. = total.saturating_sub(most) {
        page.line_after("  ", format!("and {hidden} more, -o wide lists them all"));
    }
}

fn victim(kill: &Kill) -> String {
    kill.process_label().unwrap_or("the victim".to_owned())
}
