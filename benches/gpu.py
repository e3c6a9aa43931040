"""Checks a GPU machine within a time limit: parity with the CPU, speed against PyTorch and the CPU, and compute-sanitizer.

It prints a Markdown table, one row at a time. A group that fails or times out gets a row and its error text, the other groups
still run, and the exit status is 1. A missed target is only reported.
It needs PyTorch and transformers, and no network. benches/bundle.py packs everything else.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean

ROOT = Path(__file__).resolve().parent.parent
os.environ.setdefault("SENTSH_DATA", str(ROOT / "data"))

import inputs
from harness import Bench, Measurement
from run import EPOCHS, FASTEST_EPOCH, KINDS, network, on_benchmarks

# isort: split
from benchmarks import DATA, load

ENCODER = ROOT / "tests" / "fixtures" / "encoders" / "bert"
FITS = 30
SHARDS = 15
ENCODED_TEXT_COUNT = 50_000
# How many characters are shown from the end of each output stream of a failed command.
MAX_ERROR_LENGTH = 3000
# Runs before the timer starts, so that compiling the kernels and starting cuBLAS are not timed.
WARM_UP = 'network([nn::embed(4), nn::lstm(4), nn::pool("max")], #{ epochs: 1 }).fit(dataset("sample-books").sample(20));'


@dataclass
class Runner(Bench):
    """Runs sentsh on one device, with or without the fused CUDA kernels, until a deadline."""

    binary: Path
    folder: Path
    device: str
    deadline: float
    fused_kernels: bool = False

    def launch(self, *command: object) -> tuple[str, int]:
        words = [str(word) for word in command]
        timeout = self.deadline - time.monotonic()
        finished = subprocess.run(words, capture_output=True, cwd=self.folder, timeout=timeout, check=True)
        return finished.stdout.decode(), 0

    def flags(self) -> list[str]:
        return ["--offline", "--device", self.device, f"--fused-kernels={str(self.fused_kernels).lower()}"]

    def sentsh(self, *arguments: object) -> tuple[str, int]:
        return self.launch(self.binary, "--no-cache", "--quiet", *self.flags(), *arguments)

    def script(self, setup: str, timed: str, quality: str = "()", seconds: str = "elapsed") -> Measurement:
        return super().script(WARM_UP + setup, timed, quality, seconds)

    def select_fastest_mode(self, eager_name: str, eager_seconds: float, kind: str, *options: object) -> tuple[str, float]:
        """The name and the seconds of the faster peer: the eager one, or peers/cuda_graphs.py for `kind`, which needs a GPU."""
        modes = {eager_name: eager_seconds}
        if self.device != "cpu":
            modes |= self.peer("cuda_graphs.py", kind, *options)[0]
        return min(modes.items(), key=lambda mode: mode[1])

    def cpu(self) -> "Runner":
        return replace(self, device="cpu", fused_kernels=False)


def row(
    work: str, against: str, ours: Measurement, other: Measurement, speedup: float | None = None, tolerance: float | None = None
) -> str:
    """A line of the table. The targets are to be `speedup` times as fast, with a quality within `tolerance` of the other's."""
    ratio = other.seconds / ours.seconds
    quality = ""
    targets = []
    if speedup:
        targets.append((f"{speedup}×", ratio >= speedup))
    if ours.quality is not None and other.quality is not None:
        quality = f"{ours.quality:.3g} / {other.quality:.3g}"
        if tolerance:
            targets.append((f"±{tolerance}", abs(ours.quality - other.quality) <= tolerance))
    verdict = ", ".join(f"{target} {'met' if met else 'MISSED'}" for target, met in targets)
    return f"| {work} | {against} | {ratio:.1f}× | {ours.seconds:.3g} / {other.seconds:.3g} | {quality} | {verdict} |"


def note(work: str, verdict: str) -> str:
    return f"| {work} | | | | | {verdict} |"


def check_parity(gpu: Runner, *tool: str) -> None:
    print(gpu.launch(*tool, gpu.binary, *gpu.flags(), "parity", "--encoder", ENCODER)[0], file=sys.stderr)


def parity(gpu: Runner) -> Iterator[str]:
    check_parity(gpu)
    yield note("`sentsh parity`", "passed")


def networks(gpu: Runner) -> Iterator[str]:
    data = 'let data = dataset("sst-fine");'
    for kind, name in KINDS.items():
        model = network(kind, 300, 128)
        options = (kind, "--epochs", EPOCHS, "--device", gpu.device, "--optimizer")
        eager = min((gpu.peer("neural.py", *options, how)[0] for how in ("sparse", "fused")), key=lambda run: run["seconds"])
        mode, seconds = gpu.select_fastest_mode("PyTorch", eager["seconds"], kind)
        peer = Measurement(seconds, 100 * eager["dev_accuracy"], 0)
        ours = gpu.script(data, f"{model}.fit(data)", "100 * it.history[-1].dev_accuracy", FASTEST_EPOCH)
        yield row(f"{name} epoch, 300 → 128", mode, ours, peer, 2)
        # Our time includes tokenising and scoring dev and test, and the peer's does not.
        ours = gpu.script(data, f"compare([{model}], [data], #{{ runs: {FITS} }})")
        yield row(f"{FITS} such fits", f"{mode}, in sequence", ours, Measurement(FITS * EPOCHS * peer.seconds, None, 0), 10)


def embeddings(gpu: Runner) -> Iterator[str]:
    def skipgram(runner: Runner) -> Measurement:
        quality = f'it.spearman("{DATA / "similarity" / "wordsim353.tsv"}")'
        return runner.script("", 'skipgram(corpus("wikipedia"), #{ dim: 100 })', quality)

    def sswe(runner: Runner) -> Measurement:
        setup = 'let tweets = dataset("sentiment140");'
        measurement = runner.script(setup, "sswe(tweets, #{ dim: 100, epochs: 5 })", 'it.save("sswe.bin")')
        return replace(measurement, quality=on_benchmarks(gpu.cpu(), 'models::joint(vectors("sswe.bin"))').quality)

    def retrofit(runner: Runner) -> Measurement:
        return runner.script('let words = vectors("glove-50"); let ppdb = lexicon("ppdb-xl");', "retrofit(words, ppdb)")

    yield row("Skip-gram 100", "our CPU", skipgram(gpu), skipgram(gpu.cpu()), 5, 0.03)
    yield row("Retrofitting `glove-50`", "our CPU", retrofit(gpu), retrofit(gpu.cpu()))
    yield row("SSWE 100", "our CPU", sswe(gpu), sswe(gpu.cpu()), 5, 1)


def linear(gpu: Runner) -> Iterator[str]:
    for model in ["ave", "joint"]:
        setup = 'let words = vectors("glove-50");'
        ours = on_benchmarks(gpu, f"models::{model}(words)", setup)
        cpu = on_benchmarks(gpu.cpu(), f"models::{model}(words)", setup)
        yield row(f"{model.upper()} 50, six datasets", "our CPU", ours, cpu, tolerance=1)


def random_encoder(folder: Path, vocabulary: int, width: int, layers: int) -> Path:
    """An encoder with random weights. It is as fast as a real one of its shape, which is too large for the bundle."""
    from tokenizers import BertWordPieceTokenizer
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

    config = BertConfig(vocab_size=vocabulary, hidden_size=width, num_hidden_layers=layers, intermediate_size=4 * width)
    BertModel(config).save_pretrained(folder)
    tokenizer = BertWordPieceTokenizer()
    tokenizer.train_from_iterator((text for text, _ in load("sst-fine", "train")), show_progress=False)
    # Only a tokenizer that starts from a vocabulary adds [CLS] and [SEP].
    BertWordPieceTokenizer(tokenizer.get_vocab()).save(str(folder / "tokenizer.json"))
    PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"), pad_token="[PAD]").save_pretrained(folder)
    return folder


def transformers(gpu: Runner) -> Iterator[str]:
    model = random_encoder(gpu.folder / "base", vocabulary=50_265, width=768, layers=12)
    tokenizer = ("--tokenizer", model / "tokenizer.json")
    for data in ["opener", "semeval"]:
        fit = f'finetune("{model}", #{{ epochs: 2, patience: 0 }}).fit(dataset("{data}"))'
        ours = gpu.script("", fit, seconds=FASTEST_EPOCH)
        peer = gpu.peer("finetune.py", "--model", model, "--dataset", data, "--lr", 2.5e-5, "--epochs", 2, "--device", gpu.device)[0]
        mode, seconds = gpu.select_fastest_mode(peer["runtime"], peer["seconds"], "finetune", "--dataset", data, *tokenizer)
        yield row(f"Fine-tuning epoch, base size, {data}", mode, ours, Measurement(seconds, None, 0), 1)
    texts = inputs.unlabelled(gpu.folder, ENCODED_TEXT_COUNT)
    setup = f'let trained = logreg(encoder("{model}")).fit(dataset("sst-fine").sample(50)); let texts = read_texts("{texts}");'
    ours = gpu.script(setup, "trained.predict(texts)")
    peer = gpu.peer("encoder.py", "--model", model, "--device", gpu.device, texts)[0]
    eager = (peer[f"{texts.stem}runtime"], peer[f"{texts.stem}seconds"])
    mode, seconds = gpu.select_fastest_mode(*eager, "encode", "--texts", texts, *tokenizer)
    yield row(f"Encoding {ENCODED_TEXT_COUNT:,} tweets, base size", mode, ours, Measurement(seconds, None, 0), 1)


def table(gpu: Runner) -> Iterator[str]:
    def averages(runner: Runner) -> tuple[Measurement, dict[str, float]]:
        measurement = runner.command("scripts/paper.rhai")
        runs = json.loads((runner.folder / "results" / "paper.json").read_text())["runs"]
        return measurement, {run["model"]: 100 * mean(r["accuracy"] for r in runs if r["model"] == run["model"]) for run in runs}

    ours, our_averages = averages(gpu)
    cpu, cpu_averages = averages(gpu.cpu())
    worst = max(cpu_averages, key=lambda model: abs(our_averages[model] - cpu_averages[model]))
    ours.quality = our_averages[worst]
    cpu.quality = cpu_averages[worst]
    yield row(f"The default table; {worst} differs most", "our CPU", ours, cpu, tolerance=1)


def grid(gpu: Runner) -> Iterator[str]:
    pretrained = gpu.cpu().vector_file("300.bin", 'skipgram(corpus("wikipedia"), #{ dim: 300, epochs: 1 })')

    def minutes(shard: str) -> float:
        start = time.perf_counter()
        gpu.launch(gpu.binary, "--quiet", *gpu.flags(), "--shard", shard, "scripts/paper.rhai", "--full", "--vectors", pretrained)
        return (time.perf_counter() - start) / 60

    # The last of so many shards has no runs, so it only puts the vectors in the cache.
    vectors = minutes("9999/9999")
    shard = minutes(f"1/{SHARDS}")
    total = vectors + SHARDS * shard
    work = f"`--full`, estimated: {vectors:.1f} min of vectors + {SHARDS} shards of {shard:.2f} min = {total:.1f} min"
    yield note(work, f"15 min {'met' if total < 15 else 'MISSED'}")


def sanitizer(gpu: Runner) -> Iterator[str]:
    for tool in ["memcheck", "racecheck"]:
        check_parity(gpu, "compute-sanitizer", "--tool", tool, "--error-exitcode", "1")
        yield note(f"`sentsh parity` under {tool}", "clean")


GROUPS: dict[str, Callable[[Runner], Iterator[str]]] = {
    group.__name__: group for group in (parity, networks, embeddings, linear, transformers, table, grid, sanitizer)
}


def add_cuda_libraries() -> None:
    """Adds PyTorch's CUDA libraries to the search path, in case the machine lacks them."""
    libraries: list[Path] = []
    nvidia = importlib.util.find_spec("nvidia")
    if nvidia and nvidia.submodule_search_locations:
        for root in nvidia.submodule_search_locations:
            libraries.extend(Path(root).glob("*/lib"))
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *map(str, libraries)]))


def format_error(error: Exception) -> str:
    """The end of a failed command's output, or the traceback of any other error."""
    if not isinstance(error, subprocess.CalledProcessError | subprocess.TimeoutExpired):
        return "".join(traceback.format_exception(error)).strip()
    streams = [stream.decode(errors="replace")[-MAX_ERROR_LENGTH:] for stream in (error.stdout, error.stderr) if stream]
    return "\n".join([str(error), *streams]).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, help="the groups to run, in this order")
    parser.add_argument("--binary", type=Path, default=ROOT / "sentsh", help="a sentsh built with --features cuda")
    parser.add_argument("--device", default="cuda", help="use cpu for a trial run of everything but the sanitizer")
    parser.add_argument("--seconds", type=float, default=570, help="the time limit for all groups")
    parser.add_argument("--group-seconds", type=float, default=240, help="the time limit for one group")
    args = parser.parse_args()
    groups = args.only or [name for name in GROUPS if name != "sanitizer" or args.device != "cpu"]
    add_cuda_libraries()
    print("| Work | Against | Speed | Seconds, ours / theirs | Quality, ours / theirs | Targets |\n|---|---|--:|--:|--:|---|")
    deadline = time.monotonic() + args.seconds
    errors = {}
    with tempfile.TemporaryDirectory() as directory:
        os.environ["SENTSH_CACHE"] = str(Path(directory) / "cache")
        for name in groups:
            group_deadline = min(deadline, time.monotonic() + args.group_seconds)
            gpu = Runner(args.binary.resolve(), Path(directory), args.device, group_deadline, fused_kernels=True)
            try:
                if time.monotonic() > deadline:
                    raise subprocess.TimeoutExpired(name, args.seconds)
                for line in GROUPS[name](gpu):
                    print(line, flush=True)
            except Exception as error:  # noqa: BLE001  (one failed group must not stop the others)
                print(note(name, "TIMED OUT" if isinstance(error, subprocess.TimeoutExpired) else "FAILED"), flush=True)
                errors[name] = format_error(error)
    for name, text in errors.items():
        print(f"\nError in the group `{name}`:\n\n```\n{text}\n```", flush=True)
    if errors:
        sys.exit(f"Unfinished: --only {' '.join(errors)}")


if __name__ == "__main__":
    main()
