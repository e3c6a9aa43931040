//! The phrases that set a topic apart. No list of stop words is needed, so this works in any language.

use foldhash::HashMap;
use sentsh_data::Tokenizer;
use sentsh_data::tokenizer::{MENTION, URL};

const PHRASE_COUNT: usize = 6;
/// A phrase must be this many times as frequent in its topic as in the others, which common words are not.
const MIN_LIFT: f64 = 2.5;
/// A shorter word, such as "I" or "my", says nothing without its neighbour.
const MIN_WORD_BYTES: usize = 3;
/// The score of a pair of words is multiplied by this, because a pair says more than either word.
const PAIR_WEIGHT: f64 = 1.5;

/// The distinct words and pairs of neighbouring words of `text`.
fn list_phrases(text: &str, tokenizer: &Tokenizer) -> Vec<String> {
    let tokens = tokenizer.tokens(text);
    let is_word = |token: &String| token != MENTION && token != URL && token.starts_with(char::is_alphabetic);
    let pairs = tokens.array_windows().filter(|[a, b]| is_word(a) && is_word(b)).map(|[a, b]| format!("{a} {b}"));
    let mut phrases: Vec<String> =
        tokens.iter().filter(|token| is_word(token) && token.len() >= MIN_WORD_BYTES).cloned().chain(pairs).collect();
    phrases.sort_unstable();
    phrases.dedup();
    phrases
}

/// The phrases of each topic, the most distinctive first. `texts` has each text with the index of its topic.
///
/// A phrase that is in the share p of a topic's texts, and in the share q of the others, has the score p · ln(p / q).
pub fn find_distinctive<'a>(texts: impl Iterator<Item = (&'a str, usize)>, topic_count: usize) -> Vec<Vec<String>> {
    let tokenizer = Tokenizer::default();
    let mut sizes = vec![0.0; topic_count];
    let mut topics_of_phrases: HashMap<String, Vec<usize>> = HashMap::default();
    for (text, topic) in texts {
        sizes[topic] += 1.0;
        for phrase in list_phrases(text, &tokenizer) {
            topics_of_phrases.entry(phrase).or_default().push(topic);
        }
    }
    let text_count: f64 = sizes.iter().sum();
    let mut candidates: Vec<Vec<(f64, &str)>> = vec![Vec::new(); topic_count];
    for (phrase, topics) in &mut topics_of_phrases {
        topics.sort_unstable();
        for occurrences in topics.chunk_by(|a, b| a == b).filter(|occurrences| occurrences.len() > 1) {
            let topic = occurrences[0];
            let share = occurrences.len() as f64 / sizes[topic];
            let lift = share * (text_count - sizes[topic] + 1.0) / (topics.len() - occurrences.len() + 1) as f64;
            if lift >= MIN_LIFT {
                let weight = if phrase.contains(' ') { PAIR_WEIGHT } else { 1.0 };
                candidates[topic].push((weight * share * lift.ln(), phrase));
            }
        }
    }
    candidates.into_iter().map(select_phrases).collect()
}

/// The phrases with the highest scores, of which no two have a word in common.
fn select_phrases(mut candidates: Vec<(f64, &str)>) -> Vec<String> {
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    let mut selected: Vec<String> = Vec::new();
    for (_, phrase) in candidates {
        let is_new =
            |word: &str| !selected.iter().flat_map(|other| other.split(' ')).any(|other| is_same_word(other, word));
        if selected.len() < PHRASE_COUNT && phrase.split(' ').all(is_new) {
            selected.push(phrase.into());
        }
    }
    selected
}

/// Whether one word is the other, or starts with all of it, as "bags" does with "bag".
fn is_same_word(a: &str, b: &str) -> bool {
    a == b || (a.len().min(b.len()) >= MIN_WORD_BYTES && (a.starts_with(b) || b.starts_with(a)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_words_and_mentions_are_not_distinctive() {
        let texts = [("@shop the parcel was lost", 0), ("the price, the price", 1)].repeat(5);
        assert_eq!(find_distinctive(texts.into_iter(), 3), [vec!["parcel was", "lost"], vec!["the price"], vec![]]);
    }
}
