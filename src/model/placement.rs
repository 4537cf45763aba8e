//! The parts of a pod that say where it may run.

use std::fmt;

use super::Labels;
use super::selector::{LabelTest, Requirement, Selector};
use super::wire::wire;

wire! {
    pub struct Toleration {
        #[prost(string, tag = 1)]
        pub key: String,
        #[prost(string, tag = 2)]
        pub operator: String,
        #[prost(string, tag = 3)]
        pub value: String,
        #[prost(string, tag = 4)]
        pub effect: String,
        /// No filter reads this. A snapshot keeps it, to show when a lost node's pods are evicted.
        #[prost(int64, optional, tag = 5)]
        pub toleration_seconds: Option<i64>,
    }

    pub struct ContainerPort {
        #[prost(int32, tag = 2)]
        pub host_port: i32,
        #[prost(int32, tag = 3)]
        pub container_port: i32,
        #[prost(string, tag = 4)]
        pub protocol: String,
        #[prost(string, tag = 5)]
        #[serde(rename = "hostIP")]
        pub host_ip: String,
    }

    /// A scheduling gate or a device claim, of which only the name is read.
    pub struct NamedEntry {
        #[prost(string, tag = 1)]
        pub name: String,
    }

    pub struct Affinity {
        #[prost(message, required, tag = 1)]
        pub node_affinity: NodeAffinity,
        #[prost(message, required, tag = 2)]
        pub pod_affinity: PodAffinity,
        #[prost(message, required, tag = 3)]
        pub pod_anti_affinity: PodAffinity,
    }

    pub struct NodeAffinity {
        #[prost(message, optional, tag = 1)]
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: Option<NodeSelector>,
    }

    /// A node must match one of the terms.
    pub struct NodeSelector {
        #[prost(message, repeated, tag = 1)]
        pub node_selector_terms: Vec<NodeSelectorTerm>,
    }

    pub struct NodeSelectorTerm {
        #[prost(message, repeated, tag = 1)]
        pub match_expressions: Vec<Expression>,
        #[prost(message, repeated, tag = 2)]
        pub match_fields: Vec<Expression>,
    }

    pub struct Expression {
        #[prost(string, tag = 1)]
        pub key: String,
        #[prost(string, tag = 2)]
        pub operator: String,
        #[prost(string, repeated, tag = 3)]
        pub values: Vec<String>,
    }

    pub struct LabelSelector {
        #[prost(btree_map = "string, string", tag = 1)]
        pub match_labels: Labels,
        #[prost(message, repeated, tag = 2)]
        pub match_expressions: Vec<Expression>,
    }

    pub struct PodAffinity {
        #[prost(message, repeated, tag = 1)]
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: Vec<PodAffinityTerm>,
        /// No filter reads these, but a quota's `CrossNamespacePodAffinity` scope does.
        #[prost(message, repeated, tag = 2)]
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        pub preferred: Vec<PreferredTerm>,
    }

    pub struct PreferredTerm {
        #[prost(message, required, tag = 2)]
        pub pod_affinity_term: PodAffinityTerm,
    }

    /// An absent selector matches nothing, and an empty one everything.
    pub struct PodAffinityTerm {
        #[prost(message, optional, tag = 1)]
        pub label_selector: Option<LabelSelector>,
        #[prost(string, repeated, tag = 2)]
        pub namespaces: Vec<String>,
        #[prost(string, tag = 3)]
        pub topology_key: String,
        #[prost(message, optional, tag = 4)]
        pub namespace_selector: Option<LabelSelector>,
        #[prost(string, repeated, tag = 5)]
        pub match_label_keys: Vec<String>,
        #[prost(string, repeated, tag = 6)]
        pub mismatch_label_keys: Vec<String>,
    }

    pub struct SpreadConstraint {
        #[prost(int32, tag = 1)]
        pub max_skew: i32,
        #[prost(string, tag = 2)]
        pub topology_key: String,
        #[prost(string, tag = 3)]
        pub when_unsatisfiable: String,
        #[prost(message, optional, tag = 4)]
        pub label_selector: Option<LabelSelector>,
        #[prost(int32, optional, tag = 5)]
        pub min_domains: Option<i32>,
        #[prost(string, tag = 6)]
        pub node_affinity_policy: String,
        #[prost(string, tag = 7)]
        pub node_taints_policy: String,
        #[prost(string, repeated, tag = 8)]
        pub match_label_keys: Vec<String>,
    }
}

impl Expression {
    /// `None` when the operator is unknown, or has the wrong values with it.
    pub fn requirement(&self) -> Option<Requirement> {
        let test = match (self.operator.as_str(), self.values.as_slice()) {
            ("In", [_, ..]) => LabelTest::In(self.values.clone()),
            ("NotIn", [_, ..]) => LabelTest::NotIn(self.values.clone()),
            ("Exists", []) => LabelTest::Exists,
            ("DoesNotExist", []) => LabelTest::DoesNotExist,
            ("Gt", [bound]) => LabelTest::GreaterThan(bound.parse().ok()?),
            ("Lt", [bound]) => LabelTest::LessThan(bound.parse().ok()?),
            _ => return None,
        };
        let key = self.key.clone();
        Some(Requirement { key, test })
    }
}

impl LabelSelector {
    /// `None` when an expression is malformed.
    pub fn selector(&self) -> Option<Selector> {
        let mut selector = Selector::from(&self.match_labels);
        for expression in &self.match_expressions {
            selector.0.push(expression.requirement()?);
        }
        Some(selector)
    }
}

impl From<&Labels> for Selector {
    fn from(labels: &Labels) -> Self {
        let equal = |(key, value): (&String, &String)| Requirement {
            key: key.clone(),
            test: LabelTest::In(vec![value.clone()]),
        };
        Self(labels.iter().map(equal).collect())
    }
}

impl Requirement {
    /// For a sentence: a long list of values is cut to its first few.
    pub fn abridged(&self) -> String {
        const MAX_LETTERS: usize = 40;
        let mut short = self.clone();
        if let LabelTest::In(values) | LabelTest::NotIn(values) = &mut short.test {
            let mut letters = 0;
            let fitting = values.iter().take_while(|value| {
                letters += value.len() + 1;
                letters <= MAX_LETTERS
            });
            let shown = fitting.count().max(1);
            if values.len() > shown + 1 {
                let rest = format!("and {} more", values.len() - shown);
                values.splice(shown.., [rest]);
            }
        }
        short.to_string().replace(",and ", " and ")
    }
}

/// In the syntax of `kubectl -l`.
impl fmt::Display for Requirement {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let key = &self.key;
        match &self.test {
            LabelTest::In(values) if values.len() == 1 => write!(formatter, "{key}={}", values[0]),
            LabelTest::In(values) => write!(formatter, "{key} in ({})", values.join(",")),
            LabelTest::NotIn(values) => write!(formatter, "{key} notin ({})", values.join(",")),
            LabelTest::Exists => write!(formatter, "{key}"),
            LabelTest::DoesNotExist => write!(formatter, "!{key}"),
            LabelTest::GreaterThan(bound) => write!(formatter, "{key}>{bound}"),
            LabelTest::LessThan(bound) => write!(formatter, "{key}<{bound}"),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let parts: Vec<String> = self.0.iter().map(Requirement::to_string).collect();
        formatter.write_str(&parts.join(","))
    }
}
