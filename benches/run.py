"""Times sentsh and its peers (PyTorch, scikit-learn, gensim and others), and prints a Markdown table.

Run it with a Python that has benches/requirements.txt, and with SENTSH_DATA set to the folder that
benches/README.md describes. sentsh runs with no cache. Nothing else should be running.
"""

import argparse
import itertools
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean

import inputs
from benchmarks import DATA, NAMES
from harness import Bench, Measurement, Row

ROOT = Path(__file__).resolve().parent.parent
KINDS = {"lstm": "LSTM", "bilstm": "BiLSTM", "cnn": "CNN"}
# The networks that are written in Rhai. The cell is the minimal gated unit of peers/neural.py.
OWN_LAYERS = {"gru": "`nn::gru`", "cell": "A script's own cell"}
CELL = """nn::recurrent(UNITS, |x, h| {
    let gate = concat([x, h]).linear(UNITS).sigmoid();
    h + gate * (concat([x, gate * h]).linear(UNITS).tanh() - h)
})"""
# The paper's SSWE, as a script would write it.
SSWE_CLOSURES = """
    network: |window| window.linear(20).clamp(-1, 1).linear(2, #{ bias: false }),
    loss: |real, corrupted, polarity| {
        let margins = (real - corrupted).split(2);
        0.5 * relu(1 - margins[0]) + 0.5 * relu(1 - polarity * margins[1])
    }"""
# Each encoder that is fine-tuned, with its dataset and its learning rate.
FINE_TUNED = [
    ("sentence-transformers/all-MiniLM-L6-v2", "opener", 1e-4),
    ("sentence-transformers/all-MiniLM-L6-v2", "semeval", 1e-4),
    ("FacebookAI/roberta-base", "opener", 2.5e-5),
]
EPOCHS = 3
LINEAR_AIMS = {"bow": 5, "tfidf": 5, "ave": 3, "joint": 10}
HAS_BF16 = Path("/proc/cpuinfo").exists() and "avx512_bf16" in Path("/proc/cpuinfo").read_text()
# Each encoder, with the prefix that its texts get.
ENCODERS = {"sentence-transformers/all-MiniLM-L6-v2": "", "intfloat/e5-small-v2": "query: ", "intfloat/e5-base-v2": "query: "}
# A Rhai expression: the seconds of the fastest epoch of the classifier `it`.
FASTEST_EPOCH = "it.history.reduce(|fastest, epoch| min(fastest, epoch.seconds), 1e9)"


def network(kind: str, dim: int, hidden: int, options: str = "") -> str:
    """The Rhai expression for the same network as in peers/neural.py."""
    body = f'nn::conv([2, 3, 4], {hidden}), nn::pool("max")' if kind == "cnn" else f'nn::{kind}({hidden}), nn::pool("last")'
    if kind == "cell":
        body = CELL.replace("UNITS", str(hidden)) + ', nn::pool("last")'
    layers = f"[nn::embed({dim}), nn::dropout(0.3), {body}, nn::dropout(0.3)]"
    return f"network({layers}, #{{ epochs: {EPOCHS}, patience: 0, {options} }})"


def networks(bench: Bench) -> Iterator[Row]:
    file = inputs.unlabelled(bench.folder, 100_000)
    cases = [("sst-fine", 50, 64), ("sst-fine", 300, 128), ("opener", 200, 100), (str(inputs.reviews(bench.folder)), 100, 80)]
    own_layers = itertools.product(cases[:2], OWN_LAYERS.items())
    for (data, dim, hidden), (kind, name) in [*itertools.product(cases, KINDS.items()), *own_layers]:
        setup = f'let data = dataset("{data}");'
        fit = f"{network(kind, dim, hidden)}.fit(data)"
        quality = '{ it.save("network.model"); 100 * it.history[-1].dev_accuracy }'
        ours = bench.script(setup, fit, quality, FASTEST_EPOCH)
        options = (kind, "--dataset", data, "--dim", dim, "--hidden", hidden, "--epochs", EPOCHS)
        predicting = ("--predict", file) if dim == 300 and kind in KINDS else ()
        runs = [bench.peer("neural.py", *options, *predicting), bench.peer("neural.py", *options, "--optimizer", "fused")]
        if HAS_BF16:
            runs.append(bench.peer("neural.py", *options, "--bf16"))
        peer, megabytes = min(runs, key=lambda run: run[0]["seconds"])
        work = f"{name} epoch, {Path(data).name}, {dim} → {hidden}"
        aim = {"gru": 1.5, "cell": 2}.get(kind, 4 if dim == 300 and kind != "cnn" else 3)
        yield Row(work, "PyTorch", ours, Measurement(peer["seconds"], 100 * peer["dev_accuracy"], megabytes), aim)
        if predicting:
            ours = bench.script(f"{setup} let trained = {fit};", "trained.predict(data.train)")
            seconds = min(run[0]["predict_train_seconds"] for run in runs)
            yield Row(f"{name} predicting 8,544 sentences", "PyTorch", ours, Measurement(seconds, None, megabytes), aim=3)
            ours = bench.command("predict", "network.model", file, "--out", "labelled.txt")
            peer, megabytes = runs[0]
            theirs = Measurement(peer["predict_file_seconds"], None, megabytes)
            yield Row(f"`sentsh predict`, {name}, 100,000 tweets", "PyTorch", ours, theirs, aim=3)


def objectives(bench: Bench) -> Iterator[Row]:
    def time_epoch(recipe: str) -> Measurement:
        fit = f'{recipe}.fit(dataset("sst-fine"))'
        return bench.script("", fit, "100 * it.history[-1].dev_accuracy", FASTEST_EPOCH)

    for kind, dim, hidden in [("cnn", 50, 64), ("bilstm", 50, 64), ("bilstm", 300, 128)]:
        shape = f"{KINDS[kind]} {dim} → {hidden}"
        own, built_in = (time_epoch(network(kind, dim, hidden, options)) for options in ("loss: loss::focal()", ""))
        yield Row(f"A script's focal loss, {shape}", "the built-in loss", own, built_in, aim=0.91)
        ours = time_epoch(network(kind, dim, hidden, 'auxiliary: [#{ data: dataset("semeval"), weight: 0.3 }]'))
        options = (kind, "--auxiliary", "semeval", "--dim", dim, "--hidden", hidden, "--epochs", EPOCHS)
        modes = [(), ("--optimizer", "fused"), *([("--bf16",)] if HAS_BF16 else [])]
        peer, megabytes = min((bench.peer("neural.py", *options, *mode) for mode in modes), key=lambda run: run[0]["seconds"])
        yield Row(f"Two tasks, {shape}", "PyTorch", ours, Measurement(peer["seconds"], 100 * peer["dev_accuracy"], megabytes), aim=2)


def skipgram(bench: Bench) -> Iterator[Row]:
    corpus = inputs.corpus(bench.folder)
    pairs = DATA / "similarity" / "wordsim353.tsv"
    for dim in [50, 100, 300, 600]:
        ours = bench.script("", f'skipgram(corpus("{corpus}"), #{{ dim: {dim}, epochs: 2 }})', f'it.spearman("{pairs}")')
        peer, megabytes = bench.peer("skipgram.py", "gensim", corpus, "--dim", dim, "--epochs", 2)
        theirs = Measurement(peer["seconds"], peer["wordsim353.tsv"], megabytes)
        yield Row(f"Skip-gram {dim}, 2 × 8M tokens", "gensim", ours, theirs, aim=4)


def on_benchmarks(bench: Bench, model: str, setup: str = "") -> Measurement:
    """Times `model` on the six benchmark datasets. The quality is its mean accuracy."""
    setup += f" let data = {json.dumps(NAMES)}.map(|name| dataset(name));"
    accuracy = "100 * it.rows.reduce(|sum, run| sum + run.accuracy, 0.0) / data.len"
    return bench.script(setup, f"compare([{model}], data)", accuracy)


def sswe(bench: Bench) -> Iterator[Row]:
    def joint(name: str) -> float | None:
        return on_benchmarks(bench, f'models::joint(vectors("{name}"))').quality

    peer, megabytes = bench.peer("joint.py", "--epochs", 2, "--save", "peer.bin")
    theirs = Measurement(peer["seconds"], joint("peer.bin"), megabytes)
    for work, options, aim in [("SSWE 50 epoch", "", 5), ("A script's SSWE 50 epoch", SSWE_CLOSURES, 3)]:
        # Our time includes tokenising, and the peer's does not.
        train = f"sswe(tweets, #{{ dim: 50, epochs: 2, {options} }})"
        ours = bench.script('let tweets = dataset("sentiment140");', train, 'it.save("ours.bin")', "elapsed / 2")
        ours.quality = joint("ours.bin")
        yield Row(work, "PyTorch", ours, theirs, aim)


def linear(bench: Bench) -> Iterator[Row]:
    english = bench.vector_file("english.bin", 'vectors("english-300")')
    tweets = bench.vector_file("tweets.bin", 'sswe(dataset("sentiment140"), #{ dim: 50, epochs: 2 })')
    for work, model, file in [("BOW", "bow", None), ("TF-IDF", "tfidf", None), ("AVE 300", "ave", english), ("JOINT 50", "joint", tweets)]:
        setup = f'let words = vectors("{file}");' if file else ""
        ours = on_benchmarks(bench, f"models::{model}({'words' if file else ''})", setup)
        peer, megabytes = bench.peer("linear.py", model, *(["--vectors", file] if file else []))
        theirs = Measurement(peer["seconds"], mean(peer["accuracy"].values()), megabytes)
        yield Row(f"{work}, six datasets", "scikit-learn", ours, theirs, LINEAR_AIMS[model])


def subcommands(bench: Bench) -> Iterator[Row]:
    """Both times include reading the files. Ours also includes start-up and writing the results."""
    english = bench.vector_file("english.bin", 'vectors("english-300")')
    reviews = inputs.reviews(bench.folder)
    tweets = inputs.tweets(bench.folder)
    for data, (model, name) in itertools.product([reviews, tweets], {"bow": "BOW", "tfidf": "TF-IDF", "ave": "AVE 300"}.items()):
        options = ("--vectors", english) if model == "ave" else ()
        ours = bench.command("compare", data, "--models", model, *options, "--out", "results.json")
        ours.quality = 100 * json.loads((bench.folder / "results.json").read_text())["runs"][0]["accuracy"]
        peer, megabytes = bench.peer("linear.py", model, *options, "--datasets", data)
        theirs = Measurement(peer["read_seconds"] + peer["seconds"], peer["accuracy"][str(data)], megabytes)
        yield Row(f"`sentsh compare`, {name}, {data.name}", "scikit-learn", ours, theirs, LINEAR_AIMS[model])
    file = inputs.unlabelled(bench.folder, 1_000_000)
    bench.sentsh("train", "semeval", "--model", "bow", "--out", "bow.model")
    ours = bench.command("predict", "bow.model", file, "--out", "labelled.txt")
    peer, megabytes = bench.peer("pipeline.py", "semeval", file)
    yield Row("`sentsh predict`, BOW, a million tweets", "scikit-learn", ours, Measurement(peer["seconds"], None, megabytes), aim=5)


def threads(bench: Bench) -> Iterator[Row]:
    grid = ("compare", "opener", "sentube-a", "sentube-t", "--models", "tfidf,ave,lstm,cnn", "--vectors", "glove-50", "--runs", 2)
    two = bench.command(*grid, "--threads", 2)
    one = bench.command(*grid, "--threads", 1)
    yield Row("A grid of 18 runs on two threads", "one thread", two, one, aim=1.7)


def vectors(bench: Bench) -> Iterator[Row]:
    for work, name, aim in [("text", "english.txt", 30), ("binary", "english.bin", 5)]:
        file = bench.vector_file(name, 'vectors("english-300")')
        peer, megabytes = bench.peer("vectors.py", file)
        ours = bench.script("", f'vectors("{file}")')
        yield Row(f"Loading 76k × 300 vectors, {work}", "gensim", ours, Measurement(peer["load_seconds"], None, megabytes), aim)
    file = bench.vector_file("glove.bin", 'vectors("glove-50")')
    pairs = DATA / "similarity" / "simlex999.txt"
    setup = f'let words = vectors("{file}"); let ppdb = lexicon("ppdb-xl");'
    ours = bench.script(setup, "retrofit(words, ppdb)", f'it.spearman("{pairs}")')
    peer, megabytes = bench.peer("vectors.py", file)
    yield Row("Retrofitting `glove-50`", "SciPy", ours, Measurement(peer["retrofit_seconds"], peer["simlex999"], megabytes), aim=5)


def encoder(bench: Bench) -> Iterator[Row]:
    """Both times cover tokenising and encoding, but not loading or quantising the model."""
    files = inputs.short_and_long_texts(bench.folder)
    for model, prefix in ENCODERS.items():
        peer, megabytes = bench.peer("encoder.py", *files, "--model", model, "--prefix", prefix)
        for file in files:
            setup = f'let trained = logreg(encoder("{model}")).fit(dataset("sample-products").sample(20));'
            ours = bench.script(f'{setup} let texts = read_lines("{file}");', "trained.predict(texts)")
            work = f"Encoding {file.stem} texts, {model.split('/')[1]}"
            theirs = Measurement(peer[f"{file.stem}seconds"], None, megabytes)
            yield Row(work, peer[f"{file.stem}runtime"], ours, theirs, aim=1.4 if "base" in model else 2)


def finetune(bench: Bench) -> Iterator[Row]:
    """Both times cover one epoch, without loading the model, tokenising or scoring."""
    for model, data, rate in FINE_TUNED:
        fit = f'finetune("{model}", #{{ epochs: 1, lr: {rate:f} }}).fit(data, #{{ calibrate: false }})'
        ours = bench.script(f'let data = dataset("{data}");', fit, "100 * it.dev_accuracy", FASTEST_EPOCH)
        peer, megabytes = bench.peer("finetune.py", "--model", model, "--dataset", data, "--lr", rate)
        theirs = Measurement(peer["seconds"], 100 * peer["dev_accuracy"], megabytes)
        yield Row(f"Fine-tuning {model.split('/')[1]}, {data}", peer["runtime"], ours, theirs, aim=1.7 if "base" in model else 2)


def fast(bench: Bench) -> Iterator[Row]:
    """Both times run from the files to a test score, and are the shortest of three."""
    folder = inputs.fasttext_tweets(bench.folder)
    peer, megabytes = bench.peer("supervised.py", folder)
    theirs = Measurement(peer["seconds"], peer["accuracy"], megabytes)
    timed = f'{{ let data = dataset("{folder}"); models::fast().fit(data).score(data.test) }}'
    in_script = min((bench.script("", timed, "100 * it.accuracy") for _ in range(3)), key=lambda run: run.seconds)
    yield Row("`models::fast()` in a script, tweets", "fastText", in_script, theirs, aim=2)
    for command in [("train", folder, "--model", "fast", "--out", "fast.model"), ("compare", folder, "--models", "fast")]:
        ours = min((bench.command(*command) for _ in range(3)), key=lambda run: run.seconds)
        ours.quality = in_script.quality
        yield Row(f"`sentsh {command[0]}`, `fast`, tweets", "fastText", ours, theirs, aim=2)


def whole_jobs(bench: Bench) -> None:
    """Prints the times of default jobs that have no peer."""
    folder = bench.folder
    tweets = inputs.fasttext_tweets(folder)
    jobs: dict[str, tuple[object, ...]] = {
        "`compare`, tweets": ("compare", tweets),
        "`train`, tweets": ("train", tweets, "--out", "tweets.model"),
        "`compare`, 5,000 rows with 300 labels": ("compare", inputs.many_labels(folder, 300)),
        "`compare`, 5,000 rows with 1,000 labels": ("compare", inputs.many_labels(folder, 1000)),
        "`compare`, 300 texts of 20,000 words": ("compare", inputs.wikipedia_texts(folder, 300, 20_000)),
        "`compare`, 60,000 texts of 100 words": ("compare", inputs.wikipedia_texts(folder, 60_000, 100)),
    }
    print("\n| Work | Seconds | Peak MB |\n|---|--:|--:|")
    for work, arguments in jobs.items():
        measured = bench.command(*arguments)
        print(f"| {work} | {measured.seconds:.3g} | {measured.megabytes} |", flush=True)


GROUPS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    group.__name__: group
    for group in (networks, objectives, skipgram, sswe, linear, subcommands, fast, threads, vectors, encoder, finetune)
}


def matmul_gflops() -> float:
    """The speed of NumPy's product of two large matrices on all cores: the best of five."""
    import numpy as np

    matrix = np.ones((3000, 3000), dtype=np.float32)
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - start)
    return 2 * len(matrix) ** 3 / min(seconds) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*GROUPS, "jobs"], default=[*GROUPS, "jobs"])
    parser.add_argument("--binary", type=Path, help="the binary to time; by default it is built with cargo")
    parser.add_argument("--also", nargs="+", default=[], metavar="PYTHON", help="more interpreters for the peers; the fastest is used")
    args = parser.parse_args()
    Bench.pythons = [*args.also, *Bench.pythons]
    if not args.binary:
        subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
    binary = (args.binary or ROOT / "target" / "release" / "sentsh").resolve()
    os.environ["SENTSH_DATA"] = str(DATA)
    print("| Work | Peer | Speed | Aim | Seconds, ours / peer | Quality, ours / peer | Peak MB, ours / peer |")
    print("|---|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(binary, Path(folder))
        for group in [name for name in args.only if name in GROUPS]:
            for row in GROUPS[group](bench):
                print(row, flush=True)
        if "jobs" in args.only:
            whole_jobs(bench)
    print(f"\nNumPy multiplies matrices at {matmul_gflops():.0f} GFLOP/s.")


if __name__ == "__main__":
    main()
