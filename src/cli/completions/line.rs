//! Which source a half-typed command line names, so that Tab offers that source's nodes.

use std::ffi::OsString;

use crate::cli::source::source_option;

/// A whole command line for the node table, with only the options that choose the source.
pub fn source_only(typed: &[OsString]) -> Vec<OsString> {
    let mut words = typed
        .iter()
        .map(|word| as_the_shell_would(&word.to_string_lossy()));
    let mut kept = vec!["kres".to_owned()];
    while let Some(word) = words.next() {
        if word == "--" {
            kept.push(word);
            kept.extend(words.by_ref());
        } else if let Some(option) = source_option(&word) {
            if word.contains('=') || option.is_require_equals_set() {
                kept.push(word);
            } else {
                let value = words.next().filter(|value| !value.is_empty());
                kept.extend(value.map(|value| format!("{word}={value}")));
            }
        }
    }
    kept.into_iter().map(OsString::from).collect()
}

/// The shell has not yet removed the quotes or expanded `~`.
fn as_the_shell_would(word: &str) -> String {
    let word = word.replace(['\'', '"'], "");
    match word.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest).to_string_lossy().into_owned(),
        None => word,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_chooses_the_source_is_kept() {
        for (typed, kept) in [
            ("kres -o wide --demo=incident --pods w", "--demo=incident"),
            ("kres --demo --pods w", "--demo"),
            ("kres --pods --context 'a:b' -q", "--context=a:b"),
            (
                "kres history --from=x --from y --context",
                "--from=x --from=y",
            ),
            ("kres --pods a -- --cluster b", "-- --cluster b"),
        ] {
            let typed: Vec<_> = typed.split(' ').map(OsString::from).collect();
            assert_eq!(source_only(&typed)[1..].join(" ".as_ref()), kept);
        }
    }
}
