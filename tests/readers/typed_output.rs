//! `predict` returns every row and every value, in every pair of formats.

use std::fs::File;

use calamine::{Data, Reader};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use proptest::prelude::*;
use rust_xlsxwriter::{Format, Workbook};

use super::annotate::annotated;
use super::*;

const FORMATS: [&str; 6] = ["csv", "tsv", "json", "jsonl", "xlsx", "parquet"];

fn predict_file(input: &Path, output: &Path) -> sentsh::Result<usize> {
    let predict = |texts: &[&str]| Ok(vec![("pos".to_owned(), 0.75); texts.len()]);
    sentsh::data::write::annotate(Some(input), Some(output), &DatasetOptions::default(), Some("text"), predict)
}

/// The rows of a file below its header, as the format's own library reads them.
fn read_with_library(path: &Path) -> Vec<Vec<Value>> {
    let get_values = |object: Value| object.as_object().unwrap().values().cloned().collect();
    match path.extension().unwrap().to_str().unwrap() {
        "xlsx" => {
            let sheet = calamine::open_workbook_auto(path).unwrap().worksheet_range_at(0).unwrap().unwrap();
            let to_json = |cell: &Data| match cell {
                Data::Empty => Value::Null,
                Data::Bool(flag) => json!(flag),
                Data::Float(number) if number.fract() == 0.0 => json!(*number as i64),
                Data::Float(number) => json!(number),
                Data::DateTime(moment) => json!({ "days": moment.as_f64() }),
                other => json!(other.to_string()),
            };
            sheet.rows().skip(1).map(|row| row.iter().map(to_json).collect()).collect()
        }
        "parquet" => {
            let to_json = |(_, field): (String, Field)| match field {
                Field::Null => Value::Null,
                Field::Bool(flag) => json!(flag),
                Field::Long(integer) => json!(integer),
                Field::Double(number) => json!(number),
                Field::Str(text) => json!(text),
                other => json!(format!("{other:?}")),
            };
            let rows = SerializedFileReader::new(File::open(path).unwrap()).unwrap().into_iter();
            rows.map(|row| row.unwrap().into_columns().into_iter().map(to_json).collect()).collect()
        }
        "json" => serde_json::from_reader::<_, Vec<Value>>(File::open(path).unwrap())
            .unwrap()
            .into_iter()
            .map(get_values)
            .collect(),
        "jsonl" => fs::read_to_string(path)
            .unwrap()
            .lines()
            .map(|line| get_values(serde_json::from_str(line).unwrap()))
            .collect(),
        extension => {
            let separator = if extension == "csv" { b',' } else { b'\t' };
            let mut reader = csv::ReaderBuilder::new().delimiter(separator).from_path(path).unwrap();
            // The random texts have no apostrophe, so one at the start guards a formula.
            let to_json = |cell: &str| json!(cell.strip_prefix('\'').unwrap_or(cell));
            reader.records().map(|record| record.unwrap().iter().map(to_json).collect()).collect()
        }
    }
}

fn to_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A row of an integer, a text, a second text, a code, a fraction and a flag.
fn generate_row() -> impl Strategy<Value = Vec<Value>> {
    let text = || "(good|é好😀|=A1|\\+A1&B1|_x000A_|<b>|1|[ ,;\t\n\r\"\\\\]){0,8}";
    let fraction = prop::option::of((-99_999..99_999).prop_map(|eighths| f64::from(2 * eighths + 1) / 16.0));
    (
        -999_999_999_999_999..=999_999_999_999_999_i64,
        text(),
        text(),
        "0[0-9]{2,20}",
        fraction,
        prop::option::of(any::<bool>()),
    )
        .prop_map(|row| json!(row).as_array().unwrap().clone())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..configure_proptest() })]

    #[test]
    fn a_random_table_keeps_every_cell_in_each_pair_of_formats(rows in prop::collection::vec(generate_row(), 1..10)) {
        let directory = tempfile::tempdir().unwrap();
        for from in FORMATS {
            let input = directory.path().join(format!("in.{from}"));
            sentsh::data::write::table(&input, &["id", "text", "note", "zip", "amount", "paid"], rows.clone()).unwrap();
            for to in FORMATS {
                let output = directory.path().join(format!("out.{to}"));
                prop_assert_eq!(predict_file(&input, &output), Ok(rows.len()), "{} to {}", from, to);
                let found = read_with_library(&output);
                prop_assert_eq!(found.len(), rows.len());
                let keeps_types = !from.ends_with("sv") && !to.ends_with("sv") && !(from == "xlsx" && to.starts_with("json"));
                for (expected, found) in rows.iter().zip(&found) {
                    prop_assert_eq!(&found[6], "pos");
                    for (expected, found) in expected.iter().zip(found) {
                        // A workbook has no empty strings, and displays flags in capitals.
                        let is_equal = match expected {
                            _ if keeps_types && expected != "" => found == expected,
                            Value::Bool(_) => to_text(found).eq_ignore_ascii_case(&to_text(expected)),
                            _ => to_text(found) == to_text(expected),
                        };
                        prop_assert!(is_equal, "{} to {}: expected {}, found {}", from, to, expected, found);
                    }
                }
            }
        }
    }
}

/// A workbook with one row: a text, and each number in its format.
fn build_workbook(numbers: &[(f64, &str)]) -> Vec<u8> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet.write_column(0, 0, ["text", "a b"]).unwrap();
    for (&(number, code), column) in numbers.iter().zip(1..) {
        sheet.write(0, column, format!("c{column}")).unwrap();
        sheet.write_with_format(1, column, number, &Format::new().set_num_format(code)).unwrap();
    }
    workbook.save_to_buffer().unwrap()
}

#[test]
fn a_displayed_form_is_kept_only_if_it_loses_nothing() {
    for (number, code, expected) in [
        (4_006_381_333_931.0, "0.00E+00", "4006381333931"),
        (1234.5678, "#,##0", "1234.5678"),
        (1234.5, "#,##0.00", "1,234.50"),
        (5000.0, "0,", "5000"),
        (-5.0, "0;[Red]0", "-5"),
        (1234.0, "00000", "01234"),
        (0.12345, "0%", "0.12345"),
        (0.07, "0%", "7%"),
        (45_355.212_581_018_52, "mmm-yy", "2024-03-04 05:06:07"),
        (45_352.0, "mmm yyyy", "2024-03-01"),
        (45_355.0, "dd/mm/yy", "2024-03-04"),
        (45_355.0, "dd/mm/yyyy", "04/03/2024"),
        (45_355.25, "dd/mm/yyyy", "2024-03-04 06:00:00"),
        (1.25, "[h]:mm", "30:00"),
        (0.25, "mm:ss", "06:00:00"),
    ] {
        let row: Value = annotated("a.xlsx", build_workbook(&[(number, code)]), "out.jsonl").parse().unwrap();
        assert_eq!(row["c1"], expected, "{number} as {code}");
    }
}

#[test]
fn a_workbook_keeps_its_types_and_number_formats() {
    let files = folder(&[(
        "a.xlsx",
        build_workbook(&[(1234.0, "00000"), (0.12345, "0%"), (45_355.0, "dd/mm/yyyy"), (45_355.25, "mmm-yy")]),
    )]);
    let [input, workbook, parquet] = ["a.xlsx", "b.xlsx", "b.parquet"].map(|name| files.path().join(name));
    predict_file(&input, &workbook).unwrap();
    let expected = json!([["a b", 1234, 0.12345, { "days": 45_355.0 }, { "days": 45_355.25 }, "pos", 0.75]]);
    assert_eq!(json!(read_with_library(&workbook)), expected);
    assert!(annotated("b.xlsx", fs::read(workbook).unwrap(), "out.csv").contains("a b,01234,0.12345,04/03/2024,"));
    predict_file(&input, &parquet).unwrap();
    let expected = json!([["a b", 1234, 0.12345, "Date(19786)", "TimestampMillis(1709532000000)", "pos", 0.75]]);
    assert_eq!(json!(read_with_library(&parquet)), expected);
}

#[test]
fn a_csv_column_becomes_numbers_only_if_no_cell_changes() {
    let files = folder(&[("a.csv", "text,stars,zip,version,id\n=1+1,5,007,1.10,1234567890123456789\nb,,8,1.1,1\n")]);
    for (name, id) in [("b.xlsx", json!("1234567890123456789")), ("b.parquet", json!(1_234_567_890_123_456_789_i64))] {
        predict_file(&files.path().join("a.csv"), &files.path().join(name)).unwrap();
        let expected = json!([["=1+1", 5, "007", "1.10", id, "pos", 0.75], ["b", null, "8", "1.1", 1, "pos", 0.75]]);
        assert_eq!(json!(read_with_library(&files.path().join(name))), expected, "{name}");
    }
}

#[test]
fn parquet_keeps_its_columns_and_class_names() {
    let directory = tempfile::tempdir().unwrap();
    let output = directory.path().join("out.parquet");
    let read_batch = |path: &Path| {
        let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap();
        builder.build().unwrap().next().unwrap().unwrap()
    };
    for name in ["types", "uuids", "int96"] {
        let input = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/formats/{name}.parquet"));
        predict_file(&input, &output).unwrap();
        let [before, after] = [&input, &output].map(|path| read_batch(path));
        assert_eq!(before.columns(), &after.columns()[..after.num_columns() - 2], "{name}");
    }
    let files = folder(&[("a.parquet", parquet_file::bytes(&[("so fine", 1), ("so dull", 0)]))]);
    predict_file(&files.path().join("a.parquet"), &output).unwrap();
    assert_eq!(
        SerializedFileReader::new(File::open(&output).unwrap()).unwrap().metadata().file_metadata().num_rows(),
        2
    );
    assert_eq!(shown(output, json!({})), "so fine=good | so dull=bad");
}

#[test]
fn a_text_that_is_too_long_for_a_workbook_is_an_error() {
    let error = annotated("a.txt", "long ".repeat(7000), "out.xlsx");
    assert!(error.contains("row 2, column 1 does not fit") && !error.contains("file was left"), "{error}");
}

#[test]
fn a_stray_cell_hides_no_sheet() {
    for (stray_row, added_name) in [(2, ""), (0, "checked")] {
        let mut workbook = Workbook::new();
        workbook
            .add_worksheet()
            .write_row_matrix(0, 0, [["id", "text"], ["1", "a b"], ["2", "c d"], ["3", "e f"]])
            .unwrap();
        let second = workbook.add_worksheet();
        second.write_row_matrix(0, 1, [["Text", "ID"], ["g h", "4"], ["i j", "5"]]).unwrap();
        second.write(stray_row, 3, "checked").unwrap();
        workbook.add_worksheet().write_row_matrix(0, 0, [["id", "count"], ["1", "7"]]).unwrap();
        let stray_cell = if stray_row == 0 { "" } else { "checked" };
        let expected = format!(
            "\u{feff}id,text,{added_name},sheet,predicted,confidence\n1,a b,,Sheet1,3,0.7500\n2,c d,,Sheet1,3,0.7500\n\
             3,e f,,Sheet1,3,0.7500\n4,g h,,Sheet2,3,0.7500\n5,i j,{stray_cell},Sheet2,3,0.7500\n"
        );
        assert_eq!(annotated("a.xlsx", workbook.save_to_buffer().unwrap(), "out.csv"), expected);
    }
}
