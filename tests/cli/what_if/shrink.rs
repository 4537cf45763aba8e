use super::*;

fn workers(names: &[&str]) -> Vec<Value> {
    names.iter().map(|it| worker(it, "4")).collect()
}

fn with_metadata(objects: Vec<Value>, metadata: Value) -> Vec<Value> {
    let one = |it| merged(it, json!({"metadata": metadata}));
    objects.into_iter().map(one).collect()
}

/// Each entry of a list as its node and one more field.
fn by_node(list: &Value, pointer: &str) -> Vec<String> {
    let text = |it: &Value, pointer| it.pointer(pointer).unwrap().as_str().unwrap().to_owned();
    let all = list.as_array().unwrap().iter();
    all.map(|it| format!("{} {}", text(it, "/node"), text(it, pointer)))
        .collect()
}

fn removable(report: &Value) -> usize {
    report["removable"].as_array().unwrap().len()
}

#[test]
fn nodes_go_together_and_survive_keeps_room() {
    let names = ["a1", "a2", "a3", "b1", "b2", "b3"];
    let sandbox = cluster([workers(&names), web("1", &names)].concat());
    let report = ask(&sandbox, "shrink");
    assert_eq!((removable(&report), verdict(&report)), (4, (true, true)));
    assert_eq!(
        report["pools"][0]["after"]["cpu"],
        json!({"requests": 6000, "allocatable": 8000})
    );
    assert_eq!(removable(&ask(&sandbox, "shrink --survive node")), 3);
    let zones = ask(
        &sandbox,
        &format!("shrink --survive label:{ZONE} --by label:{ZONE}"),
    );
    assert_eq!([0, 1].map(|it| removable(&zones["pools"][it])), [1, 1]);
    assert_eq!(zones["kept"][0]["blockers"][0]["kind"], "spare");
    assert_eq!(removable(&ask(&sandbox, &format!("shrink -l {ZONE}=a"))), 3);
    let ran = sandbox.kres("what-if shrink --from dump.json -q");
    assert!(
        ran.stdout
            .starts_with("yes: 4 of 6 nodes could go, with no spare room kept"),
        "{ran}"
    );
}

#[test]
fn each_node_that_stays_names_what_keeps_it() {
    let mut nodes = workers(&["a1", "a2", "a3", "a4", "a5", "a6", "b1", "c1"]);
    nodes[7]["metadata"]["labels"]["node-role.kubernetes.io/control-plane"] = json!("");
    nodes[7]["spec"] = json!({"taints": [{"key": "control-plane", "effect": "NoSchedule"}]});
    let in_b = json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["b"]}]}]});
    let rest = vec![
        pod("shop/debug", "a1", "1", "1Mi"),
        budget("web", json!({"maxUnavailable": 0})),
        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": {"nodeAffinity": {"required": in_b}}}),
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "spec": {"volumeName": "disk"}, "status": {"phase": "Bound"},
            "metadata": {"namespace": "shop", "name": "data", "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}}),
    ];
    let one = |name, cpu, node, spec| replicas("Deployment", name, cpu, &[node], spec);
    let objects = [
        nodes,
        rest,
        web("1", &["a2"]),
        one(
            "cache",
            "1",
            "a3",
            json!({"volumes": [{"name": "tmp", "emptyDir": {}}]}),
        ),
        one(
            "tied",
            "1",
            "a4",
            json!({"nodeSelector": {"kubernetes.io/hostname": "a4"}}),
        ),
        one("large", "3500m", "a5", json!({})),
        one(
            "small",
            "600m",
            "a6",
            json!({"nodeSelector": {"kubernetes.io/hostname": "a6"}}),
        ),
        one(
            "db",
            "1",
            "b1",
            json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}),
        ),
    ];
    let sandbox = cluster(objects.concat());
    let report = ask(&sandbox, "shrink");
    assert_eq!(
        by_node(&report["kept"], "/blockers/0/kind").join(", "),
        "a1 no-controller, a2 budget, a3 empty-dir, a4 affinity, a5 no-room, a6 affinity, b1 volume, c1 control-plane"
    );
    assert_eq!(report["kept"][6]["blockers"][0]["pod"], "db-0");
    assert_eq!(
        removable(&ask(&sandbox, "shrink --force --delete-emptydir-data")),
        2
    );
    let ran = sandbox.kres("why node/a2 --from dump.json");
    assert!(
        ran.stdout.contains("kept by shop/web-0 (budget web)"),
        "{ran}"
    );
}

#[test]
fn an_autoscaler_has_reasons_of_its_own() {
    let annotated = |name, node, key: &str, value| {
        let pods = replicas("Deployment", name, "100m", &[node], json!({}));
        with_metadata(pods, json!({"annotations": {key: value}}))
    };
    let host_path = json!({"volumes": [{"name": "logs", "hostPath": {"path": "/var/log"}}]});
    let objects = [
        workers(&["a1", "a2", "a3", "a4"]),
        with_metadata(
            workers(&["a5"]),
            json!({"labels": {"karpenter.sh/nodepool": "default"}}),
        ),
        vec![worker("b1", "16")],
        replicas(
            "Deployment",
            "cluster-autoscaler",
            "100m",
            &["b1"],
            json!({}),
        ),
        web("2", &["a1"]),
        annotated(
            "job",
            "a2",
            "cluster-autoscaler.kubernetes.io/safe-to-evict",
            "false",
        ),
        replicas("Deployment", "logs", "100m", &["a3"], host_path),
        annotated("batch", "a5", "karpenter.sh/do-not-disrupt", "true"),
    ];
    let sandbox = cluster(objects.concat());
    let report = ask(&sandbox, &format!("shrink -l {ZONE}=a"));
    let mut holds = by_node(&report["autoscalerHolds"], "/kind");
    holds.sort();
    assert_eq!(
        holds.join(", "),
        "a1 threshold, a2 safe-to-evict, a3 local-storage, a4 unknown, a5 do-not-disrupt"
    );
    let why = sandbox.kres("why node/a3 --from dump.json -o json").json();
    let hold = &why["scaleDown"]["autoscalerHolds"][0];
    assert_eq!(
        (&hold["pod"], &hold["assumed"]),
        (&json!("logs-0"), &json!(true))
    );
}

#[test]
fn a_node_without_a_price_is_unknown_and_not_free() {
    let of_type = |names, name| {
        with_metadata(
            workers(names),
            json!({"labels": {"node.kubernetes.io/instance-type": name}}),
        )
    };
    let nodes = [
        of_type(&["a1", "a2"], "m5.xlarge"),
        of_type(&["a3"], "odd"),
        workers(&["b1"]),
    ];
    let sandbox = cluster(nodes.concat());
    sandbox.write("prices.csv", "type,price\nm5.xlarge,0.2\n");
    let worth =
        |nodes| ask(&sandbox, &format!("shrink {nodes} --prices prices.csv"))["worth"].clone();
    assert_eq!(
        worth("a1 a2"),
        json!({"monthly": 292.0, "atLeast": 292.0, "unpriced": 0})
    );
    assert_eq!(
        worth("a1 a3"),
        json!({"monthly": null, "atLeast": 146.0, "unpriced": 1})
    );
    assert_eq!(
        worth("a3"),
        json!({"monthly": null, "atLeast": null, "unpriced": 1})
    );
}

#[test]
fn survive_keeps_one_node_more_and_no_more() {
    let names = Vec::from_iter((10..22).map(|it| format!("a{it}")));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let sandbox = cluster([workers(&names), web("250m", &names.repeat(4))].concat());
    let counts = ["shrink", "shrink --survive node"].map(|it| removable(&ask(&sandbox, it)));
    assert_eq!(counts, [9, 8]);
}

#[test]
fn a_pod_that_is_yet_to_be_placed_keeps_its_room() {
    let mut waiting = web("3", &["a1"]);
    waiting[0]["spec"]["nodeName"] = Value::Null;
    waiting[0]["status"] = json!({"phase": "Pending"});
    let other = replicas("Deployment", "api", "2", &["a1"], json!({}));
    let sandbox = cluster([workers(&["a1", "a2", "a3"]), waiting, other].concat());
    let report = ask(&sandbox, "shrink");
    assert_eq!((removable(&report), verdict(&report)), (1, (true, false)));
}

#[test]
fn a_pod_that_waits_for_another_pool_raises_no_doubt() {
    let of_pool = |names, pool| with_metadata(workers(names), json!({"labels": {"pool": pool}}));
    let tied = |name, pool, node| {
        replicas(
            "Deployment",
            name,
            "1",
            &[node],
            json!({"nodeSelector": {"pool": pool}}),
        )
    };
    let mut waiting = tied("web", "b", "b1");
    waiting[0]["spec"]["nodeName"] = Value::Null;
    waiting[0]["status"] = json!({"phase": "Pending"});
    let nodes = [of_pool(&["a1", "a2"], "a"), of_pool(&["b1", "b2"], "b")].concat();
    let sandbox = cluster(
        [
            nodes,
            waiting,
            tied("api", "a", "a1"),
            tied("db", "a", "a2"),
        ]
        .concat(),
    );
    let verdicts = ["a", "b"].map(|it| verdict(&ask(&sandbox, &format!("shrink -l pool={it}"))));
    assert_eq!(verdicts, [(true, true), (true, false)]);
}

#[test]
fn the_last_node_stays_and_the_dearer_of_two_goes() {
    let of_type = |name, kind| {
        with_metadata(
            workers(&[name]),
            json!({"labels": {"node.kubernetes.io/instance-type": kind}}),
        )
    };
    let sandbox = cluster([of_type("a1", "cheap"), of_type("a2", "dear")].concat());
    sandbox.write("prices.csv", "cheap,0.1\ndear,0.3\n");
    assert_eq!(
        ask(&sandbox, "shrink --prices prices.csv")["removable"],
        json!(["a2"])
    );
}

#[test]
fn what_is_unsure_or_lost_is_said() {
    let host_path = json!({"volumes": [{"name": "data", "hostPath": {"path": "/data"}}]});
    let objects = [
        workers(&["a1", "a2"]),
        replicas("Deployment", "db", "1", &["a1"], host_path),
    ]
    .concat();
    let sandbox = cluster(objects.clone());
    assert_eq!(
        ask(&sandbox, "shrink a1")["lostWithNode"],
        json!(["shop/db-0"])
    );
    let ran = sandbox.kres(&format!(
        "what-if shrink --survive label:{ZONE} --from dump.json -q"
    ));
    assert!(
        ran.stdout.contains("1 is not safe") && !ran.stdout.contains("room kept"),
        "{ran}"
    );
    let older = snapshot(json!({"kinds": ["Node", "Pod"]}), objects);
    assert_eq!(ask(&older, "shrink")["certainlyRemovable"], Value::Null);
}
