//! `kres --watch` on a terminal, and into a pipe.

use std::time::Duration;

use rustix::process::Signal;
use vt100::Color;

use crate::pty::Terminal;
use crate::scripted::{Delivery, Encoding, Scripted, watch_until};
use crate::support::{Sandbox, node, pod};

/// The sample's first whole frame, usage included.
pub fn demo(sandbox: &Sandbox, variables: &[(&str, &str)], rows: u16) -> Terminal {
    let mut command = sandbox.process();
    command.args(["-w", "--demo"]).envs(variables.to_vec());
    let mut terminal = Terminal::start(command, 80, rows).unwrap();
    let is_whole = |screen: &str| screen.contains("20%  90%") && screen.contains("q quit");
    terminal.wait_until("usage", is_whole).unwrap();
    terminal
}

#[test]
fn enter_leads_to_the_pods_and_then_to_why() {
    let sandbox = Sandbox::new();
    let mut terminal = demo(&sandbox, &[], 24);
    terminal.press("jj\r").unwrap();
    terminal
        .wait_for("! loki-0 uses 820Mi against a 256Mi memory request")
        .unwrap();
    terminal.press("\r").unwrap();
    let why = sandbox.kres("why monitoring/prometheus-0 --demo").stdout;
    let summary: String = why.lines().nth(1).unwrap().chars().take(50).collect();
    terminal.wait_for(&summary).unwrap();
    terminal.press("\x1b[D\x1b[D").unwrap();
    terminal.wait_for(">  k8s-worker-2").unwrap();
    terminal.resize(130, 30).unwrap();
    terminal.wait_for("620m  31%").unwrap();
}

#[test]
fn keys_show_the_troubles_and_what_a_drain_would_do() {
    let sandbox = Sandbox::new();
    let mut terminal = demo(&sandbox, &[], 24);
    for (keys, question) in [("t", "why"), ("\x1b[Djd", "what-if drain k8s-worker-1")] {
        terminal.press(keys).unwrap();
        let answer = sandbox.kres(&format!("{question} --demo")).stdout;
        terminal
            .wait_for(&String::from_iter(
                answer.lines().nth(1).unwrap().chars().take(50),
            ))
            .unwrap();
    }
}

#[test]
fn the_terminal_is_restored_however_the_view_ends() {
    let sandbox = Sandbox::new();
    let signals = [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT];
    for ending in [Ok("q"), Ok("/\x03")].into_iter().chain(signals.map(Err)) {
        let mut terminal = demo(&sandbox, &[], 24);
        assert!(terminal.screen().alternate_screen());
        match ending {
            Ok(keys) => terminal.press(keys).unwrap(),
            Err(signal) => terminal.signal(signal).unwrap(),
        }
        assert!(terminal.finish().unwrap().success(), "{ending:?}");
    }
}

#[test]
fn two_signals_in_a_row_leave_the_terminal_fit_for_a_shell() {
    let sandbox = Sandbox::new();
    for micros in (0..400).step_by(25) {
        let mut terminal = demo(&sandbox, &[], 24);
        terminal.signal(Signal::TERM).unwrap();
        std::thread::sleep(Duration::from_micros(micros));
        terminal.signal(Signal::TERM).unwrap();
        terminal.finish().unwrap();
    }
}

#[test]
fn no_color_leaves_the_same_text_and_no_colour() {
    let sandbox = Sandbox::new();
    let has_colour = |terminal: &Terminal| {
        let mut cells = (0..24 * 80).filter_map(|at| terminal.screen().cell(at / 80, at % 80));
        cells.any(|cell| cell.fgcolor() != Color::Default || cell.bgcolor() != Color::Default)
    };
    let coloured = demo(&sandbox, &[], 24);
    let plain = demo(&sandbox, &[("NO_COLOR", "1")], 24);
    assert_eq!(plain.text(), coloured.text());
    assert!(has_colour(&coloured) && !has_colour(&plain));
}

#[test]
fn a_pipe_gets_the_report_of_the_plain_command() {
    let sandbox = Sandbox::new();
    for options in [
        "--demo",
        "--demo -q --sort mem",
        "--demo --pods k8s-worker-2",
        "--demo --pods nope",
        "--demo -n typo",
        "--demo -n kube-system -o wide",
        "--demo=incident -o wide -l kubernetes.io/hostname!=worker-1",
        "--demo=incident --by label:kubernetes.io/hostname",
        "--demo=incident -l nothing=here",
    ] {
        let watched = sandbox.kres(&format!("--watch {options}"));
        assert_eq!(watched.to_string(), sandbox.kres(options).to_string());
    }
    let watched = sandbox.kres("-w --demo -o json");
    assert_eq!(watched.stdout.lines().count(), 1);
    let mut report = watched.json();
    let fields = report.as_object_mut().unwrap();
    assert!(fields.remove("time").unwrap().is_string());
    assert!(fields.remove("staleSince").unwrap().is_null());
    assert_eq!(report, sandbox.kres("--demo -o json").json());
}

#[test]
fn each_line_matches_its_published_schema() {
    let sandbox = Sandbox::new();
    for (name, options) in [
        ("nodes", ""),
        ("node-groups", "--by label:kubernetes.io/hostname"),
        ("pods", "--pods worker-2"),
    ] {
        let path = format!(
            "{}/docs/schema/watch-{name}.json",
            env!("CARGO_MANIFEST_DIR")
        );
        let mut schemas = boon::Schemas::new();
        let schema = boon::Compiler::new().compile(&path, &mut schemas).unwrap();
        let command = format!("--watch --demo=incident {options}");
        let line = sandbox.kres(&format!("{command} -o json")).json();
        schemas.validate(&line, schema).unwrap();
        let yaml = sandbox.kres(&format!("{command} -o yaml")).stdout;
        for field in ["time", "staleSince"] {
            let mut line = line.clone();
            line.as_object_mut().unwrap().remove(field);
            assert!(schemas.validate(&line, schema).is_err(), "{name} {field}");
            assert!(yaml.contains(&format!("\n{field}: ")), "{yaml}");
        }
    }
}

/// Node a with one pod in shop, on a server that forbids the requests for nodes that hold `text`.
fn forbidding_nodes(text: &'static str) -> Scripted {
    Scripted::start(Encoding::Json, move |request| match request.path() {
        "/api/v1/nodes" if request.has(text) => request.status(403, "no", ""),
        _ if request.has("watch=true") => request.list("", &[], "").delivered(Delivery::Silent),
        "/api/v1/nodes" => request.list("Node", &[node("a", "4", "8Gi")], ""),
        path if path.starts_with("/apis") => request.status(404, "", ""),
        _ => request.list("Pod", &[pod("shop/web", "a", "1", "1Gi")], ""),
    })
}

#[test]
fn a_node_that_is_forbidden_is_not_called_absent() {
    let server = forbidding_nodes("");
    let ran = server.kres("--watch --pods a -n empty");
    assert!(
        ran.code == 1 && ran.stderr.contains("needs list on nodes"),
        "{ran}"
    );
    assert_eq!(
        watch_until(&server.sandbox, "--pods a -n shop", |_| true).json()["notes"],
        server.kres("--pods a -n shop -o json").json()["notes"]
    );

    let server = forbidding_nodes("watch=true");
    let says_so =
        |report: &serde_json::Value| report["notes"].to_string().contains("watch on nodes");
    assert_eq!(watch_until(&server.sandbox, "--pods a", says_so).code, 0);
}

#[test]
fn options_that_a_watch_cannot_honour_are_refused() {
    for options in [
        "--by workload",
        "--top 3",
        "--peak 7d",
        "--resource all",
        "-n shop --containers",
        "-n shop -l a=b",
        "--fail-on any",
        "-o csv",
        "why",
    ] {
        let ran = Sandbox::new().kres(&format!("--demo --watch {options}"));
        assert!(ran.code == 2 && ran.stdout.is_empty(), "{options}\n{ran}");
    }
}

#[test]
fn plain_text_on_a_terminal_is_wrapped_to_its_width() {
    let (sandbox, arguments) = (Sandbox::new(), ["why", "--demo=incident"]);
    let (mut on_terminal, mut stated) = (sandbox.process(), sandbox.command());
    on_terminal.args(arguments);
    let stated = stated.args(arguments).env("COLUMNS", "70").output();
    let wrapped = String::from_utf8(stated.unwrap().stdout).unwrap();
    assert_ne!(wrapped, sandbox.kres(&arguments.join(" ")).stdout);
    let mut terminal = Terminal::start(on_terminal, 70, 200).unwrap();
    terminal.wait_for(&wrapped).unwrap();
}
