//! How many labelled rows are enough? Plots a learning curve: accuracy against the size of the train split.

let opts = args(#{
    data: "sst-binary",                // A catalog name, a file or a folder
    sizes: [30, 100, 300, 1000, 3000], // The numbers of training rows; the whole split is always added
    vectors: (),                       // Pretrained word vectors; with them, AVE and a CNN are compared too
    runs: 5,                           // The number of samples of each size, at least 2
    out: "results",                    // The folder for low_resource.json and .html
});

// If the benchmark is not available, a bundled sample is used, and the output files get another name.
let sample = opts.data in paper::benchmarks() && paper::needs_samples([opts.data]);
let out    = opts.out + if sample { "/low_resource-sample" } else { "/low_resource" };
let files  = [".json", ".html"].map(|format| writable(out + format));
let data   = dataset(if sample { "sample-products" } else { opts.data });

let candidates = [models::bow(), models::nbsvm()];
if opts.vectors != () {
    let words = vectors(opts.vectors);
    candidates += [models::ave(words), models::cnn(words)];
}

// Each run draws other training rows. The dev and test splits are the same for all.
let results = learning_curve(candidates, data, opts.sizes + [data.train.len], #{ runs: max(opts.runs, 2) });
for file in files { results.save(file); }
print(results);

for model in results.models {
    print(`${"\n"}${model}`);
    for column in results.datasets {
        let accuracy = results.accuracy(model, column);
        let rows = if column == data.name { `${data.train.len} rows` } else { column };
        print(`${repeated(' ', 13 - rows.len)}${rows}  ${repeated('█', round(50 * accuracy))} ${percent(accuracy)}`);
    }
}
notice(`Saved ${out}.json and .html.`);

fn repeated(character, count) {
    let text = "";
    text.pad(count.to_int(), character);
    text
}
