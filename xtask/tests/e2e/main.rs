//! kres against real control planes, one module for each topic. Run with `cargo xtask e2e [FILTER]`.

#![cfg(unix)]

mod busy_node;
mod causes;
mod completions;
mod controllers;
mod credentials;
mod credentials_plugins;
mod fit;
mod manual;
mod one_namespace;
mod oom;
mod prometheus;
mod proxies;
mod quota;
mod read_only;
mod record;
mod record_churn;
mod record_idle;
mod report;
mod requests;
mod rig;
mod saved;
mod shipping;
mod side_by_side;
mod support;
mod watch;
mod what_if;
mod why;
