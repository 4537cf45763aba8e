//! `--fail-on`: which flags turn an answer into a no.

use crate::analysis::finding::{Finding, FindingKind};
use crate::model::text::join_and;

#[derive(Clone, PartialEq, Eq)]
pub enum FailOn {
    Any,
    Kinds(Vec<FindingKind>),
}

impl FailOn {
    pub fn is_set(&self) -> bool {
        *self != Self::Kinds(Vec::new())
    }

    pub fn matches(&self, findings: &[Finding]) -> bool {
        findings.iter().any(|finding| match self {
            Self::Any => true,
            Self::Kinds(kinds) => kinds.contains(&finding.kind),
        })
    }

    /// A check that cannot fail must not pass in silence.
    pub fn warning(&self, possible: &[FindingKind]) -> Option<String> {
        let names = |kinds: Vec<&FindingKind>| {
            join_and(&Vec::from_iter(kinds.iter().map(ToString::to_string)))
        };
        match self {
            _ if possible.is_empty() => (self.is_set())
                .then(|| "--fail-on does nothing here: this answer has no flags.".to_owned()),
            Self::Any => None,
            Self::Kinds(kinds) => {
                let idle: Vec<_> = kinds.iter().filter(|it| !possible.contains(it)).collect();
                (!idle.is_empty()).then(|| {
                    format!(
                        "--fail-on cannot match {} here. This answer's flags are {}.",
                        names(idle),
                        names(possible.iter().collect())
                    )
                })
            }
        }
    }
}
