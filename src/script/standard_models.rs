//! Calls the functions of `stdlib/models.rhai` from Rust, for the `--models` option.
//!
//! What a model needs is read from its declaration, as the comment at the top of that file describes.

use std::collections::BTreeMap;

use rhai::{AST, Dynamic, Map, Scope};
use sentsh_models::Model;
use sentsh_models::embedding::Vectors;
use sentsh_runtime::{Result, RunSettings};

use super::help::{Function, Index};
use super::session::Session;
use super::stdlib::MODELS;

/// The word vectors that a standard model takes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum VectorInput {
    /// It takes no vectors.
    None,
    /// It has an option called `vectors`.
    Optional,
    /// Its first parameter is called `vectors`.
    Required,
    /// Its first parameter is called `sswe_vectors`.
    Sswe,
}

/// What a standard model needs, according to its parameters and its doc comment.
#[derive(Debug)]
pub struct Declaration {
    pub vectors: VectorInput,
    /// Whether it has an option called `encoder`.
    pub takes_encoder: bool,
    /// The catalog resources that it loads itself.
    pub resources: Vec<String>,
}

impl Declaration {
    fn new(function: &Function, index: &Index) -> Declaration {
        let has_option = |key: &str| index.options(function).iter().any(|option| option.key == key);
        let vectors = match function.parameters.first().map(|parameter| parameter.name.as_str()) {
            Some("vectors") => VectorInput::Required,
            Some("sswe_vectors") => VectorInput::Sswe,
            _ if has_option("vectors") => VectorInput::Optional,
            _ => VectorInput::None,
        };
        let resources = function.doc_list("Needs").unwrap_or_default();
        Declaration {
            vectors,
            takes_encoder: has_option("encoder"),
            resources: resources.into_iter().map(String::from).collect(),
        }
    }
}

/// The public functions of `stdlib/models.rhai`.
pub struct StandardModels {
    session: Session,
    functions: AST,
    /// Each model's declaration, by the name of its function.
    pub declarations: BTreeMap<String, Declaration>,
}

impl StandardModels {
    pub fn new(run: RunSettings) -> Result<StandardModels> {
        let session = Session::with_settings(run)?;
        let functions = MODELS.compile(session.engine())?;
        let index = session.index();
        let declarations = index
            .functions
            .iter()
            .filter(|function| function.module() == Some(MODELS.name))
            .map(|function| (function.short_name().to_owned(), Declaration::new(function, &index)))
            .collect();
        Ok(StandardModels { session, functions, declarations })
    }

    /// Calls the function `name`, which must be in `declarations`, and passes `vectors` and `encoder` where it declares
    /// them.
    pub fn build(&self, name: &str, vectors: Option<Vectors>, encoder: Option<&str>, balanced: bool) -> Result<Model> {
        let mut arguments = Vec::new();
        let mut options = Map::from([("balanced".into(), balanced.into())]);
        if let Some(encoder) = encoder.filter(|_| self.declarations[name].takes_encoder) {
            options.insert("encoder".into(), encoder.into());
        }
        if let Some(vectors) = vectors.map(Dynamic::from) {
            if self.declarations[name].vectors == VectorInput::Optional {
                options.insert("vectors".into(), vectors);
            } else {
                arguments.push(vectors);
            }
        }
        arguments.push(options.into());
        let model = self.session.engine().call_fn(&mut Scope::new(), &self.functions, name, arguments);
        model.map_err(|error| self.session.explain(&error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_model_needs_is_read_from_its_declaration() {
        let models = StandardModels::new(Default::default()).unwrap();
        let input = |name: &str| models.declarations[name].vectors;
        assert_eq!(input("bow"), VectorInput::None);
        assert_eq!(input("auto"), VectorInput::Optional);
        assert_eq!(input("cnn"), VectorInput::Required);
        assert_eq!(input("joint"), VectorInput::Sswe);
        assert_eq!(models.declarations["retrofit"].resources, ["ppdb-xl"]);
        assert!(models.declarations["ave"].resources.is_empty());
    }
}
