use proptest::prelude::*;
use serde_json::json;

use super::scan::ascii_alphanumeric_length;
use super::*;

fn assert_tokens(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(Tokenizer::default().tokens(text).join(" "), *expected, "{text:?}");
    }
}

fn parse(options: Value) -> Result<Tokenizer> {
    Tokenizer::parse(options.as_object().unwrap().clone())
}

#[test]
fn splits_text_as_documented() {
    assert_tokens(&[
        ("Great!!! (Really?)", "great !!! ( really ? )"),
        ("It’s 1,000.50 at 7:30, well-made.", "it's 1,000.50 at 7:30 , well-made ."),
        ("do n't -LRB- it 's -RRB- 'quoted'", "do n't ( it 's ) ' quoted '"),
        ("fun.:D see:done &lt;3 :'(", "fun . :d see : done <3 :'("),
        ("#win http://t.co/a?b=1 @Bob_1: hi", "# win <url> @user : hi"),
        ("old\u{feff} ca\u{feff}r\u{a0}now", "old car now"),
        ("CAFE\u{301} Ｇｏｏｄ", "café good"),
        ("很好看iPhone。すごい", "很 好 看 iphone 。 す ご い"),
        ("अच्छा नहीं", "अच्छा नहीं"),
        ("ok👍🏽👨‍👩‍👧❤", "ok 👍🏽 👨‍👩‍👧 ❤"),
    ]);
}

#[test]
fn removes_invisible_characters() {
    assert_tokens(&[
        ("❤\u{fe0f} ❤\u{fe0e} ❤", "❤ ❤ ❤"),
        ("\u{200e}good\u{200f} \u{202b}bad\u{202c} \u{2068}fine\u{2069}", "good bad fine"),
        ("go\u{2060}od go\u{200d}od go\u{200c}od go\u{e0041}od", "good good good good"),
        ("cafe\u{200e}\u{301}", "café"),
        ("\u{fe0f} \u{200d} \u{3164}", ""),
        ("👍\u{200d} \u{200d}👍", "👍 👍"),
        ("خوب\u{200c} \u{200c}است", "خوب است"),
    ]);
}

#[test]
fn keeps_invisible_characters_that_are_part_of_the_spelling() {
    let scotland = "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}";
    assert_tokens(&[
        ("🤦🏽\u{200d}♂\u{fe0f}", "🤦🏽\u{200d}♂"),
        ("❤\u{fe0f}\u{200d}🔥", "❤\u{200d}🔥"),
        (scotland, scotland),
        ("نمی\u{200c}خواهم", "نمی\u{200c}خواهم"),
    ]);
}

#[test]
fn turkish_capital_i_becomes_a_plain_i() {
    assert_tokens(&[("İyi İYİ I\u{307}yi i\u{307}yi", "iyi iyi iyi iyi")]);
    assert_eq!(Tokenizer { lowercase: false, ..Tokenizer::default() }.tokens("İyi"), ["İyi"]);
}

#[test]
fn decodes_all_html_entities() {
    assert_tokens(&[
        ("Caf&eacute;&nbsp;CAF&Eacute; &hearts;", "café café ♥"),
        ("don&#039;t don&#x27;t don&apos;t don&rsquo;t don&#8217;t don&#146;t", "don't don't don't don't don't don't"),
        ("&#128077;go&shy;od&lrm;", "👍 good"),
        ("&amp;lt;", "& lt ;"),
        ("cheap&not good &nothing; AT&T", "cheap & not good & nothing ; at & t"),
    ]);
}

#[test]
fn an_at_sign_inside_a_word_is_not_a_mention() {
    assert_tokens(&[
        ("a@b.com josé@b.com", "a @ b . com josé @ b . com"),
        ("cr@p", "cr @ p"),
        (".@ann (@ann) RT@ann @ann@bob", ". @user ( @user ) rt @user @user @user"),
        ("谢谢@ann", "谢 谢 @user"),
    ]);
}

#[test]
fn options_without_a_version_get_the_latest_rules() {
    let all = json!({ "replace": [], "lowercase": true, "mentions": true, "urls": true, "punctuation": true });
    assert_eq!(parse(all).unwrap().version, RulesVersion::V2);
    assert!(parse(json!({ "version": 3 })).unwrap_err().to_string().contains("versions 1 and 2, but not 3"));
}

#[test]
fn only_saved_tokenizers_without_a_version_get_version_1() {
    let mut saved = json!([{ "options": { "tokenizer": {} } }, { "tokenizer": Tokenizer::default() }]);
    add_missing_versions(&mut saved);
    assert_eq!(saved, json!([{ "options": { "tokenizer": { "version": 1 } } }, { "tokenizer": Tokenizer::default() }]));
}

/// sentsh 0.1.0 saved this ensemble of n-grams, pooled vectors and a network, and gave these probabilities. In each
/// pair, the two texts have different tokens under version 1 and the same tokens under version 2.
#[test]
fn testing_eight_bytes_at_once_agrees_with_testing_each_byte() {
    for byte in 0..=u8::MAX {
        for index in 0..19 {
            let mut bytes = *b"azAZ09azAZ09azAZ09a";
            bytes[index] = byte;
            assert_eq!(ascii_alphanumeric_length(&bytes), if byte.is_ascii_alphanumeric() { 19 } else { index });
        }
    }
}

#[test]
fn a_replacement_may_name_only_groups_that_exist() {
    let replacement = |text: &str| Replacement::try_from(("not (?<word>\\w+)".to_owned(), text.to_owned()));
    assert!(["${1}_neg", "$word", "$0 $$5", "$"].map(replacement).iter().all(Result::is_ok));
    assert!(["$1_neg", "$2", "${other}"].map(replacement).iter().all(Result::is_err));
}

#[test]
fn options_change_the_tokens() {
    let options = json!({ "replace": [["<br ?/>", " "], ["(o)o+", "$1"]], "lowercase": false, "mentions": false });
    assert_eq!(parse(options).unwrap().tokens("Sooo<br />@Ann"), ["So", "@Ann"]);
    assert_eq!(Tokenizer { punctuation: false, ..Tokenizer::default() }.tokens("A, b!"), ["a,", "b!"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn spans_cover_all_visible_characters(text in "(\\PC|[ :;'@<3.,()d\u{600}\u{301}-]){0,40}") {
        let covered: String = spans(&text).into_iter().map(|span| &text[span]).collect();
        prop_assert_eq!(covered.split_whitespace().collect::<String>(), text.split_whitespace().collect::<String>());
        prop_assert!(Tokenizer::default().tokens(&text).iter().all(|token| !token.is_empty()));
    }

    #[test]
    fn invisible_marks_do_not_change_the_tokens(text in "[a-cé❤👍 .!@:)\u{fe0f}\u{200e}\u{2060}]{0,30}") {
        let visible = text.replace(['\u{fe0f}', '\u{200e}', '\u{2060}'], "");
        prop_assert_eq!(Tokenizer::default().tokens(&text), Tokenizer::default().tokens(&visible));
    }
}
