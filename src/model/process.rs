//! A machine and its processes at one moment. Cpu time is in the kernel's ticks.

use super::{Amount, Cgroup};

pub type Pid = u32;

#[derive(Clone, Debug, Default)]
pub struct Machine {
    pub cores: usize,
    pub ticks: CpuTicks,
    pub memory: Option<Amount>,
    pub memory_available: Option<Amount>,
    pub processes: Vec<Process>,
    /// Processes that exist and could not be read.
    pub unreadable: usize,
}

/// Since boot, over all cores.
#[derive(Clone, Copy, Debug, Default)]
pub struct CpuTicks {
    /// In processes and kernel threads.
    pub tasks: u64,
    pub interrupts: u64,
    pub iowait: u64,
    pub steal: u64,
    pub idle: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Process {
    pub pid: Pid,
    pub parent: Pid,
    pub name: String,
    /// With the pid, this tells a process from a later one that got its number.
    pub started: u64,
    pub ticks: u64,
    /// What its children had used by the time they ended.
    pub reaped_ticks: u64,
    pub is_kernel_thread: bool,
    pub is_exiting: bool,
    pub resident_bytes: Option<Amount>,
    /// `None` where it could not be read, or the kernel no longer tells.
    pub cgroup_path: Option<String>,
    pub cgroup: Cgroup,
}

impl CpuTicks {
    /// iowait can run backwards.
    pub fn since(self, earlier: Self) -> Self {
        Self {
            tasks: self.tasks.saturating_sub(earlier.tasks),
            interrupts: self.interrupts.saturating_sub(earlier.interrupts),
            iowait: self.iowait.saturating_sub(earlier.iowait),
            steal: self.steal.saturating_sub(earlier.steal),
            idle: self.idle.saturating_sub(earlier.idle),
        }
    }

    pub fn total(self) -> Amount {
        let parts = [
            self.tasks,
            self.interrupts,
            self.iowait,
            self.steal,
            self.idle,
        ];
        parts.into_iter().map(Amount::from).sum()
    }
}
