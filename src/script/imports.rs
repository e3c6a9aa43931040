//! Resolves `import "name" as alias`, and keeps imported modules for the later scripts of a session.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rhai::{AST, Engine, EvalAltResult, Module, ModuleResolver, Position, Scope, Shared, Stmt};
use sentsh_runtime::{Result, ensure, failure};

use super::convert::Outcome;
use super::source::{Script, Sources};
use super::stdlib::STDLIB;

/// An import path with this prefix names a module that an earlier script imported, not a file.
const RETAINED_PREFIX: &str = "retained:";

#[derive(Clone)]
pub struct Imports {
    sources: Sources,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// The modules that earlier scripts imported, by alias.
    retained: BTreeMap<String, Shared<Module>>,
    /// The modules of the current script, by file. The next script reads the files again, so that it sees any edits.
    by_file: HashMap<PathBuf, Shared<Module>>,
    /// The modules of the current script, by the position of their `import` statement.
    by_position: HashMap<Position, Shared<Module>>,
    /// The files that are being loaded, outermost first.
    loading: Vec<PathBuf>,
}

impl Imports {
    pub fn new(sources: Sources) -> Imports {
        Imports { sources, state: Arc::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The modules that earlier scripts imported, by alias.
    pub fn retained(&self) -> BTreeMap<String, Shared<Module>> {
        self.state().retained.clone()
    }

    /// Code that imports the retained modules again, without running their files.
    pub fn prelude(&self) -> String {
        self.state().retained.keys().map(|alias| format!("import \"{RETAINED_PREFIX}{alias}\" as {alias};")).collect()
    }

    /// Retains the modules that `script` has just imported at its top level.
    pub fn retain_from(&self, script: &AST) {
        let mut state = self.state();
        for statement in script.statements() {
            let Stmt::Import(import, _) = statement else { continue };
            let (path, alias) = &**import;
            if let Some(module) = state.by_position.remove(&path.start_position())
                && !alias.name.is_empty()
            {
                state.retained.insert(alias.name.to_string(), module);
            }
        }
        state.by_file.clear();
        state.by_position.clear();
    }

    fn load(&self, engine: &Engine, script: &Script, position: Position) -> Outcome<Shared<Module>> {
        let file = Path::new(&script.name).canonicalize().unwrap_or_else(|_| script.name.clone().into());
        if let Some(module) = self.state().by_file.get(&file) {
            return Ok(module.clone());
        }
        if self.state().loading.contains(&file) {
            let advice = "Move the code that the modules share into a separate module";
            return Err(failure!("{} imports itself, directly or indirectly. {advice}", script.name).into());
        }
        self.state().loading.push(file.clone());
        let ast = self.sources.compile(engine, script).map_err(Into::into);
        let module = ast.and_then(|ast| Module::eval_ast_as_new(Scope::new(), &ast, engine));
        self.state().loading.pop();
        let module = module.map_err(|error| EvalAltResult::ErrorInModule(script.name.clone(), error, position))?;
        Ok(self.state().by_file.entry(file).or_insert(module.into()).clone())
    }
}

/// Opens the module `name` from the folder of the script `importer`, or else from the working directory.
fn open_module(importer: &str, name: &str) -> Result<Script> {
    let in_working_directory = PathBuf::from(format!("{}.rhai", name.strip_suffix(".rhai").unwrap_or(name)));
    let beside_importer = Path::new(importer).parent().unwrap_or(Path::new("")).join(&in_working_directory);
    let existing = [&beside_importer, &in_working_directory].into_iter().find(|path| path.exists());
    let is_built_in = name == "nn" || STDLIB.iter().any(|library| library.name == name);
    ensure!(existing.is_some() || !is_built_in, "`{name}` needs no import. Call its functions as {name}::…");
    Script::open(existing.unwrap_or(&beside_importer)).map_err(|error| failure!("cannot import {error}"))
}

impl ModuleResolver for Imports {
    fn resolve(
        &self,
        engine: &Engine,
        importer: Option<&str>,
        name: &str,
        position: Position,
    ) -> Outcome<Shared<Module>> {
        if let Some(alias) = name.strip_prefix(RETAINED_PREFIX)
            && let Some(module) = self.state().retained.get(alias)
        {
            return Ok(module.clone());
        }
        let script = open_module(importer.unwrap_or_default(), name).map_err(Box::<EvalAltResult>::from);
        let module = script.and_then(|script| self.load(engine, &script, position)).map_err(|mut error| {
            error.set_position(position);
            error
        })?;
        self.state().by_position.insert(position, module.clone());
        Ok(module)
    }
}
