//! Asks Prometheus about the past: peaks, stays, and OOM kills.

mod answer;
mod client;
mod costs;
mod counters;
mod details;
mod discovery;
mod grid;
mod kills;
mod names;
mod node_samples;
mod nodes;
mod past;
mod promql;
mod scope;
mod scrapes;
mod settings;
mod stays;
mod terminations;
mod usage;

pub use self::client::Prometheus;
pub use self::promql::Matchers;
pub use self::settings::{Address, PrometheusSettings};
pub use self::usage::PodChoice;
