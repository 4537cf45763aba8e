//! Layouts, encodings and stray text.

use super::*;
use crate::support::{merged, node, pod};

fn joined(items: &[Value], write: impl Fn(&Value) -> String) -> String {
    items.iter().map(write).collect()
}

#[test]
fn every_json_layout() {
    let (all, nodes, pods) = (nodes_and_pods(), sample("Node"), sample("Pod"));
    for text in [
        format!("{:#}", list(&all)),
        raw_list("Node", &nodes) + &raw_list("Pod", &pods),
        json!(all).to_string(),
        json!([list(&nodes), list(&pods)]).to_string(),
        list(&[list(&nodes), list(&pods)]).to_string(),
        joined(&all, |item| format!("{item}\n")),
        joined(&all, |item| format!("{item:#}")),
        format!(
            "{}{}",
            json!({"items": untyped(&nodes)}),
            json!({"items": untyped(&pods)})
        ),
        format!(
            "{}\n{}",
            list(&all),
            json!({"kind": "PodList", "items": null})
        ),
        untyped(&all).to_string(),
        list(&all)
            .to_string()
            .replace(r#""Pod""#, r#""pod""#)
            .replace(r#""Node""#, r#""Node.""#),
    ] {
        assert_whole(&read(text));
    }
}

#[test]
fn every_yaml_layout() {
    let (all, nodes, pods) = (nodes_and_pods(), sample("Node"), sample("Pod"));
    let typed = |kind: &str, items| {
        yaml(&json!({"apiVersion": "v1", "items": untyped(items), "kind": kind}))
    };
    for text in [
        yaml(&list(&all)),
        yaml(&json!(all)),
        joined(&all, |item| format!("--- # a comment\n{}...\n", yaml(item))),
        joined(&all, yaml),
        joined(&all, |item| format!("# one\n---\n{}", yaml(item))).replace('\n', "\r"),
        joined(&all, yaml)
            .replace("apiVersion:", "'apiVersion':")
            .replace("spec:", "spec :"),
        joined(&all, yaml)
            .replace("apiVersion:", "\"apiVersion\":")
            .replace("\"True\"", "True"),
        yaml(&list(&nodes)) + &yaml(&list(&pods)),
        typed("NodeList", &nodes)
            + "---\nitems: null\nkind: PodList\n---\n"
            + &typed("PodList", &pods),
        yaml(&list(&all))
            .lines()
            .map(|line| format!("    {line}\n"))
            .collect(),
        yaml(&list(&nodes)) + &list(&pods).to_string(),
        format!(
            "---\n{{\n  apiVersion: \"v1\",\n  items: {},\n  kind: \"List\",\n}}\n",
            json!(all)
        ),
    ] {
        assert_whole(&read(text));
    }
}

#[test]
fn as_windows_and_terminals_save_it() {
    let whole = list(&nodes_and_pods());
    for text in [format!("{whole:#}\n"), yaml(&whole)] {
        let crlf = text.replace('\n', "\r\n");
        let marked = format!("\u{feff}{crlf}");
        let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| {
            text.encode_utf16().flat_map(order).collect::<Vec<_>>()
        };
        assert_whole(&read(&marked));
        assert_whole(&read(marked.repeat(2)));
        assert_whole(&read(utf16(&marked, u16::to_le_bytes)));
        assert_whole(&read(utf16(&marked, u16::to_be_bytes)));
        assert_whole(&read(utf16(&crlf, u16::to_le_bytes)));
        for stray in [
            "$ kubectl get nodes,pods -A",
            "[root@bastion ~]# kubectl get nodes,pods -A",
            "ops@bastion:~$ ",
            r"PS C:\Users\ops> kubectl get nodes,pods -A",
            "Warning: v1 Endpoints is deprecated: use EndpointSlice",
            "E0112 09:30:00.000000 4242 memcache.go:287] couldn't get resource list: timeout",
            "```",
        ] {
            assert_whole(&read(format!("{stray}\n{text}{stray}\n{text}\n{stray}")));
        }
    }
}

#[test]
fn yaml_scalars_aliases_and_merges() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "dump",
        "kind: List
items:
- kind: Node
  metadata: {name: 1001, labels: {spot: true, quoted: \"true\", hash: 12e34}}
  spec: {unschedulable: No}
  status: {allocatable: {cpu: 2, memory: 9007199254740993}}
- kind: Pod
  metadata:
    name: a
    annotations:
      script: |
        ---
        {\"kind\": \"Pod\"}
  spec: &spec
    nodeName: 1001
    containers:
    - resources: {requests: {cpu: 0.1, memory: 129e6}}
- {kind: Pod, metadata: {name: b}, spec: *spec}
- {kind: Pod, metadata: {name: c}, spec: {<<: *spec, nodeName: elsewhere}}
- {kind: Pod, metadata: {name: d}, spec: {<<: [*spec]}}
",
    );
    let ran = sandbox.kres("--from dump -o json -l spot=true,quoted=true,hash=12e34");
    assert_eq!(requests(&ran), json!([300]));
    assert_eq!(
        column(&ran, "nodes", "memory", "requests"),
        json!([387_000_000])
    );
    assert_eq!(
        column(&ran, "nodes", "memory", "allocatable"),
        json!([9_007_199_254_740_993_i64])
    );
}

#[test]
fn logs_in_a_cluster_info_stream_are_not_objects() {
    let quoted = pod("shop/quoted", "k8s-master", "1", "1Gi");
    let subject = "logs for container app of pod shop/web-1 ====\n";
    let log = format!(
        "==== START {subject}level: info\n{quoted}\n{{\"cut\": \0\n{}no newline==== END {subject}",
        yaml(&quoted)
    );
    let (nodes, pods) = (list(&sample("Node")), list(&sample("Pod")));
    assert_whole(&read(format!("{nodes:#}\n{log}{pods:#}\n{log}")));
    assert_whole(&read(format!(
        "{}{log}---\n{}{log}",
        yaml(&nodes),
        yaml(&pods)
    )));
}

#[test]
fn the_newest_version_wins_in_either_order() {
    let version = |number: &str, cpu| {
        merged(
            pod("a/web", "n", cpu, "1Mi"),
            json!({"metadata": {"resourceVersion": number}}),
        )
    };
    let (old, new) = (version("9", "100m"), version("10", "200m"));
    for versions in [[&old, &new], [&new, &old]] {
        assert_eq!(
            requests(&read(json!([node("n", "1", "1Gi"), versions]).to_string())),
            json!([200])
        );
    }
    let usage = |time: &str, cpu| {
        merged(
            crate::support::node_usage("n", cpu, "1Mi"),
            json!({"timestamp": time}),
        )
    };
    let samples = [
        usage("2026-01-02T00:00:00Z", "2m"),
        usage("2026-01-01T00:00:00Z", "1m"),
    ];
    let ran = read(json!([node("n", "1", "1Gi"), old, samples]).to_string());
    assert_eq!(column(&ran, "nodes", "cpu", "used"), json!([2]));
}

#[test]
fn a_list_of_several_megabytes_keeps_its_order_and_its_sum() {
    let padding = json!({"metadata": {"annotations": {"padding": "x".repeat(50_000)}}});
    let names: Vec<String> = (0..120).rev().map(|index| format!("web-{index}")).collect();
    let pods = names.iter().map(|name| {
        merged(
            pod(&format!("shop/{name}"), "n", "5m", "1Mi"),
            padding.clone(),
        )
    });
    let sandbox = Sandbox::with_dump(pods.chain([node("n", "1", "1Gi")]));
    assert_eq!(requests(&sandbox.kres("--from dump -o json")), json!([600]));
    let report = sandbox.kres("--from dump --pods n -o json").json();
    let rows = report["pods"].as_array().unwrap();
    assert_eq!(
        rows.iter()
            .map(|row| row["name"].as_str().unwrap())
            .collect::<Vec<_>>(),
        names
    );
}

#[test]
fn custom_resources_named_node_or_pod_are_not_the_core_kinds() {
    let custom = json!({"apiVersion": "longhorn.io/v1beta2"});
    let others = [
        node("storage", "1", "1Gi"),
        pod("a/b", "k8s-master", "1", "1Gi"),
    ]
    .map(|item| merged(item, custom.clone()));
    assert_whole(&read(
        list(&[&nodes_and_pods(), &others[..]].concat()).to_string(),
    ));
}

#[test]
fn objects_of_kubernetes_1_5() {
    let init = json!([{"name": "setup", "resources": {"requests": {"cpu": "700m"}}}]).to_string();
    let annotations =
        json!({"metadata": {"annotations": {"pod.beta.kubernetes.io/init-containers": init}}});
    let node = json!({"kind": "Node", "metadata": {"name": "n", "creationTimestamp": null}, "status": {"capacity": {"cpu": "2"}}});
    let ran = read(json!([node, merged(pod("a/b", "n", "100m", "1Mi"), annotations)]).to_string());
    assert_eq!(column(&ran, "nodes", "cpu", "free"), json!([1300]));
}

#[test]
fn usage_of_nodes() {
    let rows = "k8s-master  410m  20%  2380Mi  61%\nk8s-worker-1  620m  31%  2110Mi  54%\nk8s-worker-2  1400m  70%  3510Mi  90%\n";
    for usage in [
        raw_list("NodeMetrics", &sample("NodeMetrics")),
        json!({"items": untyped(&sample("NodeMetrics"))}).to_string(),
        format!("$ kubectl top nodes\nNAME  CPU(cores)  CPU%  MEMORY(bytes)  MEMORY%\n{rows}$ "),
        format!(
            "NAME  CPU(cores)  CPU(%)  MEMORY(bytes)  MEMORY(%)\n{rows}new  <unknown>  <unknown>  <unknown>  <unknown>\n"
        ),
        rows.replace('\n', "\r\n"),
        rows.replace('\n', "\r"),
    ] {
        let ran = read(format!("{}\n{usage}", list(&nodes_and_pods())));
        assert_eq!(
            column(&ran, "nodes", "cpu", "used"),
            json!([410, 620, 1400]),
            "{usage}"
        );
    }
}

#[test]
fn usage_of_pods() {
    let sandbox = Sandbox::with_dump(nodes_and_pods());
    for usage in [
        &raw_list("PodMetrics", &sample("PodMetrics")),
        "NAMESPACE NAME CPU(cores) MEMORY(bytes)\nmonitoring loki-0 240m 1Mi\nmonitoring prometheus-0 610m 1Mi\n",
        "monitoring loki-0 240m 1Mi\nmonitoring prometheus-0 610m 1Mi\n",
        "NAME CPU(cores) MEMORY(bytes)\nloki-0 240m 1Mi\nprometheus-0 610m 1Mi\n  ________ ________\n  850m 2Mi\n",
        "POD NAME CPU(cores) MEMORY(bytes)\nloki-0 a 200m 1Mi\nloki-0 b 40m 1Mi\nprometheus-0 a 610m 1Mi\n",
        &("monitoring loki-0 a 200m 1Mi\nmonitoring loki-0 b 40m 1Mi\n".repeat(3)
            + "monitoring prometheus-0 a 610m 1Mi\n"),
    ] {
        sandbox.write("usage", usage);
        let ran = sandbox.kres("--from usage --from dump --pods k8s-worker-2 -o json");
        assert_eq!(
            column(&ran, "pods", "cpu", "used"),
            json!([610, 240]),
            "{usage}"
        );
    }
}

#[test]
fn a_row_without_a_namespace_is_not_guessed_between_two_pods() {
    let sandbox = Sandbox::with_dump([
        node("n", "1", "1Gi"),
        pod("a/db-0", "n", "1m", "1Mi"),
        pod("b/db-0", "n", "1m", "1Mi"),
    ]);
    sandbox.write("usage", "NAME CPU(cores) MEMORY(bytes)\ndb-0 240m 1Mi\n");
    let ran = sandbox.kres("--from dump --from usage --pods n -o json");
    assert_eq!(column(&ran, "pods", "cpu", "used"), json!([null, null]));
}
