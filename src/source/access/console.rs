//! What a live read says on stderr: `-v` lines, and progress on a terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use super::lock::lock;
use crate::model::Kind;
use crate::model::text::{join_and, printable};

const PROGRESS_DELAY: Duration = Duration::from_millis(500);
const REDRAW: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    /// Not even progress.
    Quiet,
    Normal,
    /// The kubectl command for each read.
    Commands,
    /// Also each request, with its time and size.
    Requests,
}

pub struct Console {
    verbosity: Verbosity,
    received: AtomicU64,
    progress: Mutex<ProgressLine>,
}

#[derive(Default)]
struct ProgressLine {
    reads: Vec<(Kind, Instant)>,
    /// Another program may be waiting at a prompt, which a redraw would erase.
    prompts: usize,
    line: Option<ProgressBar>,
    closed: bool,
}

/// Ends a read or a prompt on the progress line when dropped.
#[must_use]
pub struct ProgressGuard<'a> {
    console: &'a Console,
    read: Option<(Kind, Instant)>,
}

impl Console {
    pub fn new(verbosity: Verbosity) -> Arc<Self> {
        let console = Arc::new(Self {
            verbosity,
            received: AtomicU64::new(0),
            progress: Mutex::default(),
        });
        if verbosity > Verbosity::Quiet && io::stderr().is_terminal() {
            let console = Arc::downgrade(&console);
            thread::spawn(move || keep_drawing(&console));
        }
        console
    }

    /// A line for `-v`.
    pub fn explain(&self, line: &str) {
        if self.verbosity >= Verbosity::Commands {
            self.pass_on(format!("{}\n", printable(line)).as_bytes());
        }
    }

    /// A line for `-vv`.
    pub fn trace(&self, request: &str, outcome: &str, bytes: u64, started: Instant) {
        if self.verbosity >= Verbosity::Requests {
            let (size, millis) = (HumanBytes(bytes), started.elapsed().as_millis());
            self.explain(&format!(
                "kres: {request}: {outcome}, {size} in {millis} ms"
            ));
        }
    }

    pub fn pass_on(&self, bytes: &[u8]) {
        let mut progress = lock(&self.progress);
        progress.clear();
        if !progress.closed {
            // A closed stderr is no reason to fail a read.
            let _ = io::stderr().write_all(bytes);
        }
    }

    pub fn count(&self, bytes: usize) {
        self.received.fetch_add(bytes as u64, Ordering::Relaxed);
    }

    pub fn reading(&self, kind: Kind) -> ProgressGuard<'_> {
        let read = (kind, Instant::now());
        let mut progress = lock(&self.progress);
        if progress.reads.is_empty() {
            self.received.store(0, Ordering::Relaxed);
        }
        progress.reads.push(read);
        ProgressGuard {
            console: self,
            read: Some(read),
        }
    }

    /// Leaves the terminal to another program.
    pub fn prompting(&self) -> ProgressGuard<'_> {
        let mut progress = lock(&self.progress);
        progress.prompts += 1;
        progress.clear();
        ProgressGuard {
            console: self,
            read: None,
        }
    }

    pub fn close(&self) {
        let mut progress = lock(&self.progress);
        progress.closed = true;
        progress.clear();
    }
}

fn keep_drawing(console: &Weak<Console>) {
    while let Some(console) = console.upgrade() {
        lock(&console.progress).draw(console.received.load(Ordering::Relaxed));
        drop(console);
        thread::sleep(REDRAW);
    }
}

impl ProgressLine {
    fn draw(&mut self, received: u64) {
        let Some(waited) = self.reads.first().map(|(_, started)| started.elapsed()) else {
            return;
        };
        if self.closed || self.prompts > 0 || waited < PROGRESS_DELAY {
            return;
        }
        let mut kinds: Vec<&str> = self.reads.iter().map(|(kind, _)| kind.plural()).collect();
        kinds.sort_unstable();
        kinds.dedup();
        let line = self.line.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{wide_msg}");
            ProgressBar::new_spinner().with_style(style.expect("the template is valid"))
        });
        line.set_message(format!(
            "kres: reading {}, {} in {} s",
            join_and(&kinds),
            HumanBytes(received),
            waited.as_secs()
        ));
    }

    fn clear(&mut self) {
        if let Some(line) = self.line.take() {
            line.finish_and_clear();
        }
    }
}

impl Drop for ProgressGuard<'_> {
    fn drop(&mut self) {
        let mut progress = lock(&self.console.progress);
        let own = progress.reads.iter().position(|&it| Some(it) == self.read);
        match own {
            Some(index) => drop(progress.reads.remove(index)),
            None => progress.prompts -= 1,
        }
        progress.clear();
    }
}
