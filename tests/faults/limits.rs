//! Input above a limit, or with a false header, is rejected using little memory. The error gives its location and
//! cause.

use std::io::{Cursor, Write};

use sentsh::limits::*;

use super::under;
use crate::parquet_file;
use crate::program::Sandbox;

fn with_commas(number: usize) -> String {
    indicatif::HumanCount(number as u64).to_string()
}

/// If it were not rejected, each input would exceed one of these limits. The second is on CPU time, to end a hang.
const ULIMITS: &str = "ulimit -v 3000000; ulimit -t 60";
const EXPANDS_TOO_MUCH: &str = "it unpacks to more than 1000 times its size";

#[track_caller]
fn assert_rejected(name: &str, bytes: impl AsRef<[u8]>, function: &str, expected: &str) {
    let sandbox = Sandbox::new();
    sandbox.write(name, bytes);
    let output = under(ULIMITS, &sandbox, &["-e", &function.replace("FILE", &format!("{name:?}"))]);
    output.fails(1, expected);
    output.fails(1, &format!("error: {name}"));
}

/// A Zstandard file that holds `start`, followed by about `mebibytes` of repetitions of `unit`.
fn compressed(start: &str, unit: &str, mebibytes: usize) -> Vec<u8> {
    let frame = |text: &str| {
        let mut frame = Vec::new();
        let format = niffler::compression::Format::Zstd;
        let compressor = niffler::get_writer(Box::new(&mut frame), format, niffler::Level::One);
        compressor.unwrap().write_all(text.as_bytes()).unwrap();
        frame
    };
    [frame(start), frame(&unit.repeat((1 << 20) / unit.len())).repeat(mebibytes)].concat()
}

fn zipped(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// A workbook whose cells at `references` all hold one shared `text`.
fn workbook(text: &str, references: impl Iterator<Item = String>) -> Vec<u8> {
    let relation = |kind: &str, target: &str| {
        let kind = format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(r#"<Relationships><Relationship Id="a" Type="{kind}" Target="{target}"/></Relationships>"#)
    };
    let cells: String =
        references.map(|reference| format!(r#"<row><c r="{reference}" t="s"><v>0</v></c></row>"#)).collect();
    zipped(&[
        ("_rels/.rels", relation("officeDocument", "xl/workbook.xml").as_bytes()),
        ("xl/workbook.xml", br#"<workbook><sheets><sheet name="One" r:id="a"/></sheets></workbook>"#),
        ("xl/_rels/workbook.xml.rels", relation("worksheet", "worksheets/one.xml").as_bytes()),
        ("xl/sharedStrings.xml", format!("<sst><si><t>{text}</t></si></sst>").as_bytes()),
        ("xl/worksheets/one.xml", format!("<worksheet><sheetData>{cells}</sheetData></worksheet>").as_bytes()),
    ])
}

#[test]
fn the_docs_give_the_same_limits_as_the_code() {
    let page = include_str!("../../docs/limits.md");
    let counts = [
        ("Cells of a row", MAX_CELLS),
        ("Columns", MAX_COLUMNS),
        ("Labels", MAX_LABELS),
        ("Depth of JSON", MAX_JSON_DEPTH),
        ("Depth of a tree", MAX_TREE_DEPTH),
        ("Depth of folders", MAX_FOLDER_DEPTH),
        ("Decompressed size", MAX_RATIO as usize),
        ("Dimensions", MAX_DIM),
        ("Units", MAX_UNITS),
        ("Width", MAX_WIDTH),
        ("Operations", MAX_OPERATIONS),
        ("Depth of layers", MAX_LAYER_DEPTH),
        ("Weights", MAX_WEIGHTS),
        ("Models inside", MAX_NESTED_MODELS),
        ("Depth of models", MAX_MODEL_DEPTH),
    ];
    let sizes = [("A text", MAX_TEXT), ("A row", MAX_ROW), ("Decompressed size", RATIO_EXEMPT_BYTES as usize)];
    let sizes = sizes.map(|(what, bytes)| (what, format!("{} MiB", bytes >> 20)));
    for (what, limit) in counts.map(|(what, count)| (what, with_commas(count))).into_iter().chain(sizes) {
        let row = page.lines().find(|line| line.starts_with(&format!("| {what}"))).unwrap_or_default();
        assert!(row.replace(", ", " ").contains(&format!(" {limit} ")), "{what}: {limit}");
    }
}

#[test]
fn texts_rows_and_tables_that_are_too_large() {
    let start = "text,label\ngood,1\nbad,0\n";
    let data = "dataset(FILE)";
    assert_rejected(
        "a.csv.zst",
        compressed(start, "word ", 17),
        data,
        "line 4: a text is longer than the limit of 16 MiB",
    );
    assert_rejected(
        "a.csv.zst",
        compressed(start, "word ", 200),
        data,
        "line 4: a row is longer than the limit of 64 MiB",
    );
    for cell in ["\"quoted\",", "\"never closed,"] {
        assert_rejected(
            "a.csv",
            format!("{start}{}", cell.repeat(MAX_CELLS + 1)),
            data,
            "line 4: a row has more cells",
        );
    }
    assert_rejected("a.csv", format!("text,label{}\ngood,1\n", ",".repeat(MAX_COLUMNS)), data, "20,002 columns");
    let documents = zipped(&[("pos/1.txt", b"good"), ("pos/2.txt", b"fine"), ("neg/1.txt", &vec![b'a'; MAX_TEXT + 1])]);
    assert_rejected("a.zip", documents, data, "neg/1.txt: a text is longer");
}

#[test]
fn too_many_labels() {
    let rows: String = (0..50_000).map(|row| format!("text {row},class {row}\n")).collect();
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", format!("text,label\n{rows}"));
    sandbox.write("old.model", include_bytes!("../fixtures/classifiers/format-1.model"));
    for command in [&["compare"][..], &["audit"], &["score", "old.model"]] {
        under(ULIMITS, &sandbox, &[command, &["a.csv", "--label", "label"]].concat())
            .fails(1, "a.csv, line 1002: there are more different labels than the limit of 1,000");
    }
}

#[test]
fn too_many_models_in_one() {
    let code = "let m = models::bow(); for level in 0..14 { m = ensemble([m, m, m, m, m, m, m, m]); }";
    under(ULIMITS, &Sandbox::new(), &["-e", code]).fails(1, "would hold 2,097,152 models; the limit is 1,000,000");
}

#[test]
fn json_that_is_too_deep_or_too_wide() {
    let nested = |depth: usize| {
        let open = "[".repeat(depth - 1);
        let close = "]".repeat(depth - 1);
        format!("{{\"text\": \"good\", \"label\": 1}}\n{{\"text\": \"bad\", \"label\": 0, \"more\": {open}{close}}}\n")
    };
    let sandbox = Sandbox::new();
    sandbox.write("a.jsonl", nested(MAX_JSON_DEPTH));
    sandbox.ok(&["audit", "a.jsonl"]);
    for depth in [MAX_JSON_DEPTH + 1, 1_000_000] {
        assert_rejected("a.jsonl", nested(depth), "dataset(FILE)", "line 2: JSON is nested more than 127 deep");
    }
    let keys: String = (0..300_000).map(|key| format!("\"{key}\": 1, ")).collect();
    assert_rejected("a.json", format!("{{{keys}\"last\": 1}}"), "dataset(FILE)", "line 1: the rows have over 20,000");
    assert_rejected(
        "a.json.zst",
        compressed("{\"rows\": [", "0,", 200),
        "dataset(FILE)",
        "line 1: the JSON value would take",
    );
}

#[test]
fn files_that_expand_too_much() {
    let line = format!("{},1\n", "word ".repeat(20_000));
    for function in ["dataset(FILE)", "lexicon(FILE)", "results(FILE)"] {
        assert_rejected("a.csv.zst", compressed("text,label\n", &line, 50_000), function, EXPANDS_TOO_MUCH);
    }
    assert_rejected(
        "a.vec.zst",
        compressed("a 1\n", &format!("{}\n", " ".repeat(99_999)), 50_000),
        "vectors(FILE)",
        EXPANDS_TOO_MUCH,
    );
    let header = format!("text,label{}\n", ",other".repeat(100));
    assert_rejected("a.csv.zst", compressed(&header, "a,1\n", 20), "dataset(FILE)", "the rows read so far would take");

    let nested = zipped(&[("a.csv.zst", &compressed("text,label\n", &line, 50_000))]);
    assert_rejected("a.zip", nested, "dataset(FILE)", EXPANDS_TOO_MUCH);
    let mut false_size = zipped(&[("a.csv", b"text,label\n")]);
    let directory = false_size.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    false_size[directory + 24..][..4].fill(0x7f);
    assert_rejected("a.zip", false_size, "dataset(FILE)", EXPANDS_TOO_MUCH);
}

#[test]
fn workbooks_and_parquet_that_expand_too_much() {
    let text = "word ".repeat(6000);
    assert_rejected(
        "a.xlsx",
        workbook(&text, (1..10_000).map(|row| format!("A{row}"))),
        "dataset(FILE)",
        EXPANDS_TOO_MUCH,
    );
    let far_apart = workbook("word", ["A1", "CA1000000"].map(String::from).into_iter());
    assert_rejected(
        "a.xlsx",
        far_apart,
        "dataset(FILE)",
        "sheet `One`, row 1000000, column 79: the cells read so far would take",
    );
    assert_rejected("a.parquet", parquet_file::bytes(&vec![(&*text, 1); 10_000]), "dataset(FILE)", EXPANDS_TOO_MUCH);
}

#[test]
fn headers_that_declare_more_than_the_file_contains() {
    let read = "vectors(FILE)";
    assert_rejected("a.vec", "4000000000 300\n", read, "line 2: the file ends after 0 words");
    assert_rejected(
        "a.bin",
        b"18446744073709551615 16384\na \0\0\0\x80",
        read,
        "word 1 of 18446744073709551615: the file is truncated",
    );
    assert_rejected("a.vec", "2 4000000000\na 1\n", read, "line 1: vectors have at most 16384 dimensions");

    let array = br#"{"a":{"dtype":"F32","shape":[1000000,1000000],"data_offsets":[0,4000000000000]}}"#;
    for header in [[&u64::MAX.to_le_bytes()[..], b"{}"], [&(array.len() as u64).to_le_bytes(), array]] {
        assert_rejected("a.model", header.concat(), "classifier(FILE)", "not a sentsh classifier, or it is truncated");
        let sandbox = Sandbox::new();
        sandbox.write("bert/config.json", include_bytes!("../fixtures/encoders/bert/config.json"));
        sandbox.write("bert/tokenizer.json", include_bytes!("../fixtures/encoders/bert/tokenizer.json"));
        sandbox.write("bert/model.safetensors", header.concat());
        under(ULIMITS, &sandbox, &["-e", r#"encoder("bert")"#])
            .fails(1, "bert: model.safetensors: the file is damaged");
    }
    under(ULIMITS, &Sandbox::new(), &["predict", "/dev/zero"]).fails(1, "not a sentsh classifier");

    let whole: serde_json::Value = serde_json::from_slice(include_bytes!("../fixtures/results/format-1.json")).unwrap();
    let with_gold = |gold: Vec<String>| {
        let mut results = whole.clone();
        results["datasets"][0]["gold"] = gold.into();
        results.to_string()
    };
    assert_rejected("a.json", with_gold(vec!["good".into(); 9999]), "results(FILE)", "predictions for the 9999 rows");
    assert_rejected(
        "a.json",
        with_gold((0..99_999).map(|index| index.to_string()).collect()),
        "results(FILE)",
        "different labels",
    );
}
