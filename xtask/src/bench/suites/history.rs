//! The history of one node and of the whole cluster, from a month of a busy cluster.

use std::fs;
use std::path::Path;

use anyhow::Result;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::lab::objects::{self, With};
use crate::lab::production;
use crate::lab::recording::number;
use crate::run::Run;
use crate::sandbox::Sandbox;

/// kres records this many pods itself. Each has had this many predecessors or more.
const MAX_RECORDED: usize = 10_000;
const LEAST_GENERATIONS: usize = 10;
const MONTH_MS: usize = 30 * 86_400_000;
const NOW: &str = "2026-01-01T00:00:00Z";

/// Copies what was recorded to an earlier time. `?1` counts generations back from 1, `?2` is the
/// number of recorded stays, and `?3` is how long each stay lasted.
const COPIES: [&str; 3] = [
    "INSERT INTO stays SELECT ?1 * ?2 + id, new_uid, namespace, name || '-' || ?1, node,
        ended - ?3, 0, ended, 0, ended, owner_kind, owner_name, owner_uid, workload_kind,
        workload_name, cpu_request, memory_request, cpu_limit, memory_limit, phase, reason,
        config_hash, resource_version,
        json_set(pod, '$.metadata.uid', new_uid, '$.metadata.name', name || '-' || ?1)
     FROM (SELECT *, format('%08x%s', ?1, substr(uid, 9)) AS new_uid,
            from_ms - (?1 - 1) * ?3 - id * ?3 / ?2 AS ended FROM stays WHERE id <= ?2)",
    "INSERT INTO runs SELECT ?1 * ?2 + stay, container, run, container_id, exit_code, reason,
        started_ms, finished_ms FROM runs WHERE stay <= ?2 AND ?3",
    "INSERT INTO events SELECT format('%08x%s', ?1, substr(events.uid, 9)), events.namespace,
        events.name, object_kind, object_namespace,
        iif(object_kind = 'Pod', stays.name, object_name),
        iif(object_kind = 'Pod', stays.uid, object_uid), field_path, type, events.reason,
        replace(message, substr(stays.name, 1, length(stays.name) - length(?1) - 1), stays.name),
        reporter, host, related, count, to_ms, to_ms
     FROM events CROSS JOIN stays ON stays.id = ?1 * ?2 + (events.rowid + 2) / 3
     WHERE events.rowid <= 3 * ?2 AND ?3",
];
const FILL_THE_MONTH: &str = "
    UPDATE recording SET first_ms = last_ms - 30 * 86400000;
    WITH RECURSIVE minutes (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM minutes WHERE n < 43200)
    INSERT INTO node_usage SELECT 1, last_ms - n * 60000, 1000 + n % 3000, (8 << 30) + n
    FROM minutes, recording;
    INSERT OR IGNORE INTO node_usage SELECT id, time_ms, cpu, memory
        FROM nodes CROSS JOIN (SELECT * FROM node_usage WHERE node = 1 ORDER BY time_ms DESC LIMIT 1440)";

pub fn run(bench: &Bench) -> Result<()> {
    let (nodes, stays) = (bench.options.nodes.get(), bench.options.stays.get());
    let recorded = MAX_RECORDED.min(stays.div_ceil(LEAST_GENERATIONS));
    let sandbox = Sandbox::new()?;
    eprintln!("writing a history of {stays} stays");
    sandbox.write("dump.json", dump(nodes, recorded).to_string())?;
    let record = ["record", "--from", "dump.json", "--db", "short.db"];
    sandbox.command(&bench.kres).args(record).succeeds()?;
    let file = sandbox.path("long.db");
    fs::copy(sandbox.path("short.db"), &file)?;
    lengthen(&file, recorded, stays.div_ceil(recorded))?;

    let stays = number(&file, "SELECT count(*) FROM stays")?;
    let node = production::node_name(0);
    let history = |label: &str, more: &[&str]| {
        let args = [&["history", &node], more].concat();
        bench.kres(label, &args).printing("service-")
    };
    let contestants = [
        history(
            &format!("`history NODE` from {recorded} stays"),
            &["--db", "short.db"],
        ),
        history("`history NODE`", &["--db", "long.db"]),
        history(
            "`history NODE --at`",
            &["--db", "long.db", "--at", "2025-12-15 03:00"],
        ),
        history(
            "`history NODE --since`, the whole month",
            &["--db", "long.db", "--since", "2025-12-01"],
        ),
    ];
    let title = format!("A history of {stays} stays on {nodes} nodes");
    bench.race(&title, &sandbox, &contestants)?;
    let day = |label: &str, more: &[&str]| {
        bench
            .kres(label, &[&["history", "--db", "long.db"], more].concat())
            .printing("other pods that left")
    };
    let contestants = [
        day("`history`, the last day", &[]),
        day(
            "`history`, a day of two weeks ago",
            &["--since", "2025-12-15", "--until", "2025-12-16"],
        ),
    ];
    bench.race(
        "A day of the whole cluster in that history",
        &sandbox,
        &contestants,
    )?;
    let bytes = fs::metadata(&file)?.len();
    println!(
        "\nThe file is {} MB: {} bytes for each stay, with its three events and all indexes.",
        bytes / 1_000_000,
        bytes / u64::try_from(stays)?
    );
    Ok(())
}

fn dump(nodes: usize, pods: usize) -> Value {
    let mut items: Vec<_> = (0..nodes).map(production::node).collect();
    let mut rng = fastrand::Rng::with_seed(0);
    let mut uid = || format!("00000000-0000-4000-8000-{:012x}", rng.u64(..1 << 48));
    for index in 0..pods {
        let pod = production::pod(index, nodes).with(json!({"metadata": {"uid": uid()}}));
        let meta = &pod["metadata"];
        let (namespace, name) = (meta["namespace"].as_str(), meta["name"].as_str());
        let (namespace, name) = (namespace.unwrap_or_default(), name.unwrap_or_default());
        let (itself, owner) = (
            json!({"kind": "Pod", "name": name, "uid": meta["uid"]}),
            &meta["ownerReferences"][0],
        );
        for (object, reason, message) in [
            (
                &itself,
                "Scheduled",
                format!("Successfully assigned {namespace}/{name} to node-00000"),
            ),
            (&itself, "Killing", "Stopping container app".to_owned()),
            (owner, "SuccessfulDelete", format!("Deleted pod: {name}")),
        ] {
            let object = object.clone().with(json!({"namespace": namespace}));
            let name = format!("{name}.{:016x}", items.len());
            items.push(
                objects::namespaced("v1", "Event", namespace, &name).with(json!({
                    "metadata": {"uid": uid()}, "involvedObject": object, "type": "Normal",
                    "reason": reason, "message": message, "lastTimestamp": NOW,
                })),
            );
        }
        items.push(pod);
    }
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

fn lengthen(file: &Path, recorded: usize, generations: usize) -> Result<()> {
    let connection = Connection::open(file)?;
    connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA cache_size = -262144; BEGIN")?;
    for generation in 1..generations {
        let values = [generation, recorded, MONTH_MS / generations].map(|it| it as i64);
        for copy in COPIES {
            connection.execute(copy, values)?;
        }
    }
    connection.execute_batch(FILL_THE_MONTH)?;
    Ok(connection.execute_batch("COMMIT; PRAGMA journal_mode = WAL")?)
}
