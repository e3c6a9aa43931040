"""Trains model2vec with logistic regression, and fastText, on a small CSV file of texts and labels. Prints one JSON line.

Both choose their settings on the training rows. model2vec's speed covers tokenising, encoding and predicting.
"""

import argparse
import csv
import itertools
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import fasttext
from benchmarks import tokens
from model2vec import StaticModel
from sklearn.linear_model import LogisticRegressionCV

Rows = list[dict[str, str]]


def read_rows(path: Path) -> Rows:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def score_fasttext(train: Rows, test: Rows, settings: dict[str, Any]) -> float:
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory) / name for name in ("train", "test")]
        for path, rows in zip(paths, (train, test)):
            path.write_text("".join(f"__label__{row['label']} {' '.join(tokens(row['text']))}\n" for row in rows))
        model = fasttext.train_supervised(str(paths[0]), dim=20, bucket=200_000, thread=1, verbose=0, **settings)
        return float(100 * model.test(str(paths[1]))[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--repeats", type=int, default=1, help="how often the test texts are repeated for the timing")
    args = parser.parse_args()
    train, test = read_rows(args.train), read_rows(args.test)

    encoder = StaticModel.from_pretrained("minishlab/potion-base-8M")
    head = LogisticRegressionCV(max_iter=1000).fit(encoder.encode([row["text"] for row in train]), [row["label"] for row in train])
    texts = [row["text"] for row in test] * args.repeats
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        predictions = head.predict(encoder.encode(texts))
        seconds.append(time.perf_counter() - start)
    accuracy = 100 * sum(predicted == row["label"] for predicted, row in zip(predictions, test)) / len(test)

    grid = itertools.product((10, 25, 50), (0.1, 0.5, 1.0), (1, 2), (0, 5))
    candidates = [{"epoch": epoch, "lr": rate, "wordNgrams": words, "minn": min(3, chars), "maxn": chars} for epoch, rate, words, chars in grid]
    dev_count = len(train) // 5
    best = max(candidates, key=lambda settings: score_fasttext(train[dev_count:], train[:dev_count], settings))
    print(json.dumps({"model2vec": accuracy, "model2vec_speed": len(texts) / min(seconds), "fasttext": score_fasttext(train, test, best)}))


if __name__ == "__main__":
    main()
