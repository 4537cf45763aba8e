//! Something wrong in the cluster: a `!` line under a table.

use serde::{Serialize, Serializer};

use crate::model::text::{shell_word, wrap};
use crate::model::{ResourceName, Target};

const LINE_WIDTH: usize = 86;

/// Scripts and `--fail-on` match these names, so a name never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, clap::ValueEnum)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    NodeRequestsHigh,
    NodeUsageHigh,
    NodePodSlots,
    NodeNotReady,
    NodeCordoned,
    NodePressure,
    NodeOutsidePods,
    NodeCheckTimeout,
    NodeUnreserved,
    HostShortLived,
    HostIowait,
    HostSteal,
    PodsUnscheduled,
    PodOverRequest,
    PodNoRequest,
    PodNearLimit,
    PodDisrupted,
    OomKill,
    FitNoRoom,
    FitRefused,
    QuotaHigh,
    QuotaStale,
    QuotaHeld,
    PodsStuck,
    Trouble,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Finding {
    pub kind: FindingKind,
    /// A node's name, or `namespace/name`.
    pub subject: String,
    pub resource: Option<ResourceName>,
    /// One sentence, cut where the table breaks the line.
    #[serde(rename = "message", serialize_with = "joined")]
    #[cfg_attr(test, schemars(with = "String"))]
    pub lines: Vec<String>,
}

impl Finding {
    pub fn new(kind: FindingKind, subject: impl ToString, line: String) -> Self {
        Self {
            kind,
            subject: subject.to_string(),
            resource: None,
            lines: vec![line],
        }
    }

    /// For a sentence of any length, which is broken between words.
    pub fn wrapped(kind: FindingKind, subject: impl ToString, sentence: &str) -> Self {
        Self {
            lines: wrap(sentence, LINE_WIDTH),
            ..Self::new(kind, subject, String::new())
        }
    }

    pub fn then(mut self, line: impl Into<String>) -> Self {
        self.lines.push(line.into());
        self
    }

    /// Ends the sentence with the command that explains it, which is never broken.
    pub fn see(mut self, command: &str) -> Self {
        let mut last = self.lines.pop().unwrap_or_default() + ",";
        let pointer = format!("see {command}");
        if last.len() + pointer.len() < LINE_WIDTH {
            last.extend([" ", &pointer]);
            return self.then(last);
        }
        self.then(last).then(pointer)
    }

    pub fn see_node(self, node: &str) -> Self {
        self.see(&format!("kres why node/{}", shell_word(node)))
    }

    pub fn see_pod(self, namespace: &str, name: &str) -> Self {
        self.see(&why_pod(namespace, name))
    }

    pub fn about(self, resource: &ResourceName) -> Self {
        Self {
            resource: Some(resource.clone()),
            ..self
        }
    }
}

/// The command that explains a pod. In `A/B` a kind wins over a namespace of the same name.
pub fn why_pod(namespace: &str, name: &str) -> String {
    let kind = if Target::names_a_kind(namespace) {
        "pod/"
    } else {
        ""
    };
    format!(
        "kres why {}",
        shell_word(&format!("{namespace}/{kind}{name}"))
    )
}

fn joined<S: Serializer>(lines: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&lines.join(" "))
}

impl std::fmt::Display for FindingKind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(formatter)
    }
}
