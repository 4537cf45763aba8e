//! The events that tell of an OOM kill.

use super::message::{Killed, OomConstraint, OomLine};

/// From `pkg/kubelet/oom/oom_watcher_linux.go`, only when the whole node ran out.
pub const SYSTEM_OOM: &str = "SystemOOM";
/// The second is from node-problem-detector's `config/kernel-monitor.json`, and quotes the kernel.
pub const OOM_EVENT_REASONS: [&str; 2] = [SYSTEM_OOM, "OOMKilling"];

/// The process that such an event names. Old kubelets name none.
pub fn event_victim(reason: &str, message: &str) -> Option<Killed> {
    if reason == SYSTEM_OOM {
        let (_, victim) = message.split_once("victim process: ")?;
        let (process, pid) = victim.rsplit_once(", pid: ")?;
        return Some(Killed {
            pid: pid.trim().parse().ok()?,
            process: Some(process.to_owned()),
            shortage: Some(OomConstraint::Machine),
            ..Killed::default()
        });
    }
    let victims = message
        .lines()
        .filter_map(|line| match OomLine::parse(line)? {
            OomLine::Chosen(it) | OomLine::Killed(it) => Some(it),
            _ => None,
        });
    // An old kernel's first line says what ran out, and its second names the real victim.
    victims.reduce(|chosen, killed| Killed {
        shortage: chosen.shortage.or(killed.shortage),
        ..killed
    })
}
