//! `kres report` against the node table, on the dumps of the what-if suite and on the live cluster.

use std::fs;

use anyhow::Result;

use super::triage::PODS_PER_NODE;
use super::what_if::{FILE, sizes, write_dump};
use crate::bench::Bench;
use crate::lab::production;
use crate::sandbox::Sandbox;

const PAGE: &str = "page.html";

pub fn run(bench: &Bench) -> Result<()> {
    let sandbox = Sandbox::new()?;
    for nodes in sizes(bench) {
        eprintln!("writing a dump of {nodes} nodes");
        write_dump(&sandbox.path(FILE), nodes)?;
        let title = format!(
            "A report on a dump of {nodes} nodes and {} pods",
            nodes * PODS_PER_NODE
        );
        race(bench, &title, &sandbox, &["--from", FILE], "nodes might go")?;
    }
    let cluster = bench.cluster()?;
    race(
        bench,
        &format!("A report on {}", cluster.describe()),
        &cluster.sandbox,
        &[],
        "nodes could",
    )
}

/// `words` are from the summary of the shrink, which is the slowest part.
fn race(bench: &Bench, title: &str, sandbox: &Sandbox, source: &[&str], words: &str) -> Result<()> {
    let contestants = [
        bench
            .kres("`kres`", source)
            .printing(&production::node_name(0)),
        bench
            .kres(
                "`kres report`",
                &[source, &["report", PAGE, "--force"]].concat(),
            )
            .printing(words),
    ];
    bench.race(title, sandbox, &contestants)?;
    println!(
        "\nThe page is {:.1} MB.",
        fs::metadata(sandbox.path(PAGE))?.len() as f64 / 1e6
    );
    Ok(())
}
