//! Makes sense of what kubectl writes on stderr.

use std::io::Read;
use std::process::ExitStatus;

use crate::error::{Error, Result};
use crate::model::text::printable;
use crate::source::access::redact::{hide, quote};
use crate::source::access::{Console, Options, forbidden, is_usage, resource};
use crate::source::link::Ask;

const MOST_KEPT_BYTES: usize = 64 << 10;
/// How kubectl starts its last message. The rest of its stderr belongs to that message.
const VERDICTS: [&str; 7] = [
    "error: ",
    "Error from server",
    "Error in configuration",
    "The connection to the server",
    "Unable to connect to the server",
    "No resources found",
    "Metrics not available",
];
/// How a line of its log starts, with `0` for any digit.
const LOG_LINES: [&str; 4] = ["I0000 ", "W0000 ", "E0000 ", "Warning: "];
/// The first row with a phrase that kubectl said decides.
const REASONS: [(Reason, &[&str]); 8] = [
    (Reason::Forbidden, &["(Forbidden)"]),
    (
        Reason::NoSamples,
        &[
            "metrics not available yet",
            "Metrics not available for pod",
            "No resources found",
        ],
    ),
    (
        Reason::NotServed,
        &[
            "Metrics API not available",
            "could not find the requested resource",
            "doesn't have a resource type",
        ],
    ),
    (Reason::NotFound, &["(NotFound)"]),
    (Reason::Expired, &["(Expired)", "(Gone)"]),
    (Reason::TooLong, &["(Timeout)"]),
    (
        Reason::Silent,
        &["imeout", "deadline exceeded", "connection lost"],
    ),
    (Reason::Cut, &["EOF", "stream error", "connection reset"]),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    Forbidden,
    /// `kubectl top` also fails when there is merely nothing to show.
    NoSamples,
    NotServed,
    NotFound,
    Expired,
    TooLong,
    Silent,
    Cut,
    Unknown,
    /// kubectl did not fail: it could not be run, or its output could not be read.
    Ours,
}

/// Why a run of kubectl gave no answer.
pub struct Complaint {
    pub reason: Reason,
    /// kubectl's own words if it had any, fit to print.
    pub said: String,
    error: Error,
}

impl From<Error> for Complaint {
    fn from(error: Error) -> Self {
        Self::new(Reason::Ours, error)
    }
}

impl Complaint {
    pub fn new(reason: Reason, error: Error) -> Self {
        let said = error.message.clone();
        Self {
            reason,
            said,
            error,
        }
    }

    pub fn of_failure(program: &str, status: ExitStatus, said: &str, secrets: &[&str]) -> Self {
        let said = quote(said, secrets);
        let said = said.strip_prefix("error: ").unwrap_or(&said).to_owned();
        if said.is_empty() {
            let error = Error::unreadable(format!("{program} failed with {status}"));
            return Self::new(Reason::Unknown, error);
        }
        let mut rows = REASONS.into_iter();
        let row = rows.find(|(_, phrases)| phrases.iter().any(|phrase| said.contains(phrase)));
        Self {
            reason: row.map_or(Reason::Unknown, |(reason, _)| reason),
            error: Error::unreadable(format!("{program} failed: {said}")),
            said,
        }
    }

    /// What this means for the read that was asked for.
    pub fn verdict(self, program: &str, ask: &Ask) -> Result<()> {
        let (said, kind) = (self.said.as_str(), ask.kind);
        Err(match self.reason {
            Reason::NoSamples if is_usage(kind) => return Ok(()),
            Reason::Forbidden => {
                let explanation = said.split_once("): ").map_or(said, |(_, rest)| rest);
                forbidden(
                    "the server",
                    ask.permission(),
                    kind,
                    ask.namespace,
                    explanation,
                )
            }
            Reason::NotServed => {
                Error::not_found(format!("{program} finds no {}: {said}", resource(kind)))
            }
            _ => self.error,
        })
    }
}

#[derive(Debug, PartialEq)]
enum Speaker {
    Verdict,
    Log,
    /// A login plugin or a wrapper, which may be asking a question.
    Other,
    TooEarlyToTell,
}

fn speaker(line: &[u8]) -> Speaker {
    let agrees = |start: &&str| {
        let same = |(wanted, &byte): (u8, &u8)| {
            wanted == byte || (wanted == b'0' && byte.is_ascii_digit())
        };
        start.bytes().zip(line).all(same)
    };
    let verdicts = VERDICTS.into_iter().filter(agrees);
    let logs = LOG_LINES.into_iter().filter(agrees);
    let mut candidates = verdicts
        .map(|start| (start, Speaker::Verdict))
        .chain(logs.map(|start| (start, Speaker::Log)));
    match candidates.next() {
        None => Speaker::Other,
        Some((start, speaker)) if line.len() >= start.len() => speaker,
        Some(_) => Speaker::TooEarlyToTell,
    }
}

/// Returns kubectl's own verdict. What a login plugin says is passed on at once, even half a
/// line, and kubectl's log only if it was asked for.
pub fn sift(mut stderr: impl Read, console: &Console, options: &Options) -> String {
    let (mut line, mut buffer) = (Vec::new(), [0; 4096]);
    let secrets = options.secrets();
    let mut prompting = None;
    let mut mid_line = false;
    while let Ok(length @ 1..) = stderr.read(&mut buffer) {
        for piece in buffer[..length].split_inclusive(|&byte| byte == b'\n') {
            if line.len() < MOST_KEPT_BYTES {
                line.extend_from_slice(piece);
            }
            let ended = piece.ends_with(b"\n");
            let text = || hide(&String::from_utf8_lossy(&line), &secrets);
            match speaker(&line) {
                Speaker::Verdict => continue,
                Speaker::Log if ended && options.value("v").is_some() => {
                    console.pass_on(format!("{}\n", printable(text().trim_end())).as_bytes());
                }
                Speaker::Log if ended => {}
                Speaker::Log => continue,
                Speaker::TooEarlyToTell if !mid_line => continue,
                Speaker::TooEarlyToTell | Speaker::Other => {
                    prompting.get_or_insert_with(|| console.prompting());
                    console.pass_on(text().as_bytes());
                }
            }
            mid_line = !ended;
            line.clear();
        }
    }
    String::from_utf8_lossy(&line).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;
    use crate::model::Kind;
    use crate::source::Verbosity;
    use crate::source::link::Verb;

    #[test]
    fn a_prompt_is_told_from_kubectl_before_its_line_ends() {
        assert_eq!(speaker(b"Enter code: "), Speaker::Other);
        assert_eq!(speaker(b"Err"), Speaker::TooEarlyToTell);
        assert_eq!(speaker(b"E1225 08:00"), Speaker::Log);
        assert_eq!(speaker(b"error: no"), Speaker::Verdict);
    }

    #[test]
    fn the_verdict_is_kept_whole_and_the_log_is_not() {
        let stderr = "E1225 08:00:00 memcache.go:265] retry\nerror: no plugin\n\nInstall it.\n";
        let console = Console::new(Verbosity::Quiet);
        assert_eq!(
            sift(stderr.as_bytes(), &console, &Options::default()),
            "error: no plugin\n\nInstall it.\n"
        );
    }

    #[test]
    fn each_failure_of_top_has_its_own_kind() {
        for (said, expected) in [
            ("error: metrics not available yet", None),
            ("error: Metrics not available for pod a/b, age: 3m", None),
            (
                "error: Metrics API not available",
                Some(ErrorKind::NotFound),
            ),
            (
                "Error from server (Forbidden): no",
                Some(ErrorKind::Forbidden),
            ),
            (
                "Error from server (ServiceUnavailable): no",
                Some(ErrorKind::Unreadable),
            ),
        ] {
            let complaint = Complaint::of_failure("kubectl", ExitStatus::default(), said, &[]);
            let verdict =
                complaint.verdict("kubectl", &Ask::new(Verb::List, Kind::PodMetrics, None));
            assert_eq!(verdict.err().map(|error| error.kind), expected);
        }
    }
}
