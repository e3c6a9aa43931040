//! The real benchmarks, lexicons and vectors in `../shared/data`, against figures from the paper and from other tools.

use crate::program::{Output, Sandbox};

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data");

/// Runs code that has the six benchmarks as `all`, and reads its value.
fn evaluate<T: serde::de::DeserializeOwned>(code: &str) -> T {
    let code = format!("let all = paper::benchmarks().map(|name| dataset(name)); let data = {DATA:?}; {code}");
    let sandbox = Sandbox::new();
    serde_json::from_str(&Output::from(sandbox.command(&["-e", &code, "--data-dir", DATA]).output().unwrap()).ok())
        .unwrap()
}

fn accuracies(model: &str) -> Vec<f64> {
    evaluate(&format!("compare([{model}], all).rows.map(|run| 100 * run.accuracy)"))
}

fn mean(values: Vec<f64>) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_splits_have_the_sizes_of_the_catalog() {
    for (name, sizes) in
        evaluate::<Vec<(String, [usize; 3])>>("all.map(|d| [d.name, [d.train.len, d.dev.len, d.test.len]])")
    {
        let catalog: toml::Table = include_str!("../data/catalog.toml").parse().unwrap();
        assert_eq!(catalog[&name]["sizes"].clone().try_into::<[usize; 3]>().unwrap(), sizes, "{name}");
    }
    assert_eq!(evaluate::<Vec<usize>>("all.map(|d| d.labels.len)"), [5, 2, 4, 2, 2, 3]);
}

#[test]
#[ignore = "needs ../shared/data"]
fn bow_is_within_a_point_of_the_paper() {
    for (ours, published) in accuracies("models::bow()").into_iter().zip([40.3, 80.7, 77.1, 60.6, 66.0, 65.5]) {
        assert!((ours - published).abs() <= 1.0, "{ours} against {published}");
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn linear_models_reach_their_reference_means() {
    assert!(mean(accuracies("models::tfidf()")) >= 66.7);
    assert!(mean(accuracies(r#"models::ave(vectors("english-300"))"#)) >= 66.0);
    assert!(mean(accuracies(r#"models::retrofit(vectors("english-300"))"#)) >= 66.0);
    assert!(mean(accuracies(r#"models::joint(sswe(dataset("sentiment140")))"#)) >= 58.5);
}

#[test]
#[ignore = "needs ../shared/data"]
fn networks_learn_opener() {
    let code = r#"let v = vectors("english-300");
        compare([models::lstm(v), models::bilstm(v), models::cnn(v)], [all[2]]).rows.map(|run| run.accuracy)"#;
    assert!(evaluate::<[f64; 3]>(code).iter().all(|accuracy| *accuracy > 0.79));
}

#[test]
#[ignore = "needs ../shared/data"]
fn retrofitting_matches_faruquis_tool() {
    let code = r#"let v = vectors("glove-50"); [v, retrofit(v, lexicon("ppdb-xl"))].map(|v| v.spearman(data + "/similarity/simlex999.txt"))"#;
    let [before, after]: [f64; 2] = evaluate(code);
    assert!((before - 0.265).abs() < 0.01 && (after - 0.407).abs() < 0.01, "{before} to {after}");
}

#[test]
#[ignore = "needs ../shared/data"]
fn skipgram_on_wikipedia_ranks_word_pairs_as_people_do() {
    let correlation: f64 = evaluate(r#"skipgram(corpus("wikipedia")).spearman(data + "/similarity/wordsim353.tsv")"#);
    assert!(correlation >= 0.68, "{correlation}");
}

#[test]
#[ignore = "needs ../shared/data"]
fn audit_finds_the_known_conflicts_and_overlaps() {
    let found: Vec<[usize; 2]> = evaluate("all.map(|d| d.audit()).map(|audit| [audit.conflicts, audit.overlap])");
    assert!(found[3][0].abs_diff(440) <= 15 && found[4][0].abs_diff(670) <= 15, "{found:?}");

    // The plain form: the test texts whose tokens are those of a train or dev text.
    let overlaps: Vec<usize> = evaluate(
        "all.map(|d| {
            let seen = #{};
            for text in d.train.texts + d.dev.texts { seen[tokens(text).to_string()] = true; }
            d.test.texts.filter(|text| tokens(text).to_string() in seen).len
        })",
    );
    assert_eq!(overlaps, [2, 2, 44, 59, 23, 8]);
    assert_eq!(Vec::from_iter(found.iter().map(|found| found[1])), overlaps);
}

#[test]
#[ignore = "needs ../shared/data"]
fn emoticon_chi2_matches_scipy() {
    let found: Vec<f64> = evaluate("let tweets = all[5]; all.map(|d| emoticon_chi2(d, tweets).chi2)");
    assert!(
        found.iter().zip([15.466, 15.466, 15.466, 10.091, 6.868, 0.0]).all(|(ours, scipy)| (ours - scipy).abs() < 1e-3),
        "{found:?}"
    );
}

#[test]
#[ignore = "needs ../shared/wild"]
fn gensims_own_test_vectors_load() {
    let names = r#"["euclidean_vectors.bin", "test_glove.txt", "toy-model.vec", "word2vec_pre_kv_c"]"#;
    let sizes: Vec<[usize; 2]> = evaluate(&format!(
        "{names}.map(|name| vectors(`${{data}}/../wild/vectors/${{name}}`)).map(|v| [v.len, v.dim])"
    ));
    assert_eq!(sizes, [[2747, 10], [76, 50], [22, 5], [1750, 10]]);
}
