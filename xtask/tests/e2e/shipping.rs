//! kres as people get it: installed from a package or a repository, or unpacked as a kubectl plugin.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use flate2::read::GzDecoder;
use xtask::cargo::{KRES_BIN, Profile, cargo, kres_binary, workspace_root};
use xtask::lab::manual;
use xtask::run::Run;
use xtask::sandbox::Sandbox;

fn unpack(archive: &Path, into: &Path) -> Result<()> {
    Ok(tar::Archive::new(GzDecoder::new(File::open(archive)?)).unpack(into)?)
}

/// Installs from `origin`, and runs the result on the sample and on a real cluster.
fn install_and_run(sandbox: &Sandbox, origin: &[&str]) -> Result<()> {
    let target = workspace_root().join("target");
    // A package's files all have one old date, so cargo would take one tree's build for another's.
    let forget_build = || {
        let clean = ["clean", "--package=kres", "--target-dir"];
        cargo().args(clean).arg(&target).succeeds()
    };
    forget_build()?;
    let built = cargo()
        .args([
            "install",
            "--debug",
            "--locked",
            "--force",
            "--color=never",
            "--root",
        ])
        .arg(sandbox.path("root"))
        .args(origin)
        .arg("--target-dir")
        .arg(&target)
        .succeeds();
    forget_build()?;
    let built = built?;
    ensure!(built.stderr.contains("Compiling kres"), "{built}");
    let kres = sandbox.path("root/bin/kres");
    let sample = sandbox.command(&kres).arg("--demo").succeeds()?.stdout;
    assert!(sample.contains("k8s-worker-1  1.8 90%"), "{sample}");
    assert_eq!(manual::shared().command(&kres).succeeds()?.stdout, sample);
    Ok(())
}

#[test]
#[ignore = "builds kres twice more; .ci/run runs it by itself, with --ignored"]
fn it_installs_from_the_package_and_from_a_git_url() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let package = [
        "package",
        "--package=kres",
        "--no-verify",
        "--allow-dirty",
        "--target-dir",
    ];
    cargo()
        .args(package)
        .arg(sandbox.path("packed"))
        .succeeds()?;
    for entry in fs::read_dir(sandbox.path("packed/package"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|ending| ending == "crate") {
            unpack(&path, &sandbox.path("source"))?;
        }
    }
    let source = fs::read_dir(sandbox.path("source"))?
        .next()
        .expect("the package should hold a folder")?
        .path();
    install_and_run(&sandbox, &["--path", &source.to_string_lossy()])?;
    install_and_run(
        &sandbox,
        &[
            "--git",
            &format!("file://{}", workspace_root().display()),
            "kres",
        ],
    )
}

#[test]
fn the_archive_holds_a_working_kubectl_plugin() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let mut dist = Command::new(env!("CARGO_BIN_EXE_xtask"));
    let written = dist
        .env(KRES_BIN, kres_binary(Profile::Debug)?)
        .args(["dist", "--out"])
        .arg(sandbox.home())
        .succeeds()?
        .stdout;
    let (archive, manifest) = written.trim().split_once('\n').expect("two paths");
    let checksum = Command::new("sha256sum").arg(archive).succeeds()?.stdout[..64].to_owned();
    assert!(fs::read_to_string(format!("{archive}.sha256"))?.starts_with(&checksum));
    assert!(fs::read_to_string(manifest)?.contains(&format!("sha256: \"{checksum}\"")));

    unpack(Path::new(archive), &sandbox.path("unpacked"))?;
    for (file, text) in [
        ("LICENSE", "LICENSE-MIT"),
        ("LICENSE-MIT", "MIT"),
        ("LICENSE-APACHE", "Apache License"),
        ("deploy/k9s-plugins.yaml", "kres-why"),
        ("man/kres.1", ".TH kres"),
        ("completions/_kres", "_kres_names nodes"),
    ] {
        assert!(
            fs::read_to_string(sandbox.path("unpacked").join(file))?.contains(text),
            "{file}"
        );
    }
    symlink(
        sandbox.path("unpacked/kres"),
        sandbox.path("bin/kubectl-kres"),
    )?;
    fs::copy(manual::shared().kubeconfig(), sandbox.kubeconfig())?;
    let table = sandbox
        .kubectl(&["kres", "--sort", "mem"])
        .succeeds()?
        .stdout;
    assert_eq!(table, sandbox.kres(&["--sort", "mem"]).succeeds()?.stdout);
    let refusal = sandbox
        .kubectl(&["kres", "--sort", "size"])
        .run()?
        .exits(2)?
        .stderr;
    assert!(refusal.contains("see kubectl kres --help"), "{refusal}");
    Ok(())
}
