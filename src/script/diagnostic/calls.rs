//! Errors for a call that matches no function.

use sentsh_runtime::error::nearest;

use super::{Diagnosis, ErrorContext, IN_PLACE_ADVICE, names, with_article};
use crate::script::help::{Function, is_custom_type, script_type};

/// How many signatures an error lists.
const MAX_SIGNATURES: usize = 6;

/// The type that was given, the type that was expected, and how to convert one to the other.
const CONVERSIONS: &[(&str, &str, &str)] = &[
    ("Model", "Classifier", "a Model is not trained yet. Train it first: let clf = model.fit(data);"),
    ("Classifier", "Model", "this Classifier is already trained. Use the Model that it came from"),
    ("Classifier", "Scores", "score it first: clf.score(data.test)"),
    ("Features", "Model", "build a model on the features first: logreg(features)"),
    ("Vectors", "Features", "turn the vectors into features first: pooled(vectors)"),
    ("Dataset", "Split", "choose one of its splits, such as data.test"),
    ("Split", "Dataset", "pass the whole dataset, or build one from the split: dataset(#{ train: split })"),
    ("Dataset", "Corpus", "write corpus(data)"),
    ("string", "Dataset", "load it first: dataset(\"name\")"),
    ("string", "Corpus", "open it first: corpus(\"name\")"),
    ("string", "Lexicon", "load it first: lexicon(\"name\")"),
    ("string", "Vectors", "load them first: vectors(\"name\")"),
    ("map", "Lexicon", "write lexicon(#{ … })"),
    ("Layer", "array", "put the layers in one array: [nn::embed(50), …]"),
    ("Model", "array", "put the models in one array: [a, b]"),
    ("array", "string", "join the items into one string first: items.join(\"\\n\")"),
    ("int", "float", "write the number with a decimal point, or add .to_float()"),
    ("float", "int", "add .to_int() to the number"),
];

/// Function names from other languages and libraries, and their equivalents in sentsh.
const EQUIVALENTS: &[(&[&str], &str)] = &[
    (&["train", "learn"], "model.fit(data)"),
    (&["evaluate", "test"], "clf.score(data.test)"),
    (&["predict_proba"], "clf.probabilities(text)"),
    (&["most_similar"], "vectors.nearest(word)"),
    (&["read_csv", "load_dataset"], "dataset(\"reviews.csv\")"),
    (&["load"], "dataset(path), vectors(path), classifier(path) or results(path). To run a script, use :load FILE"),
    (&["open", "read"], "read_text(path) or write_text(path, text)"),
    (&["head"], "data.train[0] for a row, or data.sample(n) for a smaller dataset"),
    (&["lower", "toLowerCase"], "text.to_lower()"),
    (&["upper", "toUpperCase"], "text.to_upper()"),
    (&["strip"], "text.trim(), which changes the text in place"),
    (&["length", "size", "count"], "value.len"),
    (&["str"], "value.to_string()"),
    (&["int"], "parse_int(text) or number.to_int()"),
    (&["float"], "parse_float(text) or number.to_float()"),
    (&["type"], "type_of(value)"),
    (&["println"], "print(value)"),
    (&["enumerate"], "for (item, index) in items { … }"),
];

/// `call` is Rhai's description of the call: `name (type, type)`.
pub fn diagnose(call: &str, context: &ErrorContext) -> Diagnosis {
    let (name, types) = call.split_once(" (").unwrap_or((call, ""));
    let types = types.strip_suffix(')').unwrap_or(types);
    let given: Vec<String> = types.split(", ").filter(|name| !name.is_empty()).map(script_type).collect();
    let receiver = given.first().map_or("", String::as_str);
    if !name.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        return wrong_operands(name, &given);
    }
    if name.contains('$') && receiver == "Symbol" {
        let advice = "the closure of nn::layer takes the input, as in |x| …\n\
                      a cell takes the input and a state for each of its units: nn::recurrent([8, 8], |x, h, c| …)";
        return Diagnosis::new("the closure has the wrong number of parameters", advice);
    }
    if name.contains('$') {
        let advice = "most closures take one parameter, as in |text| …\nto sort by a key, write items.sorted(|item| …)";
        return Diagnosis::new("the closure has the wrong number of parameters", advice);
    }
    if given.len() == 1 && context.index.has_property(receiver, name) {
        return Diagnosis::new(
            format!("`{name}` is a property of {}", with_article(receiver)),
            format!("write .{name} without parentheses"),
        );
    }
    if context.variables.get(name).is_some_and(|value| value.is_fnptr()) {
        return Diagnosis::new(format!("`{name}` is a closure, not a function"), format!("write {name}.call(…)"));
    }
    if context.index.overloads(name).next().is_none() {
        return unknown_function(name, receiver, context);
    }
    wrong_arguments(name, &given, context)
}

fn wrong_arguments(name: &str, given: &[String], context: &ErrorContext) -> Diagnosis {
    let message = if given.is_empty() {
        format!("`{name}` needs arguments")
    } else {
        format!("`{name}` does not accept the arguments ({})", given.join(", "))
    };
    let receiver = given.first().map_or("", String::as_str);
    if let Some(advice) = advice_for_python_call(name, receiver, given.len()) {
        return Diagnosis::new(message, advice);
    }
    let mut overloads: Vec<&Function> = context.index.overloads(name).collect();
    if !receiver.is_empty() && overloads.iter().any(|function| function.receiver() == receiver) {
        overloads.retain(|function| function.receiver() == receiver);
    }
    let mut advice = Vec::from_iter(suggest_fix(&overloads, given, context));
    // Inside the standard library, the useful signature is that of the function that the user called.
    if let Some(library_function) = &context.trace.library_function {
        overloads = context.index.overloads(library_function).collect();
    }
    advice.extend(overloads.iter().take(MAX_SIGNATURES).map(|function| format!("usage: {function}")));
    Diagnosis::new(message, advice.join("\n"))
}

/// Advice for a call that would work in Python.
fn advice_for_python_call(name: &str, receiver: &str, argument_count: usize) -> Option<&'static str> {
    match (name, receiver) {
        ("print", _) => Some("join the values in backticks: print(`${a} ${b}`)"),
        ("range", _) if argument_count == 1 => Some("write 0..n"),
        ("append", "array") => Some("write items.push(item)"),
        ("len", "Dataset") => Some("count one of its splits: data.train.len"),
        _ => None,
    }
}

/// Looks for swapped arguments, a missing conversion, an unexpected `()`, and options outside a map, in that order.
fn suggest_fix(overloads: &[&Function], given: &[String], context: &ErrorContext) -> Option<String> {
    let mut same_arity = overloads.to_vec();
    same_arity.retain(|function| (function.required..=function.parameters.len()).contains(&given.len()));

    let mut swapped = given.to_vec();
    swapped[..given.len().min(2)].reverse();
    for function in &same_arity {
        if let [first, second, ..] = &function.parameters[..]
            && function.parameters.iter().zip(&swapped).all(|(parameter, given)| parameter.accepts(given))
        {
            return Some(format!("the arguments are swapped: `{}` comes before `{}`", first.name, second.name));
        }
    }
    for (parameter, given) in overloads.iter().flat_map(|function| function.parameters.iter().zip(given)) {
        if let Some((.., advice)) = CONVERSIONS.iter().find(|(from, to, _)| from == given && *to == parameter.type_name)
        {
            return Some(advice.to_string());
        }
    }
    if given.iter().any(|given| given == "()") {
        return Some(IN_PLACE_ADVICE.into());
    }
    let function = same_arity.iter().find(|function| {
        function.parameters.iter().zip(given).any(|(parameter, given)| parameter.name == "options" && given != "map")
    })?;
    Some(match context.index.options(function).into_iter().find(|option| option.default != "()") {
        Some(example) => format!("options go in a map, such as #{{ {}: {} }}", example.key, example.default),
        None => "options go in a map".into(),
    })
}

fn unknown_function(name: &str, receiver: &str, context: &ErrorContext) -> Diagnosis {
    let (before, _) = context.split_line();
    let is_method = before.trim_end().ends_with('.');
    let message = if is_method {
        format!("`{name}` is not a method of {}", with_article(receiver))
    } else {
        format!("there is no function `{name}`")
    };
    let advice = if let Some((_, equivalent)) = EQUIVALENTS.iter().find(|(names, _)| names.contains(&name)) {
        Some(format!("write {equivalent}"))
    } else if is_method && is_custom_type(receiver) {
        Some(names::list_members(name, receiver, context))
    } else if is_method {
        let members = context.index.members(receiver).map(|member| &member.name);
        nearest(name, members).map(|similar| format!("did you mean `{similar}`?"))
    } else if let Some((module, short_name)) = name.rsplit_once("::") {
        Some(list_module(module, short_name, context))
    } else {
        names::suggest_function(name, context)
    };
    Diagnosis::new(message, advice.unwrap_or_else(|| "help() lists every function".into()))
}

/// Lists the functions of a module, after the one that is most similar to `short_name`.
fn list_module(module: &str, short_name: &str, context: &ErrorContext) -> String {
    let functions = context.index.functions.iter().filter(|function| function.module() == Some(module));
    let names: Vec<&str> = functions.map(Function::short_name).collect();
    let suggestion = nearest(short_name, &names).map(|similar| format!("did you mean `{module}::{similar}`?\n"));
    format!("{}{module} has: {}", suggestion.unwrap_or_default(), names.join(", "))
}

fn wrong_operands(symbol: &str, given: &[String]) -> Diagnosis {
    let has = |type_name: &str| given.iter().any(|given| given == type_name);
    let advice = match symbol {
        "+" if has("Features") && has("Vectors") => "turn the vectors into features first: pooled(vectors)",
        "+" if has("Model") => "combine models with ensemble([a, b]), or add their features: logreg(f + g)",
        "+" if has("Layer") => "put layers in an array: network([a, b])",
        "-" | "*" | "/" if has("array") => "apply it to each item: a.map(|x| 2 * x), or a.zip(b, |x, y| x - y)",
        "+" if has("()") && has("int") => {
            "a missing key gives (). To count, write counts[key] = (counts.get(key) ?? 0) + 1"
        }
        "+" if has("array") => "only an array can be added to an array: items + [item]",
        _ if has("()") => IN_PLACE_ADVICE,
        _ if has("string") => "convert a string to a number with parse_int or parse_float",
        _ => "",
    };
    let operands: Vec<String> = given.iter().map(|type_name| with_article(type_name)).collect();
    Diagnosis::new(format!("`{symbol}` does not work on {}", operands.join(" and ")), advice)
}
