// The functions that scripts/paper.rhai uses, other than the models: Barnes, Klinger and Schulte im Walde (2017).

/// The names of the paper's six benchmarks.
fn benchmarks() { ["sst-fine", "sst-binary", "opener", "sentube-a", "sentube-t", "semeval"] }

/// The names of the bundled samples, which are model-written and model-labelled.
fn samples() { ["sample-products", "sample-transit", "sample-books"] }

/// Whether the samples must be used, because none of the named datasets is available. If so, it says how to get them.
fn needs_samples(names) {
    if names.all(|name| name in samples()) { return true; }
    if names.some(|name| available(name)) { return false; }
    notice("The benchmarks are not on this machine, and cannot be downloaded now.\n"
        + "To get them, run this again with a network, or put their files under --data-dir: see `sentsh data list`.\n"
        + "Meanwhile, the models run on small model-written samples. Those scores say nothing about the paper.");
    true
}

/// The train splits of all samples as one dataset, to train vectors on.
fn sample_texts() {
    let names = samples();
    let joined = dataset(names.shift());
    for name in names { joined += dataset(name); }
    joined.named("samples")
}

/// The authors' random search: ten combinations of hidden size, dropout and epochs. `make(options)` builds the network.
fn search(make) {
    let space = #{ hidden: [], dropout: [0.1, 0.2, 0.3, 0.4, 0.5], epochs: [] };
    for hidden in range(50, 276, 25) { space.hidden.push(hidden); }
    for epochs in 3..=24 { space.epochs.push(epochs); }
    search::random(space, 10, make)
}

/// Marks models as the paper's rows of the same names, and adds `suffix` to their names.
fn rows(models, suffix) {
    models.map(|model| model.reproducing(model.name).named(model.name + suffix))
}

/// Tests the paper's five claims on `results`, and returns a line for each: it holds, it does not hold, or it is too close
/// to tell. Each verdict comes from `contrast` at the 5% level. A model's scores at several dimensions are
/// averaged. The claims are not tested on the samples.
fn claims(results, datasets) {
    if datasets.some(|data| data.name in samples()) {
        return "\nThe paper's claims are not tested on the samples, which are too small and are not its data.";
    }
    let lstms = ["LSTM", "BiLSTM"];
    let fine_grained = datasets.map(|data| data.labels.len > 3);
    let tweets = if available("semeval") { dataset("semeval") };
    let like_tweets = datasets.map(|data| tweets != () && emoticon_chi2(data, tweets).p > 0.05);
    let sentube = datasets.filter(|data| data.name.starts_with("sentube"));
    let retrofit_gain = results.contrast(lead(results, ["RETROFIT"], ["AVE"], datasets, 1.0));

    "\nThe paper's claims, tested at the 5% level (differences in points of accuracy, with 95% intervals):"
        + is_best(results, "BiLSTM is best overall", "BiLSTM", datasets)
        + leads_more(results, "The LSTMs lead by most on fine-grained labels", lstms, datasets, fine_grained,
            #{ kind: "with four or five labels", must_lead: true })
        + leads_more(results, "JOINT gains on data that is lexically like tweets", ["JOINT"], datasets, like_tweets,
            #{ kind: "with emoticons like semeval's", must_lead: false })
        + line("Retrofitting improves AVE", verdict([retrofit_gain]), `${points(retrofit_gain)} on average`)
        + is_best(results, "JOINT is the best of the seven on SenTube", "JOINT", sentube)
}

// The paper's models, apart from `models`.
private fn others(models) {
    ["BOW", "AVE", "RETROFIT", "JOINT", "LSTM", "BiLSTM", "CNN"].filter(|name| name !in models)
}

// The terms for `contrast` whose sum is `weight` times the mean accuracy of `models` on `datasets`. A model that has a row
// for each of several dimensions counts once.
private fn mean_terms(results, models, datasets, weight) {
    let terms = [];
    for model in models {
        let rows = results.models.filter(|name| name == model || name.starts_with(model + " "));
        for row in rows {
            for data in datasets { terms.push([row, data, weight / rows.len / models.len / datasets.len]); }
        }
    }
    terms
}

// The terms for `contrast` whose sum is `weight` times the difference in mean accuracy between `models` and `baselines`.
private fn lead(results, models, baselines, datasets, weight) {
    mean_terms(results, models, datasets, weight) + mean_terms(results, baselines, datasets, -weight)
}

// The verdict on the claim that all these contrasts are above 0. A single negative one refutes it, so those tests have
// Bonferroni's correction.
private fn verdict(contrasts) {
    let corrected_level = 0.05 / contrasts.len;
    if contrasts.all(|contrast| contrast.estimate > 0 && contrast.p <= 0.05) { return "holds"; }
    if contrasts.some(|contrast| contrast.estimate < 0 && contrast.p <= corrected_level) { return "does not hold"; }
    "too close to tell"
}

private fn is_best(results, claim, model, datasets) {
    if datasets.is_empty() { return line(claim, "not tested", "those datasets were not run"); }
    let names = others([model]);
    let leads = names.map(|other| results.contrast(lead(results, [model], [other], datasets, 1.0)));
    let strongest = 0;
    for (contrast, index) in leads {
        if contrast.estimate < leads[strongest].estimate { strongest = index; }
    }
    line(claim, verdict(leads), `${points(leads[strongest])} against ${names[strongest]}, the best other model. `
        + `The verdict allows for ${names.len} comparisons`)
}

// Whether `models` lead the other models by more on the `chosen` datasets than on the rest. With `must_lead`, they must
// also be ahead there.
private fn leads_more(results, claim, models, datasets, chosen, options) {
    let inside = datasets.filter(|data, index| chosen[index]);
    let outside = datasets.filter(|data, index| !chosen[index]);
    if inside.is_empty() || outside.is_empty() {
        return line(claim, "not tested", `it needs datasets ${options.kind}, and others`);
    }
    let terms = lead(results, models, others(models), inside, 1.0);
    let lead_inside = results.contrast(terms);
    let gain = results.contrast(terms + lead(results, models, others(models), outside, -1.0));
    line(claim, verdict(if options.must_lead { [lead_inside, gain] } else { [gain] }),
        `${points(lead_inside)} against the other models on datasets ${options.kind}, and ${points(gain)} more than on the rest`)
}

private fn points(contrast) {
    `${signed(contrast.estimate)} (${signed(contrast.interval[0])} to ${signed(contrast.interval[1])})`
}

private fn signed(fraction) { (if fraction >= 0 { "+" } else { "" }) + percent(fraction) }

private fn line(claim, verdict, evidence) {
    verdict.pad(17, " ");
    `${"\n"}  ${verdict}  ${claim}: ${evidence}.`
}
