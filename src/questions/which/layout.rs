//! The owner of each pid, cgroup or id.

use crate::analysis::finding::FindingKind;
use crate::analysis::which::{Match, MatchKind, Matches};
use crate::model::text::count;
use crate::render::{Column, CsvTable, Layout, NONE, Page, Table};

/// A cgroup path can be 300 characters long, and its end says most.
const MAX_INPUT_CHARACTERS: usize = 24;

impl Layout for Matches {
    const FINDING_KINDS: &[FindingKind] = &[];

    fn heading(&self) -> String {
        count(self.matches.len(), "argument")
    }

    fn draw(&self, page: &mut Page) {
        let has_host = self.matches.iter().any(|it| outside_pods(it).is_some());
        let mut titles = vec!["INPUT", "NAMESPACE", "POD", "CONTAINER"];
        titles.extend(has_host.then_some("ON THE HOST"));
        if page.is_wide() {
            titles.extend(["POD UID", "CONTAINER ID"]);
        }
        let mut table = Table::new(titles.into_iter().map(Column::new));
        for found in &self.matches {
            let identity = &found.identity;
            let uid = identity.pod_uid.as_ref().map(ToString::to_string);
            let id = identity.container_id.as_ref();
            let mut cells = vec![
                Some(input(found, page.is_wide())),
                identity.namespace.clone(),
                identity.pod.clone().or(shared(found)).or(uid.clone()),
                identity.container_label(),
            ];
            cells.extend(has_host.then(|| outside_pods(found)));
            if page.is_wide() {
                cells.extend([uid, id.map(ToString::to_string)]);
            }
            table.row(cells.iter().map(|it| it.as_deref().unwrap_or(NONE).into()));
        }
        page.table(table);
    }

    fn csv(&self) -> CsvTable {
        CsvTable::of(&self.matches)
            .text("input", |it| Some(&it.input))
            .text("namespace", |it| it.identity.namespace.as_ref())
            .text("pod", |it| it.identity.pod.as_ref())
            .text("container", |it| it.identity.container.as_ref())
            .text("pod_uid", |it| it.identity.pod_uid.as_ref())
            .text("container_id", |it| it.identity.container_id.as_ref())
            .text("process", |it| it.process.as_ref())
            .text("unit", |it| it.unit.as_ref())
            .done()
    }
}

fn input(found: &Match, whole: bool) -> String {
    let input = found.input.trim();
    let length = input.chars().count();
    let start = |length| input.chars().take(length).collect::<String>();
    match &found.process {
        Some(name) => format!("{input} ({name})"),
        None if whole || length <= MAX_INPUT_CHARACTERS + 3 => input.to_owned(),
        None if input.contains("://") || !input.contains('/') => {
            start(MAX_INPUT_CHARACTERS) + "..."
        }
        None => {
            let end = input.chars().skip(length - MAX_INPUT_CHARACTERS);
            "...".chars().chain(end).collect()
        }
    }
}

fn shared(found: &Match) -> Option<String> {
    match found.kind? {
        MatchKind::AllPods => Some("(all pods)".to_owned()),
        MatchKind::QosClass => Some("(all of a QoS class)".to_owned()),
        _ => None,
    }
}

fn outside_pods(found: &Match) -> Option<String> {
    let kernel = (found.kind == Some(MatchKind::Kernel)).then(|| "kernel thread".to_owned());
    let cgroup = found.cgroup.as_ref().filter(|_| found.kind.is_none());
    let cgroup = cgroup.map(|path| format!("no unit, cgroup {path}"));
    kernel.or_else(|| found.unit.clone()).or(cgroup)
}
