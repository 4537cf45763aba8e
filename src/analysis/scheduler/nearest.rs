//! The node that comes nearest to taking a pod, and the size that it would take.

use super::{PodFilter, Reason, Shortfall};
use crate::model::{Amount, Resources};

const WHOLE: Amount = 1_000_000;

/// A node that refuses the pod.
pub struct Miss {
    pub node: usize,
    /// What every filter has against it.
    pub obstacles: Vec<Reason>,
    /// The requests that would have to shrink for it to take the pod, if that is all it takes.
    /// They are what the author would write, so the overhead is taken off.
    pub smaller: Option<Resources>,
    /// The sum of the obstacles' weights. A shortfall weighs its share of the request, and a system
    /// taint, a volume's zone or a missing resource far more.
    pub distance: Amount,
}

impl Miss {
    /// Lowest for the nearest miss. Smaller requests rank first, since the author can set them alone.
    pub fn rank(&self) -> (bool, Amount) {
        (self.smaller.is_none(), self.distance)
    }
}

impl PodFilter<'_> {
    pub fn miss(&self, node: usize) -> Miss {
        let obstacles = self.obstacles(node);
        let shrunk = |obstacle: &Reason| {
            let Shortfall { resource, free, .. } = obstacle.shortfall()?;
            let own = free - resource.amount(self.pod.spec.overhead.of(resource));
            (own > 0).then(|| (resource.clone(), own))
        };
        let offered = self.cluster.allocatable(node);
        let weight = |obstacle: &Reason| match obstacle {
            Reason::Insufficient(it) if offered.of(&it.resource) == 0 => 10 * WHOLE,
            Reason::Insufficient(it) => it.gap() * WHOLE / it.asked,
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
