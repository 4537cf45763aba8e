//! A sentence for the reader, in which commands are still [`Action`]s.

use super::action::Action;

/// It has no `Display`, because only `render/` knows the options that its commands need.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Text(String),
    /// Where a screen starts a new line. Anywhere else it is a space.
    Break,
    /// A command, and a word such as `see` that stays on its line.
    Command(Option<&'static str>, Action),
}

impl Message {
    /// `text`, a space and a command.
    pub fn offer(text: impl Into<String>, action: Action) -> Self {
        Self::from(text.into() + " ").command(action)
    }

    pub fn text(self, text: impl Into<String>) -> Self {
        self.with(Part::Text(text.into()))
    }

    pub fn command(self, action: Action) -> Self {
        self.with(Part::Command(None, action))
    }

    /// Adds a clause that has a line of its own.
    pub fn then(self, clause: impl Into<String>) -> Self {
        self.with(Part::Break).text(clause)
    }

    /// Ends the sentence with the command that explains it.
    pub fn see(self, action: Action) -> Self {
        self.text(", ").with(Part::Command(Some("see"), action))
    }

    /// For a screen on which lines are scarce.
    pub fn without_breaks(&self) -> Self {
        let space = |part: &Part| match part {
            Part::Break => Part::Text(" ".to_owned()),
            other => other.clone(),
        };
        Self(self.0.iter().map(space).collect())
    }

    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    /// The command that it ends on.
    pub fn action(&self) -> Option<&Action> {
        self.0.iter().rev().find_map(|part| match part {
            Part::Command(_, action) => Some(action),
            _ => None,
        })
    }

    fn with(mut self, part: Part) -> Self {
        self.0.push(part);
        self
    }
}

impl<Text: Into<String>> From<Text> for Message {
    fn from(text: Text) -> Self {
        Self::default().text(text)
    }
}

impl From<Action> for Message {
    fn from(action: Action) -> Self {
        Self::default().command(action)
    }
}
