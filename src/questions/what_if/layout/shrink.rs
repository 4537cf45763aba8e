//! How many nodes could go, by pool, and what keeps the others.

use std::collections::{BTreeMap, HashMap};

use super::{MAX_FINDINGS, MAX_NAMED, MAX_ROWS, draw_rows};
use crate::analysis::finding::FindingKind::{self, *};
use crate::analysis::nodes::groups::shown_value;
use crate::analysis::what_if::{HoldKind, Kept, Requested, Shrunk, WhatIf};
use crate::model::text::{count, join_some};
use crate::render::cells::{WORTH_LEGEND, worth_cell};
use crate::render::{Cell, Column, CsvTable, Flow, Layout, NONE, Page, Table, TableColumns};

const MAX_KEPT: usize = 10;

impl Layout for WhatIf<Shrunk> {
    const FINDING_KINDS: &[FindingKind] = &[
        DrainBlocked,
        ScaleDownHeld,
        LostWithNode,
        LeftShort,
        GoesDark,
        NotJudged,
    ];
    const MAX_FINDINGS_OF_A_KIND: usize = MAX_FINDINGS;
    const FINDING_FLOW: Flow = Flow::Prose;

    fn heading(&self) -> String {
        self.with_added(format!("a shrink of {}", count(self.own.nodes(), "node")))
    }

    fn draw(&self, page: &mut Page) {
        let own = &self.own;
        let (going, all) = (own.removable.len(), count(own.nodes(), "node"));
        let spare = match own.survive.as_deref() {
            None => "with no spare room kept".to_owned(),
            Some(each) if !own.losses_not_survived.is_empty() => format!(
                "making the loss of a {} no worse than now, when {} not safe",
                each.trim_start_matches("label:"),
                match own.losses_not_survived.len() {
                    1 => "1 is".to_owned(),
                    many => format!("{many} are"),
                }
            ),
            Some(each) => format!(
                "with room kept for the loss of any one {}",
                each.trim_start_matches("label:")
            ),
        };
        let worth = own
            .worth
            .and_then(|it| Some((it.at_least?, it.monthly.map_or("at least ", |_| ""))));
        let worth = worth
            .map(|(sum, bound)| format!(", worth {bound}{sum} a month"))
            .unwrap_or_default();
        match going {
            0 => page.paragraph("", format!("0 of {all} could go, {spare}")),
            _ => self.draw_verdict(page, &format!("{going} of {all} could go{worth}, {spare}")),
        }
        if let Some(sure) = own
            .certainly_removable
            .as_ref()
            .filter(|it| !self.certain && !it.is_empty())
        {
            let names = join_some(sure, page.limit(MAX_ROWS));
            page.paragraph(
                "",
                format!(
                    "{} whatever the scheduler chooses: {names}",
                    count(sure.len(), "node") + " could go"
                ),
            );
        }
        if let Some(after) = own.removable_after_suggestions {
            page.paragraph("", format!("with the suggested requests, {after} could go"));
        }
        if going > 0 {
            let most = page.limit(MAX_ROWS);
            let order = join_some(&own.removable, most);
            let more = if going > most {
                " (-o wide lists all)"
            } else {
                ""
            };
            page.paragraph(
                "",
                format!("cordon all, then drain in this order: {order}{more}"),
            );
        }
        draw_pools(own, page);
        draw_kept(&own.kept, page);
        let unexplained = Vec::from_iter(
            own.autoscaler_holds
                .iter()
                .filter(|it| it.kind == HoldKind::Unknown),
        );
        for holds in unexplained
            .chunk_by(|one, other| one.autoscaler == other.autoscaler)
            .take(MAX_NAMED)
        {
            let nodes = join_some(&Vec::from_iter(holds.iter().map(|it| &it.node)), MAX_NAMED);
            page.remark(format!(
                "what keeps {} from {nodes}: {}",
                holds[0].autoscaler, holds[0].why
            ));
        }
        if page.is_wide() {
            self.draw_moves(page);
        }
    }

    /// A row for each node that could go, in order, and then for each blocker of the others.
    fn csv(&self) -> CsvTable {
        let (own, not_judged) = (&self.own, self.not_judged.join("; "));
        let pools = own
            .pools
            .iter()
            .flat_map(|pool| pool.removable.iter().map(move |it| (it, &pool.name)));
        let pools = HashMap::<_, _>::from_iter(pools);
        let going = own.removable.iter().map(|it| (it, pools[it], None));
        let kept = own.kept.iter().flat_map(|kept| {
            kept.blockers
                .iter()
                .map(move |it| (&kept.node, &kept.pool, Some(it)))
        });
        let rows = Vec::from_iter(going.chain(kept));
        CsvTable::of(&rows)
            .text("node", |it| Some(it.0))
            .text("pool", |it| it.1.as_ref())
            .text("removable", |it| Some(it.2.is_none()))
            .text("blocker", |it| Some(it.2?.kind))
            .text("namespace", |it| it.2?.namespace.as_ref())
            .text("pod", |it| it.2?.pod.as_ref())
            .text("budget", |it| it.2?.budget.as_ref())
            .text("why", |it| Some(&it.2?.why))
            .text("not_judged", |_| Some(&not_judged))
            .done()
    }
}

fn draw_pools(shrunk: &Shrunk, page: &mut Page) {
    let percent = |it: Requested| {
        it.share()
            .map_or(NONE.to_owned(), |it| format!("{}%", it.percent()))
    };
    let shown = &shrunk.pools[..shrunk.pools.len().min(page.rows(MAX_ROWS))];
    let mut table = TableColumns::of(shown);
    table.add(Column::new("POOL"), |it| shown_value(it.name.as_deref()));
    table.add(Column::new("NODES"), |it| it.nodes.to_string());
    table.add(Column::new("COULD GO"), |it| it.removable.len().to_string());
    table.add(Column::new("now").under("CPU REQ"), |it| {
        percent(it.before.cpu)
    });
    table.add(Column::new("after"), |it| percent(it.after.cpu));
    table.add(Column::new("now").under("MEM REQ"), |it| {
        percent(it.before.memory)
    });
    table.add(Column::new("after"), |it| percent(it.after.memory));
    if shrunk.worth.is_some() {
        table.add(Column::new("a month").under("WORTH"), |it| {
            it.worth.map(worth_cell).unwrap_or_default()
        });
    }
    draw_rows(page, table.done(), shrunk.pools.len(), "pool");
    if shrunk.worth.is_some() {
        page.remark(format!("worth: the nodes' prices; {WORTH_LEGEND}"));
    }
}

/// The rarest causes come first, since a lack of room needs no explaining.
fn draw_kept(kept: &[Kept], page: &mut Page) {
    let mut causes: BTreeMap<String, usize> = BTreeMap::new();
    let kind = |it: &Kept| it.blockers[0].kind.to_string();
    kept.iter()
        .for_each(|it| *causes.entry(kind(it)).or_default() += 1);
    let mut rows = Vec::from_iter(kept);
    if rows.len() > page.rows(MAX_KEPT) {
        rows.sort_by_cached_key(|it| (it.lacks_room(), causes[&kind(it)]));
    }
    let (shown, hidden) = rows.split_at(rows.len().min(page.rows(MAX_KEPT)));
    let mut table = Table::new(["STAYS", "KEPT BY", "POD", "WHY"].map(Column::new));
    for node in shown {
        let most = page.limit(1).min(node.blockers.len());
        for it in &node.blockers[..most] {
            let more = (most < node.blockers.len())
                .then(|| format!(", and {} more", node.blockers.len() - most));
            let cause = it.cause() + &more.unwrap_or_default();
            table.row(
                [
                    node.node.clone(),
                    cause,
                    it.pod_name().unwrap_or(NONE.into()),
                    it.why.clone(),
                ]
                .map(Cell::from),
            );
        }
    }
    if !shown.is_empty() {
        page.gap();
        page.table(table);
    }
    if !hidden.is_empty() {
        causes.clear();
        hidden
            .iter()
            .for_each(|it| *causes.entry(kind(it)).or_default() += 1);
        let causes =
            Vec::from_iter(causes.iter().map(|(kind, nodes)| format!("{nodes} {kind}"))).join(", ");
        page.remark(format!(
            "and {} ({causes}): -o wide lists all",
            count(hidden.len(), "more node")
        ));
    }
}
