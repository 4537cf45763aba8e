//! What nodes cost. kres knows no prices and no currency: both are the user's.

use std::collections::HashMap;
use std::fmt;

use serde::Serialize;

use super::Node;

pub const HOURS_IN_A_MONTH: f64 = 730.0;

/// An amount for a month.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Money(pub f64);

/// Hourly prices.
#[derive(Clone, Debug)]
pub enum Prices {
    /// The keys are in lower case.
    ByInstanceType(HashMap<String, f64>),
    ByNode(HashMap<String, f64>),
}

/// A sum of which some parts may have no price.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Worth {
    /// Null unless every part is known.
    pub monthly: Option<Money>,
    /// The sum of the parts that are known, if any is.
    pub at_least: Option<Money>,
    /// The nodes, or pods, that have no price.
    pub unpriced: usize,
}

impl Prices {
    pub fn of(&self, node: &Node) -> Option<Money> {
        let hourly = match self {
            Self::ByInstanceType(all) => all.get(&node.instance_type()?.to_lowercase()),
            Self::ByNode(all) => all.get(node.name()),
        };
        Some(Money(hourly? * HOURS_IN_A_MONTH))
    }
}

impl FromIterator<Option<Money>> for Worth {
    fn from_iter<I: IntoIterator<Item = Option<Money>>>(parts: I) -> Self {
        let (mut sum, mut priced, mut unpriced) = (0.0, 0, 0);
        for part in parts {
            match part {
                Some(Money(part)) => (sum, priced) = (sum + part, priced + 1),
                None => unpriced += 1,
            }
        }
        Self {
            monthly: (unpriced == 0).then_some(Money(sum)),
            at_least: (priced > 0 || unpriced == 0).then_some(Money(sum)),
            unpriced,
        }
    }
}

impl Serialize for Money {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64((self.0 * 100.0).round() / 100.0)
    }
}

impl fmt::Display for Money {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:.2}", self.0)
    }
}
