"""Loads `sentsh serve` and FastAPI with wrk, on the loopback interface, and prints a Markdown table.

Each request has one SemEval tweet, and there are 64 connections, or 4 in `fairness`. It needs wrk, Linux,
benches/requirements.txt, and SENTSH_DATA as for run.py. Nothing else should be running.
"""

import argparse
import json
import os
import pickle
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import PEERS, Bench

# isort: split
from benchmarks import load

TRANSFORMER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
CONNECTIONS = 64
CORES = len(os.sched_getaffinity(0))
TEXTS = [text for text, _ in load("semeval", "test")]

# Tells wrk to send the lines of bodies.jsonl in turn.
LUA = """
local requests, turn = {}, 0
function init()
  for body in io.lines("bodies.jsonl") do
    requests[#requests + 1] = wrk.format("POST", "/predict", { ["Content-Type"] = "application/json" }, body)
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
"""


@dataclass
class Load:
    """What wrk measured."""

    requests: int
    per_second: float
    p99: str
    slowest: str


@contextmanager
def running(folder: Path, *command: object, **environment: str) -> Iterator[tuple[str, int]]:
    """Starts a server on a free port, and gives its address and its process id."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    words = [str(word) for word in (*command, "--port", port)]
    with subprocess.Popen(words, cwd=folder, env=os.environ | environment, stdout=subprocess.DEVNULL) as server:
        try:
            while not is_up(url):
                if server.poll() is not None:
                    sys.exit(f"failed: {words}")
                time.sleep(0.1)
            yield url, server.pid
        finally:
            server.terminate()


def is_up(url: str) -> bool:
    try:
        urllib.request.urlopen(f"{url}/health", timeout=60).close()
    except OSError:
        return False
    return True


def predict(url: str, texts: list[str]) -> list[dict]:
    request = urllib.request.Request(f"{url}/predict", json.dumps({"texts": texts}).encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return json.load(response)["predictions"]


def wrk(folder: Path, url: str, seconds: int, connections: int = CONNECTIONS) -> Load:
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "60s", "--latency", "-s", "requests.lua"]
    report = subprocess.run(["wrk", *options, url], cwd=folder, check=True, capture_output=True, text=True).stdout
    found = re.search(r"Latency +\S+ +\S+ +(\S+).*?99% +(\S+).*?(\d+) requests in.*Requests/sec: +(\S+)", report, re.DOTALL)
    if not found or found[3] == "0" or "Non-2xx" in report or "Socket errors" in report:
        sys.exit(f"some requests failed:\n{report}")
    return Load(int(found[3]), float(found[4]), found[2], found[1])


def measure(folder: Path, url: str, seconds: int) -> Load:
    """The load after a warm-up, whose last requests must have been answered."""
    wrk(folder, url, 1)
    for _ in range(2 * CORES):
        predict(url, TEXTS[:1])
    return wrk(folder, url, seconds)


def check_answers(bench: Bench, model: str, url: str) -> None:
    """Fails unless the server gives the labels and confidences that `sentsh predict` prints."""
    texts = TEXTS[:200]
    (bench.folder / "texts.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    printed, _ = bench.sentsh("predict", model, "texts.jsonl")
    for text, line in zip(texts, printed.rstrip("\n").split("\n"), strict=True):
        [answer] = predict(url, [text])
        row = json.loads(line)
        if answer["label"] != row["predicted"] or abs(answer["confidence"] - row["confidence"]) > 0.51e-4:
            sys.exit(f"serve answers {answer}, but predict gives {row}")


def fastapi(folder: Path, model: str, seconds: int) -> Load:
    """FastAPI on uvicorn, with a process for each core and one thread in each."""
    command = (sys.executable, "-B", "-m", "uvicorn", "service:app", "--app-dir", PEERS, "--log-level", "error")
    with running(folder, *command, "--workers", CORES, PEER_MODEL=model, OMP_NUM_THREADS="1") as (url, _):
        # The first process answers while the others may still be loading the model.
        time.sleep(3)
        return measure(folder, url, seconds)


def compare(bench: Bench, classifiers: dict[str, str], peer: str, seconds: int) -> None:
    """Prints a row for each of `classifiers`, whose keys are their names in the table."""
    other = fastapi(bench.folder, peer, seconds)
    for name, classifier in classifiers.items():
        with running(bench.folder, bench.binary, "--quiet", "serve", classifier) as (url, _):
            check_answers(bench, classifier, url)
            own = measure(bench.folder, url, seconds)
        rates = f"{own.per_second:,.0f} / {other.per_second:,.0f}"
        print(f"| {name} | {own.per_second / other.per_second:.1f}× | {rates} | {own.p99} / {other.p99} |", flush=True)


def linear(bench: Bench, seconds: int) -> None:
    from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline, make_union

    tfidf = make_union(TfidfVectorizer(ngram_range=(1, 2)), TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2))
    for model, name, features in [("bow", "BOW", CountVectorizer()), ("tfidf", "TF-IDF", tfidf)]:
        bench.sentsh("train", "semeval", "--model", model, "--out", f"{model}.model")
        pipeline = make_pipeline(features, LogisticRegression(max_iter=500)).fit(*zip(*load("semeval", "train")))
        (bench.folder / "peer.pickle").write_bytes(pickle.dumps(pipeline))
        compare(bench, {f"{name}, against scikit-learn": f"{model}.model"}, "peer.pickle", seconds)


def transformer(bench: Bench, seconds: int) -> None:
    bench.sentsh("-e", f'classifier("{TRANSFORMER}", #{{ precision: "float32" }}).save("f32.model")')
    classifiers = {"DistilBERT, against transformers": TRANSFORMER, "The same, in 32 bits": "f32.model"}
    compare(bench, classifiers, TRANSFORMER, 2 * seconds)


def memory(bench: Bench, seconds: int) -> None:
    """Prints the server's resident memory, until it has answered a million requests."""
    bench.sentsh("train", "semeval", "--model", "tfidf", "--out", "tfidf.model")
    requests = 0
    with running(bench.folder, bench.binary, "--quiet", "serve", "tfidf.model") as (url, process):
        while requests < 1_000_000:
            requests += wrk(bench.folder, url, seconds).requests
            pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
            print(f"After {requests:,} requests: {pages * os.sysconf('SC_PAGE_SIZE') / 1e6:.1f} MB", flush=True)


def send_repeatedly(url: str, texts: list[str], stop: threading.Event) -> None:
    """Sends `texts` again as soon as they are answered or have timed out."""
    while not stop.is_set():
        try:
            predict(url, texts)
        except urllib.error.HTTPError as error:
            if error.code != 504:
                raise


def fairness(bench: Bench, seconds: int) -> None:
    """Prints the latency of short requests while another client sends the largest requests that are allowed."""
    words = " ".join(TEXTS).encode("ascii", "ignore").decode().replace('"', "").replace("\\", "")
    text = (" ".join(words.split()) * 20)[: (1 << 20) - 5000]
    large_requests = {
        "No other client": [],
        "One text of 1 MiB": [text],
        "1,000 texts of 1 KiB": [text[index * 1040 :][:1040] for index in range(1000)],
    }
    for name, texts in large_requests.items():
        with running(bench.folder, bench.binary, "--quiet", "serve", TRANSFORMER) as (url, _):
            stop = threading.Event()
            sender = threading.Thread(target=send_repeatedly, args=(url, texts, stop))
            if texts:
                sender.start()
            short = wrk(bench.folder, url, 8 * seconds, connections=4)
            stop.set()
            if texts:
                sender.join()
        print(f"{name}: {short.per_second:,.0f} short requests a second, 99% within {short.p99}, all within {short.slowest}", flush=True)


def main() -> None:
    groups = {group.__name__: group for group in (linear, transformer, memory, fairness)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=groups, default=list(groups))
    parser.add_argument("--binary", type=Path, default=PEERS.parent.parent / "target" / "release" / "sentsh")
    parser.add_argument("--seconds", type=int, default=5, help="the length of each timing")
    args = parser.parse_args()
    print("| Model | Speed | Requests a second, ours / peer | 99th percentile of latency, ours / peer |")
    print("|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        bench = Bench(args.binary.resolve(), Path(name))
        (bench.folder / "requests.lua").write_text(LUA)
        (bench.folder / "bodies.jsonl").write_text("".join(json.dumps({"texts": [text]}) + "\n" for text in TEXTS))
        for group in args.only:
            groups[group](bench, args.seconds)


if __name__ == "__main__":
    main()
