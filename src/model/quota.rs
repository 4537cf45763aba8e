//! A namespace's limits on what its objects may hold.

use super::kind::plain_objects;
use super::wire::wire;
use super::{ObjectMeta, ResourceList};

wire! {
    pub struct ResourceQuota {
        pub metadata: ObjectMeta = 1,
        pub spec: QuotaSpec = 2,
        pub status: QuotaStatus = 3,
    }

    pub struct QuotaSpec {
        pub hard: ResourceList = 1,
        pub scopes: Vec<String> = 2,
        pub scope_selector: ScopeSelector = 3,
    }

    pub struct ScopeSelector {
        pub match_expressions: Vec<ScopeRequirement> = 1,
    }

    pub struct ScopeRequirement {
        pub scope_name: String = 1,
        pub operator: String = 2,
        pub values: Vec<String> = 3,
    }

    pub struct QuotaStatus {
        pub hard: ResourceList = 1,
        pub used: ResourceList = 2,
    }
}

plain_objects!(ResourceQuota);

impl ResourceQuota {
    /// Admission enforces the status. The spec stands in until the controller has copied it there.
    pub fn hard(&self) -> &ResourceList {
        if self.status.hard.is_empty() {
            &self.spec.hard
        } else {
            &self.status.hard
        }
    }
}
