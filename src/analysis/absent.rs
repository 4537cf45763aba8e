//! Notes on what a pod table was asked about and did not find.

pub fn node_is_gone(name: &str) -> String {
    format!("there is no node {name}, but these pods are still bound to it.")
}

pub fn node_is_unread(name: &str) -> String {
    format!("node {name} could not be read, so no pod is compared with its size.")
}

pub fn no_pod_in(namespace: &str) -> String {
    format!(
        "no pod in namespace {namespace} holds any requests. Check the name with: kubectl get namespaces"
    )
}
