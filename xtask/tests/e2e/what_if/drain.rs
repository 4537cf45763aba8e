//! `kres what-if drain` against `kubectl drain`.

use std::collections::BTreeSet;

use anyhow::Result;
use fastrand::Rng;
use serde_json::Value;
use xtask::lab::mirror::{POOL_LABEL, State, is_ready, items, name, owner_kind, text};
use xtask::lab::pool::Pool;

use super::kubectl::Kubectl;
use super::situation::{self, ZONE, chance, pick};
use super::trial::{self, Forecast, Trial};

#[test]
fn drains_end_as_foretold() -> Result<()> {
    trial::run("drain", "safe", 100, drain)
}

fn drain(pool: &mut Pool, rng: &mut Rng) -> Result<Trial> {
    let workloads = situation::populate(pool, rng)?;
    pool.add(&situation::budgets(pool, rng, &workloads))?;
    let state = pool.catch_up()?;
    let mut nodes: Vec<&Value> = state.all("Node").collect();
    rng.shuffle(&mut nodes);
    let flags = situation::drain_flags(rng);
    let zone = &nodes[0]["metadata"]["labels"][ZONE];
    let selector = format!("{POOL_LABEL}={},{ZONE}={}", pool.name, text(zone));
    let by_selector = chance(rng, 20);
    if by_selector {
        nodes.retain(|node| node["metadata"]["labels"][ZONE] == *zone);
    } else {
        nodes.truncate(pick(rng, &[1, 1, 1, 1, 1, 2, 2, 3]));
    }
    let names: Vec<&str> = nodes.into_iter().map(name).collect();
    let replica = |pod: &&Value| is_ready(pod) && owner_kind(pod) == Some("ReplicaSet");
    if chance(rng, 10)
        && let Some(pod) = state.all("Pod").find(replica)
    {
        pool.mark_unready(pod)?;
    }

    let by_label = ["-l", &selector];
    let target = if by_selector { &by_label } else { &names[..] };
    let args = [&["what-if", "drain"], target, &flags].concat();
    let forecast = Forecast::ask(pool, &args, "safe")?;
    let mut order: Vec<&str> = items(&forecast.report["order"]).map(text).collect();
    let mut wrong_order = None;
    if BTreeSet::from_iter(&order) != BTreeSet::from_iter(&names) {
        wrong_order = Some(format!("order: said {order:?} for {names:?}"));
        order = names;
    }
    let mut kubectl = Kubectl::drain(pool, &order, &flags)?;
    let completes = kubectl.completes(pool)?;
    let is_safe = |after: &State| completes && trial::all_are_back(&forecast.before, after);
    let (after, mut faults) = trial::judge(pool, |after| {
        let mut faults = forecast.check_counts(after);
        faults.extend(forecast.check("completes", completes));
        faults.extend(forecast.check("safe", is_safe(after)));
        faults
    })?;
    faults.extend(wrong_order);
    Ok(Trial {
        is_certain: forecast.is_certain(),
        outcome: is_safe(&after),
        log: kubectl.output()?,
        forecast,
        after,
        faults,
    })
}
