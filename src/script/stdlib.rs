//! The source code of the standard library, which is embedded in the binary.

use rhai::{AST, Engine};
use sentsh_runtime::{Result, failure};

/// A module of the standard library.
pub struct LibraryModule {
    pub name: &'static str,
    pub source: &'static str,
}

pub const MODELS: LibraryModule = LibraryModule { name: "models", source: include_str!("../../stdlib/models.rhai") };

/// The standard library. A module can use only those before it.
pub const STDLIB: [LibraryModule; 5] = [
    LibraryModule { name: "nn", source: include_str!("../../stdlib/nn.rhai") },
    LibraryModule { name: "loss", source: include_str!("../../stdlib/loss.rhai") },
    MODELS,
    LibraryModule { name: "search", source: include_str!("../../stdlib/search.rhai") },
    LibraryModule { name: "paper", source: include_str!("../../stdlib/paper.rhai") },
];

impl LibraryModule {
    /// The path that identifies the module in Rhai's errors.
    pub fn path(&self) -> String {
        format!("stdlib/{}.rhai", self.name)
    }

    pub fn compile(&self, engine: &Engine) -> Result<AST> {
        let mut ast = engine.compile(self.source).map_err(|error| failure!("{}: {error}", self.path()))?;
        ast.set_source(self.path());
        Ok(ast)
    }
}
