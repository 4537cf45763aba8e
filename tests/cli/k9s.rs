//! The k9s plugins, run as k9s runs them.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::json;

use crate::scripted::{Encoding, Scripted};
use crate::support::{Ran, Sandbox, node};

const WHY: &str = "Shift-W";
const PODS: &str = "Shift-B";
const DRAIN: &str = "Shift-D";
const PROMPT: &str = "\nPress Enter to return to k9s. ";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PluginFile {
    plugins: BTreeMap<String, Plugin>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Plugin {
    short_cut: String,
    description: String,
    scopes: Vec<String>,
    command: String,
    args: Vec<String>,
}

fn plugins() -> Vec<Plugin> {
    let text = include_str!("../../deploy/k9s-plugins.yaml");
    let file: PluginFile = serde_saphyr::from_str(text).unwrap();
    file.plugins.into_values().collect()
}

struct K9s {
    sandbox: Sandbox,
    /// The context and the kubeconfig that k9s shows. Without them kres reads the sample.
    cluster: Option<(&'static str, String)>,
}

impl K9s {
    fn with_kres_named(name: &str) -> Self {
        let sandbox = Sandbox::new();
        for (program, name) in [
            ("/usr/bin/env", "env"),
            ("/bin/sh", "sh"),
            (env!("CARGO_BIN_EXE_kres"), name),
        ] {
            symlink(program, sandbox.path().join(name)).unwrap();
        }
        Self {
            sandbox,
            cluster: None,
        }
    }

    /// What `key` starts on `row`, which is `NAME` or `NAMESPACE/NAME`, in the view of `resource`.
    fn command(&self, key: &str, resource: &str, row: &str) -> Command {
        let mut bound = plugins();
        bound.retain(|it| it.short_cut == key && it.scopes.iter().any(|scope| scope == resource));
        assert_eq!(bound.len(), 1, "plugins on {key} for {resource}");

        let (namespace, name) = row.split_once('/').unwrap_or(("", row));
        let (context, kubeconfig) = self.cluster.clone().unwrap_or_default();
        let value = |found: &Captures| match found[1].to_uppercase().as_str() {
            "NAME" => name,
            "NAMESPACE" => namespace,
            "RESOURCE_NAME" => resource,
            "CONTEXT" => context,
            "KUBECONFIG" => kubeconfig.as_str(),
            other => panic!("this test has no value for ${other}"),
        };
        // k9s ignores case and quotes, and does not spare the script.
        let variable = Regex::new(r"\$\{?([\w-]+)\}?").unwrap();
        let args = bound[0].args.iter().map(|arg| {
            // A sample takes no --context.
            if self.cluster.is_none() && arg == "--context=$CONTEXT" {
                "--demo=incident".to_owned()
            } else {
                variable.replace_all(arg, value).into_owned()
            }
        });

        let home = self.sandbox.path();
        let mut command = Command::new(home.join(&bound[0].command));
        command.args(args).env_clear().current_dir(home);
        command.env("TZ", "UTC").env("HOME", home).env("PATH", home);
        command.env("KUBECONFIG", home.join("kubeconfig"));
        command
    }

    fn press(&self, key: &str, resource: &str, row: &str) -> Ran {
        let ran = Ran::from(self.command(key, resource, row).output().unwrap());
        assert_eq!(ran.code, 0, "k9s would report a failure:\n{ran}");
        ran
    }
}

#[test]
fn each_key_shows_the_report_for_the_selected_row() {
    let k9s = K9s::with_kres_named("kres");
    for (key, resource, row, typed, code) in [
        (WHY, "pods", "shop/hello", "why shop/hello", 0),
        (
            WHY,
            "deployments",
            "shop/checkout",
            "why deploy/checkout -n shop",
            0,
        ),
        (
            WHY,
            "statefulsets",
            "billing/ledger",
            "why sts/ledger -n billing",
            0,
        ),
        (
            WHY,
            "daemonsets",
            "kube-system/kube-proxy",
            "why ds/kube-proxy -n kube-system",
            0,
        ),
        (WHY, "jobs", "shop/gone", "why job/gone -n shop", 1),
        (WHY, "cronjobs", "shop/gone", "why cronjob/gone -n shop", 1),
        (WHY, "nodes", "worker-1", "why node/worker-1", 0),
        (WHY, "namespaces", "shop", "why ns/shop", 0),
        (PODS, "nodes", "worker-1", "--pods worker-1", 0),
        (DRAIN, "nodes", "worker-1", "what-if drain worker-1", 0),
        (DRAIN, "nodes", "worker-2", "what-if drain worker-2", 4),
    ] {
        let expected = k9s.sandbox.kres(&format!("{typed} --demo=incident"));
        assert_eq!(expected.code, code, "{typed}\n{expected}");
        let shown = k9s.press(key, resource, row);
        assert_eq!(shown.stdout, expected.stdout + PROMPT, "{typed}");
        assert_eq!(shown.stderr, expected.stderr, "{typed}");
    }
}

#[test]
fn the_report_stays_until_enter() {
    let k9s = K9s::with_kres_named("kres");
    let mut command = k9s.command(DRAIN, "nodes", "worker-2");
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let (mut stdout, mut shown) = (child.stdout.take().unwrap(), Vec::new());
    while !shown.ends_with(PROMPT.as_bytes()) {
        let mut byte = [0];
        stdout.read_exact(&mut byte).unwrap();
        shown.extend(byte);
    }
    thread::sleep(Duration::from_millis(200));
    assert_eq!(child.try_wait().unwrap(), None);
    child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn an_install_by_krew_is_found() {
    let shown = K9s::with_kres_named("kubectl-kres").press(PODS, "nodes", "worker-1");
    assert!(shown.stdout.contains("node worker-1, 3 pods"), "{shown}");
}

#[test]
fn no_shell_reads_the_name_of_a_row() {
    let k9s = K9s::with_kres_named("kres");
    let files = || fs::read_dir(k9s.sandbox.path()).unwrap().count();
    let before = files();
    for plugin in plugins() {
        for name in ["a b;:>made", "$(:>made)", "';:>made;'", "\";:>made;\"", "*"] {
            let row = format!("shop/{name}");
            let shown = k9s.press(&plugin.short_cut, &plugin.scopes[0], &row);
            let label = &plugin.description;
            // kres repeats the name that it cannot find, with its quotes escaped.
            let refusal = shown.stderr.replace('\\', "");
            assert!(refusal.contains(name), "{label} on {name}\n{shown}");
            assert_eq!(files(), before, "{label} on {name}");
        }
    }
}

#[test]
fn kres_reads_the_cluster_that_k9s_shows() {
    let cluster = || {
        Scripted::start(Encoding::Json, |request| match request.path() {
            "/api/v1/nodes" => request.list("Node", &[node("worker-1", "4", "8Gi")], ""),
            _ => request.status(404, "no", ""),
        })
    };
    let (current, shown) = (cluster(), cluster());
    let mut k9s = K9s::with_kres_named("kres");
    let kubeconfig = |file: &str, context: &str, server: &Scripted| {
        let config = json!({
            "current-context": context,
            "contexts": [{"name": context, "context": {"cluster": context}}],
            "clusters": [{"name": context, "cluster": {"server": server.url}}],
        });
        let path = k9s.sandbox.write(file, config.to_string());
        path.display().to_string()
    };
    let files = [
        kubeconfig("kubeconfig", "current", &current),
        kubeconfig("other config", "eu prod", &shown),
    ];
    k9s.cluster = Some(("eu prod", files.join(":")));
    for plugin in plugins() {
        let before = shown.requests("/").len();
        let ran = k9s.press(&plugin.short_cut, &plugin.scopes[0], "shop/worker-1");
        let label = &plugin.description;
        assert!(shown.requests("/").len() > before, "{label}\n{ran}");
    }
    assert!(current.requests("/").is_empty());
}
