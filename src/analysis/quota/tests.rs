use super::rules::Measure;
use super::*;
use crate::analysis::scheduler::tests::yaml;
use crate::model::ResourceQuota;

fn quota(hard: &str, used: &str) -> [ResourceQuota; 1] {
    let status = format!("hard: {{{hard}}}, used: {{{used}}}");
    [yaml(&format!(
        "metadata: {{name: q}}, status: {{{status}}}"
    ))]
}

fn pod(requests: &str) -> Pod {
    let app = format!("name: app, resources: {{requests: {{{requests}}}}}");
    yaml(&format!("spec: {{containers: [{{{app}}}]}}"))
}

#[test]
fn the_tightest_key_decides_and_equality_fits() {
    let mut quotas = quota("pods: 9, cpu: 2", "pods: 1, cpu: 500m");
    let pod = pod("cpu: 500m");
    let allowance = Allowance::of(&quotas, &pod);
    assert_eq!((allowance.pods(), allowance.refusals(3)), (Some(3), vec![]));
    assert_eq!(
        allowance.refusals(5)[0].to_string(),
        "quota q is 1.0 short of cpu (2.5 wanted, 1.5 of 2.0 left)"
    );
    charge(&mut quotas, &pod, 2);
    assert_eq!(Allowance::of(&quotas, &pod).pods(), Some(1));
}

#[test]
fn a_stated_zero_passes_a_full_quota_and_an_unstated_figure_does_not() {
    let quotas = quota("cpu: 1", "cpu: 2");
    assert_eq!(Allowance::of(&quotas, &pod("cpu: 0")).pods(), None);
    let unstated = Allowance::of(&quotas, &pod(""));
    assert_eq!(unstated.pods(), Some(0));
    assert_eq!(
        unstated.refusals(1)[0].to_string(),
        "quota q says that container app must specify cpu"
    );
}

#[test]
fn a_quota_with_no_recorded_use_is_named_and_not_judged() {
    let allowance = Allowance::of(&quota("pods: 0", ""), &pod(""));
    assert_eq!(allowance.pods(), None);
    assert_eq!(allowance.unjudged, ["q"]);
}

#[test]
fn only_keys_that_pods_add_to_have_a_measure() {
    let keys =
        "requests.storage limits.example.com/gpu example.com/gpu count/jobs.batch requests.pods";
    for key in keys.split(' ') {
        assert_eq!(Measure::of(&key.into()), None, "{key}");
    }
}
