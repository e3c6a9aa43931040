//! Files of earlier formats keep opening, and say what cannot be checked.

use crate::program::Sandbox;

#[test]
fn a_classifier_of_format_1_says_that_it_cannot_be_checked() {
    let sandbox = Sandbox::new();
    sandbox.write("old.model", include_bytes!("../fixtures/classifiers/format-1.model"));
    sandbox.eval(r#"classifier("old.model").save("copy.model")"#);
    for name in ["old.model", "copy.model"] {
        let output = sandbox.run(&["score", name, "sample-products"]);
        assert!(output.stderr.contains("cannot be checked for leakage"), "{output:?}");
        assert!(output.ok().contains("on 80 test rows"));
    }
}

#[test]
fn a_classifier_of_format_2_recognises_its_training_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("old.model", include_bytes!("../fixtures/classifiers/format-2.model"));
    sandbox.eval(r#"classifier("old.model").save("copy.model")"#);
    for name in ["old.model", "copy.model"] {
        let code = format!(r#"let data = dataset("sample-products"); classifier("{name}").score(data.test).accuracy"#);
        assert_eq!(sandbox.eval(&code), "0.725");
        sandbox.run(&["-e", &code.replace("data.test", "data.train")]).fails(1, "none is left to score");
    }
}

#[test]
fn results_and_vectors_of_format_2_still_open() {
    let sandbox = Sandbox::new();
    sandbox.write("old.json", include_bytes!("../fixtures/results/format-2.json"));
    assert_eq!(sandbox.eval(r#"results("old.json").contrast([["BOW", "sample-products", 1]]).estimate"#), "0.725");
    sandbox.write("old.vec", include_bytes!("../fixtures/vectors/format-2.vec"));
    sandbox.write(".old.vec.rows", include_bytes!("../fixtures/vectors/format-2.rows"));
    let code =
        r#"compare([models::joint(vectors("old.vec"), #{ c: 1 })], [dataset("sample-products")], #{ folds: 2 })"#;
    assert!(sandbox.eval(code).contains("280 of 400 test rows"));
}

#[test]
fn a_classifier_recognises_its_labels_in_another_spelling() {
    let sandbox = Sandbox::new();
    let numbered = r#"dataset("sample-products").relabel(#{ negative: "1", positive: "3.5" })"#;
    sandbox.eval(&format!(r#"models::bow().fit({numbered}).save("numbered.model")"#));
    sandbox.write("new.csv", "text,label\nexcellent and I love it,3.50\nit broke and was a waste of money,01\n");
    assert!(sandbox.ok(&["score", "numbered.model", "new.csv"]).contains("accuracy is 100.0%"));
}

#[test]
fn vectors_with_a_list_of_format_1_still_guard_their_rows() {
    // These are SSWE vectors of the train split of sample-products.
    let sandbox = Sandbox::new();
    sandbox.write("old.vec", include_bytes!("../fixtures/vectors/format-1.vec"));
    sandbox.write(".old.vec.rows", include_bytes!("../fixtures/vectors/format-1.rows"));
    sandbox.eval(r#"vectors("old.vec").save("copy.vec")"#);
    for name in ["old.vec", "copy.vec"] {
        let model = format!(r#"models::joint(vectors("{name}"), #{{ c: 1 }})"#);
        let output =
            sandbox.run(&["-e", &format!(r#"compare([{model}], [dataset("sample-products")], #{{ folds: 2 }})"#)]);
        assert!(output.stderr.contains("older format"), "{output:?}");
        assert!(output.ok().contains("280 of 400 test rows"));
    }
}
