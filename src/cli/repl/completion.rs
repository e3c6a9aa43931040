//! Tab completion, and the hint that is shown after the cursor.

use std::collections::BTreeMap;
use std::path::Path;

use rustyline::completion::Pair;
use sentsh_io::catalog;

use super::COMMANDS;
use super::cursor::{Symbols, ends_with};
use crate::script::help::{self, Form, Function};
use crate::script::lexer::{self, KEYWORDS, Kind, Token};

/// Returns the offset at which the word before the cursor starts, and the candidates that can replace it.
pub fn complete(symbols: Symbols, code: &str) -> (usize, Vec<Pair>) {
    let (start, candidates) = if code.starts_with('?') {
        (1, word_candidates(help::topics(symbols.index)))
    } else if !code.starts_with(':') {
        code_candidates(symbols, code)
    } else if let Some((command, path)) = code.split_once(' ') {
        (command.len() + 1, path_candidates(path, ""))
    } else {
        (0, word_candidates(COMMANDS))
    };
    // If several candidates have the same name, the first one is offered.
    let mut by_name = BTreeMap::new();
    for candidate in candidates {
        if candidate.replacement.starts_with(&code[start..]) {
            by_name.entry(candidate.display.clone()).or_insert(candidate);
        }
    }
    (start, by_name.into_values().collect())
}

fn code_candidates(symbols: Symbols, code: &str) -> (usize, Vec<Pair>) {
    let tokens = lexer::code_tokens(code);
    let (start, before) = match tokens.split_last() {
        Some((string, before)) if string.kind == Kind::String && string.unfinished => {
            let start = string.start + 1;
            return (start, string_candidates(symbols, before, &code[start..]));
        }
        Some((word, before)) if word.kind == Kind::Word && word.end() == code.len() => (word.start, before),
        _ => (code.len(), &tokens[..]),
    };
    let candidates = if let Some(functions) = symbols.functions_expecting_option(before) {
        let options = functions.iter().flat_map(|function| symbols.index.options(function));
        options.map(|option| candidate(&option.key, ": ")).collect()
    } else if ends_with(before, ".") && !code[..start].ends_with("..") {
        member_candidates(symbols, &before[..before.len() - 1])
    } else {
        name_candidates(symbols, &code[start..])
    };
    (start, candidates)
}

/// A candidate that is listed as `name`, and inserted as `name` followed by `suffix`.
fn candidate(name: &str, suffix: &str) -> Pair {
    Pair { display: name.into(), replacement: format!("{name}{suffix}") }
}

fn word_candidates<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> Vec<Pair> {
    words.into_iter().map(|word| candidate(word.as_ref(), "")).collect()
}

/// A function's name and its opening parenthesis, or both parentheses if it takes no more arguments.
fn function_candidate(function: &Function, arguments_given: usize) -> Pair {
    let suffix = if !function.takes_parentheses() {
        ""
    } else if function.parameters.len() > arguments_given {
        "("
    } else {
        "()"
    };
    candidate(&function.name, suffix)
}

/// Variables, functions, modules and keywords. `word` is what has been typed so far.
fn name_candidates(symbols: Symbols, word: &str) -> Vec<Pair> {
    let mut functions: Vec<&Function> = symbols.index.functions.iter().collect();
    functions.retain(|function| function.module().is_some() == word.contains(':'));
    // Rhai has many built-in functions, and nearly all are used as methods. They would crowd the list for a short word.
    if word.len() > 2 {
        functions.extend(&symbols.index.built_in);
    }
    functions.retain(|function| function.form == Form::Plain);

    let mut candidates = word_candidates(symbols.session.variables().into_keys());
    candidates.extend(functions.into_iter().map(|function| function_candidate(function, 0)));
    candidates.push(candidate("print", "("));
    let modules = symbols.index.modules().into_iter().map(|module| format!("{module}::"));
    candidates.extend(word_candidates(modules.filter(|module| module != word)));
    if word.len() > 1 {
        candidates.extend(word_candidates(KEYWORDS));
    }
    candidates
}

/// The keys, properties and methods of the expression at the end of `receiver`.
fn member_candidates(symbols: Symbols, receiver: &[Token]) -> Vec<Pair> {
    let variable = receiver.last().and_then(|last| symbols.session.variables().get(last.text).copied());
    if let Some(map) = variable.and_then(|value| value.as_map_ref().ok()) {
        return word_candidates(map.keys().map(|key| key.as_str()));
    }
    let type_name = symbols.infer_type(receiver);
    let is_member = |function: &&Function| matches!(function.form, Form::Method | Form::Property);
    let mut members: Vec<&Function> = match &type_name {
        Some(type_name) => symbols.index.members(type_name).collect(),
        None => symbols.index.functions.iter().filter(is_member).collect(),
    };
    // Properties come first, so that `len` is offered and not `len()`.
    members.sort_by_key(|member| member.takes_parentheses());
    members.into_iter().map(|member| function_candidate(member, 1)).collect()
}

/// Help topics, catalog names or paths, depending on the function that the open string is passed to.
fn string_candidates(symbols: Symbols, before: &[Token], typed: &str) -> Vec<Pair> {
    let function = match before {
        [.., name, parenthesis] if parenthesis.text == "(" => name.text,
        _ => "",
    };
    if function == "help" {
        return help::topics(symbols.index).into_iter().map(|topic| candidate(topic, "\"")).collect();
    }
    let mut candidates = Vec::new();
    for (name, entry) in catalog::entries() {
        let is_accepted = function == entry.kind.to_string()
            || function == "available"
            || (function == "corpus" && entry.kind == catalog::Kind::Dataset);
        if is_accepted {
            candidates.push(candidate(name, "\""));
        }
    }
    candidates.extend(path_candidates(typed, "\""));
    candidates
}

/// The files and folders in the folder of the path `typed`. `file_suffix` is inserted after the name of a file.
fn path_candidates(typed: &str, file_suffix: &str) -> Vec<Pair> {
    let (folder, typed_name) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
    let Ok(entries) = Path::new(".").join(folder).read_dir() else { return Vec::new() };
    let mut candidates = Vec::new();
    for entry in entries.flatten() {
        let Ok(name) = entry.file_name().into_string() else { continue };
        let is_hidden = name.starts_with('.') && !typed_name.starts_with('.');
        if is_hidden || name.contains(char::is_control) {
            continue;
        }
        candidates.push(if entry.path().is_dir() {
            Pair { display: format!("{name}/"), replacement: format!("{folder}{name}/") }
        } else {
            Pair { replacement: format!("{folder}{name}{file_suffix}"), display: name }
        });
    }
    candidates
}

/// The remaining parameters of the call being typed, or the options that have not been given yet.
pub fn hint(symbols: Symbols, code: &str) -> Option<String> {
    let tokens = lexer::code_tokens(code);
    let space = if code.ends_with([' ', '(']) { "" } else { " " };
    if let Some(functions) = symbols.functions_expecting_option(&tokens) {
        let options = functions.iter().flat_map(|function| symbols.index.options(function));
        let unused = options.filter(|option| !code.contains(&format!("{}:", option.key)));
        let listed: Vec<String> = unused.map(|option| format!("{}: {}", option.key, option.default)).collect();
        return if listed.is_empty() { None } else { Some(format!("{space}{} }}", listed.join(", "))) };
    }
    let call = symbols.open_call(&tokens).filter(|call| call.at_argument_start)?;
    // The longest overload includes the optional parameters.
    let longest = call.functions.iter().rev().max_by_key(|function| function.parameters.len())?;
    Some(format!("{space}{})", longest.parameters_from(call.parameter)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::script::{Script, Session};

    fn with_symbols(check: impl Fn(Symbols)) {
        let mut session = Session::new().unwrap();
        let code = r#"let books = dataset("sample-books"); let opts = #{ runs: 3 }; fn shout(text) { text }"#;
        let _ = session.run(&Script::inline("test", code)).unwrap();
        check(Symbols { session: &session, index: &session.index() });
    }

    #[test]
    fn completion_depends_on_the_code_before_the_cursor() {
        let cases = [
            ("skipg", "skipgram("),
            ("sho", "shout("),
            ("print(boo", "books"),
            ("mode", "models::"),
            ("models::bil", "models::bilstm("),
            ("books.te", "test"),
            ("books.test.te", "texts"),
            ("books.test.le", "len"),
            ("opts.r", "runs"),
            ("models::bow().fit(books).pre", "predict("),
            ("\"Aa\".to_lo", "to_lower()"),
            ("ngrams(#{ words: [1, 2], min", "min_count: "),
            ("ngrams(#{ tokenizer: #{ low", "lowercase: "),
            ("models::lstm(50, #{ hid", "hidden: "),
            ("models::lstm(50, #{ pat", "patience: "),
            ("models::bow().fit(books, #{ se", "seed: "),
            ("dataset(\"sample-b", "sample-books\""),
            ("read_text(\"src/li", "src/lib.rs\""),
            ("help(\"skip", "skipgram\""),
            (":lo", ":load"),
            (":load stdlib/sea", "stdlib/search.rhai"),
        ];
        with_symbols(|symbols| {
            for (code, expected) in cases {
                let offered: Vec<_> = complete(symbols, code).1.into_iter().map(|pair| pair.replacement).collect();
                assert_eq!(offered, [expected], "{code}");
            }
        });
    }

    #[test]
    fn hints_show_the_remaining_parameters_and_options() {
        with_symbols(|symbols| {
            assert_eq!(hint(symbols, "retrofit(words, ").unwrap(), "lexicon: Lexicon, options?)");
            assert_eq!(hint(symbols, "models::bow().fit(").unwrap(), "dataset: Dataset, options?)");
            assert_eq!(hint(symbols, "models::bow(#{ c: 2, ").unwrap(), "balanced: false, tokenizer: #{} }");
            assert_eq!(hint(symbols, "compare([a, "), None);
        });
    }

    #[test]
    fn incomplete_code_does_not_panic() {
        let code = "?é :x ).a(#{ é: [`${ '\"é\", 1.5.. ]}}) /* é */ nn::.(\"../é";
        with_symbols(|symbols| {
            for (start, _) in code.char_indices() {
                for (length, _) in code[start..].char_indices() {
                    complete(symbols, &code[start..][..length]);
                    hint(symbols, &code[start..][..length]);
                }
            }
        });
    }
}
