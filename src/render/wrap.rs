//! Breaks text into lines, by its width on a terminal.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Lines that are filled word by word.
pub struct LineFiller {
    done: Vec<String>,
    current: String,
}

impl LineFiller {
    pub fn new() -> Self {
        Self {
            done: Vec::new(),
            current: String::new(),
        }
    }

    /// Adds a word if it fits on the current line, or if that is empty. Else it starts the next.
    pub fn push_whole(&mut self, word: &str, width: usize) {
        if !self.fits(word, width) {
            self.end_line();
        }
        if !self.current.is_empty() {
            self.current.push(' ');
        }
        self.current += word;
    }

    /// Like [`Self::push_whole`], but a word that is wider than a line is broken.
    pub fn push(&mut self, word: &str, width: usize) {
        if word.width() <= width {
            return self.push_whole(word, width);
        }
        self.end_line();
        let mut used = 0;
        for character in word.chars() {
            let own = character.width().unwrap_or(0);
            if used + own > width {
                self.end_line();
                used = 0;
            }
            self.current.push(character);
            used += own;
        }
    }

    /// Adds to the last word, with no space.
    pub fn append(&mut self, text: &str) {
        self.current += text;
    }

    pub fn fits(&self, word: &str, width: usize) -> bool {
        self.current.is_empty() || self.current.width() + word.width() < width
    }

    /// It makes no empty line.
    pub fn end_line(&mut self) {
        if !self.current.is_empty() {
            self.done.push(std::mem::take(&mut self.current));
        }
    }

    /// At least one line.
    pub fn finish(mut self) -> Vec<String> {
        if !self.current.is_empty() || self.done.is_empty() {
            self.done.push(self.current);
        }
        self.done
    }
}

/// Lines of at most `width` columns, broken between words where they can be.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    if text.width() <= width {
        return vec![text.to_owned()];
    }
    let mut lines = LineFiller::new();
    for word in text.split_whitespace() {
        lines.push(word, width);
    }
    lines.finish()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn text_is_broken_by_its_width_on_a_terminal() {
        let lines = wrap("é é 節節 overlong a", 5);
        assert_eq!(lines, ["é é", "節節", "overl", "ong a"]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn wrapped_text_fits_and_loses_nothing(text in "[ a-c節]{0,60}", width in 2..30usize) {
            let lines = wrap(&text, width);
            prop_assert!(lines.iter().all(|line| line.width() <= width));
            prop_assert_eq!(lines.concat().replace(' ', ""), text.replace(' ', ""));
        }
    }
}
