//! Line editing: history, colours, hints, and multi-line entries.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;

use console::{Style, measure_text_width};
use rustyline::completion::{Completer, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter};
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, CompletionType, Config, Context, Editor, Helper};
use sentsh_runtime::text::{excerpt, terminal_width};
use sentsh_runtime::{Error, Result, failure};

use super::completion;
use super::cursor::Symbols;
use crate::script::Session;
use crate::script::help::Index;
use crate::script::lexer::{self, KEYWORDS, Kind};

const PROMPT: &str = "sentsh> ";
const MAX_HISTORY_ENTRIES: usize = 2000;

pub struct Terminal {
    editor: Editor<EditorHelper, FileHistory>,
    history: Option<PathBuf>,
}

impl Terminal {
    pub fn new(session: Rc<RefCell<Session>>) -> Result<Terminal> {
        // If standard output is redirected to a file, the prompt still goes to the terminal.
        let behavior = if console::user_attended() { Behavior::Stdio } else { Behavior::PreferTerm };
        let config = Config::builder().completion_type(CompletionType::List).completion_show_all_if_ambiguous(true);
        let config = config.behavior(behavior).max_history_size(MAX_HISTORY_ENTRIES).map_err(terminal_error)?.build();
        let mut editor = Editor::with_config(config).map_err(terminal_error)?;
        editor.set_helper(Some(EditorHelper { session, index: OnceCell::new() }));
        let history = history_file();
        if let Some(path) = &history {
            // The REPL also works without a history file, for example if the home folder is read-only.
            editor.load_history(path).ok();
        }
        Ok(Terminal { editor, history })
    }

    /// Reads the next entry. Returns `None` after Ctrl-D.
    pub fn read(&mut self) -> Result<Option<String>> {
        if let Some(helper) = self.editor.helper_mut() {
            // The last entry may have defined new functions.
            helper.index.take();
        }
        let entry = match self.editor.readline(&(PROMPT, &*Style::new().bold().apply_to(PROMPT).to_string())) {
            Ok(entry) => entry,
            Err(ReadlineError::Interrupted) => String::new(),
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(terminal_error(error)),
        };
        // The entry is saved before it runs, because it may run for hours or be killed.
        let is_new = self.editor.add_history_entry(&entry).unwrap_or(false);
        if is_new && let Some(path) = &self.history {
            self.editor.append_history(path).ok();
        }
        Ok(Some(entry))
    }
}

fn terminal_error(error: ReadlineError) -> Error {
    failure!("cannot use the terminal: {error}")
}

fn history_file() -> Option<PathBuf> {
    let folders = directories::ProjectDirs::from("", "", "sentsh")?;
    let folder = folders.state_dir().unwrap_or(folders.data_local_dir());
    std::fs::create_dir_all(folder).ok()?;
    Some(folder.join("history"))
}

struct EditorHelper {
    session: Rc<RefCell<Session>>,
    /// Built when an entry first needs it.
    index: OnceCell<Index>,
}

impl EditorHelper {
    fn with_symbols<T>(&self, action: impl FnOnce(Symbols) -> T) -> T {
        let session = self.session.borrow();
        action(Symbols { session: &session, index: self.index.get_or_init(|| session.index()) })
    }
}

impl Helper for EditorHelper {}

impl Completer for EditorHelper {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        Ok(self.with_symbols(|symbols| completion::complete(symbols, &line[..cursor])))
    }
}

/// A hint that is only displayed. With a plain `String` hint, the right arrow key would insert the text.
struct Signature(String);

impl Hint for Signature {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for EditorHelper {
    type Hint = Signature;

    fn hint(&self, line: &str, cursor: usize, _: &Context) -> Option<Signature> {
        // Without colour, a hint would look like typed text.
        if cursor < line.len() || !line.contains('(') || !console::colors_enabled() {
            return None;
        }
        let used = PROMPT.len() + measure_text_width(line.rsplit('\n').next()?);
        let remaining = terminal_width().checked_sub(used + 1).filter(|remaining| *remaining > 8)?;
        self.with_symbols(|symbols| completion::hint(symbols, line)).map(|hint| Signature(excerpt(&hint, remaining)))
    }
}

impl Highlighter for EditorHelper {
    fn highlight<'a>(&self, line: &'a str, _: usize) -> Cow<'a, str> {
        let mut coloured = String::new();
        let mut copied_up_to = 0;
        for token in lexer::tokens(line) {
            let style = match token.kind {
                Kind::Word if KEYWORDS.contains(&token.text) => Style::new().magenta(),
                Kind::Word if line[token.end()..].starts_with('(') => Style::new().cyan(),
                Kind::String => Style::new().green(),
                Kind::Number => Style::new().yellow(),
                Kind::Comment => Style::new().dim(),
                _ => continue,
            };
            coloured.push_str(&line[copied_up_to..token.start]);
            coloured.push_str(&style.apply_to(token.text).to_string());
            copied_up_to = token.end();
        }
        format!("{coloured}{}", &line[copied_up_to..]).into()
    }

    fn highlight_hint<'a>(&self, hint: &'a str) -> Cow<'a, str> {
        Style::new().dim().apply_to(hint).to_string().into()
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor && console::colors_enabled()
    }
}

impl Validator for EditorHelper {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        // Two empty lines end any entry, so that the user can get past an unmatched bracket.
        let continues = super::is_unfinished(context.input()) && !context.input().ends_with("\n\n");
        Ok(if continues { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
    }
}
