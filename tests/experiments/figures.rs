//! Figures for a paper: SVG files, and the labels and captions of LaTeX tables.

use std::collections::BTreeMap;

use super::write_reviews;
use crate::program::Sandbox;

/// The name and the content of each SVG file in `directory`. Each must be well nested and self-contained.
fn read_figures(sandbox: &Sandbox, directory: &str) -> BTreeMap<String, String> {
    let mut figures = BTreeMap::new();
    for entry in sandbox.path(directory).read_dir().unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let svg = sandbox.read(&format!("{directory}/{name}"));
        assert!(svg.starts_with("<?xml ") && svg.contains(r#"<svg xmlns="http://www.w3.org/2000/svg""#), "{svg}");
        for forbidden in ["<script", "href", "var(", "NaN", "\x1b", "\u{ffff}"] {
            assert!(!svg.contains(forbidden), "{name} contains {forbidden:?}");
        }
        let mut open_elements = Vec::new();
        for tag in svg.split('<').skip(2).map(|rest| rest.split_once('>').unwrap().0) {
            match tag.strip_prefix('/') {
                Some(element) => assert_eq!(open_elements.pop(), Some(element), "{name}"),
                None if tag.ends_with('/') => {}
                None => open_elements.extend(tag.split(' ').next()),
            }
        }
        assert!(open_elements.is_empty(), "{name}");
        figures.insert(name, svg);
    }
    figures
}

#[test]
fn each_chart_is_saved_as_svg_with_escaped_text() {
    let sandbox = Sandbox::new();
    sandbox.eval(
        r#"let models = [models::bow().named("<script>&\x1b\uffff"), models::nbsvm()];
        let datasets = [dataset("sample-books").named("../好"), dataset("sample-transit").named("坏")];
        let results = compare(models, datasets);
        results.save("charts/out.svg");
        results.save("out.html");
        transfer([models::nbsvm()], [dataset("sample-books"), dataset("sample-products")]).save("transfer/out.svg")"#,
    );
    let figures = read_figures(&sandbox, "charts");
    let chart_count = figures.values().filter(|svg| svg.contains(r#"class="axis""#)).count();
    assert_eq!(chart_count, sandbox.read("out.html").matches("<svg ").count());
    for name in ["out-by-model.svg", "out-by-model-2.svg", "out-confidence-reliability.svg", "out-significant-wins.svg"]
    {
        assert!(figures[name].contains("&lt;script&gt;&amp;\u{fffd}\u{fffd}</text>"), "{}", figures[name]);
    }
    assert!(read_figures(&sandbox, "transfer")["out-transfer-nbsvm.svg"].contains(">→ sample-books</text>"));
}

#[test]
fn subcommands_save_svg_files() {
    let sandbox = Sandbox::new();
    let output = sandbox.run(&["compare", "sample-books", "--models", "bow,nbsvm", "--out", "compare/a.svg"]);
    assert!(output.stderr.contains("a-by-model-sample-books.svg"), "{output:?}");
    assert!(read_figures(&sandbox, "compare")["a-by-model-sample-books.svg"].contains(">NBSVM</text>"));
    sandbox.ok(&["train", "sample-books", "--model", "bow", "--out", "bow.model"]);
    sandbox.ok(&["score", "bow.model", "sample-books", "--by", "negation", "--out", "score/a.svg"]);
    assert!(
        read_figures(&sandbox, "score")["a-where-it-fails-by-negation.svg"].contains(">texts with negation</text>")
    );
}

#[test]
fn latex_tables_have_unique_labels_and_notes_outside_captions() {
    let sandbox = Sandbox::new();
    write_reviews(&sandbox, "train.csv", 40);
    sandbox.write("test.csv", "text,label\nbad film number 0,negative\nso good,positive\nso bad,negative\n");
    sandbox.write("other.csv", "id,predicted\nr0000000000000000,positive\n");
    let code = r#"let models = [predictions("other.csv").named("other")];
        for number in 0..40 { models.push(models::bow().named(`BOW ${number}`)); }
        compare(models, [dataset(#{ train: "train.csv", test: "test.csv" }).named("a}%")]).save("my #1.tex")"#;
    assert_eq!(sandbox.run(&["-e", code]).status, 1);
    let latex = sandbox.read("my #1.tex");
    let find_lines = |prefix: &str| latex.lines().filter(|line| line.starts_with(prefix)).collect::<Vec<_>>();
    let expected = ["scores", "scores-2", "wins", "wins-2"].map(|name| format!(r"\label{{tab:my+20++23+1:{name}}}"));
    assert_eq!(find_lines(r"\label"), expected);
    for notice in ["duplicates of training rows", "failed"] {
        assert!(find_lines(r"\sentshnote").concat().contains(notice), "{latex}");
        assert!(!find_lines(r"\caption").concat().contains(notice), "{latex}");
    }
}
