//! The two basic views, their errors and their exit codes, on the built-in sample.

use std::process::Stdio;

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Ran, Sandbox};

fn demo(arguments: &str) -> Ran {
    Sandbox::new().kres(&format!("--demo {arguments}"))
}

#[test]
fn every_node() {
    assert_snapshot!(demo(""), @r"
    context kind-kind, 3 nodes
                  CPU                   MEMORY
    NODE          requests   used       requests    used
    k8s-master    450m 23%   410m 21%   170Mi 4%    2.3Gi 61%
    k8s-worker-1  1.8 90%    620m 31%   3.0Gi 79%   2.1Gi 54%
    k8s-worker-2  300m 15%   1.4 70%    768Mi 20%   3.4Gi 90%
    ! k8s-worker-1 has 90% of its cpu requested, new pods
      asking for more than 200m will stay Pending there
    ");
}

#[test]
fn sorted_by_memory_requests() {
    assert_snapshot!(demo("--sort mem"), @r"
    context kind-kind, 3 nodes
                  CPU                   MEMORY
    NODE          requests   used       requests    used
    k8s-worker-1  1.8 90%    620m 31%   3.0Gi 79%   2.1Gi 54%
    k8s-worker-2  300m 15%   1.4 70%    768Mi 20%   3.4Gi 90%
    k8s-master    450m 23%   410m 21%   170Mi 4%    2.3Gi 61%
    ! k8s-worker-1 has 90% of its cpu requested, new pods
      asking for more than 200m will stay Pending there
    ");
    assert_eq!(demo("--sort memory").stdout, demo("--sort mem").stdout);
}

#[test]
fn the_pods_on_one_node() {
    assert_snapshot!(demo("--pods k8s-worker-2"), @r"
    context kind-kind, node k8s-worker-2, 2 pods
    POD                      CPU req  used   MEM req  used
    monitoring/prometheus-0  200m     610m   512Mi    1.9Gi
    monitoring/loki-0        100m     240m   256Mi    820Mi
    ! prometheus-0 uses 1.9Gi against a 512Mi memory request
    ! prometheus-0 uses 610m cpu against a 200m request
    ! loki-0 uses 820Mi against a 256Mi memory request
    ! loki-0 uses 240m cpu against a 100m request
    ");
}

#[test]
fn no_request_and_no_usage_yet() {
    assert_snapshot!(demo("--pods k8s-master --sort mem"), @r"
    context kind-kind, node k8s-master, 3 pods
    POD                                    CPU req  used   MEM req  used
    kube-system/etcd-k8s-master            100m     -      100Mi    -
    kube-system/coredns-1                  100m     -      70Mi     -
    kube-system/kube-apiserver-k8s-master  250m     -      -        -
    ");
}

#[test]
fn only_the_table() {
    let whole = demo("").stdout;
    let table: String = whole.split_inclusive('\n').skip(1).take(5).collect();
    assert_eq!(demo("-q").to_string(), table);
}

#[test]
fn a_node_that_does_not_exist() {
    assert_snapshot!(demo("--pods nope"), @r"
    [stderr]
    kres: no node nope. Nodes are k8s-master, k8s-worker-1 and k8s-worker-2
    [exit 1]
    ");
}

#[test]
fn json_has_raw_integers_and_null_for_unknown() {
    let report = demo("-o json").json();
    assert_eq!(report["schemaVersion"], 1);
    assert_eq!(
        report["nodes"][1]["cpu"],
        json!({"allocatable": 2000, "requests": 1800, "limits": 1000, "used": 620, "free": 200, "unlimited": true})
    );
    assert_eq!(
        report["findings"],
        json!([{
            "kind": "node-requests-high", "subject": "k8s-worker-1", "resource": "cpu",
            "message": "k8s-worker-1 has 90% of its cpu requested, new pods asking for more than 200m will stay Pending there",
            "next": null,
        }])
    );
    let pod = &demo("--pods k8s-master --sort mem -o json").json()["pods"][0];
    assert_eq!(
        (&pod["namespace"], &pod["name"]),
        (&json!("kube-system"), &json!("etcd-k8s-master"))
    );
    assert_eq!(
        pod["memory"],
        json!({"requests": 100 << 20, "limits": 0, "used": null, "unlimited": true})
    );
}

#[test]
fn bad_usage_is_exit_2_with_a_cause() {
    for (arguments, cause) in [
        ("--sort size", "invalid value 'size'"),
        ("--pods", "a value is required"),
        ("--nope", "unexpected argument"),
        ("--top 0", "invalid value '0'"),
        ("--by zone", "label:KEY"),
        ("--fail-on typo", "node-requests-high"),
        ("--containers", "needs a list of pods"),
        ("-n shop -l a=b", "need every namespace"),
        ("--from dump", "two sources"),
        ("-- --context prod", "read no cluster"),
    ] {
        let ran = demo(arguments);
        assert_eq!((ran.code, ran.stdout.as_str()), (2, ""), "{arguments}");
        assert!(
            ran.stderr.starts_with("kres: ") && ran.stderr.contains(cause),
            "{arguments}: {ran}"
        );
    }
}

#[test]
fn a_closed_pipe_is_quiet_success() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Sandbox::new()
        .process()
        .arg("--demo")
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert_eq!(Ran::from(output).to_string(), "");
}
