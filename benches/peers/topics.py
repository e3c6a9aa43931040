"""Times BERTopic from embeddings to ten topics, on the column `text` of a CSV file, and prints one JSON line.

Mentions and URLs are removed, as in sentsh. The time is that of a second fit, after Numba has compiled UMAP.
"""

import argparse
import csv
import json
import time
from pathlib import Path

from bertopic import BERTopic
from sentence_transformers import SentenceTransformer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    with parser.parse_args().file.open(newline="") as file:
        texts = [" ".join(word for word in row["text"].split() if word[0] != "@" and "://" not in word) for row in csv.DictReader(file)]
    embeddings = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(texts)
    for _ in range(2):
        start = time.perf_counter()
        # One of the eleven holds the texts that fit no topic.
        topics, _ = BERTopic(nr_topics=11).fit_transform(texts, embeddings)
        seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "topics": [int(topic) for topic in topics]}))


if __name__ == "__main__":
    main()
