//! The order of a review's page, and what each section says of itself.

use jiff::Timestamp;

use super::{Asked, Review, gists};
use crate::analysis::report::Report;
use crate::render::html::{Gist, Part, Picture, Section, Tone, WebPage};
use crate::render::{AnyReport, Layout};

impl<Body: Layout + Send> Asked<Body> {
    fn part(&self) -> Part<'_> {
        Part {
            title: None,
            command: self.command.clone(),
            answer: self.answer.as_ref().map(|it| it as &dyn AnyReport),
            is_wide: false,
        }
    }

    fn body(&self) -> Option<&Body> {
        self.answer.as_ref().ok().map(|it| &it.body)
    }

    /// `words` are its id, its title and what it is about.
    fn section(
        &self,
        [id, title, about]: [&'static str; 3],
        gist: impl FnOnce(&Report<Body>) -> Gist,
    ) -> Section<'_> {
        let gist = self.answer.as_ref().map_or_else(|_| gists::unread(), gist);
        Section {
            id,
            title,
            about,
            gist,
            picture: None,
            parts: vec![self.part()],
        }
    }
}

const TROUBLE: [&str; 3] = [
    "trouble",
    "Trouble",
    "The workloads that lack ready pods or lost some lately, the worst first.",
];
const NODES: [&str; 3] = [
    "nodes",
    "Nodes",
    "A request is room that a pod reserves. Pods are placed by their requests, so a node can be full while it is idle, or busy while it has room.",
];
const WORKLOADS: [&str; 3] = [
    "workloads",
    "Requests by workload",
    "Who reserved the room. Idle is what is requested and not in use at this moment; a peak may still need it.",
];
const LOSSES: [&str; 3] = [
    "losses",
    "Losing a node or zone",
    "A loss is safe if every pod finds room elsewhere. Short pods do not come back, waiting ones must be deleted by hand first, and a dark workload has no ready pod for a time.",
];
const QUOTAS: [&str; 3] = [
    "quotas",
    "Quotas",
    "A namespace whose quota is full cannot create pods, however much room the nodes have.",
];
const OOM: [&str; 3] = [
    "oom",
    "OOM kills",
    "The processes that were killed because a container or a node ran out of memory.",
];
const SHRINK: [&str; 3] = [
    "shrink",
    "Nodes that could go",
    "The nodes that could be drained together with room left for every pod, and what keeps each of the others.",
];
const CHANGES: [&str; 3] = [
    "changes",
    "What changed",
    "Nodes that came, went or were unwell, rollouts, evictions and OOM kills. Those with one cause are one entry.",
];

impl Review {
    pub fn page(&self) -> WebPage<'_> {
        let namespace = self.namespace.iter().map(|it| format!(", namespace {it}"));
        let present = self.present.as_ref();
        WebPage {
            subject: self.origin.to_string() + &String::from_iter(namespace),
            time: match self.clock.now {
                // Saved files with no time in them have this one.
                now if now == Timestamp::UNIX_EPOCH => "undated".to_owned(),
                now => self.clock.format(now, "%F %R %Z"),
            },
            verdict: match present.and_then(|it| it.triage.answer.as_ref().ok()) {
                Some(triage) => gists::verdict(triage),
                None => "What is in trouble now is not known".to_owned(),
            },
            tone: present
                .and_then(|it| it.triage.answer.as_ref().ok())
                .map_or(Tone::Unknown, |it| gists::triage(it).tone),
            sections: self.sections(),
            notes: &self.notes,
            pods: present.and_then(|it| it.nodes.as_ref()?.pods.as_ref()),
        }
    }

    pub(super) fn sections(&self) -> Vec<Section<'_>> {
        let present = self.present.as_ref();
        let nodes = present.and_then(|it| it.nodes.as_ref());
        let sections = [
            present.map(|it| it.triage.section(TROUBLE, gists::triage)),
            nodes.map(|it| Section {
                picture: it.table.body().map(Picture::Nodes),
                parts: vec![Part {
                    is_wide: true,
                    ..it.table.part()
                }],
                ..it.table.section(NODES, gists::nodes)
            }),
            present.map(|it| Section {
                picture: it.holders.body().map(Picture::Holders),
                ..it.holders.section(WORKLOADS, gists::idle)
            }),
            nodes.map(|it| {
                let zones = it.zone_losses.as_ref();
                let parts =
                    [("Each zone", zones), ("Each node", Some(&it.node_losses))].into_iter();
                Section {
                    parts: parts
                        .filter_map(|(title, asked)| {
                            Some(Part {
                                title: Some(title),
                                ..asked?.part()
                            })
                        })
                        .collect(),
                    ..it.node_losses.section(LOSSES, |nodes| {
                        gists::losses(
                            &nodes.body,
                            zones.and_then(Asked::body),
                            zones.is_none_or(|it| it.answer.is_ok()),
                        )
                    })
                }
            }),
            present.map(|it| it.quotas.section(QUOTAS, gists::quotas)),
            Some(self.oom.section(OOM, gists::oom_kills)),
            nodes.map(|it| it.shrink.section(SHRINK, gists::shrink)),
            Some(Section {
                picture: self.changes.body().map(Picture::Changes),
                ..self.changes.section(CHANGES, gists::changes)
            }),
        ];
        sections.into_iter().flatten().collect()
    }
}
