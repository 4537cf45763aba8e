//! What to do about a kill, which depends on the limit that was hit.

use std::collections::HashMap;

use super::kill::{Kill, Scope, Witness};
use super::memory;
use crate::analysis::finding::{Finding, FindingKind, why_pod};
use crate::model::ResourceName;
use crate::model::text::shell_word;

/// One for each thing to do, the latest first, however many kills call for it.
pub fn findings(kills: &[Kill]) -> Vec<Finding> {
    let mut findings: Vec<(Finding, usize)> = Vec::new();
    let mut places = HashMap::new();
    for kill in kills.iter().rev().filter(|kill| kill.killed_with.is_none()) {
        let Advice {
            subject,
            what,
            remedy,
            command,
        } = advice(kill);
        let at = *places
            .entry((subject.clone(), what.clone()))
            .or_insert_with(|| {
                let finding = Finding::new(FindingKind::OomKill, subject, what);
                let finding = finding.then(remedy).see(&command);
                findings.push((finding.about(&ResourceName::Memory), 0));
                findings.len() - 1
            });
        findings[at].1 += 1;
    }
    let counted = |(mut finding, times): (Finding, usize)| {
        finding.lines[0] += &if times > 1 {
            format!(" {times} times:")
        } else {
            ":".to_owned()
        };
        finding
    };
    findings.into_iter().map(counted).collect()
}

struct Advice {
    subject: String,
    what: String,
    remedy: &'static str,
    /// The one that tells more.
    command: String,
}

fn advice(kill: &Kill) -> Advice {
    let node = kill.node.as_deref().unwrap_or("the node");
    let node_word = shell_word(kill.node.as_deref().unwrap_or("NODE"));
    let limit = kill.limit_bytes.map_or("limit".to_owned(), |bytes| {
        format!("{} limit", memory(bytes))
    });
    let victim = (kill.identity.label().or(kill.process.clone())).unwrap_or("a process".into());
    let about_pod = |what, remedy| Advice {
        subject: kill.identity.pod_label().unwrap_or(victim.clone()),
        what,
        remedy,
        command: match (kill.identity.key(), &kill.identity.pod_uid) {
            (Some(key), _) => why_pod(&key.namespace, &key.name),
            (None, Some(uid)) => format!("kres which {uid}"),
            // The cluster may remember a kill for which the log has no id.
            (None, None) => format!("kres oom --node {node_word}"),
        },
    };
    let about_node = |what, remedy| Advice {
        subject: node.to_owned(),
        what,
        remedy,
        command: format!("kres --pods {node_word}"),
    };
    let is_from_log = matches!(
        kill.seen_in[..],
        [Witness::KernelLog | Witness::CutKernelLog, ..]
    );
    match kill.scope {
        Some(Scope::Container) => about_pod(
            format!("{victim} hit its own {limit}"),
            "raise its resources.limits.memory, or find out why it grew",
        ),
        Some(Scope::Pod) => {
            let whole = kill.identity.without_container().label();
            about_pod(
                format!(
                    "{} as a whole hit its {limit}",
                    whole.as_ref().unwrap_or(&victim)
                ),
                "raise its memory limits, or shrink its containers and memory-backed volumes",
            )
        }
        Some(Scope::AllPods) => about_node(
            format!("all pods together hit their {limit} on {node}"),
            "a higher pod limit will not help, so raise requests to real use",
        ),
        Some(Scope::OtherCgroup) => {
            let cgroup = kill.limit_cgroup.clone().unwrap_or_default();
            Advice {
                what: format!("cgroup {cgroup} hit its {limit}"),
                subject: cgroup,
                remedy: "no pod's spec sets that, so check its MemoryMax and the kubelet's reserves",
                command: format!("ssh {node_word} kres ps --sort mem"),
            }
        }
        Some(Scope::Node) => about_node(
            format!("{node} ran out of memory"),
            "fit the requests and limits of its largest users, victim or not",
        ),
        None if is_from_log => about_pod(
            unscoped(kill, &victim),
            "its report was cut, or the kernel's rate limit dropped it",
        ),
        None => Advice {
            command: format!("ssh {node_word} dmesg | kres oom -"),
            ..about_pod(
                unscoped(kill, &victim),
                match kill.container_limit_bytes {
                    Some(_) => "raise it if that was the limit hit",
                    None => "the node's log says what ran out",
                },
            )
        },
    }
}

fn unscoped(kill: &Kill, victim: &str) -> String {
    match (kill.container_limit_bytes, kill.restarts) {
        (Some(limit), _) => format!("{victim} was OOM-killed with a {} limit", memory(limit)),
        (None, Some(_)) => format!("{victim} was OOM-killed with no limit of its own"),
        (None, None) => format!("{victim} was OOM-killed at an unknown limit"),
    }
}
