//! Errors for an unknown variable, module, property or map key.

use sentsh_runtime::error::nearest;
use sentsh_runtime::text::list;

use super::{Diagnosis, ErrorContext, IN_PLACE_ADVICE, with_article};
use crate::script::help::{Form, Function, is_custom_type, script_type};
use crate::script::lexer;

/// Calls whose first argument is a name in quotes.
const CALLS_WITH_NAME: [&str; 7] = ["dataset(", "corpus(", "lexicon(", "vectors(", "classifier(", "results(", "help("];
/// Calls whose first argument is a closure.
const CALLS_WITH_CLOSURE: [&str; 3] = [".map(", ".filter(", "features("];

pub fn unknown_variable(name: &str, context: &ErrorContext) -> Diagnosis {
    if let Some(function) = context.trace.user_function
        && is_top_level_variable(name, context)
    {
        return Diagnosis::new(
            format!("the function `{function}` cannot use the outer variable `{name}`"),
            format!("make it a parameter, as in fn {function}({name}, …), or write a closure: let {function} = |…| …;"),
        );
    }
    Diagnosis::new(format!("there is no variable `{name}`"), variable_advice(name, context))
}

fn is_top_level_variable(name: &str, context: &ErrorContext) -> bool {
    let source = context.trace.locations.last().map_or("", |location| &location.script.source);
    let is_declared = lexer::statements(source).iter().any(|statement| match &statement[..] {
        [keyword, declared, ..] => ["let", "const"].contains(&keyword.text) && declared.text == name,
        _ => false,
    });
    is_declared || context.variables.contains_key(name)
}

fn variable_advice(name: &str, context: &ErrorContext) -> String {
    let (before, from_name) = context.split_line();
    let before = before.trim_end();
    let after = from_name.strip_prefix(name).unwrap_or_default().trim_start();
    if ["True", "False"].contains(&name) {
        return format!("write {}", name.to_lowercase());
    }
    if ["None", "undefined"].contains(&name) {
        return "write () for an empty value".into();
    }
    if before.ends_with("import") {
        return format!(
            "sentsh's functions need no import. For a file of your own, write import \"{name}\" as {name};"
        );
    }
    if after.starts_with('=') && !after.starts_with("==") {
        return format!("a new variable needs `let`: let {name} = …");
    }
    if context.index.modules().contains(&name) {
        let member = match lexer::tokens(after)[..] {
            [dot, member, ..] if dot.text == "." => member.text,
            _ => "name",
        };
        return format!("`{name}` is a module, so write {name}::{member}(…)");
    }
    let similar_variable = nearest(name, context.variables.keys());
    // Rhai reads an unquoted sample-books as a subtraction, and may report either half of it.
    let call = before.trim_end_matches(|c: char| c.is_alphanumeric() || "-_/.".contains(c));
    if similar_variable.is_none() && CALLS_WITH_NAME.iter().any(|start| call.ends_with(start)) {
        let first_half = &before[call.len()..];
        let second_half = from_name.split([')', ',']).next().unwrap_or(name).trim();
        return format!("put the name in quotes: \"{first_half}{second_half}\"");
    }
    if let Some(function) = context.index.overloads(name).next() {
        if CALLS_WITH_CLOSURE.iter().any(|start| before.ends_with(start)) {
            return format!("to pass a function, wrap it in a closure: |x| {name}(x)");
        }
        return format!("`{name}` is a function, so it needs parentheses: {function}");
    }
    if let Some(similar) = similar_variable {
        return format!("did you mean `{similar}`?");
    }
    suggest_function(name, context)
        .unwrap_or_else(|| format!("define it with let {name} = …, or write \"{name}\" if you meant a string"))
}

/// Suggests the functions that `name` may be a typo for, from any module.
pub fn suggest_function(name: &str, context: &ErrorContext) -> Option<String> {
    let mut functions: Vec<&Function> = context.index.all().filter(|function| function.takes_parentheses()).collect();
    let similar = nearest(name.rsplit(':').next()?, functions.iter().copied().map(Function::short_name))?;
    functions.retain(|function| function.short_name() == similar);
    let mut names: Vec<String> = functions.iter().map(|function| format!("`{}`", function.name)).collect();
    names.dedup();
    Some(format!("did you mean {}?", names.join(" or ")))
}

pub fn unknown_module(name: &str, context: &ErrorContext) -> Diagnosis {
    let modules = context.index.modules();
    let advice = match nearest(name, &modules) {
        Some(similar) => format!("did you mean `{similar}`?"),
        None => format!("the modules are {}. For {name}.rhai, write import \"{name}\" as {name};", modules.join(", ")),
    };
    Diagnosis::new(format!("there is no module `{name}`"), advice)
}

pub fn unknown_key(key: &str, context: &ErrorContext) -> Diagnosis {
    let keys = keys_of_accessed_map(context).unwrap_or_default();
    let advice = if ["len", "length"].contains(&key) {
        "write .len() to count the keys of a map".into()
    } else if keys.is_empty() {
        // A map that is not in a variable is most often a row in a closure.
        let suggestion = did_you_mean(key, &["text", "label"]);
        format!("{suggestion}.keys() lists the keys of a map, and .get(\"{key}\") returns () if the key is missing")
    } else {
        format!("{}it has: {}", did_you_mean(key, &keys), list(&keys, 20))
    };
    Diagnosis::new(format!("the map has no key `{key}`"), advice)
}

/// The keys of the map before the dot or bracket at the error, if that map is a top-level variable.
fn keys_of_accessed_map(context: &ErrorContext) -> Option<Vec<String>> {
    let (before, _) = context.split_line();
    let variable = lexer::code_tokens(before).into_iter().nth_back(1)?;
    let map = context.variables.get(variable.text)?.as_map_ref().ok()?;
    Some(map.keys().map(ToString::to_string).collect())
}

/// A line that suggests the valid name most similar to `name`, or an empty string.
fn did_you_mean(name: &str, valid: &[impl AsRef<str>]) -> String {
    nearest(name, valid).map(|similar| format!("did you mean `{}`?\n", similar.as_ref())).unwrap_or_default()
}

/// `rhai_message` names the property and then the type, each in single quotes.
pub fn unknown_property(rhai_message: &str, context: &ErrorContext) -> Diagnosis {
    let quoted: Vec<&str> = rhai_message.split('\'').skip(1).step_by(2).collect();
    let [name, rust_type, ..] = quoted[..] else { return Diagnosis::new(rhai_message, "") };
    let type_name = script_type(rust_type);
    if rhai_message.contains("setter") && is_custom_type(&type_name) {
        let advice = if name == "name" {
            "make a renamed copy: value.named(\"…\")"
        } else {
            "build a new one with the options that you want"
        };
        return Diagnosis::new(format!("{} cannot be changed", with_article(&type_name)), advice);
    }
    let message = format!("`{name}` is not a property of {}", with_article(&type_name));
    Diagnosis::new(message, property_advice(name, &type_name, context))
}

fn property_advice(name: &str, type_name: &str, context: &ErrorContext) -> String {
    if let Some(method) = context.index.members(type_name).find(|member| member.name == name) {
        return format!("it is a method, so it needs parentheses: {method}");
    }
    let mut properties = context.index.functions.iter().filter(|function| function.form == Form::Property);
    let type_with_property = properties.find(|property| property.name == name).map(Function::receiver);
    match (type_name, type_with_property) {
        ("()", _) => IN_PLACE_ADVICE.into(),
        _ if ["length", "size"].contains(&name) => "write .len".into(),
        ("Dataset", _) if ["len", "texts"].contains(&name) => format!("choose one of its splits: data.train.{name}"),
        ("Model" | "Classifier", Some("Scores")) => {
            format!("score a trained model: model.fit(data).score(data.test).{name}")
        }
        ("Model", Some("Classifier")) => format!("train it first: model.fit(data).{name}"),
        _ => list_members(name, type_name, context),
    }
}

/// Lists the methods and properties of a type, after the one that is most similar to `name`.
pub fn list_members(name: &str, type_name: &str, context: &ErrorContext) -> String {
    let mut names: Vec<&str> = context.index.members(type_name).map(|member| member.name.as_str()).collect();
    names.sort_unstable();
    names.dedup();
    let listing = if is_custom_type(type_name) {
        format!("it has: {}", names.join(", "))
    } else {
        format!("help(\"{type_name}\") lists its methods")
    };
    format!("{}{listing}", did_you_mean(name, &names))
}
