//! Compares the published JSON Schemas with the released ones, field by field.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::fixture;

/// What a script can rely on at one path. Descriptions and the names of types are no part of it.
#[derive(Default)]
struct Field {
    is_required: bool,
    types: BTreeSet<String>,
    /// Empty unless the values are enumerated.
    values: BTreeSet<String>,
}

/// By paths such as `.nodes[].cpu.free`. One variant of a tagged union is `.source(kind="saved")`.
type Fields = BTreeMap<String, Field>;

fn fields(schema: &Value) -> Fields {
    let mut fields = Fields::new();
    collect(schema, schema, "", &mut fields);
    fields
}

fn collect(root: &Value, schema: &Value, path: &str, fields: &mut Fields) {
    let listed = |key: &str| match &schema[key] {
        Value::Null => &[],
        Value::Array(items) => items.as_slice(),
        item => std::slice::from_ref(item),
    };
    let field = fields.entry(path.to_owned()).or_default();
    let types = listed("type").iter().filter_map(Value::as_str);
    field.types.extend(types.map(str::to_owned));
    let values = listed("enum").iter().chain(listed("const"));
    field.values.extend(values.map(Value::to_string));

    if let Some(reference) = schema["$ref"].as_str() {
        collect(root, root.pointer(&reference[1..]).unwrap(), path, fields);
    }
    for variant in ["oneOf", "anyOf", "allOf"].into_iter().flat_map(listed) {
        let tag = properties(variant).find_map(|(name, it)| Some((name, it.get("const")?)));
        let tag = tag.map_or(String::new(), |(name, value)| format!("({name}={value})"));
        collect(root, variant, &format!("{path}{tag}"), fields);
    }
    for (name, property) in properties(schema) {
        let path = format!("{path}.{name}");
        collect(root, property, &path, fields);
        fields.entry(path).or_default().is_required |= listed("required").contains(&json!(name));
    }
    for (key, step) in [("items", "[]"), ("additionalProperties", ".*")] {
        if schema[key].is_object() {
            collect(root, &schema[key], &format!("{path}{step}"), fields);
        }
    }
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

/// Each way in which `current` could break a script that was written for `released`.
fn breaks(released: &Value, current: &Value) -> Vec<String> {
    let (current, mut breaks) = (fields(current), Vec::new());
    for (path, old) in fields(released) {
        let Some(new) = current.get(&path) else {
            breaks.push(format!("{path} is gone"));
            continue;
        };
        if old.is_required && !new.is_required {
            breaks.push(format!("{path} has become optional"));
        }
        // A field that is no longer ever null breaks nothing.
        let mut lost = old.types.difference(&new.types);
        if !new.types.is_subset(&old.types) || lost.any(|it| it != "null") {
            breaks.push(format!("{path} was {:?} and is {:?}", old.types, new.types));
        }
        let lost = old.values.difference(&new.values);
        breaks.extend(lost.map(|value| format!("{path} is never {value}")));
    }
    breaks
}

fn read(path: &Path) -> Value {
    let text = fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    serde_json::from_slice(&text).unwrap()
}

#[test]
fn no_json_field_is_removed_renamed_or_retyped() {
    let published = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/schema");
    let released: Vec<_> = fs::read_dir(fixture("schema")).unwrap().flatten().collect();
    assert_eq!(released.len(), 17);
    for file in released {
        let current = read(&published.join(file.file_name()));
        let breaks = breaks(&read(&file.path()), &current);
        assert!(breaks.is_empty(), "{:?}: {breaks:#?}", file.file_name());
    }
}

/// What is reported when each `from` in the released schema of `kres --by` is replaced.
fn after_edit(from: &str, to: &str) -> Vec<String> {
    let text = fs::read_to_string(fixture("schema/holders.json")).unwrap();
    assert!(text.contains(from), "{from}");
    let [released, edited] = [&text, &text.replace(from, to)].map(|it| it.parse().unwrap());
    breaks(&released, &edited)
}

#[test]
fn each_kind_of_break_is_reported() {
    const FLAG: &str = r#""unlimited":{"type":"boolean"}"#;
    for (from, to, report) in [
        (r#""omitted""#, r#""cut""#, ".omitted is gone"),
        (
            r#""idle""#,
            r#""spare""#,
            ".groups[].resources.*.idle is gone",
        ),
        (r#""omitted","#, "", ".omitted has become optional"),
        (
            FLAG,
            r#""unlimited":{"type":"string"}"#,
            ".cpu.unlimited was",
        ),
        (
            FLAG,
            r#""unlimited":{"type":["boolean","null"]}"#,
            ".cpu.unlimited was",
        ),
        (FLAG, r#""unlimited":true"#, ".cpu.unlimited was"),
        (
            r#""oom-kill","#,
            "",
            r#".findings[].kind is never "oom-kill""#,
        ),
        (
            r#""saved""#,
            r#""file""#,
            r#".source(kind="saved") is gone"#,
        ),
    ] {
        let breaks = after_edit(from, to);
        let is_reported = breaks.iter().any(|it| it.contains(report));
        assert!(is_reported, "{from} to {to}: {breaks:?}");
    }
}

#[test]
fn additions_and_renamed_types_are_no_break() {
    for (from, to) in [
        ("HolderRow", "GroupRow"),
        (r#""oom-kill","#, r#""oom-kill","new-kind","#),
        (r#""omitted":"#, r#""next":{"type":"string"},"omitted":"#),
        (r#""omitted":{"#, r#""omitted":{"description":"Rows cut.","#),
        (r#"["string","null"]"#, r#""string""#),
    ] {
        assert_eq!(after_edit(from, to), [""; 0], "{from} to {to}");
    }
}
