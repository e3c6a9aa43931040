//! Parquet files, with the class names that the `datasets` library stores in their metadata. The fields of a struct
//! become columns whose names are joined with dots, as in JSON.

use std::borrow::Cow;
use std::fs::File;
use std::io;

use arrow_array::temporal_conversions as time;
use arrow_schema::{DataType, Fields, TimeUnit};
use chrono::{NaiveDate, NaiveDateTime};
use indexmap::IndexMap;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::reader::RowIter;
use parquet::record::{Field, Row};
use sentsh_runtime::{Context, Result, failure};
use serde_json::value::RawValue;

use super::int96::Int96Columns;
use super::json::columns::unwrap_list;
use super::json::raw::serialize;
use crate::input::{Stream, catch_panic, extension};
use crate::packing::check_ratio;
use crate::table::{Detail, Format, Record, Request, Shape, Source, Table, Value};

/// Whether `start` is that of a Parquet file.
pub fn is_recognised(start: &[u8]) -> bool {
    start.starts_with(b"PAR1\x15")
}

pub fn open(mut bytes: Stream, request: &Request) -> Result<Table> {
    let source_name = request.source_name;
    request.options.refuse(&["separator", "encoding", "header"], format_args!("{source_name}, which is Parquet"))?;
    // Parquet is read from its end, so a stream or a compressed file is first copied to disk.
    let file = match request.path.filter(|path| extension(path) == "parquet") {
        Some(path) => File::open(path),
        None => tempfile::tempfile().and_then(|mut file| io::copy(&mut bytes, &mut file).map(|_| file)),
    };
    let file = file.context(source_name)?;
    let file_size = file.metadata().context(source_name)?.len();
    let damaged = |error| failure!("{source_name} is damaged or truncated: {error}");
    let reader = SerializedFileReader::new(file.try_clone()?).map_err(damaged)?;
    let declared_sizes = reader.metadata().row_groups().iter().map(|group| {
        let cells = group.num_rows().saturating_mul(group.num_columns() as i64);
        group.total_byte_size().max(cells).unsigned_abs()
    });
    check_ratio(file_size, declared_sizes.fold(0, u64::saturating_add)).context(source_name)?;

    let metadata = reader.metadata().file_metadata();
    // The row reader gives some times as plain integers. The Arrow schema has their units.
    let schema = parquet_to_arrow_schema(metadata.schema_descr(), metadata.key_value_metadata())
        .or_else(|_| parquet_to_arrow_schema(metadata.schema_descr(), None))
        .map_err(damaged)?;
    let dataset_info = metadata.key_value_metadata().into_iter().flatten().find(|entry| entry.key == "huggingface");
    let classes = dataset_info.and_then(|entry| class_names(entry.value.as_ref()?)).unwrap_or_default();
    let names = column_names(&schema.fields);
    let rows = Rows {
        rows: reader.into_iter(),
        int96_columns: Int96Columns::open(file.try_clone()?).map_err(damaged)?,
        columns: schema.fields,
        keeps_lists: request.is_for_prediction(),
        detail: request.get_detail(),
        rows_read: 0,
        file_size,
        bytes_read: 0,
    };
    let mut table = Table::new(source_name, Format::Records, names, rows)?;
    table.shape.classes = classes;
    table.parquet_file = Some(file);
    Ok(table)
}

fn column_names(columns: &Fields) -> Vec<String> {
    let mut names = Vec::new();
    for column in columns {
        match column.data_type() {
            DataType::Struct(inner) => {
                names.extend(column_names(inner).iter().map(|name| format!("{}.{name}", column.name())));
            }
            _ => names.push(column.name().clone()),
        }
    }
    names
}

/// Each ClassLabel column with the names of its classes.
fn class_names(dataset_info: &str) -> Option<Vec<(String, Vec<String>)>> {
    let info: serde_json::Value = serde_json::from_str(dataset_info).ok()?;
    let classes = |(column, feature): (&String, &serde_json::Value)| {
        Some((column.clone(), serde_json::from_value(feature.get("names")?.clone()).ok()?))
    };
    Some(info["info"]["features"].as_object()?.iter().filter_map(classes).collect())
}

struct Rows {
    rows: RowIter<'static>,
    int96_columns: Int96Columns,
    columns: Fields,
    /// Whether a list of one item stays a list. Otherwise it is read as that item, as in JSON.
    keeps_lists: bool,
    detail: Detail,
    rows_read: usize,
    file_size: u64,
    /// The size of the cells so far. With dictionary encoding, a small file can repeat a long text in many rows.
    bytes_read: u64,
}

impl Rows {
    /// Adds one cell for each of the `columns`. `row` is `None` for a struct that is null.
    fn push_cells(&self, row: Option<&Row>, columns: &Fields, record: &mut Record) {
        let mut values = row.into_iter().flat_map(Row::get_column_iter).map(|(_, value)| value);
        for column in columns {
            match (values.next().unwrap_or(&Field::Null), column.data_type()) {
                (Field::Group(inner), DataType::Struct(fields)) => self.push_cells(Some(inner), fields, record),
                (_, DataType::Struct(fields)) => self.push_cells(None, fields, record),
                (list @ Field::ListInternal(_), kind) if !self.keeps_lists => {
                    record.cells.push_field(&unwrap_list(&to_json(list, kind)));
                }
                (value, kind) if self.detail == Detail::Types => {
                    record.push(&to_text(value, kind), to_value(value, kind))
                }
                (value, kind) => record.cells.push_field(&to_text(value, kind)),
            }
        }
    }
}

impl Source for Rows {
    fn read(&mut self, record: &mut Record, _: &mut Shape) -> Result<bool> {
        self.rows_read += 1;
        record.line = self.rows_read;
        let read_row = || {
            let row = self.rows.next().map(|row| self.int96_columns.restore_nanoseconds(row?));
            row.transpose().map_err(|error| failure!("row {} is damaged: {error}", record.line))
        };
        let Some(row) = catch_panic(read_row)?? else { return Ok(false) };
        self.push_cells(Some(&row), &self.columns, record);
        if self.detail == Detail::Json {
            record.json = row_to_json(&row, &self.columns).to_string();
        }
        self.bytes_read += (record.cells.as_slice().len() + record.cells.len()) as u64;
        check_ratio(self.file_size, self.bytes_read).context(format_args!("row {}", record.line))?;
        Ok(true)
    }
}

/// A value of the type `kind` as a cell.
fn to_text<'a>(value: &'a Field, kind: &DataType) -> Cow<'a, str> {
    let converted = match (value, kind) {
        (Field::Null, _) => return "".into(),
        (Field::Str(text), _) => return text.into(),
        (_, DataType::Dictionary(_, kind)) => return to_text(value, kind),
        (Field::Group(_) | Field::ListInternal(_) | Field::MapInternal(_), _) => Some(to_json(value, kind).to_string()),
        (Field::Float(number), _) => Some(format!("{number:?}")),
        (Field::Double(number), _) => Some(format!("{number:?}")),
        (Field::Bytes(bytes), DataType::FixedSizeBinary(16)) if bytes.len() == 16 => {
            Some([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&bytes.data()[part])).join("-"))
        }
        (Field::Bytes(bytes), DataType::FixedSizeBinary(_)) => Some(hex::encode(bytes.data())),
        // Older writers store texts as plain bytes.
        (Field::Bytes(bytes), _) => {
            let runs = bytes.data().utf8_chunks();
            Some(runs.map(|run| format!("{}{}", run.valid(), run.invalid().escape_ascii())).collect())
        }
        (Field::TimestampMillis(count), _) => timestamp(*count, TimeUnit::Millisecond, kind),
        (Field::TimestampMicros(count), _) => timestamp(*count, TimeUnit::Microsecond, kind),
        (Field::Long(count), DataType::Timestamp(unit, _)) => timestamp(*count, *unit, kind),
        (Field::Long(count), DataType::Time64(TimeUnit::Nanosecond)) => {
            time::time64ns_to_time(*count).map(|time| time.to_string())
        }
        (Field::Long(count), DataType::Duration(unit)) => Some(format!("{count} {unit}")),
        _ => None,
    };
    converted.unwrap_or_else(|| value.to_string()).into()
}

/// A timestamp as `2024-03-01 10:00:00.250`. If its column has a time zone, it is given in UTC with `+00:00`.
fn timestamp(count: i64, unit: TimeUnit, kind: &DataType) -> Option<String> {
    let moment = match unit {
        TimeUnit::Second => time::timestamp_s_to_datetime(count),
        TimeUnit::Millisecond => time::timestamp_ms_to_datetime(count),
        TimeUnit::Microsecond => time::timestamp_us_to_datetime(count),
        TimeUnit::Nanosecond => time::timestamp_ns_to_datetime(count),
    }?;
    let offset = if matches!(kind, DataType::Timestamp(_, Some(_))) { "+00:00" } else { "" };
    Some(format!("{moment}{offset}"))
}

/// What a spreadsheet can store of a value of the type `kind`. Anything else is text.
fn to_value(field: &Field, kind: &DataType) -> Value {
    let text = to_text(field, kind);
    match (field, kind) {
        (Field::Null, _) => Value::Null,
        (_, DataType::Timestamp(..) | DataType::Date32 | DataType::Date64) => {
            let moment = NaiveDateTime::parse_from_str(&text, "%F %T%.f").or(text.parse::<NaiveDate>().map(Into::into));
            let exact = moment.ok().filter(|moment| moment.and_utc().timestamp_subsec_nanos() % 1_000_000 == 0);
            exact.map_or(Value::Text, |moment| Value::DateTime(moment, None))
        }
        (Field::Str(_) | Field::Bytes(_), _) => Value::Text,
        _ => Value::from_json(&text),
    }
}

/// A value of the type `kind` as JSON.
fn to_json(value: &Field, kind: &DataType) -> Box<RawValue> {
    let item_kind = match kind {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => item.data_type(),
        _ => &DataType::Null,
    };
    match (value, kind) {
        (Field::Null, _) => RawValue::NULL.to_owned(),
        (Field::Group(row), DataType::Struct(columns)) => row_to_json(row, columns),
        (Field::Group(row), _) => row_to_json(row, &Fields::empty()),
        (Field::ListInternal(list), _) => {
            serialize(&Vec::from_iter(list.elements().iter().map(|item| to_json(item, item_kind))))
        }
        (Field::MapInternal(map), _) => {
            let entries = map.entries().iter().map(|(key, item)| (to_text(key, item_kind), to_json(item, item_kind)));
            serialize(&entries.collect::<IndexMap<_, _>>())
        }
        (Field::Str(_) | Field::Bytes(_) | Field::Decimal(_), _) => serialize(&to_text(value, kind)),
        // Numbers and booleans are already JSON. Dates, times and NaN need quotes.
        _ => {
            let text = to_text(value, kind);
            serde_json::from_str(&text).unwrap_or_else(|_| serialize(&text))
        }
    }
}

fn row_to_json(row: &Row, columns: &Fields) -> Box<RawValue> {
    let kinds = columns.iter().map(|column| column.data_type()).chain(std::iter::repeat(&DataType::Null));
    let members = row.get_column_iter().zip(kinds).map(|((name, value), kind)| (name, to_json(value, kind)));
    serialize(&members.collect::<IndexMap<_, _>>())
}
