//! Writes rows as Parquet. The columns of a Parquet input are copied byte for byte, so they keep any type.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use arrow_schema::Schema;
use chrono::NaiveTime;
use parquet::arrow::{add_encoded_arrow_schema_to_metadata, parquet_to_arrow_schema};
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as PhysicalType};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::{BoolType, ByteArrayType, DataType, DoubleType, Int32Type, Int64Type};
use parquet::errors::Result;
use parquet::file::metadata::{FileMetaData, ParquetMetaDataReader};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::{SchemaDescriptor, Type};

use crate::table::{Record, Value};

const ROW_GROUP_ROWS: usize = 1 << 17;

/// Writes the columns of `input`, if there is one, and then those of `records`, which are called `names`.
pub fn write(input: Option<&File>, names: &[String], records: &[Record], sink: &mut (dyn Write + Send)) -> Result<()> {
    let metadata = input.map(|file| ParquetMetaDataReader::new().parse_and_finish(file)).transpose()?;
    let file_metadata = metadata.as_ref().map(|metadata| metadata.file_metadata());
    let types: Vec<ColumnType> = (0..names.len()).map(|column| ColumnType::infer(records, column)).collect();
    let mut fields = file_metadata.map_or(Vec::new(), |metadata| metadata.schema().get_fields().to_vec());
    for (name, column_type) in names.iter().zip(&types) {
        fields.push(column_type.to_field(name)?.into());
    }
    let schema = Arc::new(Type::group_type_builder("schema").with_fields(fields).build()?);
    let properties = build_properties(file_metadata, &SchemaDescriptor::new(schema.clone()))?;
    let mut writer = SerializedFileWriter::new(sink, schema, properties.into())?;
    if let Some((file, metadata)) = input.zip(metadata.as_ref()) {
        let mut remaining = records.iter();
        for input_group in metadata.row_groups() {
            let mut group = writer.next_row_group()?;
            for chunk in input_group.columns() {
                let copied = ColumnCloseResult {
                    bytes_written: chunk.compressed_size() as u64,
                    rows_written: input_group.num_rows() as u64,
                    metadata: chunk.clone(),
                    bloom_filter: None,
                    column_index: None,
                    offset_index: None,
                };
                group.append_column(file, copied)?;
            }
            finish_group(group, &types, remaining.by_ref().take(input_group.num_rows() as usize).collect())?;
        }
    } else {
        for records in records.chunks(ROW_GROUP_ROWS) {
            finish_group(writer.next_row_group()?, &types, records.iter().collect())?;
        }
    }
    writer.close().map(drop)
}

/// Keeps the metadata of the `input`, such as class names. Its Arrow schema, which has time zones, gets the new columns.
fn build_properties(input: Option<&FileMetaData>, schema: &SchemaDescriptor) -> Result<WriterProperties> {
    let entries = input.and_then(FileMetaData::key_value_metadata);
    let builder = WriterProperties::builder().set_compression(Compression::SNAPPY);
    let mut properties = builder.set_key_value_metadata(entries.cloned()).build();
    if let Some(Ok(original)) = input.map(|input| parquet_to_arrow_schema(input.schema_descr(), entries)) {
        let derived = parquet_to_arrow_schema(schema, None)?;
        let fields = [&original.fields[..], &derived.fields[original.fields.len()..]].concat();
        add_encoded_arrow_schema_to_metadata(&Schema::new_with_metadata(fields, original.metadata), &mut properties);
    }
    Ok(properties)
}

/// Writes the columns of `records` as the last ones of `group`.
fn finish_group<W: Write + Send>(
    mut group: SerializedRowGroupWriter<W>,
    types: &[ColumnType],
    records: Vec<&Record>,
) -> Result<()> {
    for (column, column_type) in types.iter().enumerate() {
        let writer = group.next_column()?.expect("the schema has this column");
        let values = records.iter().map(|record| &record.values[column]);
        match column_type {
            ColumnType::Boolean => write_column::<BoolType>(writer, values.map(to_boolean)),
            ColumnType::Integer => write_column::<Int64Type>(writer, values.map(to_integer)),
            ColumnType::Float => write_column::<DoubleType>(writer, values.map(to_float)),
            ColumnType::Date => write_column::<Int32Type>(writer, values.map(to_days)),
            ColumnType::Timestamp => write_column::<Int64Type>(writer, values.map(to_milliseconds)),
            ColumnType::Text => {
                let to_text =
                    |record: &&Record| (record.values[column] != Value::Null).then(|| record.cells[column].into());
                write_column::<ByteArrayType>(writer, records.iter().map(to_text))
            }
        }?;
    }
    group.close().map(drop)
}

fn write_column<T: DataType>(
    mut writer: SerializedColumnWriter,
    values: impl Iterator<Item = Option<T::T>>,
) -> Result<()> {
    let mut definition_levels = Vec::new();
    let present: Vec<T::T> = values.inspect(|value| definition_levels.push(value.is_some().into())).flatten().collect();
    writer.typed::<T>().write_batch(&present, Some(&definition_levels), None)?;
    writer.close()
}

#[derive(Clone, Copy)]
enum ColumnType {
    Boolean,
    Integer,
    Float,
    Date,
    Timestamp,
    Text,
}

impl ColumnType {
    /// The first type that holds every value of `column` exactly.
    fn infer(records: &[Record], column: usize) -> ColumnType {
        let values = || records.iter().map(|record| &record.values[column]).filter(|value| **value != Value::Null);
        match values().next() {
            None => ColumnType::Text,
            _ if values().all(|value| to_boolean(value).is_some()) => ColumnType::Boolean,
            _ if values().all(|value| to_integer(value).is_some()) => ColumnType::Integer,
            _ if values().all(|value| to_float(value).is_some()) => ColumnType::Float,
            _ if values().all(|value| to_days(value).is_some()) => ColumnType::Date,
            _ if values().all(|value| to_milliseconds(value).is_some()) => ColumnType::Timestamp,
            _ => ColumnType::Text,
        }
    }

    fn to_field(self, name: &str) -> Result<Type> {
        let (physical, logical) = match self {
            ColumnType::Boolean => (PhysicalType::BOOLEAN, None),
            ColumnType::Integer => (PhysicalType::INT64, None),
            ColumnType::Float => (PhysicalType::DOUBLE, None),
            ColumnType::Date => (PhysicalType::INT32, Some(LogicalType::Date)),
            ColumnType::Timestamp => (PhysicalType::INT64, Some(LogicalType::timestamp(false, TimeUnit::MILLIS))),
            ColumnType::Text => (PhysicalType::BYTE_ARRAY, Some(LogicalType::String)),
        };
        Type::primitive_type_builder(name, physical)
            .with_logical_type(logical)
            .with_repetition(Repetition::OPTIONAL)
            .build()
    }
}

fn to_boolean(value: &Value) -> Option<bool> {
    if let Value::Boolean(flag) = value { Some(*flag) } else { None }
}

fn to_integer(value: &Value) -> Option<i64> {
    if let Value::Integer(integer, _) = value { Some(*integer) } else { None }
}

fn to_float(value: &Value) -> Option<f64> {
    match value {
        Value::Float(number, _) => Some(*number),
        Value::Integer(integer, _) if integer.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS => Some(*integer as f64),
        _ => None,
    }
}

fn to_days(value: &Value) -> Option<i32> {
    match value {
        Value::DateTime(moment, _) if moment.time() == NaiveTime::MIN => Some(moment.date().to_epoch_days()),
        _ => None,
    }
}

fn to_milliseconds(value: &Value) -> Option<i64> {
    if let Value::DateTime(moment, _) = value { Some(moment.and_utc().timestamp_millis()) } else { None }
}
