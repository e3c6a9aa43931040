//! What a model learns from is an edit too: another loss, a second task, other vectors, and layers on an encoder.

let opts = args(#{
    datasets: ["sst-fine"],                            // Catalog names, files or folders
    tweets: "sentiment140",                            // Labelled tweets, for the auxiliary task and for SSWE
    vectors: (),                                       // Pretrained word vectors [default: skip-gram on wikipedia]
    antonyms: (),                                      // A lexicon of antonyms [default: the pairs in this script]
    encoder: "sentence-transformers/all-MiniLM-L6-v2", // The frozen encoder
    runs: 2,                                           // The number of seeds for each network
    out: "results",                                    // The folder for objectives.json and .html
});

// If the benchmarks are not available, bundled samples replace all data, and the output files get another name.
let sample   = opts.datasets.all(|name| name in paper::benchmarks()) && paper::needs_samples(opts.datasets);
let out      = opts.out + if sample { "/objectives-sample" } else { "/objectives" };
let files    = [".json", ".html"].map(|format| writable(out + format));
let datasets = (if sample { ["sample-books"] } else { opts.datasets }).map(|name| dataset(name));
let tweets   = dataset(if sample { "sample-products" } else { opts.tweets });
let synonyms = lexicon(if sample { "sample-lexicon" } else { "ppdb-xl" });
let words    = if opts.vectors != () { vectors(opts.vectors) }
    else if sample { skipgram(corpus(paper::sample_texts()), #{ dim: 50, min_count: 1, sample: 0.01, epochs: 50 }) }
    else { skipgram(corpus("wikipedia")) };

// The paper's BiLSTM, with another loss and with a second task.
let layers = [nn::embed(words), nn::dropout(0.5), nn::bilstm(64), nn::pool("last"), nn::dense(50)];
let candidates = [
    network(layers).named("BiLSTM"),
    network(layers, #{ loss: loss::ordinal() }).named("BiLSTM, ordinal loss"),
    network(layers, #{ auxiliary: [#{ data: tweets, weight: 0.3 }] }).named("BiLSTM, with tweets"),
];

// SSWE with a smooth network, and logistic losses in place of the paper's hinges.
let smooth = sswe(tweets, #{
    dim: 50,
    network: |window| window.linear(20).tanh().linear(2),
    loss: |real, corrupted, polarity| {
        let margins = (real - corrupted).split(2);
        softplus(-margins[0]) + softplus(-polarity * margins[1])
    },
});
candidates += [models::joint(sswe(tweets, #{ dim: 50 })), models::joint(smooth).named("JOINT, smooth SSWE")];

// Counter-fitting (Mrkšić et al. 2016) also moves antonyms apart.
let antonyms = lexicon(opts.antonyms ?? #{
    good: ["bad", "poor"], great: ["awful", "terrible"], best: ["worst"], better: ["worse"], love: ["hate"], like: ["dislike"],
    happy: ["sad"], beautiful: ["ugly"], interesting: ["boring", "dull"], strong: ["weak"], success: ["failure"], smart: ["stupid"],
});
candidates += [
    models::ave(retrofit(words, synonyms)).named("RETROFIT"),
    models::ave(retrofit(words, synonyms, #{ antonyms: antonyms })).named("RETROFIT, with antonyms"),
];

// A BiLSTM reads the encoder's vector of each token. The samples are used without a network, so they get no encoder.
if !sample {
    let frozen = nn::encoder(opts.encoder, #{ frozen: true });
    candidates += network([frozen, nn::dropout(0.2), nn::bilstm(64), nn::pool("max")], #{ epochs: 4 }).named("BiLSTM on the encoder");
}

let results = compare(candidates, datasets, #{ runs: opts.runs });
for file in files { results.save(file); }
print(results);
notice(`Saved ${out}.json and .html.`);
