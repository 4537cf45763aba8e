//! The help, which is the command reference.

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
fn every_command_has_the_shared_options_and_examples_in_its_help() {
    let sandbox = Sandbox::new();
    for command in commands() {
        let help = sandbox.kres(&format!("{command} --help")).stdout;
        assert!(help.contains("\nOutput:\n"), "{help}");
        assert!(help.contains("\nExamples:\n"), "{help}");
    }
}
