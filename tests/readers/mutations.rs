//! No damage to a valid file causes a panic.

use proptest::prelude::*;

use super::*;

const SEEDS: [(&str, &[u8]); 9] = [
    ("a.csv", "Survey,\r\nid,text,label\r\n1,\"é, \"\"b\"\"\r\nc\",pos\r\n2,d e,neg\r\n3,\"f,pos\r\n".as_bytes()),
    ("a.csv", b"text\n\"a\nb\"\nc d\n\n"),
    ("a.tsv", b"\"a b\t1\nc d\t0\n\ne f\"\t1\r\"g\th\"\t0"),
    ("a.jsonl", br#"{"text": "a \ud83d", "cats": {"x": 1, "y": 0}, "n": [-1.5e3]}"#),
    ("a.json", br#"[{"data": {"text": "a b"}, "annotations": [{"result": [{"from_name": "q", "value": {"choices": ["x"]}}]}]}]"#),
    ("a.json", br#"{"columns": ["text", "label"], "index": [0], "data": [["a b", 1]]}"#),
    ("a.parquet", include_bytes!("../fixtures/formats/int96.parquet")),
    ("a.parquet", include_bytes!("../fixtures/formats/nested.parquet")),
    ("a.xlsx", include_bytes!("../fixtures/formats/formats.xlsx")),
];

proptest! {
    #![proptest_config(configure_proptest())]

    #[test]
    fn a_mutated_file_gives_rows_or_an_error_that_names_a_file(
        (name, seed) in prop::sample::select(&SEEDS[..]),
        edits in prop::collection::vec(
            (any::<prop::sample::Index>(), 0..3usize, prop_oneof![any::<u8>(), prop::sample::select(&b"\",\t\r\n[]{}:\\"[..])]),
            1..5,
        ),
        output_name in r"out\.(txt|csv|jsonl|xlsx|parquet)",
    ) {
        let mut bytes = seed.to_vec();
        for (index, removed, inserted) in edits {
            let start = index.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + removed), [inserted]);
        }
        let outcome = read(name, &bytes);
        prop_assert!(!outcome.starts_with("error: ") || outcome.contains(name) || outcome.contains("a has no labelled"), "{}", outcome);
        let files = folder(&[(name, bytes)]);
        let output = files.path().join(output_name);
        let predict = |texts: &[&str]| Ok(vec![("pos".to_owned(), 1.0); texts.len()]);
        let written = sentsh::data::write::annotate(Some(&files.path().join(name)), Some(&output), &DatasetOptions::default(), None, predict);
        prop_assert!(written.is_err() || output.exists());
    }
}
