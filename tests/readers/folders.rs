//! Folders and archives of several files.

use std::io::Write;

use super::*;

fn read_all(files: &[(&str, &str)]) -> String {
    shown(folder(files).path(), json!({}))
}

const MOVIES: [(&str, &str); 9] = [
    ("README", "About the data"),
    ("imdb.vocab", "the\nand\n"),
    ("test/neg/0_2.txt", "Slow, long"),
    ("test/pos/0_9.txt", "A joy"),
    ("train/neg/0_1.txt", "Dull.\nVery dull.\n"),
    ("train/pos/0_8.txt", "Fine"),
    ("train/pos/1_7.txt", "Superb"),
    ("train/unsup/0_0.txt", "Who knows"),
    ("train/urls_pos.txt", "http://example.org/1\n"),
];

#[test]
fn a_folder_for_each_label_also_in_a_zip() {
    let expected = "Dull.\nVery dull.=neg | Fine=pos | Superb=pos /  / Slow, long=neg | A joy=pos";
    assert_eq!(read_all(&MOVIES), expected);
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in MOVIES {
        archive.start_file(format!("movies/{name}"), zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    assert_eq!(read("movies.zip", archive.finish().unwrap().into_inner()), expected);
}

#[test]
fn a_file_for_each_label() {
    let bad = "Slow, long\n\nDull, sadly\n";
    let good = "A joy\n";
    let expected = "Slow, long=neg | Dull, sadly=neg | A joy=pos";
    assert_eq!(read_all(&[("films.neg", bad), ("films.pos", good), ("readme.txt", "Hello")]), expected);
    assert_eq!(read_all(&[("neg/all.txt", bad), ("pos/all.txt", good)]), expected);
    assert_eq!(
        read_all(&[("train_neg.txt", bad), ("train_pos.txt", good), ("test_pos.txt", "Fun\n")]),
        format!("{expected} /  / Fun=pos")
    );
    assert_eq!(
        read_all(&[("joy.csv", "id,text\n1,so glad\n"), ("anger.csv", "id,text\n2,so cross\n")]),
        "so cross=anger | so glad=joy"
    );
}

#[test]
fn labels_inside_a_file_take_priority_over_its_name() {
    assert_eq!(read_all(&[("neg.csv", "text,label\na b,1\n"), ("pos.csv", "label,text\n0,c d\n")]), "a b=1 | c d=0");
}

#[test]
fn split_files_keep_their_splits_and_lose_their_unlabelled_rows() {
    let train = ("train.tsv", "sentence\tlabel\na b\t1\nc d\t0\n");
    let dev = ("dev.tsv", "sentence\tlabel\ne f\t0\n");
    let side = ("original/dictionary.txt", "a|1\nb|2\n");
    for test in ["index\tsentence\n0\tg h\n1\ti j\n", "sentence\tlabel\ng h\t-1\n"] {
        assert_eq!(read_all(&[train, dev, side, ("test.tsv", test)]), "a b=1 | c d=0 / e f=0");
    }
    let files = folder(&[train, ("test.tsv", "index\tsentence\n0\tg h\n")]);
    assert_eq!(shown(files.path(), json!({ "label": "label" })), "a b=1 | c d=0");
    assert_fails(
        read_all(&[("train.csv", "id,text\n1,a b\n"), ("test.csv", "id,text\n2,c d\n")]),
        "no column looks like the label",
    );
}

#[test]
fn texts_and_labels_in_parallel_files() {
    let texts = ("train_text.txt", "Well, fine\nOh, no\n");
    let mapping = ("mapping.txt", "0\tnegative\n1\tpositive");
    assert_eq!(read_all(&[texts, mapping, ("train_labels.txt", "1\n0\n\n")]), "Well, fine=positive | Oh, no=negative");
    assert_eq!(read_all(&[("reviews.txt", "a b\nc d\n"), ("labels.txt", "x\ny\n")]), "a b=x | c d=y");
    assert_fails(read_all(&[texts, ("train_labels.txt", "1\n")]), "one label for each text");
    let keyed = [("x_train.csv", "id,text\n1,a b\n2,c d\n"), ("y_train.csv", "id,label\n2,pos\n1,neg\n")];
    assert_fails(read_all(&keyed), "y_train.csv, line 2: the rows are not in the order");
}

#[test]
fn equal_rows_of_two_files_have_different_ids() {
    let files = folder(&[("train.csv", "text,label\na b,1\n"), ("test.csv", "text,label\na b,1\n")]);
    let dataset = read::rows(files.path(), &DatasetOptions::default()).unwrap();
    assert_ne!(dataset.train[0].id, dataset.test[0].id);
}

#[test]
fn a_file_name_keeps_its_meaning_as_a_label() {
    for (names, labels) in [
        (["bad", "good", "not_good"], ["bad", "good", "not good"]),
        (["A+", "A-", "A"], ["a+", "a-", "a"]),
        (["grade_A+", "grade_A-", "grade_B"], ["a+", "a-", "b"]),
        (["negative", "non_negative", "very_negative"], ["negative", "non negative", "very negative"]),
        (["non_negative", "non_neutral", "non_positive"], ["non negative", "non neutral", "non positive"]),
        (["maybe_spam", "not_spam", "spam"], ["maybe spam", "not spam", "spam"]),
        (["-1", "1.1", "1.10"], ["-1", "1.1", "1.10"]),
        (["neg_1", "neg_2", "pos_1"], ["neg", "neg", "pos"]),
    ] {
        let names = names.map(|name| format!("{name}.txt"));
        let files = names.each_ref().map(|name| (name.as_str(), "a b\n"));
        assert_eq!(read_all(&files), labels.map(|label| format!("a b={label}")).join(" | "));
    }
    let files = [("books_pos.txt", "a b\n"), ("dvd_pos.txt", "c d\n"), ("dvd_neg.txt", "e f\n")];
    assert_fails(read_all(&files), "`books pos` and `dvd pos`, which may be one label or two");
}

#[test]
fn hive_folders_are_columns() {
    let bad = "text\nSlow and long\n";
    let good = "text\nA real joy\n";
    let files = [
        ("_SUCCESS", ""),
        ("label=__HIVE_DEFAULT_PARTITION__/year=2024/part-0.csv", bad),
        ("label=neg/year=2023/part-0.csv", bad),
        ("label=very%20positive/year=2024/part-0.csv", good),
    ];
    let expected = "Slow and long=neg | A real joy=very positive";
    assert_eq!(read_all(&files), expected);
    assert_eq!(shown(folder(&files).path(), json!({ "label": "year" })).matches("=2024").count(), 2);
    let lines =
        [("label=0/part-0.txt", "a b\nc d\n"), ("label=0/part-1.txt", "e f\n"), ("label=1/part-0.txt", "g h\n")];
    assert_eq!(read_all(&lines), "a b=0 | c d=0 | e f=0 | g h=1");
    assert_eq!(read_all(&[("label=neg/1.txt", "a b"), ("label=pos/2.txt", "c d")]), "a b=neg | c d=pos");
    assert_fails(
        read_all(&[("lang=de/part-0.csv", bad), ("lang=en/part-1.csv", good)]),
        "no column looks like the label",
    );
}

#[test]
fn reports_and_predictions_in_a_data_folder_are_not_read() {
    let files = folder(&[("films.neg", "Slow and long\n"), ("films.pos", "A real joy\n")]);
    let inputs = folder(&[
        ("new.txt", "Some more text\n"),
        ("new.csv", "text,label\nSome more text,pos\n"),
        ("new.tsv", "7\tSome more text\n8\tAnd some more\n"),
    ]);
    for input in ["new.txt", "new.csv", "new.tsv"] {
        for extension in ["txt", "csv", "jsonl", "json", "xlsx", "parquet"] {
            let output = files.path().join(format!("{input}-{extension}.{extension}"));
            let predict = |texts: &[&str]| Ok(vec![("pos".to_owned(), 0.75); texts.len()]);
            let input = inputs.path().join(input);
            sentsh::data::write::annotate(Some(&input), Some(&output), &DatasetOptions::default(), None, predict)
                .unwrap();
        }
    }
    let script = r#"
        let books = dataset("sample-books");
        let results = compare([models::bow()], [books]);
        for format in ["csv", "json", "tex", "md", "html"] { results.save(`FOLDER/report.${format}`); }
        models::bow().fit(books).save(`FOLDER/classifier`);"#;
    let mut engine = rhai::Engine::new();
    sentsh::script::register(&mut engine).unwrap();
    engine.run(&script.replace("FOLDER", files.path().to_str().unwrap())).unwrap();
    assert_eq!(shown(files.path(), json!({})), "Slow and long=neg | A real joy=pos");
}
