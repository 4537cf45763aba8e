//! What takes a machine's cpu away from its pods.

use super::interval::Interval;
use super::owner::OwnerKind;
use super::rows::{CpuSplit, OwnerRow};
use crate::analysis::finding::{Finding, FindingKind};
use crate::analysis::outside_pods::LARGE_PERCENT;
use crate::model::ResourceName::Cpu;
use crate::model::units::{Share, amount};
use crate::model::{Action, Amount, Message, Origin, Process};

const LOST_PERCENT: Amount = 20;

pub fn of_split(
    cpu: &CpuSplit,
    origin: &Origin,
    owners: &[OwnerRow],
    interval: &Interval,
) -> Vec<Finding> {
    let share = |used, least| {
        let share = Share::new(used, 1000 * interval.after.cores as Amount)?;
        share.reaches(least).then(|| share.percent())
    };
    let host = match origin {
        Origin::Host(name) => name.clone(),
        other => other.to_string(),
    };
    let flag = |kind, line| Finding::new(kind, &host, line).about(&Cpu);
    // In a container's view, what looks like the host is the container itself.
    let sees_host = interval.sees_host();
    let outside = share(cpu.host + cpu.kernel, LARGE_PERCENT).filter(|_| sees_host);
    let unaccounted = share(cpu.unaccounted, LOST_PERCENT).filter(|_| sees_host);
    let findings = [
        outside.map(|percent| {
            let line =
                format!("{percent}% of the cpu goes to the host and its kernel, not to pods");
            let finding = flag(FindingKind::NodeOutsidePods, line);
            let finding = heaviest_outside(owners)
                .into_iter()
                .fold(finding, Finding::then);
            finding.see(Action::why_node(&host))
        }),
        unaccounted.map(|percent| {
            let line =
                format!("{percent}% of the cpu went to processes that ended within the sample");
            let finding = flag(FindingKind::HostShortLived, line);
            match busiest_parent(interval, cpu.unaccounted) {
                Some(Process { name, pid, .. }) => finding
                    .then(format!("and most of it to children of {name} (pid {pid})"))
                    .see(Action::kres(&["which"]).operand(pid)),
                // A shorter sample catches more of them alive.
                None => finding.see(Action::ps_briefly()),
            }
        }),
        share(cpu.iowait, LOST_PERCENT).map(|percent| {
            let line = format!("{percent}% of the cpu waits for a disk, find which with:");
            Finding::new(
                FindingKind::HostIowait,
                &host,
                Message::offer(line, Action::disk_waits()),
            )
            .about(&Cpu)
        }),
        share(cpu.steal, LOST_PERCENT).map(|percent| {
            let line = format!("{percent}% of the cpu is stolen by the hypervisor:");
            flag(FindingKind::HostSteal, line)
                .then("the machine is out of cpu credits, or has busy neighbours")
                .see(Action::local(&["vmstat", "5"]))
        }),
    ];
    findings.into_iter().flatten().collect()
}

fn heaviest_outside(owners: &[OwnerRow]) -> Option<String> {
    let outside = owners
        .iter()
        .filter(|row| !matches!(row.owner.kind, OwnerKind::Pod | OwnerKind::Unknown));
    let heaviest = outside.max_by_key(|row| row.cpu)?;
    let used = amount(&Cpu, heaviest.cpu?);
    Some(format!(
        "and the largest user there is {}, with {used}",
        heaviest.owner.name
    ))
}

fn busiest_parent<'a>(interval: &Interval<'a>, unaccounted: Amount) -> Option<&'a Process> {
    let (parent, ticks) = interval.busiest_parent()?;
    (2 * interval.millicores(ticks)? > unaccounted).then_some(parent)
}
