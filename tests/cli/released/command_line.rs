//! The released commands, options and environment variables.

use std::collections::BTreeSet;

use super::{copy_fixture, entries};
use crate::prometheus::{healthy, serving};
use crate::support::{Ran, Sandbox};

const OPTIONS: &str = include_str!("options.txt");

/// The words before `--help` are parsed and checked, and then nothing runs.
fn parse(sandbox: &Sandbox, command: &str, words: &str) -> Ran {
    let command = command.trim_start_matches("kres");
    sandbox.kres(&format!("{command} {words} --help"))
}

/// Each way to type the option on one line of the fixture.
fn forms(option: &str) -> Vec<String> {
    let Some((spellings, values)) = option.split_once("= ") else {
        return option.split(' ').map(str::to_owned).collect();
    };
    let spellings = spellings.trim().split(' ');
    let with_values = |spelling| values.split(' ').map(move |it| format!("{spelling} {it}"));
    spellings.flat_map(with_values).collect()
}

#[test]
fn every_command_option_and_value_is_still_accepted() {
    let sandbox = Sandbox::new();
    let mut commands: BTreeSet<&str> = entries(OPTIONS).map(|(command, _)| command).collect();
    commands.remove("*");
    for (owner, option) in entries(OPTIONS) {
        for (index, words) in forms(option).iter().enumerate() {
            // A shared option has one definition, so one of its forms shows that a command has it.
            let is_tried = |command: &&&str| match owner {
                "*" => index == 0 || **command == "kres",
                _ => **command == owner,
            };
            for command in commands.iter().filter(is_tried) {
                let ran = parse(&sandbox, command, words);
                assert_eq!(ran.code, 0, "{command} {words}\n{ran}");
            }
        }
    }
}

#[test]
fn a_short_option_keeps_its_meaning() {
    let sandbox = Sandbox::new();
    for (command, option) in entries(OPTIONS) {
        if let [short, long, ..] = option.split(' ').collect::<Vec<_>>()[..]
            && short.len() == 2
        {
            let help = parse(&sandbox, command.trim_start_matches('*'), "").stdout;
            assert!(help.contains(&format!("{short}, {long}")), "{option}");
        }
    }
}

#[test]
fn help_does_not_hide_a_removed_or_retyped_option() {
    let sandbox = Sandbox::new();
    for (command, words) in [
        ("gone", ""),
        ("kres", "--gone"),
        ("kres", "--sort gone"),
        ("kres", "--top"),
        ("kres", "--containers value"),
        ("quota", "--replicas 3"),
        ("completions", "gone"),
    ] {
        assert_eq!(parse(&sandbox, command, words).code, 2, "{command} {words}");
    }
}

#[test]
fn every_environment_variable_is_still_obeyed() {
    let server = serving(|request| healthy(request, &[]));
    copy_fixture("history.db", &server.sandbox);
    let with = |variables: &[(&str, &str)], arguments: &str| {
        let mut command = server.sandbox.command();
        command.envs(variables.iter().copied());
        Ran::from(command.args(arguments.split(' ')).output().unwrap())
    };

    let ran = with(&[("KRES_DB", "history.db")], "history a");
    assert!(ran.stdout.contains("web-5d8f-new"), "{ran}");

    let ran = with(&[("KRES_KUBECTL", "absent-kubectl")], "--via kubectl");
    assert!(
        ran.code == 3 && ran.stderr.contains("absent-kubectl"),
        "{ran}"
    );

    let url = format!("{}/prefix", server.url);
    let login = ("KRES_PROMETHEUS_BASIC_AUTH", "me:pass");
    let ran = with(&[("KRES_PROMETHEUS", &url), login], "oom");
    let requests = server.requests("/prefix/api/v1/");
    let first = requests.first().unwrap_or_else(|| panic!("{ran}"));
    assert!(first.head.contains("authorization: basic bwu6cgfzcw=="));

    let forced = ("CLICOLOR_FORCE", "1");
    assert!(with(&[forced], "--demo").stdout.contains('\u{1b}'));
    let ran = with(&[forced, ("NO_COLOR", "1")], "--demo");
    assert!(ran.code == 0 && !ran.stdout.contains('\u{1b}'), "{ran}");
}
