//! Prevents a spreadsheet from running a CSV cell as a formula (CSV injection), by putting an apostrophe before it.
//!
//! Any other program would read the apostrophe as part of the text. It is therefore only added where something could
//! run, and not to every tweet that starts with `@` or every telephone number that starts with `+`.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// `text` as a CSV cell that a spreadsheet will not run.
pub fn escape(text: &str) -> Cow<'_, str> {
    if is_formula(text) { format!("'{text}").into() } else { text.into() }
}

/// The inverse of [`escape`].
pub(crate) fn unescape(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| is_formula(text)).unwrap_or(cell)
}

/// Whether `text` starts with `=`, or starts with `+`, `-` or `@` and reads a cell or calls a function or a program.
fn is_formula(text: &str) -> bool {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?x)
              (^@ | [-+*/^&=<>(]) \s* [A-Za-z_][\w.]* \(     # a function at the start or after an operator
            | \w \s* \( \s* ("[^"]*" | \$?[A-Za-z]{1,3}\$?\d+) \s* [,;&)]   # one whose argument is a string or a cell
            | \w \( \s* [A-Za-z_][\w.]* \(                   # one whose argument is another function
            | \| \s* ('[^']*' | [^\s!]+) \s* ! ['\w]         # a DDE link: program|topic!item
        "#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    // The first operand, other than numbers and strings, is a cell such as `A1` or `Sheet2!$A$1`.
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?x)
            ^[-+@] ( [-+*/^&(\s\d.] | "[^"]*" )*
            ( ('[^']*' | [\w.\[\]]+) ! )? \$?[A-Za-z]{1,3}\$?\d+
            \s* ( [-+*/^&=<>)%] | :\$?[A-Za-z] | $ )
        "#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    // Apostrophes are skipped so that a text that looks escaped is escaped again, and reads back unchanged.
    let start = text.trim_start_matches(['\'', '\t', '\r']);
    match start.as_bytes() {
        [b'=', _, ..] => true,
        [b'+' | b'-' | b'@', ..] => {
            REFERENCE.is_match(start)
                || (memchr::memchr2(b'(', b'|', start.as_bytes()).is_some() && CALL.is_match(start))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_are_escaped_and_read_back() {
        for text in [
            "=1+1",
            "\t=A1",
            "'=1+1",
            "@SUM(1,2)",
            "+WEBSERVICE(A1)",
            "+A1&B1",
            "-$A$1",
            "+\"x\"&'My sheet'!B2",
            "@Sheet2!A1:B9",
            "-2+3+cmd|' /C calc'!A0",
            "@a b HYPERLINK(\"http://example.com\")",
            "@a b HYPERLINK(CHAR(104))",
        ] {
            assert_eq!(escape(text), format!("'{text}"));
            assert_eq!(unescape(&escape(text)), text);
        }
    }

    #[test]
    fn ordinary_texts_are_not_changed() {
        for text in [
            "@united thanks :(",
            "@united my flight(s) left (late) | never again!",
            "- nice room (quiet)",
            "+49 (30) 123",
            "-1,5",
            "@ab12 thanks",
            "- A1 service",
            "'@you",
            "'tis",
            "=",
            "",
        ] {
            assert_eq!((&*escape(text), unescape(text)), (text, text));
        }
    }
}
