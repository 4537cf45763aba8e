//! Amounts and spans of time as people read them.

use std::cmp::Ordering;

use jiff::SignedDuration;

use super::resources::ResourceEntry;
use super::text::join_and;
use super::{Amount, Quantity, ResourceName, Resources};

const KI: Amount = 1 << 10;
const MI: Amount = 1 << 20;
const GI: Amount = 1 << 30;

#[derive(Clone, Copy)]
enum Rounding {
    HalfUp,
    Down,
    Up,
}

impl Rounding {
    fn divide(self, dividend: Amount, divisor: Amount) -> Amount {
        match self {
            Self::HalfUp => (2 * dividend + divisor) / (2 * divisor),
            Self::Down => dividend / divisor,
            Self::Up => (dividend + divisor - 1) / divisor,
        }
    }
}

/// What an [`Amount`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Millicores,
    Bytes,
    Items,
}

impl Unit {
    pub fn of(resource: &ResourceName) -> Self {
        match resource {
            ResourceName::Cpu => Self::Millicores,
            _ if resource.is_bytes() => Self::Bytes,
            _ => Self::Items,
        }
    }

    /// Rounds up, as the scheduler does.
    pub fn count(self, quantity: Quantity) -> Amount {
        match self {
            Self::Millicores => quantity.millis(),
            _ => quantity.units(),
        }
    }

    pub fn quantity(self, amount: Amount) -> Quantity {
        Quantity::from_millis(match self {
            Self::Millicores => amount,
            _ => amount * 1000,
        })
    }

    /// `450m`, `1.8`, `170Mi`, `3.0Gi`.
    pub fn amount(self, amount: Amount) -> String {
        self.spell(amount, Rounding::HalfUp)
    }

    /// Room that is left. It rounds down, so that a pod of the printed size does fit.
    pub fn room(self, amount: Amount) -> String {
        self.spell(amount.max(0), Rounding::Down)
    }

    /// A shortage. It rounds up, so that freeing the printed amount is enough.
    pub fn need(self, amount: Amount) -> String {
        self.spell(amount, Rounding::Up)
    }

    /// To the millicore or mebibyte, for a request in a sentence that compares it with room.
    pub fn precise(self, amount: Amount) -> String {
        match self {
            Self::Millicores if amount % 100 != 0 => format!("{amount}m"),
            // A whole number of tenths, which was rounded up to a byte.
            Self::Bytes if amount >= GI && amount * 10 % GI < 10 => self.amount(amount),
            Self::Bytes if amount >= GI => format!("{}Mi", Rounding::Up.divide(amount, MI)),
            _ => self.need(amount),
        }
    }

    /// A size to ask for. It is [`Self::precise`] and rounds down, so it passes a minimum as well
    /// as a maximum.
    pub fn at_most(self, amount: Amount) -> String {
        match self {
            Self::Bytes if amount >= MI => self.precise(amount / MI * MI),
            Self::Bytes => self.room(amount),
            _ => self.precise(amount),
        }
    }

    fn spell(self, amount: Amount, rounding: Rounding) -> String {
        let whole = |unit: Amount| rounding.divide(amount, unit);
        let with_decimal = |unit: Amount, suffix: &str| {
            let tenths = rounding.divide(amount * 10, unit);
            format!("{}.{}{suffix}", tenths / 10, tenths % 10)
        };
        match (self, amount) {
            (Self::Millicores, ..1000) => format!("{amount}m"),
            (Self::Millicores, _) => with_decimal(1000, ""),
            (Self::Items, _) => amount.to_string(),
            (Self::Bytes, 1..KI) => format!("{amount}B"),
            (Self::Bytes, KI..MI) => format!("{}Ki", whole(KI)),
            (Self::Bytes, _) if whole(MI) < 1024 => format!("{}Mi", whole(MI)),
            (Self::Bytes, _) => with_decimal(GI, "Gi"),
        }
    }
}

pub fn amount(resource: &ResourceName, amount: Amount) -> String {
    Unit::of(resource).amount(amount)
}

pub fn room(resource: &ResourceName, amount: Amount) -> String {
    Unit::of(resource).room(amount)
}

pub fn need(resource: &ResourceName, amount: Amount) -> String {
    Unit::of(resource).need(amount)
}

pub fn precise(resource: &ResourceName, amount: Amount) -> String {
    Unit::of(resource).precise(amount)
}

pub fn at_most(resource: &ResourceName, amount: Amount) -> String {
    Unit::of(resource).at_most(amount)
}

/// `500m cpu and 1.0Gi memory`, with each figure wire by one of the functions above.
pub fn sizes(sizes: &Resources, spell: fn(&ResourceName, Amount) -> String) -> String {
    let each = |it: &ResourceEntry<Amount>| format!("{} {}", spell(&it.name, it.value), it.name);
    match &sizes.iter().map(each).collect::<Vec<_>>()[..] {
        [] => "nothing".to_owned(),
        figures => join_and(figures),
    }
}

/// One amount as a part of another, kept exact so that thresholds do not depend on rounding.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    part: Amount,
    whole: Amount,
}

impl Share {
    /// `None` when there is no whole to take a share of.
    pub fn new(part: Amount, whole: Amount) -> Option<Self> {
        (whole > 0).then_some(Self { part, whole })
    }

    pub fn reaches(self, percent: Amount) -> bool {
        self.part * 100 >= self.whole * percent
    }

    pub fn percent(self) -> Amount {
        Rounding::HalfUp.divide(self.part * 100, self.whole)
    }
}

impl Ord for Share {
    fn cmp(&self, other: &Self) -> Ordering {
        self.part
            .saturating_mul(other.whole)
            .cmp(&other.part.saturating_mul(self.whole))
    }
}

impl PartialOrd for Share {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Share {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Share {}

/// `45s`, `12m`, `5h`, `3d`: the largest unit of which there are at least two.
pub fn span(duration: SignedDuration) -> String {
    let seconds = duration.as_secs().max(0);
    let units = [(86_400, "d"), (3600, "h"), (60, "m")];
    let (size, suffix) = units
        .into_iter()
        .find(|(size, _)| seconds >= 2 * size)
        .unwrap_or((1, "s"));
    format!("{}{suffix}", seconds / size)
}

#[cfg(test)]
mod tests {
    use ResourceName::{Cpu, Memory};

    use super::*;

    #[test]
    fn amounts_round_half_up_and_room_rounds_down() {
        for (resource, value, nearest, left) in [
            (Cpu, 0, "0m", "0m"),
            (Cpu, 999, "999m", "999m"),
            (Cpu, 1000, "1.0", "1.0"),
            (Cpu, 1850, "1.9", "1.8"),
            (Memory, 0, "0Mi", "0Mi"),
            (Memory, 1, "1B", "1B"),
            (Memory, 300 * KI, "300Ki", "300Ki"),
            (Memory, 3 * MI / 2, "2Mi", "1Mi"),
            (Memory, GI - 1, "1.0Gi", "1023Mi"),
            (Memory, 2110 * MI, "2.1Gi", "2.0Gi"),
            ("hugepages-2Mi".into(), 4 * MI, "4Mi", "4Mi"),
            ("nvidia.com/gpu".into(), 4000, "4000", "4000"),
        ] {
            assert_eq!(
                (amount(&resource, value), room(&resource, value)),
                (nearest.into(), left.into())
            );
        }
        assert_eq!(room(&Cpu, -5), "0m");
        assert_eq!(at_most(&Cpu, 1050), "1050m");
        assert_eq!(at_most(&Memory, 1100 * MI - 1), "1099Mi");
    }

    #[test]
    fn a_need_rounds_up_and_a_request_keeps_its_digits() {
        for (resource, value, needed, asked) in [
            (Cpu, 999, "999m", "999m"),
            (Cpu, 1049, "1.1", "1049m"),
            (Cpu, 2500, "2.5", "2.5"),
            (Memory, MI + 1, "2Mi", "2Mi"),
            (Memory, 1030 * MI, "1.1Gi", "1030Mi"),
            (Memory, 1536 * MI, "1.5Gi", "1.5Gi"),
            (Memory, 1_181_116_007, "1.2Gi", "1.1Gi"),
            (Memory, 2_000_000_000, "1.9Gi", "1908Mi"),
        ] {
            assert_eq!(
                (need(&resource, value), precise(&resource, value)),
                (needed.into(), asked.into())
            );
        }
    }

    #[test]
    fn a_share_rounds_for_printing_but_not_for_thresholds() {
        assert_eq!(Share::new(450, 2000).unwrap().percent(), 23);
        let almost = Share::new(1799, 2000).unwrap();
        assert_eq!((almost.percent(), almost.reaches(90)), (90, false));
        assert!(Share::new(1800, 2000).unwrap().reaches(90));
        assert!(Share::new(1, 0).is_none());
    }

    #[test]
    fn spans_use_one_unit() {
        let spans = [-3, 119, 120, 7199, 7200, 172_800]
            .map(|seconds| span(SignedDuration::from_secs(seconds)));
        assert_eq!(spans, ["0s", "119s", "2m", "119m", "2h", "2d"]);
    }
}
