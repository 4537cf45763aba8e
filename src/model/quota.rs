//! A namespace's limits on what its objects may hold.

use super::kind::plain_objects;
use super::wire::wire;
use super::{ObjectMeta, ResourceList};

wire! {
    pub struct ResourceQuota {
        #[prost(message, required, tag = 1)]
        pub metadata: ObjectMeta,
        #[prost(message, required, tag = 2)]
        pub spec: QuotaSpec,
        #[prost(message, required, tag = 3)]
        pub status: QuotaStatus,
    }

    pub struct QuotaSpec {
        #[prost(message, repeated, tag = 1)]
        pub hard: ResourceList,
        #[prost(string, repeated, tag = 2)]
        pub scopes: Vec<String>,
        #[prost(message, required, tag = 3)]
        pub scope_selector: ScopeSelector,
    }

    pub struct ScopeSelector {
        #[prost(message, repeated, tag = 1)]
        pub match_expressions: Vec<ScopeRequirement>,
    }

    pub struct ScopeRequirement {
        #[prost(string, tag = 1)]
        pub scope_name: String,
        #[prost(string, tag = 2)]
        pub operator: String,
        #[prost(string, repeated, tag = 3)]
        pub values: Vec<String>,
    }

    pub struct QuotaStatus {
        #[prost(message, repeated, tag = 1)]
        pub hard: ResourceList,
        #[prost(message, repeated, tag = 2)]
        pub used: ResourceList,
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
