//! Mutates the content of a saved classifier and saves it with valid checksums. It must be rejected, or work.

#![no_main]

use std::sync::LazyLock;

use ndarray::Array2;
use safetensors::{Dtype, SafeTensors};
use sentsh_runtime::archive::{self, Reader, Stored, Writer};
use sentsh::{Classifier, Result};
use serde_json::{Value, json};

const MODELS: &str = r#"
    let words = vectors(#{ good: [1, 0], bad: [-1, 0], film: [0, 1] });
    let once = #{ epochs: 1 };
    let all = [
        logreg(ngrams(#{ words: [1, 2], weight: "tfidf", tokenizer: #{ replace: [["(o)o", "$1"]] } })),
        svm(ngrams(#{ chars: [2, 2], weight: "nb" }) + pooled(words, ["max", "mean"])),
        network([nn::embed(words), nn::dropout(0.5), nn::bilstm(2), nn::pool("last"), nn::dense(2)], once),
        network([nn::embed(2), nn::conv([1, 2], 2), nn::lstm(2), nn::pool("attention")], once),
        ensemble([logreg(pooled(words)), network([nn::embed(2), nn::pool("max")], once)]),
        hashed_logreg(#{ buckets: 8 }),
        network([
            nn::parallel([[nn::embed(words), nn::conv(2, 2)], [nn::embed(2), nn::bigru(1)]]),
            nn::residual(nn::self_attention(2, #{ heads: 1 })), nn::layer(|x| x.layer_norm() * x.shift(1).softmax()),
            nn::pool(["last", "max"]),
        ], once),
        logreg(encoder(encoders + "/roberta")),
        finetune(encoders + "/distilbert", once),
    ];
    for (model, at) in all { model.fit(data).save(`${folder}/${at}.model`); }"#;

static SEEDS: LazyLock<Vec<Value>> = LazyLock::new(|| {
    sentsh_fuzz::run(MODELS);
    (0..).map_while(|at| std::fs::read(sentsh_fuzz::path(&format!("{at}.model"))).ok()).map(unpack).collect()
});

/// The content of an archive, with each array's name replaced by its values.
fn unpack(bytes: Vec<u8>) -> Value {
    let (_, metadata) = SafeTensors::read_metadata(&bytes).unwrap();
    let header: Value = serde_json::from_str(&metadata.metadata().as_ref().unwrap()["sentsh"]).unwrap();
    let tensors = SafeTensors::deserialize(&bytes).unwrap();
    replace_values(&header["content"], &mut |name| {
        let tensor = tensors.tensor(name.as_str()?).ok()?;
        let elements = tensor.data().as_chunks().0.iter().copied();
        Some(match tensor.dtype() {
            Dtype::F32 if tensor.shape().len() == 1 => {
                json!({ "$list": Vec::from_iter(elements.map(f32::from_le_bytes)) })
            }
            Dtype::I8 => json!({ "$bytes": tensor.data() }),
            Dtype::F32 => {
                json!({ "$shape": tensor.shape(), "$floats": Vec::from_iter(elements.map(f32::from_le_bytes)) })
            }
            Dtype::U32 => json!({ "$integers": Vec::from_iter(elements.map(u32::from_le_bytes)) }),
            _ => {
                let words = tensor.data().split_inclusive(|&byte| byte == 0xff);
                json!({ "$words": Vec::from_iter(words.map(|word| String::from_utf8_lossy(&word[..word.len() - 1]))) })
            }
        })
    })
}

fn replace_values(value: &Value, replace: &mut impl FnMut(&Value) -> Option<Value>) -> Value {
    replace(value).unwrap_or_else(|| match value {
        Value::Array(items) => items.iter().map(|item| replace_values(item, replace)).collect(),
        Value::Object(map) => map.iter().map(|(key, item)| (key.clone(), replace_values(item, replace))).collect(),
        other => other.clone(),
    })
}

struct Unpacked(Value);

impl Stored for Unpacked {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        Ok(replace_values(&self.0, &mut |array| {
            if let Some(words) = array["$words"].as_array() {
                return Some(writer.words(words.iter().filter_map(Value::as_str)));
            }
            if let Some(integers) = array["$integers"].as_array() {
                return Some(writer.integers(integers.iter().filter_map(|number| Some(number.as_u64()? as u32))));
            }
            if let Some(bytes) = array["$bytes"].as_array() {
                let bytes = bytes.iter().filter_map(|number| Some(number.as_u64()? as i8));
                return Some(writer.signed_bytes(&Vec::from_iter(bytes)));
            }
            let float = |number: &Value| number.as_f64().unwrap_or(f64::NAN) as f32;
            if let Some(list) = array["$list"].as_array() {
                return Some(writer.floats(&Vec::from_iter(list.iter().map(float))));
            }
            let [rows, columns] = [0, 1].map(|axis| array["$shape"][axis].as_u64().map(|size| size as usize));
            let shape = (rows?, columns?);
            let size = shape.0.checked_mul(shape.1).filter(|&size| size < 1 << 16)?;
            let floats = array["$floats"].as_array()?.iter().map(float);
            Some(writer.owned_matrix(Array2::from_shape_vec(shape, floats.cycle().take(size).collect()).ok()?))
        }))
    }

    fn restore(_: &Value, _: &Reader) -> Result<Self> {
        unreachable!("it is read as a classifier")
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [seed, edits @ ..] = input else { return };
    let mut content = SEEDS[usize::from(*seed) % SEEDS.len()].clone();
    let path = sentsh_fuzz::path("mutated");
    sentsh_fuzz::mutate(&mut content, edits);
    archive::save(&path, "classifier", &Unpacked(content)).unwrap();
    let Ok(classifier) = Classifier::load(&path) else {
        return assert!(edits.len() >= 5, "an unchanged seed was rejected");
    };
    let texts = ["a good film 1", "", "bad unseen 7 很"];
    if let Ok(probabilities) = classifier.probabilities(&texts) {
        assert_eq!(probabilities.dim(), (texts.len(), classifier.labels().len()));
        assert!(probabilities.iter().all(|probability| (0.0..=1.001).contains(probability)), "{probabilities}");
    }
    drop((classifier.to_string(), classifier.predict(&texts), classifier.explain("good film")));
});
