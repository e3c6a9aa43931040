//! Trains and compares sentiment models. This is all of the `sentsh` program, as a library.
//!
//! ```
//! use sentsh::model::features::Features;
//! use sentsh::{Dataset, Model};
//!
//! let reviews = Dataset::load("sample-products", &Default::default())?;
//! let bow = Model::logreg(Features::ngrams(Default::default())?, Default::default())?;
//! let classifier = bow.fit(&reviews, &Default::default())?;
//! assert_eq!(classifier.predict(&["Excellent, I love it"])?[0].0, "positive");
//! # Ok::<(), sentsh::Error>(())
//! ```
//!
//! Start with [`Dataset`], [`Model`], [`Classifier`] and [`compare`]. The seed and the device are in the `run` field of
//! each function's options: see [`RunSettings`]. [`Settings`] has what the whole process shares, such as its cache.

#![warn(missing_docs)]

pub mod cli;
pub mod experiment;
mod report;
pub mod script;
pub mod serve;
pub mod summary;

pub use data::{Corpus, Dataset, Lexicon, Split, Tokenizer};
pub use embedding::Vectors;
pub use experiment::{Results, compare, learning_curve, transfer};
pub use model::{Classifier, Model};
pub use sentsh_runtime::run_settings::Shard;
pub use sentsh_runtime::{Device, Digest, Error, Options, Result, RunSettings, Settings, limits};
pub use summary::summarize;

/// Datasets, corpora and lexicons: where they come from, how they are read, and how text becomes tokens.
pub mod data {
    pub use sentsh_data::{
        Corpus, Dataset, Lexicon, Origin, Replacement, Row, RulesVersion, SliceBy, Slicing, Source, Split, Tokenizer,
        Training, Vocabulary, read,
    };
    pub use sentsh_io::options::{DatasetOptions, UsedColumns};
    pub use sentsh_labels::Scale;

    /// Writes predictions and exported splits.
    pub mod write {
        pub use sentsh_data::write::{MarkedSample, annotate, annotate_with, mark_sample, table};
        pub use sentsh_io::write::{Cell, Prediction};
    }
}

/// Word vectors: reading and writing their files, skip-gram, SSWE, retrofitting and arithmetic.
pub mod embedding {
    pub use sentsh_models::embedding::*;
    pub use sentsh_models::sswe::{SsweOptions, sswe};
}

/// Models, the classifiers that training them gives, and their scores.
pub mod model {
    pub use sentsh_compute::tape::Pooling;
    pub use sentsh_models::{
        AccelerateOptions, Acceleration, Attention, Classifier, Decision, Epoch, Explanation, ExtraColumns, FitOptions,
        Labels, Model, OpenOptions, Prediction, Published, ReadyOptions, Report, ScoreOptions, Scores, features,
        linear, llm, network, topics,
    };
    pub use sentsh_statistics::{
        Bin, Calibration, Confusion, Coverage, LabelScores, Metric, Metrics, Reliability, Share, Threshold,
    };

    /// Pretrained transformer encoders: as features, as the first layer of a network, or fine-tuned.
    pub mod encoder {
        pub use sentsh_models::encoder::{Encoder, EncoderLayerOptions, EncoderOptions, Precision};
        pub use sentsh_models::network::FinetuneOptions;
    }
}

/// The traits that add methods to [`Scores`](model::Scores) and [`Device`].
pub mod prelude {
    pub use sentsh_compute::device::Hardware;

    pub use crate::report::ScoreReport;
}
