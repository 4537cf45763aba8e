//! `kres fit` on a large cluster, for one pod and for many that keep apart.

use anyhow::Result;
use serde_json::json;

use crate::bench::Bench;
use crate::lab::objects::{With, container, deployment};

const REPLICAS: u32 = 1000;
const MANIFEST: &str = "apart.json";

pub fn run(bench: &Bench) -> Result<()> {
    let cluster = bench.cluster()?;
    let own = json!({"matchLabels": {"app": "apart"}});
    let rules = json!({
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
            {"topologyKey": "kubernetes.io/hostname", "labelSelector": own},
        ]}},
    });
    let apart = deployment(
        "team-0",
        "apart",
        REPLICAS,
        &[container("app", "10m", "16Mi")],
    )
    .with(json!({"spec": {"template": {"spec": rules}}}));
    cluster.sandbox.write(MANIFEST, apart.to_string())?;

    let nodes = cluster.size.nodes;
    let many = format!("`kres fit -f`, {REPLICAS} replicas with anti-affinity");
    let one = ["fit", "--cpu", "500m", "--mem", "2Gi"];
    let one = bench.kres("`kres fit --cpu 500m --mem 2Gi`", &one);
    let many = bench.kres(&many, &["fit", "-f", MANIFEST]);
    let contestants = [
        cluster.floor()?,
        one.printing(&format!(" of {nodes} node")),
        many.printing(&format!("room for {nodes} replica"))
            .exiting(if nodes < REPLICAS as usize { 4 } else { 0 }),
    ];
    let title = format!("`kres fit` at {}", cluster.describe());
    bench.race(&title, &cluster.sandbox, &contestants)
}
