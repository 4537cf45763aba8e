//! The real `kubectl drain`, and telling a slow one from one that hangs.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use anyhow::Result;
use serde_json::json;
use xtask::lab::pool::{Pool, STALL};
use xtask::wait;

/// A running `kubectl drain`. It has no timeout, so it ends when it is dropped.
pub struct Kubectl {
    child: Child,
    log: PathBuf,
}

impl Kubectl {
    pub fn drain(pool: &Pool, nodes: &[&str], flags: &[&str]) -> Result<Self> {
        // The node lifecycle controller would add this once kubectl cordons, and `nodeTaintsPolicy` depends on it.
        let taint = json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"});
        for node in nodes {
            let path = format!("/api/v1/nodes/{node}");
            (pool.lab.api()).patch(&path, &json!({"spec": {"taints": [taint]}}))?;
        }
        let log = pool.lab.path(&format!("{}.log", pool.name));
        let file = File::create(&log)?;
        let child = (pool.lab.kubectl(&["drain", "--ignore-daemonsets"]))
            .args(nodes)
            .args(flags)
            .stdin(Stdio::null())
            .stdout(file.try_clone()?)
            .stderr(file)
            .spawn()?;
        Ok(Self { child, log })
    }

    pub fn output(&self) -> Result<String> {
        Ok(fs::read_to_string(&self.log)?)
    }

    /// The drain hangs if a whole round of evictions is refused in a pool that has settled.
    pub fn completes(&mut self, pool: &Pool) -> Result<bool> {
        wait::until("the drain to end or hang", || {
            let state = pool.catch_up()?;
            let read = self.output()?.len();
            let later = pool.run_until("kubectl", |now| {
                Ok(now.changed != state.changed
                    || self.child.try_wait()?.is_some()
                    || repeats_a_refusal(&self.output()?[read..]))
            })?;
            if let Some(status) = self.child.try_wait()? {
                return Ok(Some(status.success()));
            }
            let hangs =
                later.changed == state.changed && pool.settle(STALL)?.changed == state.changed;
            Ok(hangs.then_some(false))
        })
    }
}

impl Drop for Kubectl {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn repeats_a_refusal(log: &str) -> bool {
    let mut seen = BTreeSet::new();
    log.lines()
        .any(|line| line.contains("will retry") && !seen.insert(line))
}
