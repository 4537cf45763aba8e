//! Keeps credentials out of what kres prints.

use crate::model::text::printable;

pub const HIDDEN: &str = "REDACTED";
const MAX_QUOTED_CHARACTERS: usize = 400;
/// Hiding anything shorter would garble ordinary words, and protect nothing.
const MIN_SECRET_BYTES: usize = 4;

/// Hides these secrets, and the user and password of any URL.
pub fn hide(text: &str, secrets: &[impl AsRef<str>]) -> String {
    let text = secrets
        .iter()
        .map(AsRef::as_ref)
        .filter(|secret| secret.len() >= MIN_SECRET_BYTES)
        .fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN));
    text.split_inclusive(char::is_whitespace)
        .map(hide_login)
        .collect()
}

/// Hides the user and password in one URL.
pub fn hide_login(url: &str) -> String {
    if let Some((scheme, rest)) = url.split_once("://")
        && let Some((_, host)) = rest.rsplit_once('@')
    {
        return format!("{scheme}://{HIDDEN}@{host}");
    }
    url.to_owned()
}

/// Whether the value of an option of this name must not be shown.
pub fn names_a_secret(option: &str) -> bool {
    ["token", "password", "secret"]
        .iter()
        .any(|word| option.contains(word))
}

/// Splits a server's address into its scheme, which may be empty, its login, and the rest.
pub fn split_login(server: &str) -> Option<(&str, &str, &str)> {
    let (scheme, rest) = server.split_at(server.find("://").map_or(0, |at| at + "://".len()));
    let (login, host) = rest.rsplit_once('@')?;
    Some((scheme, login, host))
}

/// What a server or a program said, as one short line that is safe to print.
pub fn quote(text: &str, secrets: &[impl AsRef<str>]) -> String {
    let hidden = hide(text, secrets);
    let line = hidden.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(MAX_QUOTED_CHARACTERS) {
        Some((end, _)) => format!("{}...", printable(&line[..end])),
        None => printable(&line).into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_hold_no_secret_and_no_escape() {
        assert_eq!(
            quote(
                "bad s3cret\nvia http://me:p@ss@proxy:1 \u{1b}[2J",
                &["s3cret"]
            ),
            r"bad REDACTED via http://REDACTED@proxy:1 \u{1b}[2J"
        );
        assert_eq!(quote(&"é".repeat(900), &[""]).chars().count(), 403);
    }
}
