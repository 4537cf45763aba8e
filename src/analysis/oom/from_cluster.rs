//! The kills that pod statuses and node events remember.

use jiff::SignedDuration;

use super::candidates::possible_scores;
use super::failure::memory_limit;
use super::kill::{Kill, Scope, TimeBasis, Witness};
use crate::model::names::Identity;
use crate::model::oom::{OomConstraint, OomLine};
use crate::model::{ContainerId, Event, Pod, Terminated};

/// From the kubelet, and from node-problem-detector.
pub const EVENT_REASONS: [&str; 2] = [SYSTEM_OOM, "OOMKilling"];
const SYSTEM_OOM: &str = "SystemOOM";
/// How far the two events for one pid can lie apart.
const SAME_PROCESS: SignedDuration = SignedDuration::from_mins(2);
/// How long a container takes to be seen dead after its process is killed.
const SAME_MOMENT: SignedDuration = SignedDuration::from_secs(5);

/// Exit code 137 is any SIGKILL, so only the reason counts.
pub fn of_pod(pod: &Pod) -> Vec<Kill> {
    let mut kills = Vec::new();
    for status in pod.container_statuses() {
        let states = [&status.last_state, &status.state].into_iter();
        let mut ends: Vec<_> = states
            .filter_map(|state| state.terminated.as_deref())
            .collect();
        ends.retain(|end| end.is_oom_kill());
        // For a moment after it dies, a container is in both states.
        ends.dedup_by_key(|end| (end.container_id.clone(), end.finished_at));
        kills.extend(ends.into_iter().map(|end| {
            let id = ContainerId::parse(&end.container_id);
            of_container(pod, &status.name, id, end)
        }));
    }
    kills
}

pub(super) fn of_container(
    pod: &Pod,
    name: &str,
    id: Option<ContainerId>,
    end: &Terminated,
) -> Kill {
    let status = pod.container_statuses().find(|it| it.name == name);
    Kill {
        time: end.finished_at.get(),
        time_basis: end.finished_at.get().map(|_| TimeBasis::Stated),
        node: pod.node().map(str::to_owned),
        identity: Identity::of_container(pod, name, id),
        container_limit_bytes: memory_limit(pod, name),
        restarts: status.map(|it| it.restart_count),
        seen_in: vec![Witness::PodStatus],
        possible_scores: Some(possible_scores(pod)),
        ..Kill::default()
    }
}

pub fn of_event(event: &Event) -> Kill {
    let about = &event.involved_object;
    let node = if about.kind == "Node" {
        &about.name
    } else {
        &event.source.host
    };
    let mut kill = Kill {
        time: event.last_seen(),
        time_basis: event.last_seen().map(|_| TimeBasis::Stated),
        node: Some(node.clone()).filter(|node| !node.is_empty()),
        ..Kill::default()
    };
    if event.reason == SYSTEM_OOM {
        let victim = (event.message.split_once("victim process: "))
            .and_then(|(_, rest)| rest.rsplit_once(", pid: "));
        kill.process = victim.map(|(process, _)| process.to_owned());
        kill.pid = victim.and_then(|(_, pid)| pid.trim().parse().ok());
        kill.scope = Some(Scope::Node);
        kill.seen_in.push(Witness::SystemOomEvent);
        return kill;
    }
    // For an old kernel the message has two lines, and the second has the real victim.
    for line in event.message.lines() {
        if let Some(OomLine::Chosen(it) | OomLine::Killed(it)) = OomLine::parse(line) {
            (kill.pid, kill.process) = (Some(it.pid), it.process);
            (kill.anon_rss_bytes, kill.oom_score_adj) = (it.anon_rss, it.oom_score_adj);
            kill.scope = kill
                .scope
                .or((it.shortage == Some(OomConstraint::Machine)).then_some(Scope::Node));
        }
    }
    kill.seen_in.push(Witness::OomKillingEvent);
    kill
}

/// One row for each kill, oldest first, with notes on how they were matched.
pub fn merge(mut containers: Vec<Kill>, events: Vec<Kill>) -> (Vec<Kill>, Vec<String>) {
    let mut processes: Vec<Kill> = Vec::new();
    for event in events {
        match processes
            .iter_mut()
            .find(|seen| is_same_process(seen, &event))
        {
            Some(seen) => absorb(seen, event),
            None => processes.push(event),
        }
    }
    // Of a group kill's many events, the largest process stands for the container.
    processes.sort_by_key(|kill| std::cmp::Reverse(kill.anon_rss_bytes));
    let (mut matched, mut doubtful) = (false, false);
    let mut unmatched = Vec::new();
    for mut process in processes {
        let mut near = containers.iter_mut().filter(|it| may_hold(it, &process));
        match (near.next(), near.next()) {
            (Some(container), None) if container.seen_in == [Witness::PodStatus] => {
                absorb(container, process);
                matched = true;
                continue;
            }
            (Some(container), None)
                if container.oom_score_adj.is_some()
                    && container.oom_score_adj == process.oom_score_adj =>
            {
                process.killed_with = container.pid;
            }
            (Some(_), _) => doubtful = true,
            (None, _) => {}
        }
        unmatched.push(process);
    }
    containers.append(&mut unmatched);
    containers
        .sort_by_cached_key(|kill| (kill.time, kill.identity.key(), kill.killed_with, kill.pid));
    let notes = [
        (
            matched,
            "events name no pod, so a process is matched to its container by node and time.",
        ),
        (
            doubtful,
            "some kills on one node fell together, so an event's row may repeat a container's.",
        ),
    ];
    let notes = notes.into_iter().filter(|(applies, _)| *applies);
    (containers, notes.map(|(_, note)| note.to_owned()).collect())
}

/// Whether an event's process can have been in this container.
pub fn may_hold(container: &Kill, process: &Kill) -> bool {
    let sizes = process.anon_rss_bytes.zip(container.container_limit_bytes);
    let scores = process
        .oom_score_adj
        .zip(container.possible_scores.as_ref());
    are_near(container, process, SAME_MOMENT)
        && sizes.is_none_or(|(held, limit)| held <= limit)
        && scores.is_none_or(|(score, possible)| possible.contains(&score))
}

fn are_near(one: &Kill, other: &Kill, reach: SignedDuration) -> bool {
    let gap = one
        .time
        .zip(other.time)
        .map(|(one, other)| one.duration_since(other).abs());
    one.node.is_some() && one.node == other.node && gap.is_some_and(|gap| gap <= reach)
}

fn is_same_process(one: &Kill, other: &Kill) -> bool {
    match one.pid.zip(other.pid) {
        Some((own, others)) => own == others && are_near(one, other, SAME_PROCESS),
        // Old kubelets name no victim.
        None => {
            one.scope == other.scope
                && one.seen_in != other.seen_in
                && are_near(one, other, SAME_MOMENT)
        }
    }
}

fn absorb(kill: &mut Kill, event: Kill) {
    kill.pid = kill.pid.or(event.pid);
    kill.process = kill.process.take().or(event.process);
    kill.scope = kill.scope.or(event.scope);
    kill.anon_rss_bytes = kill.anon_rss_bytes.or(event.anon_rss_bytes);
    kill.oom_score_adj = kill.oom_score_adj.or(event.oom_score_adj);
    for witness in event.seen_in {
        if !kill.seen_in.contains(&witness) {
            kill.seen_in.push(witness);
        }
    }
}
