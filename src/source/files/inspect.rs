//! Checks that only a saved object needs, because it may be cut short or written by hand.

use crate::model::{Kind, Node, Object, Pod, Time};
use crate::source::decode::{Encoded, decode};

/// Decodes the object, and refuses one that shows signs of a cut.
pub fn decode_whole<T: Object>(json: &[u8], open_ended: bool) -> Result<T, String> {
    let object: T = decode(Encoded::Json(json)).map_err(|error| error.to_string())?;
    let (kind, meta) = (T::KIND.name(), object.meta());
    if meta.name.is_empty() {
        return Err(format!("a {kind} has no name"));
    }
    if open_ended && !meta.uid.is_empty() && lacks_status(T::KIND, json) {
        let key = meta.key();
        return Err(format!("the YAML stops before the status of {kind} {key}"));
    }
    Ok(object)
}

/// A server gives every pod a phase, and a kubelet gives every node a size.
fn lacks_status(kind: Kind, json: &[u8]) -> bool {
    match kind {
        Kind::Pod => decode(Encoded::Json(json)).is_ok_and(|pod: Pod| pod.status.phase.is_empty()),
        Kind::Node => {
            decode(Encoded::Json(json)).is_ok_and(|node: Node| node.status.allocatable.is_empty())
        }
        _ => false,
    }
}

/// Whether this is a pod that no server has seen, such as a static pod's file in a bundle.
pub fn is_manifest(json: &[u8]) -> bool {
    decode(Encoded::Json(json)).is_ok_and(|pod: Pod| {
        pod.metadata.uid.is_empty() && pod.node().is_none() && pod.status.phase.is_empty()
    })
}

/// On a quiet cluster only a node's heartbeat shows when a dump was taken. The model omits it.
pub fn last_heartbeat(node: &[u8]) -> Time {
    let node: serde_json::Value = serde_json::from_slice(node).unwrap_or_default();
    let conditions = node["status"]["conditions"].as_array().into_iter();
    let times = conditions.flatten().map(|it| &it["lastHeartbeatTime"]);
    let beats = times.filter_map(|time| time.as_str()?.parse::<jiff::Timestamp>().ok());
    beats.max().map(Time::from).unwrap_or_default()
}
