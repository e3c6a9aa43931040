"""Times features of sentsh on some tweets and on ten times as many, by subcommand and by script. Prints a Markdown table.

Where Python has a usual tool for the job, that runs on the larger file too. It needs the same set-up as run.py.
"""

import argparse
import os
import random
import tempfile
from dataclasses import dataclass
from pathlib import Path

import inputs
from benchmarks import DATA
from harness import Bench


@dataclass
class Feature:
    """One job, as a subcommand and as a script. FILE stands for the labelled file in both."""

    name: str
    rows: int
    command: str | None
    script: str
    peer_job: str | None = None
    peer_name: str = ""


NETWORK = 'network([nn::embed(50), nn::bigru(32), nn::highway(), nn::pool("attention")], #{ epochs: 2, patience: 0 })'
FEATURES = [
    Feature("Related rows", 3000, "audit FILE", "dataset(FILE)", "related", "datasketch"),
    Feature(
        "TF-IDF, calibrated", 3000, "train FILE --model tfidf --out out.model", "models::tfidf().fit(dataset(FILE))", "calibrated", "scikit-learn"
    ),
    Feature("Suspects", 3000, "audit FILE --suspects 100", "dataset(FILE).suspects(models::tfidf(), 100)", "suspects", "cleanlab"),
    Feature("`ready`", 200, "predict ready FILE --text text --out out.tsv", 'classifier("ready").predict(read_texts(FILE))'),
    Feature("Own layers", 3000, None, f"{NETWORK}.fit(dataset(FILE))"),
]


def sample(tweets: Path, rows: int) -> Path:
    header, *lines = (tweets / "train.tsv").read_text().splitlines(keepends=True)
    file = tweets / f"sample-{rows}.tsv"
    file.write_text("".join([header, *random.Random(0).sample(lines, rows)]))
    return file


def measure(bench: Bench, feature: Feature, tweets: Path) -> list[str]:
    """The cells of the feature's line. Both interfaces are timed as whole processes."""
    files = [sample(tweets, rows) for rows in (feature.rows, 10 * feature.rows)]
    cells = [feature.name, f"{feature.rows:,}"]
    times = {"script": [bench.command("-e", feature.script.replace("FILE", f'"{file}"')).seconds for file in files]}
    if feature.command:
        times["command"] = [bench.command(*(file if word == "FILE" else word for word in feature.command.split())).seconds for file in files]
    for interface in ("command", "script"):
        cells.append(" / ".join(f"{seconds:.2g}" for seconds in times.get(interface, [])))
    if not feature.peer_job:
        return [*cells, "", ""]
    peer, _ = bench.peer("features.py", feature.peer_job, files[1])
    return [*cells, feature.peer_name, f"{peer['seconds'] / max(large for _, large in times.values()):.1f}×"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/sentsh"))
    binary = parser.parse_args().binary.resolve()
    os.environ["SENTSH_DATA"] = str(DATA)
    print("| Work | Rows | Subcommand, seconds | Script, seconds | Peer | Speed |")
    print("|---|--:|--:|--:|---|--:|")
    with tempfile.TemporaryDirectory() as folder:
        tweets = inputs.tweets(Path(folder))
        for feature in FEATURES:
            print("|", " | ".join(measure(Bench(binary, Path(folder)), feature, tweets)), "|", flush=True)


if __name__ == "__main__":
    main()
