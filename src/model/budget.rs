//! What limits the eviction of a workload's pods.

use super::placement::LabelSelector;
use super::wire::wire;
use super::{CountOrPercent, Object, ObjectMeta};

wire! {
    pub struct PodDisruptionBudget {
        pub metadata: ObjectMeta = 1,
        pub spec: BudgetSpec = 2,
        pub status: BudgetStatus = 3,
    }

    pub struct BudgetSpec {
        pub min_available: Option<CountOrPercent> = 1,
        /// An absent one matches no pod, and an empty one the whole namespace.
        pub selector: Option<LabelSelector> = 2,
        pub max_unavailable: Option<CountOrPercent> = 3,
        pub unhealthy_pod_eviction_policy: String = 4,
    }

    pub struct BudgetStatus {
        pub disruptions_allowed: i32 = 3,
        pub current_healthy: i32 = 4,
        pub desired_healthy: i32 = 5,
        pub expected_pods: i32 = 6,
        pub conditions: Vec<BudgetCondition> = 7,
    }

    pub struct BudgetCondition {
        pub reason: String = 5,
    }
}

impl PodDisruptionBudget {
    /// Whether a pod that is not Ready may always be evicted.
    pub fn frees_unhealthy(&self) -> bool {
        self.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
    }
}

impl Object for PodDisruptionBudget {
    fn normalize(&mut self) -> Result<(), String> {
        self.metadata.forget_annotations();
        let mut stated = (self.spec.min_available.iter()).chain(&self.spec.max_unavailable);
        stated.try_for_each(|it| it.check("spec"))
    }
}
