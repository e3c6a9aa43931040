use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sentsh_data::Vocabulary;

use super::*;

fn parse(bytes: impl AsRef<[u8]>) -> Result<Vectors> {
    read::read("test", &mut bytes.as_ref(), usize::MAX)
}

fn words(vectors: &Vectors) -> Vec<&str> {
    vectors.words().iter().map(|word| &**word).collect()
}

fn binary(records: &[(&[u8], [f32; 2])], end: &[u8]) -> Vec<u8> {
    let record = |(word, values): &(&[u8], [f32; 2])| [word, &b" "[..], bytemuck::cast_slice(values), end].concat();
    [format!("{} 2\n", records.len()).into_bytes(), records.iter().flat_map(record).collect()].concat()
}

#[test]
fn a_word_may_be_or_contain_any_space() {
    let body = "route 66 1 2\n  3 4\n. . . 5 6 \n\u{a0} 7 8\r\na\tb 9 10\n\n\t 11 12\n2007\t13\t14\n. . . 0 0\n";
    for header in ["", "8 2\n", "\u{feff}8 2\r\n"] {
        let vectors = parse(format!("{header}{body}")).unwrap();
        assert_eq!(words(&vectors), ["route 66", " ", ". . .", "\u{a0}", "a\tb", "\t", "2007"]);
        assert!(vectors.matrix().iter().copied().eq((1..=14).map(|value| value as f32)));
    }
}

#[test]
fn binary_records_may_end_in_a_line_feed_and_contain_invalid_utf8() {
    for end in [&b""[..], b"\n"] {
        let vectors = parse(binary(&[(b"a", [0.1, 0.0]), (b"caf\xc3", [0.0, 0.0]), (b"a", [5.0, 6.0])], end)).unwrap();
        assert_eq!((words(&vectors), vectors.row(0)), (vec!["a", "caf\u{fffd}"], &[0.1, 0.0][..]));
    }
}

#[test]
fn floats_that_look_like_digits_are_still_binary() {
    let digits = [*b"1 2\n", *b"b 3 "].map(f32::from_le_bytes);
    let vectors = parse(binary(&[(b"a", digits), (b"b", [0.1, 0.2])], b"\n")).unwrap();
    assert_eq!((vectors.row(0), vectors.row(1)), (&digits[..], &[0.1, 0.2][..]));
    assert_eq!(parse("2 1\ncafé 0.25\nthé 0.75\n").unwrap().row(1), [0.75]);
}

#[test]
fn a_limit_reads_only_the_start() {
    assert_eq!(words(&read::read("test", &mut &b"9 2\na 1 2\nb 3 4\nbroken"[..], 2).unwrap()), ["a", "b"]);
}

#[test]
fn errors_give_the_location() {
    let complete = binary(&[(b"a", [0.1, 0.2]), (b"b", [0.3, 0.4])], b"\n");
    for (bytes, expected) in [
        (&b"3 3\na 1 2 3\nb 1 2\nc 1 2 3\n"[..], "line 3: expected a word and 3 numbers, found 2"),
        (b"3 3\na 1 2\nb 1 2 3\n", "line 2: expected a word and 3 numbers, found 2"),
        (b"a 1 2\nb 0.5 1 2\n", "line 2: expected a word and 2 numbers, found 3"),
        (b"a 1 2\nb nan 2\n", "line 2: a number is infinite"),
        (b"1 2\na 1 2\nb 1 2\n", "there are 2 words, but the header in line 1 says 1"),
        (b"3 2\na 1 2\n", "line 3: the file ends after 1 word"),
        (b"999999999999999 300\n", "the file ends after 0 words"),
        (b"1 99999999\n", "at most 16384 dimensions"),
        (&complete[..complete.len() - 3], "word 2 of 2: the file is truncated"),
        (b"just some prose\n", "line 1: expected"),
        (b"", "empty"),
    ] {
        let message = parse(bytes).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn saving_and_loading_gives_the_same_vectors(
        words in prop::collection::btree_set("[a-zé0-9.\u{a0}很-]{1,6}", 1..8),
        values in prop::collection::vec(prop_oneof![-2f32..2., Just(0f32), -1e30f32..1e30], 8 * 5),
        dim in 1..=5usize,
        name in prop::sample::select(vec!["v.bin", "v.txt", "v.vec", "v.glove", "v.bin.gz", "v.txt.zst"]),
    ) {
        let matrix = ndarray::Array2::from_shape_vec((words.len(), dim), values[..words.len() * dim].to_vec()).unwrap();
        let vectors = Vectors::new("test", words.into_iter().collect::<Vocabulary>(), matrix).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        vectors.save(&path, &SaveOptions::default()).unwrap();
        let loaded = Vectors::load(path.to_str().unwrap(), &LoadOptions::default()).unwrap();
        prop_assert_eq!(loaded.digest(), vectors.digest());
    }

    #[test]
    fn arbitrary_bytes_do_not_panic(
        header in "([0-9] [0-9]\n)?",
        body in prop::collection::vec(prop::sample::select(b"a1. \t\n\r-e\xff\0".to_vec()), 0..40),
    ) {
        if let Ok(vectors) = parse([header.as_bytes(), &body].concat()) {
            prop_assert_eq!(vectors.len(), vectors.matrix().nrows());
        }
    }
}
