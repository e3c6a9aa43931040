//! Property tests: files from a standard writer are read back unchanged, and no file causes a panic.

use proptest::prelude::*;
use sentsh::Split;
use sentsh::data::Row;

use super::*;

fn pairs() -> impl Strategy<Value = Vec<(String, String)>> {
    prop::collection::vec(("[a=\"é][ab ,;\"'\t\n好|@]{0,12}[b\"]", "pos|neg"), 1..12)
}

fn read_back(path: &Path) -> Vec<(String, String)> {
    let dataset = read::rows(path, &DatasetOptions::default()).unwrap();
    dataset.train.iter().map(|row| (row.text.to_string(), row.label.to_string())).collect()
}

proptest! {
    #![proptest_config(configure_proptest())]

    #[test]
    fn a_saved_split_reads_back_before_and_after_prediction(
        pairs in pairs(),
        from in "csv|tsv|jsonl",
        to in "csv|tsv|jsonl|json",
    ) {
        let files = tempfile::tempdir().unwrap();
        let saved = files.path().join(format!("a.{from}"));
        let annotated = files.path().join(format!("b.{to}"));
        let rows = pairs.iter().zip(0..).map(|((text, label), at)| Row::new(at, &**text, label.as_str().into()));
        Split::from_iter(rows).save(&saved).unwrap();
        prop_assert_eq!(&read_back(&saved), &pairs);
        let answers = |texts: &[&str]| Ok(vec![("pos".to_owned(), 1.0); texts.len()]);
        let rows = sentsh::data::write::annotate(Some(&saved), Some(&annotated), &DatasetOptions::default(), Some("text"), answers);
        prop_assert_eq!((rows, read_back(&annotated)), (Ok(pairs.len()), pairs));
    }

    #[test]
    fn any_separator_and_line_end_reads_back(pairs in pairs(), separator in "[,;\t]", windows: bool) {
        let end = if windows { csv::Terminator::CRLF } else { csv::Terminator::Any(b'\n') };
        let separator = separator.as_bytes()[0];
        let mut table = csv::WriterBuilder::new().delimiter(separator).terminator(end).from_writer(Vec::new());
        table.write_record(["label", "text"]).unwrap();
        for (text, label) in &pairs {
            table.write_record([label, text]).unwrap();
        }
        let files = folder(&[("a.csv", table.into_inner().unwrap())]);
        prop_assert_eq!(read_back(&files.path().join("a.csv")), pairs);
    }

    #[test]
    fn stray_quotes_never_silently_change_the_number_of_rows(
        texts in prop::collection::vec(r#""?(fine|dull|so "" so) day"?"#, 4..12),
        separator in "[,\t]",
    ) {
        let rows = texts.iter().zip(1..).map(|(text, id)| format!("{id},{text},{}\n", ["pos", "neg"][id % 2]));
        let table = format!("id,text,label\n{}", rows.collect::<String>()).replace(',', &separator);
        let files = folder(&[("a.csv", table)]);
        match read::rows(files.path().join("a.csv"), &DatasetOptions::default()) {
            Ok(dataset) => prop_assert_eq!(dataset.train.len(), texts.len()),
            Err(error) => prop_assert!(separator == "," && error.to_string().contains("stray quotes"), "{}", error),
        }
    }

    #[test]
    fn no_file_panics(
        content in r#"(text|label|pos|1|a b|é|sep=|__label__|[,;\t\n\n\r" (){}\[\]:\\]){0,30}"#,
        name in r"a\.(csv|txt|json)",
    ) {
        let files = folder(&[(&*name, &content), (&name.replace("a.", "b."), &content)]);
        let answers = |texts: &[&str]| Ok(vec![("pos".to_owned(), 1.0); texts.len()]);
        shown(files.path(), json!({}));
        read(&name, &content);
        let input = files.path().join(&name);
        let output = files.path().join("out");
        let written = sentsh::data::write::annotate(Some(&input), Some(&output), &DatasetOptions::default(), None, answers);
        prop_assert!(written.is_err() || output.exists());
    }
}
