//! Notes on what a pod table was asked about and did not find.

use crate::model::{Action, Message};
pub fn node_is_gone(name: &str) -> String {
    format!("there is no node {name}, but these pods are still bound to it.")
}

pub fn node_is_unread(name: &str) -> String {
    format!("node {name} could not be read, so no pod is compared with its size.")
}

pub fn no_pod_in(namespace: &str) -> Message {
    let absence = format!("no pod in namespace {namespace} holds any requests.");
    Message::offer(
        absence + " Check the name with:",
        Action::kubectl(&["get", "namespaces"]),
    )
}
