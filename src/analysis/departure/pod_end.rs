//! One pod's end, with all the evidence that bears on it.

use jiff::Timestamp;

use super::ending::decided;
use super::index::PastIndex;
use super::node_state::NodeAtEnd;
use super::workload_history::WorkloadHistory;
use crate::model::{Event, Stay};

pub(super) struct PodEnd<'a> {
    pub index: &'a PastIndex<'a>,
    pub stay: &'a Stay,
    /// About the pod itself, oldest first.
    pub events: Vec<&'a Event>,
    pub workload: &'a WorkloadHistory<'a>,
    /// The event in which its controller says that it deleted the pod.
    pub deletion: Option<&'a Event>,
    pub time: Option<Timestamp>,
    pub node: NodeAtEnd,
}

impl<'a> PodEnd<'a> {
    pub fn new(index: &'a PastIndex<'a>, stay: &'a Stay) -> Self {
        let (events, deletion) = (index.events_of(stay), index.owner_deletion(stay));
        let time = decided(stay, &events, deletion);
        Self {
            node: NodeAtEnd::of(index, stay, &events, time),
            workload: index.workload_of(stay),
            index,
            stay,
            events,
            deletion,
            time,
        }
    }
}
