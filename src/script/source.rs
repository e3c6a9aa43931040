//! Source code: opening it, compiling it, and finding the line that a Rhai position refers to.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use include_dir::{Dir, include_dir};
use rhai::{AST, ASTNode, Engine, Expr, ParseError, Position, Stmt};
use sentsh_io::input::{Input, missing};
use sentsh_runtime::error::nearest;
use sentsh_runtime::{Error, Result};

use super::captures;

static BUNDLED_SCRIPTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/scripts");

/// The highest line number that a Rhai position can hold.
const MAX_LINE: usize = u16::MAX as usize;

/// Source code and its command-line arguments.
#[derive(Debug, Clone, Default)]
pub struct Script {
    /// Its name in error messages. For a file, this is the path.
    pub name: String,
    /// The code.
    pub source: String,
    /// The arguments that `args()` reads.
    pub arguments: Vec<String>,
}

impl Script {
    /// Creates a script from a string.
    pub fn inline(name: &str, source: &str) -> Script {
        Script { name: name.into(), source: source.into(), arguments: Vec::new() }
    }

    /// Reads the script at `path`. If a path under `scripts/` does not exist, the copy bundled in the binary is used.
    pub fn open(path: &Path) -> Result<Script> {
        let name = path.display().to_string();
        if path.exists() {
            let source = Input::file(path).read_to_string(Some(encoding_rs::UTF_8))?;
            return Ok(Script { name, source, arguments: Vec::new() });
        }
        if let Some(source) = bundled_source(path) {
            return Ok(Script::inline(&name, source));
        }
        Err(Error::Usage(match Script::similar_bundled(path) {
            Some(similar) => format!("{name}: no such file. Did you mean {similar}?"),
            None => missing(path),
        }))
    }

    /// The path of the bundled script that `path` may be a typo for.
    pub(crate) fn similar_bundled(path: &Path) -> Option<String> {
        let names = BUNDLED_SCRIPTS.files().filter_map(|file| file.path().to_str());
        nearest(&path.file_name()?.to_string_lossy(), names).map(|name| format!("scripts/{name}"))
    }
}

fn bundled_source(path: &Path) -> Option<&'static str> {
    let path = path.strip_prefix(".").unwrap_or(path);
    BUNDLED_SCRIPTS.get_file(path.strip_prefix("scripts").ok()?)?.contents_utf8()
}

/// Every script that a session has compiled.
///
/// A Rhai position does not say which script it belongs to, and a function outlives the script that defined it. So each
/// script is compiled as if it followed the earlier ones in one long file. A line number then identifies the script too.
#[derive(Clone, Default)]
pub(super) struct Sources(Arc<Mutex<Compiled>>);

#[derive(Default)]
struct Compiled {
    /// Each script, with the total number of lines before it.
    scripts: Vec<(usize, Arc<Script>)>,
    line_count: usize,
    assigned_variables: HashSet<String>,
    defined_functions: HashSet<String>,
}

/// A position in a script.
#[derive(Clone)]
pub(super) struct Location {
    pub script: Arc<Script>,
    /// The line number, counted from 1.
    pub line: usize,
    /// The byte offset in the script.
    pub offset: usize,
}

impl Location {
    /// The parts of the line before and after this position.
    pub fn split_line(&self) -> (&str, &str) {
        let (before, after) = self.script.source.split_at(self.offset);
        (before.rsplit('\n').next().unwrap_or_default(), after.lines().next().unwrap_or_default())
    }
}

impl Sources {
    fn lock(&self) -> MutexGuard<'_, Compiled> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn compile(&self, engine: &Engine, script: &Script) -> Result<AST, ParseError> {
        let mut compiled = self.lock();
        let line_count = script.source.split('\n').count();
        if compiled.line_count + line_count > MAX_LINE {
            compiled.scripts.clear();
            compiled.line_count = 0;
        }
        let lines_before = compiled.line_count;
        compiled.scripts.push((lines_before, script.clone().into()));
        compiled.line_count += line_count;

        let padding = "\n".repeat(lines_before);
        let ast = engine.compile(match script.source.strip_prefix("#!") {
            Some(after_shebang) => format!("{padding}// {after_shebang}"),
            None => format!("{padding}{}", script.source),
        })?;
        compiled.defined_functions.extend(ast.iter_functions().map(|function| function.name.to_owned()));
        ast.walk(&mut |path| {
            if let Some(ASTNode::Stmt(Stmt::Assignment(assignment))) = path.last()
                && let Expr::Variable(variable, ..) = &assignment.1.lhs
            {
                compiled.assigned_variables.insert(variable.1.to_string());
            }
            true
        });
        let mut ast = captures::rewrite(&ast, &compiled.defined_functions);
        ast.set_source(&script.name);
        Ok(ast)
    }

    /// Whether any script assigns to a variable of this name.
    pub fn assigns(&self, variable: &str) -> bool {
        self.lock().assigned_variables.contains(variable)
    }

    /// Whether any script defines a function or closure of this name.
    pub fn defines(&self, function: &str) -> bool {
        self.lock().defined_functions.contains(function)
    }

    pub fn locate(&self, position: Position) -> Option<Location> {
        let session_line = position.line()?;
        let compiled = self.lock();
        let (lines_before, script) = compiled.scripts.iter().rfind(|(lines_before, _)| *lines_before < session_line)?;
        let line = session_line - lines_before;
        let line_start: usize = script.source.split_inclusive('\n').take(line - 1).map(str::len).sum();
        let text = script.source[line_start..].lines().next().unwrap_or_default();
        let column = position.position().unwrap_or(1) - 1;
        let offset = text.char_indices().nth(column).map_or(text.len(), |(offset, _)| offset);
        Some(Location { script: script.clone(), line, offset: line_start + offset })
    }
}
