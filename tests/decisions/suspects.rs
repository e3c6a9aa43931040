//! `audit --suspects`.

use super::{Sandbox, table};

#[test]
fn the_flipped_labels_are_listed_with_their_line_and_columns() {
    let sandbox = Sandbox::new();
    let is_flipped = |row: usize| row % 31 == 5;
    // The first row has two lines, so row n starts on line n + 3.
    let mut data = String::from("id,Review,Sentiment,line\n0,\"bad0\nitem0\",negative,=a\n");
    for row in 1..310 {
        let label = ["negative", "positive"][(row + usize::from(is_flipped(row))) % 2];
        data += &format!("{row},{}{} item{row},{label},=a\n", ["bad", "good"][row % 2], row % 3);
    }
    sandbox.write("data/reviews.csv", data);
    let audit = ["audit", "data/reviews.csv", "--text", "Review", "--no-group", "--suspects", "10", "--out"];
    let printed = sandbox.ok(&[&audit[..], &["data/suspects.csv"]].concat());
    assert!(printed.starts_with("10 rows most likely to have a wrong label"), "{printed}");

    let (header, rows) = table(&sandbox, "data/suspects.csv");
    assert_eq!(header.join(" "), "line_2 Sentiment suggested confidence label_probability Review id line");
    assert!(rows.len() == 10 && rows.is_sorted_by_key(|cells| cells[4].parse::<f64>().unwrap()));
    for cells in rows {
        let row: usize = cells[6].parse().unwrap();
        assert!(is_flipped(row), "{cells:?}");
        assert_eq!(
            [&cells[0], &cells[2], &cells[7]],
            [&(row + 3).to_string(), ["negative", "positive"][row % 2], "'=a"]
        );
    }
    // The list is not read as more data.
    assert!(sandbox.ok(&["audit", "data", "--text", "Review"]).contains("310 rows"));
    sandbox.run(&[&audit[..], &["data/reviews.csv"]].concat()).fails(2, "would replace an input");
    sandbox.run(&[&audit[..], &["suspects.pdf"]].concat()).fails(1, ".csv, .tsv, .json, .jsonl, .xlsx or .parquet");
    sandbox.run(&["audit", "data", "--out", "suspects.csv"]).fails(2, "--suspects");
}

#[test]
fn copies_of_a_wrong_label_do_not_vouch_for_each_other() {
    let sandbox = Sandbox::new();
    for (class, label) in ["negative", "positive"].into_iter().enumerate() {
        let texts: String = (0..60).map(|row| format!("{} item{class}x{row}\n", ["bad", "good"][class])).collect();
        let copies = "good words that nobody else would write twice\n".repeat(8 * (1 - class));
        sandbox.write(&format!("data/{label}.txt"), texts + copies.as_str());
    }
    let code =
        r#"let found = dataset("data").suspects(models::bow(), 20); found.save("out.jsonl"); print(found.rows.len)"#;
    assert_eq!(sandbox.eval(code), "8");
    let saved = sandbox.read("out.jsonl");
    assert_eq!(saved.lines().count(), 8);
    for line in saved.lines() {
        let row: serde_json::Value = serde_json::from_str(line).unwrap();
        assert!(
            row["text"] == "good words that nobody else would write twice" && row["line"].as_u64() > Some(60),
            "{row}"
        );
        assert!(row["file"].as_str().unwrap().ends_with("negative.txt"), "{row}");
    }
}
