//! The search against every subset of small pools.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::json;

use super::*;
use crate::analysis::scheduler::{Cluster, Occupancy};
use crate::analysis::what_if::Census;
use crate::testing::{object, seeded};

const POOLS: usize = 100;

#[derive(Debug)]
struct Small {
    /// Each has twice as many Gi.
    cpus: Vec<u32>,
    apps: Vec<App>,
}

#[derive(Debug)]
struct App {
    /// Millicores and Mi.
    size: [u32; 2],
    is_one_to_a_node: bool,
    /// Where to start looking for each replica's node.
    places: Vec<usize>,
}

fn small_pools() -> impl Strategy<Value = Small> {
    let places = prop::collection::vec(0..8_usize, 1..=4);
    let app = (1..=15_u32, 1..=12_u32, prop::bool::weighted(0.2), places).prop_map(
        |(cpu, memory, is_one_to_a_node, places)| App {
            size: [cpu * 100, memory * 256],
            is_one_to_a_node,
            places,
        },
    );
    let cpus = prop::collection::vec(prop::sample::select(&[2, 4, 4, 8][..]), 4..=7);
    (cpus, prop::collection::vec(app, 3..=7)).prop_map(|(cpus, apps)| Small { cpus, apps })
}

impl Small {
    fn world(&self) -> World {
        let (mut census, mut occupancy) = (Census::default(), Occupancy::default());
        let mut free = Vec::from_iter(self.cpus.iter().map(|it| [it * 1000, it * 2048]));
        for (number, app) in self.apps.iter().enumerate() {
            let ([cpu, memory], labels, mut taken) =
                (app.size, json!({"app": number.to_string()}), Vec::new());
            let term = json!({"topologyKey": "host", "labelSelector": {"matchLabels": labels}});
            let terms = Vec::from_iter(app.is_one_to_a_node.then_some(term));
            for place in &app.places {
                let fits = |at: &usize| {
                    free[*at][0] >= cpu
                        && free[*at][1] >= memory
                        && !(app.is_one_to_a_node && taken.contains(at))
                };
                let Some(at) = (0..free.len())
                    .map(|it| (it + place) % free.len())
                    .find(fits)
                else {
                    continue;
                };
                free[at] = [free[at][0] - cpu, free[at][1] - memory];
                taken.push(at);
                let pod = json!({
                    "metadata": {"namespace": "shop", "name": format!("app{number}-{}", taken.len()), "labels": labels,
                        "ownerReferences": [{"kind": "ReplicaSet", "name": format!("app{number}"), "controller": true}]},
                    "spec": {"nodeName": format!("n{at}"),
                        "containers": [{"resources": {"requests": {"cpu": format!("{cpu}m"), "memory": format!("{memory}Mi")}}}],
                        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}},
                    "status": {"phase": "Running"},
                });
                census.add(&mut occupancy, object(pod));
            }
        }
        let node = |(at, cpu): (usize, &u32)| {
            let size = json!({"cpu": cpu, "memory": format!("{}Gi", cpu * 2), "pods": 110});
            let name = format!("n{at}");
            object(
                json!({"metadata": {"name": name, "labels": {"host": name}}, "status": {"allocatable": size}}),
            )
        };
        let cluster = Cluster::new(self.cpus.iter().enumerate().map(node).collect(), occupancy);
        World::new(cluster, census, Vec::new(), jiff::Timestamp::UNIX_EPOCH)
    }
}

fn drain(nodes: Vec<usize>) -> Drain {
    Drain {
        nodes,
        force: false,
        delete_empty_dir_data: false,
        is_for_good: true,
    }
}

/// The most nodes whose drain is safe, in the order of their names or the reverse.
fn optimum(world: &mut World) -> usize {
    let all = world.cluster.nodes().len();
    let sets =
        (0..1_u32 << all).map(|set| Vec::from_iter((0..all).filter(|it| set >> it & 1 == 1)));
    let mut orders = Vec::from_iter(sets.flat_map(|it| [it.iter().rev().copied().collect(), it]));
    orders.sort_by_key(|it: &Vec<usize>| it.len());
    let mut safe = orders
        .into_iter()
        .rev()
        .filter(|it| drain(it.clone()).answer(world, &[], Detail::Verdict).safe);
    safe.next().unwrap().len()
}

#[test]
fn the_count_is_the_optimum_or_seldom_one_short() {
    let (mut runner, mut short, mut counts) = (TestRunner::new(seeded()), 0, Vec::new());
    for _ in 0..POOLS {
        let pool = small_pools().new_tree(&mut runner).unwrap().current();
        let (mut world, all) = (pool.world(), pool.cpus.len());
        let shrink = Shrink {
            drain: drain((0..all).collect()),
            pool_label: None,
            survive: None,
            prices: None,
            suggestions: None,
        };
        let answer = shrink.answer(&mut world, &[], Detail::Whole);
        let (found, best) = (answer.own.removable.len(), optimum(&mut world));
        assert!(
            answer.safe && found + 1 >= best,
            "{found} of {best} in {pool:?}"
        );
        assert_eq!(answer.own.nodes(), all);
        let number = |name: &String| name[1..].parse().unwrap();
        let again = drain(answer.own.removable.iter().map(number).collect());
        assert!(
            again.answer(&mut world, &[], Detail::Verdict).safe,
            "{pool:?}"
        );
        short += usize::from(found < best);
        counts.push(best);
    }
    assert!(short * 10 <= POOLS, "{short} are one short");
    assert!(
        (1..=4).all(|it| counts.contains(&it)),
        "the pools are too alike: {counts:?}"
    );
}
