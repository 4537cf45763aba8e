//! Label selectors, in the syntax of `kubectl -l`. Follows apimachinery's `pkg/labels/selector.go`.

use std::str::FromStr;

use super::Labels;

/// Every requirement must hold, so the empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(pub Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    pub key: String,
    pub test: LabelTest,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum LabelTest {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    DoesNotExist,
    GreaterThan(i64),
    LessThan(i64),
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        let value = |key| labels.get(key).map(String::as_str);
        self.0.iter().all(|it| it.test.passes(value(&it.key)))
    }
}

impl LabelTest {
    pub fn passes(&self, value: Option<&str>) -> bool {
        let is_among = |values: &[String]| values.iter().any(|it| Some(it.as_str()) == value);
        let number = || value.and_then(|text| text.parse::<i64>().ok());
        match self {
            Self::In(values) => is_among(values),
            Self::NotIn(values) => !is_among(values),
            Self::Exists => value.is_some(),
            Self::DoesNotExist => value.is_none(),
            Self::GreaterThan(bound) => number().is_some_and(|number| number > *bound),
            Self::LessThan(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a requirement such as key=value, key!=value, key, !key or key in (a,b)")]
pub struct InvalidSelector(String);

impl FromStr for Selector {
    type Err = InvalidSelector;

    fn from_str(text: &str) -> Result<Self, InvalidSelector> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let ends_requirement = |character| {
            in_set = (in_set || character == '(') && character != ')';
            character == ',' && !in_set
        };
        text.split(ends_requirement)
            .map(|part| requirement(part.trim()).ok_or_else(|| InvalidSelector(part.to_owned())))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

fn requirement(text: &str) -> Option<Requirement> {
    let (key, test) = match text.strip_prefix('!') {
        Some(key) => (key.trim_start(), LabelTest::DoesNotExist),
        None => {
            let end = text.find(|c: char| c.is_whitespace() || "=!<>".contains(c));
            let (key, rest) = text.split_at(end.unwrap_or(text.len()));
            (key, label_test(rest.trim_start())?)
        }
    };
    let is_key = (key.splitn(2, '/')).all(|part| !part.is_empty() && is_label_text(part));
    let key = key.to_owned();
    is_key.then_some(Requirement { key, test })
}

fn label_test(text: &str) -> Option<LabelTest> {
    let value = |text: &str| Some(text.trim().to_owned()).filter(|value| is_label_text(value));
    let set = |text: &str| {
        let list = text.trim_start().strip_prefix('(')?.strip_suffix(')')?;
        list.split(',').map(value).collect::<Option<_>>()
    };
    Some(if text.is_empty() {
        LabelTest::Exists
    } else if let Some(rest) = text.strip_prefix("==").or_else(|| text.strip_prefix('=')) {
        LabelTest::In(vec![value(rest)?])
    } else if let Some(rest) = text.strip_prefix("!=") {
        LabelTest::NotIn(vec![value(rest)?])
    } else if let Some(rest) = text.strip_prefix('>') {
        LabelTest::GreaterThan(rest.trim().parse().ok()?)
    } else if let Some(rest) = text.strip_prefix('<') {
        LabelTest::LessThan(rest.trim().parse().ok()?)
    } else if let Some(rest) = text.strip_prefix("notin") {
        LabelTest::NotIn(set(rest)?)
    } else {
        LabelTest::In(set(text.strip_prefix("in")?)?)
    })
}

fn is_label_text(text: &str) -> bool {
    text.chars()
        .all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator_matches_as_in_kubernetes() {
        let labels = [("zone", "a"), ("example.com/cores", "8"), ("role", "")];
        let labels = labels.map(|(key, value)| (key.into(), value.into())).into();
        for (text, expected) in [
            ("", true),
            ("zone=a", true),
            ("zone == a", true),
            ("zone!=a", false),
            ("missing!=a", true),
            ("role=", true),
            ("missing=", false),
            ("role, !missing", true),
            ("!role", false),
            ("zone in (b, a),role", true),
            ("zone in(b)", false),
            ("zone notin (b,c)", true),
            ("missing notin (a)", true),
            ("example.com/cores>7,example.com/cores<9", true),
            ("example.com/cores>8", false),
            ("zone>1", false),
        ] {
            let selector: Selector = text.parse().unwrap();
            assert_eq!(selector.matches(&labels), expected, "{text}");
        }
    }

    #[test]
    fn malformed_selectors_are_refused() {
        for text in [
            "=a", "a=b,", "a in b", "a in (b", "a b", "!a=b", "a>b", "a=b=c", "a/b/c", "a=*",
        ] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
