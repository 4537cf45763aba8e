//! Helps with a name that matches nothing.

use crate::model::text::join_and;

const MAX_LISTED: usize = 10;
pub const MAX_SUGGESTED: usize = 3;

/// The names most like `wanted`. One that contains it comes first: people type short host names.
pub fn closest<'a>(wanted: &str, names: &[&'a str]) -> Vec<&'a str> {
    let mut ranked = names.to_vec();
    ranked.sort_by_cached_key(|name| {
        (
            !name.contains(wanted),
            strsim::damerau_levenshtein(wanted, name),
        )
    });
    ranked.truncate(MAX_SUGGESTED);
    ranked
}

/// Whether `wanted` could be a part of this name, a mistyping of it, or the name of a sibling.
pub fn is_like(wanted: &str, name: &str) -> bool {
    let [one, other] = [wanted, name].map(|it| it.split('-').next().unwrap_or(it));
    name.contains(wanted) || 2 * strsim::damerau_levenshtein(one, other) <= one.len()
}

pub fn no_such_node(wanted: &str, nodes: &[&str]) -> String {
    let help = match nodes {
        [] => "There are no nodes".to_owned(),
        [only] => format!("The only node is {only}"),
        _ if nodes.len() <= MAX_LISTED => format!("Nodes are {}", join_and(nodes)),
        _ => format!(
            "The closest of {} nodes are {}",
            nodes.len(),
            join_and(&closest(wanted, nodes))
        ),
    };
    format!("no node {wanted}. {help}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_ten_nodes_only_the_closest_are_named() {
        let names: Vec<String> = (10..20)
            .map(|n| format!("node-{n}"))
            .chain(["db-7.eu.internal".into()])
            .collect();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        assert!(no_such_node("x", &names[..10]).ends_with("node-18 and node-19"));
        assert_eq!(
            no_such_node("ndoe-14", &names),
            "no node ndoe-14. The closest of 11 nodes are node-14, node-10 and node-11"
        );
        assert_eq!(closest("db-7", &names)[0], "db-7.eu.internal");
    }
}
