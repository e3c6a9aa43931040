use statrs::distribution::{Binomial, DiscreteCDF};

use super::*;

fn independent<'a>(gold: &[&'a str]) -> TestRows<'a> {
    TestRows::new(gold.to_vec())
}

/// 500 rows, of which only the first system gets `first` right and only the second `second`.
fn systems(first: usize, second: usize) -> [Vec<&'static str>; 3] {
    let system =
        |wrong: std::ops::Range<usize>| (0..500).map(|row| if wrong.contains(&row) { "b" } else { "a" }).collect();
    [vec!["a"; 500], system(first..first + second), system(0..first)]
}

#[test]
fn p_values_agree_with_the_exact_binomial_test() {
    for (first, second) in [(5, 0), (10, 4), (40, 25), (64, 64), (130, 100), (200, 0)] {
        let [gold, a, b] = systems(first, second);
        let exact = (2.0 * Binomial::new(0.5, (first + second) as u64).unwrap().cdf(second as u64)).min(1.0);
        let p = randomisation_test(Metric::Accuracy, &independent(&gold), &a, &b);
        let error = (exact * (1.0 - exact) / SHUFFLES as f64).sqrt();
        assert!(p > 0.0 && (p - exact).abs() <= 4.0 * error + 1e-4, "{first} against {second}: {p}, exactly {exact}");
        assert_eq!(p, randomisation_test(Metric::Accuracy, &independent(&gold), &b, &a));
        assert_eq!(randomisation_test(Metric::Accuracy, &independent(&gold), &a, &a), 1.0);
    }
}

#[test]
fn the_macro_f1_test_agrees_with_trying_every_swap() {
    let [gold, a, b] = ["aaaabbbbccca", "aaaabbbacccb", "abbabcaaacab"]
        .map(|labels| labels.split_inclusive(|_| true).collect::<Vec<_>>());
    let f1 = |swaps: usize| {
        let predicted = (0..12).map(|row| if swaps >> row & 1 == 1 { b[row] } else { a[row] });
        Confusion::of_labels(gold.iter().copied().zip(predicted)).1.macro_f1()
    };
    let gap = |swaps: usize| (f1(swaps) - f1(!swaps)).abs();
    let exact = (0..4096).filter(|&swaps| gap(swaps) >= gap(0) - 1e-12).count() as f64 / 4096.0;
    assert!((randomisation_test(Metric::MacroF1, &independent(&gold), &a, &b) - exact).abs() < 0.01);
}

#[test]
fn the_interval_is_near_the_normal_one() {
    let [gold, a, _] = systems(0, 150);
    let [low, high] = compute_interval(Metric::Accuracy, &independent(&gold), &[&a]);
    let margin = 1.96 * (0.7 * 0.3 / 500.0f64).sqrt();
    assert!((low - (0.7 - margin)).abs() < 0.006 && (high - (0.7 + margin)).abs() < 0.006, "{low} to {high}");
}

#[test]
fn repeating_every_row_changes_no_interval_and_no_p_value() {
    let [gold, a, b] = systems(40, 25);
    let [gold_copies, a_copies, b_copies] = [&gold, &a, &b].map(|labels| labels.repeat(7));
    let groups: Vec<u32> = (0..3500).map(|row| row % 500).collect();
    let copies = TestRows { groups: Some(&groups), ..TestRows::new(gold_copies) };
    for metric in [Metric::Accuracy, Metric::MacroF1] {
        let once = compute_interval(metric, &independent(&gold), &[&a]);
        let repeated = compute_interval(metric, &copies, &[&a_copies]);
        // Student's t and the prior for groups move each end by less than a tenth of a point.
        assert!(once.iter().zip(repeated).all(|(a, b)| (a - b).abs() < 1e-3), "{metric}: {once:?} and {repeated:?}");
        let once = randomisation_test(metric, &independent(&gold), &a, &b);
        assert_eq!(randomisation_test(metric, &copies, &a_copies, &b_copies), once);
    }
}

#[test]
fn the_macro_f1_interval_surrounds_its_estimate_with_many_rare_labels() {
    let names: Vec<String> = (0..300).map(|label| label.to_string()).collect();
    let mut generator = random::stream(1, "test", 0);
    let gold: Vec<&str> = (0..1000).map(|row| names[row % 300].as_str()).collect();
    let mut predict = |gold| if generator.random_bool(0.6) { gold } else { &*names[generator.random_range(0..300)] };
    let predicted: Vec<&str> = gold.iter().map(|&gold| predict(gold)).collect();
    let estimate = Confusion::of_labels(gold.iter().copied().zip(predicted.iter().copied())).1.macro_f1();
    let [low, high] = compute_interval(Metric::MacroF1, &independent(&gold), &[&predicted]);
    assert!(low < estimate - 0.02 && high > estimate + 0.02, "{estimate} in {low} to {high}");
}

#[test]
fn a_perfect_score_on_few_rows_is_not_certain() {
    // For 8 of 8, Wilson's interval starts at 8 / (8 + z²).
    let [low, high] = compute_interval(Metric::Accuracy, &independent(&["a"; 8]), &[&["a"; 8]]);
    assert!((low - 0.67559).abs() < 1e-4 && high == 1.0, "{low} to {high}");
}

#[test]
fn holm_stops_at_the_first_failure() {
    assert_eq!(holm(&[0.04, 0.001, 0.03, 0.016], 0.05), [false, true, false, true]);
    assert!(holm(&[], 0.05).is_empty());
}
