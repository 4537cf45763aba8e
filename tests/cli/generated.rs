//! Keeps generated files current. The unit tests use this file too.

use std::fs;
use std::path::Path;

/// Compares a file with what it should hold, or rewrites it when snapshots are being updated.
/// A relative path starts at the repository.
pub fn assert_current(path: impl AsRef<Path>, expected: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        fs::write(&path, expected).unwrap();
    }
    let actual = fs::read_to_string(&path).unwrap_or_default();
    let difference = (actual.lines().zip(expected.lines())).find(|(has, should)| has != should);
    assert!(
        actual == expected,
        "{} is stale at {difference:#?}\nrun: INSTA_UPDATE=always cargo test",
        path.display()
    );
}
