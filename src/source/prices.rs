//! Reads a spreadsheet's list of instance types and hourly prices.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result};
use crate::input;
use crate::model::money::Prices;
use crate::model::text::clipped;

const MAX_BYTES: u64 = 16 << 20;
const DELIMITERS: [u8; 4] = [b'\t', b';', b',', b'|'];
const TYPE_WORDS: [&str; 6] = ["type", "api name", "machine", "sku", "size", "instance"];
/// The first three say that it is by the hour.
const PRICE_WORDS: [&str; 7] = ["hourly", "per hour", "/h", "price", "cost", "rate", "hour"];
const OTHER_PERIODS: [&str; 8] = [
    "month", "/mo", "year", "annual", "week", "daily", "day", "minute",
];
/// What people write for a price that they do not know.
const BLANKS: [&str; 7] = ["", "-", "n/a", "#n/a", "na", "null", "unavailable"];
const EXAMPLE: &str =
    "give a CSV file with the columns instance type and hourly price, such as m5.large,0.096";

/// A line's number, and its cells in lower case.
type Row = (u64, Vec<String>);

struct Columns {
    of_type: usize,
    of_price: usize,
    first_row: usize,
}

pub fn read_prices(path: &Path) -> Result<Prices> {
    let fail =
        |cause: String| Error::unreadable(format!("cannot read {}: {cause}", input::name_of(path)));
    let file: Box<dyn Read> = match input::is_stdin(path) {
        true => Box::new(input::stdin("--prices -")?),
        false => Box::new(File::open(path).map_err(|it| fail(it.to_string()))?),
    };
    let mut bytes = Vec::new();
    let read =
        input::as_utf8(file).and_then(|(_, text)| text.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|it| fail(it.to_string()))? as u64 > MAX_BYTES {
        return Err(fail(format!("it is larger than {} MiB", MAX_BYTES >> 20))
            .hint("keep only the types that the cluster has"));
    }
    parse(&String::from_utf8_lossy(&bytes))
        .map(Prices::ByInstanceType)
        .map_err(|cause| fail(cause).hint(EXAMPLE))
}

fn parse(text: &str) -> Result<HashMap<String, f64>, String> {
    let tables = DELIMITERS.map(|it| (it, rows(text, it)));
    let mut found = tables
        .iter()
        .filter_map(|it| Some((it, columns(&it.1).transpose()?)));
    let ((delimiter, rows), columns) = found
        .next()
        .ok_or("it has no row with a type and a price")?;
    let columns = columns?;
    let (heading, rows) = rows.split_at(columns.first_row);
    let width = heading.last().map_or(columns.of_price + 1, |it| it.1.len());
    let rows = rows
        .iter()
        .filter(|it| Some(&it.1) != heading.last().map(|it| &it.1));
    let (mut stated, mut currency) = (Vec::new(), "");
    for (line, cells) in rows {
        let cell = |at: usize| cells.get(at).map_or("", String::as_str);
        let (name, price) = (cell(columns.of_type), cell(columns.of_price));
        if name.is_empty() || BLANKS.contains(&price) {
            continue;
        }
        if cells.iter().skip(width).any(|it| !it.is_empty()) {
            return Err(format!(
                "line {line} has more cells than the first; quote a price that has a comma"
            ));
        }
        let (unit, number) = split_price(price).ok_or_else(|| {
            format!(
                "line {line}: {:?} is not an hourly price",
                clipped(price, 40)
            )
        })?;
        if !unit.is_empty() && !currency.is_empty() && unit != currency {
            return Err(format!(
                "line {line} is in {unit}, and an earlier one in {currency}"
            ));
        }
        currency = currency.max(unit);
        stated.push((line, name, number));
    }
    let mark = stated.iter().find_map(|it| decimal_mark(it.2));
    let mut prices = HashMap::new();
    for (line, name, number) in stated {
        let price = value(number, mark, *delimiter).ok_or_else(|| {
            format!(
                "line {line}: {number} could be read in more than one way; write it like 1234.5"
            )
        })?;
        if prices
            .insert(name.to_owned(), price)
            .is_some_and(|it| it != price)
        {
            return Err(format!(
                "line {line} gives {} a second price",
                clipped(name, 40)
            ));
        }
    }
    match prices.is_empty() {
        true => Err("it has no row with a type and a price".into()),
        false => Ok(prices),
    }
}

fn rows(text: &str, delimiter: u8) -> Vec<Row> {
    let mut reader = csv::ReaderBuilder::new();
    reader
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .comment(Some(b'#'));
    let row = |record: csv::StringRecord| {
        let cells = record
            .iter()
            .map(|it| it.trim().trim_matches(['"', '\'']).trim().to_lowercase());
        (
            record.position().map_or(0, csv::Position::line),
            cells.collect(),
        )
    };
    reader
        .from_reader(text.as_bytes())
        .into_records()
        .flatten()
        .map(row)
        .collect()
}

/// From the row of headings, which is the last before the first price. Without one there can be only two columns.
fn columns(rows: &[Row]) -> Result<Option<Columns>, String> {
    let filled = |row: &Row| Vec::from_iter((0..row.1.len()).filter(|it| !row.1[*it].is_empty()));
    let is_price = |cell: &String| split_price(cell).is_some();
    let is_data = |row: &Row| filled(row).len() > 1 && row.1.iter().any(is_price);
    let naming = |row: &Row, words: &[&str], except: Option<usize>| {
        let with = |word: &&str| {
            let all = Vec::from_iter(
                filled(row)
                    .into_iter()
                    .filter(|it| Some(*it) != except && row.1[*it].contains(word)),
            );
            (!all.is_empty()).then_some(all)
        };
        words.iter().find_map(with)
    };
    let heading = rows
        .iter()
        .enumerate()
        .filter(|it| !is_data(it.1))
        .find_map(|(at, row)| {
            let of_type = naming(row, &TYPE_WORDS, None)?[0];
            let is_before_data = rows[at + 1..]
                .iter()
                .find(|it| filled(it).len() > 1)
                .is_some_and(|it| filled(it).len() <= row.1.len());
            Some((
                at,
                row,
                of_type,
                naming(row, &PRICE_WORDS, Some(of_type)).filter(|_| is_before_data)?,
            ))
        });
    let (first_row, of_type, of_price) = match heading {
        Some((at, _, of_type, prices)) if prices.len() == 1 => (at + 1, of_type, prices[0]),
        Some((_, (line, _), ..)) => {
            return Err(format!(
                "line {line} names several columns of prices; keep one"
            ));
        }
        None => {
            let Some(at) = rows.iter().position(is_data) else {
                return Ok(None);
            };
            match filled(&rows[at])[..] {
                [of_type, of_price]
                    if is_price(&rows[at].1[of_price]) && !is_price(&rows[at].1[of_type]) =>
                {
                    (at, of_type, of_price)
                }
                _ => {
                    return Err(format!(
                        "line {}: no heading says which cell is the type and which the price",
                        rows[at].0
                    ));
                }
            }
        }
    };
    let title = rows[..first_row].last().and_then(|it| it.1.get(of_price));
    let has_any = |title: &str, words: &[&str]| words.iter().any(|it| title.contains(it));
    if let Some(title) =
        title.filter(|it| !has_any(it, &PRICE_WORDS[..3]) && has_any(it, &OTHER_PERIODS))
    {
        return Err(format!(
            "the column {:?} is not by the hour",
            clipped(title, 40)
        ));
    }
    Ok(Some(Columns {
        of_type,
        of_price,
        first_row,
    }))
}

/// The currency, which may be empty, and the number.
fn split_price(cell: &str) -> Option<(&str, &str)> {
    let periods = ["hourly", "per hour", "/hour", "/hr", "/h"];
    let cell = periods
        .iter()
        .find_map(|it| cell.strip_suffix(it))
        .unwrap_or(cell);
    let start = cell.find(|it: char| it.is_ascii_digit() || ".,".contains(it))?;
    let end = cell.rfind(|it: char| it.is_ascii_digit())? + 1;
    let (before, number, after) = (
        cell[..start].trim(),
        cell.get(start..end)?,
        cell[end..].trim(),
    );
    let unit = if before.is_empty() { after } else { before };
    let is_code = unit.len() == 3 && unit.chars().all(|it| it.is_ascii_alphabetic());
    let is_sign =
        unit.chars().count() <= 3 && unit.ends_with(|it: char| it == '$' || !it.is_ascii());
    let is_number = number
        .chars()
        .all(|it| it.is_ascii_digit() || it.is_whitespace() || ".,'e+-".contains(it));
    let has_one_unit = before.is_empty() || after.is_empty();
    (is_number
        && has_one_unit
        && (unit.is_empty() || is_code || is_sign)
        && !unit.contains(['-', '\u{2212}']))
    .then_some((unit, number))
}

/// The mark, if this number shows that it cannot be one between thousands.
fn decimal_mark(number: &str) -> Option<char> {
    let at = number.rfind(['.', ','])?;
    let (whole, mark) = (&number[..at], number[at..].chars().next()?);
    let is_thousands =
        number.len() - at == 4 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
    (!is_thousands && !whole.contains(mark)).then_some(mark)
}

/// A spreadsheet saves with semicolons where its decimal mark is the comma.
fn value(number: &str, mark: Option<char>, delimiter: u8) -> Option<f64> {
    let mark = match (mark, delimiter) {
        (Some(mark), _) => mark,
        (None, b';') if !number.contains('.') => ',',
        (None, _) if !number.contains(',') && delimiter != b';' => '.',
        _ => return None,
    };
    decimal_mark(number)
        .is_none_or(|it| it == mark)
        .then_some(())?;
    let digits = number
        .chars()
        .filter(|it| *it == mark || !(it.is_whitespace() || ".,'".contains(*it)));
    let price: f64 = String::from_iter(digits).replace(',', ".").parse().ok()?;
    (0.0..1e12).contains(&price).then_some(price)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_however_it_was_saved() {
        for text in [
            "m5.large,0.096\nm5.8xlarge,1.536",
            "\u{feff}Instance type,Hourly price\r\nM5.Large , $0.096 \r\n\r\nm5.8xlarge,$1.536\r\nx,\r\n",
            "sep=;\nPrices, 2026;\n;\nType;Price\nm5.large;0,096 €\nm5.8xlarge;1,536 €\nx;n/a",
            "vCPU\tcost per hour\tname of type\n2\t0.096 USD\tm5.large\n32\t1.536 USD\tm5.8xlarge",
            "type,monthly price,hourly price\nm5.large,70,\"0,096\"\nm5.8xlarge,1121,\"1,536\"",
        ] {
            let prices = parse(text).unwrap_or_else(|cause| panic!("{text}: {cause}"));
            assert_eq!(
                prices,
                HashMap::from([("m5.large".into(), 0.096), ("m5.8xlarge".into(), 1.536)]),
                "{text}"
            );
        }
    }

    #[test]
    fn a_price_that_could_be_misread_is_refused() {
        for (text, cause) in [
            ("a,\"1,536\"", "more than one way"),
            ("a;1.536", "more than one way"),
            ("a,0.5\nb,\"0,25\"", "more than one way"),
            ("type,price\na,0,096", "no heading"),
            ("type,price\nb,1\na,0,096", "more cells"),
            ("a,1\na,2", "second price"),
            ("a,1\nb,-2", "not an hourly price"),
            ("a,$1\nb,€2", "an earlier one"),
            ("type,monthly cost\na,70", "not by the hour"),
            ("type,spot price,list price\na,1,2", "several columns"),
            ("type,price\n", "no row"),
        ] {
            let error = parse(text).expect_err(text);
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    #[test]
    fn only_a_price_by_the_hour_is_taken() {
        assert_eq!(parse("type,hours,price\nm5,730,0.1\n").unwrap()["m5"], 0.1);
        for title in ["monthly cost (730 hours)", "price/mo", "weekly cost"] {
            let refusal = parse(&format!("type,{title}\nm5,70\n")).unwrap_err();
            assert!(refusal.ends_with("is not by the hour"), "{refusal}");
        }
    }
}
