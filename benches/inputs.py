"""Builds extra benchmark inputs from the available data. No default option was tuned on them.

Files are written line by line, because the peak memory of a child process includes that of its parent.
"""

import csv
import gzip
import io
import itertools
import random
import re
import subprocess
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

import harness  # noqa: F401  (it puts the peers on the path)
from benchmarks import DATA, SPLITS, load, tokens


def decompressed_lines(name: str, encoding: str) -> Iterator[str]:
    """The lines of a compressed file in the data folder. A very long line is split."""
    with subprocess.Popen(["zstd", "-dcf", next((DATA / name).iterdir())], stdout=subprocess.PIPE) as process:
        assert process.stdout
        text = io.TextIOWrapper(process.stdout, encoding=encoding, errors="ignore")
        while line := text.readline(50_000):
            yield line


def corpus(folder: Path) -> Path:
    """Eight million tokens of Wikipedia, with spaces between them."""
    words = 0
    with (folder / "corpus.txt").open("w") as out:
        for line in decompressed_lines("wikipedia", "utf-8"):
            line_tokens = tokens(line)
            words += len(line_tokens)
            print(*line_tokens, file=out)
            if words >= 8_000_000:
                break
    return folder / "corpus.txt"


def open_splits(folder: Path, stack: ExitStack) -> list[TextIO]:
    folder.mkdir(exist_ok=True)
    files: list[TextIO] = [stack.enter_context((folder / f"{split}.tsv").open("w")) for split in SPLITS]
    for file in files:
        print("label\ttext", file=file)
    return files


def reviews(folder: Path) -> Path:
    """A dataset of long texts. Each has eight SST sentences with its own label, and four with the other label."""
    rng = random.Random(0)
    with ExitStack() as stack:
        for split, size, out in zip(SPLITS, [3000, 1000, 2000], open_splits(folder / "reviews", stack)):
            by_label = [[text for text, label in load("sst-binary", split) if label == wanted] for wanted in (0, 1)]
            for row in range(size):
                sentences = rng.sample(by_label[row % 2], 8) + rng.sample(by_label[1 - row % 2], 4)
                print(row % 2, " ".join(rng.sample(sentences, 12)), sep="\t", file=out)
    return folder / "reviews"


def tweets(folder: Path) -> Path:
    """A dataset of many texts: Sentiment140, with 5% each for dev and test."""
    with ExitStack() as stack:
        train, dev, test = open_splits(folder / "tweets", stack)
        for row, (label, *_, text) in enumerate(csv.reader(decompressed_lines("sentiment140", "latin-1"))):
            words = text.replace('"', " ").split()
            print(int(label == "4"), " ".join(words), sep="\t", file={0: dev, 1: test}.get(row % 20, train))
    return folder / "tweets"


def fasttext_tweets(folder: Path) -> Path:
    """The rows of `tweets` in fastText's format. It has no tokenizer, so they are in lower case, with spaces around punctuation."""
    source = tweets(folder)
    (folder / "fasttext").mkdir(exist_ok=True)
    for split in SPLITS:
        with (source / f"{split}.tsv").open() as rows, (folder / "fasttext" / f"{split}.txt").open("w") as out:
            lines = [re.sub(r"[.,!?()]", r" \g<0> ", row.replace("\t", " ").lower()) for row in itertools.islice(rows, 1, None)]
            # fastText reads the rows in their order, and Sentiment140 is sorted by label.
            random.Random(0).shuffle(lines)
            out.writelines(f"__label__{line}" for line in lines)
    return folder / "fasttext"


def many_labels(folder: Path, labels: int) -> Path:
    """5,000 SST sentences with random labels. Each label has four typical words, and each sentence gets two of them."""
    rng = random.Random(0)
    sentences = [text for text, _ in load("sst-fine", "train")]
    words = sorted({word for text in sentences for word in tokens(text) if word.isalpha()})
    typical = [rng.sample(words, 4) for _ in range(labels)]
    with (folder / f"labels-{labels}.tsv").open("w") as out:
        print("label\ttext", file=out)
        for row, text in enumerate(sentences[:5000]):
            print(f"topic{row % labels}", " ".join([text.replace('"', ""), *rng.sample(typical[row % labels], 2)]), sep="\t", file=out)
    return folder / f"labels-{labels}.tsv"


def wikipedia_texts(folder: Path, texts: int, words: int) -> Path:
    """Stretches of Wikipedia with this many words each. The label says whether "the" is more frequent in it than usual."""
    stream = (word for line in decompressed_lines("wikipedia", "utf-8") for word in line.split() if word.isalnum())
    with (folder / f"texts-{texts}.tsv").open("w") as out:
        print("label\ttext", file=out)
        for _ in range(texts):
            stretch = list(itertools.islice(stream, words))
            print(int(stretch.count("the") > 0.068 * words), " ".join(stretch), sep="\t", file=out)
    return folder / f"texts-{texts}.tsv"


def unlabelled(folder: Path, count: int) -> Path:
    """A file of `count` distinct tweets, one on each line."""
    texts = [text for text, _ in load("semeval", "test")]
    with (folder / "unlabelled.txt").open("w") as out:
        out.writelines(f"{texts[row % len(texts)]} {row}\n" for row in range(count))
    return folder / "unlabelled.txt"


def paper_corpora(folder: Path) -> None:
    """Stand-ins with the size and the form of the downloads `wikipedia` and `sentiment140`, laid out as a data folder."""
    for name in ("wikipedia", "sentiment140"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    # text8 is one line of 17 million words in lower case, with no punctuation.
    words = (word for line in decompressed_lines("wikipedia", "utf-8") for word in re.findall("[a-z]+", line.lower()))
    with gzip.open(folder / "wikipedia" / "text8.gz", "wt", compresslevel=1) as out:
        out.write(" ".join(itertools.islice(words, 17_000_000)))
    # A repeated tweet gets the last word of another tweet, so that it is no duplicate.
    rows = list(csv.reader(decompressed_lines("sentiment140", "latin-1")))
    rng = random.Random(0)
    table = io.StringIO()
    writer = csv.writer(table, quoting=csv.QUOTE_ALL)
    for number in range(1_600_000):
        *fields, text = rows[number % len(rows)]
        ending = rng.choice(rows)[-1].split()[-1:] if number >= len(rows) else []
        writer.writerow([*fields, " ".join([text, *ending])])
    with zipfile.ZipFile(folder / "sentiment140" / "trainingandtestdata.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("training.1600000.processed.noemoticon.csv", table.getvalue())


def short_and_long_texts(folder: Path) -> list[Path]:
    """The first 1,000 sentences of SST's test split, and the same sentences joined into 125 texts of about 190 tokens."""
    sentences = [text for text, _ in load("sst-fine", "test")[:1000]]
    (folder / "short.txt").write_text("\n".join(sentences))
    (folder / "long.txt").write_text("\n".join(" ".join(sentences[first : first + 8]) for first in range(0, 1000, 8)))
    return [folder / "short.txt", folder / "long.txt"]
