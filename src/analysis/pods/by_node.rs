//! Every bound pod's requests and usage, in little memory.

use std::collections::BTreeMap;

use crate::analysis::outside_pods::Samples;
use crate::model::{Amount, ObjectKey, Pod, ResourceName, requests};

const RESOURCES: [ResourceName; 2] = [ResourceName::Cpu, ResourceName::Memory];

#[derive(Clone, Default)]
pub struct PodsByNode(BTreeMap<String, Vec<PodSize>>);

#[derive(Clone)]
pub struct PodSize {
    pub key: ObjectKey,
    /// The requests and the usage, of cpu and then of memory.
    pub figures: [(Amount, Option<Amount>); 2],
}

impl PodsByNode {
    /// The pod must be one that still holds its requests.
    pub fn add(&mut self, pod: Pod) {
        let Some(node) = pod.node() else { return };
        let held = requests::held(&pod);
        let size = PodSize {
            key: pod.metadata.key(),
            figures: RESOURCES.map(|it| (held.of(&it), None)),
        };
        self.0.entry(node.to_owned()).or_default().push(size);
    }

    pub fn with_usage(mut self, usage: &Samples) -> Self {
        for pod in self.0.values_mut().flatten() {
            let sample = usage.get(&pod.key);
            for (figures, resource) in pod.figures.iter_mut().zip(&RESOURCES) {
                figures.1 = sample.and_then(|it| it.get(resource));
            }
        }
        self
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Vec<PodSize>)> {
        self.0.iter()
    }
}
