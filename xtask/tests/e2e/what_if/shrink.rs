//! `kres what-if shrink` against `kubectl drain` of the nodes that it gives up.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};
use xtask::lab::Lab;
use xtask::lab::mirror::{Mirror, POOL_LABEL, State, app, items, name, node_of, text};
use xtask::lab::objects::{self, With, container, object_path};
use xtask::lab::pool::{Pool, STALL};

use super::kubectl::Kubectl;
use super::situation::{self, chance};
use super::trial::{self, Forecast, Trial};

#[test]
fn removable_nodes_drain_and_strand_no_pod() -> Result<()> {
    let Some(tally) = trial::tally("shrink", "moved pods", 40, shrink)? else {
        return Ok(());
    };
    ensure!(tally.positive * 2 >= tally.total, "under half moved a pod");
    ensure!(tally.certain * 2 >= tally.total, "under half are certain");
    Ok(())
}

fn shrink(pool: &mut Pool, rng: &mut Rng) -> Result<Trial> {
    let is_loose = chance(rng, 60);
    let count = rng.usize(if is_loose { 6..=9 } else { 3..=6 });
    let workloads = situation::populate_nodes(pool, rng, count)?;
    pool.add(&situation::budgets(pool, rng, &workloads))?;
    let flags = situation::drain_flags(rng);
    let forecast = ask(pool, &flags)?;
    let before = &forecast.before;

    // Where the answer is certain these are all of `removable`, which `contradictions` checks.
    let nodes = names(&forecast.report["certainlyRemovable"]);
    let (completes, log) = drain(pool, &nodes, &flags)?;
    let (after, mut faults) = trial::judge(pool, |after| {
        let checks = [
            (completes, "the drain did not finish"),
            (!strands_a_pod(before, after), "more pods are Pending"),
            (trial::all_are_back(before, after), "a workload is short"),
        ];
        failed(checks)
    })?;
    faults.extend(contradictions(&forecast));
    // An empty node proves nothing about the search.
    let has_moved = |pod: &Value| nodes.contains(&node_of(pod)) && app(pod) != "agent";
    let outcome = before.all("Pod").any(has_moved);
    Ok(Trial {
        is_certain: forecast.is_certain(),
        outcome,
        log,
        forecast,
        after,
        faults,
    })
}

#[test]
fn what_survive_keeps_can_lose_any_node() -> Result<()> {
    let lab = Lab::builder().scheduler().controllers().start()?;
    let mirror = Mirror::start(lab.api())?;
    let pool = Pool::create(&lab, &mirror, "survive".into())?;
    let labels = json!({"metadata": {"labels": {POOL_LABEL: pool.name}}});
    let node = |at| objects::node(&format!("n{at}"), "4", "16Gi").with(labels.clone());
    pool.add(&Vec::from_iter((0..7).map(node)))?;
    // Ten cpus need three nodes.
    let deployment = |name, replicas| {
        objects::deployment(&pool.name, name, replicas, &[container("app", "1", "1Gi")])
    };
    pool.add(&[deployment("web", 6), deployment("api", 4)])?;
    let remove = |flags: &[&str]| -> Result<usize> {
        let forecast = ask(&pool, flags)?;
        let nodes = names(&forecast.report["removable"]);
        let (completes, log) = drain(&pool, &nodes, &[])?;
        ensure!(completes, "{log}");
        for node in (forecast.before.all("Node")).filter(|it| nodes.contains(&name(it))) {
            lab.api().delete(&object_path(node))?;
        }
        ensure!(trial::all_are_back(&forecast.before, &pool.settle(STALL)?));
        lab.settle()?;
        Ok(nodes.len())
    };
    let survives = || -> Result<Value> {
        let each = ["what-if", "lose", "--each", "node"];
        Ok(Forecast::ask(&pool, &each, "safe")?.report["safe"].take())
    };

    assert_eq!(remove(&["--survive", "node"])?, 3);
    assert_eq!(survives()?, true);
    assert_eq!(remove(&[])?, 1);
    assert_eq!(survives()?, false);
    Ok(())
}

fn ask(pool: &Pool, flags: &[&str]) -> Result<Forecast> {
    let selector = format!("{POOL_LABEL}={}", pool.name);
    let args = [&["what-if", "shrink", "-l", &selector], flags].concat();
    Forecast::ask_exiting(pool, &args, |_| 0)
}

/// Whether the drain finished, and what it printed.
fn drain(pool: &Pool, nodes: &[&str], flags: &[&str]) -> Result<(bool, String)> {
    if nodes.is_empty() {
        return Ok((true, String::new()));
    }
    let mut kubectl = Kubectl::drain(pool, nodes, flags)?;
    Ok((kubectl.completes(pool)?, kubectl.output()?))
}

/// Counts by app, since a pod that was Pending may take the room of a sibling's replacement.
fn strands_a_pod(before: &State, after: &State) -> bool {
    let pending = |state: &State, app| {
        let pods = state.pods_of(app);
        pods.filter(|pod| node_of(pod).is_empty()).count()
    };
    let mut apps = after.all("Pod").map(app);
    apps.any(|app| pending(after, app) > pending(before, app))
}

/// Where the report disagrees with itself, or with the pool's list of nodes.
fn contradictions(forecast: &Forecast) -> Vec<String> {
    let report = &forecast.report;
    let [removable, sure] = ["removable", "certainlyRemovable"].map(|it| names(&report[it]));
    let kept = items(&report["kept"]).map(|it| text(&it["node"]));
    let mut named = Vec::from_iter(kept.chain(removable.iter().copied()));
    named.sort_unstable();
    let nodes = BTreeSet::from_iter(forecast.before.all("Node").map(name));
    let has_blocker = |kept: &Value| items(&kept["blockers"]).next().is_some();
    failed([
        (
            report["certainlyRemovable"].is_array(),
            "no certain part was sought",
        ),
        (named.iter().eq(&nodes), "a node is not named exactly once"),
        (
            items(&report["kept"]).all(has_blocker),
            "a node is kept for no reason",
        ),
        (
            sure.iter().all(|it| removable.contains(it)),
            "a certain node is not removable",
        ),
        (
            !forecast.is_certain() || sure == removable,
            "certain, but not of all",
        ),
    ])
}

fn failed(checks: impl IntoIterator<Item = (bool, &'static str)>) -> Vec<String> {
    let failed = checks.into_iter().filter(|(holds, _)| !holds);
    failed.map(|(_, fault)| fault.into()).collect()
}

fn names(list: &Value) -> Vec<&str> {
    items(list).map(text).collect()
}
