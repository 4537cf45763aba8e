//! The two commands that write a file: `kres record` and `kres snapshot`.

mod record;
mod saved;
mod snapshot;

pub use self::record::RecordArgs;
pub use self::snapshot::SnapshotArgs;
