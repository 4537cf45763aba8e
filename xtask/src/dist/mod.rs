//! `cargo xtask dist`: the release archive, its checksum and a krew manifest.

mod krew;

use std::env::consts::EXE_SUFFIX;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;

use self::krew::Platform;
use crate::cargo::{Profile, kres_binary, workspace_root};

const COPIED: [&str; 4] = [
    "README.md",
    "LICENSE-MIT",
    "LICENSE-APACHE",
    "deploy/k9s-plugins.yaml",
];
/// krew's validator looks for a file named `LICENSE`, and takes neither of the two above for one.
const LICENSE: &str = "\
You may use kres under the MIT License or under the Apache License, Version 2.0,
whichever you prefer. Their texts are beside this file, in LICENSE-MIT and
LICENSE-APACHE.
";
const GENERATED: [(&str, &[&str]); 5] = [
    ("man/kres.1", &["man"]),
    ("completions/kres.bash", &["completions", "bash"]),
    ("completions/_kres", &["completions", "zsh"]),
    ("completions/kres.fish", &["completions", "fish"]),
    ("completions/kres.ps1", &["completions", "powershell"]),
];

#[derive(clap::Args)]
pub struct Options {
    /// Where to write
    #[arg(long, value_name = "DIR", default_value = "target/archives")]
    out: PathBuf,
    /// The address under which the archives will be published. Without it the manifest names only
    /// the files, which suits `kubectl krew install --manifest FILE --archive FILE`.
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Build nothing, and write the manifest for the archives that are already there
    #[arg(long)]
    manifest_only: bool,
}

pub fn run(options: &Options) -> Result<()> {
    fs::create_dir_all(&options.out)?;
    if !options.manifest_only {
        let archive = pack(&kres_binary(Profile::Dist)?, &options.out)?;
        let name = archive
            .file_name()
            .context("the archive has no name")?
            .to_string_lossy();
        fs::write(
            options.out.join(format!("{name}.sha256")),
            format!("{}  {name}\n", sha256(&archive)?),
        )?;
        println!("{}", archive.display());
    }
    let manifest = options.out.join("kres.yaml");
    fs::write(
        &manifest,
        krew::manifest(&options.out, options.base_url.as_deref())?,
    )?;
    println!("{}", manifest.display());
    Ok(())
}

fn pack(binary: &Path, out: &Path) -> Result<PathBuf> {
    let printed = |args: &[&str]| {
        let output = Command::new(binary).args(args).output()?;
        ensure!(output.status.success(), "kres {} failed", args.join(" "));
        Ok(String::from_utf8(output.stdout)?)
    };
    let version = printed(&["--version"])?;
    let path = out.join(Platform::this(version.trim().trim_start_matches("kres ")).archive_name());
    let mut archive = tar::Builder::new(GzEncoder::new(File::create(&path)?, Compression::best()));
    let mut add = |name: &str, mode: u32, content: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(mode);
        header.set_mtime(jiff::Timestamp::now().as_second().unsigned_abs());
        archive.append_data(&mut header, name, content)
    };
    add(&format!("kres{EXE_SUFFIX}"), 0o755, &fs::read(binary)?)?;
    add("LICENSE", 0o644, LICENSE.as_bytes())?;
    for name in COPIED {
        add(name, 0o644, &fs::read(workspace_root().join(name))?)?;
    }
    for (name, args) in GENERATED {
        add(name, 0o644, printed(args)?.as_bytes())?;
    }
    archive.into_inner()?.finish()?;
    Ok(path)
}

fn sha256(file: &Path) -> Result<String> {
    let digest = ring::digest::digest(&ring::digest::SHA256, &fs::read(file)?);
    Ok(digest
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect())
}
