//! A triage: a line for each shared cause, then a row for each workload.

use std::cmp::Reverse;

use crate::analysis::why::Why;
use crate::analysis::why::triage::by_workload;
use crate::analysis::why::troubles::Trouble;
use crate::model::text::join_and;
use crate::render::{Column, NONE, Page, TableColumns};

const MAX_WORKLOADS: usize = 15;
/// Of a list that is cut, these rows go to what lacks the most pods, or many small workloads would hide it.
const KEPT_FOR_LARGEST: usize = 3;
/// A page or a chat message has no terminal to say how wide it is.
const WIDTH: usize = 80;

pub(super) fn draw(why: &Why, page: &mut Page) {
    if !page.is_wide() {
        page.assume_width(WIDTH);
    }
    why.opening.iter().for_each(|line| page.paragraph("", line));
    let mut rows = Vec::from_iter(by_workload(&why.troubles));
    let most = rows.len().min(page.rows(MAX_WORKLOADS));
    if most < rows.len() {
        rows[most - KEPT_FOR_LARGEST..].sort_by_key(|it| Reverse(it[0].missed()));
    }
    let (shown, hidden) = rows.split_at(most);
    if shown.is_empty() {
        return;
    }
    let mut table = TableColumns::of(shown);
    table.add(Column::new("WORKLOAD"), |it| it[0].workload.to_string());
    table.add(Column::new("READY"), |it| {
        format!("{}/{}", it[0].ready, it[0].wanted)
    });
    if page.is_wide() {
        table.add(Column::new("PODS"), |it| it[0].pods.to_string());
        table.add(Column::new("CAUSE"), |it| cause(&it[0]));
    }
    table.add(Column::new("WHY"), |it| reasons(it));
    page.gap();
    page.table(table.done());
    if !hidden.is_empty() {
        let dark = match hidden.iter().filter(|it| it[0].has_nothing_ready()).count() {
            0 => String::new(),
            dark => format!(" ({dark} with nothing ready)"),
        };
        page.remark(format!(
            "and {} more{dark}, -o wide lists them all",
            hidden.len()
        ));
    }
}

fn cause(trouble: &Trouble) -> String {
    trouble.cause().map_or(NONE.to_owned(), |it| it.to_string())
}

/// The worst in words, and the others by their causes.
fn reasons(troubles: &[Trouble]) -> String {
    let worst = &troubles[0];
    let mut others = Vec::from_iter(
        troubles
            .iter()
            .filter(|it| it.cause() != worst.cause())
            .map(cause),
    );
    others.dedup();
    match others[..] {
        [] => worst.diagnosis.brief.clone(),
        _ => format!("{}; also {}", worst.diagnosis.brief, join_and(&others)),
    }
}
