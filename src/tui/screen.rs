//! The loop of the full-screen view.

use std::io;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::content::Content;
use super::draw::{self, Scene};
use super::gather::TuiEvent;
use super::held::Among;
use super::place::Place;
use super::state::{Effect, State};
use super::terminal::Terminal;
use super::watch::Watch;
use crate::error::{Error, Result};
use crate::model::{Action, Message};
use crate::render::Printer;

/// However fast the cluster changes, its reports are made no more often than this.
const REBUILD_PERIOD: Duration = Duration::from_millis(250);
/// Ages on the screen count in seconds.
const TICK: Duration = Duration::from_secs(1);

impl Watch {
    /// Fills the terminal until the reader quits or kres is told to stop.
    pub fn show(mut self, printer: &Printer) -> Result<()> {
        self.run_screen(printer).map_err(|cause| {
            Error::unreadable(format!("cannot use the terminal: {cause}")).hint(Message::offer(
                "to print each change as a table, run:",
                Action::kres(&["--watch"]).pipe(Action::local(&["cat"])),
            ))
        })
    }

    fn run_screen(&mut self, printer: &Printer) -> io::Result<()> {
        let mut terminal = Terminal::open(self.gatherer.sender())?;
        let has_colour = printer.has_colour();
        let mut state = State::new(&self.options);
        let (mut content, mut is_outdated) = (Content::default(), true);
        loop {
            self.gatherer.poll(&self.mirror, state.level.place.pods());
            if std::mem::take(&mut is_outdated) {
                self.mirror.pods.settle();
                content = Content::new(&self.mirror, &state);
                state.level.follow(&content.rows);
            }
            let scene = Scene {
                mirror: &self.mirror,
                content: &content,
                now: Timestamp::now(),
                has_colour,
                prefix: &printer.prefix,
            };
            terminal.draw(|frame| draw::frame(frame, &scene, &mut state))?;

            let effect = match self.wait_for_input(&mut is_outdated) {
                Some(TuiEvent::Key(key)) => state.press(key, &content.rows),
                Some(TuiEvent::Stop) => Effect::Quit,
                // That list has ages.
                None if state.level.place == Place::Pods(Among::Pending) => Effect::Rebuild,
                _ => Effect::Draw,
            };

            match effect {
                Effect::Draw => {}
                Effect::Rebuild => is_outdated = true,
                Effect::Explain(ask) => {
                    is_outdated = true;
                    self.mirror.await_answer(ask.clone());
                    self.gatherer.explain(ask);
                }
                Effect::Repaint => terminal.clear()?,
                Effect::Suspend => terminal.suspend()?,
                Effect::Quit => return Ok(()),
            }
        }
    }

    /// Applies updates until there is input, or it is time for the next frame.
    fn wait_for_input(&mut self, is_outdated: &mut bool) -> Option<TuiEvent> {
        let drawn = Instant::now();
        loop {
            let period = if *is_outdated { REBUILD_PERIOD } else { TICK };
            match self.gatherer.next(period.checked_sub(drawn.elapsed())?)? {
                TuiEvent::Update(update) => *is_outdated |= self.mirror.apply(update),
                input => return Some(input),
            }
        }
    }
}
