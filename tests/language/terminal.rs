//! The real REPL in a pseudo-terminal.

use std::time::{Duration, Instant};

use rexpect::session::{PtySession, spawn_command};

use crate::program::Sandbox;

/// The escape sequence that enables bracketed paste. The editor sends it when it is ready for an entry.
const READY: &str = "\x1b[?2004h";

struct Terminal(PtySession);

impl Terminal {
    fn open(sandbox: &Sandbox, no_color: &str) -> Terminal {
        let mut command = sandbox.command(&[]);
        command.env("TERM", "xterm").env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
        if !no_color.is_empty() {
            command.env("NO_COLOR", no_color);
        }
        let mut terminal = Terminal(spawn_command(command, Some(60_000)).unwrap());
        terminal.expect(READY);
        terminal
    }

    fn press(&mut self, keys: &str) {
        self.0.send(keys).unwrap();
        self.0.flush().unwrap();
    }

    #[track_caller]
    fn expect(&mut self, text: &str) -> String {
        self.0.exp_string(text).unwrap()
    }

    /// Types an entry, and returns what it printed.
    #[track_caller]
    fn enter(&mut self, keys: &str) -> String {
        self.press(&format!("{keys}\r"));
        self.expect("\x1b[?2004l");
        console::strip_ansi_codes(&self.expect(READY)).replace('\r', "").trim().into()
    }
}

#[test]
fn tab_completes_functions_data_methods_options_and_paths() {
    let sandbox = Sandbox::new();
    sandbox.write("notes/today.txt", "found");
    let mut terminal = Terminal::open(&sandbox, "");
    terminal.enter("let books = datas\t\"sample-b\t)");
    assert_eq!(terminal.enter("books.te\t.le\t"), "80");
    assert_eq!(terminal.enter("ngr\t#{ min_\t2 })"), "ngrams(#{ min_count: 2 })");
    assert_eq!(terminal.enter("read_l\t\"no\tto\t)[0]"), "found");
}

#[test]
fn a_signature_is_hinted_and_code_is_coloured() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::open(&sandbox, "");
    terminal.press("skipgram(");
    assert!(terminal.expect("corpus: Corpus, options?)").contains("\x1b[36mskipgram"));
}

#[test]
fn no_color_is_respected() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::open(&sandbox, "1");
    terminal.press("let a = oops(\"b\")\r");
    let colour = regex::Regex::new("\x1b\\[[0-9;]*m").unwrap();
    let output = terminal.expect(READY);
    assert!(output.contains("error:") && !colour.is_match(&output), "{output:?}");
}

#[test]
fn an_entry_may_span_lines_typed_or_pasted() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::open(&sandbox, "");
    terminal.enter("fn twice(x) {\r  2 * x\r}");
    assert_eq!(terminal.enter("twice(20) +\r2"), "42");
    assert_eq!(terminal.enter("\x1b[200~let a = 3;\nlet b = 4;\na * b\x1b[201~"), "12");
    assert!(terminal.enter("twice((1)\r\r").starts_with("error:"));
}

#[test]
fn variables_are_kept_after_an_error() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::open(&sandbox, "");
    terminal.enter("let kept = 7");
    assert!(terminal.enter("let also = 1; ngrams(#{ word: [1, 2] })").contains("Did you mean `words`?"));
    assert_eq!(terminal.enter("kept + also"), "8");
}

#[test]
fn ctrl_c_stops_fit_within_a_second_and_keeps_the_variables() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::open(&sandbox, "");
    terminal
        .enter("let books = dataset(\"sample-books\"); let slow = models::lstm(50, #{ epochs: 1000, patience: 0 })");
    // This is done twice, to check that a Ctrl-C in a later entry does not end the program either.
    for _ in 0..2 {
        terminal.press("print(6 * 7); slow.fit(books)\r");
        terminal.expect("42");
        std::thread::sleep(Duration::from_millis(300));
        let pressed = Instant::now();
        terminal.press("\x03");
        assert!(terminal.expect(READY).contains("Interrupted"));
        assert!(pressed.elapsed() < Duration::from_secs(1), "{:?}", pressed.elapsed());
    }
    assert!(terminal.enter("models::bow().fit(books)").contains("Classifier BOW"));
}

#[test]
fn history_is_saved_and_searched() {
    let sandbox = Sandbox::new();
    let mut first = Terminal::open(&sandbox, "");
    first.enter("1234 + 1");
    first.enter("5");
    first.press("\x04");
    first.0.exp_eof().unwrap();
    assert_eq!(Terminal::open(&sandbox, "").enter("\x12123"), "1235");
}
