//! The past, from every place that has some: the cluster or a dump, the history file, and Prometheus.

mod choice;
mod cluster;
mod sources;

pub use self::choice::{reader_if_it_answers, reader_unless_recorded};
pub use self::sources::PastSources;
