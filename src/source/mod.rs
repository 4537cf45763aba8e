//! Reads Kubernetes objects from a live cluster or from saved files, through one interface.

mod access;
mod api;
mod backend;
mod decode;
mod files;
mod handle;
mod held;
mod kubectl;
mod kubelet;
mod list;
mod live;
mod prices;
mod prometheus;
mod query;
mod raw_request;
mod reading;
mod settings;
mod snapshot;
mod transport;
mod watch;

pub use self::access::Verbosity;
pub use self::access::children::stop_children;
pub use self::access::signals::{before_dying, on_stop, stop_on_hangup};
pub use self::files::read_manifest;
pub use self::handle::Source;
pub use self::list::ListMode;
pub use self::prices::read_prices;
pub use self::prometheus::{Address, Matchers, PodChoice, Prometheus, PrometheusSettings};
pub use self::query::Query;
pub use self::reading::PendingRead;
pub use self::settings::{LiveSettings, Sample, SourceSettings, Via};
pub use self::snapshot::Snapshot;
pub use self::watch::{Change, Watching};

/// The contexts in the kubeconfig, or none if it cannot be read.
pub fn context_names(settings: &SourceSettings) -> Vec<String> {
    api::context_names(&settings.options()).unwrap_or_default()
}
