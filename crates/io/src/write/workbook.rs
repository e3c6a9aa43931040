//! Writes rows as an xlsx workbook. A text is always stored as a string, and so is never run as a formula.

use std::io::Write;

use chrono::{NaiveDateTime, NaiveTime, Timelike};
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};
use sentsh_runtime::text::with_commas;
use sentsh_runtime::{Result, cancel, ensure, failure};

use crate::table::{Record, Value};

/// The rows of a sheet, less one for the header.
const MAX_ROWS: usize = (1 << 20) - 1;
/// A spreadsheet rounds a whole number from this size on.
const MAX_INTEGER: u64 = 1_000_000_000_000_000;
/// The serial numbers of 1 January 1970, and of the days from March 1900 to the year 9999.
const UNIX_EPOCH: f64 = 25_569.0;
const VALID_DAYS: std::ops::Range<f64> = 61.0..2_958_466.0;

pub fn check_row_count(row_count: usize) -> Result<()> {
    ensure!(
        row_count <= MAX_ROWS,
        "a sheet holds at most {} rows. Write .csv or .parquet instead",
        with_commas(MAX_ROWS)
    );
    Ok(())
}

pub fn write(header: &Record, records: &[Record], sink: &mut (dyn Write + Send)) -> Result<()> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    for (record, row) in [header].into_iter().chain(records).zip(0..) {
        cancel::check()?;
        for (column, cell) in record.cells.iter().enumerate() {
            let value = record.values.get(column).unwrap_or(&Value::Text);
            write_cell(sheet, row, column as u16, cell, value).map_err(|error| {
                failure!(
                    "row {}, column {} does not fit in a workbook: {error} Write .csv or .parquet instead",
                    row + 1,
                    column + 1
                )
            })?;
        }
    }
    let bytes = workbook.save_to_buffer().map_err(|error| failure!("cannot write the workbook: {error}"))?;
    Ok(sink.write_all(&bytes)?)
}

fn write_cell(sheet: &mut Worksheet, row: u32, column: u16, cell: &str, value: &Value) -> Result<(), XlsxError> {
    let (number, format_code) = match value {
        Value::Boolean(flag) => return sheet.write_boolean(row, column, *flag).map(drop),
        // The general format would display a long number such as a barcode as `4.01E+12`.
        Value::Integer(integer, code) if integer.unsigned_abs() < MAX_INTEGER => {
            (*integer as f64, code.as_deref().or(Some("0")))
        }
        Value::Float(number, code) => (*number, code.as_deref()),
        Value::Duration(days, code) => (*days, code.as_deref().or(Some("[h]:mm:ss"))),
        Value::DateTime(moment, code) if VALID_DAYS.contains(&to_serial_number(moment)) => {
            (to_serial_number(moment), code.as_deref().or(Some(choose_date_format(moment))))
        }
        _ => return sheet.write_string(row, column, cell).map(drop),
    };
    match format_code {
        Some(code) => {
            sheet.write_number_with_format(row, column, number, &Format::new().set_num_format(code)).map(drop)
        }
        None => sheet.write_number(row, column, number).map(drop),
    }
}

fn to_serial_number(moment: &NaiveDateTime) -> f64 {
    UNIX_EPOCH + moment.and_utc().timestamp_millis() as f64 / 86_400_000.0
}

fn choose_date_format(moment: &NaiveDateTime) -> &'static str {
    match moment.time() {
        time if time == NaiveTime::MIN => "yyyy-mm-dd",
        time if time.nanosecond() == 0 => "yyyy-mm-dd hh:mm:ss",
        _ => "yyyy-mm-dd hh:mm:ss.000",
    }
}
