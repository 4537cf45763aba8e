//! Each answer in a few words. None is called fine unless all that it rests on was read.

use std::collections::HashSet;

use crate::analysis::finding::FindingKind;
use crate::analysis::history::changes::Changes;
use crate::analysis::holders::Holders;
use crate::analysis::nodes::Nodes;
use crate::analysis::note::Topic;
use crate::analysis::oom::Kills;
use crate::analysis::quota::Quotas;
use crate::analysis::report::Report;
use crate::analysis::what_if::{Losses, Shrunk, WhatIf};
use crate::analysis::why::Why;
use crate::analysis::why::triage::by_workload;
use crate::model::Amount;
use crate::model::ResourceName::{Cpu, Memory};
use crate::model::text::count;
use crate::model::units::{Share, amount};
use crate::render::html::{Gist, Tone};

fn gist(tone: Tone, figure: impl Into<String>, words: impl Into<String>) -> Gist {
    Gist {
        tone,
        figure: figure.into(),
        words: words.into(),
    }
}

/// For an answer that is not trouble.
fn mild_tone<Body>(report: &Report<Body>) -> Tone {
    let lacks_data = report
        .notes
        .iter()
        .any(|it| matches!(it.topic, Topic::Unread(_)));
    match (report.findings.is_empty(), report.notes.is_empty()) {
        (false, _) => Tone::Warning,
        (true, true) => Tone::Fine,
        _ if lacks_data => Tone::Unknown,
        _ => Tone::Neutral,
    }
}

fn some_of(some: usize, all: usize, noun: &str) -> String {
    format!("{some} of {}", count(all, noun))
}

pub fn unread() -> Gist {
    gist(Tone::Unknown, "Not known", "because it could not be read")
}

pub fn verdict(report: &Report<Why>) -> String {
    match (
        by_workload(&report.body.troubles).count(),
        mild_tone(report),
    ) {
        (0, Tone::Fine) => "Nothing is in trouble".to_owned(),
        (0, Tone::Warning) => "No workload is in trouble, but there are warnings".to_owned(),
        (0, _) => "Nothing that was read is in trouble".to_owned(),
        (1, _) => "1 workload is in trouble".to_owned(),
        (many, _) => format!("{many} workloads are in trouble"),
    }
}

pub fn triage(report: &Report<Why>) -> Gist {
    let all = Vec::from_iter(by_workload(&report.body.troubles));
    let figure = count(all.len(), "workload");
    match all.iter().filter(|it| it[0].has_nothing_ready()).count() {
        _ if all.is_empty() => gist(mild_tone(report), "No workload", "in trouble"),
        0 => gist(Tone::Trouble, figure, "in trouble"),
        dark => gist(
            Tone::Trouble,
            figure,
            format!("in trouble, {dark} with nothing ready"),
        ),
    }
}

pub fn nodes(report: &Report<Nodes>) -> Gist {
    let Nodes { nodes, total, .. } = &report.body;
    let [cpu, memory] = [total.figures.cpu, total.figures.memory]
        .map(|it| Share::new(it.own.requests, it.allocatable).map_or(0, Share::percent));
    let requested = format!("{cpu}% of cpu and {memory}% of memory requested");
    match nodes.iter().filter(|it| it.ready == Some(false)).count() {
        _ if nodes.is_empty() => gist(Tone::Unknown, "No nodes", "were found"),
        0 => gist(
            mild_tone(report),
            count(nodes.len(), "node"),
            format!("with {requested}"),
        ),
        down => gist(
            Tone::Trouble,
            some_of(down, nodes.len(), "node"),
            format!("NotReady; {requested}"),
        ),
    }
}

pub fn idle(report: &Report<Holders>) -> Gist {
    let rows = &report.body.groups;
    let sum = |resource| {
        let idle = rows.iter().filter_map(|it| it.figures.of(resource).idle);
        Some(amount(resource, idle.reduce(|sum: Amount, it| sum + it)?))
    };
    let bound = if rows.iter().any(|it| it.unsampled_pods > 0) {
        ", among the pods with a sample"
    } else {
        ""
    };
    match sum(&Cpu).zip(sum(&Memory)) {
        Some((cpu, memory)) => gist(
            Tone::Neutral,
            format!("{cpu} cpu idle"),
            format!("and {memory} of memory{bound}"),
        ),
        None if rows.is_empty() => gist(Tone::Unknown, "No pods", "were found on any node"),
        None => gist(
            Tone::Unknown,
            count(rows.len(), "workload"),
            "whose usage is not known",
        ),
    }
}

/// `is_whole` is false if the zones could not be read.
pub fn losses(nodes: &WhatIf<Losses>, zones: Option<&WhatIf<Losses>>, is_whole: bool) -> Gist {
    let both = || {
        [("node", Some(nodes)), ("zone", zones)]
            .into_iter()
            .filter_map(|(noun, it)| Some((noun, it?)))
    };
    let unsafe_share = |(noun, answer): (_, &WhatIf<Losses>)| {
        let all = &answer.own.losses;
        (!answer.safe).then(|| some_of(all.iter().filter(|it| !it.safe).count(), all.len(), noun))
    };
    let is_certain = both().all(|(_, it)| it.own.losses.iter().all(|it| it.certain));
    let any = if zones.is_some() {
        "Any node or zone"
    } else {
        "Any one node"
    };
    match (
        &Vec::from_iter(both().filter_map(unsafe_share))[..],
        is_certain,
    ) {
        ([], _) if !is_whole || both().any(|(_, it)| !it.not_judged.is_empty()) => gist(
            Tone::Unknown,
            any,
            "may be safe to lose; not all was judged",
        ),
        ([], true) => gist(Tone::Fine, any, "can be lost safely"),
        ([], false) => gist(Tone::Neutral, any, "can probably be lost safely"),
        ([first, rest @ ..], _) => {
            let (more, doubt) = (
                rest.iter().map(|it| format!("and {it} ")),
                if is_certain { "" } else { "probably " },
            );
            gist(
                Tone::Warning,
                first,
                format!("{}{doubt}cannot be lost safely", String::from_iter(more)),
            )
        }
    }
}

pub fn quotas(report: &Report<Quotas>) -> Gist {
    let high = report
        .findings
        .iter()
        .filter(|it| it.kind == FindingKind::QuotaHigh);
    let (high, all) = (
        HashSet::<_>::from_iter(high.map(|it| &it.subject)).len(),
        report.body.quotas.len(),
    );
    match (high, all) {
        (_, 0) => gist(Tone::Neutral, "No quotas", "are set"),
        (0, _) => gist(
            mild_tone(report),
            count(all, "quota"),
            "and none nearly full",
        ),
        _ => gist(
            Tone::Warning,
            some_of(high, all, "quota"),
            "full or nearly full",
        ),
    }
}

/// Kubernetes forgets kills, so that none is known is no all-clear.
pub fn oom_kills(report: &Report<Kills>) -> Gist {
    let (kills, likely) = (report.body.kills.len(), report.body.likely_kills.len());
    match (kills, likely) {
        (0, 0) => gist(Tone::Neutral, "No OOM kills", "on record"),
        (0, _) => gist(Tone::Warning, count(likely, "likely OOM kill"), "on record"),
        (_, 0) => gist(Tone::Warning, count(kills, "OOM kill"), "on record"),
        _ => gist(
            Tone::Warning,
            count(kills, "OOM kill"),
            format!("on record, and {likely} likely"),
        ),
    }
}

pub fn shrink(report: &Report<WhatIf<Shrunk>>) -> Gist {
    let answer = &report.body;
    let figure = some_of(answer.own.removable.len(), answer.own.nodes(), "node");
    match (answer.not_judged.is_empty(), answer.certain) {
        _ if answer.own.removable.is_empty() => gist(Tone::Neutral, figure, "could go"),
        (false, _) => gist(Tone::Unknown, figure, "might go; not all was judged"),
        (true, true) => gist(Tone::Neutral, figure, "could go, with no spare room kept"),
        (true, false) => gist(
            Tone::Neutral,
            figure,
            "could probably go, with no spare room kept",
        ),
    }
}

pub fn changes(report: &Report<Changes>) -> Gist {
    let (body, changes) = (&report.body, &report.body.changes);
    let (mild, reach) = match body.watched_from() {
        Some(start) => {
            let start = changes
                .iter()
                .map(|it| it.from.max(body.span.from))
                .fold(start, Ord::min);
            (
                Tone::Neutral,
                format!("on record since {}", body.clock.format(start, "%b %d %R")),
            )
        }
        None => (
            Tone::Unknown,
            "on record, but little was recorded".to_owned(),
        ),
    };
    let words = match changes.iter().filter(|it| it.ongoing).count() {
        0 => reach,
        ongoing => format!("{reach}; {ongoing} still going on"),
    };
    let is_calm = report.findings.is_empty() && !changes.iter().any(|it| it.kind.is_harm());
    gist(
        if is_calm { mild } else { Tone::Warning },
        count(changes.len(), "change"),
        words,
    )
}
