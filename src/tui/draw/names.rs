//! Shortens node names, most of which is the same for every node of a cluster.

use std::collections::HashMap;

use unicode_width::UnicodeWidthStr;

/// How many names have each word at each place.
#[derive(Default)]
pub struct SharedWords<'a> {
    counts: HashMap<(usize, &'a str), usize>,
    names: usize,
}

fn words(name: &str) -> impl Iterator<Item = (usize, &str)> {
    name.split_inclusive(['-', '.']).enumerate()
}

impl<'a> SharedWords<'a> {
    pub fn of(names: impl ExactSizeIterator<Item = &'a str>) -> Self {
        let (mut counts, all) = (HashMap::new(), names.len());
        names
            .flat_map(words)
            .for_each(|word| *counts.entry(word).or_default() += 1);
        Self { counts, names: all }
    }

    /// Leaves out the words that most names share, the last first, until it fits or none is left.
    pub fn shortened(&self, name: &str, width: usize) -> String {
        let counted =
            words(name).map(|word| (self.counts.get(&word).copied().unwrap_or(0), word.0));
        // The last word tells a pool's nodes apart, unless it is a domain's.
        let last = words(name).count().saturating_sub(1);
        let is_shared = |&(names, at): &(usize, usize)| {
            names
                > if at == last {
                    (self.names / 2).max(1)
                } else {
                    1
                }
        };
        let mut shared = Vec::from_iter(counted.filter(is_shared));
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
