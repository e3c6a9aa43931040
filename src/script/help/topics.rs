//! The sections that group the functions, and the text of the general help pages.

use super::function::{Form, Function, is_custom_type};
use super::index::Index;

/// Each type and module with its description, in the order in which an experiment uses them.
const SECTIONS: [(&str, &str); 24] = [
    ("Dataset", "Labelled texts, divided into train, dev (validation) and test splits."),
    ("Split", "Rows of a dataset. In `for row in split`, each row is a map of `text`, `label` and the other columns."),
    ("Audit", "A report on the quality of a dataset."),
    ("Suspects", "The rows of a dataset that are most likely to have a wrong label."),
    ("Corpus", "Unlabelled text for training word vectors."),
    ("Lexicon", "Words and their neighbours (related words, such as synonyms)."),
    ("Vectors", "Word embeddings: a vector for each word."),
    ("Features", "A description of how to turn a text into numbers for `logreg` or `svm`."),
    ("nn", "The layers of a `network`."),
    ("Layer", "One layer of a network. The functions of `nn` make them."),
    ("Symbol", "A value inside a layer or a loss of your own. It has a shape, and records what is done with it."),
    ("loss", "The standard values of the option `loss` of `network` and `finetune`."),
    ("Loss", "A loss with a name. The functions of `loss` make them."),
    ("Model", "An untrained model with its hyperparameters. `fit` trains it and returns a Classifier."),
    ("models", "The standard models. For a neural network, `vectors` can also be the dimension of random embeddings."),
    ("search", "Hyperparameter search on the dev split."),
    ("Classifier", "A trained model."),
    ("Scores", "The evaluation of a classifier on labelled rows."),
    ("Breakdown", "The scores on slices of the rows, such as each value of a column."),
    ("Explanation", "How much each word contributed to a prediction."),
    ("Results", "The scores of several models on several datasets."),
    ("Summary", "The shares of the labels in a file of feedback: overall, by group, by period and by topic."),
    ("paper", "Functions that `scripts/paper.rhai` uses."),
    (GENERAL, "Functions for text, files, numbers and command-line options."),
];
const GENERAL: &str = "General";

pub const QUICK_START: &str = r#"```rhai
let data = dataset("sample-products");     // or dataset("my-reviews.csv")
let clf = models::tfidf().fit(data);
clf.predict("It broke after a day");
clf.score(data.test);
let mine = svm(ngrams(#{ words: [1, 3] }));   // options go in #{ }
compare([models::bow(), mine.named("mine")], [data])
```"#;

pub const LANGUAGE: &str = r#"Scripts are written in Rhai. This example shows most of the syntax that you need.

```rhai
let n = 3;                            // `let` declares a variable
let names = ["a", "b"] + ["c"];       // an array: names[0], names.len
let opts = #{ dim: 50, "a b": true }; // a map: opts.dim, "dim" in opts
print(`${names.len} names`);          // backticks insert values
for i in 0..n { print(i); }           // 0, 1, 2
if n > 2 && "z" !in names { print(n); } else { print("no"); }
names.map(|name| name + n);           // a closure can use outer variables
let add = |x| x + n; add.call(1);     // and is called with .call
fn twice(x) { 2 * x }                 // a fn can use only its parameters
try { dataset("none.csv"); } catch (error) { print(error); }
```

`1 / 2` is 0, because both are integers. Write `1.0 / 2` instead. `()` is the empty value, like `None` in Python.

Labels are strings. If a label is a number, `row.label > 3` and `row.label - row.predicted` use its numeric value. `+`
joins strings, so write `parse_int(row.label) + 1` to add.

Methods such as `trim`, `replace` and `sort` change a value in place and return `()`. `sub`, `to_lower` and `sorted`
return a new value. `help("string")` and `help("array")` list the other methods.

`import "mine" as mine;` loads `mine.rhai` from the script's folder, and `mine::f()` then calls its function `f`."#;

/// Functions, and the search terms that should find them although their documentation does not have these words.
pub const SYNONYMS: [(&str, &[&str]); 9] = [
    ("dataset", &["csv", "tsv", "excel", "xlsx", "json", "jsonl", "parquet", "load", "import"]),
    ("compare", &["cross-validation", "cross validation", "cv", "kfold", "benchmark", "leaderboard"]),
    ("p_value", &["significance", "significant", "t-test"]),
    ("score", &["evaluate", "evaluation"]),
    ("sub", &["regex", "regexp"]),
    ("matches", &["regex", "regexp"]),
    ("skipgram", &["word2vec", "embedding", "embeddings"]),
    ("search::grid", &["tune", "tuning", "hyperparameter", "hyperparameters"]),
    ("features", &["custom", "feature"]),
];

pub const REPL: &str = r#"```text
Tab               complete a name, method, option, dataset name or path
Up, Ctrl-R        browse or search earlier entries
Ctrl-C            stop the running code, or clear the line
?NAME             the same as help("NAME")
:vars             list your variables
:load FILE ARGS   run a script, and keep its variables and functions
:save FILE        save the statements that ran without errors as a script
:quit, Ctrl-D     quit
```

An entry continues on the next line if a bracket is open or the line ends with an operator."#;

/// The functions of one type or module.
pub struct Section<'a> {
    pub name: &'a str,
    pub about: &'a str,
    pub functions: Vec<&'a Function>,
}

fn section_of(function: &Function) -> &str {
    match function.module() {
        Some(module) => module,
        None if function.form != Form::Plain => function.receiver(),
        None if is_custom_type(&function.returns) => &function.returns,
        None => GENERAL,
    }
}

pub fn sections(index: &Index) -> Vec<Section<'_>> {
    let mut sections = Vec::from(SECTIONS.map(|(name, about)| Section { name, about, functions: Vec::new() }));
    for function in &index.functions {
        // `split.len()` duplicates the property `split.len`.
        let is_unary_call = function.takes_parentheses() && function.parameters.len() == 1;
        if is_unary_call && index.has_property(function.receiver(), &function.name) {
            continue;
        }
        let name = section_of(function);
        match sections.iter_mut().find(|section| section.name == name) {
            Some(section) => section.functions.push(function),
            None => sections.push(Section { name, about: "", functions: vec![function] }),
        }
    }
    sections
}
