//! The node that comes nearest to taking a pod, and the size that it would take.

use super::{PodFilter, Reason};
use crate::model::{Amount, ResourceName, Resources};

const WHOLE: Amount = 1_000_000;

/// A node that refuses the pod.
pub struct Miss {
    pub node: usize,
    /// What every filter has against it.
    pub obstacles: Vec<Reason>,
    /// The requests that would have to shrink for it to take the pod, if that is all it takes.
    /// They are what the author would write, so the overhead is taken off.
    pub smaller: Option<Resources>,
    /// A shortage weighs its share of the request. What nobody should or can change weighs the most.
    pub distance: Amount,
}

impl Miss {
    /// Lowest for the nearest miss. Asking for less is the one change that needs nobody else.
    pub fn rank(&self) -> (bool, Amount) {
        (self.smaller.is_none(), self.distance)
    }
}

impl PodFilter<'_> {
    pub fn miss(&self, node: usize) -> Miss {
        let obstacles = self.obstacles(node);
        let shrunk = |obstacle: &Reason| match obstacle {
            Reason::Short { resource, free, .. } if *resource != ResourceName::Pods => {
                let own = free - resource.amount(self.pod.spec.overhead.of(resource));
                (own > 0).then(|| (resource.clone(), own))
            }
            _ => None,
        };
        let offered = self.cluster.allocatable(node);
        let weight = |obstacle: &Reason| match obstacle {
            Reason::Short { resource, .. } if offered.of(resource) == 0 => 10 * WHOLE,
            Reason::Short { asked, free, .. } => (asked - free) * WHOLE / asked,
            Reason::Taint { key, .. } if key.contains("kubernetes.io/") => 3 * WHOLE,
            Reason::VolumeAffinity { .. } | Reason::VolumeZone { .. } => 10 * WHOLE,
            Reason::NotNamed | Reason::OtherNode(_) => 10 * WHOLE,
            _ => WHOLE,
        };
        Miss {
            node,
            smaller: obstacles.iter().map(shrunk).collect(),
            distance: obstacles.iter().map(weight).sum(),
            obstacles,
        }
    }
}
