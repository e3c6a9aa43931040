//! Compares the paper's best models with pretrained encoders on accuracy, significance, training time and prediction speed.

let opts = args(#{
    datasets: paper::benchmarks(),                     // The datasets to train and test on
    vectors: (),                                       // Pretrained word vectors [default: skip-gram on wikipedia]
    encoder: "sentence-transformers/all-MiniLM-L6-v2", // The encoder, which is used both frozen and fine-tuned
    runs: 1,                                           // The number of seeds for each network and for fine-tuning
    out: "results",                                    // The folder for beyond.json and .html
});
let files    = [".json", ".html"].map(|format| writable(`${opts.out}/beyond${format}`));
let datasets = opts.datasets.map(|name| dataset(name));
let words    = if opts.vectors == () { skipgram(corpus("wikipedia")) } else { vectors(opts.vectors) };

let paper_models = paper::rows([models::bow(), models::ave(words), models::lstm(words), models::bilstm(words)], "");
let encoder_models = [
    logreg(encoder(opts.encoder), #{ c: [0.1, 0.3, 1, 3] }).named("Frozen"),
    finetune(opts.encoder).named("Fine-tuned"),
    models::auto(#{ vectors: words }),
];
let results = compare(paper_models + encoder_models, datasets, #{ runs: opts.runs });
for file in files { results.save(file); }
print(results);

print("\nMean training time and prediction speed, and the datasets where a model is significantly better than BiLSTM:");
let rows = results.rows;
for name in results.models {
    let runs = rows.filter(|run| run.model == name);
    if runs.is_empty() { continue; }
    let training = runs.map(|run| run.seconds).mean();
    let texts    = runs.map(|run| run.predictions.len).sum();
    let speed    = texts / runs.map(|run| run.predict_seconds).sum();
    let wins     = results.wins[results.models.index_of(name)][results.models.index_of("BiLSTM")];
    print(column(name, 12) + column(`${round(training, 1)} s`, 10) + column(`${speed.to_int()} texts/s`, 18)
        + `${wins} of ${datasets.len}`);
}
notice(`Saved ${opts.out}/beyond.json and .html.`);

fn column(text, width) {
    text.pad(width, " ");
    "  " + text
}
