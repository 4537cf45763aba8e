//! The help, and the command reference that is made from it.

use crate::generated::assert_current;
use crate::support::Sandbox;

/// The commands that `--help` lists.
pub fn commands() -> Vec<String> {
    let help = Sandbox::new().kres("--help").stdout;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    listed
        .map(|line| line.split_whitespace().next().unwrap().to_owned())
        .collect()
}

#[test]
fn the_short_help_fits_one_screen_and_leads_with_the_basic_options() {
    let help = Sandbox::new().kres("-h").stdout;
    assert!(
        help.lines().count() <= 24 && help.lines().all(|line| line.len() <= 80),
        "{help}"
    );
    let options: Vec<_> = help
        .lines()
        .skip(4)
        .take(4)
        .filter_map(|line| line.split_whitespace().find(|word| word.starts_with("--")))
        .collect();
    assert_eq!(options, ["--pods", "--sort", "--quiet", "--verbose..."]);
}

#[test]
fn the_command_reference_is_current() {
    let sandbox = Sandbox::new();
    let main = sandbox.kres("--help").stdout;
    let mut page = format!(
        "# Command reference\n\nThis page is made from `--help`. Every command also takes the options under \"Output\" and \"Source\".\n\n## kres\n\n```text\n{main}```\n"
    );
    for command in commands() {
        let help = sandbox.kres(&format!("{command} --help")).stdout;
        let (own, shared) = help.split_once("\nOutput:\n").unwrap();
        let examples = &shared[shared.find("\nExamples:").unwrap()..];
        page += &format!("\n## kres {command}\n\n```text\n{own}{examples}```\n");
    }
    let page: String = page
        .lines()
        .map(|line| format!("{}\n", line.trim_end()))
        .collect();
    assert_current("docs/commands.md", &page);
}
