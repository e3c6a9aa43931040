//! Report files: their sections, and the escaping of users' text.

use crate::program::Sandbox;

/// Results on a few sample rows, one set of them marked as a benchmark so that published figures show.
/// Every later release must still read them.
const FORMAT_1: &str = include_str!("../fixtures/results/format-1.json");

/// Saves the value of `code` as `out.*` in every format.
fn save_all(sandbox: &Sandbox, code: &str) {
    sandbox.eval(&format!(
        r#"let all = {{ {code} }}; for format in ["json", "csv", "md", "tex", "html"] {{ all.save("out." + format); }}"#
    ));
}

fn headings(sandbox: &Sandbox) -> String {
    let page = sandbox.read("out.html");
    assert!(!page.contains("NaN") && !page.contains("inf\""));
    page.lines().filter_map(|line| line.strip_prefix("<h2>")?.strip_suffix("</h2>")).collect::<Vec<_>>().join(", ")
}

#[test]
fn results_of_format_1_give_the_same_reports() {
    let sandbox = Sandbox::new();
    sandbox.write("old.json", FORMAT_1);
    save_all(&sandbox, r#"results("old.json")"#);
    insta::assert_snapshot!("terminal", sandbox.eval(r#"results("old.json")"#));
    insta::assert_snapshot!("markdown", sandbox.read("out.md"));
    insta::assert_snapshot!("latex", sandbox.read("out.tex"));
    assert_eq!(
        headings(&sandbox),
        "Scores, By model, By epoch, Time, Intervals, Significant wins, Confusion, Confident mistakes, \
         Chosen settings, Provenance"
    );
    let page = sandbox.read("out.html");
    assert!(["<script", "<link", "src=", "url(", "@import", "href=\"h"].iter().all(|outside| !page.contains(outside)));
}

#[test]
fn newer_damaged_and_unrelated_files_are_rejected() {
    let sandbox = Sandbox::new();
    for (content, message) in [
        (FORMAT_1.replacen(r#""format":1"#, r#""format":4"#, 1), "upgrade sentsh"),
        (FORMAT_1.replacen(r#""predictions":["#, r#""predictions":["more","#, 1), "predictions for the"),
        (FORMAT_1.replacen(r#""gold":"#, &format!(r#""left_out":{},"gold":"#, u64::MAX), 1), "impossible number"),
        (FORMAT_1[..500].into(), "not a results file that sentsh saved"),
        ("[1, 2]".into(), "not a results file that sentsh saved"),
    ] {
        sandbox.write("bad.json", content);
        sandbox.run(&["-e", r#"results("bad.json")"#]).fails(1, message);
    }
}

#[test]
fn sections_that_do_not_apply_are_left_out() {
    let sandbox = Sandbox::new();
    save_all(&sandbox, r#"compare([models::bow()], [dataset("sample-books")])"#);
    assert_eq!(
        headings(&sandbox),
        "Scores, Ordered labels, Confidence, Confusion, Confident mistakes, Chosen settings, Provenance"
    );
    save_all(&sandbox, r#"transfer([models::bow()], [dataset("sample-books"), dataset("sample-products")])"#);
    assert!(headings(&sandbox).starts_with("Transfer, Intervals, Confidence, Confusion"));
    let by_dimension =
        r#"[4, 8].map(|dim| models::ave(skipgram(corpus("sample-books"), #{ dim: dim })).named(`AVE ${dim}`))"#;
    save_all(&sandbox, &format!(r#"compare({by_dimension}, [dataset("sample-books")])"#));
    assert!(headings(&sandbox).starts_with("Scores, Ordered labels, By dimension, Time"));
}

#[test]
fn a_thousand_labels_make_a_small_report() {
    let sandbox = Sandbox::new();
    let rows = |word: fn(usize) -> usize| {
        (0..1000).map(|at| format!("w{} here,kind {at}\n", word(at) % 20)).collect::<String>()
    };
    sandbox.write("train.csv", format!("text,label\n{}", rows(|at| at)));
    sandbox.write("test.csv", format!("text,label\n{}", rows(|at| at / 2)));
    save_all(
        &sandbox,
        r#"compare([models::bow()], [dataset(#{ train: "train.csv", test: "test.csv" }, #{ label: "label", score_all: true })])"#,
    );
    assert!(sandbox.read("out.md").contains("| label | predicted | rows |"));
    assert!(sandbox.read("out.html").len() < 30_000);
}

#[test]
fn names_and_texts_are_escaped() {
    const ODD: &str = r"=<script>|%_\x&{→好";
    let sandbox = Sandbox::new();
    let row = |at: usize| format!("{ODD} {} {at}\t{}\n", at % 3, [ODD, "plain"][at % 2]);
    sandbox.write("odd.tsv", format!("text\tlabel\n{}", (0..60).map(row).collect::<String>()));
    let code = format!(
        r#"let odd = `{ODD}` + "\n" + "\x1b[2J";
           let data = dataset("odd.tsv", #{{ text: "text", label: "label" }});
           compare([best_of([models::bow().named(odd)]).named(odd), models::cnn(4, #{{ epochs: 2 }}).named(odd + 2)],
               [data.named(odd), data.sample(20)])"#
    );
    save_all(&sandbox, &code);
    for (format, escaped, raw) in [
        ("html", r"=&lt;script&gt;|%_\x&amp;{→好", "<script"),
        ("md", r"=&lt;script>\|%\_\\x&amp;{→好", ">|"),
        (
            "tex",
            r"=\textless{}script\textgreater{}\textbar{}\%\_\textbackslash{}x\&\{$\rightarrow$\sentshchar{597D}{好}",
            "%_",
        ),
    ] {
        let report = sandbox.read(&format!("out.{format}"));
        let mut lines_outside_comments = report.lines().filter(|line| !(format == "tex" && line.starts_with('%')));
        assert!(report.contains(escaped) && !report.contains('\x1b'), "{report}");
        assert_eq!(
            lines_outside_comments
                .find(|line| line.contains(raw) || (format != "html" && line.starts_with('\u{fffd}'))),
            None
        );
    }
    let mut table = csv::Reader::from_path(sandbox.path("out.csv")).unwrap();
    let models: Vec<String> = table.records().map(|record| record.unwrap()[0].to_owned()).collect();
    assert!(models.len() == 4 && models.iter().all(|model| model.starts_with(&format!("'{ODD}"))), "{models:?}");
    assert_eq!(sandbox.runs("out.json")[0]["model"], format!("{ODD}\n\x1b[2J"));
    let terminal = sandbox.eval(r#"results("out.json")"#);
    assert!(terminal.contains(ODD) && !terminal.contains('\x1b'));
}
