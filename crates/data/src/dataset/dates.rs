//! Reads a column of dates, in the spellings that exports use.

use chrono::format::{Parsed, StrftimeItems, parse_and_remainder};
use chrono::{DateTime, Datelike, NaiveDateTime, NaiveTime};
use sentsh_runtime::text::excerpt;
use sentsh_runtime::{Result, bail};

/// The formats have a space for each of these separators.
const SEPARATORS: [char; 7] = ['-', '/', '.', ',', '年', '月', '日'];
/// `%B` and `%A` accept full and abbreviated English names.
const UNAMBIGUOUS_FORMATS: [&str; 8] = [
    "%Y %m %d",
    "%d %B %Y",
    "%d %B %y",
    "%B %d %Y",
    "%A %d %B %Y",
    "%A %B %d %Y",
    "%A %B %d %H:%M:%S %Z %Y",
    "%A %B %d %H:%M:%S %Y",
];
const DAY_FIRST_FORMATS: [&str; 2] = ["%d %m %Y", "%d %m %y"];
const MONTH_FIRST_FORMATS: [&str; 2] = ["%m %d %Y", "%m %d %y"];
const TIME_FORMATS: [&str; 4] = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M"];
/// A column has dates if at least this fraction of its filled cells are dates.
const MIN_DATE_FRACTION: f64 = 0.9;
/// A column is not read further unless one of this many filled cells at its start is a date.
const SAMPLE_SIZE: usize = 20;
/// The words in the name of a column whose plain numbers may be dates.
pub const TIME_WORDS: &str = "date time timestamp created";

/// The date in each cell, or `None` if these are not dates. Time zones are ignored. With `accepts_numbers`, `20240131`,
/// Unix times and a spreadsheet's serial numbers are dates too.
///
/// It is an error if no cell shows whether the day or the month comes first.
pub fn parse_dates(cells: &[&str], accepts_numbers: bool) -> Result<Option<Vec<Option<NaiveDateTime>>>> {
    let filled = || cells.iter().filter(|cell| !cell.trim().is_empty());
    let parse = |cell: &str, formats: &[&str]| parse_date(cell, formats, accepts_numbers);
    let all_formats = [&UNAMBIGUOUS_FORMATS[..], &DAY_FIRST_FORMATS, &MONTH_FIRST_FORMATS].concat();
    if !filled().take(SAMPLE_SIZE).any(|cell| parse(cell, &all_formats).is_some()) {
        return Ok(None);
    }
    let unambiguous: Vec<_> = cells.iter().map(|cell| parse(cell, &UNAMBIGUOUS_FORMATS)).collect();
    let [day_first, month_first] = [DAY_FIRST_FORMATS, MONTH_FIRST_FORMATS].map(|formats| {
        cells.iter().zip(&unambiguous).map(|(cell, date)| date.or_else(|| parse(cell, &formats))).collect::<Vec<_>>()
    });
    let [day_first_count, month_first_count] = [&day_first, &month_first].map(|dates| dates.iter().flatten().count());
    if (day_first_count.max(month_first_count) as f64) < MIN_DATE_FRACTION * filled().count() as f64 {
        return Ok(None);
    }
    if day_first_count == month_first_count
        && let Some(row) = (0..cells.len()).find(|&row| day_first[row] != month_first[row])
    {
        bail!(
            "`{}` can have the day or the month first, and no other date shows which. Write the dates as YYYY-MM-DD",
            excerpt(cells[row], 40)
        );
    }
    Ok(Some(if day_first_count > month_first_count { day_first } else { month_first }))
}

fn parse_date(cell: &str, formats: &[&str], accepts_numbers: bool) -> Option<NaiveDateTime> {
    let cell = cell.trim();
    if let Ok(number) = cell.parse::<f64>() {
        let seconds = match number {
            _ if !accepts_numbers => return None,
            // A spreadsheet counts days, from 25,569 days before 1970.
            2e4..8e4 => Some((number - 25_569.0) * 86_400.0),
            1e8..1e10 => Some(number),
            1e11..1e13 => Some(number / 1000.0),
            _ if cell.len() == "20240131".len() => None,
            _ => return None,
        };
        if let Some(seconds) = seconds {
            return Some(DateTime::from_timestamp(seconds.round() as i64, 0)?.naive_utc());
        }
    }
    let text = cell.contains(|it: char| it.is_ascii_digit()).then(|| cell.replace(SEPARATORS, " "))?;
    formats.iter().find_map(|format| {
        let mut parsed = Parsed::new();
        let remainder = parse_and_remainder(&mut parsed, &text, StrftimeItems::new(format)).ok()?;
        let date = parsed.to_naive_date().ok().filter(|date| (1900..2200).contains(&date.year()))?;
        if remainder.trim().is_empty() {
            return Some(date.and_time(parsed.to_naive_time().unwrap_or(NaiveTime::MIN)));
        }
        let time = remainder.strip_prefix([' ', 'T'])?.trim_start().trim_start_matches("at ");
        let (time, _zone) = TIME_FORMATS.iter().find_map(|format| NaiveTime::parse_and_remainder(time, format).ok())?;
        Some(date.and_time(time))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SPELLINGS: [&str; 15] = [
        "%Y-%m-%dT%H:%M:%S.123Z",
        "%Y-%m-%d %H:%M:%S -0800",
        "%Y/%m/%d %H:%M:%S",
        "%d/%m/%Y %H:%M:%S",
        "%-m/%-d/%y %-I:%M:%S %p",
        "%d.%m.%Y, %H:%M:%S",
        "%d-%b-%y %H:%M:%S",
        "%B %-d, %Y at %-I:%M:%S %p",
        "%-d %B %Y %H:%M:%S",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S PDT %Y",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%Y年%-m月%-d日 %H:%M:%S",
        "%s",
        "%s000",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn every_spelling_gives_the_same_dates(seconds in 1_000_000_000i64..2_000_000_000) {
            // The second date is on day 23, which shows the order of day and month.
            let dates = [seconds, 1_706_000_000].map(|seconds| DateTime::from_timestamp(seconds, 0).unwrap().naive_utc());
            for spelling in SPELLINGS {
                let [first, second] = dates.map(|date| date.format(spelling).to_string());
                let expected = vec![Some(dates[0]), None, Some(dates[1])];
                prop_assert_eq!(parse_dates(&[&first, " ", &second], true), Ok(Some(expected)), "{}", first);
            }
        }

        #[test]
        fn no_text_causes_a_panic(cells in prop::collection::vec("[0-9]{0,14}|[0-9 /:.T年é+-]{0,24}|\\PC{0,12}", 0..4)) {
            parse_dates(&Vec::from_iter(cells.iter().map(String::as_str)), true).ok();
        }
    }

    #[test]
    fn numbers_and_texts_are_not_dates() {
        for cell in ["20240131", "1706000000", "4.5", "4/5", "May the force", "2024-01-31 was a bad day", ""] {
            assert_eq!(parse_dates(&[cell], false), Ok(None), "{cell}");
        }
        assert_eq!(parse_dates(&["20240131"], true), parse_dates(&["31 Jan 2024"], false));
        assert_eq!(parse_dates(&["45322.5"], true), parse_dates(&["2024-01-31 12:00"], false));
    }

    #[test]
    fn an_unknown_order_of_day_and_month_is_an_error() {
        let error = parse_dates(&["01/01/2024", "01/02/2024"], false).unwrap_err().to_string();
        assert!(error.starts_with("`01/02/2024` can have the day or the month first"), "{error}");
    }
}
