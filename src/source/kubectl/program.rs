//! Finds kubectl, or the program that `KRES_KUBECTL` names.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use std::{env, io, mem};

use crate::error::{Error, ErrorKind};
use crate::source::access::redact::{HIDDEN, hide_login, names_a_secret};

/// A program and any words that must follow it, as in `microk8s kubectl`. Never empty.
pub struct KubectlProgram(Vec<OsString>);

impl KubectlProgram {
    pub fn from_environment() -> Self {
        let name = env::var_os("KRES_KUBECTL").filter(|name| !name.is_empty());
        Self::named(name.unwrap_or_else(|| "kubectl".into()))
    }

    pub fn named(name: OsString) -> Self {
        let words = name.to_str().unwrap_or_default().split_whitespace();
        let words: Vec<OsString> = words.map(Into::into).collect();
        if words.len() > 1 && !can_run(&name) {
            Self(words)
        } else {
            Self(vec![name])
        }
    }

    pub fn is_installed(&self) -> bool {
        can_run(&self.0[0])
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.0[0]);
        command.args(&self.0[1..]);
        command
    }

    /// The words with their secrets hidden, since the words can be options too.
    pub fn shown_words(&self) -> impl Iterator<Item = String> {
        let mut is_value_of_secret = false;
        self.0.iter().map(move |word| {
            let word = word.display().to_string();
            let (option, value) = word
                .split_once('=')
                .map_or((&*word, None), |it| (it.0, Some(it.1)));
            let is_secret = (option.starts_with('-') || value.is_some())
                && names_a_secret(&option.to_lowercase());
            match mem::replace(&mut is_value_of_secret, is_secret && value.is_none()) {
                true => HIDDEN.to_owned(),
                false if is_secret && value.is_some() => format!("{option}={HIDDEN}"),
                false => hide_login(&word),
            }
        })
    }

    pub fn name(&self) -> String {
        self.shown_words().collect::<Vec<_>>().join(" ")
    }

    /// `need` says why the direct path will not do.
    pub fn missing(&self, need: &str) -> Error {
        let message = format!("{need}, and {} is not on PATH", self.name());
        Error::new(ErrorKind::KubectlMissing, message)
            .hint("install kubectl, or set KRES_KUBECTL to a program like it, such as oc")
    }

    pub fn not_run(&self, error: &io::Error) -> Error {
        Error::unreadable(format!("cannot run {}: {error}", self.name()))
    }
}

fn can_run(name: &OsStr) -> bool {
    let path = Path::new(name);
    if path.components().count() > 1 {
        return is_program(path);
    }
    let folders = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&folders).any(|folder| is_program(&folder.join(path)))
}

#[cfg(unix)]
fn is_program(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

#[cfg(not(unix))]
fn is_program(path: &Path) -> bool {
    path.is_file() || path.with_extension(env::consts::EXE_EXTENSION).is_file()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_among_its_words_is_never_shown() {
        let typed = "env A_TOKEN=s oc --token=s --password s -s https://u:s@host --as me";
        assert_eq!(
            KubectlProgram::named(typed.into()).name(),
            "env A_TOKEN=REDACTED oc --token=REDACTED --password REDACTED -s https://REDACTED@host --as me"
        );
    }
}
