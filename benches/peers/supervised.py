"""Times fastText's classifier with word pairs, from its files to a test score, and prints one JSON line.

The folder has train.txt and test.txt in fastText's format. The time is the shortest of three runs.
"""

import argparse
import json
import os
import time
from pathlib import Path

import fasttext


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    runs = []
    for _ in range(3):
        start = time.perf_counter()
        model = fasttext.train_supervised(str(folder / "train.txt"), epoch=2, wordNgrams=2, dim=10, thread=os.cpu_count(), verbose=0)
        _, accuracy, _ = model.test(str(folder / "test.txt"))
        runs.append((time.perf_counter() - start, 100 * accuracy))
    seconds, accuracy = min(runs)
    print(json.dumps({"seconds": seconds, "accuracy": accuracy}))


if __name__ == "__main__":
    main()
