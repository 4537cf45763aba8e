//! The places of the live view, and the rows that lead from one to another.

use super::held::Among;
use crate::model::{Amount, ObjectKey};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// All nodes, or those of one group.
    Nodes(Option<NodeGroupKey>),
    Groups(String),
    /// The choice of a label to group by.
    Labels,
    Pods(Among),
    Answer(Ask),
    /// The flags and notes of the table below it on the stack.
    Findings,
    Help,
}

/// A question that is read once, and again only on request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ask {
    Why(ObjectKey),
    Troubles,
    /// What a drain of this node would do.
    Drain(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeGroupKey {
    pub label: String,
    /// `None` is the nodes that lack the label.
    pub value: Option<String>,
}

impl Place {
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Answer(_) | Self::Findings | Self::Help)
    }

    pub fn is_table(&self) -> bool {
        matches!(self, Self::Nodes(_) | Self::Groups(_) | Self::Pods(_))
    }

    pub fn pods(&self) -> Option<&Among> {
        match self {
            Self::Pods(among) => Some(among),
            _ => None,
        }
    }
}

pub struct Row {
    pub name: String,
    pub opens: Place,
    pub is_flagged: bool,
    /// Cpu and memory.
    pub gauges: Option<[Gauge; 2]>,
    pub last: String,
    /// After the last column, such as `NotReady`.
    pub remark: String,
    /// Shown while the cursor is on the row.
    pub detail: String,
}

#[derive(Clone, Copy)]
pub struct Gauge {
    pub requests: Amount,
    pub used: Option<Amount>,
    /// What a full bar stands for.
    pub whole: Amount,
    /// `used` leaves out nodes that have no sample.
    pub is_partial: bool,
}
