//! Reads `/proc`, under any root. A process may end between any two reads.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::error::{Error, Result};
use crate::model::{Action, Amount, Cgroup, CpuTicks, Machine, Message, Pid, Process};

/// `PF_KTHREAD` among a process's flags, from Linux's `include/linux/sched.h`.
const KERNEL_THREAD: u64 = 0x0020_0000;
/// `PF_EXITING`, which a zombie has too.
const EXITING: u64 = 0x4;
/// `ESRCH`, from a file whose process has ended since it was opened.
const NO_SUCH_PROCESS: i32 = 3;

pub struct Proc {
    folder: PathBuf,
}

impl Proc {
    pub fn open(root: &Path) -> Result<Self> {
        if root == Path::new("/") && !cfg!(target_os = "linux") {
            let system = std::env::consts::OS;
            return Err(Error::unreadable(format!(
                "processes are read from Linux's /proc, and this is {system}"
            ))
            .hint(Message::offer(
                "run this on the node; from here, try:",
                Action::kres(&["why"]).placeholder("node/NAME"),
            )));
        }
        let folder = root.join("proc");
        match fs::metadata(folder.join("stat")) {
            Ok(_) => Ok(Self { folder }),
            Err(error) => Err(Error::unreadable(format!(
                "cannot read {}: {error}",
                folder.join("stat").display()
            ))
            .hint("--root takes the folder that holds proc, which is /host under kubectl debug")),
        }
    }

    /// Reads only what changes with cpu time, so that the first of two samples is quick.
    pub fn counters(&self) -> Result<Machine> {
        self.machine(Self::stat)
    }

    pub fn sample(&self) -> Result<Machine> {
        let mut machine = self.machine(Self::process)?;
        let memory = self.text("meminfo").unwrap_or_default();
        machine.memory = kibibytes(&memory, "MemTotal:");
        machine.memory_available = kibibytes(&memory, "MemAvailable:");
        Ok(machine)
    }

    fn machine(&self, read: fn(&Self, Pid) -> io::Result<Process>) -> Result<Machine> {
        let cannot_read = |error: io::Error| {
            Error::unreadable(format!("cannot read {}: {error}", self.folder.display()))
        };
        let text = self.text("stat").map_err(cannot_read)?;
        let mut machine = parse_cpus(&text)
            .ok_or_else(|| cannot_read(io::Error::other("its stat file has no cpu times")))?;
        let entries = fs::read_dir(&self.folder).map_err(cannot_read)?.flatten();
        for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
            match read(self, pid) {
                Ok(process) => machine.processes.push(process),
                Err(error) if is_gone(&error) => {}
                Err(_) => machine.unreadable += 1,
            }
        }
        Ok(machine)
    }

    pub fn process(&self, pid: Pid) -> io::Result<Process> {
        // This is read before `stat`, so a process that `stat` shows as alive was alive here too.
        let cgroups = self.text(format!("{pid}/cgroup")).unwrap_or_default();
        let mut process = self.stat(pid)?;
        let status = self.text(format!("{pid}/status")).unwrap_or_default();
        process.resident_bytes = kibibytes(&status, "VmRSS:");
        // cgroup v1 puts every process that is exiting at the root, whoever it belonged to.
        let is_hidden = process.is_exiting && cgroups.lines().any(|it| !it.starts_with("0::"));
        let is_reliable = |(_, cgroup): &(&str, Cgroup)| !is_hidden || cgroup.ids.pod.is_some();
        if let Some((path, cgroup)) = most_specific(&cgroups).filter(is_reliable) {
            (process.cgroup_path, process.cgroup) = (Some(path.to_owned()), cgroup);
        }
        Ok(process)
    }

    fn stat(&self, pid: Pid) -> io::Result<Process> {
        parse_stat(pid, &self.text(format!("{pid}/stat"))?)
            .ok_or_else(|| io::Error::other("its stat file is damaged"))
    }

    pub fn command_line(&self, pid: Pid) -> Option<String> {
        let words = self.text(format!("{pid}/cmdline")).ok()?;
        Some(words.trim_end_matches('\0').replace('\0', " ")).filter(|line| !line.is_empty())
    }

    /// A process chooses its own name, which need not be UTF-8.
    fn text(&self, file: impl AsRef<Path>) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.folder.join(file))?).into_owned())
    }
}

pub fn is_gone(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound || error.raw_os_error() == Some(NO_SUCH_PROCESS)
}

fn parse_cpus(stat: &str) -> Option<Machine> {
    let mut cpus = stat.lines().filter(|line| line.starts_with("cpu"));
    let words = cpus.next()?.split_whitespace().skip(1);
    let ticks: Vec<u64> = words.map(|word| word.parse().ok()).collect::<Option<_>>()?;
    // Guest time comes next, and is part of user time already.
    let [user, nice, system, idle, iowait, irq, softirq, steal] = *ticks.first_chunk()?;
    Some(Machine {
        cores: Some(cpus.count()).filter(|cores| *cores > 0)?,
        ticks: CpuTicks {
            tasks: user.saturating_add(nice).saturating_add(system),
            interrupts: irq.saturating_add(softirq),
            iowait,
            steal,
            idle,
        },
        ..Machine::default()
    })
}

/// The name can hold spaces and brackets, so the fields are counted from the last bracket.
fn parse_stat(pid: Pid, stat: &str) -> Option<Process> {
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
    let fields: Vec<&str> = rest.split_whitespace().collect();
    // Numbered as in proc_pid_stat(5).
    let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
    Some(Process {
        pid,
        name: name.to_owned(),
        parent: field(4)?.try_into().ok()?,
        is_kernel_thread: field(9)? & KERNEL_THREAD != 0,
        is_exiting: field(9)? & EXITING != 0,
        ticks: field(14)?.checked_add(field(15)?)?,
        reaped_ticks: field(16)?.checked_add(field(17)?)?,
        started: field(22)?,
        ..Process::default()
    })
}

fn kibibytes(text: &str, label: &str) -> Option<Amount> {
    let value = text.lines().find_map(|line| line.strip_prefix(label))?;
    let number: u64 = value.split_whitespace().next()?.parse().ok()?;
    Some(Amount::from(number) << 10)
}

/// cgroup v1 has a line for each hierarchy, and in some of them every process is at the root.
fn most_specific(cgroups: &str) -> Option<(&str, Cgroup)> {
    let paths = cgroups
        .lines()
        .filter_map(|line| line.splitn(3, ':').nth(2));
    paths
        .map(|path| (path, Cgroup::parse(path)))
        .max_by_key(|(path, Cgroup { ids, unit, .. })| {
            let knows = [ids.pod.is_some(), ids.container.is_some(), unit.is_some()];
            (knows, path.len())
        })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const STAT: &str = "7 (a) R (b c) S 1 7 7 0 -1 4194560 9 0 0 0 30 12 5 1 20 0 1 0 4400 1000 25";

    #[test]
    fn a_name_cannot_shift_the_fields() {
        let process = parse_stat(7, STAT).unwrap();
        assert_eq!((process.name.as_str(), process.parent), ("a) R (b c", 1));
        assert_eq!(
            (process.ticks, process.reaped_ticks, process.started),
            (42, 6, 4400)
        );
    }

    #[test]
    fn under_cgroup_v1_the_line_that_says_most_wins() {
        let lines = "3:rdma:/\n2:name=systemd:/system.slice/containerd.service\n\
            1:cpu:/kubepods/pod00112233445566778899aabbccddeeff\n0::/\n";
        assert!(most_specific(lines).unwrap().1.ids.pod.is_some());
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn a_cut_stat_file_never_gives_wrong_cpu_time(length in 0..STAT.len()) {
            prop_assert!(parse_stat(7, &STAT[..length]).is_none_or(|process| process.ticks == 42));
        }
    }
}
