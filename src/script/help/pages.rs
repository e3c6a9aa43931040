//! The pages that `help` prints.

use std::collections::BTreeSet;

use sentsh_io::catalog;
use sentsh_runtime::error::nearest;
use sentsh_runtime::text::{excerpt, table, terminal_width, wrapped};
use sentsh_runtime::{Result, failure};

use super::function::{Form, Function, is_custom_type};
use super::index::{Index, OptionHelp};
use super::topics::{LANGUAGE, QUICK_START, REPL, SYNONYMS, sections};

/// The pages that are not about a function, a type or a module.
const GENERAL_PAGES: [&str; 3] = ["language", "data", "repl"];
/// How many overloads of a built-in Rhai function are shown.
const MAX_BUILT_IN_OVERLOADS: usize = 8;
/// The column at which the description of an option starts.
const OPTION_INDENT: usize = 24;

const OVERVIEW_FOOTER: &str = r#"help("fit") explains a function and its options. help("Dataset") or help(data) lists
the methods of a type. Any other word is searched for. See also help("language"), help("data") and help("repl")."#;

/// Formats Markdown for a terminal: wraps the paragraphs, and indents the code blocks.
fn render(markdown: &str, indent: &str) -> String {
    let mut blocks = Vec::new();
    for (index, part) in markdown.split("```").enumerate() {
        let is_code = index % 2 == 1;
        if is_code {
            // The first line is the name of the language.
            let lines: Vec<String> = part.lines().skip(1).map(|line| format!("{indent}  {line}")).collect();
            blocks.push(lines.join("\n"));
        } else {
            blocks.extend(part.split("\n\n").map(|paragraph| wrapped(paragraph, indent, indent, terminal_width())));
        }
    }
    blocks.retain(|block| !block.trim().is_empty());
    blocks.join("\n\n")
}

/// A first example, followed by the name of every function.
fn overview(index: &Index) -> String {
    let mut lines = Vec::new();
    for section in sections(index) {
        if ["paper", "Audit"].contains(&section.name) {
            continue;
        }
        let mut names: Vec<String> = section.functions.into_iter().filter_map(listed_name).collect();
        names.dedup();
        lines.push(wrapped(&names.join(" "), &format!("  {:13}", section.name), &" ".repeat(15), terminal_width()));
    }
    let example = render(QUICK_START, "");
    let footer = render(OVERVIEW_FOOTER, "");
    format!("Train a model, then try a variant:\n\n{example}\n\n{}\n\n{footer}", lines.join("\n"))
}

fn listed_name(function: &Function) -> Option<String> {
    match function.form {
        Form::Plain => Some(function.name.clone()),
        Form::Property | Form::Method => Some(format!(".{}", function.name)),
        Form::Index | Form::Operator => None,
    }
}

/// Every topic that has a help page.
pub fn topics(index: &Index) -> Vec<&str> {
    let functions = index.functions.iter().filter(|function| listed_name(function).is_some());
    let sections = sections(index).into_iter().map(|section| section.name);
    functions.map(|function| function.name.as_str()).chain(sections).chain(GENERAL_PAGES).collect()
}

/// The page about a function, a type or a module. For any other word, the functions whose documentation mentions it.
pub fn page(index: &Index, topic: &str) -> Result<String> {
    // `model.fit()` means `fit`, and `nn::` means `nn`.
    let topic = topic.trim().trim_end_matches("()").trim_end_matches("::").rsplit('.').next().unwrap_or_default();
    match topic {
        "" => Ok(overview(index)),
        "language" | "rhai" | "syntax" => Ok(render(LANGUAGE, "")),
        "repl" => Ok(render(REPL, "")),
        "data" | "catalog" => Ok(catalog_page()),
        "string" | "array" | "Map" | "int" | "float" => Ok(built_in_type_page(index, &topic.to_lowercase())),
        _ => match section_page(index, topic).or_else(|| function_page(index, topic)) {
            Some(page) => Ok(page),
            None => search(index, topic),
        },
    }
}

fn section_page(index: &Index, topic: &str) -> Option<String> {
    let name = if topic == "Layer" { "nn" } else { topic };
    let section = sections(index).into_iter().find(|section| section.name == name)?;
    let heading = render(&format!("{name}: {}", section.about), "");
    Some(format!("{heading}\n\n{}", summaries(&section.functions)))
}

fn function_page(index: &Index, name: &str) -> Option<String> {
    let has_name = |function: &&Function| function.name == name || function.short_name() == name;
    let mut entries = Vec::new();
    for function in sections(index).into_iter().flat_map(|section| section.functions).filter(has_name) {
        entries.push(full_entry(index, function));
    }
    let built_in = index.built_in.iter().filter(has_name).filter(|function| function.takes_parentheses());
    for function in built_in.take(MAX_BUILT_IN_OVERLOADS) {
        entries.push(format!("{function}\n{}", render(&function.summary(), "  ")));
    }
    if entries.is_empty() { None } else { Some(entries.join("\n\n")) }
}

/// A function's signature, description, options and example.
fn full_entry(index: &Index, function: &Function) -> String {
    let (description, example) = function.doc.split_at(function.doc.find("```").unwrap_or(function.doc.len()));
    let mut parts = vec![format!("{function}\n{}", render(description, "  ")).trim_end().to_owned()];
    let options: Vec<String> =
        index.options(function).iter().filter(|option| !option.about.is_empty()).map(option_entry).collect();
    if !options.is_empty() {
        parts.push(format!("  Options, with their defaults:\n{}", options.join("\n")));
    }
    if !example.is_empty() {
        parts.push(render(example, "  "));
    }
    let returns = &function.returns;
    if is_custom_type(returns) && function.receiver() != returns && function.module().is_none() {
        parts.push(format!("  See also help(\"{returns}\")."));
    }
    parts.join("\n\n")
}

fn option_entry(option: &OptionHelp) -> String {
    let width = terminal_width();
    let indent = " ".repeat(OPTION_INDENT);
    let heading = format!("    {}: {}", option.key, option.default);
    if heading.len() + 2 <= OPTION_INDENT {
        wrapped(&option.about, &format!("{heading:OPTION_INDENT$}"), &indent, width)
    } else {
        format!("{}\n{}", excerpt(&heading, width), wrapped(&option.about, &indent, &indent, width))
    }
}

/// The signature and first paragraph of each function.
fn summaries(functions: &[&Function]) -> String {
    let mut entries = Vec::new();
    for function in functions {
        entries.push(format!("  {function}\n{}", render(&function.summary(), "      ")).trim_end().to_owned());
    }
    entries.join("\n")
}

fn built_in_type_page(index: &Index, type_name: &str) -> String {
    let names: BTreeSet<&str> = index.members(type_name).map(|function| function.name.as_str()).collect();
    let names = Vec::from_iter(names).join(", ");
    render(&format!("These are the methods of {type_name}. Each has its own help page.\n\n{names}"), "")
}

fn catalog_page() -> String {
    let mut entries: Vec<_> = catalog::entries().iter().collect();
    entries.sort_by_key(|(_, entry)| entry.kind as usize);
    let rows = entries.iter().map(|(name, entry)| vec![format!("{}(\"{name}\")", entry.kind), entry.about.clone()]);
    format!("{}\n\nThe samples are built in. The others are downloaded when first used.", table(rows, |_| false))
}

fn search(index: &Index, word: &str) -> Result<String> {
    let lowercase = word.to_lowercase();
    let found: Vec<&Function> =
        index.functions.iter().filter(|function| mentions(index, function, &lowercase)).collect();
    if !found.is_empty() {
        return Ok(format!("Search results for \"{word}\":\n\n{}", summaries(&found)));
    }
    Err(match nearest(word, topics(index)) {
        Some(similar) => failure!("there is no help on `{word}`. Did you mean help(\"{similar}\")?"),
        None => failure!("there is no help on `{word}`. help() lists every function"),
    })
}

/// Whether a lower-case word is a synonym of a function, or occurs in its name, summary or options.
fn mentions(index: &Index, function: &Function, word: &str) -> bool {
    if SYNONYMS.iter().any(|(name, synonyms)| *name == function.name && synonyms.contains(&word)) {
        return true;
    }
    let mut texts = vec![function.name.clone(), function.summary()];
    texts.extend(index.options(function).into_iter().flat_map(|option| [option.key, option.about]));
    texts.iter().any(|text| text.to_lowercase().contains(word))
}
