//! Slices by a column of several tags.

use rand::{RngExt, SeedableRng};
use sentsh::data::{Row, Slicing, Split, UsedColumns};
use sentsh::experiment::{Breakdown, TestRows};
use sentsh::model::Metric;

use super::{json, with_reviews};

fn slice_cells(cells: &[impl AsRef<str>], by: &str) -> sentsh::Result<Slicing> {
    let rows = cells.iter().map(|cell| {
        let mut row = Row::new(0, "text", "label".into());
        row.columns = Some([("tags".into(), cell.as_ref().into())].into());
        row
    });
    Slicing::new(&rows.collect::<Split>(), by, &UsedColumns::default())
}

#[test]
fn values_are_split_only_at_the_given_separator() {
    let cells = ["a:: b::a", "b", "::", "Paris, France"];
    assert_eq!(slice_cells(&cells, "tags").unwrap().names, cells);
    let slicing = slice_cells(&cells, "Tags:split=::").unwrap();
    assert_eq!(slicing.names, ["a", "b", "(empty)", "Paris, France"]);
    assert_eq!((&slicing.of_rows[..], &slicing.overlaps[..]), (&[0, 1, 2, 3][..], &[[0, 1]][..]));
    assert!(slicing.fits(4));
    for overlaps in [vec![[4, 1]], vec![[0, 4]], vec![[0, 0]], vec![[0, 1], [0, 1]]] {
        assert!(!Slicing { overlaps, ..slicing.clone() }.fits(4));
    }
    assert_eq!(slice_cells(&cells[3..], "tags:split=comma").unwrap().names, ["Paris", "France"]);
    for (by, expected) in [("tags:split=", "has no separator"), ("tag:split=;", "Did you mean `tags`?")] {
        assert!(slice_cells(&cells, by).unwrap_err().to_string().contains(expected), "{by}");
    }
}

#[test]
fn a_row_with_several_rare_tags_counts_once_in_their_slice() {
    let cells: Vec<String> = (0..30).map(|index| format!("common;a{index};b{index}")).collect();
    let slicing = slice_cells(&cells, "tags:split=;").unwrap();
    assert_eq!(slicing.names, ["common", "(rare values)"]);
    assert_eq!(slicing.overlaps.len(), 30);
}

#[test]
fn a_tag_has_the_score_and_interval_of_the_same_rows_in_a_plain_column() {
    let sandbox = with_reviews();
    let mut table = String::from("text,label,shop,tags\n");
    for (index, line) in sandbox.read("later.csv").lines().skip(1).take(1000).enumerate() {
        table += &format!("{line},{}::{}\n", ["even", "odd"][index % 2], line.rsplit(',').next().unwrap());
    }
    sandbox.write("tagged.csv", table);
    sandbox.eval(
        r#"let data = dataset(#{ train: "reviews.csv", test: "tagged.csv" });
        let options = #{ by: ["shop", "tags:split=::"] };
        models::bow().fit(data).score(data.test, options).save("scores.json");
        compare([models::bow()], [data.named("data")], options).save("results.json")"#,
    );
    let report = json(&sandbox, "scores.json");
    let [shops, tags] = [0, 1].map(|index| report["slices"][index]["slices"].as_array().unwrap());
    assert_eq!((shops.len(), tags.len()), (4, 6));
    for shop in shops {
        let tag = tags.iter().find(|tag| tag["name"] == shop["name"]).unwrap();
        assert!(["rows", "score", "interval"].iter().all(|key| tag[key] == shop[key]), "{tag} and {shop}");
    }
    let printed = sandbox.eval(r#"results("results.json").by("BOW", "data", "tags:split=::")"#);
    assert!(printed.contains("worse on `west`"), "{printed}");
    assert!(printed.lines().any(|line| line.starts_with("all") && line.contains("1,000")), "{printed}");
}

#[test]
fn overlapping_tags_of_related_rows_are_rarely_flagged_by_chance() {
    let mut generator = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    // The four rows of a group share their outcome and their second tag, but not their first tag.
    let groups: Vec<u32> = (0..400).map(|row| row / 4).collect();
    let rows = TestRows { gold: vec!["a"; 400], groups: Some(&groups), scale: None, is_cross_validated: false };
    let cells: Vec<String> = (0..400).map(|row| format!("first{};second{}", row % 4, row / 100)).collect();
    let Slicing { by, names, of_rows, overlaps } = slice_cells(&cells, "tags:split=;").unwrap();
    let mut flagged_count = 0;
    for _ in 0..60 {
        let predicted: Vec<&str> = (0..100).flat_map(|_| [["a", "b"][generator.random_range(0..2)]; 4]).collect();
        let breakdown = Breakdown::new(Metric::Accuracy, &rows, &[&predicted], &by, &names, &of_rows, &overlaps);
        flagged_count += usize::from(breakdown.slices.iter().any(|slice| slice.gap.is_some()));
    }
    assert!(flagged_count <= 6, "{flagged_count} of 60");
}
