//! Volumes, as far as they tie a pod to some nodes.

use serde::{Deserialize, Serialize};

use super::kind::plain_objects;
use super::placement::{LabelSelector, NodeSelector};
use super::wire::{Opaque, wire};
use super::{ObjectMeta, Requirements, ResourceList};

/// Protobuf nests a volume's source, and JSON does not.
#[derive(Clone, PartialEq, prost::Message, Serialize, Deserialize)]
#[serde(from = "FlatVolume", into = "FlatVolume")]
pub struct Volume {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(message, required, tag = 2)]
    pub source: VolumeSource,
}

/// `serde(flatten)` would build every source in memory, the ones that kres skips included.
macro_rules! volume_sources {
    ($($(#[$doc:meta])* $field:ident: $type:ident = $tag:literal,)*) => {
        #[derive(Clone, PartialEq, prost::Message)]
        pub struct VolumeSource {
            $($(#[$doc])* #[prost(message, optional, tag = $tag)] pub $field: Option<$type>,)*
        }

        #[derive(Default, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct FlatVolume {
            name: Option<String>,
            $(#[serde(skip_serializing_if = "Option::is_none")] $field: Option<$type>,)*
        }

        impl From<FlatVolume> for Volume {
            fn from(flat: FlatVolume) -> Self {
                let source = VolumeSource { $($field: flat.$field,)* };
                Self { name: flat.name.unwrap_or_default(), source }
            }
        }

        impl From<Volume> for FlatVolume {
            fn from(volume: Volume) -> Self {
                Self { name: Some(volume.name), $($field: volume.source.$field,)* }
            }
        }
    };
}

volume_sources! {
    host_path: Opaque = 1,
    empty_dir: EmptyDir = 2,
    gce_persistent_disk: Opaque = 3,
    aws_elastic_block_store: Opaque = 4,
    iscsi: Opaque = 8,
    persistent_volume_claim: ClaimReference = 10,
    rbd: Opaque = 11,
    /// Its claim is created with the pod, and named `POD-VOLUME`: see
    /// component-helpers' `storage/ephemeral/ephemeral.go`.
    ephemeral: Opaque = 29,
}

wire! {
    pub struct EmptyDir {
        pub medium: String = 1,
    }

    pub struct ClaimReference {
        pub claim_name: String = 1,
    }

    pub struct PersistentVolumeClaim {
        pub metadata: ObjectMeta = 1,
        pub spec: ClaimSpec = 2,
        pub status: ClaimStatus = 3,
    }

    pub struct ClaimSpec {
        pub access_modes: Vec<String> = 1,
        pub resources: Requirements = 2,
        pub volume_name: String = 3,
        pub selector: Option<LabelSelector> = 4,
        pub storage_class_name: Option<String> = 5,
        pub volume_mode: String = 6,
    }

    pub struct ClaimStatus {
        pub phase: String = 1,
    }

    pub struct PersistentVolume {
        pub metadata: ObjectMeta = 1,
        pub spec: PersistentVolumeSpec = 2,
        pub status: ClaimStatus = 3,
    }

    pub struct PersistentVolumeSpec {
        pub capacity: ResourceList = 1,
        #[serde(flatten)]
        pub source: PersistentVolumeSource = 2,
        pub access_modes: Vec<String> = 3,
        pub claim_ref: Option<ClaimKey> = 4,
        pub storage_class_name: String = 6,
        pub volume_mode: String = 8,
        pub node_affinity: VolumeNodeAffinity = 9,
    }

    pub struct PersistentVolumeSource {
        pub gce_persistent_disk: Option<Opaque> = 1,
        pub aws_elastic_block_store: Option<Opaque> = 2,
        pub azure_disk: Option<Opaque> = 16,
        pub csi: Option<CsiSource> = 22,
    }

    pub struct CsiSource {
        pub driver: String = 1,
    }

    pub struct ClaimKey {
        pub namespace: String = 2,
        pub name: String = 3,
    }

    pub struct VolumeNodeAffinity {
        pub required: Option<NodeSelector> = 1,
    }

    pub struct StorageClass {
        pub metadata: ObjectMeta = 1,
        pub provisioner: String = 2,
        pub volume_binding_mode: String = 7,
        pub allowed_topologies: Vec<TopologyTerm> = 8,
    }

    pub struct TopologyTerm {
        pub match_label_expressions: Vec<TopologyLabel> = 1,
    }

    pub struct TopologyLabel {
        pub key: String = 1,
        pub values: Vec<String> = 2,
    }

    pub struct CSINode {
        pub metadata: ObjectMeta = 1,
        pub spec: CsiNodeSpec = 2,
    }

    pub struct CsiNodeSpec {
        pub drivers: Vec<CsiNodeDriver> = 1,
    }

    pub struct CsiNodeDriver {
        pub name: String = 1,
        pub allocatable: AttachLimit = 4,
    }

    pub struct AttachLimit {
        pub count: Option<i32> = 1,
    }
}

plain_objects!(
    CSINode,
    PersistentVolumeClaim,
    PersistentVolume,
    StorageClass
);

impl Volume {
    pub fn of_claim(name: &str, claim: &str) -> Self {
        let mut volume = Self {
            name: name.to_owned(),
            ..Self::default()
        };
        let claim_name = claim.to_owned();
        volume.source.persistent_volume_claim = Some(ClaimReference { claim_name });
        volume
    }

    /// The claim that it mounts in a pod of this name.
    pub fn claim(&self, pod: &str) -> Option<String> {
        match (&self.source.persistent_volume_claim, &self.source.ephemeral) {
            (Some(claim), _) => Some(claim.claim_name.clone()),
            (_, Some(_)) => Some(format!("{pod}-{}", self.name)),
            _ => None,
        }
    }

    /// Whether its data is on the node's own disk.
    pub fn is_local(&self) -> bool {
        let source = &self.source;
        source.host_path.is_some() || source.empty_dir.iter().any(|it| it.medium != "Memory")
    }

    /// A disk that the pod names itself, with no claim between them.
    pub fn is_inline_disk(&self) -> bool {
        let source = &self.source;
        source.gce_persistent_disk.is_some()
            || source.aws_elastic_block_store.is_some()
            || source.iscsi.is_some()
            || source.rbd.is_some()
    }
}

impl PersistentVolumeClaim {
    pub fn is_bound(&self) -> bool {
        self.status.phase != "Pending" && !self.spec.volume_name.is_empty()
    }
}

impl PersistentVolume {
    /// The CSI driver that attaches it. The clouds' own disks have moved to one too.
    pub fn driver(&self) -> Option<&str> {
        let source = &self.spec.source;
        let migrated = [
            (&source.gce_persistent_disk, "pd.csi.storage.gke.io"),
            (&source.aws_elastic_block_store, "ebs.csi.aws.com"),
            (&source.azure_disk, "disk.csi.azure.com"),
        ];
        let migrated = migrated
            .into_iter()
            .find_map(|(disk, driver)| disk.as_ref().map(|_| driver));
        source
            .csi
            .as_ref()
            .map(|it| it.driver.as_str())
            .or(migrated)
    }
}
