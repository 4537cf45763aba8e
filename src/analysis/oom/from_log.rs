//! From the kernel's reports to one row for each victim.

use std::collections::BTreeSet;

use jiff::{Timestamp, Zoned};

use super::kill::{Candidate, Inference, Kill, Process, Scope, TimeBasis, Witness};
use crate::model::names::Names;
use crate::model::oom::{KernelLog, Lead, OomConstraint, OomReport, Stamp, Task, Victim, WallTime};
use crate::model::text::{count, join_some};
use crate::model::{Cgroup, CgroupLevel, ContainerId, Ids};

pub struct LogInputs<'a> {
    pub names: &'a Names,
    /// Whose log this is, if that is known.
    pub node: Option<&'a str>,
    pub booted: Option<Timestamp>,
    /// The latest that the log can have been written, in the zone to assume for it.
    pub horizon: &'a Zoned,
}

/// Every id in the log that a name is wanted for.
pub fn wanted(log: &KernelLog) -> impl Iterator<Item = Ids> {
    (log.reports.iter()).flat_map(|report| report.leads.iter().map(lead_ids).chain([ids(report)]))
}

/// Of a log that several machines write to, keeps the node's own reports.
pub fn keep_node(log: &mut KernelLog, node: &str) -> Option<String> {
    let is_own = |report: &OomReport| {
        report
            .host
            .as_ref()
            .is_none_or(|host| is_same_host(host, node))
    };
    let hosts = hosts(log);
    let names = join_some(&hosts, 3);
    if hosts.len() < 2 {
        return (!log.reports.iter().all(is_own)).then(|| {
            format!("the log's host name is {names}, and it is taken for the log of {node}.")
        });
    }
    let others = log.reports.extract_if(.., |report| !is_own(report));
    let kills = count(others.map(|report| report.victims.len()).sum(), "kill");
    (!hosts.iter().any(|host| is_same_host(host, node))).then(|| {
        format!("no kill in the log has the host name {node}. --node left out {kills} on {names}.")
    })
}

/// The host names that the reports carry.
fn hosts(log: &KernelLog) -> Vec<String> {
    let hosts = log.reports.iter().filter_map(|it| it.host.as_ref());
    hosts
        .collect::<BTreeSet<_>>()
        .into_iter()
        .cloned()
        .collect()
}

/// The nodes that the victims' pods ran on.
fn homes<'a>(log: &KernelLog, names: &'a Names) -> Vec<&'a str> {
    let homes = log.reports.iter().filter_map(|it| names.node(&ids(it)));
    Vec::from_iter(homes.collect::<BTreeSet<_>>())
}

/// The node of a log that one machine wrote, if its victims' pods show it.
pub fn home<'a>(log: &KernelLog, names: &'a Names) -> Option<&'a str> {
    match homes(log, names)[..] {
        [only] if hosts(log).len() < 2 => Some(only),
        _ => None,
    }
}

/// A note, if the victims' pods show that the log is not from this node.
pub fn contradiction(log: &KernelLog, names: &Names, node: &str) -> Option<String> {
    let homes = homes(log, names);
    let hosts = log.reports.iter().filter_map(|it| it.host.as_deref());
    let agrees = hosts
        .chain(homes.iter().copied())
        .any(|it| is_same_host(it, node));
    (!homes.is_empty() && !agrees).then(|| {
        let homes = join_some(&homes, 3);
        format!("--node {node} is passed over: the pods in this log ran on {homes}.")
    })
}

/// syslog leaves out the domain.
pub fn is_same_host(host: &str, node: &str) -> bool {
    let is_short_for = |short: &str, long: &str| {
        long.split('.')
            .next()
            .is_some_and(|it| it.eq_ignore_ascii_case(short))
    };
    host.eq_ignore_ascii_case(node) || is_short_for(host, node) || is_short_for(node, host)
}

pub fn kills(log: &KernelLog, setting: &LogInputs) -> Vec<Kill> {
    let mut kills = Vec::new();
    for report in &log.reports {
        let shared = Kill {
            node: setting
                .node
                .map(str::to_owned)
                .or(report.host.clone().filter(|host| host != "localhost"))
                .or(setting.names.node(&ids(report)).map(str::to_owned)),
            scope: scope(report),
            identity: setting.names.identify(&ids(report)),
            limit_bytes: report.limit_bytes,
            cgroup: report.cgroup.clone(),
            limit_cgroup: report.limit_cgroup.clone(),
            ..Kill::default()
        };
        let Some((first, others)) = report.victims.split_first() else {
            continue;
        };
        kills.push(Kill {
            largest: report.largest.iter().map(process).collect(),
            inference: inference(report, setting.names),
            ..of_victim(first, shared.clone(), setting)
        });
        kills.extend(others.iter().map(|victim| Kill {
            killed_with: first.pid,
            ..of_victim(victim, shared.clone(), setting)
        }));
    }
    // Rotated files are joined in any order.
    if kills.iter().all(|kill| kill.time.is_some()) {
        kills.sort_by_key(|kill| kill.time);
    }
    kills
}

/// What the log itself lacks.
pub fn notes(log: &KernelLog) -> Vec<String> {
    let victims = log.reports.iter().flat_map(|report| &report.victims);
    let unconfirmed = victims.filter(|victim| !victim.is_confirmed).count();
    let notes = [
        (
            unconfirmed,
            "victim",
            "with no Killed process line, and so no figures",
        ),
        (
            log.without_victim,
            "report",
            "left out: cut short, or the kernel found nothing to kill",
        ),
        (
            log.omitted,
            "earlier victim",
            "left out, past the most that kres lists. Split the log",
        ),
    ];
    (notes.into_iter().filter(|(number, ..)| *number > 0))
        .map(|(number, noun, rest)| format!("{} {rest}.", count(number, noun)))
        .collect()
}

fn of_victim(victim: &Victim, shared: Kill, setting: &LogInputs) -> Kill {
    let (time, time_basis) = time(victim.stamp, setting).unzip();
    Kill {
        time,
        time_basis,
        uptime_seconds: (victim.stamp.uptime).map(|uptime| uptime.as_micros() as f64 / 1e6),
        pid: victim.pid,
        process: victim.process.clone(),
        anon_rss_bytes: victim.anon_rss,
        oom_score_adj: victim.oom_score_adj,
        seen_in: vec![if victim.is_confirmed {
            Witness::KernelLog
        } else {
            Witness::CutKernelLog
        }],
        ..shared
    }
}

fn time(stamp: Stamp, setting: &LogInputs) -> Option<(Timestamp, TimeBasis)> {
    let Some(clock) = stamp.clock else {
        return Some((
            setting.booted?.checked_add(stamp.uptime?).ok()?,
            TimeBasis::BootTime,
        ));
    };
    let basis = match clock {
        WallTime::Exact(_) => TimeBasis::Stated,
        WallTime::WithoutZone(_) => TimeBasis::AssumedZone,
        WallTime::WithoutYear(_) => TimeBasis::AssumedYear,
    };
    Some((clock.resolve(setting.horizon)?, basis))
}

/// A victim is inside the cgroup whose limit it hit, which helps when its own path is cut or lost.
fn ids(report: &OomReport) -> Ids {
    let of = |path: &Option<String>| Cgroup::parse(path.as_deref().unwrap_or_default()).ids;
    let (own, limit) = (of(&report.cgroup), of(&report.limit_cgroup));
    let cut_id = || {
        let leaf = report.cgroup.as_ref()?.rsplit('/').next()?;
        let is_containers = own.pod.is_some() && !leaf.contains("pod") && !leaf.contains("conmon");
        ContainerId::parse(leaf.rsplit(['-', '_']).next()?).filter(|_| is_containers)
    };
    Ids {
        container: own.container.clone().or(limit.container).or_else(cut_id),
        pod: own.pod.or(limit.pod),
    }
}

fn scope(report: &OomReport) -> Option<Scope> {
    if report.shortage? != OomConstraint::Cgroup {
        return Some(Scope::Node);
    }
    let limit = Cgroup::parse(report.limit_cgroup.as_ref()?);
    Some(match limit.level {
        // A node that is itself a container, as under kind, has pods below its limit.
        CgroupLevel::Container if limit.ids.pod.is_none() && ids(report).pod.is_some() => {
            Scope::OtherCgroup
        }
        CgroupLevel::Container => Scope::Container,
        CgroupLevel::Pod => Scope::Pod,
        CgroupLevel::AllPods => Scope::AllPods,
        CgroupLevel::Qos | CgroupLevel::Other => Scope::OtherCgroup,
    })
}

fn lead_ids(lead: &Lead) -> Ids {
    let (Lead::OwnCpuset(path) | Lead::Interleaved(path)) = lead;
    Cgroup::parse(path).ids
}

fn inference(report: &OomReport, names: &Names) -> Option<Inference> {
    let candidate = |lead: &Lead| {
        let evidence = match lead {
            Lead::OwnCpuset(_) => {
                "the victim itself invoked the killer, from this container's cpuset"
            }
            Lead::Interleaved(_) => {
                "one of the reports that were printed at the same time names it"
            }
        };
        let ids = Some(lead_ids(lead)).filter(|ids| !ids.is_empty())?;
        Some(Candidate {
            identity: names.identify(&ids),
            evidence: vec![evidence.to_owned()],
        })
    };
    let candidates: Vec<_> = report.leads.iter().filter_map(candidate).collect();
    (!candidates.is_empty()).then_some(Inference { candidates })
}

fn process(task: &Task) -> Process {
    Process {
        pid: task.pid,
        process: task.process.clone(),
        rss_bytes: task.rss,
        oom_score_adj: task.oom_score_adj,
        candidates: Vec::new(),
    }
}
