//! The rig behind `cargo xtask`: real control planes on loopback, and ways to run kres against them.
//! Only `dist` works on Windows.

#[cfg(unix)]
pub mod bench;
#[cfg(unix)]
pub mod browser;
pub mod cargo;
pub mod dist;
#[cfg(target_os = "linux")]
pub mod kubelet;
#[cfg(unix)]
pub mod lab;
#[cfg(unix)]
pub mod process;
#[cfg(unix)]
pub mod prometheus;
#[cfg(unix)]
#[path = "../../tests/cli/pty.rs"]
pub mod pty;
#[cfg(unix)]
pub mod run;
#[cfg(unix)]
pub mod sandbox;
#[cfg(unix)]
pub mod tools;
pub mod wait;
