//! The containers that kres does not lower: throttled ones, and those of a VerticalPodAutoscaler.

use std::convert::identity;

use xtask::lab::objects::{self, collection_path, container};
use xtask::run::Run;

use super::*;

const VPA_VERSION: &str = "autoscaling.k8s.io/v1";

/// One pod each, which asks for a whole cpu and is limited to it.
fn deployments(lab: &Lab, names: &[&str]) -> Result<Vec<Value>> {
    lab.api().create(&objects::node(NODE, "16", "64Gi"))?;
    let app = [container("app", "1", "1Gi").with(json!({"resources": {"limits": {"cpu": "1"}}}))];
    let start = |name: &&str| {
        let deployment = lab
            .api()
            .create(&objects::deployment("default", name, 1, &app))?;
        start_pod(lab, &deployment, identity)
    };
    let pods = names.iter().map(start).collect();
    lab.settle()?;
    pods
}

/// All the findings of a kind, as one text.
fn findings(report: &Value, kind: &str) -> String {
    let found = items(&report["findings"]).filter(|it| it["kind"] == kind);
    found.map(|it| text(&it["message"])).collect()
}

#[test]
fn a_throttled_container_is_never_lowered() -> Result<()> {
    let lab = Lab::builder().start()?;
    let pods = deployments(&lab, &["choked", "breathing"])?;
    let throttle = |writer: &mut Writer| {
        for (pod, share) in pods.iter().zip([0.3, 0.02]) {
            for (periods, rate) in [("periods", 10.0), ("throttled_periods", 10.0 * share)] {
                let metric = format!("container_cpu_cfs_{periods}_total");
                writer.scrape(&metric, &cgroup(pod, "app"), DAY, &counter(rate))?;
            }
        }
        Ok(())
    };
    let prometheus = measure(&pods, |_| 200, throttle)?;
    let report = suggest(&lab, &prometheus, "json").json()?;

    let flagged = findings(&report, "cpu-throttled");
    assert!(
        flagged.contains("choked") && !flagged.contains("breathing"),
        "{report:#}"
    );
    let choked = suggestion(&report, "choked", "app")?;
    assert!(
        choked["cpu"]["suggested"]
            .as_u64()
            .is_none_or(|it| it >= 1000),
        "{choked}"
    );
    assert_eq!(choked["memory"]["suggested"], 230 << 20);
    assert_eq!(
        suggestion(&report, "breathing", "app")?["cpu"]["suggested"],
        200
    );
    assert_eq!(report["freed"]["cpu"], 800);
    Ok(())
}

#[test]
fn a_vertical_autoscalers_workload_is_left_alone() -> Result<()> {
    let lab = Lab::builder().start()?;
    let names = ["resized", "defaulted", "advised", "plain"];
    let prometheus = measure(&deployments(&lab, &names)?, |_| 200, |_| Ok(()))?;
    let without = suggest(&lab, &prometheus, "json").succeeds()?;
    let said = format!("{}{}", without.stdout, without.stderr).to_lowercase();
    assert!(
        !said.contains("verticalpodautoscaler") && !said.contains("left-alone"),
        "{without}"
    );

    let autoscaler = |name, policy: Value| {
        let target =
            json!({"targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}});
        namespaced(
            VPA_VERSION,
            "VerticalPodAutoscaler",
            "default",
            &format!("{name}-sizer"),
        )
        .with(json!({"spec": target.with(policy)}))
    };
    let autoscalers = [
        autoscaler(
            "resized",
            json!({"updatePolicy": {"updateMode": "Recreate"}}),
        ),
        // With no policy it does update.
        autoscaler("defaulted", json!({})),
        autoscaler("advised", json!({"updatePolicy": {"updateMode": "Off"}})),
    ];
    let api = lab.api();
    api.define(
        VPA_VERSION,
        "verticalpodautoscalers",
        "VerticalPodAutoscaler",
        "Namespaced",
    )?;
    api.create_all(&autoscalers)?;
    api.wait_for_cache(&collection_path(&autoscalers[0]))?;

    let report = suggest(&lab, &prometheus, "json").json()?;
    let patch = suggest(&lab, &prometheus, "patch").succeeds()?.stdout;
    for (name, is_managed) in names.into_iter().zip([true, true, false, false]) {
        let row = suggestion(&report, name, "app")?;
        let are_null = ["cpu", "memory"].map(|it| row[it]["suggested"].is_null());
        assert_eq!(are_null, [is_managed; 2], "{row}");
        assert_eq!(
            findings(&report, "left-alone").contains(name),
            is_managed,
            "{report:#}"
        );
        assert_eq!(
            patch.contains(&format!("name: {name}\n")),
            !is_managed,
            "{patch}"
        );
    }
    Ok(())
}
