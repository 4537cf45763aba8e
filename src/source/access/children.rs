//! Runs other programs so that none outlives kres.

use std::process::{self, ChildStderr, ChildStdout, Command, ExitStatus};
use std::sync::{Arc, Mutex, Once, Weak};
use std::time::Duration;
use std::{io, mem, thread};

use super::lock::lock;
use super::signals;

const POLL: Duration = Duration::from_millis(2);

/// A signal reaches the whole process, so its handler needs every set in the process.
static CHILD_SETS: Mutex<Vec<Weak<ChildSet>>> = Mutex::new(Vec::new());

/// Kills every program, for a process that is about to end.
pub fn stop_children() {
    let sets: Vec<_> = lock(&CHILD_SETS).iter().filter_map(Weak::upgrade).collect();
    for set in &sets {
        let mut state = lock(&set.state);
        state.close();
        // Held to the end, so that no read reports its killed child as a failure.
        mem::forget(state);
    }
}

/// The programs that one source has started.
#[derive(Default)]
pub struct ChildSet {
    state: Mutex<ChildSetState>,
}

#[derive(Default)]
struct ChildSetState {
    running: Vec<process::Child>,
    closed: bool,
}

/// A running program, which is killed if this is dropped before it ends.
pub struct Child<'a> {
    set: &'a ChildSet,
    id: u32,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
}

impl ChildSet {
    pub fn new() -> Arc<Self> {
        let set = Arc::default();
        let mut sets = lock(&CHILD_SETS);
        sets.retain(|set| set.strong_count() > 0);
        sets.push(Arc::downgrade(&set));
        set
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child<'_>> {
        static GUARDED: Once = Once::new();
        GUARDED.call_once(|| signals::before_dying(stop_children));
        platform::prepare(command);
        let mut state = lock(&self.state);
        if state.closed {
            return Err(io::Error::other("kres is stopping"));
        }
        let mut process = command.spawn()?;
        let child = Child {
            set: self,
            id: process.id(),
            stdout: process.stdout.take(),
            stderr: process.stderr.take(),
        };
        state.running.push(process);
        Ok(child)
    }

    /// Kills every program, and starts no more.
    pub fn close(&self) {
        lock(&self.state).close();
    }
}

impl ChildSetState {
    fn close(&mut self) {
        self.closed = true;
        self.running.drain(..).for_each(kill);
    }

    fn index_of(&self, id: u32) -> Option<usize> {
        self.running.iter().position(|process| process.id() == id)
    }
}

impl Child<'_> {
    /// Polls, because a blocking wait would keep other threads from killing the program.
    pub fn wait(&self) -> io::Result<ExitStatus> {
        loop {
            let mut state = lock(&self.set.state);
            let stopped = || io::Error::other("it was stopped");
            let index = state.index_of(self.id).ok_or_else(stopped)?;
            if let Some(status) = state.running[index].try_wait()? {
                return state.running.swap_remove(index).wait().and(Ok(status));
            }
            drop(state);
            thread::sleep(POLL);
        }
    }

    pub fn kill(&self) {
        let mut state = lock(&self.set.state);
        if let Some(index) = state.index_of(self.id) {
            kill(state.running.swap_remove(index));
        }
    }
}

impl Drop for Child<'_> {
    fn drop(&mut self) {
        self.kill();
    }
}

fn kill(mut process: process::Child) {
    platform::kill_descendants(&process);
    // These fail only for a program that has already ended.
    let _ = process.kill();
    let _ = process.wait();
}

#[cfg(unix)]
mod platform {
    use std::fs::File;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command};

    use rustix::process::{Pid, Signal, kill_process_group};

    pub fn prepare(command: &mut Command) {
        // A group of its own lets kres stop what a wrapper script started. On a terminal that
        // would keep a login from prompting, and there Ctrl-C reaches every descendant anyway.
        if File::open("/dev/tty").is_err() {
            command.process_group(0);
        }
    }

    pub fn kill_descendants(child: &Child) {
        // There is no such group if the child shares ours.
        let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    }
}

/// A Windows console sends Ctrl-C to every process attached to it.
#[cfg(not(unix))]
mod platform {
    pub fn prepare(_: &mut std::process::Command) {}

    pub fn kill_descendants(_: &std::process::Child) {}
}
