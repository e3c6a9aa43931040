//! Parses any text as a treebank tree. The last phrase must be the whole sentence.

#![no_main]

use sentsh_io::format::treebank;

libfuzzer_sys::fuzz_target!(|line: &str| {
    if let Ok(phrases) = treebank::phrases(line) {
        let tree = treebank::parse(line).unwrap();
        assert_eq!(phrases.last(), Some(&tree));
        assert!(phrases.iter().all(|phrase| tree.text.contains(&phrase.text)));
    }
});
