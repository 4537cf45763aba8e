//! Host ports. Follows `nodeports/node_ports.go`.

use std::fmt;

use crate::model::Pod;

const ANY_ADDRESS: &str = "0.0.0.0";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostPort {
    number: i32,
    protocol: String,
    address: String,
}

impl HostPort {
    pub(super) fn conflicts_with(&self, other: &Self) -> bool {
        self.number == other.number
            && self.protocol == other.protocol
            && (self.address == other.address
                || self.address == ANY_ADDRESS
                || other.address == ANY_ADDRESS)
    }
}

/// `8080/TCP`.
impl fmt::Display for HostPort {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.number, self.protocol)
    }
}

/// The ports of init containers count only for sidecars, which keep running.
pub(super) fn host_ports(pod: &Pod) -> impl Iterator<Item = HostPort> {
    let or = |text: &str, default: &str| if text.is_empty() { default } else { text }.to_owned();
    (pod.sidecars().chain(&pod.spec.containers))
        .flat_map(|container| &container.ports)
        .filter(|port| port.host_port > 0)
        .map(move |port| HostPort {
            number: port.host_port,
            protocol: or(&port.protocol, "TCP"),
            address: or(&port.host_ip, ANY_ADDRESS),
        })
}
