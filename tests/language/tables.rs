//! `read_table`, `read_texts` and `write_table`.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::program::Sandbox;

#[test]
fn a_column_holds_numbers_only_if_no_cell_changes() {
    let sandbox = Sandbox::new();
    let table = "id,price,review,stars,version\n007,2.5,\"Fine, thanks\",5,1.10\n008,3.0,\"'=1+1\nbad\",,1.1\n";
    sandbox.write("a.csv", table);
    let first: Value = serde_json::from_str(&sandbox.eval(r#"read_table("a.csv")[0].to_json()"#)).unwrap();
    assert_eq!(first, json!({ "id": "007", "price": 2.5, "review": "Fine, thanks", "stars": 5, "version": "1.10" }));
    sandbox.eval(r#"write_table("b.csv", read_table("a.csv"))"#);
    assert_eq!(sandbox.read("b.csv"), table);
    assert_eq!(sandbox.eval(r#"read_texts("a.csv")[0]"#), "Fine, thanks");
}

#[test]
fn json_keeps_its_types_and_long_ids_keep_their_digits() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.jsonl",
        r#"{"code":"12","id":123456789012345678901,"ok":true,"tags":[1.0,{"a":null}],"text":"hi there"}"#,
    );
    sandbox.eval(r#"write_table("b.jsonl", read_table("a.jsonl"))"#);
    let expected = r#"{"code":"12","id":"123456789012345678901","ok":true,"tags":[1.0,{"a":null}],"text":"hi there"}"#;
    assert_eq!(sandbox.read("b.jsonl").trim(), expected);
    sandbox.write("a.txt", "12\n13\n");
    assert_eq!(sandbox.eval(r#"read_table("a.txt")[1].to_json()"#), r#"{"text":"13"}"#);
}

#[test]
fn random_texts_survive_a_round_trip_in_every_format() {
    let mut generator = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(3);
    let pieces = ["good", " ", ",", ";", "\t", "\"", "'", "\n", "=A1", "@you", "é", "好", "1.10"];
    let mut text = || {
        let middle: String =
            (0..generator.random_range(0..6)).map(|_| *pieces.choose(&mut generator).unwrap()).collect();
        format!("{}{middle} end", ["=", "a", "\""].choose(&mut generator).unwrap())
    };
    let rows: Vec<Value> = (0..200).map(|id| json!({ "id": id, "text": text() })).collect();
    let sandbox = Sandbox::new();
    for name in ["b.csv", "b.tsv", "b.json", "b.jsonl", "b.xlsx", "b.parquet"] {
        sandbox.write("a.json", json!(rows).to_string());
        sandbox.eval(&format!(
            r#"write_table("{name}", read_table("a.json")); write_table("c.json", read_table("{name}"))"#
        ));
        assert_eq!(serde_json::from_str::<Vec<Value>>(&sandbox.read("c.json")).unwrap(), rows, "{name}");
    }
}

#[test]
fn columns_can_be_chosen_and_mistakes_are_explained() {
    let sandbox = Sandbox::new();
    sandbox.eval(r#"write_table("a.tsv", [#{ a: 1, b: [1, 2], c: 0 }, #{ a: "x" }], ["b", "a"])"#);
    assert_eq!(sandbox.read("a.tsv"), "b\ta\n[1,2]\t1\n\tx\n");
    sandbox.write("twice.csv", "text,id,id\na fine film,1,2\n");
    for (code, message) in [
        (r#"write_table("a.tsv", [#{ text: 1 }], ["txet"])"#, "Did you mean `text`?"),
        (r#"write_table("a.tsv", [#{ a: 1 }, "b"])"#, "item 2 is a string"),
        (r#"write_table("a.tsv", [#{ a: ngrams() }])"#, "row 1, `a`: a table cannot hold a Features"),
        (r#"write_table("a.pdf", [#{ a: 1 }])"#, ".csv, .tsv, .json, .jsonl, .xlsx or .parquet"),
        (r#"read_table("twice.csv")"#, "two columns are called `id`"),
    ] {
        sandbox.run(&["-e", code]).fails(1, message);
    }
    assert_eq!(sandbox.read("a.tsv"), "b\ta\n[1,2]\t1\n\tx\n");
}
