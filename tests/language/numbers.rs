//! Operators on labels and ids, which are strings that contain numbers.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use sentsh::script::{Script, Session};

use crate::program::Sandbox;

/// Evaluates each expression in one REPL, and compares what it prints.
#[track_caller]
fn assert_values(cases: &[(&str, &str)]) {
    let input: String = cases.iter().map(|(code, _)| format!("print({code});\n")).collect();
    let printed = Sandbox::new().pipe(&[], input).ok();
    assert_eq!(printed.lines().count(), cases.len(), "{printed}");
    for ((code, expected), actual) in cases.iter().zip(printed.lines()) {
        assert_eq!(actual, *expected, "{code}");
    }
}

#[track_caller]
fn assert_all_fail(expressions: &[&str], message: &str) {
    let sandbox = Sandbox::new();
    for code in expressions {
        sandbox.run(&["-e", code]).fails(1, message);
    }
}

#[test]
fn a_label_is_compared_with_a_number_by_value() {
    let code = r#"
        let rows = [];
        for n in 0..50 { rows.push([`text ${n}`, 1 + n % 5]); }
        let stars = dataset(rows);
        let kept = [|row| row.label > 3, |row| 2.5 >= row.label, |row| row.label != 3, |row| row.label in [1, 5]];
        [kept.map(|keep| stars.filter(keep).labels.join("")), "good" == 1, "good" != 1]"#;
    assert_eq!(Sandbox::new().eval(code), r#"[["45", "12", "1245", "15"], false, true]"#);
}

#[test]
fn two_numeric_labels_are_ordered_by_value_but_equal_only_if_identical() {
    assert_values(&[
        (r#"["10" < "9", "10" >= "9", "-2" < "-1", "0.5" <= "0.25"]"#, "[false, true, true, false]"),
        (r#"["1.1" == "1.10", "1.1" < "1.10", "b" > "a", "2024-10-01" < "2024-11-01"]"#, "[false, true, true, true]"),
    ]);
}

#[test]
fn strings_that_start_with_digits_are_ordered_by_that_number() {
    assert_values(&[
        (r#"["5a" < "9", "9" < "10", "5a" < "10", "9 stars" < "10 stars"]"#, "[true, true, true, true]"),
        (r#"["2023-05-01" < "2024", "2024" < "2024-01-01", "" < "-1", "10" < "good"]"#, "[true, true, true, true]"),
    ]);
}

#[test]
fn string_comparison_is_a_total_order() {
    let mut generator = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    let pieces = ["0", "1", "5", "9", "10", "-", "+", ".", ".0", "e", "a", " ", "é", "inf", "9007199254740993"];
    let mut strings = Vec::from(["9", "10", "5a", "0.3", "0.30000000000000004", "1e999"].map(String::from));
    for _ in 0..200 {
        let piece_count = generator.random_range(0..4);
        strings.push((0..piece_count).map(|_| *pieces.choose(&mut generator).unwrap()).collect());
    }
    let code = format!("let strings = {strings:?}; (strings + []).map(|a| (strings + []).map(|b| a < b))");
    let matrix = Session::new().unwrap().run(&Script::inline("test", &code)).unwrap();
    let is_less: Vec<Vec<bool>> = rhai::serde::from_dynamic(&matrix).unwrap();
    for (i, a) in strings.iter().enumerate() {
        for (j, b) in strings.iter().enumerate() {
            let true_count = [is_less[i][j], a == b, is_less[j][i]].into_iter().filter(|&is_true| is_true).count();
            assert_eq!(true_count, 1, "exactly one of <, == and > must hold for {a:?} and {b:?}");
            for (k, c) in strings.iter().enumerate() {
                assert!(!(is_less[i][j] && is_less[j][k]) || is_less[i][k], "{a:?} < {b:?} < {c:?} is not transitive");
            }
        }
    }
}

#[test]
fn the_mean_absolute_error_of_star_ratings() {
    // Every "good" text is predicted as 4, and every "bad" text as 1.
    let code = r#"
        let rows = [];
        for n in 0..40 { rows.push([`good ${n}`, 4]); rows.push([`bad ${n}`, 1]); }
        let clf = models::bow().fit(dataset(rows));
        write_text("new.csv", "text,label\nvery good,1\nvery bad,4\nso good,4\nso bad,1\n");
        let scores = clf.score(dataset(#{ train: dataset(rows).train, test: "new.csv" }).test);
        [scores.rows.map(|row| row.label - row.predicted), scores.rows.map(|row| abs(row.label - row.predicted)).mean()]"#;
    assert_eq!(Sandbox::new().eval(code), "[[-3, 3, 0, 0], 1.5]");
}

#[test]
fn arithmetic_uses_the_numeric_value() {
    assert_values(&[
        (r#"["4" - "2", "4" - "4", "14" - 4, 5 - "1.5", -"3"]"#, "[2, 0, 10, 3.5, -3]"),
        (r#"["4" * "2", "4" * 0.5, "5" / "2", "4" / 5, "7" % 2, "3" ** 2]"#, "[8, 2.0, 2.5, 0.8, 1, 9]"),
        (r#"{ let x = "14"; x -= "4"; x }"#, "10"),
        (r#"{ let row = #{ label: "4" }; row.label -= 1; row.label *= "2"; row.label }"#, "6"),
        (r#""570306133677760514" - "570306133677760513""#, "1"),
    ]);
    assert_all_fail(&[r#""positive" - "negative""#, r#""4" * "many""#, r#"let x = "ab"; x -= "b""#], "is not a number");
    assert_all_fail(&[r#""123456789012345678901234" % 2"#], "too large");
}

#[test]
fn plus_joins_text_but_rejects_two_numbers() {
    assert_values(&[
        (
            r#"["4" + " stars", "n" + 1, 1.5 + "x", "" + 4, "4" + " " + "2"]"#,
            r#"["4 stars", "n1", "1.5x", "4", "4 2"]"#,
        ),
        (r#"1 + "." + 2"#, "1.2"),
        (r#"{ let text = ""; text += 4; text += "/"; text += "5"; text += '!'; text }"#, "4/5!"),
        (r#"parse_int("4") + 1"#, "5"),
    ]);
    assert_all_fail(
        &[r#""4" + "2""#, r#""4" + 1"#, r#"0.5 + "4""#, r#"let sum = 0; sum += "4""#, r#"let sum = "4"; sum += "2""#],
        "could either add or join",
    );
}

#[test]
fn long_ids_are_compared_exactly() {
    let sandbox = Sandbox::new();
    let rows: String =
        (500..540).map(|n| format!("570306133677760{n},a text about {n},{}\n", ["good", "bad"][n % 2])).collect();
    sandbox.write("tweets.csv", format!("id,text,label\n{rows}"));
    let code = r#"
        let data = dataset("tweets.csv");
        let rows = [];
        for split in [data.train, data.dev, data.test] { for row in split { rows.push(row); } }
        let tests = [
            |row| row.id == "570306133677760513",
            |row| row.id == 570306133677760513,
            |row| "570306133677760513" != row.id,
            |row| row.id in ["570306133677760513", "570306133677760501"],
            |row| row.id > "570306133677760513",
        ];
        [tests.map(|test| rows.filter(test).len), rows.sorted(|row| row.id).all(|row, index| row.id % 100 == index)]"#;
    assert_eq!(sandbox.eval(code), "[[1, 1, 39, 2, 26], true]");

    assert_values(&[
        (r#""123456789012345678901234" < "123456789012345678901235""#, "true"),
        (
            r#"["570306133677760513.0" == 570306133677760513, "570306133677760513.0" == 570306133677760514]"#,
            "[true, false]",
        ),
        (
            "[570306133677760513 > 0.5, 3 == 0.1 * 30, 1 < 1.0 / 0, 1 != 0.0 / 0, 2.0 <= 2]",
            "[true, true, true, true, true]",
        ),
    ]);
    assert_all_fail(
        &["570306133677760513 == 570306133677760514.0", r#""123456789012345678901234" == 123456789012345678901235"#],
        "too many digits",
    );
}
