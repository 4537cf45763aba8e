//! Helpers for unit tests.

#[path = "../tests/cli/generated.rs"]
mod generated;

use proptest::test_runner::{Config, RngSeed};

pub use self::generated::assert_current;
use crate::model::Object;

/// The same cases on every run, so that a failure is never a matter of luck.
pub fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(0x6b72_6573),
        failure_persistence: None,
        ..Config::default()
    }
}

/// An object as a source would deliver it.
pub fn object<T: Object>(json: serde_json::Value) -> T {
    let mut object: T = serde_json::from_str(&json.to_string()).unwrap();
    object.normalize().unwrap();
    object
}

/// A message as plain `kres` would print it.
pub fn spelled(message: &crate::model::Message) -> String {
    crate::render::CommandPrefix::default().spell(message)
}
