//! A pretrained encoder in memory: its tokenizer and its weights.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::{fmt, fs};

use sentsh_compute::device::{Hardware, Work};
use sentsh_compute::int8::Precision;
use sentsh_compute::tape::Pooling;
use sentsh_runtime::archive::{Reader, Stored, Writer, field};
use sentsh_runtime::digest::Hasher;
use sentsh_runtime::options::within;
use sentsh_runtime::{Context, Device, Digest, Result, ensure};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::checkpoint::Checkpoint;
use super::config::{self, SentenceConfig};
use super::files::{self, CONFIG, POOLING};
use super::quantise::quantise;
use super::tokenizer::SubwordTokenizer;
use super::transformer::{Head, Transformer};
use super::{architecture, hub, vocabulary};

/// The transformers that are in use, so that recipes with the same model share one copy of its weights.
static LOADED: Mutex<BTreeMap<Digest, Weak<Transformer>>> = Mutex::new(BTreeMap::new());

/// An encoder. A recipe identifies it by the content of its files, not by its name.
#[derive(Clone)]
pub struct Pretrained {
    /// The name that the user gave.
    pub(super) name: String,
    /// The hash of the config, the tokenizer and the weights.
    pub(super) digest: Digest,
    /// Whether it was published as a classifier.
    pub(super) supervised: bool,
    pub(super) tokenizer: Arc<SubwordTokenizer>,
    pub(super) transformer: Arc<Transformer>,
    /// The precision that inference should have.
    pub(super) precision: Precision,
    /// What [`for_inference`](Self::for_inference) has returned for each device.
    prepared: Arc<Mutex<Vec<(Device, Pretrained)>>>,
}

/// The options that override a model's own settings.
#[derive(Default)]
pub struct Overrides<'a> {
    pub prefix: Option<&'a str>,
    pub max_tokens: Option<usize>,
    pub pooling: Option<Pooling>,
    pub precision: Precision,
}

impl Pretrained {
    /// Reads a model from a folder or from the Hugging Face hub, and downloads it if necessary.
    pub(super) fn load(name: &str, overrides: Overrides) -> Result<Self> {
        Self::read(name, &hub::locate(name, |_| Ok(()))?, overrides, None).context(name)
    }

    /// Reads the model in `folder`, with the weights of `head` if that is given.
    pub(super) fn read(name: &str, folder: &Path, overrides: Overrides, head: Option<Head>) -> Result<Self> {
        // An unsupported architecture is a more useful error than a missing file, so it is checked first.
        let config = files::config(folder)?;
        let positions = architecture::configure(&config).context(CONFIG)?.shape().positions;
        let mut sentence_config = SentenceConfig::read(folder, &config)?;
        sentence_config.prefix = overrides.prefix.map_or(sentence_config.prefix, Into::into);
        sentence_config.pooling = overrides.pooling.unwrap_or(sentence_config.pooling);
        sentence_config.max_tokens = overrides.max_tokens.unwrap_or(sentence_config.max_tokens);
        sentence_config.reads_whole_text = overrides.max_tokens.is_none();
        config::POOLINGS.check(sentence_config.pooling)?;
        ensure!(
            !sentence_config.excludes_prefix || sentence_config.prefix.is_empty(),
            "{POOLING}: `include_prompt` false is not supported with a prefix. Set the option `prefix` to \"\""
        );
        ensure!(
            !sentence_config.is_static || sentence_config.pooling == Pooling::Mean,
            "static embeddings have no [CLS] token, so `pooling` must be \"mean\""
        );
        within("max_tokens", sentence_config.max_tokens, 1..=positions)?;

        let definition = vocabulary::tokenizer_definition(folder, &config)?;
        let weights_file = files::weights_file(|file| folder.join(file).is_file())?;
        let mut hasher = Hasher::default();
        hasher.part(fs::read(folder.join(CONFIG))?);
        hasher.part(&definition);
        let checkpoint = Checkpoint::open(folder, &files::shards(folder, weights_file)?, &mut hasher)?;
        let digest = hasher.finish();
        let tokenizer = SubwordTokenizer::new(definition, sentence_config)?.into();

        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        let key = Digest::of(&(digest, head));
        let transformer = match loaded.get(&key).and_then(Weak::upgrade) {
            Some(transformer) => transformer,
            None => checkpoint.transformer(&config, head).context(weights_file)?.into(),
        };
        loaded.insert(key, Arc::downgrade(&transformer));
        Ok(Pretrained {
            name: name.into(),
            digest,
            supervised: config::is_classifier(&config),
            tokenizer,
            transformer,
            precision: overrides.precision,
            prepared: Arc::default(),
        })
    }

    /// The encoder with its weights on `device`, and in 8 bits if that is a CPU and `precision` allows it. The result's
    /// precision is fixed, so a classifier that holds it predicts in the same way wherever it is loaded.
    pub(super) fn for_inference(&self, device: Device) -> Result<Pretrained> {
        let mut prepared = self.prepared.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, encoder)) = prepared.iter().find(|(own_device, _)| *own_device == device) {
            return Ok(encoder.clone());
        }
        let ops = device.ops(self.get_work())?;
        let mut encoder = Pretrained { prepared: Arc::default(), ..self.clone() };
        if ops.get_name() != self.transformer.ops.get_name() {
            encoder.transformer = self.transformer.copy_to(&ops)?.into();
        } else if ops.uses_host_memory()
            && !self.is_static()
            && self.transformer.precision() == Precision::F32
            && let Some(quantised) = quantise(self)?
        {
            encoder.transformer = quantised.into();
            encoder.digest =
                Digest::of(&(self, self.precision, device.description(Work::Transformer), crate::SOURCE_HASH));
        }
        encoder.precision = encoder.transformer.precision();
        prepared.push((device, encoder.clone()));
        Ok(encoder)
    }

    /// Whether it is a table of token vectors without layers.
    pub(crate) fn is_static(&self) -> bool {
        self.transformer.shape().is_static()
    }

    pub(super) fn get_work(&self) -> Work {
        if self.is_static() { Work::Light } else { Work::Transformer }
    }

    /// The same tokenizer with other weights.
    pub(super) fn with_transformer(&self, transformer: Transformer) -> Pretrained {
        Pretrained { transformer: transformer.into(), prepared: Arc::default(), ..self.clone() }
    }

    pub(super) fn sentence_config(&self) -> &SentenceConfig {
        &self.tokenizer.config
    }

    /// The token ids of each text. Every text has at least one, and a long text may have several [windows](super::windows).
    pub(super) fn tokenize(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>> {
        let mut encoded = self.tokenizer.encode(texts, self.transformer.shape().vocabulary)?;
        encoded.iter_mut().filter(|ids| ids.is_empty()).for_each(|ids| ids.push(0));
        Ok(encoded)
    }

    /// The token ids of each text's first window.
    pub(super) fn tokenize_start(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>> {
        let vocabulary = self.transformer.shape().vocabulary;
        let encoded = texts.iter().map(|text| Ok(self.tokenizer.encode_one(text, false, vocabulary)?.0));
        encoded.map(|ids| ids.map(|ids| if ids.is_empty() { vec![0] } else { ids })).collect()
    }
}

impl Serialize for Pretrained {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.digest, self.sentence_config()).serialize(serializer)
    }
}

impl fmt::Debug for Pretrained {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.name.fmt(f)
    }
}

impl Stored for Pretrained {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        let tokenizer = self.tokenizer.store(writer)?;
        let transformer = self.transformer.store(writer)?;
        Ok(json!({ "name": self.name, "digest": self.digest, "pieces": tokenizer, "transformer": transformer }))
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        let tokenizer = Arc::new(SubwordTokenizer::restore(&content["pieces"], reader)?);
        let transformer = Arc::new(Transformer::restore(&content["transformer"], reader)?);
        config::POOLINGS.check(tokenizer.config.pooling)?;
        ensure!(
            tokenizer.config.max_tokens <= transformer.shape().positions,
            "the length limit is above the number of position embeddings"
        );
        Ok(Pretrained {
            name: field(content, "name")?,
            digest: field(content, "digest")?,
            supervised: false,
            tokenizer,
            precision: transformer.precision(),
            transformer,
            prepared: Arc::default(),
        })
    }
}
