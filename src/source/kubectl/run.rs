//! Runs one kubectl command, and hands over what it prints as it comes.

use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::process::{ChildStdout, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use super::command::Arguments;
use super::error::KubectlError;
use super::program::KubectlProgram;
use super::stderr::final_error;
use crate::error::{Error, Result};
use crate::source::access::children::{Child, ChildSet};
use crate::source::access::{Console, KubectlOptions, lock};
use crate::source::transport::FailureReason;

/// How long stderr may stay open after kubectl has ended, held by something that it started.
const STDERR_GRACE: Duration = Duration::from_millis(500);

/// When to kill a kubectl that prints nothing. Its own `--request-timeout` would do, but that
/// option makes it forget the account of the pod that it runs in.
#[derive(Clone, Copy)]
pub enum SilenceLimit {
    None,
    /// Applies unless kubectl may be waiting for the user to log in.
    Silence(Duration),
    /// A watch never gets the terminal, whose keys are the live view's.
    Watch(Duration),
}

pub struct Runner {
    pub program: KubectlProgram,
    pub options: Arc<KubectlOptions>,
    pub console: Arc<Console>,
    pub children: Arc<ChildSet>,
    /// True until one command has had an answer. Until then commands take turns, so that a login
    /// asks its questions once.
    pub may_prompt: Mutex<bool>,
    /// The `--context` option that, once set, is added to every command.
    pub pinned_context: OnceLock<String>,
}

impl Runner {
    /// The command as a shell would take it, and with its secrets hidden.
    pub fn shown(&self, arguments: &Arguments) -> String {
        self.pinned(arguments).shown(&self.program, &self.options)
    }

    /// Success counts only if kubectl agrees: it prints a list even when it has failed.
    pub fn run(
        &self,
        arguments: &Arguments,
        limit: SilenceLimit,
        read: &mut dyn FnMut(&mut dyn BufRead) -> Result<()>,
    ) -> Result<(), KubectlError> {
        let has_terminal = io::stdin().is_terminal() && !matches!(limit, SilenceLimit::Watch(_));
        let turn = has_terminal.then(|| lock(&self.may_prompt));
        let turn = turn.filter(|may_prompt| **may_prompt);
        let silence = match limit {
            SilenceLimit::Silence(silence) | SilenceLimit::Watch(silence) if turn.is_none() => {
                Some(silence)
            }
            _ => None,
        };
        let started = Instant::now();
        let mut command = self.pinned(arguments).command(&self.program, &self.options);
        if !has_terminal {
            command.stdin(Stdio::null());
        }
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let not_run = |error| self.program.not_run(&error);
        let mut child = self.children.spawn(&mut command).map_err(not_run)?;
        let said = self.listen(child.stderr.take().expect("stderr is piped"));
        let (pulse, pulses) = mpsc::sync_channel(1);
        let mut output = BufReader::new(CountedStdout {
            stdout: child.stdout.take().expect("stdout is piped"),
            console: &self.console,
            pulse: Some(pulse),
            bytes: 0,
            ended: false,
        });
        let (outcome, killed_after) = thread::scope(|scope| {
            let child = &child;
            let watchdog =
                silence.map(|silence| scope.spawn(move || watchdog(child, &pulses, silence)));
            if let Some(mut may_prompt) = turn {
                let answered = output.fill_buf().is_ok_and(|start| !start.is_empty());
                *may_prompt = !answered || arguments.is_local();
            }
            let outcome = read(&mut output);
            output.get_mut().pulse = None;
            (outcome, watchdog.and_then(|watchdog| watchdog.join().ok()?))
        });
        let (name, CountedStdout { bytes, ended, .. }) = (self.program.name(), output.into_inner());
        if let Some(seconds) = killed_after.map(|silence| silence.as_secs()) {
            let message = format!("{name} timed out: it printed nothing for {seconds} s");
            let error = Error::unreadable(message);
            return Err(KubectlError::new(FailureReason::Silent, error));
        }
        if ended {
            let status = child.wait().map_err(not_run)?;
            let said = said.recv_timeout(STDERR_GRACE).unwrap_or_default();
            let (command, exit) = (self.shown(arguments), status.to_string());
            self.console.trace(&command, &exit, bytes, started);
            if !status.success() {
                let secrets = self.options.secrets();
                return Err(KubectlError::of_failure(&name, status, &said, &secrets));
            }
        }
        Ok(outcome?)
    }

    fn pinned(&self, arguments: &Arguments) -> Arguments {
        arguments.followed_by(self.pinned_context.get())
    }

    fn listen(&self, stderr: impl Read + Send + 'static) -> Receiver<String> {
        let (sender, said) = mpsc::channel();
        let (console, options) = (self.console.clone(), self.options.clone());
        thread::spawn(move || sender.send(final_error(stderr, &console, &options)));
        said
    }
}

/// Returns the silence for which it killed the child, or `None` once the output has been read.
fn watchdog(child: &Child, pulses: &Receiver<()>, silence: Duration) -> Option<Duration> {
    loop {
        match pulses.recv_timeout(silence) {
            Ok(()) => {}
            Err(RecvTimeoutError::Disconnected) => return None,
            Err(RecvTimeoutError::Timeout) => {
                child.kill();
                return Some(silence);
            }
        }
    }
}

struct CountedStdout<'a> {
    stdout: ChildStdout,
    console: &'a Console,
    /// Tells the watchdog that output has arrived.
    pulse: Option<SyncSender<()>>,
    bytes: u64,
    ended: bool,
}

impl Read for CountedStdout<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stdout.read(buffer)?;
        if let Some(pulse) = &self.pulse {
            // A full channel already holds a pulse, which is enough.
            let _ = pulse.try_send(());
        }
        self.console.count(length);
        self.bytes += length as u64;
        self.ended = length == 0;
        Ok(length)
    }
}
