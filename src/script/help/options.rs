//! Maps each native function to the struct that documents its options.

use sentsh_data::Tokenizer;
use sentsh_data::read::TableOptions;
use sentsh_io::options::DatasetOptions;
use sentsh_models::embedding::{LoadOptions, RetrofitOptions, SaveOptions, SkipgramOptions};
use sentsh_models::encoder::{EncoderLayerOptions, EncoderOptions};
use sentsh_models::features::{ComputedOptions, NgramOptions, PooledOptions, WordScoreOptions};
use sentsh_models::linear::{HashedOptions, LinearOptions};
use sentsh_models::llm::LlmOptions;
use sentsh_models::network::{
    AttentionOptions, EmbedOptions, FinetuneOptions, LinearMapOptions, NetworkOptions, ParameterOptions,
    RecurrentOptions,
};
use sentsh_models::sswe::SsweOptions;
use sentsh_models::topics::{EncodeOptions, TopicOptions};
use sentsh_models::{AccelerateOptions, FitOptions, OpenOptions, ReadyOptions, ScoreOptions};
use sentsh_runtime::Options;
use sentsh_runtime::options::Documented;

use crate::experiment::{AuditOptions, CompareOptions, LearningCurveOptions, TransferOptions};
use crate::serve::ServeOptions;
use crate::summary::SummaryOptions;

/// Lists one function's options.
pub type OptionList = fn() -> Vec<Documented>;

/// The options of each function whose last parameter is `options`.
pub const OPTIONS: &[(&str, OptionList)] = &[
    ("dataset", DatasetOptions::documented),
    ("audit", AuditOptions::documented),
    ("read_table", TableOptions::documented),
    ("read_texts", TableOptions::documented),
    ("tokens", Tokenizer::documented),
    ("vectors", LoadOptions::documented),
    ("save", SaveOptions::documented),
    ("skipgram", SkipgramOptions::documented),
    ("sswe", SsweOptions::documented),
    ("retrofit", RetrofitOptions::documented),
    ("ngrams", NgramOptions::documented),
    ("pooled", PooledOptions::documented),
    ("encoder", EncoderOptions::documented),
    ("word_scores", WordScoreOptions::documented),
    ("llm", LlmOptions::documented),
    ("logreg", LinearOptions::documented),
    ("svm", LinearOptions::documented),
    ("hashed_logreg", HashedOptions::documented),
    ("network", NetworkOptions::documented),
    ("zero_shot", ReadyOptions::documented),
    ("few_shot", ReadyOptions::documented),
    ("classifier", OpenOptions::documented),
    ("finetune", FinetuneOptions::documented),
    ("nn::embed", EmbedOptions::documented),
    ("nn::encoder", EncoderLayerOptions::documented),
    ("nn::recurrent", RecurrentOptions::documented),
    ("linear", LinearMapOptions::documented),
    ("parameter", ParameterOptions::documented),
    ("attend", AttentionOptions::documented),
    ("features", ComputedOptions::documented),
    ("fit", FitOptions::documented),
    ("evaluate", FitOptions::documented),
    ("accelerate", AccelerateOptions::documented),
    ("summarize", SummaryOptions::documented),
    ("mark_sample", TableOptions::documented),
    ("topics", TopicOptions::documented),
    ("encode", EncodeOptions::documented),
    ("serve", ServeOptions::documented),
    ("score", ScoreOptions::documented),
    ("compare", CompareOptions::documented),
    ("transfer", TransferOptions::documented),
    ("learning_curve", LearningCurveOptions::documented),
];
