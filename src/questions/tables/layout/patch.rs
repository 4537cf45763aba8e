//! Suggested requests as patches, for server-side apply and for kustomize.

use serde_json::{Map, Value, json};

use crate::analysis::sizing::{Size, Sizing, Suggestion, Unpatched};
use crate::model::Kind;
use crate::model::ResourceName::{Cpu, Memory};
use crate::model::owners::known_kind;
use crate::model::text::{count, join_and};
use crate::model::units::Unit;
use crate::render::Patches;

/// Before a server-side apply, kubectl takes over what client-side applies own, and then gives it up.
const ADVICE: [&str; 4] = [
    "Suggested requests. Applying them restarts the pods. List this file under patches in a kustomization, or run:",
    r#"kubectl create --dry-run=client -f FILE -o jsonpath='{@}{"\n"}' | while read -r it; do printf '%s' "$it" | kubectl patch -f - -p "$it"; done"#,
    "For kubectl apply --server-side, add --force-conflicts and a --field-manager that you have not used before,",
    "and use it only on workloads that no plain kubectl apply has changed: it deletes the fields that one has set.",
];

pub fn of(sizing: &Sizing) -> Patches {
    let mut patches = Patches::default();
    if !sizing.suggestions_not_judged.is_empty() {
        let kinds = join_and(&sizing.suggestions_not_judged);
        patches.comments.push(format!(
            "NOT CHECKED against {kinds}, which could not be read. These requests may not be safe."
        ));
    }
    patches.comments.extend(ADVICE.map(String::from));
    for all in sizing.workloads() {
        let (patched, left_out): (Vec<_>, Vec<_>) = all
            .iter()
            .filter(|it| changes(it))
            .partition(|it| it.unpatched.is_none());
        for it in left_out {
            let why = match it.unpatched {
                Some(Unpatched::Operator) => "its owner would undo the change",
                Some(Unpatched::NotInTemplate) => "the template does not have it",
                Some(Unpatched::Unread) => "its template could not be read",
                _ => "kres knows of no template to change",
            };
            (patches.comments).push(format!(
                "Left out: container {} of {}, since {why}.",
                it.container, it.workload
            ));
        }
        patches.objects.extend(object(&patched, sizing));
    }
    let sizes = sizing.suggestions.iter().map(|it| [&it.cpu, &it.memory]);
    let count_of = |has: fn(&Size) -> bool| {
        sizes
            .clone()
            .filter(|it| it.iter().any(|it| has(it)))
            .count()
    };
    for (containers, why) in [
        (
            count_of(|it| it.needed.is_none()),
            "there is not a whole day of data",
        ),
        (
            count_of(|it| it.needed.is_some() && it.suggested.is_none()),
            "a suggestion is withheld; the table says why",
        ),
    ] {
        if containers > 0 {
            patches.comments.push(format!(
                "Left out: {}, since {why}.",
                count(containers, "container")
            ));
        }
    }
    if patches.objects.is_empty() {
        patches.comments.push("This file changes nothing.".into());
    }
    patches
}

fn changes(suggestion: &Suggestion) -> bool {
    [&suggestion.cpu, &suggestion.memory]
        .iter()
        .any(|size| size.suggested.is_some_and(|it| it != size.requests))
}

fn object(suggestions: &[&Suggestion], sizing: &Sizing) -> Option<Value> {
    let workload = &suggestions.first()?.workload;
    let (kind, mut pod) = (known_kind(&workload.kind)?, Map::new());
    let template = sizing.templates.get(workload)?;
    for (list, names) in [
        ("initContainers", &template.init_containers),
        ("containers", &template.containers),
    ] {
        let changed = |name: &String| suggestions.iter().find(|it| it.container == *name);
        // A merge puts the containers in the patch's order, so all are named.
        let entry = |name| changed(name).map_or(json!({"name": name}), |it| container(it));
        if names.iter().any(|it| changed(it).is_some()) {
            pod.insert(list.to_owned(), names.iter().map(entry).collect());
        }
    }
    let mut spec = json!({"template": {"spec": pod}});
    if kind == Kind::CronJob {
        spec = json!({"jobTemplate": {"spec": spec}});
    }
    let metadata = json!({"name": workload.name, "namespace": workload.namespace});
    Some(
        json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": metadata, "spec": spec}),
    )
}

fn container(suggestion: &Suggestion) -> Value {
    let mut resources = json!({});
    for resource in [Cpu, Memory] {
        let size = suggestion.size(&resource);
        if let Some(amount) = size.suggested {
            let quantity = Value::from(Unit::of(&resource).quantity(amount).to_string());
            if size.limit_passed().is_some() {
                resources["limits"][resource.as_str()] = quantity.clone();
            }
            resources["requests"][resource.as_str()] = quantity;
        }
    }
    json!({"name": suggestion.container, "resources": resources})
}
