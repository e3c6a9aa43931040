//! The option `--by`.

use sentsh::data::{Row, Slicing, Split, UsedColumns};

use super::{json, table, with_classifier, with_reviews};

#[test]
fn score_flags_the_shop_where_the_model_fails() {
    let sandbox = with_classifier();
    let printed =
        sandbox.ok(&["score", "bow.model", "later.csv", "--by", "Shop,label", "--out", "out.json", "--out", "out.csv"]);
    assert!(printed.contains("By shop, the model does worse on `west`"), "{printed}");
    assert!(printed.contains("By label, all gaps may be due to chance."), "{printed}");

    let (header, rows) = table(&sandbox, "out.csv");
    assert_eq!(
        header.join(" "),
        "line label predicted confidence review probability_negative probability_positive text shop"
    );
    let report = json(&sandbox, "out.json");
    let slices = report["slices"][0]["slices"].as_array().unwrap();
    assert!(slices.len() == 4 && slices.is_sorted_by_key(|slice| slice["score"].as_f64()));
    for slice in slices {
        let own: Vec<_> = rows.iter().filter(|row| slice["name"] == row[8]).collect();
        let accuracy = own.iter().filter(|row| row[1] == row[2]).count() as f64 / own.len() as f64;
        assert!(slice["rows"] == own.len() && slice["score"] == accuracy, "{slice}");
        let margin = 1.96 * (accuracy * (1.0 - accuracy) / own.len() as f64).sqrt();
        assert!((slice["interval"][0].as_f64().unwrap() - (accuracy - margin)).abs() < 0.01, "{slice}");
    }
    sandbox.run(&["score", "bow.model", "later.csv", "--by", "shops"]).fails(1, "Did you mean `shop`?");
}

#[test]
fn gaps_that_only_follow_from_how_rows_are_grouped_are_not_flagged() {
    let sandbox = with_classifier();
    let by_label = sandbox.run(&["score", "bow.model", "later.csv", "--by", "label", "--metric", "macro_f1"]);
    assert!(by_label.stderr.contains("compared by accuracy"), "{by_label:?}");
    assert!(by_label.ok().contains("By label, all gaps may be due to chance."));

    // A few hopeless rows make all the others better than the average, but only by a trifle.
    let hopeless: String = (0..12).map(|row| format!("good1 good2 new{row},negative,tiny\n")).collect();
    let others = ["north", "south", "east", "west"]
        .iter()
        .fold(sandbox.read("later.csv"), |rows, shop| rows.replace(shop, "main"));
    sandbox.write("two.csv", others + hopeless.as_str());
    let printed = sandbox.ok(&["score", "bow.model", "two.csv", "--by", "shop", "--no-group"]);
    assert!(printed.contains("By shop, the model does worse on `tiny`. Chance"), "{printed}");
}

#[test]
fn compare_keeps_the_slices_of_all_folds_in_its_results() {
    let sandbox = with_reviews();
    let arguments = ["compare", "reviews.csv", "--models", "bow", "--folds", "2", "--out", "results.json", "--by"];
    let printed = sandbox.ok(&[&arguments[..], &["shop"]].concat());
    assert!(printed.contains("BOW on reviews: By shop, the model does worse on `west`"), "{printed}");
    let code = r#"
        let both = results("results.json") + compare([models::bow()], [dataset("reviews.csv")], #{ by: "length" });
        both.save("both.html");
        let slices = both.by("BOW", "reviews", "shop").slices;
        print([slices[0].name, slices[0].gap, slices.reduce(|rows, slice| rows + slice.rows, 0)])"#;
    assert_eq!(sandbox.eval(code), r#"["west", "worse", 4000]"#);
    assert!(sandbox.read("both.html").contains("<h2>Where it fails</h2>"));

    let mut damaged = json(&sandbox, "results.json");
    damaged["datasets"][0]["slicings"][0]["of_rows"][0] = 4.into();
    sandbox.write("damaged.json", damaged.to_string());
    sandbox.run(&["-e", r#"results("damaged.json")"#]).fails(1, "one slice for each test row");
    let wrong = sandbox.run(&[&arguments[..], &["city"]].concat());
    wrong.fails(1, "Choose from: length, negation, label, shop");
}

#[test]
fn scored_rows_keep_their_columns_in_scripts() {
    let sandbox = with_classifier();
    sandbox.write("few.csv", "text,label,confidence,shop\ngood1 good2,negative,high,north\n");
    let code = r#"
        let row = classifier("bow.model").score(dataset("few.csv", #{ split: [1, 0, 0] }).train).mistakes(1)[0];
        print([row.shop, row.confidence_2, row.confidence == row.probabilities.positive, row.review])"#;
    assert_eq!(sandbox.eval(code), r#"["north", "high", true, false]"#);
}

/// The name of each row's slice. Each cell is both a row's text and its value in the column `cell`.
fn slice_names(cells: &[String], by: &str) -> Vec<String> {
    let row = |cell: &String| {
        let mut row = Row::new(0, cell.as_str(), "label".into());
        row.columns = Some([("cell".into(), cell.as_str().into())].into());
        row
    };
    let slicing = Slicing::new(&cells.iter().map(row).collect::<Split>(), by, &UsedColumns::default()).unwrap();
    slicing.of_rows.iter().map(|&slice| slicing.names[slice as usize].clone()).collect()
}

#[test]
fn texts_are_sliced_by_length_and_by_negation() {
    let texts = ["@ann Not bad!", "It isn’t good, you know", "a notable knot", "", "i dont"].map(String::from);
    let has_negation: Vec<bool> =
        slice_names(&texts, "negation").iter().map(|name| name == "texts with negation").collect();
    assert_eq!(has_negation, [true, true, false, false, true]);
    assert_eq!(slice_names(&texts, "length"), ["0 to 2 words", "5 words", "3 words", "0 to 2 words", "0 to 2 words"]);
}

#[test]
fn many_numbers_become_ranges_and_many_rare_values_one_slice() {
    let amounts: Vec<String> = (1..=40).map(|number| number.to_string()).chain([String::new()]).collect();
    let mut names = slice_names(&amounts, "cell");
    names.dedup();
    assert_eq!(names, ["1 to 10", "11 to 20", "21 to 30", "31 to 40", "(empty)"]);

    let ids: Vec<String> = (0..60).map(|row| (1000 + row.min(30)).to_string()).collect();
    let mut names = slice_names(&ids, "cell");
    names.dedup();
    assert_eq!(names, ["(rare values)", "1030"]);
}
