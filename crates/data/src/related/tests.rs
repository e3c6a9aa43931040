use proptest::prelude::*;
use rand::RngExt;
use rand::seq::SliceRandom;
use sentsh_runtime::archive::{self, Reader, Stored, Writer};
use sentsh_runtime::random::{self, Generator};
use serde_json::Value;

use super::groups::get_max_group_size;
use super::*;
use crate::dataset::partition;
use crate::split::{Row, Split};

fn split<S: AsRef<str>>(texts: impl IntoIterator<Item = S>) -> Split {
    let row = |(position, text): (usize, S)| Row::new(position, text.as_ref(), ["a", "b"][position % 2].into());
    texts.into_iter().enumerate().map(row).collect()
}

fn words(generator: &mut Generator, count: usize) -> Vec<String> {
    (0..count).map(|_| format!("w{}", generator.random_range(0..100_000))).collect()
}

/// The groups of `texts`, among 200 unrelated ones.
fn groups_among_others(texts: &[&str]) -> Vec<u32> {
    let mut generator = random::stream(1, "test", 0);
    let others = (0..200).map(|_| format!("the food was {}", words(&mut generator, 6).join(" ")));
    let groups = Groups::of(&split(texts.iter().map(|&text| text.to_owned()).chain(others)));
    assert!(groups.of_rows[texts.len()..].windows(2).all(|pair| pair[1] == pair[0] + 1), "unrelated texts were joined");
    groups.of_rows[..texts.len()].to_vec()
}

#[test]
fn duplicates_have_the_same_tokens() {
    let same = |a, b| Fingerprint::of(a) == Fingerprint::of(b);
    assert!(same("@ann Great  film! http://a.example/1", "@bob great film ! https://b.example/2"));
    assert!(same("RT @ann: RT @bob: great film", "great film") && same("rt @ann great film", "great film"));
    assert!(same("I don't like it", "I do n't like\u{feff} it"));
    assert!(!same("rt is a channel", "is a channel") && !same("rt", "") && !same("@ann: fine", "fine"));
    assert!(!same("good :)", "good :(") && !same("not able", "notable"));
}

#[test]
fn stored_fingerprints_never_change() {
    // Saved classifiers hold these hashes. A change to the default tokenizer must keep them, or migrate the files.
    let tokens = " @user don't miss it & 3.5 stars :) café <url>";
    let text = "RT @ann: @Bob Don’t miss it &amp; 3.5 stars :) CAFÉ https://a.example";
    assert_eq!(Fingerprint::of(text).0, xxhash_rust::xxh3::xxh3_64(tokens.as_bytes()));
}

#[test]
fn stored_terms_never_change() {
    let hash = |bytes: &[u8]| xxhash_rust::xxh3::xxh3_64(bytes) as u16;
    let hash_characters = |characters: [char; 2]| hash(&characters.map(|it| u32::from(it).to_le_bytes()).concat());
    let mut expected =
        [hash(b"fine"), hash("café".as_bytes()), hash_characters(['好', '\0']), hash_characters(['吃', '好'])];
    expected.sort_unstable();
    assert_eq!(split(["@ann Fine, fine CAFÉ! 好吃。"]).term_sets().get(0).1, expected);
}

#[test]
fn stock_answers_are_independent_rows_and_long_texts_are_copies() {
    let long_text = "the man at the front desk said that our room had been given to another guest";
    assert_eq!(groups_among_others(&["Great service"; 3]), [0, 1, 2]);
    assert_eq!(groups_among_others(&[long_text; 3]), [0, 0, 0]);
    for count in [10, 40] {
        for answer in ["Good", "Great service", "服务很好", "บริการดีมาก"] {
            assert_eq!(
                groups_among_others(&vec![answer; count]),
                Vec::from_iter(0..count as u32),
                "{count} of {answer}"
            );
        }
        assert_eq!(groups_among_others(&vec![long_text; count]), vec![0; count]);
    }
}

#[test]
fn near_duplicates_and_phrases_are_joined() {
    let groups = groups_among_others(&[
        "my flight from boston left late and nobody told us why",
        "my flight from boston left late and nobody told us why #fail",
        "my flihgt from boston left late and nobody told us why",
        "a warm and clever story about two brothers who open a bakery in a small coastal town",
        "two brothers who open",
        "small coastal town",
        "town coastal small",
        "the food was",
    ]);
    assert_eq!(groups, [0, 0, 0, 1, 1, 1, 1, 2]);
}

#[test]
fn nearly_all_pairs_with_two_words_of_ten_changed_are_found() {
    let mut generator = random::stream(2, "test", 0);
    let mut texts = Vec::new();
    for _ in 0..1000 {
        let original = words(&mut generator, 10);
        texts.push(original.join(" "));
        texts.push([&original[..4], &words(&mut generator, 2), &original[6..]].concat().join(" "));
    }
    let (groups, near_copy_count) = Groups::find(&split(&texts));
    let found = groups.of_rows.chunks(2).filter(|pair| pair[0] == pair[1]).count();
    assert!(found >= 990 && groups.count() == 2000 - found && near_copy_count == found, "{found}");
}

#[test]
fn a_template_joins_nothing() {
    let mut generator = random::stream(3, "test", 0);
    let template = "dear customer thank you for your message about {} we will answer within two working days";
    let texts: Vec<String> = (0..2000).map(|_| template.replace("{}", &words(&mut generator, 2).join(" "))).collect();
    assert_eq!(Groups::of(&split(&texts)).count(), 2000);
}

#[test]
fn a_chain_of_similar_texts_can_still_be_split() {
    let story = words(&mut random::stream(4, "test", 0), 3012);
    let rows = split(story.windows(12).map(|window| window.join(" ")));
    let groups = Groups::of(&rows);
    let size = |group: usize| groups.of_rows.iter().filter(|&&other| other as usize == group).count();
    assert!(groups.count() < 100 && (0..groups.count()).all(|group| size(group) <= get_max_group_size(rows.len())));
    let parts = partition::divide(&rows, &partition::DEFAULT_FRACTIONS, 1);
    assert!(parts[0].len() > 1800 && parts[1].len() > 150 && parts[2].len() > 400);
}

/// 50 sets of 4 rows. `id` is the same in each set, and the texts of a set share only `shared` of their 8 words.
fn rows_with_columns(shared: usize) -> Split {
    let mut generator = random::stream(5, "test", 0);
    let mut rows = Vec::new();
    for id in 0..50 {
        let common = words(&mut generator, shared);
        for _ in 0..4 {
            let text = [common.clone(), words(&mut generator, 8 - shared)].concat().join(" ");
            let cells = [("row", rows.len()), ("user", generator.random_range(0..40)), ("shop", id % 3), ("id", id)];
            let columns = cells.into_iter().map(|(name, value)| (name.into(), value.to_string().into())).collect();
            rows.push(Row { columns: Some(columns), ..Row::new(rows.len(), text, "a".into()) });
        }
    }
    rows.into_iter().collect()
}

#[test]
fn the_group_column_is_the_one_whose_rows_are_alike() {
    assert_eq!(find_group_column(&rows_with_columns(0)), None);
    let rows = rows_with_columns(3);
    assert_eq!(find_group_column(&rows), Some("id".into()));
    assert_eq!(Groups::of(&rows).count(), 200);
    let [grouped, _, _] = assign_groups([&rows, &Split::default(), &Split::default()], "id", false);
    assert_eq!(Groups::of(&grouped).count(), 50);
}

#[test]
fn a_text_that_every_group_has_does_not_join_them_all() {
    let rows = rows_with_columns(3);
    let with_thanks = |(position, row): (usize, &Row)| Row {
        text: if position % 4 == 0 { "thanks".into() } else { row.text.clone() },
        ..row.clone()
    };
    let rows: Split = rows.iter().enumerate().map(with_thanks).collect();
    let [grouped, _, _] = assign_groups([&rows, &Split::default(), &Split::default()], "id", false);
    assert!(Groups::of(&grouped).count() >= 10);
}

#[test]
fn a_benchmark_stays_whole_unless_vectors_saw_much_of_it() {
    let test = split((0..200).map(|number| format!("text {number}")));
    let first = |count: usize| SeenRows::of([&test.select(0..count)]);
    assert_eq!(ScorableRows::select(&test, || first(30), &first(32), true).rows.len(), 200);
    assert_eq!(ScorableRows::select(&test, || first(30), &first(32), false).rows.len(), 168);
    assert_eq!(ScorableRows::select(&test, || first(30), &first(80), true).rows.len(), 120);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]
    #[test]
    fn groups_do_not_depend_on_the_order_of_rows(texts in prop::collection::vec("([a-e][a-e] ){0,6}", 0..150), seed: u64) {
        let mut shuffled = texts.clone();
        shuffled.shuffle(&mut random::stream(seed, "test", 0));
        let list_groups = |texts: &[String]| {
            let groups = Groups::of(&split(texts));
            let mut members = vec![Vec::new(); groups.count()];
            texts.iter().zip(groups.of_rows).for_each(|(text, group)| members[group as usize].push(text.clone()));
            members.iter_mut().for_each(|texts| texts.sort());
            members.sort();
            members
        };
        prop_assert_eq!(list_groups(&texts), list_groups(&shuffled));
    }

    #[test]
    fn stored_rows_have_the_same_relations(texts in prop::collection::vec("([a-h][a-h] ){0,12}", 2..80)) {
        struct StoredRows(SeenRows);
        impl Stored for StoredRows {
            fn store<'a>(&'a self, writer: &mut Writer<'a>) -> sentsh_runtime::Result<Value> {
                Ok(self.0.write(writer))
            }

            fn restore(content: &Value, reader: &Reader) -> sentsh_runtime::Result<Self> {
                SeenRows::read(content, reader).map(StoredRows)
            }
        }
        let seen = StoredRows(SeenRows::of([&split(&texts[..texts.len() / 2])]));
        let rows = split(texts.iter().enumerate().map(|(index, text)| format!("{text}{}", ["", "."][index % 2])));
        let file = tempfile::NamedTempFile::new().unwrap();
        archive::save(file.path(), "rows", &seen).unwrap();
        let restored: StoredRows = archive::load(file.path(), "rows").unwrap();
        prop_assert_eq!(restored.0.find_relations(&rows), seen.0.find_relations(&rows));
    }
}
