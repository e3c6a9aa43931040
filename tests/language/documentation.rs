//! The documentation is complete and current, and every example in it runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rhai::{Engine, Map};
use sentsh::model::features::Features;
use sentsh::script::{Session, help};
use sentsh::{Lexicon, Model};

use crate::program::Sandbox;

/// The scripts that cannot run without a download or an LLM.
const NEED_A_NETWORK: [&str; 2] = ["beyond.rhai", "label_with_llm.rhai"];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = root().join(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect();
    assert!(!paths.is_empty(), "`{folder}` has no .{extension} file");
    paths
}

/// The `rhai` blocks that can run offline. Those marked `rhai,no_run` are only compiled.
fn examples(name: &str, markdown: &str) -> Vec<String> {
    let mut lines = markdown.lines();
    let mut blocks = Vec::new();
    while let Some(marks) = lines.find_map(|line| line.trim().strip_prefix("```rhai")) {
        let code = lines.by_ref().take_while(|line| line.trim() != "```").collect::<Vec<_>>().join("\n");
        if !marks.contains("no_run") {
            blocks.push(code);
        } else if let Err(error) = Session::new().unwrap().engine().compile(&code) {
            panic!("{name}: {error}\n{code}");
        }
    }
    blocks
}

/// Runs a page's examples in order, in one REPL and an empty folder. Returns how many it ran.
fn run_examples(name: &str, markdown: &str) -> usize {
    let sandbox = Sandbox::new();
    let mut input = String::new();
    for (code, number) in examples(name, markdown).iter().zip(1..) {
        sandbox.write(&format!("example-{number}.rhai"), code);
        input.push_str(&format!(":load example-{number}.rhai\n"));
    }
    let output = sandbox.pipe(&["--quiet"], input.as_str());
    assert_eq!(output.status, 0, "in {name}:\n{}", output.stderr);
    input.lines().count()
}

#[test]
fn every_example_in_the_reference_runs_alone() {
    let reference = help::reference(&Session::new().unwrap().index());
    let mut example_count = 0;
    for entry in reference.split("\n##").filter(|entry| entry.contains("```rhai")) {
        example_count += run_examples(entry.lines().next().unwrap(), entry);
    }
    assert!(example_count > 50, "only {example_count} examples ran");
}

#[test]
fn every_example_in_the_readme_and_the_docs_runs() {
    let mut example_count = 0;
    for page in [files("", "md"), files("docs", "md")].concat().iter().filter(|page| !page.ends_with("reference.md")) {
        example_count += run_examples(&page.display().to_string(), &std::fs::read_to_string(page).unwrap());
    }
    assert!(example_count > 10, "only {example_count} examples ran");
}

#[test]
fn the_first_example_of_help_runs() {
    let overview = Sandbox::new().eval("help()");
    let table = Sandbox::new().eval(overview.split("\n\n").nth(1).unwrap());
    assert!(table.contains("BOW") && table.contains("mine"), "{table}");
}

#[test]
fn every_script_runs() {
    for script in files("scripts", "rhai") {
        let only_help = NEED_A_NETWORK.iter().any(|name| script.ends_with(name));
        let arguments = [script.to_str().unwrap(), if only_help { "--help" } else { "--quiet" }];
        assert!(!Sandbox::new().ok(&arguments).is_empty(), "{}", script.display());
    }
}

#[test]
fn the_reference_is_current() {
    let saved = std::fs::read_to_string(root().join("docs/reference.md")).unwrap_or_default();
    assert!(
        saved.trim_end() == Sandbox::new().ok(&["reference"]),
        "docs/reference.md is stale. Run: cargo run --release -- reference > docs/reference.md"
    );
}

#[test]
fn every_function_and_option_is_documented() {
    let index = Session::new().unwrap().index();
    assert!(index.functions.len() > 100, "the index has only {} functions", index.functions.len());
    for function in &index.functions {
        assert!(!function.doc.is_empty(), "{function} has no doc comment");
        let options = index.options(function);
        let takes_options = function.parameters.last().is_some_and(|last| last.name == "options");
        assert!(!takes_options || !options.is_empty(), "{function} needs an entry in OPTIONS, or an `Options:` line");
        let explained = function.doc.contains("\nOptions:") || options.iter().all(|option| !option.about.is_empty());
        assert!(explained, "an option of {function} has no doc comment");
    }
    for topic in help::topics(&index) {
        assert!(!help::page(&index, topic).unwrap().starts_with("Search results"), "{topic}");
    }
}

/// An engine whose functions download nothing. Those that load an encoder only record their arguments in `calls`.
fn create_offline_engine(calls: &Arc<Mutex<Vec<String>>>) -> Engine {
    let mut engine = Engine::new();
    sentsh::script::register(&mut engine).unwrap();
    let calls = calls.clone();
    let record_call = move |name: &str, options: Map| {
        calls.lock().unwrap().push(format!("{name} {options:?}"));
        Features::ngrams(Default::default()).unwrap()
    };
    engine.register_fn("encoder", record_call.clone());
    let record_few_shot = record_call.clone();
    engine.register_fn("few_shot", move |otherwise: Model, options: Map| {
        record_few_shot("few_shot", options);
        otherwise
    });
    engine.register_fn("finetune", move |name: &str, options: Map| {
        Model::logreg(record_call(name, options), Default::default()).unwrap()
    });
    engine.register_fn("lexicon", |_: &str| Lexicon::load("sample-lexicon").unwrap());
    engine
}

/// The standard models list their options in a doc comment, which could disagree with the code.
#[test]
fn the_standard_models_have_the_options_and_defaults_that_they_document() {
    let index = Session::new().unwrap().index();
    let calls = Arc::default();
    let engine = create_offline_engine(&calls);
    let models: Vec<_> = index.functions.iter().filter(|function| function.module() == Some("models")).collect();
    assert!(models.len() > 10, "the index has only {} standard models", models.len());
    for function in models {
        let takes_vectors = function.parameters[0].name.ends_with("vectors");
        let vectors = if takes_vectors { "vectors(#{ good: [1], fine: [2] }), " } else { "" };
        let build = |options: &str| engine.eval::<Model>(&format!("{}({vectors}#{{ {options} }})", function.name));
        let describe = |options: &str| {
            let model = build(options).unwrap_or_else(|error| panic!("{function}: {error}"));
            (model.digest().to_string(), std::mem::take(&mut *calls.lock().unwrap()))
        };
        let options = index.options(function);
        let defaults: Vec<_> = options.iter().map(|option| format!("{}: {}", option.key, option.default)).collect();
        assert_eq!(describe(&defaults.join(", ")), describe(""), "the defaults of {function}");

        let Err(error) = build("nonsense: 1") else { panic!("{function} accepts an unknown option") };
        let message = error.unwrap_inner().to_string();
        let (_, choices) = message.split_once("Choose from: ").unwrap_or_else(|| panic!("{function}: {message}"));
        let accepted: BTreeSet<&str> = choices.split(" (line").next().unwrap().split(", ").collect();
        assert_eq!(accepted, options.iter().map(|option| option.key.as_str()).collect(), "{function}");
    }
}
