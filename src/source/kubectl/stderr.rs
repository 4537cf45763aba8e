//! Separates kubectl's final error from its log and from a login plugin's prompts.

use std::io::Read;

use crate::model::text::printable;
use crate::source::access::redact::hide;
use crate::source::access::{Console, KubectlOptions};

const MAX_KEPT_BYTES: usize = 64 << 10;
/// How kubectl starts its final message, mostly in its `pkg/cmd/util/helpers.go`. The rest of
/// stderr belongs to that message.
const FINAL_ERRORS: [&str; 7] = [
    "error: ",
    "Error from server",
    "Error in configuration",
    "The connection to the server",
    "Unable to connect to the server",
    "No resources found",
    "Metrics not available",
];
/// How a klog line or a warning starts, with `0` for any digit.
const LOG_LINES: [&str; 4] = ["I0000 ", "W0000 ", "E0000 ", "Warning: "];
#[derive(Debug, PartialEq)]
enum StderrLine {
    FinalError,
    Log,
    /// A login plugin or a wrapper, which may be asking a question.
    Other,
    Incomplete,
}

fn classify(line: &[u8]) -> StderrLine {
    let agrees = |start: &&str| {
        let same = |(wanted, &byte): (u8, &u8)| {
            wanted == byte || (wanted == b'0' && byte.is_ascii_digit())
        };
        start.bytes().zip(line).all(same)
    };
    let errors = FINAL_ERRORS.into_iter().filter(agrees);
    let logs = LOG_LINES.into_iter().filter(agrees);
    let mut candidates = errors
        .map(|start| (start, StderrLine::FinalError))
        .chain(logs.map(|start| (start, StderrLine::Log)));
    match candidates.next() {
        None => StderrLine::Other,
        Some((start, kind)) if line.len() >= start.len() => kind,
        Some(_) => StderrLine::Incomplete,
    }
}

/// Returns kubectl's final error. What a login plugin says is passed on at once, even half a
/// line, and kubectl's log only if it was asked for.
pub fn final_error(mut stderr: impl Read, console: &Console, options: &KubectlOptions) -> String {
    let (mut line, mut buffer) = (Vec::new(), [0; 4096]);
    let secrets = options.secrets();
    let mut prompting = None;
    let mut mid_line = false;
    while let Ok(length @ 1..) = stderr.read(&mut buffer) {
        for piece in buffer[..length].split_inclusive(|&byte| byte == b'\n') {
            if line.len() < MAX_KEPT_BYTES {
                line.extend_from_slice(piece);
            }
            let ended = piece.ends_with(b"\n");
            let text = || hide(&String::from_utf8_lossy(&line), &secrets);
            match classify(&line) {
                StderrLine::FinalError => continue,
                StderrLine::Log if ended && options.value("v").is_some() => {
                    console.pass_on(format!("{}\n", printable(text().trim_end())).as_bytes());
                }
                StderrLine::Log if ended => {}
                StderrLine::Log => continue,
                StderrLine::Incomplete if !mid_line => continue,
                StderrLine::Incomplete | StderrLine::Other => {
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
    use crate::source::Verbosity;

    #[test]
    fn a_prompt_is_told_from_kubectl_before_its_line_ends() {
        assert_eq!(classify(b"Enter code: "), StderrLine::Other);
        assert_eq!(classify(b"Err"), StderrLine::Incomplete);
        assert_eq!(classify(b"E1225 08:00"), StderrLine::Log);
        assert_eq!(classify(b"error: no"), StderrLine::FinalError);
    }

    #[test]
    fn the_final_error_is_kept_whole_and_the_log_is_not() {
        let stderr = "E1225 08:00:00 memcache.go:265] retry\nerror: no plugin\n\nInstall it.\n";
        let console = Console::new(Verbosity::Quiet);
        assert_eq!(
            final_error(stderr.as_bytes(), &console, &KubectlOptions::default()),
            "error: no plugin\n\nInstall it.\n"
        );
    }
}
