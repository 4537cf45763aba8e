//! The answer for a pod, a workload, or everything.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use super::diagnosis::Diagnosis;
use super::troubles::Trouble;
use crate::analysis::explanation::Explanation;
use crate::analysis::finding::Finding;
use crate::model::Target;
use crate::model::text::count;

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Why {
    /// `shop/pod/web-1`, `shop/deployment/web`, `namespace shop` or `all namespaces`.
    #[cfg_attr(test, schemars(with = "String"))]
    pub subject: WhySubject,
    pub time: Timestamp,
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
    /// By workload and cause, the worst first. Empty for a single pod.
    pub troubles: Vec<Trouble>,
}

#[derive(Debug)]
pub enum WhySubject {
    Object(Target),
    /// `None` is all of them.
    Namespace(Option<String>),
}

impl Why {
    pub fn of_object(
        target: Target,
        diagnosis: Diagnosis,
        troubles: Vec<Trouble>,
        time: Timestamp,
    ) -> Self {
        Self {
            subject: WhySubject::Object(target),
            time,
            diagnosis,
            troubles,
        }
    }

    /// The answer when nothing was named. `active` is the number of pods.
    pub fn of_all(
        namespace: Option<&str>,
        mut troubles: Vec<Trouble>,
        active: usize,
        time: Timestamp,
    ) -> Self {
        // A placement names every node, so only the answer for one workload has it.
        (troubles.iter_mut()).for_each(|it| it.diagnosis.placement = None);
        let workloads = BTreeSet::from_iter(troubles.iter().map(|it| &it.workload)).len();
        let summary = match workloads {
            0 => format!("Nothing is in trouble among {}.", count(active, "pod")),
            1 => "1 workload is in trouble.".to_owned(),
            _ => format!("{} are in trouble.", count(workloads, "workload")),
        };
        let mut explanation = Explanation::new(troubles.first().and_then(Trouble::cause), summary);
        if let Some(next) = troubles.first().and_then(|worst| worst.next.clone()) {
            explanation = explanation.offer("for the whole story, name one:", next);
        }
        Self {
            subject: WhySubject::Namespace(namespace.map(str::to_owned)),
            time,
            diagnosis: Diagnosis::new(explanation, ""),
            troubles,
        }
    }

    pub fn findings(&self) -> Vec<Finding> {
        (self.diagnosis.explanation).findings(&self.subject.to_string())
    }
}

impl fmt::Display for WhySubject {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Object(target) => target.fmt(formatter),
            Self::Namespace(Some(name)) => write!(formatter, "namespace {name}"),
            Self::Namespace(None) => formatter.write_str("all namespaces"),
        }
    }
}

crate::model::text::serialize_as_displayed!(WhySubject);
