//! What the kubelet's eviction messages mean. They are from `pkg/kubelet/eviction/helpers.go`.

use super::outcome::Departure;
use crate::analysis::explanation::Cause;
use crate::model::units::amount;
use crate::model::{Action, Message, Quantity, ResourceName};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StarvedResource {
    Memory,
    Disk,
    ImageDisk,
    Inodes,
    Pids,
    /// In the kubelet's own words.
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Eviction {
    /// The node ran short while the pod was on it.
    Pressure {
        shortage: StarvedResource,
        /// The kubelet's name for it, such as `nodefs`.
        signal: String,
        /// The containers that used more than they asked for, a clause each.
        consumers: String,
    },
    /// The node was short already, and did not let the pod start.
    Refused(StarvedResource),
    /// The pod passed a storage limit of its own. The node was fine.
    OwnLimit {
        holder: String,
        limit: String,
    },
    Unexplained,
}

impl StarvedResource {
    /// From a resource such as `nodefs`, or a node condition such as `DiskPressure`.
    pub fn named(name: &str) -> Self {
        let lower = name.to_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| lower.contains(word));
        match name {
            _ if has(&["inodes"]) => Self::Inodes,
            _ if has(&["imagefs", "containerfs"]) => Self::ImageDisk,
            _ if has(&["nodefs", "storage", "disk"]) => Self::Disk,
            _ if has(&["memory"]) => Self::Memory,
            _ if has(&["pid"]) => Self::Pids,
            other => Self::Other(other.to_owned()),
        }
    }

    pub fn words(&self) -> &str {
        match self {
            Self::Memory => "memory",
            Self::Disk => "disk space",
            Self::ImageDisk => "disk space for images",
            Self::Inodes => "inodes",
            Self::Pids => "process ids",
            Self::Other(words) => words,
        }
    }

    fn remedy(&self, node: &str) -> Message {
        Message::from(match self {
            Self::Memory => {
                "give it a memory request as large as what it uses, since pods above their request go first"
            }
            Self::Disk => {
                "free or grow the node's disk (logs, emptyDir volumes, container layers), and give \
                 the pod an ephemeral-storage request, since pods above their request go first"
            }
            Self::ImageDisk => {
                "remove unused images from the node, or grow the disk that holds them"
            }
            Self::Inodes => {
                let find = "find what makes many small files on the node:";
                return Message::offer(find, Action::find_inode_use(node));
            }
            Self::Pids => {
                "find what leaks processes or threads, and set the kubelet's podPidsLimit"
            }
            Self::Other(_) => "give it requests as large as what it uses",
        })
    }
}

impl Eviction {
    /// `None` unless the words are a kubelet's.
    pub fn read(message: &str) -> Option<Self> {
        let own = |holder: String| {
            let limit = size(message.split_whitespace().next_back().unwrap_or_default());
            Some(Self::OwnLimit { holder, limit })
        };
        if let Some(rest) = after(message, "The node was low on ") {
            let name = after(rest, "resource: ").map_or("compute resources", word);
            Some(Self::Pressure {
                shortage: StarvedResource::named(name),
                signal: name.to_owned(),
                consumers: consumers(rest),
            })
        } else if let Some(rest) = after(message, "The node had condition: ") {
            Some(Self::Refused(StarvedResource::named(word(rest))))
        } else if let Some(rest) = after(message, "Usage of EmptyDir volume ") {
            own(format!("emptyDir volume {}", word(rest)))
        } else if message.contains("ephemeral local storage usage exceeds") {
            own("containers together".to_owned())
        } else if message.contains("exceeded its local ephemeral storage limit") {
            own(format!("container {}", word(after(message, "Container ")?)))
        } else {
            None
        }
    }

    pub(super) fn explain(&self, node: &str) -> Departure {
        let evicted = |summary: String| Departure::new(Cause::Evicted, summary);
        match self {
            Self::Pressure {
                shortage,
                signal,
                consumers,
            } => {
                let words = shortage.words();
                let jargon = Some(format!(" ({signal})")).filter(|_| signal != words);

                let jargon = jargon.unwrap_or_default();
                evicted(format!(
                    "was evicted because its node was low on {words}{jargon}{consumers}"
                ))
                .detail(format!("node low on {words}"))
                .advise(shortage.remedy(node))
            }
            Self::Refused(shortage) => evicted(format!(
                "was evicted before it started, because its node was low on {}",
                shortage.words()
            ))
            .detail(format!("node low on {}", shortage.words()))
            .advise("relieve the node; a pod that names its node, or tolerates the pressure taint, keeps coming back"),
            Self::OwnLimit { holder, limit } => evicted(format!(
                "was evicted because its {holder} went over the pod's own storage limit of {limit}, \
                 not because of node pressure"
            ))
            .detail("own storage limit")
            .advise("raise that limit or write less: it would happen on any node"),
            Self::Unexplained => evicted("was evicted by the kubelet".to_owned()),
        }
    }
}

fn consumers(message: &str) -> String {
    let parts: Vec<&str> = message.split(" was using ").collect();
    let clause = |pair: &[&str]| {
        let (name, used) = (pair[0].split_whitespace().next_back()?, size(pair[1]));
        let request = after(pair[1], "request is ").or(after(pair[1], "request of "))?;
        Some(match size(request).as_str() {
            "0" => format!("; {name} used {used} with no request"),
            request => format!("; {name} used {used} with a request of {request}"),
        })
    };
    parts.windows(2).filter_map(clause).collect()
}

pub(super) fn after<'a>(text: &'a str, mark: &str) -> Option<&'a str> {
    text.split_once(mark).map(|(_, rest)| rest)
}

/// The first word, without the punctuation around it.
pub(super) fn word(text: &str) -> &str {
    let first = text.split_whitespace().next().unwrap_or_default();
    first.trim_matches(['.', ',', '"', '[', ']'])
}

/// The kubelet writes sizes such as `48458972Ki` and `3435973836800m`.
fn size(text: &str) -> String {
    match word(text).parse::<Quantity>().map(Quantity::units) {
        Ok(bytes) if bytes > 0 => amount(&ResourceName::Memory, bytes),
        _ => word(text).to_owned(),
    }
}
