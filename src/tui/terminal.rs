//! Takes the terminal, and gives it back however kres ends.

use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;
use std::sync::mpsc::SyncSender;
use std::{mem, panic, process, thread};

use ratatui::Frame;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, KeyEventKind};
use ratatui::crossterm::terminal::{self, ClearType};
use ratatui::crossterm::{cursor, execute, style};

use super::gather::TuiEvent;
use crate::source::{before_dying, on_stop, stop_children, stop_on_hangup};

const PANIC_STATUS: i32 = 101;
/// Holds a whole frame, so that the terminal never shows half of one.
const BUFFER_BYTES: usize = 1 << 16;

type Screen = ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>;

pub struct Terminal {
    /// Its own `drop` panics when the terminal has hung up.
    canvas: ManuallyDrop<Screen>,
}

impl Terminal {
    /// Keys, new sizes and the signals that end kres go to `events` from here on.
    pub fn open(events: SyncSender<TuiEvent>) -> io::Result<Self> {
        restore_on_panic();
        let stop = events.clone();
        on_stop(move || drop(stop.send(TuiEvent::Stop)));
        before_dying(restore_for_good);
        stop_on_hangup()?;
        // Whether there is colour has been decided, with `--color` as well as `NO_COLOR`.
        style::force_color_output(true);
        let terminal = Self {
            canvas: ManuallyDrop::new(canvas()?),
        };
        take()?;
        thread::spawn(move || forward_input(&events));
        Ok(terminal)
    }

    pub fn draw(&mut self, paint: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.canvas.draw(paint).map(drop)
    }

    /// Forgets what is on the screen, which another program may have written over.
    pub fn clear(&mut self) -> io::Result<()> {
        *self.canvas = canvas()?;
        execute!(io::stdout(), terminal::Clear(ClearType::All))
    }

    /// Returns once the shell has brought kres back.
    pub fn suspend(&mut self) -> io::Result<()> {
        restore();
        platform::suspend()?;
        take()?;
        self.clear()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

fn canvas() -> io::Result<Screen> {
    let output = BufWriter::with_capacity(BUFFER_BYTES, io::stdout());
    Screen::new(CrosstermBackend::new(output))
}

fn take() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    let clear = terminal::Clear(ClearType::All);
    execute!(io::stdout(), terminal::EnterAlternateScreen, clear)
}

/// These fail only when the terminal has gone.
fn restore() {
    let _ = terminal::disable_raw_mode();
    let _ = execute!(io::stdout(), terminal::LeaveAlternateScreen, cursor::Show);
}

/// Keeps stdout locked, so that no frame is drawn over the shell or over a last message.
fn restore_for_good() {
    let _ = terminal::disable_raw_mode();
    mem::forget(io::stdout().lock());
    restore();
}

/// A panic on any thread ends kres: a view that had lost a watch would look live.
fn restore_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        restore_for_good();
        report(panic);
        stop_children();
        process::exit(PANIC_STATUS);
    }));
}

fn forward_input(events: &SyncSender<TuiEvent>) {
    loop {
        let event = match event::read() {
            Ok(event::Event::Key(key)) if key.kind != KeyEventKind::Release => TuiEvent::Key(key),
            Ok(event::Event::Resize(..)) => TuiEvent::Resized,
            Ok(_) => continue,
            Err(_) => TuiEvent::Stop,
        };
        if events.send(event).is_err() {
            return;
        }
    }
}

#[cfg(unix)]
mod platform {
    use std::io;

    use rustix::process::{Signal, kill_current_process_group};

    /// The whole job, as Ctrl-Z does: the shell may be waiting for a kubectl that started kres.
    pub fn suspend() -> io::Result<()> {
        Ok(kill_current_process_group(Signal::TSTP)?)
    }
}

#[cfg(not(unix))]
mod platform {
    use std::io;

    pub fn suspend() -> io::Result<()> {
        Ok(())
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Read;

    use pty_process::blocking::{Command, open};

    use super::*;

    const IN_PTY: &str = "KRES_TEST_IN_PTY";

    /// Runs itself again, on a terminal of its own.
    #[test]
    fn a_panic_on_any_thread_restores_the_terminal_before_it_is_reported() {
        if std::env::var_os(IN_PTY).is_some() {
            let (sender, _events) = std::sync::mpsc::sync_channel(1);
            let _terminal = Terminal::open(sender).unwrap();
            thread::spawn(|| panic!("on purpose")).join().unwrap();
        }
        let (mut pty, pts) = open().unwrap();
        pty.resize(pty_process::Size::new(24, 80)).unwrap();
        let command = Command::new(std::env::current_exe().unwrap())
            .args(["--nocapture", "a_panic_on_any_thread_restores"])
            .env(IN_PTY, "1");
        let mut child = command.spawn(pts).unwrap();
        let mut output = Vec::new();
        // Linux reports the end of a terminal's output as an error.
        let _ = pty.read_to_end(&mut output);
        assert_eq!(child.wait().unwrap().code(), Some(PANIC_STATUS));
        let output = String::from_utf8_lossy(&output);
        let (_, after) = output.split_once("\x1b[?1049l").expect(&output);
        // A terminal in raw mode would add no carriage return.
        assert!(after.contains("on purpose\r\n"), "{output:?}");
    }
}
