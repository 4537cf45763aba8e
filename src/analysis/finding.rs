//! Something wrong in the cluster: a `!` line under a table.

use serde::Serialize;

use crate::model::{Action, Message, ResourceName};

macro_rules! finding_kinds {
    ($($kind:ident,)*) => {
        /// Scripts match these names, so a name never changes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(rename_all = "kebab-case")]
        pub enum FindingKind {
            $($kind,)*
        }

        impl FindingKind {
            pub const ALL: &[Self] = &[$(Self::$kind,)*];
        }
    };
}

finding_kinds! {
    NodeRequestsHigh,
    NodeUsageHigh,
    NodePodSlots,
    NodeNotReady,
    NodeCordoned,
    NodePressure,
    NodeOutsidePods,
    NodeCheckTimeout,
    NodeUnreserved,
    HostShortLived,
    HostIowait,
    HostSteal,
    PodsUnscheduled,
    PodOverRequest,
    PodNoRequest,
    PodNearLimit,
    CpuThrottled,
    PodDisrupted,
    OomKill,
    FitNoRoom,
    FitRefused,
    QuotaHigh,
    QuotaStale,
    QuotaHeld,
    PodsStuck,
    Trouble,
    Transient,
    NodeProblem,
    FitUnjudged,
    Preempts,
    DrainBlocked,
    LeftShort,
    GoesDark,
    WaitsForHand,
    RolloutStalls,
    NodesNeeded,
    NotJudged,
    ScaleDownHeld,
    LostWithNode,
    AutoscalerCapped,
    SuggestionRefused,
    QosChanges,
    LeftAlone,
    NodeDisrupted,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Finding {
    /// What `--fail-on` takes.
    pub kind: FindingKind,
    /// A node's name, or `namespace/name`.
    pub subject: String,
    pub resource: Option<ResourceName>,
    pub message: Message,
    /// The command that the message ends on.
    pub next: Option<Action>,
}

impl Finding {
    pub fn new(kind: FindingKind, subject: impl ToString, message: impl Into<Message>) -> Self {
        let message = message.into();
        Self {
            kind,
            subject: subject.to_string(),
            resource: None,
            next: message.action().cloned(),
            message,
        }
    }

    /// Adds a clause that has a line of its own.
    pub fn then(mut self, clause: impl Into<String>) -> Self {
        self.message = self.message.then(clause);
        self
    }

    /// Ends the sentence with the command that explains it.
    pub fn see(mut self, action: Action) -> Self {
        self.message = self.message.see(action.clone());
        self.next = Some(action);
        self
    }

    pub fn about(mut self, resource: &ResourceName) -> Self {
        self.resource = Some(resource.clone());
        self
    }
}

crate::model::text::display_as_serialized!(FindingKind);
