//! The list of functions that a script can call. Help, completion, hints and error messages all use it.

use std::collections::{BTreeSet, HashSet};

use rhai::{FuncInfo, NativeCallContext};
use sentsh_runtime::options::literal;

use super::function::{Form, Function, is_custom_type};
use super::options::OPTIONS;

/// Rhai's built-in functions are listed only for these types. Their overloads for `u8`, `f32` and so on are hidden.
const COMMON_TYPES: [&str; 9] = ["", "int", "float", "bool", "char", "string", "array", "map", "function"];

/// How many times an `Options:` paragraph may refer to the options of another function. This stops a cycle.
const MAX_REFERENCE_DEPTH: usize = 4;

/// The functions of an engine, in a fixed order.
pub struct Index {
    /// The functions of sentsh and its standard library, and those that scripts defined or imported.
    pub functions: Vec<Function>,
    /// Rhai's built-in functions.
    pub built_in: Vec<Function>,
}

/// One option of a function.
#[derive(Debug, Clone)]
pub struct OptionHelp {
    /// Its name.
    pub key: String,
    /// Its default value, in Rhai syntax.
    pub default: String,
    /// What it does. It is empty if the option is described in the function's doc comment.
    pub about: String,
}

impl Index {
    pub(in crate::script) fn new(context: &NativeCallContext) -> Index {
        let describe = |info: FuncInfo| Some((info.metadata.hash, Function::new(&info)?));
        let added = context.engine().collect_fn_metadata(Some(context), describe, false);
        let added_hashes: HashSet<u64> = added.iter().map(|(hash, _)| *hash).collect();
        let mut built_in = context.engine().collect_fn_metadata(None, describe, true);
        built_in.retain(|(hash, function)| !added_hashes.contains(hash) && is_common_built_in(function));

        let mut functions = sorted(added);
        functions.retain(|function| !is_part_of_the_language(function));
        Index { functions: merge_overloads(functions), built_in: sorted(built_in) }
    }

    /// All functions, with Rhai's built-in ones last.
    pub fn all(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().chain(&self.built_in)
    }

    /// The functions that `name(..)` or `value.name(..)` may call.
    pub fn overloads<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Function> {
        self.all().filter(move |function| function.name == name && function.takes_parentheses())
    }

    /// The methods and properties of a type.
    pub fn members<'a>(&'a self, type_name: &'a str) -> impl Iterator<Item = &'a Function> {
        self.all().filter(move |function| {
            let is_member = match function.form {
                Form::Method | Form::Property => true,
                // Any function of a string, array or map is commonly written as a method.
                Form::Plain => !is_custom_type(type_name),
                Form::Index | Form::Operator => false,
            };
            is_member && function.receiver() == type_name && function.module().is_none()
        })
    }

    /// Whether `name` is a property of a type.
    pub(crate) fn has_property(&self, type_name: &str, name: &str) -> bool {
        self.members(type_name).any(|member| member.form == Form::Property && member.name == name)
    }

    /// The names of the modules, such as `nn`.
    pub fn modules(&self) -> Vec<&str> {
        let modules: BTreeSet<&str> = self.functions.iter().filter_map(Function::module).collect();
        modules.into_iter().collect()
    }

    /// The options of a function.
    ///
    /// A function written in Rhai lists them in its doc comment: ``Options: `hidden: 128`, and those of `network`.``
    pub fn options(&self, function: &Function) -> Vec<OptionHelp> {
        self.options_at_depth(function, 0)
    }

    fn options_at_depth(&self, function: &Function, depth: usize) -> Vec<OptionHelp> {
        let Some(items) = function.doc_list("Options").filter(|_| depth < MAX_REFERENCE_DEPTH) else {
            return native_options(function);
        };
        let mut options = Vec::new();
        for item in items {
            if let Some((key, default)) = item.split_once(": ") {
                options.push(OptionHelp { key: key.into(), default: default.into(), about: String::new() });
            } else {
                let mut lists = self.overloads(item).map(|other| self.options_at_depth(other, depth + 1));
                options.extend(lists.find(|list| !list.is_empty()).unwrap_or_default());
            }
        }
        options
    }
}

fn is_common_built_in(function: &Function) -> bool {
    matches!(function.form, Form::Plain | Form::Property)
        && function.parameters.iter().all(|parameter| COMMON_TYPES.contains(&parameter.type_name.as_str()))
}

/// Whether a function only implements printing, or an operator for strings and numbers. These have no help page.
fn is_part_of_the_language(function: &Function) -> bool {
    ["to_string", "to_debug"].contains(&function.name.as_str())
        || (function.form == Form::Operator && !is_custom_type(function.receiver()))
}

fn native_options(function: &Function) -> Vec<OptionHelp> {
    if function.parameters.last().is_none_or(|last| last.name != "options") {
        return Vec::new();
    }
    let documented = OPTIONS.iter().filter(|(name, _)| *name == function.name).flat_map(|(_, list)| list());
    documented
        .map(|option| OptionHelp { key: option.key, default: literal(&option.default), about: option.about })
        .collect()
}

fn sorted(hashed_functions: Vec<(u64, Function)>) -> Vec<Function> {
    let mut functions: Vec<Function> = hashed_functions.into_iter().map(|(_, function)| function).collect();
    functions.sort_by_cached_key(|function| (function.form, function.name.clone(), function.to_string()));
    functions
}

/// Merges each undocumented overload into the documented one, where it makes the trailing parameters optional.
fn merge_overloads(functions: Vec<Function>) -> Vec<Function> {
    let (mut merged, undocumented): (Vec<_>, Vec<_>) =
        functions.into_iter().partition(|function| !function.doc.is_empty());
    for overload in undocumented {
        let documented = merged.iter_mut().find(|function| {
            function.name == overload.name
                && function.form == overload.form
                && !function.doc.is_empty()
                && (overload.parameters.is_empty() || function.receiver() == overload.receiver())
        });
        match documented {
            Some(function) => function.required = function.required.min(overload.required),
            None => merged.push(overload),
        }
    }
    merged
}
