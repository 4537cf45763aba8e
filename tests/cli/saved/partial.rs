//! A dump that plainly lacks pods says so, and a whole one does not.

use super::*;
use crate::support::{merged, pod, pod_usage};

fn stream(namespaces: &[&str]) -> String {
    let lists: String = namespaces
        .iter()
        .map(|namespace| raw_list("Pod", &pods_of(namespace)))
        .collect();
    raw_list("Node", &sample("Node")) + &lists
}

#[track_caller]
fn assert_doubted(ran: &Ran, reason: &str) {
    assert!(
        ran.code == 0
            && ran
                .stderr
                .contains(&format!("{reason}, so the sums may be too low")),
        "{}",
        ran.stderr
    );
}

#[test]
fn a_missing_kind_is_an_error_and_an_empty_list_is_not() {
    let nodes = list(&sample("Node"));
    assert_refused(
        &read(nodes.to_string()),
        "hold no pods\nkres: save the output of `kubectl get pods -A -o json`",
    );
    assert_refused(&read(list(&sample("Pod")).to_string()), "hold no nodes");
    for empty in [raw_list("Pod", &[]), list(&[]).to_string()] {
        let ran = read(format!("{nodes}{empty}"));
        assert_eq!(requests(&ran), json!([0, 0, 0]));
        assert_doubted(&ran, "hold no pods");
    }
}

#[test]
fn a_cluster_info_dump() {
    let default = read(stream(&["kube-system", "default"]));
    assert_eq!(requests(&default), json!([450, 0, 0]));
    assert_doubted(&default, "come only from namespace kube-system");
    assert_doubted(
        &read(stream(&["shop", "monitoring", "web"])),
        "no pod list for namespaces default and kube-system",
    );
    assert_whole(&read(stream(&[
        "default",
        "kube-public",
        "kube-system",
        "monitoring",
        "shop",
    ])));
}

#[test]
fn a_namespace_that_exists_and_has_no_list() {
    let mut files = vec![
        ("nodes.json", raw_list("Node", &sample("Node"))),
        ("namespaces.json", json!({"apiVersion": "v1", "items": untyped(&sample("Namespace")), "kind": "NamespaceList"}).to_string()),
        ("default/pods.json", raw_list("Pod", &[])),
        ("kube-system/pods.json", raw_list("Pod", &pods_of("kube-system"))),
        ("shop/pods.json", raw_list("Pod", &pods_of("shop"))),
    ];
    assert_doubted(&read_folder(&files), "no pod list for namespace monitoring");
    files.push((
        "monitoring/pods.json",
        raw_list("Pod", &pods_of("monitoring")),
    ));
    assert_whole(&read_folder(&files));
}

#[test]
fn an_empty_list_speaks_only_for_the_namespace_in_its_path() {
    for layout in [
        "pods/NS.json",
        "NS/pods.json",
        "namespaces/NS/core/pods.json",
        "pods-NS.json",
    ] {
        let event = json!({"kind": "Event", "metadata": {"namespace": "shop", "name": "e"}});
        let rest = list(&[sample("Node"), vec![event]].concat());
        let names = [
            "default",
            "kube-public",
            "kube-system",
            "monitoring",
            "shop",
        ];
        let paths = names.map(|namespace| layout.replace("NS", namespace));
        let mut files = vec![("rest.json", rest.to_string())];
        for (path, namespace) in paths.iter().zip(names) {
            files.push((path, raw_list("Pod", &pods_of(namespace))));
        }
        assert_whole(&read_folder(&files));
        assert_doubted(&read_folder(&files[..5]), "no pod list for namespace shop");
    }
}

#[test]
fn a_list_of_one_nodes_pods() {
    let owner = json!({"kind": "DaemonSet", "name": "proxy", "controller": true});
    let daemon = merged(
        pod("kube-system/proxy", "k8s-master", "1m", "1Mi"),
        json!({"metadata": {"ownerReferences": [owner]}}),
    );
    let pods = vec![daemon, pod("shop/web", "k8s-master", "1m", "1Mi")];
    let ran = read(list(&[sample("Node"), pods].concat()).to_string());
    assert_doubted(&ran, "come only from node k8s-master");
}

#[test]
fn empty_namespaces_beside_a_list_of_all_pods_are_no_gap() {
    assert_whole(&read(
        list(&[nodes_and_pods(), sample("Namespace")].concat()).to_string(),
    ));
}

#[test]
fn one_namespace_is_whole_only_for_itself() {
    let sandbox = Sandbox::with_dump([sample("Node"), pods_of("shop")].concat());
    assert_doubted(
        &sandbox.kres("--from dump"),
        "come only from namespace shop",
    );
    assert_doubted(
        &sandbox.kres("--from dump -n monitoring"),
        "no pod list for namespace monitoring",
    );
    let own = sandbox.kres("--from dump -n shop");
    assert!(
        own.stdout.contains("web-1") && !own.stderr.contains("too low"),
        "{own}"
    );
}

#[test]
fn a_must_gather() {
    let mut files = vec![(
        "cluster-scoped-resources/core/nodes/all.yaml".to_owned(),
        yaml(&list(&sample("Node"))),
    )];
    for namespace in ["default", "kube-system", "monitoring", "shop"] {
        let pods = merged(list(&pods_of(namespace)), json!({"kind": "PodList"}));
        files.push((
            format!("namespaces/{namespace}/core/pods.yaml"),
            format!("---\n{}", yaml(&pods)),
        ));
    }
    files.push((
        "namespaces/shop/pods/api-1/api-1.yaml".to_owned(),
        yaml(&pods_of("shop")[0]),
    ));
    let ran = read_folder(
        &files
            .iter()
            .map(|(name, text)| (name.as_str(), text.clone()))
            .collect::<Vec<_>>(),
    );
    assert_eq!(requests(&ran), json!(REQUESTS));
    assert_doubted(&ran, "only the platform's own namespaces");
}

#[test]
fn pages_of_a_list() {
    let (nodes, pods) = (list(&sample("Node")), sample("Pod"));
    let page = |range: std::ops::Range<usize>| {
        let more = json!({"continue": "next", "remainingItemCount": pods.len() - range.end});
        let metadata = merged(
            json!({"resourceVersion": "7"}),
            if range.end < pods.len() {
                more
            } else {
                json!({})
            },
        );
        json!({"kind": "PodList", "metadata": metadata, "items": pods[range]})
    };
    let (first, second, last) = (page(0..4), page(4..6), page(6..8));
    assert_whole(&read(format!("{nodes}{first}{second}{last}")));
    assert_doubted(
        &read(format!("{nodes}{first}{second}")),
        "without all its pages",
    );
    assert_doubted(
        &read(format!("{nodes}{first}{last}")),
        "without all its pages",
    );
}

#[test]
fn a_pod_with_usage_that_is_not_there() {
    let ran = read(format!(
        "{}{}",
        list(&nodes_and_pods()),
        pod_usage("shop/gone", "1m", "1Mi")
    ));
    assert_doubted(&ran, "lack 1 pod whose usage they hold (shop/gone)");
}
