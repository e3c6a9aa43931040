//! Rewrites a post so that an encoder reads only what carries its meaning.

use unicode_segmentation::UnicodeSegmentation;

/// `text` without mentions and URLs, and with each emoji replaced by its English name, which every encoder can read.
pub fn simplify_text(text: &str) -> String {
    let mut simplified = String::with_capacity(text.len());
    for part in text.split_whitespace().filter(|part| !part.starts_with('@') && !part.contains("://")) {
        if part.is_ascii() {
            simplified.push_str(part);
        } else {
            for grapheme in part.graphemes(true) {
                match emojis::get(grapheme) {
                    Some(emoji) => {
                        let emoji = emoji.with_skin_tone(emojis::SkinTone::Default).unwrap_or(emoji);
                        simplified.extend([" ", emoji.name(), " "]);
                    }
                    None => simplified.push_str(grapheme),
                }
            }
        }
        simplified.push(' ');
    }
    simplified.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn emoji_become_names_and_mentions_and_urls_are_removed() {
        assert_eq!(simplify_text("@shop late again👎🏽 https://t.co/x #fail"), "late again thumbs down #fail");
        assert_eq!(simplify_text("❤ ❤\u{fe0f}"), "red heart red heart");
        assert_eq!(simplify_text("très bien: 5*"), "très bien: 5*");
    }
}
