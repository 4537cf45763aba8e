//! Shortens node names, most of which is the same for every node of a cluster.

use std::collections::HashMap;

use unicode_width::UnicodeWidthStr;

/// How many names have each word at each place.
#[derive(Default)]
pub struct SharedWords<'a>(HashMap<(usize, &'a str), usize>);

fn words(name: &str) -> impl Iterator<Item = (usize, &str)> {
    name.split_inclusive(['-', '.']).enumerate()
}

impl<'a> SharedWords<'a> {
    pub fn of(names: impl Iterator<Item = &'a str>) -> Self {
        let mut counts = HashMap::new();
        names
            .flat_map(words)
            .for_each(|word| *counts.entry(word).or_default() += 1);
        Self(counts)
    }

    /// Leaves out the words that most names share, the last first, until it fits or none is left.
    pub fn shortened(&self, name: &str, width: usize) -> String {
        let counted = words(name).map(|word| (self.0.get(&word).copied().unwrap_or(0), word.0));
        let mut shared = Vec::from_iter(counted.filter(|(names, _)| *names > 1));
        shared.sort_unstable();
        let (mut kept, mut text) = (
            Vec::from_iter(words(name).map(|it| Some(it.1))),
            name.to_owned(),
        );
        while text.width() > width
            && kept.iter().flatten().count() > 1
            && let Some((_, at)) = shared.pop()
        {
            kept[at] = None;
            let runs = kept.chunk_by(|one, next| one.is_some() == next.is_some());
            text = String::from_iter(runs.map(|run| {
                match run[0] {
                    Some(_) => String::from_iter(run.iter().flatten().copied())
                        .trim_end_matches(['-', '.'])
                        .to_owned(),
                    None => "…".to_owned(),
                }
            }));
        }
        text
    }
}
