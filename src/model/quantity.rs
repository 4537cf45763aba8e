//! Kubernetes quantities, held exactly. Follows apimachinery's `pkg/api/resource/quantity.go`.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

const NANOS_PER_UNIT: i128 = 1_000_000_000;
const NANOS_PER_MILLI: i128 = 1_000_000;
/// The API caps binary values here and overflows on larger decimal ones. One absurd pod must
/// not hide a whole cluster, so every spelling is capped, and no sum can overflow.
const MAX_NANOS: i128 = i64::MAX as i128 * NANOS_PER_UNIT;
const MIN_PLAUSIBLE_BYTES: i128 = 1 << 16;
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// Where the empty suffix stands among them.
const WHOLE_UNITS_STEP: usize = 3;

/// A count of billionths of a unit, which is the API's own precision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(i128);

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0:?} is not a quantity such as 500m, 2 or 1.5Gi")]
pub struct InvalidQuantity(String);

impl Quantity {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(NANOS_PER_UNIT);

    pub fn from_millis(millis: i128) -> Self {
        Self(millis.saturating_mul(NANOS_PER_MILLI))
    }

    /// For a number of bytes too small to be meant, the size that its author probably had in mind.
    pub fn meant_size(self) -> Option<String> {
        match self.units() {
            ..=0 | MIN_PLAUSIBLE_BYTES.. => None,
            _ if self.millis() % 1000 != 0 => Some(format!("{}Mi", self.millis())),
            number @ ..=64 => Some(format!("{number}Gi")),
            number => Some(format!("{number}Mi")),
        }
    }

    pub fn times(self, copies: usize) -> Self {
        Self(self.0.saturating_mul(copies as i128))
    }

    /// How many whole copies of a positive quantity fit in this one.
    pub fn holds(self, each: Self) -> usize {
        usize::try_from(self.0.max(0) / each.0.max(1)).unwrap_or(usize::MAX)
    }

    /// Thousandths of a unit, rounded away from zero as the scheduler does.
    pub fn millis(self) -> i128 {
        self.rounded_to(NANOS_PER_MILLI)
    }

    /// Whole units, rounded away from zero as the scheduler does.
    pub fn units(self) -> i128 {
        self.rounded_to(NANOS_PER_UNIT)
    }

    fn rounded_to(self, step: i128) -> i128 {
        self.0 / step + (self.0 % step).signum()
    }
}

impl Add for Quantity {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Quantity {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// A multiplier of `2^twos × 10^tens`.
#[derive(Clone, Copy)]
struct Scale {
    twos: u32,
    tens: i64,
}

impl Scale {
    fn of_suffix(suffix: &str) -> Option<Self> {
        if let Some(step) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
            return Some(Self {
                twos: 0,
                tens: 3 * step as i64 - 9,
            });
        }
        if let Some(step) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
            return Some(Self {
                twos: 10 * (step as u32 + 1),
                tens: 0,
            });
        }
        let exponent: i32 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
        Some(Self {
            twos: 0,
            tens: exponent.into(),
        })
    }
}

impl FromStr for Quantity {
    type Err = InvalidQuantity;

    fn from_str(text: &str) -> Result<Self, InvalidQuantity> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (whole, rest) = split_digits(unsigned);
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let scale = Scale::of_suffix(suffix)
            .filter(|_| !text.is_empty())
            .ok_or_else(|| InvalidQuantity(text.chars().take(64).collect()))?;
        let nanos = scaled_nanos(whole, fraction, scale).min(MAX_NANOS);
        Ok(Self(if text.starts_with('-') { -nanos } else { nanos }))
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// `whole.fraction × scale` in billionths, rounded up, for any number of digits.
fn scaled_nanos(whole: &str, fraction: &str, scale: Scale) -> i128 {
    let digits = whole
        .bytes()
        .chain(fraction.bytes())
        .map(|digit| i128::from(digit - b'0'));
    let length = (whole.len() + fraction.len()) as i64;
    // Where the decimal point stands among the digits once they count billionths.
    let point = whole.len() as i64 + scale.tens + 9;
    let kept = point.clamp(0, length) as usize;
    let factor = 1_i128 << scale.twos;

    let head = digits.clone().take(kept).fold(0_i128, |sum, digit| {
        sum.saturating_mul(10).saturating_add(digit)
    });
    let zeros = (point - length).clamp(0, 38) as u32;
    let head = head
        .saturating_mul(10_i128.pow(zeros))
        .saturating_mul(factor);

    // Long multiplication of the digits past the point, rounding up at every place.
    let leading_zeros = std::iter::repeat_n(0, (-point).clamp(0, 38) as usize);
    let tail = digits
        .rev()
        .take(length as usize - kept)
        .chain(leading_zeros);
    head.saturating_add(tail.fold(0, |carry, digit| (digit * factor + carry + 9) / 10))
}

/// The shortest exact spelling with an integer before the suffix.
impl fmt::Display for Quantity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.0 == 0 {
            return formatter.write_str("0");
        }
        let (mut number, mut step) = (self.0, 0);
        while step + 1 < DECIMAL_SUFFIXES.len() && number % 1000 == 0 {
            (number, step) = (number / 1000, step + 1);
        }
        let mut suffix = DECIMAL_SUFFIXES[step];
        if step >= WHOLE_UNITS_STEP {
            let units = self.0 / NANOS_PER_UNIT;
            let power = BINARY_SUFFIXES
                .len()
                .min(units.trailing_zeros() as usize / 10);
            if power > 0 && (units >> (10 * power)).abs() < number.abs() {
                (number, suffix) = (units >> (10 * power), BINARY_SUFFIXES[power - 1]);
            }
        }
        write!(formatter, "{number}{suffix}")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn nanos(text: &str) -> i128 {
        text.parse::<Quantity>().unwrap().0
    }

    #[test]
    fn every_form_is_exact() {
        for (text, expected) in [
            ("129e6", 129_000_000 * NANOS_PER_UNIT),
            ("1.1Gi", 1_181_116_006_400_000_000),
            ("1288490188800m", 1_288_490_188_800_000_000),
            ("123456789n", 123_456_789),
            ("1E", 10_i128.pow(27)),
            ("1E3", 1000 * NANOS_PER_UNIT),
            ("1e-3", 1_000_000),
            ("1e+2", 100 * NANOS_PER_UNIT),
            ("+.5", 500_000_000),
            ("5.", 5 * NANOS_PER_UNIT),
            ("007", 7 * NANOS_PER_UNIT),
            ("-1.5", -1_500_000_000),
            (".", 0),
            ("Mi", 0),
            (".000000000001Ki", 2),
            ("1e-2000000000", 1),
            ("0e2000000000", 0),
            ("1e2000000000", MAX_NANOS),
            ("9Ei", MAX_NANOS),
            (
                "1.000000000000000000000000000000000000000000000001",
                NANOS_PER_UNIT + 1,
            ),
        ] {
            assert_eq!(nanos(text), expected, "{text}");
        }
    }

    #[test]
    fn what_the_api_refuses_is_refused() {
        for text in [
            "", "1K", "1ki", "1mi", "1MB", "1i", "1e", "1e1.5", "1e3m", "1.1.M", "1 Gi", " 1",
            "--1", "½",
        ] {
            assert!(text.parse::<Quantity>().is_err(), "{text:?}");
        }
    }

    #[test]
    fn the_shortest_spelling_is_written() {
        for text in [
            "0", "1n", "1500m", "2", "129M", "128Mi", "1000Ki", "-3Gi", "7Ei", "1E",
        ] {
            assert_eq!(Quantity(nanos(text)).to_string(), text);
        }
    }

    #[test]
    fn rounding_goes_away_from_zero() {
        assert_eq!(Quantity(nanos("0.0001")).millis(), 1);
        assert_eq!(Quantity(nanos("1.1Gi")).units(), 1_181_116_007);
        assert_eq!(Quantity(nanos("-100m")).units(), -1);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_value_survives_any_decimal_spelling(value in 0..10_i128.pow(27), step in 0..10_usize, zeros in 0..4_usize) {
            let digits = format!("{value:040}");
            let (whole, fraction) = digits.split_at(40 - 3 * step);
            let number = format!("{whole}.{fraction}{}", "0".repeat(zeros));
            prop_assert_eq!(nanos(&format!("{number}{}", DECIMAL_SUFFIXES[step])), value);
            prop_assert_eq!(nanos(&format!("+{number}e{}", 3 * step as i32 - 9)), value);
            prop_assert_eq!(nanos(&Quantity(value).to_string()), value);
        }

        #[test]
        fn a_whole_number_survives_any_binary_spelling(units in 0..1_i128 << 50, step in 0..5_usize) {
            let shift = 10 * (step + 1);
            let mut text = format!("{}.", units >> shift);
            let mut rest = units % (1 << shift);
            while rest > 0 {
                text += &((rest * 10) >> shift).to_string();
                rest = rest * 10 % (1 << shift);
            }
            prop_assert_eq!(nanos(&(text + BINARY_SUFFIXES[step])), units * NANOS_PER_UNIT);
        }

        #[test]
        fn no_text_overflows(text in "[-+]?[0-9]{0,60}\\.?[0-9]{0,60}([KMGTPE]i|[numkE]|e-?[0-9]{1,9})") {
            prop_assert!(nanos(&text).abs() <= MAX_NANOS);
        }
    }
}
