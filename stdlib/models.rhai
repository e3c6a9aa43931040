// The standard models. They use only functions that any script can call, so you can copy one and edit it.
//
// Every public function here is also a name for `--models` on the command line. It must accept the option `balanced`.
// The command line reads what else it needs from its declaration:
// - A first parameter `vectors` gets `--vectors`, or else skip-gram vectors trained on `wikipedia`.
// - A first parameter `sswe_vectors` gets SSWE vectors trained on `sentiment140`.
// - An option `vectors` in the `Options:` paragraph gets `--vectors`, if that is given. The same holds for
//   `encoder` and `--encoder`.
// - A `Needs:` paragraph lists the catalog resources that it loads. `--models all` skips it if one is unavailable.

/// The paper's BOW: logistic regression on word counts (bag of words).
///
/// Options: `c: 1`, `balanced: false`, `tokenizer: #{}`.
fn bow(options) {
    let settings = linear_options(1, options);
    logreg(ngrams(#{ tokenizer: settings.tokenizer }), solver_options(settings)).named("BOW")
}
fn bow() { bow(#{}) }

/// The paper's AVE: logistic regression on the mean of the word vectors, with C tuned on the dev split.
///
/// Options: `c: [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 90]`, `balanced: false`, `tokenizer: #{}`.
fn ave(vectors, options) {
    let settings = linear_options(paper_c_values(), options);
    logreg(pooled(vectors, "mean", #{ tokenizer: settings.tokenizer }), solver_options(settings)).named("AVE")
}
fn ave(vectors) { ave(vectors, #{}) }

/// The paper's RETROFIT: AVE on vectors that are first retrofitted to a lexicon of paraphrases.
///
/// Needs: `ppdb-xl`.
///
/// Options: those of `models::ave`.
fn retrofit(vectors, options) {
    ave(retrofit(vectors, lexicon("ppdb-xl"), #{ iterations: 10 }), options).named("RETROFIT")
}
fn retrofit(vectors) { retrofit(vectors, #{}) }

/// The paper's JOINT: a linear SVM on the max, min and mean of `sswe` vectors, with C tuned on the dev split.
///
/// Options: `c: [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 90]`, `balanced: false`, `tokenizer: #{}`.
fn joint(sswe_vectors, options) {
    let settings = linear_options(paper_c_values(), options);
    let features = pooled(sswe_vectors, ["max", "min", "mean"], #{ tokenizer: settings.tokenizer });
    svm(features, solver_options(settings)).named("JOINT")
}
fn joint(sswe_vectors) { joint(sswe_vectors, #{}) }

/// The paper's LSTM: embeddings, dropout, an LSTM's last state, and a dense layer.
///
/// Options: `hidden: 128`, `dropout: 0.5`, `frozen: false`, and those of `network`.
fn lstm(vectors, options) {
    let settings = network_options(options);
    word_network(vectors, settings, [nn::lstm(settings.hidden), nn::pool("last"), nn::dense(50)]).named("LSTM")
}
fn lstm(vectors) { lstm(vectors, #{}) }

/// The paper's BiLSTM: the same as its LSTM, but bidirectional, using the last state of each direction.
///
/// Options: `hidden: 128`, `dropout: 0.5`, `frozen: false`, and those of `network`.
fn bilstm(vectors, options) {
    let settings = network_options(options);
    word_network(vectors, settings, [nn::bilstm(settings.hidden), nn::pool("last"), nn::dense(50)]).named("BiLSTM")
}
fn bilstm(vectors) { bilstm(vectors, #{}) }

/// The paper's CNN: embeddings, dropout, convolutions of widths 2, 3 and 4 with `hidden` filters each, max pooling,
/// dropout, and a dense layer.
///
/// Options: `hidden: 128`, `dropout: 0.5`, `frozen: false`, and those of `network`.
fn cnn(vectors, options) {
    let settings = network_options(options);
    let layers = [nn::conv([2, 3, 4], settings.hidden), nn::pool("max"), nn::dropout(settings.dropout), nn::dense(50)];
    word_network(vectors, settings, layers).named("CNN")
}
fn cnn(vectors) { cnn(vectors, #{}) }

/// Logistic regression on the TF-IDF of word unigrams, word bigrams and character 2- to 5-grams, with C tuned
/// on the dev split.
///
/// Options: `c: [0.3, 1, 3, 10]`, `balanced: false`, `tokenizer: #{}`.
fn tfidf(options) {
    let settings = linear_options([0.3, 1, 3, 10], options);
    logreg(tfidf_features(settings.tokenizer), solver_options(settings)).named("TF-IDF")
}
fn tfidf() { tfidf(#{}) }

/// NBSVM (Wang and Manning 2012): a linear SVM on word unigrams and bigrams with naive Bayes weights, with C tuned
/// on the dev split.
///
/// Options: `c: [0.003, 0.01, 0.03, 0.1, 0.3]`, `balanced: false`, `tokenizer: #{}`.
fn nbsvm(options) {
    let settings = linear_options([0.003, 0.01, 0.03, 0.1, 0.3], options);
    let features = ngrams(#{ words: [1, 2], weight: "nb", tokenizer: settings.tokenizer });
    svm(features, solver_options(settings)).named("NBSVM")
}
fn nbsvm() { nbsvm(#{}) }

/// The fastest model on very large data: logistic regression on hashed words and word pairs, with nothing to tune.
///
/// Options: those of `hashed_logreg`.
fn fast(options) { hashed_logreg(options).named("FAST") }
fn fast() { fast(#{}) }

/// The most accurate model that trains in minutes on a laptop. It is an ensemble of the pretrained E5 encoder, fine-tuned,
/// and of logistic regression on that encoder's own output plus TF-IDF. It downloads intfloat/e5-small-v2 (133 MB), which is
/// for English.
///
/// With fewer than 2,000 training rows whose labels are sentiment, it is `models::ready()` trained on those rows too,
/// unless `bundled` is false.
///
/// `vectors` adds the mean of these word vectors as features. `encoder` names another encoder. By default, layers 6, 8,
/// 10 and 12 of E5 are used, or the last layer of another encoder. `epochs` is the length of fine-tuning: by default 1 for
/// E5, and 0 for another encoder. With 0, the model is only the logistic regression, which is five times as fast.
///
/// Options: `vectors: ()`, `encoder: ()`, `layers: ()`, `epochs: ()`, `bundled: true`, `c: [0.1, 0.3, 1]`,
/// `balanced: false`, `tokenizer: #{}`.
fn auto(options) {
    let defaults = #{ vectors: (), encoder: (), layers: (), epochs: (), bundled: true } + linear_options([0.1, 0.3, 1], #{});
    let settings = options(defaults, options);
    let layers = settings.layers ?? if settings.encoder == () { [6, 8, 10, 12] };
    let name = settings.encoder ?? "intfloat/e5-small-v2";
    let features = encoder(name, #{ layers: layers, length: 3 });
    features += tfidf_features(settings.tokenizer);
    if settings.vectors != () { features += pooled(settings.vectors, "mean", #{ tokenizer: settings.tokenizer }); }
    let model = logreg(features, solver_options(settings));
    let epochs = settings.epochs ?? if settings.encoder == () { 1 } else { 0 };
    if epochs != 0 {
        let lr = if settings.encoder == () { 0.0002 };
        let tuned = finetuned(#{ encoder: name, epochs: epochs, lr: lr, layer_decay: 0.9, balanced: settings.balanced });
        model = ensemble([tuned, model]);
    }
    if settings.bundled { model = few_shot(model, #{ encoder: settings.encoder, balanced: settings.balanced }); }
    model.named("AUTO")
}
fn auto() { auto(#{}) }

/// A sentiment model that needs no labels. It predicts negative, neutral or positive, or those of them that the dataset
/// has. It downloads intfloat/e5-base-v2 (438 MB), and multilingual-e5-base (1.1 GB) if a text is not English.
///
/// Options: `encoder: ()`, `balanced: false`.
fn ready(options) { zero_shot(options(#{ encoder: (), balanced: false }, options)).named("READY") }
fn ready() { ready(#{}) }

/// A small pretrained encoder, fine-tuned. It downloads sentence-transformers/all-MiniLM-L6-v2 (91 MB).
///
/// Options: `encoder: "sentence-transformers/all-MiniLM-L6-v2"`, `epochs: ()`, `lr: ()`, `balanced: false`.
fn finetune(options) {
    let defaults = #{ encoder: "sentence-transformers/all-MiniLM-L6-v2", epochs: (), lr: (), balanced: false };
    finetuned(options(defaults, options)).named("FINETUNE")
}
fn finetune() { finetune(#{}) }

/// The most accurate model: an ensemble of FacebookAI/roberta-base (499 MB), fine-tuned, and of logistic regression on
/// TF-IDF and the output of intfloat/e5-base-v2 (438 MB). Both are for English. With another `encoder`, both members use
/// that one. It says how long it will take, which on two cores is about 90 seconds for each thousand short training texts.
///
/// Options: `encoder: ()`, `epochs: 3`, `lr: 0.00004`, `balanced: false`.
fn best(options) {
    let settings = options(#{ encoder: (), epochs: 3, lr: 0.00004, balanced: false }, options);
    let frozen = if settings.encoder == () { #{ encoder: "intfloat/e5-base-v2", layers: [6, 8, 10, 12] } }
        else { #{ encoder: settings.encoder } };
    let tuned = finetuned(settings + #{ encoder: settings.encoder ?? "FacebookAI/roberta-base", layer_decay: 0.9 });
    ensemble([tuned, auto(frozen + #{ balanced: settings.balanced })]).named("BEST")
}
fn best() { best(#{}) }

// An option whose value is () is not passed on, so `finetune` uses its own default.
private fn finetuned(settings) {
    finetune(settings.encoder, settings.filter(|key, value| key != "encoder" && value != ()))
}

private fn tfidf_features(tokenizer) {
    ngrams(#{ words: [1, 2], weight: "tfidf", tokenizer: tokenizer })
        + ngrams(#{ chars: [2, 5], weight: "tfidf", min_count: 2, tokenizer: tokenizer })
}

private fn paper_c_values() { [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 90] }

private fn linear_options(c, given) { options(#{ c: c, balanced: false, tokenizer: #{} }, given) }

private fn solver_options(settings) { #{ c: settings.c, balanced: settings.balanced } }

// A training option whose value is () is not passed on, so `network` uses its own default.
private fn network_options(given) {
    let training = #{
        epochs: (), batch: (), optimizer: (), lr: (), schedule: (), warmup: (), weight_decay: (), clip: (),
        label_smoothing: (), patience: (), balanced: (), precision: (), tokenizer: (),
        loss: (), class_weights: (), soft_labels: (), auxiliary: (),
    };
    options(#{ hidden: 128, dropout: 0.5, frozen: false } + training, given)
}

// A network that starts with an embedding layer and dropout, followed by `layers`.
private fn word_network(vectors, settings, layers) {
    let training = #{};
    for key in settings.keys() {
        if settings[key] != () && key !in ["hidden", "dropout", "frozen"] { training[key] = settings[key]; }
    }
    network([nn::embed(vectors, #{ frozen: settings.frozen }), nn::dropout(settings.dropout)] + layers, training)
}
