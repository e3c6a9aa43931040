//! Counts what happened to the texts that an LLM was given, and tells the user.

use sentsh_labels::label::NO_LABEL;
use sentsh_runtime::progress::print_to_stderr;
use sentsh_runtime::text::{counted, excerpt, with_commas};

/// Counts of distinct texts.
#[derive(Default)]
pub struct TextCounts {
    pub answered: usize,
    pub cached: usize,
    pub shortened: usize,
    /// The answers that are not a label.
    pub invalid: Occurrences,
    /// The reasons why the server refused texts.
    pub refused: Occurrences,
}

/// How often something happened, with its first example.
#[derive(Default)]
pub struct Occurrences {
    count: usize,
    first: Option<String>,
}

impl Occurrences {
    pub fn add(&mut self, example: String) {
        self.count += 1;
        self.first.get_or_insert(example);
    }
}

impl TextCounts {
    /// Prints the counts that are not zero. `token_counts` has the input and output tokens, if the server reports them.
    pub fn print(&self, token_counts: Option<[usize; 2]>, max_chars: usize) {
        let format_texts = |count| counted(count, "text");
        if self.answered > 0 {
            let usage = match token_counts.map(|counts| counts.map(with_commas)) {
                Some([input, output]) => format!("That used {input} input tokens and {output} output tokens."),
                None => "The server does not report how many tokens it used.".into(),
            };
            print_to_stderr(&format!("The LLM answered {}. {usage}", format_texts(self.answered)));
        }
        if self.cached > 0 {
            print_to_stderr(&format!("The LLM's answers for {} came from the cache.", format_texts(self.cached)));
        }
        if self.shortened > 0 {
            let limit = with_commas(max_chars);
            let texts = format_texts(self.shortened);
            print_to_stderr(&format!("The LLM saw only the first {limit} characters of {texts}."));
        }
        if let Some(answer) = &self.invalid.first {
            print_to_stderr(&format!(
                "The LLM's answer was not a label for {}. They get `{NO_LABEL}`, which counts as wrong. The first such \
                 answer was \"{}\".",
                format_texts(self.invalid.count),
                excerpt(answer, 80)
            ));
        }
        if let Some(reason) = &self.refused.first {
            print_to_stderr(&format!(
                "The server refused {}. They get `{NO_LABEL}`, which counts as wrong. For the first, {reason}.",
                format_texts(self.refused.count)
            ));
        }
    }
}
