//! `kres completions`: clap's scripts, taught to ask kres for node and context names.

pub mod line;
pub mod names;

use clap::Command;

use self::names::NameKind;
use crate::questions::examples;

/// Print a completion script for bash, zsh, fish or powershell
#[derive(clap::Args)]
#[command(after_long_help = examples(&[
    "source <({kres} completions bash)",
    "{kres} completions fish > ~/.config/fish/completions/kres.fish",
]))]
pub struct CompletionsArgs {
    /// The shell to print a script for
    #[arg(required_unless_present = "names")]
    pub shell: Option<Shell>,
    /// For the scripts: print these names. The line being typed follows `--`.
    #[arg(long, hide = true)]
    pub names: Option<NameKind>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
    Powershell,
}

pub fn script(shell: Shell, mut command: Command) -> String {
    let mut generated = |shell: clap_complete::Shell| {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, "kres", &mut script);
        String::from_utf8_lossy(&script).into_owned()
    };
    match shell {
        Shell::Bash => generated(clap_complete::Shell::Bash) + include_str!("names.bash"),
        Shell::Fish => generated(clap_complete::Shell::Fish) + include_str!("names.fish"),
        Shell::Zsh => {
            let script = generated(clap_complete::Shell::Zsh);
            let lines: String = script.lines().map(with_zsh_names).collect();
            lines.replacen(
                "_kres() {",
                concat!(include_str!("names.zsh"), "\n_kres() {"),
                1,
            )
        }
        Shell::Powershell => generated(clap_complete::Shell::PowerShell).replacen(
            "    $commandElements =",
            concat!(include_str!("names.ps1"), "\n    $commandElements ="),
            1,
        ),
    }
}

/// The help of an argument starts with what it usually is, as for `history` and `what-if`.
fn with_zsh_names(line: &str) -> String {
    let takes_nodes = [":NODE:", " -- A node,", " -- The nodes "]
        .iter()
        .any(|it| line.contains(it));
    let names = if takes_nodes {
        "nodes"
    } else if line.contains(":CONTEXT:") {
        "contexts"
    } else {
        return format!("{line}\n");
    };
    line.replace(":_default", &format!(":{{_kres_names {names}}}")) + "\n"
}
