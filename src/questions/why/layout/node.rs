//! Why a node is busy or unwell.

use std::cmp::Reverse;

use jiff::Timestamp;

use crate::analysis::finding::FindingKind;
use crate::analysis::node_health::{
    DiskUse, EventGroup, Kubelet, NodeFigures, NodeHealth, NodePod, Split, Utilization,
};
use crate::model::ResourceName::{Cpu, Memory};
use crate::model::text::{count, join_some};
use crate::model::units::{Share, amount, room, span};
use crate::model::{Amount, Message};
use crate::render::cells::{amount_cell, stated};
use crate::render::{Cell, Column, CsvTable, Layout, NONE, Page, Table};

/// The heaviest by cpu, the heaviest by memory and the first to be evicted: this many of each.
const PODS_OF_A_KIND: usize = 3;
const MAX_EVENTS: usize = 5;
const MAX_MESSAGE_CHARACTERS: usize = 44;

impl Layout for NodeHealth {
    const FINDING_KINDS: &[FindingKind] = &[
        FindingKind::NodeOutsidePods,
        FindingKind::NodeCheckTimeout,
        FindingKind::NodeUnreserved,
        FindingKind::NodeNotReady,
        FindingKind::NodePressure,
        FindingKind::NodeProblem,
        FindingKind::NodeCordoned,
        FindingKind::DrainBlocked,
    ];

    fn heading(&self) -> String {
        let pods = count(self.figures.pods.len(), "pod");
        match self.figures.pods_were_read {
            true => format!("node {}, {pods}", self.node),
            false => format!("node {}", self.node),
        }
    }

    fn draw(&self, page: &mut Page) {
        let figures = &self.figures;
        page.paragraph("", &self.explanation.summary);
        page.gap();
        page.table(usage_table(figures));
        draw_pods(figures, page);
        page.gap();
        if figures.memory.used.is_some() {
            page.paragraph("eviction:   ", eviction(figures));
        }
        if let Some(kubelet) = &figures.kubelet {
            draw_kubelet(kubelet, page);
        }
        let is_short_of_disk = (figures.conditions.iter()).any(|it| it.kind == "DiskPressure");
        if let Some(split) =
            (figures.disk_use.as_ref()).filter(|_| is_short_of_disk || page.is_wide())
        {
            page.paragraph("on disk:    ", disk_use(split));
        }
        page.paragraph("conditions: ", conditions(figures));
        if let Some(verdict) = &self.scale_down {
            page.paragraph("scale-down: ", &verdict.summary);
        }
        draw_events(figures, page);
    }

    fn draw_ending(&self, page: &mut Page) {
        if let Some(next) = &self.next {
            let purpose = Message::from(format!("next, {}: ", next.purpose));
            page.line(purpose.command(next.action.clone()));
            for way in &next.ways {
                page.line_after("  ", way.clone());
            }
        }
    }

    fn csv(&self) -> CsvTable {
        CsvTable::of(&self.figures.pods)
            .text("namespace", |pod| Some(&pod.key.namespace))
            .text("name", |pod| Some(&pod.key.name))
            .figure(&Cpu, "requests", |pod| pod.cpu.requests)
            .figure(&Cpu, "used", |pod| pod.cpu.used)
            .figure(&Memory, "requests", |pod| pod.memory.requests)
            .figure(&Memory, "used", |pod| pod.memory.used)
            .number("priority", |pod| Amount::from(pod.priority))
            .text("exempt", |pod| Some(pod.exempt))
            .text("eviction_rank", |pod| pod.eviction_rank)
            .done()
    }
}

fn usage_table(figures: &NodeFigures) -> Table {
    let mut table = Table::new(["USED BY", "CPU", "MEMORY"].map(Column::new));
    let mut row = |label: &str, figure: fn(&Split) -> Option<Amount>, always: bool| {
        let cells = figures.splits().map(|(resource, split)| {
            let figure = figure(split)?;
            let share =
                Share::new(figure, split.allocatable).map(|it| format!(" {}%", it.percent()));
            Some(amount(resource, figure) + &share.unwrap_or_default())
        });
        if always || cells.iter().any(Option::is_some) {
            let cells = cells.iter().map(|cell| cell.as_deref().unwrap_or(NONE));
            table.row([label].into_iter().chain(cells).map(Cell::from));
        }
    };
    row("the node", |it| it.used, true);
    row("  pods", |it| it.pods, false);
    row("  unsampled pods or the host", |it| it.unattributed, false);
    row("  outside pods", |it| it.outside_pods, false);
    row("    kubelet", |it| it.kubelet, false);
    row("    runtime", |it| it.runtime, false);
    row("    the rest", Split::other, false);
    let reserved = figures.splits().map(|(resource, split)| {
        stated(split.reserved).map_or("none".to_owned(), |it| amount(resource, it))
    });
    let label = match figures.assumed {
        true => "reserved (assumed)",
        false => "reserved for the system",
    };
    table.row([label.into()].into_iter().chain(reserved.map(Cell::from)));
    table
}

fn draw_pods(figures: &NodeFigures, page: &mut Page) {
    let heaviest = |used: fn(&NodePod) -> Option<Amount>| {
        let mut pods = Vec::from_iter(figures.pods.iter().filter(|pod| used(pod).is_some()));
        pods.sort_by_key(|pod| Reverse(used(pod)));
        pods.into_iter().take(PODS_OF_A_KIND).map(|pod| &pod.key)
    };
    let heavy = heaviest(|pod| pod.cpu.used).chain(heaviest(|pod| pod.memory.used));
    let heavy = Vec::from_iter(heavy);
    let is_shown = |pod: &&NodePod| {
        let goes_early = pod.eviction_rank.is_some_and(|rank| rank <= PODS_OF_A_KIND);
        page.is_wide() || goes_early || heavy.contains(&&pod.key)
    };
    let shown: Vec<&NodePod> = figures.pods.iter().filter(is_shown).collect();
    if shown.is_empty() {
        return;
    }
    let titles = [
        "POD",
        "CPU req",
        "used",
        "MEM req",
        "used",
        "EVICTION ORDER",
    ];
    let mut table = Table::new(titles.map(Column::new));
    for pod in &shown {
        let unranked = if pod.exempt { "never" } else { NONE };
        table.row([
            pod.key.to_string().into(),
            amount_cell(&Cpu, stated(pod.cpu.requests)),
            amount_cell(&Cpu, pod.cpu.used),
            amount_cell(&Memory, stated(pod.memory.requests)),
            amount_cell(&Memory, pod.memory.used),
            pod.eviction_rank
                .map_or(unranked.into(), |rank| rank.to_string().into()),
        ]);
    }
    page.gap();
    page.table(table);
    draw_rest(figures.pods.len() - shown.len(), page);
    if !figures.unsampled_pods.is_empty() {
        let names = Vec::from_iter(figures.unsampled_pods.iter().map(ToString::to_string));
        page.paragraph("no sample of ", join_some(&names, 3));
    }
}

fn draw_rest(rest: usize, page: &mut Page) {
    if rest > 0 {
        page.remark(format!("and {rest} more, -o wide lists them"));
    }
}

fn eviction(figures: &NodeFigures) -> String {
    let Some(threshold) = figures.eviction.threshold else {
        return "the kubelet has no memory threshold, so the kernel's OOM killer acts instead"
            .into();
    };
    let sort = match (figures.assumed, figures.eviction.soft) {
        (true, _) => "an assumed",
        (_, true) => "a soft",
        _ => "a hard",
    };
    let threshold = amount(&Memory, threshold);
    let threshold = format!("{sort} threshold of {threshold} available");
    match figures
        .eviction
        .room
        .map(|left| (left, room(&Memory, left)))
    {
        Some((0, _)) => format!("due now: memory is past {threshold}"),
        Some((_, left)) => format!("starts after {left} more memory, at {threshold}"),
        None => format!("starts at {threshold} memory"),
    }
}

fn draw_kubelet(kubelet: &Kubelet, page: &mut Page) {
    let bytes = |name: &str, gauge: Option<Utilization>| {
        let (percent, capacity) = (gauge?.percent(), amount(&Memory, gauge?.capacity));
        Some(format!("{name} {percent}% of {capacity}"))
    };
    let gauges = [
        bytes("disk", kubelet.disk),
        bytes("image disk", kubelet.image_disk),
        kubelet.inodes.map(|it| format!("inodes {}%", it.percent())),
        (kubelet.pids).map(|it| format!("pids {} of {}", it.used, it.capacity)),
    ];
    let gauges: Vec<String> = gauges.into_iter().flatten().collect();
    if !gauges.is_empty() {
        page.paragraph("in use:     ", gauges.join(", "));
    }
    let stalls = (kubelet.stalls.iter()).map(|(name, share)| format!("{name} {share:.0}%"));
    let stalls = Vec::from_iter(stalls).join(", ");
    if !stalls.is_empty() {
        let waits = format!("tasks waited for {stalls} of the last minute");
        page.paragraph("stalls:     ", waits);
    }
}

fn disk_use(split: &DiskUse) -> String {
    let [pods, images, other] =
        [split.pods, split.images, split.other].map(|it| amount(&Memory, it));
    format!("pods {pods}, images {images}, the host and any hostPath or local volumes {other}")
}

fn conditions(figures: &NodeFigures) -> String {
    let conditions = figures.conditions.iter().map(|it| {
        let status = (it.status != "True").then(|| format!("={}", it.status));
        let since = (it.since).map(|it| format!(" for {}", span(figures.now.duration_since(it))));
        it.kind.clone() + &status.unwrap_or_default() + &since.unwrap_or_default()
    });
    let states = Vec::from_iter(conditions.chain(figures.cordoned.then(|| "cordoned".into())));
    match states.is_empty() {
        true => "none reported".to_owned(),
        false => states.join(", "),
    }
}

fn draw_events(figures: &NodeFigures, page: &mut Page) {
    let is_shown = |group: &&EventGroup| page.is_wide() || !group.is_routine;
    let events = Vec::from_iter(figures.events.iter().filter(is_shown));
    if events.is_empty() {
        return;
    }
    let most = page.limit(MAX_EVENTS);
    let mut table = Table::new(["EVENT", "LAST", "COUNT", "MESSAGE"].map(Column::new));
    for group in events.iter().take(most) {
        let ago = |last: Timestamp| format!("{} ago", span(figures.now.duration_since(last)));
        let mut message = Vec::from_iter(group.message.split_whitespace()).join(" ");
        if let Some((end, _)) = message.char_indices().nth(MAX_MESSAGE_CHARACTERS)
            && !page.is_wide()
        {
            message.replace_range(end.., "...");
        }
        let last = group.last.map_or(NONE.to_owned(), ago);
        table.row([&group.reason, &last, &repeats(group), &message].map(Cell::from));
    }
    page.gap();
    page.table(table);
    draw_rest(events.len().saturating_sub(most), page);
}

fn repeats(group: &EventGroup) -> String {
    match group.first.zip(group.last) {
        Some((first, last)) if first < last => {
            format!("{} over {}", group.count, span(last.duration_since(first)))
        }
        _ => group.count.to_string(),
    }
}
