"""Times the usual Python tool for one of sentsh's features, on a file of label<TAB>text rows. Prints one JSON line.

The time includes reading the file, but not the imports. The classifier has one value of C, so it does less than sentsh's.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
from benchmarks import lines, tokens
from cleanlab.filter import find_label_issues
from datasketch import MinHash, MinHashLSH
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline, make_union


def classifier() -> Any:
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2)
    return make_pipeline(make_union(words, characters), LogisticRegression())


def related(texts: list[str], _: np.ndarray) -> None:
    index = MinHashLSH(num_perm=32, params=(16, 2))
    for row, signature in enumerate(MinHash.generator(([word.encode() for word in tokens(text)] for text in texts), num_perm=32)):
        index.query(signature)
        index.insert(row, signature)


def calibrated(texts: list[str], labels: np.ndarray) -> None:
    train_end = len(texts) * 7 // 10
    dev_end = len(texts) * 8 // 10
    trained = FrozenEstimator(classifier().fit(texts[:train_end], labels[:train_end]))
    CalibratedClassifierCV(trained, cv=2).fit(texts[train_end:dev_end], labels[train_end:dev_end])


def suspects(texts: list[str], labels: np.ndarray) -> None:
    probabilities = cross_val_predict(classifier(), texts, labels, cv=5, method="predict_proba", n_jobs=-1)
    find_label_issues(labels, probabilities, return_indices_ranked_by="self_confidence", n_jobs=1)


def main() -> None:
    jobs = {job.__name__: job for job in (related, calibrated, suspects)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("file", type=Path)
    args = parser.parse_args()
    start = time.perf_counter()
    rows = [line.split("\t") for line in lines(args.file)[1:]]
    jobs[args.job]([text for _, text in rows], np.array([int(label) for label, _ in rows]))
    print(json.dumps({"seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
