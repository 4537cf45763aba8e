//! `kres report` in a real browser, and from a real API server.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};
use xtask::browser::{Browser, Key};
use xtask::lab::mirror::{items, text};
use xtask::lab::objects::{self, With, container};
use xtask::lab::{Lab, manual};
use xtask::run::Run;
use xtask::sandbox::Sandbox;

const SAMPLE: &str = "--demo=incident";

fn opened(sandbox: &Sandbox, source: &str) -> Result<Browser> {
    sandbox.kres(&["report", "page.html", source]).succeeds()?;
    let mut browser = Browser::start(sandbox)?;
    browser.resize(1280, 900)?;
    browser.open(&sandbox.path("page.html"))?;
    Ok(browser)
}

/// The cells of the rows that can be seen.
fn rows(browser: &mut Browser, within: &str) -> Result<Vec<Vec<String>>> {
    let script = format!(
        "[...document.querySelectorAll('{within} tbody tr:has(td)')].filter(it => it.checkVisibility())
            .map(row => [...row.cells].map(it => it.textContent))"
    );
    Ok(serde_json::from_value(browser.evaluate(&script)?)?)
}

fn names(browser: &mut Browser, within: &str) -> Result<Vec<String>> {
    Ok(rows(browser, within)?
        .into_iter()
        .map(|mut it| it.remove(0))
        .collect())
}

/// Whether a cell such as `1.8 45%` or `3.0Gi+` is this amount, as far as its digits go.
fn shows(cell: &str, amount: &Value) -> bool {
    let figure = cell.split([' ', '+']).next().unwrap_or_default();
    let units = [
        ("Gi", 1 << 30, 0.05),
        ("Mi", 1 << 20, 0.5),
        ("m", 1, 0.5),
        ("", 1000, 0.05),
    ];
    let read = |(suffix, unit, error): (_, u32, f64)| {
        Some((
            figure.strip_suffix(suffix)?.parse::<f64>().ok()?,
            f64::from(unit),
            error,
        ))
    };
    match (units.into_iter().find_map(read), amount.as_f64()) {
        (Some((shown, unit, error)), Some(amount)) => (shown - amount / unit).abs() <= error + 1e-9,
        (None, amount) => figure == "-" && amount.is_none_or(|it| it == 0.0),
        _ => false,
    }
}

#[track_caller]
fn assert_shows(row: &[String], object: &Value, columns: &[(usize, &str)]) {
    for (column, pointer) in columns {
        assert!(
            shows(&row[*column], object.pointer(pointer).unwrap()),
            "{pointer} in {row:?} and {object}"
        );
    }
}

#[test]
fn its_figures_are_those_of_the_json() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let mut browser = opened(&sandbox, SAMPLE)?;
    let ask = |question: &str| {
        sandbox
            .kres(&[SAMPLE, "-o", "json"])
            .args(question.split_whitespace())
            .run()?
            .json()
    };
    let heading = browser.evaluate(
        "[...document.querySelectorAll('.opening p')].map(it => it.textContent).join(' ')",
    )?;
    assert_eq!(heading, ask("why")?["summary"]);

    let (nodes, shown) = (ask("")?, rows(&mut browser, "#nodes")?);
    assert_eq!(shown.len(), 5);
    for (node, row) in items(&nodes["nodes"]).zip(&shown) {
        assert_eq!(node["name"], row[0]);
        assert_shows(
            row,
            node,
            &[
                (1, "/cpu/requests"),
                (2, "/cpu/used"),
                (6, "/memory/requests"),
                (7, "/memory/used"),
            ],
        );
        // What is drawn, as opposed to what the markup asks for.
        let drawn = browser.evaluate(&format!(
            "[...document.querySelectorAll('.row[data-node={}] svg')].map(bar => ['.requested', '.used']
                .map(it => (bar.querySelector(it)?.getBoundingClientRect().width ?? 0) / bar.getBoundingClientRect().width))",
            node["name"]
        ))?;
        for (at, figures) in [&node["cpu"], &node["memory"]].into_iter().enumerate() {
            for (bar, name) in ["requests", "used"].into_iter().enumerate() {
                let share = figures[name].as_f64().unwrap_or(0.0)
                    / figures["allocatable"].as_f64().unwrap();
                assert!(
                    (drawn[at][bar].as_f64().unwrap() - share).abs() < 0.005,
                    "{drawn} for {node}"
                );
            }
        }
    }

    let (holders, shown) = (
        ask("--by workload --sort cpu")?,
        rows(&mut browser, "#workloads")?,
    );
    assert_eq!(shown.len(), 11);
    for (group, row) in items(&holders["groups"]).zip(&shown) {
        assert!(row[0].ends_with(text(&group["name"])));
        assert_shows(
            row,
            group,
            &[
                (2, "/cpu/requests"),
                (4, "/cpu/idle"),
                (5, "/memory/requests"),
                (7, "/memory/idle"),
            ],
        );
    }
    let areas = browser.evaluate(
        "['warehouse', 'indexer'].map(name => [...document.querySelectorAll('.pair svg svg')]
            .find(it => it.firstChild.textContent.includes(name)).querySelector('.idle').getBoundingClientRect())
            .map(box => box.width * box.height)",
    )?;
    let requests = |name| {
        items(&holders["groups"])
            .find(|it| it["name"] == name)
            .unwrap()["cpu"]["requests"]
            .as_f64()
            .unwrap()
    };
    let drawn = areas[0].as_f64().unwrap() / areas[1].as_f64().unwrap();
    assert!(
        (drawn - requests("warehouse") / requests("indexer")).abs() < 0.02,
        "{areas}"
    );

    let zones = "what-if lose --each label:topology.kubernetes.io/zone";
    for (within, column, question, list, field) in [
        ("#losses .part:first-of-type", 0, zones, "losses", "subject"),
        (
            "#losses .part:last-of-type",
            0,
            "what-if lose --each node",
            "losses",
            "subject",
        ),
        ("#oom", 1, "oom", "kills", "node"),
        (
            "#shrink .table + .table",
            0,
            "what-if shrink",
            "kept",
            "node",
        ),
        ("#changes", 2, "history", "changes", "summary"),
    ] {
        let (report, shown) = (ask(question)?, rows(&mut browser, within)?);
        let expected = Vec::from_iter(items(&report[list]).map(|it| text(&it[field])));
        assert!(
            !expected.is_empty() && shown.iter().map(|it| &it[column]).eq(expected),
            "{question}: {shown:?}"
        );
    }

    browser.focus("#nodes button[data-node=worker-2]")?;
    browser.press(Key::Enter)?;
    let (pods, shown) = (ask("--pods worker-2")?, rows(&mut browser, "dialog")?);
    assert_eq!(shown.len(), 6);
    for (pod, row) in items(&pods["pods"]).zip(&shown) {
        assert_eq!(
            row[0],
            format!("{}/{}", text(&pod["namespace"]), text(&pod["name"]))
        );
        assert_shows(
            row,
            pod,
            &[
                (1, "/cpu/requests"),
                (2, "/cpu/used"),
                (3, "/memory/requests"),
                (4, "/memory/used"),
            ],
        );
    }
    browser.press(Key::Escape)?;
    assert_eq!(rows(&mut browser, "dialog")?.len(), 0);
    assert_eq!(browser.complaints()?, [Value::Null; 0]);
    Ok(())
}

#[test]
fn the_keyboard_filters_and_sorts_and_a_phone_or_no_script_loses_nothing() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let mut browser = opened(&sandbox, SAMPLE)?;
    let all = names(&mut browser, "#workloads")?;
    browser.focus("#workloads input")?;
    browser.type_text("BILLING stateful")?;
    let [invoices, ledger, statements] =
        ["invoices", "ledger", "statements"].map(|it| format!("billing/statefulset/{it}"));
    let (invoices, ledger, statements) = (&*invoices, &*ledger, &*statements);
    // They request 1.3Gi, 384Mi and 768Mi, which as text would sort otherwise.
    browser.focus("#workloads thead tr:last-child th:nth-child(6) button")?;
    for order in [
        [invoices, statements, ledger],
        [ledger, statements, invoices],
        [invoices, ledger, statements],
    ] {
        browser.press(Key::Enter)?;
        assert_eq!(names(&mut browser, "#workloads")?, order);
    }
    browser.resize(360, 740)?;
    assert_eq!(
        browser.evaluate("document.documentElement.scrollWidth <= innerWidth")?,
        true
    );
    assert_eq!(browser.complaints()?, [Value::Null; 0]);

    browser.call(
        "Emulation.setScriptExecutionDisabled",
        json!({"value": true}),
    )?;
    browser.open(&sandbox.path("page.html"))?;
    assert_eq!(names(&mut browser, "#workloads")?, all);
    assert_eq!(
        browser.evaluate("document.querySelectorAll('main input, main button').length")?,
        0
    );
    Ok(())
}

#[test]
fn names_and_messages_stay_text() -> Result<()> {
    const MARKUP: &str =
        r#""'></template></title></svg></script><img class=forged src=x onerror=alert(1)>&lt;"#;
    let name = |start: &str| format!("{start}{MARKUP}");
    let labels = json!({"metadata": {"labels": {"topology.kubernetes.io/zone": name("zone"), "pool": name("pool")}}});
    let lost = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown", "message": MARKUP, "lastTransitionTime": "2026-03-02T01:00:00Z"}]}});
    // A few nodes are drawn as rows, and many as columns.
    for nodes in [2, 30] {
        let mut objects =
            Vec::from_iter((1..nodes).map(|at| objects::node(&format!("n{at}"), "4", "8Gi")));
        objects.push(
            objects::node(&name("a"), "4", "8Gi")
                .with(labels.clone())
                .with(lost.clone()),
        );
        objects.push(objects::running_pod(
            "shop",
            &name("pod\t\n-"),
            &name("a"),
            &[container("app", "1", "1Gi")],
        ));
        let sandbox = Sandbox::new()?;
        sandbox.write(
            "dump",
            json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
        )?;
        let mut browser = opened(&sandbox, "--from=dump")?;
        browser.focus("#nodes tbody tr:last-child button")?;
        browser.press(Key::Enter)?;
        assert_eq!(names(&mut browser, "dialog")?, [name(r"shop/pod\t\n-")]);
        assert_eq!(
            browser.evaluate("document.querySelector('dialog code').textContent")?,
            "kres --from dump --pods NODE"
        );
        assert_eq!(
            browser.evaluate("document.querySelectorAll('.forged, img, script').length")?,
            1
        );
        assert_eq!(browser.complaints()?, [Value::Null; 0]);

        // The policy is the second guard, and this also shows that a complaint would be heard.
        browser.evaluate(
            "document.body.insertAdjacentHTML('beforeend', '<img src=x><script>1</script>')",
        )?;
        xtask::wait::until("the policy to refuse an image", || {
            Ok(json!(browser.complaints()?)
                .to_string()
                .contains("Content Security Policy")
                .then_some(()))
        })?;
    }
    Ok(())
}

#[test]
fn a_live_cluster_is_listed_once_for_the_whole_page() -> Result<()> {
    let lab = Lab::builder().audit_log().start()?;
    manual::load(&lab)?;
    lab.grant("viewer", None, &[objects::read_rule("*", &["*"])])?;
    let mut report = lab.kres(&["report", "page.html", "-o", "json"]);
    let written = report.env("KUBECONFIG", lab.viewer_kubeconfig()).json()?;
    assert_eq!(written["notes"], json!([]), "{written:#}");
    assert_eq!(written["sections"][1]["figure"], "3 nodes");
    let mut lists: BTreeMap<String, usize> = BTreeMap::new();
    for event in lab.audit_events()? {
        if event["user"]["username"] == "viewer" && event["verb"] == "list" {
            let path = text(&event["requestURI"])
                .split('?')
                .next()
                .unwrap_or_default();
            *lists.entry(path.to_owned()).or_default() += 1;
        }
    }
    assert!(
        lists.contains_key("/api/v1/pods") && lists.values().all(|it| *it == 1),
        "{lists:#?}"
    );
    Ok(())
}
