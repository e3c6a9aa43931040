//! End-to-end checks of each kind of model, on a bundled sample. Training is short, because rounding errors grow.

use sentsh_compute::check::Outputs;
use sentsh_compute::int8::precision::Precision;
use sentsh_compute::matmul::{flat, into_matrix};
use sentsh_compute::ops::functions::{Binary, Unary};
use sentsh_compute::tape::Pooling;
use sentsh_data::{Corpus, Dataset, Lexicon, Tokenizer, Vocabulary};
use sentsh_models::embedding::{self, RetrofitOptions, SkipgramOptions, Vectors};
use sentsh_models::encoder::EncoderOptions;
use sentsh_models::features::Features;
use sentsh_models::network::layers::{AnyModule, Bilstm, Conv, Dense, Dropout, Lstm, Pool};
use sentsh_models::network::{Direction, FinetuneOptions, Layer, NetworkOptions, RecurrentOptions, Symbol};
use sentsh_models::sswe::SsweOptions;
use sentsh_models::{Classifier, FitOptions, Model};
use sentsh_runtime::{Device, Result, RunSettings, random};

use super::Check;

const DIM: usize = 37;

pub fn checks(encoder: Option<&str>) -> Vec<Check> {
    let lstm = vec![
        Dropout { rate: 0.3 }.into(),
        Lstm { units: 19 }.into(),
        Pool(Pooling::Last).into(),
        Dense { units: 11 }.into(),
    ];
    let bilstm = vec![Bilstm { units: 13 }.into(), Pool(Pooling::Attention).into()];
    let cnn = vec![
        Conv { widths: vec![2, 3, 4], filters: 7 }.into(),
        Pool(Pooling::Max).into(),
        Dropout { rate: 0.3 }.into(),
    ];
    let mut checks = vec![
        Check::new("skip-gram", skipgram),
        Check::new("SSWE", sswe),
        Check::new("retrofitting", retrofit),
        Check::new("pooling and logistic regression", |device| {
            train_and_predict(device, &Model::logreg(pooled()?, Default::default())?)
        }),
        Check::new("pooling and SVM", |device| train_and_predict(device, &Model::svm(pooled()?, Default::default())?)),
        Check::new("LSTM network", move |device| train_and_predict(device, &network(&lstm)?)),
        Check::new("BiLSTM network", move |device| train_and_predict(device, &network(&bilstm)?)),
        Check::new("a user's own layers", |device| train_and_predict(device, &own_layers()?)),
        Check::new("CNN", move |device| train_and_predict(device, &network(&cnn)?)),
    ];
    if let Some(encoder) = encoder {
        let name = encoder.to_owned();
        checks.push(Check::new("encoder", move |device| {
            let options = EncoderOptions { precision: Precision::F32, ..Default::default() };
            train_and_predict(device, &Model::logreg(Features::encoder(&name, options)?, Default::default())?)
        }));
        let name = encoder.to_owned();
        let options =
            FinetuneOptions { epochs: 1, batch: 13, patience: 0, precision: Precision::F32, ..Default::default() };
        checks.push(Check::new("fine-tuning", move |device| {
            train_and_predict(device, &Model::finetune(&name, options.clone())?)
        }));
    }
    checks
}

fn settings_for(device: Device) -> RunSettings {
    RunSettings { device, ..Default::default() }
}

fn sample(rows: usize) -> Result<Dataset> {
    Ok(Dataset::load("sample-products", &Default::default())?.sample(rows))
}

/// Random vectors for the words of the sample's train split.
fn vectors() -> Result<Vectors> {
    let mut words = Vocabulary::default();
    for row in sample(usize::MAX)?.train.iter() {
        Tokenizer::default().each(&row.text, |word| {
            words.intern(word);
        });
    }
    let values = random::uniform(&mut random::stream(1, "parity", 0), words.len() * DIM, 0.5);
    let matrix = into_matrix((words.len(), DIM), values);
    Vectors::new("random", words, matrix)
}

fn values(vectors: Vectors) -> Vec<f32> {
    flat(vectors.matrix()).to_vec()
}

fn skipgram(device: Device) -> Result<Outputs> {
    let options = SkipgramOptions {
        dim: DIM,
        negative: 8,
        sample: 0.0,
        min_count: 1,
        epochs: 1,
        lr: 0.1,
        run: settings_for(device),
        ..Default::default()
    };
    Ok(vec![values(embedding::train_in_whole_rounds(&Corpus::of(&sample(101)?), &options)?)])
}

fn sswe(device: Device) -> Result<Outputs> {
    let options = SsweOptions {
        dim: DIM,
        hidden: 11,
        epochs: Some(1),
        lr: 0.01,
        min_count: 2,
        run: settings_for(device),
        ..Default::default()
    };
    Ok(vec![values(sentsh_models::sswe::sswe(&sample(41)?, &options)?)])
}

fn retrofit(device: Device) -> Result<Outputs> {
    let options = RetrofitOptions { run: settings_for(device), ..Default::default() };
    Ok(vec![values(embedding::retrofit(&vectors()?, &Lexicon::load("sample-lexicon")?, &options)?)])
}

fn pooled() -> Result<Features> {
    Features::pooled(&vectors()?, vec![Pooling::Max, Pooling::Min, Pooling::Mean], Default::default())
}

fn network(modules: &[AnyModule]) -> Result<Model> {
    after_embedding(modules.iter().cloned().map(Layer::new).collect::<Result<_>>()?)
}

/// A recurrent cell and an attention pooling, which use the operations that built-in layers do not.
fn own_layers() -> Result<Model> {
    let cell = Layer::recurrent(vec![7], &RecurrentOptions { direction: Direction::Both }, |x, states| {
        let parts =
            Symbol::concat(&[x.shift(1)?, states[0].dropout(0.2)?])?.linear(14, &Default::default())?.split(2)?;
        Ok(vec![parts[0].layer_norm()?.combine(Binary::Multiply, &parts[1].map(Unary::Sigmoid)?)?])
    })?;
    let pool = Layer::from_function(|x| x.combine(Binary::Multiply, &x.sum_columns()?.softmax()?)?.sum());
    after_embedding(vec![cell, pool])
}

fn after_embedding(mut layers: Vec<Layer>) -> Result<Model> {
    layers.insert(0, Layer::embed(&vectors()?, Default::default()));
    let precision = Precision::F32;
    Model::network(
        layers,
        NetworkOptions { epochs: 2, batch: 13, lr: Some(0.01), patience: 0, precision, ..Default::default() },
    )
}

/// Trains the model, and returns the centred probabilities of the test texts twice: from the classifier itself, and
/// from its saved file, loaded on the CPU.
fn train_and_predict(device: Device, model: &Model) -> Result<Outputs> {
    let dataset = sample(67)?;
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("model");
    let classifier = model.train(
        &dataset.training()?,
        &FitOptions { run: settings_for(device), calibrate: false, ..Default::default() },
    )?;
    let texts = [&dataset.test.texts()[..], &["", "unheard-of"]].concat();
    let centred_probabilities = |classifier: &Classifier| -> Result<_> {
        let uniform = (classifier.labels().len() as f32).recip();
        Ok(classifier.probabilities(&texts)?.iter().map(|probability| probability - uniform).collect())
    };
    classifier.save(&file)?;
    Ok(vec![centred_probabilities(&classifier)?, centred_probabilities(&Classifier::load_on(&file, Device::Cpu)?)?])
}
