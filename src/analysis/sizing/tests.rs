use proptest::prelude::*;

use super::*;
use crate::analysis::scheduler::tests::{cluster, node, yaml};
use crate::model::sampled::{ContainerUse, Window};
use crate::testing::{seeded, spelled};

const DAY: i64 = 86_400;
const OURS: &str = "metadata: {namespace: shop, name: own}";

/// Two pods of StatefulSet `web`, whose containers have used this much cpu and 100Mi for a day.
struct Case {
    spec: String,
    used: Vec<(&'static str, Amount)>,
    throttled_percent: Option<Amount>,
    constraints: Constraints,
}

fn web() -> Workload {
    Workload::new("shop", "StatefulSet", "web")
}

impl Case {
    fn of(resources: &str, used: Amount) -> Self {
        let spec = format!("containers: [{{name: app, resources: {{{resources}}}}}]");
        Self {
            spec,
            used: vec![("app", used)],
            throttled_percent: None,
            constraints: Constraints::default(),
        }
    }

    fn scaled(mut self, spec: &str) -> Self {
        let autoscaler = yaml(&format!("{OURS}, spec: {{{spec}}}"));
        self.constraints.horizontal.insert(web(), vec![autoscaler]);
        self
    }

    fn at(self, percent: Amount) -> Self {
        self.scaled(&format!("maxReplicas: 2, metrics: [{{resource: {{name: cpu, target: {{averageUtilization: {percent}}}}}}}]"))
    }

    fn ranged(mut self, item: &str) -> Self {
        let range = format!("{OURS}, spec: {{limits: [{{type: Container, {item}}}]}}");
        self.constraints.policies.limit_ranges = vec![yaml(&range)];
        self
    }

    fn with_quota(mut self, hard: &str, used: &str) -> Self {
        let quota = format!("{OURS}, status: {{hard: {{cpu: {hard}}}, used: {{cpu: {used}}}}}");
        self.constraints.policies.quotas = vec![yaml(&quota)];
        self
    }

    /// Its template has only the container `app`.
    fn templated(mut self, limits: &str, change: fn(&mut TemplateOutline)) -> Self {
        let mut template = TemplateOutline {
            init_containers: Vec::new(),
            containers: vec!["app".into()],
            limits: [(
                "app".into(),
                yaml::<Pod>(&format!(
                    "spec: {{containers: [{{resources: {{limits: {{{limits}}}}}}}]}}"
                ))
                .spec
                .containers[0]
                    .resources
                    .limits
                    .rounded(),
            )]
            .into(),
            operator: None,
            surges_first: false,
        };
        change(&mut template);
        self.constraints.templates.insert(web(), template);
        self
    }

    fn on_one_node(mut self) -> Self {
        let mut only = node("a", "");
        only.status.allocatable.set(&Memory, "8Gi".parse().unwrap());
        self.constraints.cluster = Some(cluster([only], &[]));
        self
    }

    fn ask(self) -> (Sizing, Vec<String>) {
        let (mut running, mut uses) = (RunningPods::default(), Vec::new());
        for name in ["web-0", "web-1"] {
            let owner = "ownerReferences: [{kind: StatefulSet, name: web, controller: true}]";
            let pod: Pod = yaml(&format!(
                "metadata: {{namespace: shop, name: {name}, {owner}}}, spec: {{nodeName: a, {}}}",
                self.spec
            ));
            uses.extend(self.used.iter().map(|(container, cpu)| ContainerUse {
                pod: pod.metadata.key(),
                container: container.to_string(),
                memory_peak: 100 << 20,
                cpu_percentile: Some(*cpu),
                throttled_percent: self.throttled_percent,
                seconds: DAY,
                age_seconds: DAY,
            }));
            running.add(pod);
        }
        let measured = Measurements {
            window: Window(DAY),

            uses,
            pods: Vec::new(),
            oom_killed: Vec::new(),
            is_partial: false,
        };
        let (sizing, findings) =
            recommend(running, &measured, &Owners::default(), self.constraints);
        (
            sizing,
            findings.iter().map(|it| spelled(&it.message)).collect(),
        )
    }
}

#[test]
fn each_constraint_changes_the_suggestion_and_what_is_freed() {
    use Adjustment::*;
    let one_cpu = |used| Case::of("requests: {cpu: 1, memory: 1Gi}", used);
    let limited = |used| Case::of("requests: {cpu: 1}, limits: {cpu: 2}", used);
    let throttled = |percent| Case {
        throttled_percent: Some(percent),
        ..limited(200)
    };
    let mut managed = one_cpu(200);
    managed.constraints.vertical.insert(web(), "sizer".into());
    let mut operated = one_cpu(200).templated("", |it| {
        it.operator = Some(Workload::new("shop", "Db", "own"))
    });
    operated
        .constraints
        .vertical
        .insert(Workload::new("shop", "Db", "own"), "sizer".into());
    let by_value = "maxReplicas: 2, metrics: [{resource: {name: cpu, target: {averageValue: 1}}}]";
    let cases = [
        (one_cpu(200), Some(200), None, ""),
        (one_cpu(200).at(50), Some(400), Some(Autoscaler), ""),
        (one_cpu(470).at(50), Some(1000), Some(Autoscaler), ""),
        (one_cpu(200).at(150), Some(200), None, ""),
        (
            one_cpu(200).scaled("maxReplicas: 2"),
            Some(250),
            Some(Autoscaler),
            "",
        ),
        (one_cpu(200).scaled(by_value), Some(200), None, ""),
        (throttled(24), Some(200), None, ""),
        (
            Case {
                throttled_percent: Some(60),
                ..one_cpu(200)
            },
            Some(1000),
            Some(Throttling),
            "",
        ),
        (limited(1500).at(150), Some(1000), Some(Autoscaler), ""),
        (limited(1200).at(150), Some(1200), None, ""),
        (
            one_cpu(1500)
                .with_quota("3", "2")
                .templated("", |it| it.surges_first = true),
            None,
            Some(Quota),
            "3.0 wanted",
        ),
        (
            operated,
            None,
            Some(VerticalAutoscaler),
            "VerticalPodAutoscaler sizer",
        ),
        (
            throttled(25),
            Some(1000),
            Some(Throttling),
            "in 25% of CFS periods",
        ),
        (
            one_cpu(200).ranged("min: {cpu: 300m}"),
            Some(300),
            Some(LimitRange),
            "",
        ),
        (
            limited(200).ranged("maxLimitRequestRatio: {cpu: 4}"),
            Some(500),
            Some(LimitRange),
            "",
        ),
        (one_cpu(1500).with_quota("3", "2"), Some(1500), None, ""),
        (
            one_cpu(1510).with_quota("3", "2"),
            None,
            Some(Quota),
            "needs 1510m cpu",
        ),
        (one_cpu(200).with_quota("1", "2"), Some(200), None, ""),
        (
            one_cpu(2010).on_one_node(),
            None,
            Some(NodeSize),
            "it may use has 2.0",
        ),
        (
            managed,
            None,
            Some(VerticalAutoscaler),
            "VerticalPodAutoscaler sizer",
        ),
    ];
    for (at, (case, suggested, adjustment, says)) in cases.into_iter().enumerate() {
        let (sizing, findings) = case.ask();
        let cpu = &sizing.suggestions[0].cpu;
        assert_eq!(
            (cpu.suggested, cpu.adjustment),
            (suggested, adjustment),
            "case {at}"
        );
        assert_eq!(
            sizing.freed.cpu - sizing.added.cpu,
            2 * (1000 - suggested.unwrap_or(1000)),
            "case {at}"
        );
        let said = findings.join("\n");
        assert!(
            said.contains(says) && said.is_empty() == says.is_empty(),
            "case {at}: {said}"
        );
    }
}

#[test]
fn a_limit_that_would_have_to_pass_the_range_withholds_the_request() {
    let (sizing, findings) = Case::of("requests: {cpu: 1}, limits: {cpu: 1}", 1200)
        .ranged("max: {cpu: 1}")
        .ask();
    let cpu = &sizing.suggestions[0].cpu;
    assert_eq!((cpu.needed, cpu.suggested), (Some(1200), None));
    assert!(
        findings.iter().any(|it| it.contains("not suggested")),
        "{findings:?}"
    );
}

#[test]
fn a_lower_request_comes_with_the_target_that_keeps_the_replicas() {
    let (sizing, _) = Case::of("requests: {cpu: 1}", 200).at(50).ask();
    let scaling = sizing.suggestions[0].cpu.autoscaler.as_ref().unwrap();
    assert_eq!((scaling.target, scaling.target_for_needed), (50, Some(250)));
}

#[test]
fn the_template_decides_which_limit_must_rise_and_what_is_freed() {
    let old_pod = || Case::of("requests: {cpu: 100m}, limits: {cpu: 100m}", 200);
    let passed = |case: Case| case.ask().0.suggestions[0].cpu.limit_passed();
    assert_eq!(passed(old_pod().templated("cpu: 1", |_| ())), None);
    assert_eq!(passed(old_pod().templated("", |_| ())), Some(100));
    let injected = Case::of("requests: {cpu: 1}", 200).templated("", |it| it.containers.clear());
    assert_eq!(injected.ask().0.freed.cpu, 0);
}

#[test]
fn a_change_of_qos_class_is_said() {
    let size = "{cpu: 1, memory: 1Gi}";
    for (resources, says) in [
        (
            format!("requests: {size}, limits: {size}"),
            "from Guaranteed to Burstable",
        ),
        (String::new(), "from BestEffort to Burstable"),
    ] {
        let findings = Case::of(&resources, 200).ask().1;
        assert!(findings[0].ends_with(says), "{findings:?}");
    }
}

#[test]
fn what_an_init_container_keeps_holding_is_not_freed() {
    let mut case = Case::of("requests: {cpu: 1}", 200);
    case.spec += ", initContainers: [{name: migrate, resources: {requests: {cpu: 900m}}}]";
    assert_eq!(case.ask().0.freed.cpu, 2 * 100);
}

#[test]
fn an_autoscaler_that_cannot_reach_its_maximum_is_flagged() {
    let up_to =
        |most: u32| Case::of("requests: {cpu: 500m}", 400).scaled(&format!("maxReplicas: {most}"));
    for (case, says) in [
        (up_to(6).with_quota("3", "1"), None),
        (
            up_to(7).with_quota("3", "1"),
            Some("to 7, but only 6 would run"),
        ),
        (up_to(6).on_one_node(), None),
        (up_to(9).on_one_node(), Some("only 6 would run: the nodes")),
    ] {
        let findings = case.ask().1;
        assert_eq!(findings.len(), says.iter().len(), "{findings:?}");
        assert!(
            says.is_none_or(|it| findings[0].contains(it)),
            "{findings:?}"
        );
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_suggestion_raises_the_utilization_past_the_target(
        requests in prop::array::uniform2(10..2000 as Amount),
        used in prop::array::uniform2(1..2000 as Amount),
        target in 10..150 as Amount,
    ) {
        let container = |name, cpu| format!("{{name: {name}, resources: {{requests: {{cpu: {cpu}m}}}}}}");
        let case = Case {
            spec: format!("containers: [{}, {}]", container("app", requests[0]), container("proxy", requests[1])),
            used: vec![("app", used[0]), ("proxy", used[1])],
            ..Case::of("", 0)
        };
        let all = case.at(target).ask().0.suggestions;
        let after: Amount = all.iter().map(|it| it.cpu.suggested.unwrap()).sum();
        prop_assert!(after >= requests[0] + requests[1] || (used[0] + used[1]) * 100 <= after * target);
        prop_assert!(all.iter().all(|it| it.cpu.suggested >= it.cpu.needed));
    }
}
