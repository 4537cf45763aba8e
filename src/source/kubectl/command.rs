//! The kubectl command for each read.

use std::process::Command;

use super::program::KubectlProgram;
use crate::model::Kind;
use crate::model::text::shell_word;
use crate::source::access::{KubectlOptions, resource};
use crate::source::query::Query;

/// What comes between the program's name and the user's options.
pub struct Arguments {
    words: Vec<String>,
    names_namespace: bool,
}

impl Arguments {
    pub fn new(words: &[&str]) -> Self {
        Self {
            words: words.iter().map(|&word| word.to_owned()).collect(),
            names_namespace: false,
        }
    }

    pub fn reading(kind: Kind, query: &Query) -> Self {
        let (resource, selector) = (resource(kind), query.field_selector());
        let namespace = query.namespace_for(kind);
        let scope = match namespace {
            Some(namespace) => vec!["-n", namespace],
            None if kind.is_namespaced() => vec!["-A"],
            None => vec![],
        };
        let (verb, rest) = match (kind, selector.as_deref()) {
            (Kind::PodMetrics, _) if query.per_container => {
                (["top", "pods"], vec!["--containers", "--no-headers"])
            }
            (Kind::NodeMetrics | Kind::PodMetrics, _) => {
                (["top", kind.plural()], vec!["--no-headers"])
            }
            (_, Some(selector)) => (
                ["get", &resource],
                vec!["--field-selector", selector, "-o", "json"],
            ),
            (_, None) => (["get", &resource], vec!["-o", "json"]),
        };
        Self {
            names_namespace: namespace.is_some(),
            ..Self::new(&[&verb[..], &scope, &rest].concat())
        }
    }

    /// Whether kubectl answers this without the cluster.
    pub fn is_local(&self) -> bool {
        self.words[0] == "config"
    }

    pub fn followed_by(&self, word: Option<&String>) -> Self {
        Self {
            words: self.words.iter().chain(word).cloned().collect(),
            ..*self
        }
    }

    pub fn command(&self, program: &KubectlProgram, options: &KubectlOptions) -> Command {
        let mut command = program.command();
        command
            .args(&self.words)
            .args(options.words(!self.names_namespace));
        command
    }

    pub fn shown(&self, program: &KubectlProgram, options: &KubectlOptions) -> String {
        let words = program
            .shown_words()
            .chain(self.words.iter().cloned())
            .chain(options.shown_words(!self.names_namespace));
        let quoted: Vec<String> = words.map(|word| shell_word(&word).into_owned()).collect();
        quoted.join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(kind: Kind, query: &Query, options: &str) -> String {
        let program = KubectlProgram::named("kubectl".into());
        Arguments::reading(kind, query).shown(&program, &KubectlOptions::typed(options).unwrap())
    }

    #[test]
    fn a_namespace_after_the_dashes_never_narrows_a_read() {
        assert_eq!(
            shown(Kind::Pod, &Query::all(), "-n mine"),
            "kubectl get pods -A -o json -n mine"
        );
        assert_eq!(
            shown(
                Kind::Pod,
                &Query::all().in_namespace(Some("shop")),
                "-n mine --as me"
            ),
            "kubectl get pods -n shop -o json --as me"
        );
    }

    #[test]
    fn a_name_cannot_become_an_option_or_a_test() {
        assert_eq!(
            shown(Kind::Node, &Query::named("--raw=/,a"), ""),
            r"kubectl get nodes --field-selector 'metadata.name=--raw\=/\,a' -o json"
        );
    }
}
