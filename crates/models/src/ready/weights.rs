//! The weights that ship with sentsh, so that the default encoders need not be fitted to the sentences.

use sentsh_runtime::archive::{self, Stored, field};
use sentsh_runtime::{Digest, Result};

use super::language::Language;
use super::sentences::get_sentences;
use super::simplify_rows;
use crate::Model;
use crate::linear::DenseWeights;

const KIND: &str = "set of weights";
/// The file of each [`Language`].
const FILES: [&[u8]; 2] = [
    include_bytes!("../../../../data/ready/english.safetensors"),
    include_bytes!("../../../../data/ready/multilingual.safetensors"),
];

/// The digest of the texts and labels that the model for `language` is fitted to.
fn hash_sentences(language: Language) -> Digest {
    simplify_rows(get_sentences(language).iter()).digest()
}

/// The weights of `model`, if they ship with sentsh. A model's digest covers the files of its encoder.
pub fn find_shipped(model: &Model, language: Language) -> Result<Option<DenseWeights>> {
    archive::from_bytes(FILES[language as usize], KIND, |content, reader| {
        let is_same_model = field::<Digest>(content, "model")? == model.digest()
            && field::<Digest>(content, "sentences")? == hash_sentences(language);
        is_same_model.then(|| DenseWeights::restore(&content["weights"], reader)).transpose()
    })
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use sentsh_runtime::Device;
    use sentsh_runtime::archive::Writer;
    use serde_json::json;

    use super::*;
    use crate::RunContext;
    use crate::ready::{Ready, build_linear_model, fit_to_sentences};

    const LANGUAGES: [(Language, &str); 2] = [(Language::English, "english"), (Language::Other, "multilingual")];

    #[test]
    fn the_shipped_weights_belong_to_the_shipped_sentences() {
        for (language, _) in LANGUAGES {
            let digest = archive::from_bytes(FILES[language as usize], KIND, |content, _| field(content, "sentences"));
            assert_eq!(digest, Ok(hash_sentences(language)), "refit the weights: see data/ready/README.md");
        }
    }

    /// With `UPDATE_READY_WEIGHTS` set, it replaces the files.
    #[test]
    #[ignore = "downloads 1.5 GB, and takes minutes"]
    fn real_models_refitted_give_the_shipped_weights() {
        for (language, name) in LANGUAGES {
            let features = Ready::new(&Default::default()).unwrap().load_features(language).unwrap();
            let model = build_linear_model(features.clone(), false).unwrap();
            let refitted = fit_to_sentences(&model, language, Device::Cpu).unwrap();
            let weights = if std::env::var_os("UPDATE_READY_WEIGHTS").is_some() {
                let weights = DenseWeights::extract(&*refitted).unwrap();
                let mut writer = Writer::default();
                let stored = weights.store(&mut writer).unwrap();
                let content =
                    json!({ "model": model.digest(), "sentences": hash_sentences(language), "weights": stored });
                let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../data/ready/{name}.safetensors"));
                archive::write(&path, KIND, content, &writer).unwrap();
                weights
            } else {
                find_shipped(&model, language).unwrap().expect("the encoder or the sentences have changed")
            };
            let shipped = weights.attach_to(&features, Device::Cpu).unwrap();
            let texts: Vec<&str> = get_sentences(language).texts().into_iter().step_by(20).collect();
            let context = RunContext::for_dataset(Device::Cpu);
            let [found, expected] = [shipped, refitted].map(|model| model.probabilities(&texts, &context).unwrap());
            // Another type of CPU rounds the encoder's weights differently.
            let mean_difference = (found - expected).abs().mean().unwrap();
            assert!(mean_difference < 0.01, "{name}: {mean_difference}");
        }
    }
}
