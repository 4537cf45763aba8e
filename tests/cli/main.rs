//! Runs the binary as a user would, with no cluster.

mod busy_node;
mod docs;
mod every_report;
mod fallback;
mod faults;
mod fit;
mod generated;
mod help;
mod history;
#[cfg(unix)]
mod host;
#[cfg(unix)]
mod k9s;
mod kubelet;
mod layers;
mod manual;
mod oom;
mod owners;
#[cfg(unix)]
mod pasting;
#[cfg(unix)]
mod picture;
mod prometheus;
#[cfg(unix)]
mod pty;
mod quota;
mod record;
mod released;
mod report;
mod saved;
mod scripted;
mod session;
mod support;
mod teams;
mod typing;
mod views;
#[cfg(unix)]
mod watch;
mod what_if;
mod why;
