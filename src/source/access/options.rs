//! Understands kubectl's options well enough to obey them, pass them on or refuse them.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use jiff::SignedDuration;

use super::redact::{HIDDEN, hide_login, names_a_secret, split_login};
use crate::error::{Error, Result};
use crate::model::action::option_words;

const SHORT_NAMES: [(char, &str); 12] = [
    ('A', "all-namespaces"),
    ('L', "label-columns"),
    ('R', "recursive"),
    ('f', "filename"),
    ('h', "help"),
    ('k', "kustomize"),
    ('l', "selector"),
    ('n', "namespace"),
    ('o', "output"),
    ('s', "server"),
    ('v', "v"),
    ('w', "watch"),
];

#[derive(Clone, Copy, PartialEq)]
enum OptionRole {
    /// Both paths obey it.
    Value,
    Switch,
    /// Only kubectl obeys it. The next word may be its value.
    Foreign,
    ForeignValue,
    ForeignSwitch,
    /// Refused, because it changes which objects are counted.
    Narrows,
    /// Refused, because it changes what kubectl prints.
    Reshapes,
}

/// The connection flags are those of client-go's `tools/clientcmd/overrides.go`.
const CONNECTION: &str = "as as-group as-uid certificate-authority client-certificate client-key \
    cluster context kubeconfig namespace request-timeout server tls-server-name token user";
const NARROWING: &str = "all-namespaces field-selector filename ignore-not-found kustomize raw \
    recursive selector subresource";
const RESHAPING: &str = "containers help label-columns no-headers output output-watch-events \
    show-capacity show-kind show-labels show-swap sort-by sum template watch watch-only";

fn role(name: &str) -> OptionRole {
    let is_among = |names: &str| names.split(' ').any(|it| it == name);
    match name {
        _ if is_among(CONNECTION) => OptionRole::Value,
        "disable-compression" | "insecure-skip-tls-verify" => OptionRole::Switch,
        "cache-dir" | "chunk-size" | "password" | "username" | "v" => OptionRole::ForeignValue,
        "match-server-version" | "warnings-as-errors" => OptionRole::ForeignSwitch,
        _ if is_among(NARROWING) => OptionRole::Narrows,
        _ if is_among(RESHAPING) => OptionRole::Reshapes,
        _ => OptionRole::Foreign,
    }
}

/// One option, with its value if it has one.
struct GivenOption {
    /// The long name, without dashes.
    name: String,
    value: Option<String>,
    words: Vec<OsString>,
}

#[derive(Default)]
pub struct KubectlOptions {
    given: Vec<GivenOption>,
    /// `Some(ZERO)` asks for no time limit at all.
    pub request_timeout: Option<Duration>,
}

impl KubectlOptions {
    pub fn parse(words: &[OsString]) -> Result<Self> {
        let mut options = Self::default();
        let mut words = words.iter().peekable();
        while let Some(word) = words.next() {
            let mut given = GivenOption::new(word)?;
            let takes_next = match role(&given.name) {
                _ if given.value.is_some() => false,
                OptionRole::Value | OptionRole::ForeignValue => true,
                OptionRole::Foreign => words
                    .peek()
                    .is_some_and(|next| !next.as_encoded_bytes().starts_with(b"-")),
                _ => false,
            };
            if takes_next {
                let missing = || Error::usage(format!("--{} needs a value", given.name));
                let value = words.next().ok_or_else(missing)?;
                given.value = Some(value.to_string_lossy().into_owned());
                given.words.push(value.clone());
            }
            given.check()?;
            options.given.push(given);
        }
        options.request_timeout = options.value("request-timeout").map(duration).transpose()?;
        Ok(options)
    }

    /// As in kubectl, the last one wins and an empty one is unset.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.values(name).last().filter(|value| !value.is_empty())
    }

    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.given
            .iter()
            .filter(move |given| given.name == name)
            .filter_map(|given| given.value.as_deref())
    }

    pub fn switch(&self, name: &str) -> Option<bool> {
        let given = self.given.iter().rfind(|given| given.name == name)?;
        given.value.as_deref().map_or(Some(true), boolean)
    }

    /// The name of the first option that only kubectl can obey.
    pub fn foreign(&self) -> Option<&str> {
        let is_foreign = |given: &&GivenOption| {
            !matches!(role(&given.name), OptionRole::Value | OptionRole::Switch)
                || given.words.iter().any(|word| word.to_str().is_none())
        };
        Some(&self.given.iter().find(is_foreign)?.name)
    }

    /// The options as they were typed. kubectl obeys the last namespace that it is given, so a
    /// command that names its own must not be followed by another.
    pub fn words(&self, with_namespace: bool) -> impl Iterator<Item = &OsString> {
        self.passed(with_namespace).flat_map(|given| &given.words)
    }

    /// The same words, fit to print.
    pub fn shown_words(&self, with_namespace: bool) -> impl Iterator<Item = String> {
        self.passed(with_namespace).flat_map(|given| {
            let name = &given.name;
            match given.words.len() {
                1 if given.is_secret() => vec![format!("--{name}={HIDDEN}")],
                _ if given.is_secret() => vec![format!("--{name}"), HIDDEN.to_owned()],
                _ => given
                    .words
                    .iter()
                    .map(|word| given.without_login(&word.to_string_lossy()))
                    .collect(),
            }
        })
    }

    /// The server that `--server` names, fit to print.
    pub fn shown_server(&self) -> Option<String> {
        let given = self.given.iter().rfind(|given| given.name == "server")?;
        Some(given.without_login(self.value("server")?))
    }

    /// The options that choose a cluster and an account, each as the words of a command. No secret.
    pub fn to_repeat(&self) -> impl Iterator<Item = Vec<String>> {
        self.given.iter().filter_map(|given| {
            let (name, value) = (given.name.as_str(), given.value.as_deref());
            let value = match (name, role(name)) {
                ("namespace" | "request-timeout" | "disable-compression", _) => return None,
                _ if given.is_secret() => return None,
                ("server", _) => bare_server(value?),
                (_, OptionRole::Value) => value?.to_owned(),
                (_, OptionRole::Switch) if value.is_none() => {
                    return Some(vec![format!("--{name}")]);
                }
                (_, OptionRole::Switch) => return Some(vec![format!("--{name}={}", value?)]),
                _ => return None,
            };
            Some(option_words(name, value))
        })
    }

    pub fn secrets(&self) -> Vec<&str> {
        let secrets = self.given.iter().filter(|given| given.is_secret());
        let logins = self.given.iter().filter_map(GivenOption::login);
        let values = secrets.filter_map(|given| given.value.as_deref());
        values.chain(logins).collect()
    }

    fn passed(&self, with_namespace: bool) -> impl Iterator<Item = &GivenOption> {
        self.given
            .iter()
            .filter(move |given| with_namespace || given.name != "namespace")
    }
}

impl GivenOption {
    fn new(word: &OsStr) -> Result<Self> {
        let text = word.to_string_lossy();
        let mut letters = text.chars();
        let (name, value) = match (letters.next(), letters.next(), letters.as_str()) {
            (Some('-'), Some('-'), long) if !long.is_empty() => {
                let (name, value) = long
                    .split_once('=')
                    .map_or((long, None), |(name, value)| (name, Some(value)));
                // kubectl reads `--field_selector` as `--field-selector`.
                (name.replace('_', "-"), value)
            }
            (Some('-'), Some(letter), rest) if letter != '-' => {
                let long = SHORT_NAMES.iter().find(|(short, _)| *short == letter);
                let name = long.map_or(letter.to_string(), |(_, long)| (*long).to_owned());
                let value = (!rest.is_empty()).then(|| rest.strip_prefix('=').unwrap_or(rest));
                (name, value)
            }
            // The word is not repeated, because it may be a token that lost its option.
            _ => {
                return Err(Error::usage("a word after -- is not an option")
                    .hint("only kubectl's connection options go there, such as --context NAME"));
            }
        };
        Ok(Self {
            name,
            value: value.map(str::to_owned),
            words: vec![word.to_owned()],
        })
    }

    fn check(&self) -> Result<()> {
        let name = &self.name;
        let typed = match SHORT_NAMES.iter().find(|(_, long)| long == name) {
            Some((short, _)) => format!("-{short} or --{name}"),
            None => format!("--{name}"),
        };
        let harm = match (role(name), self.value.as_deref()) {
            (OptionRole::Narrows, _) => {
                "change which objects are counted, so the sums would be wrong"
            }
            (OptionRole::Reshapes, _) => "change the output that kres reads from kubectl",
            (OptionRole::Switch, Some(value)) if boolean(value).is_none() => {
                return Err(Error::usage(format!("{typed} takes true or false")));
            }
            _ => return Ok(()),
        };
        Err(Error::usage(format!("{typed} after -- would {harm}"))
            .hint("only kubectl's connection options go there; the options of kres go before --"))
    }

    /// The user and password in the address of a server.
    fn login(&self) -> Option<&str> {
        let server = self.value.as_deref().filter(|_| self.name == "server")?;
        split_login(server).map(|(_, login, _)| login)
    }

    fn without_login(&self, word: &str) -> String {
        match self.login() {
            Some(login) => word.replace(&format!("{login}@"), &format!("{HIDDEN}@")),
            None => hide_login(word),
        }
    }

    fn is_secret(&self) -> bool {
        names_a_secret(&self.name)
    }
}

/// Without the login and the query, which may hold credentials.
fn bare_server(server: &str) -> String {
    let (scheme, _, rest) = split_login(server).unwrap_or(("", "", server));
    format!("{scheme}{}", rest.split('?').next().unwrap_or(rest))
}

/// The spellings of Go's `strconv.ParseBool`.
fn boolean(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// Whole seconds, or a Go duration such as `1m30s`: `ParseTimeout` in client-go's
/// `tools/clientcmd/helpers.go`. kubectl is handed the same text, so days are refused.
fn duration(text: &str) -> Result<Duration> {
    let seconds = text.parse::<u32>().map(|n| Duration::from_secs(n.into()));
    seconds
        .ok()
        .or_else(|| text.parse::<SignedDuration>().ok()?.try_into().ok())
        .filter(|duration| duration.as_secs() <= u32::MAX.into())
        .ok_or_else(|| {
            Error::usage(format!("--request-timeout {text} is not a duration"))
                .hint("give one such as 30s or 2m, or 0 for no limit")
        })
}

#[cfg(test)]
impl KubectlOptions {
    pub fn typed(line: &str) -> Result<Self> {
        Self::parse(&line.split_whitespace().map(Into::into).collect::<Vec<_>>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;

    #[test]
    fn every_spelling_of_a_value_is_read() {
        for line in ["-n a", "-na", "-n=a", "--namespace a", "-n b --namespace=a"] {
            let options = KubectlOptions::typed(line).unwrap();
            assert_eq!(options.value("namespace"), Some("a"), "{line}");
            assert_eq!(options.foreign(), None);
            assert_eq!(options.words(false).count(), 0);
        }
    }

    #[test]
    fn what_would_spoil_the_sums_is_bad_usage() {
        for line in [
            "-l a=b",
            "-la=b",
            "--selector=a",
            "--field-selector a=b",
            "--field_selector=a=b",
            "--made-up -l a",
            "-A=false",
            "-ojson",
            "-w",
            "--raw /",
            "node-1",
            "--match-server-version node-1",
            "-- -l",
            "--context",
            "--request-timeout soon",
            "--request-timeout=-1s",
            "--insecure-skip-tls-verify=maybe",
        ] {
            let kind = KubectlOptions::typed(line).err().map(|error| error.kind);
            assert_eq!(kind, Some(ErrorKind::Usage), "{line}");
        }
    }

    #[test]
    fn other_options_are_kept_for_kubectl() {
        let options = KubectlOptions::typed("--context a --cache-dir /c --made-up b").unwrap();
        assert_eq!(options.foreign(), Some("cache-dir"));
        assert_eq!(options.words(true).count(), 6);
    }

    #[test]
    fn timeouts_read_as_in_kubectl() {
        for (text, millis) in [("0", 0), ("5", 5000), ("1.5s", 1500), ("1m2ms", 60_002)] {
            let options = KubectlOptions::typed(&format!("--request-timeout={text}")).unwrap();
            assert_eq!(options.request_timeout, Some(Duration::from_millis(millis)));
        }
    }

    #[test]
    fn secrets_are_not_shown() {
        let options = KubectlOptions::typed("--token a --password=b -s https://u:c@host").unwrap();
        assert_eq!(
            options.shown_words(true).collect::<Vec<_>>().join(" "),
            "--token REDACTED --password=REDACTED -s https://REDACTED@host"
        );
        let options = KubectlOptions::typed("-sadmin:pw@host:6443 --as oidc:me@corp").unwrap();
        assert_eq!(
            options.shown_words(true).collect::<Vec<_>>().join(" "),
            "-sREDACTED@host:6443 --as oidc:me@corp"
        );
        assert_eq!(options.shown_server().unwrap(), "REDACTED@host:6443");
        assert_eq!(options.secrets(), ["admin:pw"]);
    }

    #[test]
    fn a_printed_command_keeps_the_cluster_and_the_account_and_no_secret() {
        for (typed, repeated) in [
            (
                "--context=a;b --user u --as me --as-group g",
                "--context a;b --user u --as me --as-group g",
            ),
            (
                "-s https://u:p@ss@host/k8s?key=1 --token t",
                "--server https://host/k8s",
            ),
            (
                "-s u:p@host --insecure-skip-tls-verify",
                "--server host --insecure-skip-tls-verify",
            ),
            ("-n shop --request-timeout 1m --password p -v 6", ""),
        ] {
            let words: Vec<_> = KubectlOptions::typed(typed).unwrap().to_repeat().collect();
            assert_eq!(words.concat().join(" "), repeated);
        }
    }
}
