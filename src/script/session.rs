//! An engine together with its variables and functions. It runs script files, `-e` code and REPL entries.

use std::collections::BTreeMap;

use rhai::{AST, Dynamic, Engine, EvalAltResult, Map, Position, Scope, Shared, exported_module};
use sentsh_runtime::{Error, Result, RunSettings, text};

use super::help::{self, Index};
use super::imports::Imports;
use super::source::{Script, Sources};
use super::state::SessionState;
use super::{arguments, bindings, captures, diagnostic, output, preview};

/// Runs scripts one after another. Variables, functions and imports are kept for the next script, even after an error.
pub struct Session {
    engine: Engine,
    scope: Scope<'static>,
    functions: AST,
    imports: Imports,
    state: SessionState,
    bytes_run: Option<usize>,
}

impl Session {
    /// Creates a session with sentsh's functions and no variables. Its scripts use the default seed and device.
    pub fn new() -> Result<Session> {
        Session::with_settings(RunSettings::default())
    }

    /// Like [`new`](Self::new), with the seed, the device and the shard of `run`.
    pub fn with_settings(run: RunSettings) -> Result<Session> {
        let state = SessionState::new(run);
        let imports = Imports::new(state.sources.clone());
        let mut engine = bindings::new_engine()?;
        engine.set_module_resolver(imports.clone()).set_default_tag(Dynamic::from(state.clone()));
        let sources = state.sources.clone();
        captures::capture_by_value(&mut engine, move |variable| sources.assigns(variable));
        engine.register_global_module(exported_module!(help::functions).into());
        engine.register_global_module(exported_module!(arguments::functions).into());
        Ok(Session { engine, scope: Scope::new(), functions: AST::empty(), imports, state, bytes_run: None })
    }

    /// Whether a run has failed in any experiment. A script continues after such a failure, which its table reports.
    pub fn any_run_failed(&self) -> bool {
        self.state.any_run_failed()
    }

    /// The underlying Rhai engine.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Sets a variable.
    pub fn set(&mut self, name: &str, value: Dynamic) {
        self.scope.push_dynamic(name.to_owned(), value);
    }

    /// The variables, by name.
    pub fn variables(&self) -> BTreeMap<&str, &Dynamic> {
        self.scope.iter_raw().map(|(name, _, value)| (name, value)).collect()
    }

    /// Lists every function that the next script could call. Building the list takes a few milliseconds.
    pub fn index(&self) -> Index {
        let mut global = self.engine.new_global_runtime_state();
        global.lib.push(Shared::clone(self.functions.as_ref()));
        for (alias, module) in self.imports.retained() {
            global.push_import(alias, module);
        }
        Index::new(&(&self.engine, "", None, &global, Position::NONE).into())
    }

    /// Runs `script`, and returns the value of its last expression. An error quotes the line that caused it.
    pub fn run(&mut self, script: &Script) -> Result<Dynamic> {
        self.bytes_run = None;
        // A script that never calls `args` has no options, so this reports its arguments as unknown.
        if !script.arguments.is_empty() && !script.source.contains("args(") {
            arguments::parse(script, &Map::new())?;
        }
        self.state.script = script.clone().into();
        self.engine.set_default_tag(Dynamic::from(self.state.clone()));
        let ast = self.state.sources.compile(&self.engine, script).map_err(|error| self.explain(&error.into()))?;
        let prelude = self.engine.compile(self.imports.prelude()).map_err(|error| self.explain(&error.into()))?;
        let mut program = self.functions.merge(&prelude).merge(&ast);
        program.set_source(&script.name);
        self.functions = program.clone_functions_only();

        let outcome = self.engine.eval_ast_with_scope(&mut self.scope, &program);
        self.imports.retain_from(&ast);
        if self.variables().len() < self.scope.len() {
            // A shadowed variable can never be used again, but it may hold gigabytes.
            self.scope = self.scope.clone_visible();
        }
        self.bytes_run = Some(match &outcome {
            Ok(_) => script.source.len(),
            Err(error) => self.state.sources.locate(error.position()).map_or(0, |location| location.offset),
        });
        let printed = output::take_deferred_error();
        match outcome.map_err(|error| self.explain(&error)) {
            outcome @ (Ok(_) | Err(Error::Finished)) => printed.and(outcome),
            failure => failure,
        }
    }

    /// How many bytes of the last script's source ran without an error. It is `None` if the script did not compile.
    pub(crate) fn bytes_run(&self) -> Option<usize> {
        self.bytes_run
    }

    pub(super) fn explain(&self, error: &EvalAltResult) -> Error {
        diagnostic::explain(error, &self.state.sources, &self.variables(), &self.index())
    }

    /// Formats a value as `print` does.
    pub fn show(&self, value: Dynamic) -> Result<String> {
        let mut scope = Scope::new();
        scope.push_dynamic("value", value);
        let shown = self.engine.eval_with_scope(&mut scope, "`${value}`");
        shown.map_err(|error| diagnostic::explain(&error, &Sources::default(), &BTreeMap::new(), &self.index()))
    }

    /// Formats a value as the REPL does: wrapped to the terminal's width, and truncated if it is long.
    pub(crate) fn preview(&self, value: &Dynamic) -> String {
        preview::preview(value, &|value| self.show(value).unwrap_or_default())
    }

    /// Formats the start of a value on one line.
    pub(crate) fn summary(&self, value: &Dynamic) -> String {
        preview::one_line(value, text::terminal_width(), &|value| self.show(value).unwrap_or_default())
    }
}
