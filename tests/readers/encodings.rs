//! Encodings are detected or given, and the files of one dataset share one.

use encoding_rs::{GBK, WINDOWS_1252};

use super::tables::THREE;
use super::*;

#[test]
fn encodings_are_detected_or_given() {
    let table = "text,label\n\"Très good, really\",1\nQuite dull,0\nLoved it,1\n";
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(read("a.csv", WINDOWS_1252.encode(table).0), THREE);
    assert_eq!(read("a.csv", utf16(&format!("\u{feff}{table}"))), THREE);
    assert_fails(read("a.csv", utf16(table)), "--encoding utf-16le");
    assert_eq!(read_with("a.csv", utf16(table), json!({ "encoding": "utf-16le" })), THREE);
    let chinese = GBK.encode("标签,评论\n好评,房间很干净，服务也很好\n差评,等了一个小时才送到\n").0;
    assert_eq!(read("a.csv", chinese), "房间很干净，服务也很好=好评 | 等了一个小时才送到=差评");
}

#[test]
fn a_given_encoding_decides_where_the_detector_cannot() {
    let damaged = b"text,label\nTr\xc3\xa8s bien,1\nna\xefve,0\n";
    assert_eq!(read_with("a.csv", damaged, json!({ "encoding": "utf-8" })), "Très bien=1 | na\u{fffd}ve=0");
    let pounds = b"text,label\nOnly \xa35,1\nNot worth \xa320,0\n";
    assert_eq!(read_with("a.csv", pounds, json!({ "encoding": "windows-1252" })), "Only £5=1 | Not worth £20=0");
}

#[test]
fn files_in_different_encodings_are_an_error_that_names_them() {
    let [bad, good] = ["房间又脏又小，前台态度很差，再也不住了。", "床很舒服，晚上很安静，一家人都很满意。"]
        .map(|text| GBK.encode(text).0.to_vec());
    let damaged = [&bad[..], b"\xff\xff"].concat();
    let documents =
        folder(&[("neg/0.txt", &bad), ("neg/1.txt", &damaged), ("pos/0.txt", &good), ("pos/1.txt", &b"ok".to_vec())]);
    for part in ["neg/1.txt appears to be ", "neg/0.txt appears to be GBK", "`--encoding GBK`"] {
        assert_fails(shown(documents.path(), json!({})), part);
    }
    assert!(shown(documents.path(), json!({ "encoding": "GBK" })).contains("住了。\u{fffd}\u{fffd}=neg | 床很舒服"));

    let table = "text,label\nA cliché and a déjà vu,0\n";
    let tables = folder(&[("test.csv", &*WINDOWS_1252.encode(table).0), ("train.csv", table.as_bytes())]);
    for part in ["test.csv appears to be windows-1252", "train.csv appears to be UTF-8"] {
        assert_fails(shown(tables.path(), json!({})), part);
    }
}
