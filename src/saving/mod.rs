//! The commands that write a file: `kres report`, `kres record` and `kres snapshot`.

mod record;
mod report;
mod saved;
mod snapshot;

pub use self::record::RecordArgs;
pub use self::report::ReportArgs;
pub use self::snapshot::SnapshotArgs;
