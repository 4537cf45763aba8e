//! Whether gzip pays, on loopback and on a slow link.

use anyhow::Result;
use serde_json::json;

use crate::bench::cluster::Compression;
use crate::bench::{Bench, slow_link};

pub fn run(bench: &Bench) -> Result<()> {
    let cluster = bench.cluster()?;
    let speed = bench.options.link_mbits.get();
    let slow = slow_link::start(cluster.address, speed)?;
    for (link, address) in [
        ("loopback".to_owned(), cluster.address),
        (format!("a link of {speed} Mbit/s"), slow),
    ] {
        let server = format!("https://{address}");
        cluster.write_kubeconfig("default", json!({"server": server}))?;
        cluster.write_kubeconfig(
            "plain",
            json!({"server": server, "disable-compression": true}),
        )?;
        let kres = |label, file| {
            bench
                .kres(label, &["--kubeconfig", file])
                .printing(&cluster.table_header())
        };
        let curl = |label, compression| cluster.curl(label, address, compression);
        let contestants = [
            curl("`curl --compressed`", Compression::Gzip)?,
            kres("`kres`", "default"),
            curl("`curl`", Compression::Disabled)?,
            kres("`kres` with `disable-compression: true`", "plain"),
        ];
        let title = format!("Compression on {link} at {}", cluster.describe());
        bench.race(&title, &cluster.sandbox, &contestants)?;
    }
    Ok(())
}
