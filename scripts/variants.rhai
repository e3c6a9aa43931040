//! Any variant of a network is an edit: the paper's BiLSTM beside four other architectures, in a few lines each.

let opts = args(#{
    datasets: ["opener"], // Catalog names, files or folders
    vectors: (),          // Pretrained word vectors [default: random embeddings of dimension 50]
    hidden: 32,           // The number of recurrent units in each direction, and of convolution filters
    runs: 2,              // The number of seeds for each network
    out: "results",       // The folder for variants.json and .html
});

// If the benchmarks are not available, a bundled sample is used, and the output files get another name.
let sample   = opts.datasets.all(|name| name in paper::benchmarks()) && paper::needs_samples(opts.datasets);
let out      = opts.out + if sample { "/variants-sample" } else { "/variants" };
let files    = [".json", ".html"].map(|format| writable(out + format));
let datasets = (if sample { ["sample-products"] } else { opts.datasets }).map(|name| dataset(name));

let words    = if opts.vectors == () { 50 } else { vectors(opts.vectors) };
let units    = opts.hidden;
let training = #{ lr: if opts.vectors == () { 0.01 } else { 0.001 } }; // Random embeddings need a higher learning rate.

// Puts `layers` between the embedding layer and the dense layer that most variants share.
let variant = |layers| network([nn::embed(words), nn::dropout(0.5)] + layers + [nn::dense(50)], training);

// Kim (2014): one channel of word vectors stays as it is, and the other is trained.
let channels = nn::parallel([[nn::embed(words, #{ frozen: true })], [nn::embed(words)]]);
let kim = network([channels, nn::conv([3, 4, 5], units), nn::pool("max"), nn::dropout(0.5)], training);

// Lai et al. (2015): each word is read together with its left and right context.
let with_context = nn::parallel([[nn::bigru(units)], []]);

// Zhou et al. (2016): a minimal gated unit has one gate where a GRU has two.
let gated_cell = nn::recurrent(units, |x, h| {
    let gate = concat([x, h]).linear(units).sigmoid();
    (1 - gate) * h + gate * concat([x, gate * h]).linear(units).tanh()
});

let candidates = [
    models::bow(),
    variant.call([nn::bilstm(units), nn::pool("last")]).named("BiLSTM"),
    kim.named("two-channel CNN"),
    variant.call([nn::bigru(units), nn::pool("attention")]).named("BiGRU, attention"),
    variant.call([with_context, nn::dense(2 * units, "tanh"), nn::pool("max")]).named("recurrent CNN"),
    variant.call([gated_cell, nn::pool(["last", "max"])]).named("gated cell"),

    // A search gives one row of results. The width is selected on the dev split, and then trained with every seed.
    search::grid(#{ width: [1, 3] }, |p| variant.call([nn::conv([p.width], units), nn::pool("max")])).named("convolution"),
];

let results = compare(candidates, datasets, #{ runs: opts.runs });
for file in files { results.save(file); }
print(results);
notice(`Saved ${out}.json and .html.`);
