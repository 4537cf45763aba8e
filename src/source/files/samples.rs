//! The saved clusters that are built into the binary.

use crate::source::settings::Sample;

const MANUAL: &[&[u8]] = &[include_bytes!("../../../samples/manual.json")];
/// The nodes, then one file for each story.
const INCIDENT: &[&[u8]] = &[
    include_bytes!("../../../samples/incident/nodes.json"),
    include_bytes!("../../../samples/incident/pending.json"),
    include_bytes!("../../../samples/incident/lost-node.json"),
    include_bytes!("../../../samples/incident/moved.json"),
    include_bytes!("../../../samples/incident/oom.json"),
    include_bytes!("../../../samples/incident/busy-node.json"),
];

/// The name of a sample's context, and its files.
pub fn content(sample: Sample) -> (&'static str, &'static [&'static [u8]]) {
    match sample {
        Sample::Manual => ("kind-kind", MANUAL),
        Sample::Incident => ("incident", INCIDENT),
    }
}
