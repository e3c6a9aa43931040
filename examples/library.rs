//! Compares two models, then trains and uses the better, with no Rhai: `cargo run --release --example library`.

use sentsh::model::features::{Features, NgramOptions, Values};
use sentsh::{Dataset, Model, compare};

fn main() -> sentsh::Result<()> {
    let reviews = Dataset::load("sample-products", &Default::default())?;

    let words = Features::ngrams(Default::default())?;
    let pairs = Features::ngrams(NgramOptions { words: Some([1, 2]), ..Default::default() })?;
    let length = Features::computed("length", Default::default(), |text| Ok(Values::Numbers(vec![text.len() as f32])))?;
    let models = [
        Model::logreg(words, Default::default())?.named("words"),
        Model::svm(pairs.concat(&length)?, Default::default())?.named("pairs and length"),
    ];

    let results = compare(&models, std::slice::from_ref(&reviews), &Default::default())?;
    println!("{results}");

    let classifier = results.best(&reviews.name)?.fit(&reviews, &Default::default())?;
    for (label, confidence) in classifier.predict(&["Excellent, I love it"])? {
        println!("{label} ({confidence:.2})");
    }
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
