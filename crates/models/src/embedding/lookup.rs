//! Finds vectors for tokens that another tokenizer would have split differently.
//!
//! GloVe has `do` and `n't` but no `don't`, and vectors trained on raw text have `don't` but none for a treebank's
//! `n't`. Either way, a plain lookup would lose the negation.

use sentsh_data::tokenizer::is_clitic;
use sentsh_data::{Row, Tokenizer};

use super::Vectors;

impl Vectors {
    /// Calls `emit` with the row of `token`. If it has none, calls `emit` with the row of each of its parts that has
    /// one. Returns whether any row was found.
    pub fn resolve(&self, token: &str, emit: &mut dyn FnMut(usize)) -> bool {
        if let Some(row) = self.find(token) {
            emit(row);
            return true;
        }
        if token.eq_ignore_ascii_case("n't") {
            return self.resolve("not", emit);
        }
        // `!!!` gets the vector of `!`.
        if token.len() > 1 && token.bytes().all(|byte| b".?!,:;".contains(&byte)) {
            return self.resolve(&token[..1], emit);
        }
        if token.len() > 1 && token.contains('-') {
            let mut found = false;
            for part in token.split('-').filter(|part| !part.is_empty()) {
                found |= self.resolve(part, emit);
            }
            return found;
        }
        let Some((stem, clitic)) = split_contraction(token) else { return false };
        let stem_row = self.find(stem);
        if let Some(row) = stem_row {
            emit(row);
        }
        let found_clitic = self.resolve(clitic, emit);
        found_clitic || stem_row.is_some()
    }

    /// The fraction of the tokens of `rows` that have a vector, from 0 to 1.
    pub fn coverage<'a>(&self, rows: impl IntoIterator<Item = &'a Row>, tokenizer: &Tokenizer) -> f64 {
        let mut known = 0;
        let mut total = 0;
        for row in rows {
            tokenizer.each(&row.text, |token| {
                known += usize::from(self.resolve(token, &mut |_| ()));
                total += 1;
            });
        }
        known as f64 / total.max(1) as f64
    }
}

/// Splits `don't` into `do` and `n't`, or `it's` into `it` and `'s`.
fn split_contraction(token: &str) -> Option<(&str, &str)> {
    [3, 2].into_iter().find_map(|clitic_length| {
        let (stem, clitic) = token.split_at_checked(token.len().checked_sub(clitic_length)?)?;
        (!stem.is_empty() && is_clitic(clitic)).then_some((stem, clitic))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_fall_back_to_another_case_and_to_their_parts() {
        let vectors = Vectors::random("do not iPhone well made ! 's it Well", 2);
        for (token, expected) in [
            ("iphone", "iPhone"),
            ("WELL", "well"),
            ("Well", "Well"),
            ("don't", "do not"),
            ("n't", "not"),
            ("it's", "it 's"),
            ("well-zzz-made", "well made"),
            ("!!!", "!"),
            ("é's", "'s"),
            ("--", ""),
        ] {
            let mut words = Vec::new();
            let any = vectors.resolve(token, &mut |row| words.push(&*vectors.words()[row]));
            assert_eq!((words.join(" ").as_str(), any), (expected, !expected.is_empty()));
        }
    }
}
