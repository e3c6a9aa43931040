//! Reads a SentencePiece model, which is a protobuf message, and arranges its pieces as transformers does.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost::Message;
use sentsh_runtime::{Result, ensure, failure};
use serde_json::{Value, json};

/// The values of SentencePiece's enums.
const UNIGRAM_MODEL: i32 = 1;
const CONTROL_PIECE: i32 = 3;

/// The fields of `ModelProto` that a tokenizer needs.
#[derive(Message)]
pub struct SentencePieceModel {
    #[prost(message, repeated, tag = "1")]
    pieces: Vec<Piece>,
    #[prost(message, optional, tag = "2")]
    trainer: Option<TrainerSpec>,
    #[prost(message, optional, tag = "3")]
    normalizer: Option<NormalizerSpec>,
}

#[derive(Message)]
struct Piece {
    #[prost(string, tag = "1")]
    text: String,
    #[prost(float, tag = "2")]
    score: f32,
    #[prost(int32, tag = "3")]
    kind: i32,
}

#[derive(Message)]
struct TrainerSpec {
    #[prost(int32, optional, tag = "3")]
    model_type: Option<i32>,
}

#[derive(Message)]
struct NormalizerSpec {
    #[prost(bytes = "vec", tag = "2")]
    precompiled_charsmap: Vec<u8>,
}

impl SentencePieceModel {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let model = Self::decode(bytes).map_err(|error| failure!("the file is damaged or incomplete ({error})"))?;
        // These follow the pieces in a file.
        let trainer = model.trainer.as_ref().filter(|_| model.normalizer.is_some());
        let trainer =
            trainer.ok_or_else(|| failure!("the file is incomplete: it has no trainer or normalizer settings"))?;
        ensure!(trainer.model_type.is_none_or(|kind| kind == UNIGRAM_MODEL), "only unigram models are supported");
        Ok(model)
    }

    /// Each token with its score, in the order of the ids that the tokenizer class `family` gives them.
    pub fn list_tokens<'a>(&'a self, family: &str, mask: &'a str) -> Vec<(&'a str, f64)> {
        // fairseq put its own special tokens before the pieces.
        let (leading, replaced_count): (&[(&str, f64)], usize) = match family {
            "xlmroberta" => (&[("<s>", 0.0), ("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0)], 3),
            "camembert" => (
                &[("<s>NOTUSED", 0.0), ("<pad>", 0.0), ("</s>NOTUSED", 0.0), ("<unk>", 0.0), ("<unk>NOTUSED", -100.0)],
                1,
            ),
            _ => (&[], 0),
        };
        let pieces = self.pieces.iter().skip(replaced_count).map(|piece| (piece.text.as_str(), f64::from(piece.score)));
        let mask = self.pieces.iter().all(|piece| piece.text != mask).then_some((mask, 0.0));
        leading.iter().copied().chain(pieces).chain(mask).collect()
    }

    /// The pieces that are special tokens.
    pub fn list_control_pieces(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().filter(|piece| piece.kind == CONTROL_PIECE).map(|piece| piece.text.as_str())
    }

    /// The `normalizer` of the tokenizer class `family`. `settings` is the content of `tokenizer_config.json`.
    pub fn build_normalizer(&self, family: &str, settings: &Value) -> Value {
        let rules = self.normalizer.as_ref().map(|it| &it.precompiled_charsmap).filter(|rules| !rules.is_empty());
        let rules = rules.map(|rules| json!({ "type": "Precompiled", "precompiled_charsmap": STANDARD.encode(rules) }));
        if family != "debertav2" {
            return rules.into();
        }
        let replace_by_space = |pattern| json!({ "type": "Replace", "pattern": { "Regex": pattern }, "content": " " });
        let strip = json!({ "type": "Strip", "strip_left": false, "strip_right": true });
        let mut steps = Vec::from_iter((settings["do_lower_case"] == true).then(|| json!({ "type": "Lowercase" })));
        steps.extend(match rules {
            Some(rules) => [rules, strip, replace_by_space(" {2,}")],
            None => [replace_by_space(r"\s{2,}|[\n\r\t]"), json!({ "type": "NFC" }), strip],
        });
        json!({ "type": "Sequence", "normalizers": steps })
    }
}
