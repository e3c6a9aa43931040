//! Turns bytes into text. chardetng detects the encoding, and encoding_rs decodes it.

use std::fmt::Display;
use std::io::{self, BufRead};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use sentsh_runtime::notice;

use crate::advice::advice;

/// How many bytes the detector is given from the first one that is not ASCII. It is too slow for whole files.
const DETECTION_BYTES: usize = 1 << 16;
const CHUNK_BYTES: usize = 1 << 12;

/// The encoding that `stream` appears to have, or `None` if it is all ASCII.
pub(crate) fn detect_encoding(mut stream: impl BufRead) -> io::Result<Option<&'static Encoding>> {
    if let Some((encoding, _)) = Encoding::for_bom(stream.fill_buf()?) {
        return Ok(Some(encoding));
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let mut examined_bytes = 0;
    while examined_bytes < DETECTION_BYTES
        && let Some(chunk) = stream.fill_buf()?.chunks(CHUNK_BYTES).next()
    {
        let length = chunk.len();
        let has_seen_non_ascii = detector.feed(chunk, false);
        examined_bytes += if has_seen_non_ascii { length } else { 0 };
        stream.consume(length);
    }
    Ok((examined_bytes > 0).then(|| detector.guess(None, Utf8Detection::Allow)))
}

/// Reports the detected `encoding` of a dataset or a table, unless it is UTF-8.
pub fn report_encoding(source_name: impl Display, encoding: Option<&'static Encoding>) {
    if let Some(encoding) = encoding.filter(|encoding| *encoding != UTF_8) {
        notice(format!(
            "{source_name}: read as {}. If that is wrong, use {}.",
            encoding.name(),
            advice("encoding", "NAME")
        ));
    }
}

/// Reports that bytes of `source_name` were replaced with U+FFFD.
pub(crate) fn warn_invalid_encoding(source_name: impl Display) {
    let hint = advice("encoding", "NAME");
    notice(format!("{source_name} has damaged characters (\u{fffd}). If it has another encoding, use {hint}."));
}

#[cfg(test)]
mod tests {
    use encoding_rs::{EUC_KR, GBK, SHIFT_JIS, WINDOWS_874, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252, WINDOWS_1254};

    use super::*;

    #[test]
    fn common_encodings_are_detected_after_any_amount_of_ascii() {
        let ascii = "plain text\n".repeat(DETECTION_BYTES);
        assert_eq!(detect_encoding(ascii.as_bytes()).unwrap(), None);
        for (encoding, text) in [
            (UTF_8, "Très bien, 很好看 😀"),
            (WINDOWS_1252, "A cliché – déjà vu, and “naïve” at that."),
            (WINDOWS_1250, "Świetna obsługa, będę wracał częściej. Żadnych zastrzeżeń.\n"),
            (WINDOWS_1250, "Výborné jídlo a příjemná obsluha, určitě přijdeme znovu.\n"),
            (WINDOWS_1254, "Ürün çok güzel, hızlı kargo için teşekkür ederim. Beğendim.\n"),
            (WINDOWS_1251, "Очень хороший фильм, всем советую посмотреть."),
            (GBK, "房间很干净，服务也很好，下次还会再来。"),
            (SHIFT_JIS, "とても面白い映画でした。また見たいです。"),
            (EUC_KR, "정말 재미있는 영화였습니다. 다시 보고 싶어요."),
            (WINDOWS_874, "อาหารอร่อยมาก บริการดี จะกลับมาอีกแน่นอน"),
        ] {
            for prefix in ["", &ascii] {
                let text = format!("{prefix}{}", text.repeat(20));
                assert_eq!(detect_encoding(&encoding.encode(&text).0[..]).unwrap(), Some(encoding));
            }
        }
    }
}
