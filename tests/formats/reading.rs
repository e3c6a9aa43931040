//! Rows are read as they were written, or the error says why they cannot be.

use std::path::Path;

use sentsh::Split;
use sentsh::data::{DatasetOptions, Row, read};

use crate::program::Sandbox;

/// The rows of a file as `text=label`, or the error message.
fn rows(name: &str, content: impl AsRef<[u8]>) -> Result<Vec<String>, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, content).unwrap();
    let dataset = read::rows(path, &DatasetOptions::default()).map_err(|error| error.to_string())?;
    Ok(dataset.rows().map(|row| format!("{}={}", row.text, row.label)).collect())
}

#[track_caller]
fn assert_error(result: Result<Vec<String>, String>, expected: &str) {
    assert!(result.as_ref().is_err_and(|error| error.contains(expected)), "{result:?}");
}

#[test]
fn stray_quotes_in_a_tsv_are_part_of_the_texts() {
    let table = "id\ttext\tlabel\n1\tworks well\tpos\n2\t\"Best ever they said\tneg\n3\the said \"\" and left\tpos\n\
                 4\tbroke\tneg\n5\tscreen is 5\"\tpos\n6\tawful\tneg\n";
    let expected = [
        "works well=pos",
        "\"Best ever they said=neg",
        "he said \"\" and left=pos",
        "broke=neg",
        "screen is 5\"=pos",
        "awful=neg",
    ];
    assert_eq!(rows("a.tsv", table).unwrap(), expected);
    let pasted = "0\t\"like \"\"help\"\" now \n1\tfine\n2\tthe end\" \n1\t\"Good, really\" \n";
    assert_eq!(rows("a.tsv", pasted).unwrap().len(), 4);
}

#[test]
fn stray_quotes_in_a_csv_are_an_error_that_names_the_lines() {
    let table = "id,text,label\n1,works well,pos\n2,\"Best ever they said,neg\n3,love it,pos\n4,broke at once,neg\n\
                 5,fine,pos\n6,the screen is only 5\",pos\n7,awful,neg\n8,great,pos\n";
    assert_error(rows("a.csv", table), "line 3 to line 7");
    for table in [
        "text,label\n\"Good, cheap\",pos\n\"Best ever,neg\nonly 5\",pos\nawful,neg\n",
        "label;text\npos;fine\nneg;\"Best ever\npos;only 5\"\nneg;awful\n",
    ] {
        assert_error(rows("a.csv", table), "line 3 to line 4");
    }
}

#[test]
fn quoted_texts_with_commas_and_line_breaks_stay_whole() {
    let table = "text,label\n\"Good, cheap\nand fast\",pos\n\"Paid 1,000\nfor this\",neg\n";
    assert_eq!(rows("a.csv", table).unwrap(), ["Good, cheap\nand fast=pos", "Paid 1,000\nfor this=neg"]);
    let table = "stars,text\n1,\"Awful.\n\nNever again\"\n2,\"Two things:\n1,slow\n2,loud\"\n";
    assert_eq!(rows("a.csv", table).unwrap(), ["Awful.\n\nNever again=1", "Two things:\n1,slow\n2,loud=2"]);
}

#[test]
#[ignore = "needs third-party files in ../shared/wild"]
fn tweets_pasted_beside_their_labels_are_all_read() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/wild/tweeteval");
    let [labels, texts] =
        ["val_labels.txt", "val_text.txt"].map(|name| std::fs::read_to_string(folder.join(name)).unwrap());
    let table: String = labels.lines().zip(texts.lines()).map(|(label, text)| format!("{label}\t{text}\n")).collect();
    assert_eq!(rows("a.tsv", table).unwrap().len(), 2000);
}

#[test]
fn a_fasttext_label_before_a_tab_may_contain_spaces() {
    let lines = "__label__very negative\tThe router was shoddy\n__label__very positive\tThe jacket was superb\n";
    let expected = ["The router was shoddy=very negative", "The jacket was superb=very positive"];
    assert_eq!(rows("a.txt", lines).unwrap(), expected);
    assert_error(rows("a.txt", "__label__a\tfine\n__label__a __label__b\tdull\n"), "line 2: there are 2 labels");
}

#[test]
fn arff_is_an_error_that_names_the_format() {
    let file = "% shop reviews\n@relation shop\n\n@attribute text string\n@attribute class {pos,neg}\n\n@data\n\
                'The tent was fine',pos\n'The tent was awful',neg\n";
    for name in ["a.arff", "a.txt", "a.csv"] {
        assert_error(rows(name, file), "ARFF");
    }
}

#[test]
fn the_fields_of_a_parquet_struct_are_columns() {
    let rows = rows("a.parquet", include_bytes!("../fixtures/formats/nested.parquet"));
    assert_eq!(rows.unwrap(), ["a fine day=1", "a dull day=0"]);
}

#[test]
fn an_export_changes_only_formulas() {
    let texts = ["@united thanks (really)", "-1 star", "+49 30 123", "=HYPERLINK(A1)"];
    let split = Split::from_iter(texts.iter().zip(0..).map(|(text, id)| Row::new(id, *text, "pos".into())));
    let folder = tempfile::tempdir().unwrap();
    let [table, lines] = ["a.csv", "a.jsonl"].map(|name| folder.path().join(name));
    split.save(&table).unwrap();
    split.save(&lines).unwrap();

    let cells: Vec<_> =
        csv::Reader::from_path(table).unwrap().records().map(|row| row.unwrap()[1].to_owned()).collect();
    assert_eq!(cells, [texts[0], texts[1], texts[2], "'=HYPERLINK(A1)"]);
    let lines = std::fs::read_to_string(lines).unwrap();
    let objects = lines.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    assert_eq!(objects.map(|object| object["text"].clone()).collect::<Vec<_>>(), texts);
}

#[test]
fn sentiment140_is_read_as_utf8() {
    let sandbox = Sandbox::new();
    let rows: [&[u8]; 2] = ["4,1,d,q,u,un café ♥\n".as_bytes(), b"0,2,d,q,u,caf\xe9 closed\n"];
    sandbox.write("data/sentiment140/training.csv", rows.concat());
    let code =
        r#"let d = dataset("sentiment140"); let all = d.train.texts + d.dev.texts + d.test.texts; all.sort(); all"#;
    assert_eq!(sandbox.ok(&["--data-dir", "data", "-e", code]), "[\"caf\u{fffd} closed\", \"un café ♥\"]");
}
