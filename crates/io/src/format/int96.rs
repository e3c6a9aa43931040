//! Parquet's INT96 timestamps, which Spark and Hive write. The row reader cuts them to milliseconds.

use std::fs::File;
use std::rc::Rc;

use chrono::DateTime;
use parquet::basic::Type;
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::{Int96, Int96Type};
use parquet::errors::Result;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::{Field, Row};

/// The values of a column that are not null, one row group at a time.
type Values = Box<dyn Iterator<Item = Result<Int96>>>;

/// Each INT96 column that is not inside a list or a struct, with its index in a row.
pub struct Int96Columns(Vec<(usize, Values)>);

impl Int96Columns {
    pub fn open(file: File) -> Result<Self> {
        let reader = Rc::new(SerializedFileReader::new(file)?);
        let schema = reader.metadata().file_metadata().schema_descr();
        let mut columns = Vec::new();
        for (leaf, column) in schema.columns().iter().enumerate() {
            if column.physical_type() == Type::INT96 && column.path().parts().len() == 1 && column.max_rep_level() == 0
            {
                let reader = reader.clone();
                let groups = (0..reader.num_row_groups()).map(move |group| read_values(&reader, group, leaf));
                let values = groups.flat_map(|group| match group {
                    Ok(values) => values.into_iter().map(Ok).collect(),
                    Err(error) => vec![Err(error)],
                });
                columns.push((schema.get_column_root_idx(leaf), Box::new(values) as Values));
            }
        }
        Ok(Int96Columns(columns))
    }

    /// The next `row` of the file, with the exact text of each timestamp.
    pub fn restore_nanoseconds(&mut self, row: Row) -> Result<Row> {
        let mut fields = row.into_columns();
        for (index, values) in &mut self.0 {
            if let Some((_, field @ Field::TimestampMillis(_))) = fields.get_mut(*index)
                && let Some(value) = values.next().transpose()?
                // Both counts overflow in the same way for a distant year, so their difference is exact.
                && let nanoseconds = value.to_nanos().wrapping_sub(value.to_seconds().wrapping_mul(1_000_000_000))
                && let Some(moment) = DateTime::from_timestamp(value.to_seconds(), nanoseconds as u32)
            {
                *field = Field::Str(moment.naive_utc().to_string());
            }
        }
        Ok(Row::new(fields))
    }
}

fn read_values(reader: &SerializedFileReader<File>, group: usize, leaf: usize) -> Result<Vec<Int96>> {
    let mut column = get_typed_column_reader::<Int96Type>(reader.get_row_group(group)?.get_column_reader(leaf)?);
    let mut values = Vec::new();
    while column.read_records(1 << 16, Some(&mut Vec::new()), None, &mut values)?.0 > 0 {}
    Ok(values)
}
