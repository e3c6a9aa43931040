//! Records the statements that ran without an error, so that `:save` can write them as a script.

use std::path::Path;

use crate::script::lexer::{self, Token};
use crate::script::{Script, Session};

#[derive(Default)]
pub struct Transcript(Vec<Statement>);

struct Statement {
    code: String,
    /// The function that it defines, if it is a definition.
    defines: Option<Signature>,
}

#[derive(PartialEq)]
struct Signature {
    name: String,
    parameter_count: usize,
}

impl Transcript {
    /// The source code of the script.
    pub fn to_source(&self) -> String {
        self.0.iter().map(|statement| format!("{}\n", statement.code)).collect()
    }

    /// Records the part of `script` that `session` has just run. If the REPL printed its value, so will the saved script.
    pub fn record(&mut self, script: &Script, session: &Session, value_was_printed: bool) {
        let Some(bytes_run) = session.bytes_run() else { return };
        let statements = lexer::statements(&script.source);
        for (index, tokens) in statements.iter().enumerate() {
            let defines = defined_function(tokens);
            if defines.is_some() {
                // A script cannot define a function twice.
                self.0.retain(|earlier| earlier.defines != defines);
            }
            // Functions are defined before any statement runs, so they exist even if they come after an error.
            let has_run = defines.is_some() || tokens[tokens.len() - 1].end() <= bytes_run;
            if has_run && tokens[0].text != "help" {
                let prints = value_was_printed && index + 1 == statements.len();
                self.0.push(Statement { code: saved_code(script, session, tokens, prints), defines });
            }
        }
    }
}

/// The code of a statement in the saved script.
fn saved_code(script: &Script, session: &Session, tokens: &[Token], prints: bool) -> String {
    let first = tokens[0];
    let end = tokens[tokens.len() - 1].end();
    let code = &script.source[first.start..end];
    if ["fn", "private", "for", "while"].contains(&first.text) {
        return code.into();
    }
    if let [_, path, ..] = tokens
        && first.text == "import"
        && path.text.starts_with('"')
    {
        // The path was relative to the loaded script, and the saved script may be in another folder.
        let folder = Path::new(&script.name).parent().unwrap_or(Path::new(""));
        return format!("import {:?}{};", folder.join(path.text.trim_matches('"')), &script.source[path.end()..end]);
    }
    let with_print = format!("print({code});");
    if prints && session.engine().compile(&with_print).is_ok() { with_print } else { format!("{code};") }
}

fn defined_function(tokens: &[Token]) -> Option<Signature> {
    let tokens = if tokens[0].text == "private" { &tokens[1..] } else { tokens };
    let [keyword, name, _parenthesis, rest @ ..] = tokens else { return None };
    if keyword.text != "fn" {
        return None;
    }
    let parameters = rest.iter().take_while(|token| token.text != ")").filter(|token| token.text != ",");
    Some(Signature { name: name.text.into(), parameter_count: parameters.count() })
}
