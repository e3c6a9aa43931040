//! The options that say how `predict`, `score` and `serve` open their classifier.

use std::path::Path;

use clap::Args;
use sentsh_models::{Classifier, Labels, OpenOptions};
use sentsh_runtime::{Error, Result, RunSettings};

/// The help of the argument that names a classifier.
pub const CLASSIFIER_HELP: &str = "A classifier that `sentsh train` or a script saved; or `ready`, the sentiment model that \
    needs no labels; or a published classifier, as a folder or as owner/name on the Hugging Face hub";

#[derive(Args, Default)]
pub struct ClassifierFlags {
    /// For a classifier that is already trained: the labels to predict, such as negative,positive. They are matched to its
    /// own by meaning. Or say what each of its labels means: LABEL_0=negative,LABEL_1=positive
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub labels: Vec<String>,
    /// The pretrained encoder of a model such as ready or auto: a folder, or owner/name on the Hugging Face hub
    #[arg(long, value_name = "NAME|PATH")]
    pub encoder: Option<String>,
}

impl ClassifierFlags {
    pub fn open(&self, name: &Path, run: RunSettings) -> Result<Classifier> {
        Classifier::open(
            &name.to_string_lossy(),
            &OpenOptions { encoder: self.encoder.clone(), ..self.label_options(run)? },
        )
    }

    /// The options without `--encoder`.
    pub fn label_options(&self, run: RunSettings) -> Result<OpenOptions> {
        let pairs: Vec<(&str, &str)> = self.labels.iter().filter_map(|label| label.split_once('=')).collect();
        let labels = if self.labels.is_empty() {
            None
        } else if pairs.is_empty() {
            Some(Labels::List(self.labels.clone()))
        } else if pairs.len() == self.labels.len() {
            Some(Labels::Map(pairs.into_iter().map(|(own, name)| (own.into(), name.into())).collect()))
        } else {
            return Err(Error::Usage(
                "--labels takes either names, or pairs such as LABEL_0=negative, but not both".into(),
            ));
        };
        Ok(OpenOptions { labels, device: run.device, ..Default::default() })
    }
}
