//! What sets the number of a workload's pods, or their requests.

use super::kind::plain_objects;
use super::owners::Workload;
use super::wire::wire;
use super::{Amount, ObjectMeta, ResourceName};

/// What the server gives an autoscaler that names no metric.
const DEFAULT_CPU_PERCENT: i32 = 80;

wire! {
    pub struct HorizontalPodAutoscaler {
        pub metadata: ObjectMeta = 1,
        pub spec: AutoscalerSpec = 2,
    }

    pub struct AutoscalerSpec {
        pub scale_target_ref: ScaleTarget = 1,
        pub min_replicas: Option<i32> = 2,
        pub max_replicas: i32 = 3,
        pub metrics: Vec<MetricSpec> = 4,
        /// Only in a saved `autoscaling/v1` object.
        #[serde(rename = "targetCPUUtilizationPercentage")]
        pub cpu_percent: Option<i32> = 10_000,
    }

    pub struct ScaleTarget {
        pub kind: String = 1,
        pub name: String = 2,
    }

    pub struct MetricSpec {
        pub resource: Option<ResourceMetric> = 4,
        pub container_resource: Option<ResourceMetric> = 7,
    }

    pub struct ResourceMetric {
        pub name: String = 1,
        pub target: MetricTarget = 2,
        pub container: String = 3,
        /// Only in a saved `autoscaling/v2beta1` object.
        pub target_average_utilization: Option<i32> = 10_000,
    }

    pub struct MetricTarget {
        pub average_utilization: Option<i32> = 4,
    }

    /// A custom resource, so it comes only as JSON, and its tags are kres's own.
    pub struct VerticalPodAutoscaler {
        pub metadata: ObjectMeta = 1,
        pub spec: VerticalSpec = 2,
    }

    pub struct VerticalSpec {
        pub target_ref: ScaleTarget = 1,
        pub update_policy: UpdatePolicy = 2,
    }

    pub struct UpdatePolicy {
        pub update_mode: String = 1,
    }
}

plain_objects!(HorizontalPodAutoscaler, VerticalPodAutoscaler);

/// The share of a request at which an autoscaler keeps the usage.
pub struct UtilizationTarget<'a> {
    pub resource: ResourceName,
    /// `None` for the sum over a pod.
    pub container: Option<&'a str>,
    pub percent: Amount,
}

impl ScaleTarget {
    fn beside(&self, autoscaler: &ObjectMeta) -> Workload {
        Workload::new(&autoscaler.namespace, &self.kind, &self.name)
    }
}

impl HorizontalPodAutoscaler {
    pub fn workload(&self) -> Workload {
        self.spec.scale_target_ref.beside(&self.metadata)
    }

    /// A target of another type does not depend on requests.
    pub fn utilization_targets(&self) -> Vec<UtilizationTarget<'_>> {
        let target = |resource, container, percent: i32| {
            (percent > 0).then(|| UtilizationTarget {
                resource,
                container,
                percent: percent.into(),
            })
        };
        if self.spec.metrics.is_empty() {
            let percent = self.spec.cpu_percent.unwrap_or(DEFAULT_CPU_PERCENT);
            return Vec::from_iter(target(ResourceName::Cpu, None, percent));
        }
        let all = self.spec.metrics.iter();
        all.flat_map(|it| it.resource.iter().chain(&it.container_resource))
            .filter_map(|it| {
                let container = Some(&*it.container).filter(|it| !it.is_empty());
                let percent = it
                    .target
                    .average_utilization
                    .or(it.target_average_utilization)?;
                target(it.name.as_str().into(), container, percent)
            })
            .collect()
    }
}

impl VerticalPodAutoscaler {
    /// `None` for one that only recommends.
    pub fn managed_workload(&self) -> Option<Workload> {
        let spec = &self.spec;
        (spec.update_policy.update_mode != "Off").then(|| spec.target_ref.beside(&self.metadata))
    }
}
