//! Building kres.

use std::env;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// Names a kres binary to use in place of a fresh build.
pub const KRES_BIN: &str = "KRES_BIN";

#[derive(Clone, Copy)]
pub enum Profile {
    Debug,
    Release,
    /// Optimised as a whole, and on Linux linked statically against musl.
    Dist,
}

pub fn workspace_root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// Cargo, run at the root of the workspace.
pub fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(workspace_root());
    // `cargo run` describes xtask in these. Build scripts that watch them would run again each time.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }
    command
}

/// The binary that `KRES_BIN` names, or else a fresh build.
pub fn kres_binary(profile: Profile) -> Result<PathBuf> {
    let Some(named) = env::var_os(KRES_BIN) else {
        return build_kres(profile);
    };
    let named = path::absolute(named)?;
    ensure!(
        named.is_file(),
        "{KRES_BIN} names {}, which is not a file",
        named.display()
    );
    Ok(named)
}

fn build_kres(profile: Profile) -> Result<PathBuf> {
    let mut build = cargo();
    let options: &[&str] = match profile {
        Profile::Debug => &[],
        Profile::Release => &["--release"],
        Profile::Dist => &["--profile=dist", "--locked"],
    };
    build
        .args([
            "build",
            "--package=kres",
            "--message-format=json-render-diagnostics",
        ])
        .args(options);
    // People copy the binary onto nodes, whose C library may be older or missing. A static glibc
    // would put LGPL code in it.
    if matches!(profile, Profile::Dist) && cfg!(target_os = "linux") {
        let target = format!("{}-unknown-linux-musl", env::consts::ARCH);
        build.args(["--target", &target]);
        return executable(build, "kres").with_context(|| {
            format!("a build for musl needs `rustup target add {target}` and musl-gcc (musl-tools)")
        });
    }
    executable(build, "kres")
}

/// The program that the emulated machines run. Their container image has no C library.
pub fn workload_binary() -> Result<PathBuf> {
    let mut build = cargo();
    build.args(["rustc", "--package=xtask", "--example=workload"]);
    build.args(["--message-format=json-render-diagnostics", "--"]);
    build.args(["-Ctarget-feature=+crt-static", "-Cstrip=symbols"]);
    executable(build, "workload")
}

fn executable(mut build: Command, name: &str) -> Result<PathBuf> {
    let output = build
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "{name} did not build");
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|message| message["target"]["name"] == name)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .with_context(|| format!("cargo named no {name} binary"))
}
