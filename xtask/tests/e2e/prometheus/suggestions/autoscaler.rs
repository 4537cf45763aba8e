//! Suggestions under a utilization target, against the real HorizontalPodAutoscaler controller.

use xtask::lab::metrics;
use xtask::lab::mirror::{Mirror, POOL_LABEL, State, count};
use xtask::lab::objects::{self, amounts, container, object_path};
use xtask::lab::pool::{Pool, STALL};
use xtask::run::Run;

use super::*;

const NAMESPACE: &str = "scaled";
const REPLICAS: u32 = 4;
const TARGET: u64 = 50;

/// What the autoscaler measures.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Metric {
    OnlyContainer,
    WholePod,
    NamedContainer,
}

/// Which of kres's figures a Deployment is given.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Change {
    Suggested,
    Needed,
    NeededAndTarget,
}

#[derive(Clone, Copy)]
struct Case(Metric, Change);

fn millicores(container: &str) -> u32 {
    if container == "app" { 200 } else { 30 }
}

#[test]
fn a_suggested_request_does_not_scale_out() -> Result<()> {
    let lab = (Lab::builder().scheduler().controllers())
        .controller_flag("--controllers=horizontalpodautoscaling")
        .controller_flag("--horizontal-pod-autoscaler-sync-period=1s")
        // It would otherwise ignore the samples of pods that have just started.
        .controller_flag("--horizontal-pod-autoscaler-cpu-initialization-period=0s")
        .start()?;
    let api = lab.api();
    metrics::serve(api)?;
    let mirror = Mirror::start(api)?;
    let pool = Pool::create(&lab, &mirror, NAMESPACE.into())?;
    let labels = json!({"metadata": {"labels": {POOL_LABEL: NAMESPACE}}});
    pool.add(&[objects::node(NODE, "128", "512Gi").with(labels)])?;
    let changes = [Change::Suggested, Change::Needed, Change::NeededAndTarget];
    let kinds = [
        Metric::OnlyContainer,
        Metric::WholePod,
        Metric::NamedContainer,
    ];
    let cases = kinds
        .map(|metric| changes.map(|change| Case(metric, change)))
        .concat();
    pool.add(&Vec::from_iter(cases.iter().map(|it| it.deployment())))?;
    let before = sample(&pool)?;
    let autoscalers = Vec::from_iter(cases.iter().map(|it| it.autoscaler(TARGET)));
    api.create_all(&autoscalers)?;
    for autoscaler in &autoscalers {
        assert_eq!(desired(&lab, autoscaler)?, u64::from(REPLICAS));
    }

    let pods = Vec::from_iter(before.all("Pod").cloned());
    let prometheus = measure(&pods, millicores, |_| Ok(()))?;
    let report = suggest(&lab, &prometheus, "json").json()?;
    // The autoscalers are away during the rollouts, so that their next decision is on every new pod.
    for autoscaler in &autoscalers {
        api.delete(&object_path(autoscaler))?;
    }
    let mut autoscalers = Vec::new();
    for case in &cases {
        autoscalers.push(case.autoscaler(case.apply(&lab, &report)?));
    }
    let is_new = |pod: &Value| before.get("Pod", name(pod)).is_none();
    pool.run_until("the rollouts", |state| Ok(state.all("Pod").all(is_new)))?;
    sample(&pool)?;
    api.create_all(&autoscalers)?;
    for (case, autoscaler) in cases.iter().zip(&autoscalers) {
        let (replicas, name) = (desired(&lab, autoscaler)?, case.name());
        let expected = if case.1 == Change::Needed {
            2 * REPLICAS
        } else {
            REPLICAS
        };
        assert_eq!(
            replicas,
            u64::from(expected),
            "{name}: {:#}",
            suggestion(&report, &name, "app")?
        );
    }
    Ok(())
}

impl Case {
    fn name(self) -> String {
        format!("{:?}-{:?}", self.0, self.1).to_lowercase()
    }

    fn deployment(self) -> Value {
        let mut containers = vec![container("app", "1", "1Gi")];
        containers
            .extend((self.0 != Metric::OnlyContainer).then(|| container("log", "200m", "1Gi")));
        objects::deployment(NAMESPACE, &self.name(), REPLICAS, &containers)
            .with(json!({"spec": {"strategy": {"type": "Recreate"}}}))
    }

    fn autoscaler(self, target: u64) -> Value {
        let cpu =
            json!({"name": "cpu", "target": {"type": "Utilization", "averageUtilization": target}});
        let metric = match self.0 {
            Metric::NamedContainer => {
                json!({"type": "ContainerResource", "containerResource": cpu.with(json!({"container": "app"}))})
            }
            _ => json!({"type": "Resource", "resource": cpu}),
        };
        let name = format!("{}-scaler", self.name());
        namespaced(
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            NAMESPACE,
            &name,
        )
        .with(json!({"spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": self.name()},
            "minReplicas": REPLICAS,
            "maxReplicas": 2 * REPLICAS,
            "metrics": [metric],
        }}))
    }

    /// Checks what kres says of each container, sets its request, and returns the target to go with that.
    fn apply(self, lab: &Lab, report: &Value) -> Result<u64> {
        let (deployment, mut containers) = (self.deployment(), Vec::new());
        let app = &suggestion(report, &self.name(), "app")?["cpu"];
        assert_eq!(
            app["autoscaler"]["name"],
            name(&self.autoscaler(TARGET)),
            "{app}"
        );
        assert_eq!(app["autoscaler"]["target"], TARGET, "{app}");
        assert_eq!(app["needed"], 200, "{app}");
        assert!((201..=500).contains(&count(&app["suggested"])), "{app}");
        for container in
            running(&deployment["spec"]["template"]["spec"]).map(|it| text(&it["name"]))
        {
            let cpu = &suggestion(report, &self.name(), container)?["cpu"];
            let is_measured = container == "app" || self.0 == Metric::WholePod;
            assert_eq!(
                cpu["autoscaler"].is_object(),
                is_measured,
                "{container}: {cpu}"
            );
            let takes_needed = is_measured && self.1 != Change::Suggested;
            let request = &cpu[if takes_needed { "needed" } else { "suggested" }];
            containers.push(json!({"name": container, "resources": {"requests": {"cpu": format!("{request}m")}}}));
        }
        let patch = json!({"spec": {"template": {"spec": {"containers": containers}}}});
        lab.api()
            .strategic_patch(&object_path(&deployment), &patch)?;
        Ok(match self.1 {
            Change::NeededAndTarget => count(&app["autoscaler"]["targetForNeeded"]),
            _ => TARGET,
        })
    }
}

/// Waits for every pod, and gives each the load that Prometheus has for it.
fn sample(pool: &Pool) -> Result<State> {
    let state = pool.settle(STALL)?;
    for pod in state.all("Pod") {
        let usage = |container: &Value| {
            let cpu = format!("{}m", millicores(text(&container["name"])));
            json!({"name": container["name"], "usage": amounts(&cpu, "200Mi")})
        };
        let sample = objects::pod_metrics(NAMESPACE, name(pod), "", "").with(json!({
            "metadata": {"labels": pod["metadata"]["labels"]},
            "containers": Value::from_iter(running(&pod["spec"]).map(usage)),
        }));
        pool.lab.api().create(&sample)?;
    }
    metrics::settle(pool.lab.api())?;
    Ok(state)
}

/// The replicas that the controller wants, once it has read the metric.
fn desired(lab: &Lab, autoscaler: &Value) -> Result<u64> {
    let has_read = |it: &Value| {
        it["status"]["currentMetrics"]
            .to_string()
            .contains("averageUtilization")
    };
    let decided = lab.api().wait_until(&object_path(autoscaler), has_read)?;
    Ok(count(&decided["status"]["desiredReplicas"]))
}
