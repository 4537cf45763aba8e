use super::*;

fn blockers(report: &Value) -> Vec<String> {
    let all = report["blockers"].as_array().unwrap().iter();
    all.map(|it| {
        format!(
            "{} {}",
            it["kind"].as_str().unwrap(),
            it["node"].as_str().unwrap()
        )
    })
    .collect()
}

#[test]
fn a_budget_paces_a_drain_and_hangs_it_when_a_replacement_has_no_room() {
    let with = |room| {
        let rest = vec![
            worker("a1", "4"),
            worker("a2", room),
            budget("web", json!({"maxUnavailable": 1})),
        ];
        cluster([rest, web("1", &["a1", "a1", "a1"])].concat())
    };
    let paced = ask(&with("3"), "drain a1");
    assert_eq!(
        (verdict(&paced), counts(&paced, "web")),
        ((true, true), [3, 2, 3])
    );

    let last_is_short = ask(&with("2"), "drain a1");
    assert_eq!(
        (&last_is_short["completes"], verdict(&last_is_short)),
        (&json!(true), (false, true))
    );

    let hung = ask(&with("1"), "drain a1");
    assert_eq!(
        (verdict(&hung), blockers(&hung)),
        ((false, true), vec!["budget a1".to_owned()])
    );
    assert_eq!(hung["nodesNeeded"], json!({"count": 2, "like": "a2"}));
    assert_eq!(
        verdict(&ask(&with("1"), "drain a1 --add 2:a2")),
        (true, true)
    );
}

#[test]
fn what_kubectl_refuses_comes_last_in_the_order() {
    let scratch = json!({"volumes": [{"name": "tmp", "emptyDir": {}}]});
    let nodes = ["a1", "a2", "a3", "b1"].map(|it| worker(it, "4")).to_vec();
    let pods = [
        vec![pod("shop/debug", "a1", "1", "1Mi")],
        replicas("Deployment", "cache", "1", &["a2"], scratch.clone()),
        replicas("DaemonSet", "agent", "1", &["a3"], scratch),
    ];
    let (sandbox, drain) = (cluster([nodes, pods.concat()].concat()), "drain a1 a2 a3");
    let refused = ask(&sandbox, drain);
    assert_eq!(blockers(&refused), ["no-controller a1", "empty-dir a2"]);
    assert_eq!(refused["order"], json!(["a3", "a1", "a2"]));
    let accepted = ask(&sandbox, &format!("{drain} --force --delete-emptydir-data"));
    assert_eq!(
        (verdict(&accepted), counts(&accepted, "debug")),
        ((true, true), [1, 0, 0])
    );
}

#[test]
fn each_form_of_budget_is_counted_as_its_controller_does() {
    let one = |spec| vec![budget("web", spec)];
    for (budgets, blocker) in [
        (one(json!({"minAvailable": 2})), None),
        (one(json!({"minAvailable": 3})), Some("budget a1")),
        (one(json!({"minAvailable": "67%"})), Some("budget a1")),
        (one(json!({"maxUnavailable": "1%"})), None),
        (one(json!({"maxUnavailable": 0})), Some("budget a1")),
        (one(json!({})), Some("budget a1")),
        (
            vec![
                budget("one", json!({"minAvailable": 1})),
                budget("two", json!({"minAvailable": 1})),
            ],
            Some("several-budgets a1"),
        ),
    ] {
        let rest = [
            vec![worker("a1", "4"), worker("a2", "4")],
            web("1", &["a1", "a2", "a2"]),
        ];
        let report = ask(
            &cluster([rest.concat(), budgets.clone()].concat()),
            "drain a1",
        );
        assert_eq!(blockers(&report), Vec::from_iter(blocker), "{budgets:?}");
        assert_eq!(report["certain"], true);
    }
}

#[test]
fn an_order_that_could_strand_a_pod_is_not_certain() {
    let nodes = vec![worker("a1", "4"), worker("b1", "2"), worker("b2", "1")];
    let large = replicas("Deployment", "large", "2", &["a1"], json!({}));
    let report = ask(
        &cluster([nodes, large, web("1", &["a1"])].concat()),
        "drain a1",
    );
    assert_eq!(report["certain"], false);
    assert!(
        report["doubts"][0]
            .as_str()
            .unwrap()
            .contains("shop/deployment/large")
    );
}

#[test]
fn a_victim_of_preemption_is_followed() {
    let vital = replicas("Deployment", "vital", "2", &["a1"], json!({"priority": 10}));
    let nodes = vec![worker("a1", "2"), worker("a2", "2")];
    let report = ask(
        &cluster([nodes, vital, web("1", &["a2"])].concat()),
        "drain a1",
    );
    assert_eq!(
        report["preemptions"][0]["victims"],
        json!([{"namespace": "shop", "pod": "web-0"}])
    );
    assert_eq!(
        (counts(&report, "vital"), counts(&report, "web")),
        ([1, 0, 1], [1, 0, 0])
    );
    assert_eq!(report["safe"], false);
}

#[test]
fn why_names_the_budget_that_holds_a_cordoned_node() {
    let status =
        json!({"status": {"disruptionsAllowed": 0, "desiredHealthy": 1, "currentHealthy": 1}});
    let rest = vec![
        merged(worker("a1", "2"), json!({"spec": {"unschedulable": true}})),
        merged(budget("web", json!({"minAvailable": 1})), status),
    ];
    let ran = cluster([rest, web("1", &["a1"])].concat()).kres("why node/a1 --from dump.json");
    assert!(
        ran.stdout
            .contains("budget shop/web holds up a drain of a1: it keeps web-0"),
        "{ran}"
    );
}
