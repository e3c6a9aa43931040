//! Reads any bytes as a labelled file and as the input of `predict`. The first byte chooses the file extensions.

#![no_main]

use sentsh::Dataset;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [kind, bytes @ ..] = input else { return };
    let path = sentsh_fuzz::file(["a.txt", "a.csv", "a.tsv", "a.json"][usize::from(kind % 4)], bytes);
    if let Ok(dataset) = Dataset::load(&path, &Default::default()) {
        assert!(dataset.rows().count() > 0 && dataset.rows().all(|row| !row.label.is_empty()));
    }
    let out = sentsh_fuzz::path(["out.txt", "out.csv", "out.jsonl"][usize::from(kind / 4 % 3)]);
    let predict = |texts: &[&str]| Ok(vec![("good".to_owned(), 0.5); texts.len()]);
    drop(sentsh::data::write::annotate(Some(path.as_ref()), Some(&out), &Default::default(), Some("text"), predict));
});
