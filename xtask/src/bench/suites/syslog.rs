//! A large syslog with OOM reports in it, against counting them with grep.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;

use crate::bench::Bench;
use crate::bench::race::Contestant;
use crate::sandbox::Sandbox;
use crate::tools;

const FILE: &str = "syslog";
const BYTES_BETWEEN_REPORTS: usize = 1_000_000;
const TABLE_ROWS: usize = 100;
/// Several share words with an OOM report, as a node's real chatter does.
const CHATTER: [&str; 6] = [
    r#"kubelet[815]: I0112 kuberuntime_container.go:808] "Killing container with a grace period" pod="shop/web" gracePeriod=30"#,
    r#"kubelet[815]: I0112 memory_manager.go:354] "RemoveStaleState removing state" containerName="app""#,
    r#"containerd[702]: level=info msg="TaskExit event in podsandbox handler" namespace=k8s.io"#,
    "systemd[1]: run-containerd-runc-k8s.io.mount: Deactivated successfully.",
    "kernel: IPv6: ADDRCONF(NETDEV_CHANGE): eth0: link becomes ready",
    r#"kubelet[815]: E0112 prober.go:107] "Probe failed" probeType="Readiness" output="context deadline exceeded""#,
];

pub fn run(bench: &Bench) -> Result<()> {
    let (shell, grep) = (
        tools::require("sh", "dash")?,
        tools::require("grep", "grep")?,
    );
    let megabytes = bench.options.dump_mb.get();
    let sandbox = Sandbox::new()?;
    eprintln!("writing a syslog of {megabytes} MB");
    let kills = usize::try_from(megabytes)?;
    write_log(&sandbox.path(FILE), kills)?;

    // GNU grep stops at the first match when its output is /dev/null, so a pipe takes the count.
    let count = r#"echo "$("$0" -c 'Killed process' "$1") kills""#;
    let contestants = [
        Contestant::new(
            "`grep -c`",
            &shell,
            &["-c", count, &grep.to_string_lossy(), FILE],
        )
        .printing(&format!("{kills} kills")),
        bench
            .kres("`kres oom`", &["oom", FILE])
            .printing(&format!(", {kills} OOM kill")),
    ];
    bench.race(
        &format!("A syslog of {megabytes} MB with {kills} OOM reports"),
        &sandbox,
        &contestants,
    )
}

fn write_log(path: &Path, kills: usize) -> Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    let mut rng = fastrand::Rng::with_seed(0);
    for kill in 0..kills {
        let prefix = format!("Jan 12 {:02}:{:02}:00 worker", kill / 60 % 24, kill % 60);
        let mut text: String = report(kill)
            .map(|line| format!("{prefix} kernel: {line}\n"))
            .collect();
        while text.len() < BYTES_BETWEEN_REPORTS {
            let chatter = CHATTER[rng.usize(..CHATTER.len())];
            text += &format!("{prefix} {chatter} id={:032x}\n", rng.u128(..));
        }
        out.write_all(text.as_bytes())?;
    }
    Ok(out.flush()?)
}

fn report(number: usize) -> impl Iterator<Item = String> {
    let victim = 1000 + number * TABLE_ROWS;
    let cgroup =
        format!("/kubepods/burstable/pod{number:08x}-1111-4222-8333-abcdefabcdef/{number:064x}");
    let head = [
        "java invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=900",
        "[  pid  ]   uid  tgid total_vm      rss pgtables_bytes swapents oom_score_adj name",
    ];
    let row = |pid| {
        format!("[{pid:>7}]  1000 {pid:>5}   900000    51200   151552        0           900 java")
    };
    let tail = [
        format!(
            "oom-kill:constraint=CONSTRAINT_NONE,nodemask=(null),cpuset=/,mems_allowed=0,global_oom,task_memcg={cgroup},task=java,pid={victim},uid=1000"
        ),
        format!(
            "Out of memory: Killed process {victim} (java) total-vm:3600000kB, anon-rss:204800kB, file-rss:0kB, shmem-rss:0kB, UID:1000 pgtables:148kB oom_score_adj:900"
        ),
    ];
    head.map(String::from)
        .into_iter()
        .chain((victim..victim + TABLE_ROWS).map(row))
        .chain(tail)
}
