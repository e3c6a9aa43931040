//! Tokenises any text, with options chosen by the first byte. No token is empty, and no visible character is lost.

#![no_main]

use sentsh::Tokenizer;
use sentsh_data::tokenizer::spans;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [options, text @ ..] = input else { return };
    let text = String::from_utf8_lossy(text);
    let [lowercase, mentions, urls, punctuation] = [1, 2, 4, 8].map(|bit| options & bit == 0);
    let tokens = Tokenizer { lowercase, mentions, urls, punctuation, ..Tokenizer::default() }.tokens(&text);
    assert!(tokens.iter().all(|token| !token.is_empty() && !token.contains(char::is_whitespace)), "{tokens:?}");
    let visible = |text: &str| text.replace(|c: char| c.is_whitespace() || c.is_control(), "");
    assert_eq!(visible(&spans(&text).into_iter().map(|span| &text[span]).collect::<String>()), visible(&text));
});
