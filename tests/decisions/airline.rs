//! The figures of docs/decisions.md, on the Twitter US Airline Sentiment file. `--nocapture` prints them.

use rand::seq::index;
use rand::{RngExt, SeedableRng};

use super::{Sandbox, table};

const AIRLINE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/wild/airline/Tweets.csv");

#[test]
#[ignore = "needs ../shared/wild"]
fn the_kept_rows_reach_the_target_on_nearly_every_split() {
    let code = format!(
        "let data = dataset({AIRLINE:?});
         let scores = models::tfidf().fit(data, #{{ target_accuracy: 0.9 }}).score(data.test);
         [scores.kept.accuracy, scores.kept.share, scores.calibration_error]"
    );
    let sandbox = Sandbox::new();
    let run = |seed: u64| serde_json::from_str(&sandbox.ok(&["--seed", &seed.to_string(), "-e", &code])).unwrap();
    let splits: Vec<[f64; 3]> = (1..=20).map(run).collect();
    let reached = splits.iter().filter(|[accuracy, _, _]| *accuracy >= 0.9).count();
    let [accuracy, share, error] = [0, 1, 2].map(|figure| splits.iter().map(|split| split[figure]).sum::<f64>() / 20.0);
    println!(
        "Reached in {reached} of 20. Mean accuracy {accuracy:.3}, share {share:.3}, calibration error {error:.3}."
    );
    assert!(reached >= 18 && share >= 0.6 && error < 0.03, "{splits:?}");
}

#[test]
#[ignore = "needs ../shared/wild"]
fn most_of_the_top_suspects_are_flipped_rows() {
    const LABELS: [&str; 3] = ["negative", "neutral", "positive"];
    let sandbox = Sandbox::new();
    let (header, rows) = table(&sandbox, AIRLINE);
    let column = |name: &str| header.iter().position(|own| own == name).unwrap();
    let mut generator = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    let flipped = index::sample(&mut generator, rows.len(), rows.len() / 10).into_vec();
    let mut noisy = csv::Writer::from_path(sandbox.path("noisy.csv")).unwrap();
    noisy.write_record(["text", "label", "original"]).unwrap();
    for (position, row) in rows.iter().enumerate() {
        let original = &row[column("airline_sentiment")];
        let class = LABELS.iter().position(|label| label == original).unwrap();
        let shift = if flipped.contains(&position) { generator.random_range(1..3) } else { 0 };
        noisy.write_record([&row[column("text")], LABELS[(class + shift) % 3], original]).unwrap();
    }
    noisy.flush().unwrap();

    sandbox.ok(&["audit", "noisy.csv", "--label", "label", "--suspects", "300", "--out", "suspects.csv"]);
    let (_, suspects) = table(&sandbox, "suspects.csv");
    let found = suspects.iter().filter(|cells| cells[1] != cells[6]).count();
    let restored = suspects.iter().filter(|cells| cells[2] == cells[6]).count();
    println!("{found} of {} suspects are flipped rows, and {restored} get their label back.", suspects.len());
    assert!(suspects.len() == 300 && found >= 225);
}
