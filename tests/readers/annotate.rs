//! Labelling files with a classifier that predicts the length of each text.

use super::*;

pub fn annotated_with(name: &str, content: impl AsRef<[u8]>, out: &str, given: Value) -> String {
    let files = folder(&[(name, content)]);
    let input = files.path().join(name);
    let output = files.path().join(out);
    let lengths = |texts: &[&str]| Ok(texts.iter().map(|text| (text.len().to_string(), 0.75)).collect());
    match sentsh::data::write::annotate(Some(&input), Some(&output), &options(given), Some("review"), lengths) {
        Ok(_) => fs::read_to_string(output).unwrap(),
        Err(error) => format!("error: {error}{}", if output.exists() { " (and a file was left)" } else { "" }),
    }
}

pub fn annotated(name: &str, content: impl AsRef<[u8]>, out: &str) -> String {
    annotated_with(name, content, out, json!({}))
}

#[test]
fn each_plain_line_gets_one_answer() {
    assert_eq!(
        annotated("a.txt", "Good, 1\n\n\"Bad, 0\r\nOh, 1", "out"),
        "7\t0.7500\n0\t0.7500\n7\t0.7500\n5\t0.7500\n"
    );
    assert_eq!(annotated("a.txt", "Oh, no\n", "out.csv"), "text,predicted,confidence\n\"Oh, no\",6,0.7500\n");
    assert_eq!(annotated("a.txt", "", "out"), "");
    assert_eq!(annotated("a.txt", "some text\n".repeat(100_000), "out"), "9\t0.7500\n".repeat(100_000));
}

#[test]
fn a_table_comes_back_with_two_more_columns() {
    let table = "Review;much longer note\n=a;the first of two notes\n;the second\n";
    let expected =
        "Review;much longer note;predicted;confidence\n'=a;the first of two notes;2;0.7500\n;the second;0;0.7500\n";
    assert_eq!(annotated("a.csv", table, "out.csv"), expected);
    assert!(annotated_with("a.csv", table, "out.tsv", json!({ "text": 2 })).ends_with("\tthe second\t10\t0.7500\n"));
    assert_eq!(
        annotated("a.csv", "review\nOh, no\n\nok\n", "out"),
        "review,predicted,confidence\n\"Oh, no\",6,0.7500\n,0,0.7500\nok,2,0.7500\n"
    );
    assert_eq!(annotated("a.csv", "id,review\n", "out"), "id,review,predicted,confidence\n");
    assert_eq!(annotated("a.tsv", "7\tso good\n8\tso bad\n", "out"), "7\tso good\t7\t0.7500\n8\tso bad\t6\t0.7500\n");
    assert_eq!(
        annotated("a.csv", "body,Confidence\na b,high\n", "out.jsonl"),
        "{\"body\":\"a b\",\"Confidence\":\"high\",\"predicted_2\":\"3\",\"confidence_2\":0.7500}\n"
    );
}

#[test]
fn json_keeps_its_values_as_they_were_written() {
    let row = r#"{"id": 12345678901234567890123, "review": "ab", "user": {"age": 1.50}"#;
    let added = r#""predicted":"2","confidence":0.7500}"#;
    assert_eq!(
        annotated("a.jsonl", format!("{row}}}\n{{}}\n"), "out"),
        format!("{row},{added}\n{{{}\n", added.replace('2', "0"))
    );
    assert_eq!(annotated("a.json", format!("[{row}\n}}]"), "out"), format!("[\n{row},{added}\n]\n"));
}

#[test]
fn workbooks_and_parquet_come_back_as_csv() {
    let workbook = annotated("a.xlsx", fs::read(WORKBOOK).unwrap(), "out");
    assert!(workbook.starts_with(
        "\u{feff}Review,Stars,Day,sheet,predicted,confidence\nLovely room,5,2024-03-01,Train,11,0.7500\n"
    ));
    assert_eq!(
        annotated("a.parquet", parquet_file::bytes(&[("so fine", -1)]), "out"),
        "sentence,label,predicted,confidence\nso fine,-1,7,0.7500\n"
    );
}

#[test]
fn csv_keeps_its_byte_order_mark_and_its_cells() {
    let table = "id,review\r\n1,\"a\r\nb\"\r\n2,Oh, no,\r\n+A1&B1,c\r\n";
    let expected =
        "id,review,predicted,confidence\n1,\"a\r\nb\",4,0.7500\n2,\"Oh, no,\",7,0.7500\n'+A1&B1,c,1,0.7500\n";
    assert_eq!(annotated("a.csv", table, "out.csv"), expected);
    assert_eq!(annotated("a.csv", format!("\u{feff}{table}"), "out.csv"), format!("\u{feff}{expected}"));
    assert!(annotated("a.csv", format!("\u{feff}{table}"), "out.jsonl").starts_with('{'));
    assert_eq!(annotated("a.csv", "review,note\nab,--\n--,--\n", "out.jsonl").lines().count(), 2);
}

#[test]
fn columns_of_one_name_get_different_keys() {
    assert_eq!(
        annotated("a.csv", "review,id,id\nab,1,2\n", "out.jsonl"),
        "{\"review\":\"ab\",\"id\":\"1\",\"id_3\":\"2\",\"predicted\":\"2\",\"confidence\":0.7500}\n"
    );
    assert!(annotated("a.jsonl", r#"{"review": "ab", "confidence": {"by": 1}}"#, "out").contains("confidence_2"));
}

#[test]
fn int96_timestamps_keep_their_nanoseconds() {
    assert_eq!(
        annotated("a.parquet", include_bytes!("../fixtures/formats/int96.parquet"), "out.csv"),
        "text,ns,far,predicted,confidence\n\
         good,2024-03-01 10:00:00.250123456,,4,0.7500\n\
         bad,,9999-12-31 23:59:59.999999,3,0.7500\n\
         fine,1969-12-31 23:59:59.999999999,2024-03-01 10:00:00.250123,4,0.7500\n"
    );
}

#[test]
fn a_failure_leaves_no_file() {
    let late = annotated("a.json", format!("[{}{{oops", "{\"review\": \"a\"},\n".repeat(9000)), "out");
    assert!(late.ends_with("line 9001: not valid JSON: key must be a string"), "{late}");
    assert_fails(annotated("a.txt", "a\n", "out.pdf"), "out.pdf: a table can be saved as .csv");
    for (rows, line) in [("1,Paid 1,000 for it\n", 2), ("My day,so good\nOh, no,so bad\n", 3)] {
        let error = annotated("a.csv", format!("id,review\n{rows}"), "out");
        assert!(error.contains(&format!("line {line}: ")) && error.ends_with("`--separator TEXT`"), "{error}");
    }
    assert_fails(annotated_with("a.txt", "a\n", "out", json!({ "label": 1 })), "`label` does not apply");
}

#[test]
fn json_documents_keep_their_keys_indexes_and_long_numbers() {
    let added = r#""predicted":"2","confidence":0.7500"#;
    let expected = format!("{{\"index\":\"r7\",\"review\":\"ab\",\"id\":123456789012345678901234,{added}}}\n");
    for document in [
        r#"{"r7": {"review": "ab", "id": 123456789012345678901234}}"#,
        r#"{"review": {"r7": "ab"}, "id": {"r7": 123456789012345678901234}}"#,
        r#"{"columns": ["review", "id"], "index": ["r7"], "data": [["ab", 123456789012345678901234]]}"#,
        r#"{"data": [{"index":"r7","review":"ab","id":123456789012345678901234}]}"#,
    ] {
        assert_eq!(annotated("a.json", document, "out.jsonl"), expected, "{document}");
        assert_eq!(
            annotated("a.json", document, "out.csv"),
            "index,review,id,predicted,confidence\nr7,ab,123456789012345678901234,2,0.7500\n"
        );
    }
}

#[test]
fn json_keeps_its_types_nulls_and_lists() {
    assert_eq!(
        annotated_with("a.json", r#"[["ab", 1.50, null, true]]"#, "out.jsonl", json!({ "text": 1 })),
        "{\"column1\":\"ab\",\"column2\":1.50,\"column3\":null,\"column4\":true,\"predicted\":\"2\",\"confidence\":0.7500}\n"
    );
    assert_eq!(
        annotated("a.jsonl", r#"{"review": ["ab"], "tags": [7], "none": [], "price": 1.50}"#, "out.csv"),
        "review,tags,none,price,predicted,confidence\nab,[7],[],1.50,2,0.7500\n"
    );
}

#[test]
fn a_key_that_a_table_has_no_column_for_is_an_error() {
    let rows = format!("{}{{\"review\": \"a\", \"late\": 1}}\n", "{\"review\": \"a\"}\n".repeat(400));
    assert_fails(annotated("a.jsonl", &rows, "out.csv"), "line 401: `late` is not in the first rows");
    assert!(annotated("a.jsonl", &rows, "out.jsonl").contains("\"late\": 1,"));
}

#[test]
fn parquet_keeps_its_uuids_times_and_types() {
    assert_eq!(
        annotated("a.parquet", include_bytes!("../fixtures/formats/uuids.parquet"), "out.csv"),
        "uid,text,predicted,confidence\n\
         9c4e7b1a-f0d2-4e88-b3a5-c1ffe2d0a901,good,4,0.7500\n\
         9c4e7b1a-f0d2-4e88-b3a5-c1ffe2d0a902,bad,3,0.7500\n"
    );
    // The expected values are those that pyarrow reads.
    let types = include_bytes!("../fixtures/formats/types.parquet");
    let rows: Value = serde_json::from_str(&annotated("a.parquet", types, "out.json")).unwrap();
    let expected = json!({
        "text": "good", "id": 812345678901234567_u64, "ms": "2024-03-01 10:00:00.250",
        "us": "2024-03-01 10:00:00.250123", "ns": "2024-03-01 10:00:00.250123",
        "tz": "2024-03-01 10:00:00.250123+00:00", "d": "2024-03-01", "dec": "12.50", "bin": "\\xff\\xfe\u{1}\\x80",
        "lst": ["a,b", "c\"d"], "st": { "a": 1, "b": "x" }, "u64": 9223372036854775813_u64, "t": "09:30:00.000000",
        "dur": "5000000 µs", "cat": "a", "predicted": "4", "confidence": 0.75,
    });
    assert_eq!(rows[0], expected);
    assert_eq!([&rows[1]["id"], &rows[1]["dec"], &rows[1]["lst"]], [&json!(null), &json!("-0.05"), &json!([])]);
    let table = annotated("a.parquet", types, "out.tsv");
    assert!(table.contains("\tst.a\tst.b\t") && table.contains("\t2024-03-01 10:00:00.250123+00:00\t"), "{table}");
}

#[test]
fn a_workbook_keeps_what_its_cells_display() {
    assert_eq!(
        annotated("a.xlsx", include_bytes!("../fixtures/formats/formats.xlsx"), "out.csv"),
        "\u{feff}text,zip,pct,dur,ts,big,bool,err,phone,money,t,predicted,confidence\n\
         @harbour thanks,01234,15%,26:05:00,2024-03-01 10:00:00.250,812345678901234600,TRUE,#DIV/0!,+49 30 123,0.3,0:00:00,15,0.7500\n\
         bad voyage,00501,50%,00:05:00,2024-03-01 0:00:00,1000000000000000000000,FALSE,#REF!,-,1234.5,9:30:00,10,0.7500\n"
    );
}

#[test]
fn stray_quotes_in_one_column_merge_no_texts() {
    let merged = "review\n\"Best ever\nlove it\nonly 5\"\n";
    for sign_of_no_quoting in ["Oh, no\n", "\"never closed\n"] {
        assert_fails(annotated("a.csv", format!("{merged}{sign_of_no_quoting}"), "out"), "line 2 to line 4");
    }
    assert!(annotated("a.csv", merged, "out").ends_with("\n\"Best ever\nlove it\nonly 5\",24,0.7500\n"));
    assert!(annotated("a.csv", "review\nOh, \"no\"\n", "out").ends_with("\n\"Oh, \"\"no\"\"\",8,0.7500\n"));
}
