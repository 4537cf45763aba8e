//! Which of kres's kinds an object, a list or a damaged file holds.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::split::TypeMeta;
use crate::input;
use crate::model::Kind;

/// Any version will do, but not any group: Longhorn and OpenShift have a `Node` of their own.
pub fn by_type(declared: &TypeMeta) -> Option<Kind> {
    let kind = named(&declared.kind)?;
    let group = declared.api_version.split_once('/').map_or("", |it| it.0);
    let is_other_group = match group {
        "extensions" | "metrics" => !kind.group().is_empty(),
        "events.k8s.io" => kind == Kind::Event,
        _ => false,
    };
    (declared.api_version.is_empty() || group == kind.group() || is_other_group).then_some(kind)
}

pub fn named(name: &str) -> Option<Kind> {
    find(|kind| kind.name().eq_ignore_ascii_case(name))
}

fn find(test: impl Fn(&Kind) -> bool) -> Option<Kind> {
    Kind::ALL.iter().copied().find(test)
}

/// The kind and namespace in a path such as `/api/v1/namespaces/shop/pods`.
pub fn by_list_link(link: &str) -> Option<(Kind, Option<&str>)> {
    let parts: Vec<&str> = link.trim_matches('/').split('/').collect();
    let (group, rest) = match &parts[..] {
        ["api", _, rest @ ..] => ("", rest),
        ["apis", group, _, rest @ ..] => (*group, rest),
        _ => return None,
    };
    let (namespace, plural) = match *rest {
        ["namespaces", namespace, plural] => (Some(namespace), plural),
        [plural] => (None, plural),
        _ => return None,
    };
    let kind = find(|kind| kind.plural() == plural && kind.group() == group)?;
    Some((kind, namespace))
}

/// What `pods.json` or `pods/shop.yaml` was meant to hold. Used only where the content cannot tell.
pub fn by_file_name(path: &str) -> Option<Kind> {
    let mut parts = input::unpacked_name(path).rsplit(['/', '\\']);
    let (stem, ending) = parts.next()?.rsplit_once('.')?;
    let is_data = matches!(ending, "json" | "yaml" | "yml") && !stem.starts_with('.');
    let by_plural = |plural| find(|kind| kind.plural() == plural);
    by_plural(stem)
        .or_else(|| by_plural(parts.next()?))
        .filter(|_| is_data)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ObjectShape {
    metadata: Option<IgnoredAny>,
    spec: Option<SpecOrStatus>,
    status: Option<SpecOrStatus>,
    usage: Option<IgnoredAny>,
    containers: Option<IgnoredAny>,
    timestamp: Option<IgnoredAny>,
    involved_object: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SpecOrStatus {
    containers: Option<IgnoredAny>,
    allocatable: Option<IgnoredAny>,
    node_info: Option<IgnoredAny>,
    hard: Option<IgnoredAny>,
    finalizers: Option<IgnoredAny>,
}

/// Guesses from the fields of an object that states no kind. Fails if the object is not JSON.
pub fn by_shape(json: &[u8]) -> Result<Option<Kind>, serde_json::Error> {
    let Ok(shape) = serde_json::from_slice::<ObjectShape>(json) else {
        return serde_json::from_slice::<IgnoredAny>(json).map(|_| None);
    };
    let spec = shape.spec.unwrap_or_default();
    let status = shape.status.unwrap_or_default();
    let signs = [
        (spec.containers, Kind::Pod),
        (status.allocatable.or(status.node_info), Kind::Node),
        (shape.timestamp.and(shape.usage), Kind::NodeMetrics),
        (shape.timestamp.and(shape.containers), Kind::PodMetrics),
        (shape.involved_object, Kind::Event),
        (spec.hard, Kind::ResourceQuota),
        (spec.finalizers, Kind::Namespace),
    ];
    let found = signs.iter().find(|(sign, _)| sign.is_some());
    Ok(shape.metadata.and(found).map(|&(_, kind)| kind))
}

/// What a piece of JSON or YAML that does not parse seems to be part of.
pub fn by_excerpt(excerpt: &str) -> Option<Kind> {
    let text = excerpt.replace(['"', '\''], "");
    let values = |key: &'static str| {
        let ends = |c: char| !c.is_ascii_alphanumeric() && !"./-".contains(c);
        text.split(key)
            .skip(1)
            .filter_map(move |rest| rest.trim_start().split(ends).next())
    };
    // The first kind is the object's own. Later ones belong to its owners.
    let kind = values("kind:")
        .find(|kind| *kind != "List")
        .unwrap_or_default();
    let before_metadata = text.split("metadata:").next().unwrap_or_default();
    let api_version = values("apiVersion:")
        .take(before_metadata.matches("apiVersion:").count())
        .last();
    let declared = TypeMeta {
        api_version: api_version.unwrap_or_default().to_owned(),
        kind: kind.trim_end_matches("List").to_owned(),
    };
    let has_placed_pod = text.contains("containers:") && text.contains("nodeName:");
    has_placed_pod
        .then_some(Kind::Pod)
        .or_else(|| by_type(&declared))
}
