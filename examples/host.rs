//! Another Rhai host, with sentsh's functions beside its own: `cargo run --release --example host`.

use rhai::{Array, Engine};

const SCRIPT: &str = r#"
    let classifier = models::tfidf().fit(dataset("sample-products"));
    for message in inbox() {
        print(`${classifier.predict(message)}: ${message}`);
    }
    classifier
"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut engine = Engine::new();
    sentsh::script::register(&mut engine)?;
    engine.register_fn("inbox", || -> Array { vec!["Excellent, I love it".into(), "It broke after a day".into()] });

    // A script's values are the library's own types.
    let classifier: sentsh::Classifier = engine.eval(SCRIPT)?;
    println!("{} parameters", classifier.parameters());
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
