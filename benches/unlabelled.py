"""Measures `accelerate` and `topics` beside their peers, and prints Markdown tables.

It needs SENTSH_DATA, and the airline file: see benches/README.md. Nothing else should be running.
"""

import argparse
import csv
import json
import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import Bench

# isort: split
from benchmarks import load

LABELS = ["negative", "neutral", "positive"]
DATASETS = ["airline", "semeval"]
AIRLINE_TEST_COUNT = 3000
# `auto` is trained on this fraction of the pool, so that the rest is new to it.
AUTO_FRACTION = 0.6
FEW_LABEL_COUNT = 1000
# The peer's encoder is timed on this many test texts, and a student on the test texts repeated this often.
PEER_TEXT_COUNT = 600
STUDENT_REPEATS = 20
TEACHERS = {
    "ready": ('classifier("ready")', "intfloat/e5-base-v2"),
    "auto": ('models::auto().fit(dataset(#{ train: "auto.csv", test: "test.csv" }))', "intfloat/e5-small-v2"),
}
# Rhai code that defines `pool`, `test` and `measure`.
SETUP = """
let pool = read_texts("pool.csv");
let test = read_table("test.csv");
fn measure(model, test, repeats) {
    let texts = [];
    for repeat in 0..repeats { texts += test.map(|row| row.text); }
    model.predict(["A text in English", "Un texte en français"]);
    let start = timestamp();
    let labels = model.predict(texts);
    let speed = texts.len / start.elapsed;
    #{ speed: speed, labels: labels.extract(0, test.len), accuracy: 100.0 * test.filter(|row, index| row.label == labels[index]).len / test.len }
}
"""

Rows = list[tuple[str, str]]


def read_airline(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    random.Random(0).shuffle(rows)
    return rows


def write_rows(path: Path, rows: Rows) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *rows])


def write_splits(directory: Path, dataset: str, airline: Path) -> None:
    """Writes the test rows, the pool of all other rows, and the parts of that pool whose labels are used."""
    if dataset == "airline":
        rows = [(row["text"], row["airline_sentiment"]) for row in read_airline(airline)]
        test, pool = rows[:AIRLINE_TEST_COUNT], rows[AIRLINE_TEST_COUNT:]
    else:
        train, dev, test = ([(text, LABELS[label]) for text, label in load(dataset, split)] for split in ("train", "dev", "test"))
        pool = random.Random(0).sample(train + dev, len(train + dev))
    for name, part in {"test": test, "pool": pool, "auto": pool[: int(AUTO_FRACTION * len(pool))], "few": pool[:FEW_LABEL_COUNT]}.items():
        write_rows(directory / f"{name}.csv", part)
    (directory / f"{dataset}.txt").write_text("\n".join(" ".join(text.split()) for text, _ in test[:PEER_TEXT_COUNT]))


def run_script(bench: Bench, code: str) -> Any:
    return json.loads(bench.sentsh("-e", code)[0])


def compare_with_teacher(bench: Bench, teacher: str, agreement: float, repeats: int) -> tuple[dict[str, Any], dict[str, Any], float]:
    """The measurements of the teacher and of the accelerated classifier, and their agreement in per cent."""
    code = f"""{SETUP} let teacher = {teacher};
        let fast = teacher.accelerate(pool, #{{ agreement: {agreement} }});
        #{{ slow: measure(teacher, test, 1), fast: measure(fast, test, {repeats}) }}.to_json()"""
    result = run_script(bench, code)
    slow, fast = result["slow"], result["fast"]
    return slow, fast, 100 * sum(a == b for a, b in zip(slow["labels"], fast["labels"])) / len(slow["labels"])


def measure_cascades(bench: Bench, airline: Path) -> None:
    print("| Model | Data | Peer | Speed | Texts a second: accelerated / model / peer | Accuracy: accelerated / model | Agreement |")
    print("|---|---|---|--:|--:|--:|--:|")
    for dataset in DATASETS:
        write_splits(bench.folder, dataset, airline)
    for name, (teacher, encoder) in TEACHERS.items():
        peer, _ = bench.peer("encoder.py", *(f"{dataset}.txt" for dataset in DATASETS), "--model", encoder, "--prefix", "query: ")
        for dataset in DATASETS:
            write_splits(bench.folder, dataset, airline)
            slow, fast, agreement = compare_with_teacher(bench, teacher, 0.95, 1)
            peer_speed = PEER_TEXT_COUNT / peer[f"{dataset}seconds"]
            speeds = f"{fast['speed'] / peer_speed:.1f}× | {fast['speed']:.0f} / {slow['speed']:.0f} / {peer_speed:.0f}"
            quality = f"{fast['accuracy']:.1f} / {slow['accuracy']:.1f} | {agreement:.1f}"
            print(f"| `{name}` | {dataset} | {peer[dataset + 'runtime']} | {speeds} | {quality} |", flush=True)


def measure_students(bench: Bench, airline: Path) -> None:
    print("| Data | Texts a second: student / teacher / model2vec | Accuracy: student / teacher / model2vec / fastText |\n|---|--:|--:|")
    for dataset in DATASETS:
        write_splits(bench.folder, dataset, airline)
        teacher = 'models::auto().fit(dataset(#{ train: "few.csv", test: "test.csv" }))'
        slow, fast, _ = compare_with_teacher(bench, teacher, 0, STUDENT_REPEATS)
        peer, _ = bench.peer("few_labels.py", "few.csv", "test.csv", "--repeats", STUDENT_REPEATS)
        speeds = " / ".join(f"{speed:,.0f}" for speed in (fast["speed"], slow["speed"], peer["model2vec_speed"]))
        accuracies = " / ".join(f"{value:.1f}" for value in (fast["accuracy"], slow["accuracy"], peer["model2vec"], peer["fasttext"]))
        print(f"| {dataset} | {speeds} | {accuracies} |", flush=True)


def measure_topics(bench: Bench, airline: Path) -> None:
    """Scores the second half of the complaints, because the first chose the method."""
    import numpy as np
    from sklearn.metrics import normalized_mutual_info_score

    with airline.open(newline="") as file:
        rows = list(csv.DictReader(file))
    shuffled = (rows[index] for index in np.random.RandomState(0).permutation(len(rows)))
    complaints = [(row["text"], row["negativereason"]) for row in shuffled if row["negativereason"] not in ("", "Can't Tell")]
    complaints = complaints[len(complaints) // 2 :]
    write_rows(bench.folder / "complaints.csv", complaints)
    reasons = [reason for _, reason in complaints]
    names = sorted(set(reasons))
    # The first call leaves the embeddings in memory, so the second is timed without them.
    code = f"""let texts = read_texts("complaints.csv");
        let named = topics(texts, #{{ topics: {json.dumps(names)} }});
        let start = timestamp();
        let found = topics(texts, #{{ topics: 10 }});
        #{{ seconds: start.elapsed, named: named.of_texts, found: found.of_texts }}.to_json()"""
    ours = run_script(bench, code)
    peer, _ = bench.peer("topics.py", "complaints.csv")
    accuracy = 100 * sum(topic == names.index(reason) for topic, reason in zip(ours["named"], reasons)) / len(reasons)
    print("| Topics | Normalised mutual information | Seconds from embeddings to topics |\n|---|--:|--:|")
    for name, topics, seconds in [("sentsh", ours["found"], ours["seconds"]), ("BERTopic", peer["topics"], peer["seconds"])]:
        print(f"| {name} | {normalized_mutual_info_score(reasons, topics):.3f} | {seconds:.2f} |")
    print(f"\nThe {len(names)} names give an accuracy of {accuracy:.1f} on {len(reasons)} texts.")


GROUPS: dict[str, Callable[[Bench, Path], None]] = {"cascades": measure_cascades, "students": measure_students, "topics": measure_topics}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("airline", type=Path, help="Tweets.csv of Twitter US Airline Sentiment")
    parser.add_argument("--only", nargs="+", choices=list(GROUPS), default=list(GROUPS))
    parser.add_argument("--binary", type=Path, default=Path("target/release/sentsh"))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        for group in args.only:
            GROUPS[group](Bench(args.binary.resolve(), Path(directory)), args.airline)
            print()


if __name__ == "__main__":
    main()
