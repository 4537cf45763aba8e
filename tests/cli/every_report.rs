//! What must hold for every report, in every format.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, merged, node, pod};

/// Each report's schema, and a command that prints it from the incident sample.
const REPORTS: [(&str, &str); 19] = [
    ("nodes", "--resource all"),
    ("node-groups", "--by label:kubernetes.io/hostname"),
    ("pods", "--pods worker-2 --containers"),
    ("pods", "-n shop"),
    ("holders", "--by workload"),
    ("fit", "fit --cpu 1 --replicas 3"),
    ("fit", "fit deploy/report -n analytics"),
    ("why", "why"),
    ("why", "why deploy/report"),
    ("why", "why deploy/checkout"),
    ("why-moved", "why deploy/app"),
    ("why", "why billing/ledger-0"),
    ("why-node", "why node/worker-3"),
    ("why-node", "why node/worker-4"),
    ("quota", "quota -A"),
    ("oom", "oom"),
    ("oom", "oom kernel.log --node worker-2"),
    ("history", "history worker-2"),
    ("history", "history deploy/app -n portal"),
];
/// A screen clear, a C1 control, a direction override, a false flag line and wide characters.
const HOSTILE: &str = "\u{1b}[2J\u{9b}\u{202e}\r\n!!forged節";

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn with_kernel_log(edit: impl Fn(String) -> String) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "kernel.log",
        edit(fs::read_to_string(root().join("samples/kernel/worker-2.log")).unwrap()),
    );
    sandbox
}

#[test]
fn json_output_matches_the_published_schemas() {
    let sandbox = with_kernel_log(|log| log);
    let on_this_machine = [
        (
            "which",
            "which /kubepods/pod0a1b2c3d-0000-4000-8000-000000000001",
        ),
        ("ps", "ps --interval 100ms"),
    ];
    for (name, command) in REPORTS.into_iter().chain(
        on_this_machine
            .into_iter()
            .filter(|_| cfg!(target_os = "linux")),
    ) {
        let (mut schemas, path) = (
            boon::Schemas::new(),
            root().join(format!("docs/schema/{name}.json")),
        );
        let schema = boon::Compiler::new()
            .compile(&path.to_string_lossy(), &mut schemas)
            .unwrap();
        let mut report = sandbox
            .kres(&format!("{command} --demo=incident -o json"))
            .json();
        if let Err(error) = schemas.validate(&report, schema) {
            panic!("{command}: {error:#}");
        }
        report["findings"] = "none".into();
        assert!(
            schemas.validate(&report, schema).is_err(),
            "the {name} schema accepts anything"
        );
    }
}

/// Puts a formula before, and escapes after, every message, pod name and label value.
fn poison(value: &mut Value, key: &str) {
    match value {
        Value::String(text)
            if ["message", "kubernetes.io/hostname"].contains(&key)
                || (key == "name" && text.matches('-').count() == 2) =>
        {
            *text = format!("=1+{text}{HOSTILE}");
        }
        Value::Array(items) => items.iter_mut().for_each(|item| poison(item, key)),
        Value::Object(fields) => fields
            .iter_mut()
            .for_each(|(key, field)| poison(field, key)),
        _ => {}
    }
}

#[test]
fn hostile_text_stays_text_in_every_output() {
    let sandbox = with_kernel_log(|log| log.replace("java", "=j\u{1b}[2J\u{9b}"));
    for file in fs::read_dir(root().join("samples/incident"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if file.extension().is_some_and(|ending| ending == "json") {
            let text = fs::read(&file).unwrap();
            let documents = serde_json::Deserializer::from_slice(&text).into_iter();
            let mut documents: Vec<Value> = documents.map(Result::unwrap).collect();
            documents.iter_mut().for_each(|it| poison(it, ""));
            let objects: String = documents.iter().map(|it| format!("{it}\n")).collect();
            sandbox.write(
                &format!("dump/{}", file.file_name().unwrap().display()),
                objects,
            );
        }
    }
    let mut reached = 0;
    for (_, command) in REPORTS {
        for format in ["table", "wide", "json", "yaml", "csv"] {
            let ran = sandbox.kres(&format!("{command} --from dump --color always -o {format}"));
            assert_inert(&ran, format);
            reached += usize::from(ran.stdout.contains("forged"));
        }
    }
    for command in [
        "--watch",
        "--watch -n shop -o wide",
        "--watch --by label:kubernetes.io/hostname -o json",
        "--watch --pods worker-2 -o yaml",
        "snapshot -",
    ] {
        let ran = sandbox.kres(&format!("{command} --from dump --color always"));
        assert_inert(&ran, "");
        reached += usize::from(ran.stdout.contains("forged"));
    }
    assert!(
        reached > 34,
        "the hostile text reached only {reached} outputs"
    );
}

fn assert_inert(ran: &Ran, format: &str) {
    let text = ran.to_string();
    assert!([0, 4].contains(&ran.code), "{text}");
    assert!(
        !text.contains(['\u{9b}', '\u{202e}', '\r'])
            && !text.contains("\u{1b}[2J")
            && !text.contains("\n!!"),
        "{text:?}"
    );
    if format == "csv" {
        for row in csv::Reader::from_reader(ran.stdout.as_bytes()).records() {
            assert!(
                !row.unwrap().iter().any(|cell| cell.starts_with('=')),
                "{text}"
            );
        }
    }
}

#[test]
fn a_printed_command_works_when_pasted() {
    let (sandbox, mut commands) = (with_kernel_log(|log| log), BTreeSet::new());
    for (_, command) in REPORTS {
        let page = sandbox.kres(&format!("{command} --demo=incident")).stdout;
        let ends = page
            .lines()
            .filter_map(|line| line.split_once("kres --demo=incident "));
        commands.extend(ends.map(|(_, command)| command.to_owned()));
    }
    assert!(commands.len() > 10, "{commands:?}");
    for command in commands {
        let ran = sandbox.kres(&format!("--demo=incident {command}"));
        assert_eq!(ran.code, 0, "{command}\n{ran}");
    }
}

#[test]
fn every_flag_points_to_a_command() {
    // The manual fixes the words of these, and `trouble` lines are themselves the next steps.
    const BARE: [&str; 3] = ["node-requests-high", "pod-over-request", "trouble"];
    let (sandbox, mut kinds) = (with_kernel_log(|log| log), BTreeSet::new());
    let others = [
        "--pods worker-1",
        "--pods worker-3",
        "fit --cpu 64",
        "fit --cpu 8 -n shop",
    ];
    for command in REPORTS
        .map(|(_, command)| command)
        .into_iter()
        .chain(others)
    {
        let report = sandbox
            .kres(&format!("{command} --demo=incident -o json"))
            .json();
        // A node's own explanation is where the other flags lead.
        let is_explanation = command.starts_with("why node/");
        for flag in report["findings"].as_array().unwrap() {
            let [kind, message] = ["kind", "message"].map(|it| flag[it].as_str().unwrap());
            let points = ["kres ", "kubectl "].iter().any(|it| message.contains(it));
            assert!(
                points || is_explanation || BARE.contains(&kind),
                "{command}: {flag}"
            );
            kinds.insert(kind.to_owned());
        }
    }
    assert!(kinds.len() >= 12, "only {kinds:?} were raised");
}

#[test]
fn an_explanation_stays_on_a_screen_however_much_is_wrong() {
    const SCREEN: usize = 50;
    let time = "2026-03-02T01:00:00Z";
    let lost = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown", "lastTransitionTime": time}]}});
    let killed = json!({"status": {"containerStatuses": [{"name": "app", "restartCount": 3,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"reason": "OOMKilled", "exitCode": 137, "finishedAt": time}}}]}});
    let quota = crate::quota::quota(json!({"cpu": "1"}), json!({"cpu": "1"}));
    let troubles = (0..300).flat_map(|n| {
        let (up, down) = (format!("up-{n}"), format!("down-{n}"));
        let taint = json!({"spec": {"taints": [{"key": up, "effect": "NoSchedule"}]}});
        let stuck = json!({"metadata": {"deletionTimestamp": time}});
        [
            merged(node(&up, "4", "8Gi"), taint),
            merged(node(&down, "4", "8Gi"), lost.clone()),
            merged(pod(&format!("shop/stuck-{n}"), &down, "1", "1Gi"), stuck),
            merged(
                pod(&format!("shop/killed-{n}"), "up-0", "1m", "1Mi"),
                killed.clone(),
            ),
            pod(&format!("shop/waiting-{n}"), "", "1", "1Gi"),
        ]
    });
    let sandbox = Sandbox::with_dump(troubles.chain([quota]));
    for command in [
        "why",
        "why shop/waiting-0",
        "why node/up-0",
        "fit --cpu 1",
        "quota -A",
        "oom",
    ] {
        let ran = sandbox.kres(&format!("{command} --from dump"));
        assert!(
            (3..=SCREEN).contains(&ran.stdout.lines().count()),
            "{command}\n{ran}"
        );
    }
    assert!(
        sandbox
            .kres("oom --from dump -o wide")
            .stdout
            .lines()
            .count()
            > 300
    );
}
