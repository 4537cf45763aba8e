//! Tab in the real shells.

use std::fs;
use std::os::unix::fs::symlink;

use anyhow::Result;
use xtask::cargo::{Profile, kres_binary};
use xtask::lab::manual;
use xtask::pty::Terminal;
use xtask::run::Run;
use xtask::sandbox::Sandbox;
use xtask::tools;

/// What is typed before Tab, and the last word once it is complete.
const CASES: [(&str, &str); 7] = [
    ("kres --pods k8s-m", "k8s-master"),
    ("kres history k8s-m", "k8s-master"),
    ("kres oom --node=k8s-m", "--node=k8s-master"),
    ("kres --demo=incident --pods co", "control-1"),
    (
        "kres --kubeconfig ~/other --context arn:aws:",
        "arn:aws:eks/prod",
    ),
    ("kres --context kin", "kind-kind"),
    ("kres fit --repl", "--replicas"),
];

fn on_the_lab() -> Result<Sandbox> {
    let sandbox = Sandbox::new()?;
    symlink(kres_binary(Profile::Debug)?, sandbox.path("bin/kres"))?;
    fs::copy(manual::shared().kubeconfig(), sandbox.kubeconfig())?;
    let config = fs::read_to_string(sandbox.kubeconfig())?;
    sandbox.write("other", config.replace("kind-kind", "arn:aws:eks/prod"))?;
    Ok(sandbox)
}

fn press_tab_in(shell: &str, options: &[&str], setup: &str) -> Result<()> {
    let sandbox = on_the_lab()?;
    let mut command = sandbox.command(tools::require(shell, shell)?);
    command.args(options);
    let mut terminal = Terminal::start(command, 200, 40)?;
    terminal.press(&format!(
        "{setup}; source <(kres completions {shell}); echo $((6 * 7))nd\n"
    ))?;
    terminal.wait_for("42nd")?;
    for (typed, word) in CASES {
        let (start, _) = typed.rsplit_once(' ').unwrap_or_default();
        // Ctrl-U clears the last case's line.
        terminal.press(&format!("\x15{typed}\t"))?;
        terminal.wait_for(&format!("{start} {word}"))?;
    }
    Ok(())
}

#[test]
fn bash_completes_nodes_contexts_and_options() -> Result<()> {
    press_tab_in("bash", &["--norc", "-i"], "true")
}

#[test]
fn zsh_completes_nodes_contexts_and_options() -> Result<()> {
    press_tab_in("zsh", &["-f"], "autoload -U compinit; compinit -u -D")
}

#[test]
fn fish_completes_nodes_contexts_and_options() -> Result<()> {
    let (sandbox, fish) = (on_the_lab()?, tools::require("fish", "fish")?);
    for (typed, word) in CASES {
        let script = format!("kres completions fish | source; complete -C '{typed}'");
        let offered = sandbox
            .command(&fish)
            .args(["-c", &script])
            .succeeds()?
            .stdout;
        assert_eq!(offered.split(['\t', '\n']).next(), Some(word), "{typed}");
    }
    Ok(())
}
