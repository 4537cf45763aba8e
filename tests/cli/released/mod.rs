//! What release 0.1.0 promised to scripts, and the files that it wrote.
//!
//! The fixtures in this folder are frozen, and nothing regenerates them. A failure here means that
//! a change would break somebody's script: later releases may add, but never remove or rename.

mod command_line;
mod schemas;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::prometheus::{healthy, serving};
use crate::support::Sandbox;

fn fixture(name: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    root.join("tests/cli/released").join(name)
}

fn copy_fixture(name: &str, sandbox: &Sandbox) {
    sandbox.write(name, fs::read(fixture(name)).unwrap());
}

/// The lines of a fixture without its comments, each split at its first colon and space.
fn entries(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines.map(|line| line.split_once(": ").unwrap())
}

#[test]
fn every_csv_column_is_still_there() {
    let prometheus = serving(|request| healthy(request, &[]));
    copy_fixture("snapshot.json", &prometheus.sandbox);
    for (command, released) in entries(include_str!("csv.txt")) {
        if command.starts_with("ps ") && !cfg!(target_os = "linux") {
            continue;
        }
        let command = command.replace("URL", &prometheus.url);
        let ran = prometheus.kres(&format!("{command} --from snapshot.json -o csv"));
        let heading = ran.stdout.lines().next().unwrap_or_default();
        for column in released.split(',') {
            let is_there = heading.split(',').any(|name| name == column);
            assert!(is_there, "kres {command} has lost {column}:\n{ran}");
        }
    }
}

#[test]
fn a_released_snapshot_opens_whole() {
    let sandbox = Sandbox::new();
    copy_fixture("snapshot.json", &sandbox);
    let ask = |command: &str| {
        let ran = sandbox.kres(&format!("{command} --from snapshot.json -o json"));
        ran.json()
    };

    let released: Value = serde_json::from_str(include_str!("snapshot.json")).unwrap();
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for object in released["items"].as_array().unwrap() {
        *counts.entry(object["kind"].as_str().unwrap()).or_default() += 1;
    }
    assert_eq!(counts.len(), 19, "the fixture holds every kind");
    let saved = ask("snapshot again.json");
    for (kind, objects) in counts {
        let mut kinds = saved["kinds"].as_array().unwrap().iter();
        let found = kinds.find(|it| it["kind"] == kind);
        assert_eq!(
            found.map(|it| &it["objects"]),
            Some(&json!(objects)),
            "{kind}"
        );
    }

    let total = &ask("")["total"];
    assert_eq!(total["cpu"]["requests"], 8300);
    assert_eq!(total["memory"]["used"], 22_649_241_600_u64);
    // This answer needs the LimitRange, the RuntimeClass, the claim and the volume.
    let fit = ask("fit cronjob/backup -n ops");
    assert_eq!(fit["requests"], json!({"cpu": 25, "memory": 32 << 20}));
    assert_eq!(fit["replicas"], 88);
}

#[test]
fn a_released_history_file_still_answers() {
    let sandbox = Sandbox::new();
    copy_fixture("history.db", &sandbox);
    let ran = sandbox.kres("history deploy/web -n shop --db history.db -o json");
    let stays = &ran.json()["stays"];
    assert_eq!(stays[0]["cause"], "evicted");
    assert_eq!(stays[0]["oomKills"][0]["time"], "2026-01-01T00:03:20Z");
    assert_eq!(stays[1]["pod"], "web-5d8f-new");
    assert_eq!(stays[1]["workload"], "shop/deployment/web");
}
