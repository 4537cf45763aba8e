//! What the process does when it is told to stop.

use std::sync::Mutex;

use super::lock::lock;

static ON_STOP: Mutex<Option<Box<dyn FnOnce() + Send>>> = Mutex::new(None);
static CLEANUPS: Mutex<Vec<fn()>> = Mutex::new(Vec::new());

/// Lets a long command finish its work on SIGINT or SIGTERM. A later signal ends kres at once.
pub fn on_stop(finish: impl FnOnce() + Send + 'static) {
    *lock(&ON_STOP) = Some(Box::new(finish));
    platform::listen();
}

/// Treats SIGHUP and SIGQUIT like SIGTERM. It is opt-in, because it would undo `nohup`.
pub fn stop_on_hangup() -> std::io::Result<()> {
    platform::listen_for_hangup()
}

/// Runs when a signal is about to end the process, which runs no destructor.
pub fn before_dying(step: fn()) {
    lock(&CLEANUPS).push(step);
    platform::listen();
}

#[cfg(unix)]
mod platform {
    use std::sync::OnceLock;
    use std::time::{Duration, Instant};
    use std::{io, thread};

    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    use signal_hook::iterator::{Handle, Signals};
    use signal_hook::low_level::emulate_default_handler;

    use super::{CLEANUPS, ON_STOP, lock};

    /// `timeout` signals its child and then the child's group, which is one request to stop.
    const DUPLICATE_WINDOW: Duration = Duration::from_millis(200);
    /// A step may be stuck behind a terminal that takes no more output.
    const CLEANUP_TIMEOUT: Duration = Duration::from_secs(2);

    pub fn listen() -> Option<&'static Handle> {
        static LISTENER: OnceLock<Option<Handle>> = OnceLock::new();
        let start = || {
            let signals = Signals::new([SIGINT, SIGTERM]).ok()?;
            let handle = signals.handle();
            thread::spawn(move || handle_signals(signals));
            Some(handle)
        };
        LISTENER.get_or_init(start).as_ref()
    }

    pub fn listen_for_hangup() -> io::Result<()> {
        let listener = listen().ok_or_else(|| io::Error::other("signals cannot be caught"))?;
        listener.add_signal(SIGHUP)?;
        listener.add_signal(SIGQUIT)
    }

    fn handle_signals(mut signals: Signals) {
        let mut asked = None::<Instant>;
        for signal in signals.forever() {
            let finish = lock(&ON_STOP).take();
            if let Some(finish) = finish {
                asked = Some(Instant::now());
                thread::spawn(finish);
            } else if asked.is_none_or(|asked| asked.elapsed() > DUPLICATE_WINDOW) {
                clean_up();
                let _ = emulate_default_handler(signal);
            }
        }
    }

    fn clean_up() {
        let started = Instant::now();
        let steps: Vec<_> = lock(&CLEANUPS).drain(..).map(thread::spawn).collect();
        while started.elapsed() < CLEANUP_TIMEOUT && !steps.iter().all(|step| step.is_finished()) {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

#[cfg(not(unix))]
mod platform {
    pub fn listen() {}

    pub fn listen_for_hangup() -> std::io::Result<()> {
        Ok(())
    }
}
