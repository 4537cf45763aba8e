//! Where a machine's cpu and memory went between two samples of its processes.

mod findings;
mod interval;
mod owner;
mod rows;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use self::interval::Interval;
use self::owner::{Owner, OwnerKind};
pub use self::rows::{CpuSplit, OwnerRow, ProcessRow};
use super::report::Report;
use crate::model::action::PS_ON_HOST;
use crate::model::names::Names;
use crate::model::text::count;
use crate::model::{Amount, Ids, Machine, Origin, Pid, Process, ResourceName};

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Processes {
    pub cores: usize,
    /// `None` when no cpu time passed between the samples, as in a copy of `/proc`.
    pub cpu: Option<CpuSplit>,
    pub memory: Memory,
    pub process_count: usize,
    /// Every pod and service. The table shows the first `top`.
    pub owners: Vec<OwnerRow>,
    pub processes: Vec<ProcessRow>,
    #[serde(skip)]
    pub top: usize,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Memory {
    pub total: Option<Amount>,
    pub available: Option<Amount>,
}

/// Pods only, where they are known: each has a pause container that nothing can name.
pub fn wanted(machine: &Machine) -> impl Iterator<Item = Ids> {
    machine.processes.iter().map(|process| {
        let Ids { pod, container } = process.cgroup.ids.clone();
        let container = container.filter(|_| pod.is_none());
        Ids { pod, container }
    })
}

pub fn report(
    origin: Origin,
    [before, after]: [&Machine; 2],
    names: &Names,
    order: &ResourceName,
    top: usize,
    command_line: impl Fn(Pid) -> Option<String>,
) -> Report<Processes> {
    let interval = Interval::new(before, after);
    let mut processes = process_rows(&interval, names);
    let mut owners = owner_rows(&interval, &processes);
    let cpu = split(&interval, &processes);
    let findings = (cpu.iter())
        .flat_map(|cpu| findings::of_split(cpu, &origin, &owners, &interval))
        .collect();

    let rank = |cpu: Option<Amount>, memory: Option<Amount>| match order {
        ResourceName::Cpu => Reverse([cpu, memory]),
        _ => Reverse([memory, cpu]),
    };
    owners.sort_by_key(|row| rank(row.cpu, row.resident_bytes));
    processes.sort_by_key(|(row, _)| (rank(row.cpu, row.resident_bytes), row.pid));
    let body = Processes {
        cores: after.cores,
        memory: Memory {
            total: after.memory,
            available: after.memory_available,
        },
        process_count: processes.len(),
        processes: processes
            .into_iter()
            .take(top)
            .map(|(row, _)| ProcessRow {
                command_line: command_line(row.pid),
                ..row
            })
            .collect(),
        owners,
        cpu,
        top,
    };
    Report::new(origin, body).with(findings, notes(&interval))
}

/// Each row comes with its ticks, so that sums are rounded once.
fn process_rows(interval: &Interval, names: &Names) -> Vec<(ProcessRow, Amount)> {
    let processes = &interval.after.processes;
    let mut paths = processes.iter().filter_map(|it| it.cgroup_path.as_ref());
    let in_cgroup_namespace = paths.any(|path| path.starts_with("/.."));
    let row = |process: &Process| {
        let (identity, ticks) = (names.identify(&process.cgroup.ids), interval.ticks(process));
        let row = ProcessRow {
            pid: process.pid,
            name: process.name.clone(),
            cpu: ticks.and_then(|ticks| interval.millicores(ticks)),
            resident_bytes: process.resident_bytes,
            owner: Owner::of(process, &identity, in_cgroup_namespace),
            container: identity.container,
            command_line: None,
        };
        (row, ticks.unwrap_or(0))
    };
    processes.iter().map(row).collect()
}

fn owner_rows(interval: &Interval, processes: &[(ProcessRow, Amount)]) -> Vec<OwnerRow> {
    let mut groups: BTreeMap<&Owner, Vec<&(ProcessRow, Amount)>> = BTreeMap::new();
    for process in processes {
        groups.entry(&process.0.owner).or_default().push(process);
    }
    let rows = groups.into_iter().map(|(owner, members)| OwnerRow {
        owner: owner.clone(),
        process_count: members.len(),
        cpu: interval.millicores(members.iter().map(|(_, ticks)| ticks).sum()),
        resident_bytes: (members.iter())
            .filter_map(|(row, _)| row.resident_bytes)
            .reduce(|sum, bytes| sum + bytes),
    });
    rows.collect()
}

fn split(interval: &Interval, processes: &[(ProcessRow, Amount)]) -> Option<CpuSplit> {
    let ticks_of = |kinds: &[OwnerKind]| -> Amount {
        let theirs = processes
            .iter()
            .filter(|(row, _)| kinds.contains(&row.owner.kind));
        theirs.map(|(_, ticks)| ticks).sum()
    };
    let pods = ticks_of(&[OwnerKind::Pod]);
    let host = ticks_of(&[OwnerKind::Host, OwnerKind::Container]);
    let kernel = ticks_of(&[OwnerKind::Kernel]);
    let unknown = ticks_of(&[OwnerKind::Unknown]);
    let machine = interval.machine;
    let unaccounted = (Amount::from(machine.tasks) - pods - host - kernel - unknown).max(0);
    Some(CpuSplit {
        pods: interval.millicores(pods)?,
        host: interval.millicores(host)?,
        kernel: interval.millicores(kernel + Amount::from(machine.interrupts))?,
        unknown: interval.millicores(unknown)?,
        unaccounted: interval.millicores(unaccounted)?,
        iowait: interval.millicores(machine.iowait.into())?,
        steal: interval.millicores(machine.steal.into())?,
        idle: interval.millicores(machine.idle.into())?,
    })
}

fn notes(interval: &Interval) -> Vec<String> {
    let mut notes = Vec::new();
    if !interval.sees_host() {
        notes.extend([
            "cannot see the host's processes: this is a container's view, or /proc hides them."
                .into(),
            PS_ON_HOST.into(),
        ]);
    }
    if interval.after.unreadable > 0 {
        let entries = count(interval.after.unreadable, "process folder");
        notes.push(format!(
            "{entries} in /proc could not be read, and no row counts them."
        ));
    }
    if interval.machine.total() == 0 {
        notes.push(
            "no cpu time passed, so cpu is unknown. A copy of /proc shows only memory.".into(),
        );
    }
    notes
}
