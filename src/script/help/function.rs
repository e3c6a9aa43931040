//! The description of one function, built from its signature and its doc comment.

use std::fmt;

use rhai::FuncInfo;

use crate::script::convert::type_name;

/// Functions that are shown as `f(value)` and not as `value.f()`, although their first parameter is a sentsh type.
const CONSTRUCTORS: [&str; 8] = ["corpus", "skipgram", "sswe", "retrofit", "pooled", "logreg", "svm", "few_shot"];

/// The type to show for a parameter that is `Dynamic` or `Array` in Rust, and the parameter names that have it.
const PARAMETER_TYPES: [(&str, &[&str]); 12] = [
    ("[Model]", &["models", "candidates", "members"]),
    ("[Dataset]", &["datasets"]),
    ("[Layer]", &["layers"]),
    ("[[Layer]]", &["branches"]),
    ("[Symbol]", &["symbols"]),
    ("number", &["count", "limit", "units", "filters", "rate", "share", "digits"]),
    ("[number]", &["widths", "numbers"]),
    ("string | [string] | Split", &["texts"]),
    ("Model | string", &["model"]),
    ("Dataset | string", &["dataset"]),
    ("string | array | map", &["source"]),
    ("function", &["make"]),
];

/// The type to show for a result that is `Dynamic` in Rust, and the methods and properties that return it.
const RETURN_TYPES: [(&str, &[&str]); 2] = [
    ("array", &["confusion", "history", "interval", "mistakes", "nearest", "rows", "wins", "words"]),
    ("map", &["attention", "chosen", "per_label"]),
];

/// The syntax that calls a function.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// `name(a, b)`.
    Plain,
    /// `a.name`.
    Property,
    /// `a.name(b)`.
    Method,
    /// `a[b]`.
    Index,
    /// `a + b`.
    Operator,
}

/// A parameter of a [`Function`].
#[derive(Debug, Clone, PartialEq)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// The name of its type in scripts. It is empty if several types are accepted.
    pub type_name: String,
}

/// A function. Overloads that only omit trailing parameters are merged into it.
#[derive(Debug, Clone)]
pub struct Function {
    /// Its name, including its module if it has one.
    pub name: String,
    /// The syntax that calls it.
    pub form: Form,
    /// Its parameters. For a method or property, the first is the value before the dot.
    pub parameters: Vec<Parameter>,
    /// How many of the parameters are required.
    pub required: usize,
    /// The type of its result. It is empty if the type is not known.
    pub returns: String,
    /// Its doc comment, in Markdown.
    pub doc: String,
}

/// Converts a Rust type from Rhai's metadata or errors to the name that signatures use: `Outcome<f64>` to `float`.
pub fn script_type(rust_type: &str) -> String {
    let rust_type = rust_type.trim().trim_start_matches("&mut ").trim_start_matches('&');
    let result_arguments = ["Outcome", "RhaiResultOf", "Result"]
        .iter()
        .find_map(|result| rust_type.strip_prefix(result)?.trim().strip_prefix('<'));
    let path = match result_arguments {
        Some(arguments) => arguments.split(',').next().unwrap_or(arguments),
        None => rust_type,
    };
    let name = match path.trim_end_matches(['>', ' ']).rsplit(':').next().unwrap_or(path).trim() {
        "INT" | "i64" => "int",
        "FLOAT" | "f64" => "float",
        "Dynamic" | "RhaiResult" | "?" | "_" => "",
        "Array" => "array",
        "Map" => "map",
        name if name.contains("Range") => "range",
        name if name.starts_with("str") => "string",
        name => type_name(name),
    };
    name.into()
}

/// Whether a type was registered by sentsh or another host. Rhai's built-in types have lower-case names.
pub fn is_custom_type(type_name: &str) -> bool {
    type_name.starts_with(char::is_uppercase)
}

impl Parameter {
    /// Parses `name: RustType` or `name`.
    fn parse(declaration: &str) -> Parameter {
        let (name, rust_type) = declaration.split_once(':').unwrap_or((declaration, ""));
        Parameter { name: name.trim().trim_start_matches("mut ").into(), type_name: script_type(rust_type) }
    }

    /// Whether Rhai lets a script pass a value of this type. The function itself may still reject it.
    pub(crate) fn accepts(&self, type_name: &str) -> bool {
        self.type_name.is_empty() || self.type_name == type_name
    }

    fn format(&self, is_optional: bool) -> String {
        let name = if is_optional { format!("{}?", self.name) } else { self.name.clone() };
        let documented = PARAMETER_TYPES.iter().find(|(_, names)| names.contains(&self.name.as_str()));
        let type_name = match (self.type_name.as_str(), documented) {
            ("" | "array", Some((documented, _))) => documented,
            (declared, _) => declared,
        };
        if type_name.is_empty() || self.name == "options" { name } else { format!("{name}: {type_name}") }
    }
}

fn parameters_of(info: &FuncInfo) -> Vec<Parameter> {
    if let Some(script) = &info.script {
        return script.params.iter().map(|name| Parameter::parse(name)).collect();
    }
    // The last entry of `params_info` may be the return type.
    let declarations = info.metadata.params_info.iter().take(info.metadata.num_params);
    declarations.map(|declaration| Parameter::parse(declaration)).collect()
}

fn doc_of(info: &FuncInfo) -> String {
    let comments: Vec<&str> = match &info.script {
        Some(script) => script.comments.to_vec(),
        None => info.metadata.comments.iter().map(|comment| &**comment).collect(),
    };
    let mut lines = Vec::new();
    for line in comments.into_iter().flat_map(str::lines) {
        let line = line.trim_start().trim_start_matches("///");
        lines.push(line.strip_prefix(' ').unwrap_or(line));
    }
    lines.join("\n")
}

impl Function {
    /// Returns `None` for a closure, a private function or a setter.
    pub(super) fn new(info: &FuncInfo) -> Option<Function> {
        if info.metadata.access.is_private() {
            return None;
        }
        let module = info.namespace.as_str();
        let rhai_name = info.metadata.name.as_str();
        let parameters = parameters_of(info);
        let has_receiver =
            module.is_empty() && parameters.first().is_some_and(|first| is_custom_type(&first.type_name));
        let (name, form) = match rhai_name.split_once('$') {
            Some(("get", property)) => (property, Form::Property),
            Some(("index", "get$")) => ("[]", Form::Index),
            Some(_) => return None,
            None if !rhai_name.starts_with(char::is_alphabetic) => (rhai_name, Form::Operator),
            None if has_receiver && !CONSTRUCTORS.contains(&rhai_name) => (rhai_name, Form::Method),
            None => (rhai_name, Form::Plain),
        };
        let rust_return_type = &info.metadata.return_type;
        let returns = match RETURN_TYPES.iter().find(|(_, names)| names.contains(&name)) {
            _ if module == "loss" => "Loss".into(),
            _ if ["models", "search"].contains(&module) => "Model".into(),
            Some((documented, _)) if has_receiver && rust_return_type.contains("Dynamic") => documented.to_string(),
            _ => script_type(rust_return_type),
        };
        Some(Function {
            name: if module.is_empty() { name.into() } else { format!("{module}::{name}") },
            form,
            required: parameters.len(),
            parameters,
            returns,
            doc: doc_of(info),
        })
    }

    /// The type of its first parameter.
    pub fn receiver(&self) -> &str {
        self.parameters.first().map_or("", |first| &first.type_name)
    }

    /// The name of its module, such as `nn`.
    pub fn module(&self) -> Option<&str> {
        self.name.rsplit_once("::").map(|(module, _)| module)
    }

    /// Its name without its module.
    pub fn short_name(&self) -> &str {
        self.name.rsplit(':').next().unwrap_or(&self.name)
    }

    /// Whether it is called with parentheses, unlike a property or an operator.
    pub(crate) fn takes_parentheses(&self) -> bool {
        matches!(self.form, Form::Plain | Form::Method)
    }

    /// The first paragraph of its doc comment, on one line.
    pub fn summary(&self) -> String {
        self.doc.lines().take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
    }

    /// The items in backticks in the paragraph of its doc comment that starts with `heading` and a colon.
    pub(crate) fn doc_list(&self, heading: &str) -> Option<Vec<&str>> {
        let (_, rest) = self.doc.split_once(&format!("\n{heading}:"))?;
        let paragraph = rest.split("\n\n").next()?;
        Some(paragraph.split('`').skip(1).step_by(2).collect())
    }

    /// Formats its parameters as in a signature, starting at the index `first`.
    pub(crate) fn parameters_from(&self, first: usize) -> String {
        let parameters = self.parameters.iter().enumerate().skip(first);
        parameters.map(|(index, parameter)| parameter.format(index >= self.required)).collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for Function {
    /// Formats its signature: `model.fit(dataset: Dataset, options?) -> Classifier`.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = &self.name;
        let receiver = self.receiver().to_lowercase();
        match self.form {
            Form::Plain => write!(f, "{name}({})", self.parameters_from(0))?,
            Form::Property => write!(f, "{receiver}.{name}")?,
            Form::Method => write!(f, "{receiver}.{name}({})", self.parameters_from(1))?,
            Form::Index => write!(f, "{receiver}[{}]", self.parameters_from(1))?,
            Form::Operator => write!(f, "{receiver} {name} {receiver}")?,
        }
        if !["", "()"].contains(&self.returns.as_str()) {
            write!(f, " -> {}", self.returns)?;
        }
        Ok(())
    }
}
