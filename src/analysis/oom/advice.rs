//! What to do about a kill, which depends on the limit that was hit.

use std::collections::HashMap;

use super::kill::{Kill, Scope, Witness};
use super::memory;
use crate::analysis::finding::{Finding, FindingKind};
use crate::model::Action;
use crate::model::ResourceName;

/// One for each thing to do, the latest first, however many kills call for it.
pub fn findings(kills: &[Kill]) -> Vec<Finding> {
    let mut counted: Vec<(Advice, usize)> = Vec::new();
    let mut places = HashMap::new();
    for kill in kills.iter().rev().filter(|kill| kill.killed_with.is_none()) {
        let advice = advice(kill);
        let key = (advice.subject.clone(), advice.what.clone());
        let at = *places.entry(key).or_insert(counted.len());
        match counted.get_mut(at) {
            Some((_, times)) => *times += 1,
            None => counted.push((advice, 1)),
        }
    }
    let finding = |(advice, times): (Advice, usize)| {
        let what = match times {
            1 => format!("{}:", advice.what),
            _ => format!("{} {times} times:", advice.what),
        };
        let finding = Finding::new(FindingKind::OomKill, advice.subject, what);
        finding
            .then(advice.remedy)
            .see(advice.command)
            .about(&ResourceName::Memory)
    };
    counted.into_iter().map(finding).collect()
}

struct Advice {
    subject: String,
    what: String,
    remedy: &'static str,
    /// The one that tells more.
    command: Action,
}

fn advice(kill: &Kill) -> Advice {
    let node = kill.node.as_deref().unwrap_or("the node");
    let node_name = kill.node.as_deref();
    let limit = kill.limit_bytes.map_or("limit".to_owned(), |bytes| {
        format!("{} limit", memory(bytes))
    });
    let victim = (kill.identity.label().or(kill.process.clone())).unwrap_or("a process".into());
    let about_pod = |what, remedy| Advice {
        subject: kill.identity.pod_label().unwrap_or(victim.clone()),
        what,
        remedy,
        command: match (kill.identity.key(), &kill.identity.pod_uid) {
            (Some(key), _) => Action::why_pod(&key.namespace, &key.name),
            (None, Some(uid)) => Action::kres(&["which"]).operand(uid),
            // The cluster may remember a kill for which the log has no id.
            (None, None) => Action::oom_kills_on(node_name),
        },
    };
    let about_node = |what, remedy| Advice {
        subject: node.to_owned(),
        what,
        remedy,
        command: Action::pods_on(node_name),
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
                command: Action::ssh(node_name, Action::ps(&ResourceName::Memory)),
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
            command: Action::read_kernel_log(node_name),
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
