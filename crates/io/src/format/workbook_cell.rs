//! The text and the value of a spreadsheet's cell.

use std::sync::Arc;

use calamine::{Data, ExcelDateTime, Style};
use chrono::{NaiveDate, NaiveTime};
use ssfmt::{FormatOptions, NumberFormat};

use crate::table::{FormatCode, Value};

const MILLISECONDS_PER_DAY: f64 = 86_400_000.0;
/// A second, a minute, an hour and a day, in milliseconds.
const TIME_UNITS: [i64; 4] = [1000, 60_000, 3_600_000, 86_400_000];

/// The number format of a cell.
pub struct CellFormat {
    code: Arc<str>,
    parsed: NumberFormat,
    options: FormatOptions,
}

impl CellFormat {
    /// The format of `style`, unless its result depends on the width of the column or on the user's locale.
    pub fn from_style(style: &Style, options: &FormatOptions) -> Option<CellFormat> {
        const LOCAL_DATE_FORMATS: [Option<u32>; 2] = [Some(14), Some(22)];
        let format = style.number_format.as_ref()?;
        let code = format.format_code.as_str();
        if code.eq_ignore_ascii_case("general") || code == "@" || LOCAL_DATE_FORMATS.contains(&format.format_id) {
            return None;
        }
        Some(CellFormat { code: code.into(), parsed: NumberFormat::parse(code).ok()?, options: options.clone() })
    }

    fn display(&self, number: f64) -> Option<String> {
        Some(self.parsed.try_format(number, &self.options).ok()?.trim().into())
    }

    /// The displayed form of `number`, if it has the sign and all 15 digits that a spreadsheet keeps.
    fn display_number(&self, number: f64) -> Option<String> {
        let text = self.display(number)?;
        let displayed: f64 = text.replace(|c: char| !c.is_ascii_digit() && c != '.', "").parse().ok()?;
        let expected = number.abs() * if text.contains('%') { 100.0 } else { 1.0 };
        let has_sign = number >= 0.0 || text.contains(['-', '(']);
        (has_sign && (displayed - expected).abs() <= expected * 1e-15).then_some(text)
    }

    /// The displayed form of `time`, if it has the whole year, and changes with each unit of time that the value has.
    fn display_time(&self, time: &ExcelDateTime) -> Option<String> {
        let days = time.as_f64();
        let text = self.display(days)?;
        let milliseconds = (days * MILLISECONDS_PER_DAY).round() as i64;
        let finest_unit = TIME_UNITS.iter().rposition(|unit| milliseconds % unit == 0)?;
        let is_displayed = |&unit: &i64| {
            let neighbours = [-1.0, 1.0].map(|sign| days + sign * unit as f64 / MILLISECONDS_PER_DAY);
            unit > milliseconds || neighbours.iter().all(|&other| self.display(other).as_ref() != Some(&text))
        };
        let has_year = is_duration(time) || text.contains(&time.to_ymd_hms_milli().0.to_string());
        (has_year && TIME_UNITS[finest_unit..].iter().all(is_displayed)).then_some(text)
    }
}

/// The text and the value of `data`. The text is what `format` displays if that loses nothing, or else the stored value.
pub fn convert_cell(data: Data, format: Option<&CellFormat>) -> (String, Value) {
    let code = format.map(|format| format.code.clone());
    match data {
        Data::Empty => (String::new(), Value::Null),
        Data::String(text) => (text, Value::Text),
        Data::Bool(flag) => (flag.to_string().to_uppercase(), Value::Boolean(flag)),
        Data::Int(integer) => convert_cell(Data::Float(integer as f64), format),
        Data::Float(number) => {
            let is_integer = number.fract() == 0.0 && number.abs() < 1e15;
            let value = if is_integer { Value::Integer(number as i64, code) } else { Value::Float(number, code) };
            (format.and_then(|format| format.display_number(number)).unwrap_or_else(|| number.to_string()), value)
        }
        Data::DateTime(time) => {
            let (stored, value) = convert_time(&time, code);
            (format.and_then(|format| format.display_time(&time)).unwrap_or(stored), value)
        }
        other => (other.to_string(), Value::Text),
    }
}

/// Whether `time` is a duration or a time of day, and not a date.
fn is_duration(time: &ExcelDateTime) -> bool {
    time.is_duration() || time.as_f64() < 1.0
}

/// A date as `2024-03-01` or `2024-03-01 10:00:00.250`, and a duration as `26:05:00`.
fn convert_time(time: &ExcelDateTime, code: FormatCode) -> (String, Value) {
    let days = time.as_f64();
    if is_duration(time) {
        let milliseconds = (days.abs() * MILLISECONDS_PER_DAY).round() as u64;
        let seconds = milliseconds / 1000;
        let sign = if days < 0.0 { "-" } else { "" };
        let clock = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        let text = format!("{sign}{clock}.{:03}", milliseconds % 1000);
        return (text.trim_end_matches(".000").into(), Value::Duration(days, code));
    }
    let (year, month, day, hour, minute, second, millisecond) = time.to_ymd_hms_milli();
    let date = NaiveDate::from_ymd_opt(year.into(), month.into(), day.into());
    match date.and_then(|date| date.and_hms_milli_opt(hour.into(), minute.into(), second.into(), millisecond.into())) {
        Some(moment) if moment.time() == NaiveTime::MIN => (moment.date().to_string(), Value::DateTime(moment, code)),
        Some(moment) => (moment.to_string(), Value::DateTime(moment, code)),
        None => (days.to_string(), Value::Float(days, code)),
    }
}
