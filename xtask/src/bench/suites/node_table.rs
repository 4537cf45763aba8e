//! The default view of a large cluster.

use std::path;

use anyhow::Result;

use crate::bench::Bench;
use crate::bench::cluster::UNFINISHED_PODS;
use crate::bench::race::Contestant;
use crate::tools;

const PEER: &str = "kubectl-view-allocations";

/// kubectl and the peer hold every pod, and beyond this many would exhaust a machine's memory.
const MAX_PODS_FOR_HEAVY_READERS: usize = 20_000;

pub fn run(bench: &Bench) -> Result<()> {
    let cluster = bench.cluster()?;
    let header = cluster.table_header();
    let mut contestants = vec![
        cluster.floor()?,
        bench.kres("`kres`", &[]).printing(&header),
    ];
    if let Some(baseline) = &bench.options.baseline {
        let baseline = path::absolute(baseline)?;
        contestants.push(Contestant::new("baseline `kres`", &baseline, &[]).printing(&header));
    }
    if cluster.size.pods <= MAX_PODS_FOR_HEAVY_READERS {
        let through_kubectl = bench.kres(
            "`kres --via kubectl` (its own memory)",
            &["--via", "kubectl"],
        );
        contestants.push(through_kubectl.running_kubectl().printing(&header));
        let list = [
            "get",
            "pods",
            "-A",
            "--field-selector",
            UNFINISHED_PODS,
            "-o",
            "json",
        ];
        contestants.push(cluster.kubectl("`kubectl get pods -A -o json`", &list)?);
        match tools::on_path(PEER) {
            Some(peer) => {
                let args = ["--utilization", "--group-by", "node"];
                contestants.push(
                    Contestant::new(&format!("`{PEER}`"), &peer, &args)
                        .printing(&cluster.first_node),
                );
            }
            None => eprintln!("{PEER} is left out; `cargo install {PEER}` adds it"),
        }
    }
    bench.race(
        &format!("The node table at {}", cluster.describe()),
        &cluster.sandbox,
        &contestants,
    )
}
