"""PyTorch on a GPU in its fastest modes: a training step is one CUDA graph, and encoding is in large fp16 batches.
Prints the seconds of each mode as JSON.

Batches are bucketed by length, and one graph is captured for each batch shape. Capturing, tokenising and batching are not
timed. The transformer has random weights of roberta-base's shape, which cost the same as real ones.
"""

import argparse
import json
import random
import time
from collections.abc import Callable
from pathlib import Path

import torch
from benchmarks import load, tokens
from neural import Network
from tokenizers import Tokenizer
from torch import nn
from torch.nn import functional

Batch = tuple[torch.Tensor, torch.Tensor]
WIDTH, HEAD_COUNT, LAYER_COUNT, VOCABULARY_SIZE = 768, 12, 12, 50_265


class EncoderLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query_key_value = nn.Linear(WIDTH, 3 * WIDTH)
        self.attention_output = nn.Linear(WIDTH, WIDTH)
        self.intermediate = nn.Linear(WIDTH, 4 * WIDTH)
        self.output = nn.Linear(4 * WIDTH, WIDTH)
        self.attention_norm = nn.LayerNorm(WIDTH)
        self.output_norm = nn.LayerNorm(WIDTH)
        self.dropout = nn.Dropout(0.1)

    def forward(self, x: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        query, key, value = self.query_key_value(x).unflatten(2, (3, HEAD_COUNT, -1)).permute(2, 0, 3, 1, 4)
        context = functional.scaled_dot_product_attention(query, key, value, mask, dropout_p=0.1 * self.training)
        x = self.attention_norm(x + self.dropout(self.attention_output(context.transpose(1, 2).flatten(2))))
        return self.output_norm(x + self.dropout(self.output(functional.gelu(self.intermediate(x)))))


class Encoder(nn.Module):
    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.token_embedding = nn.Embedding(VOCABULARY_SIZE, WIDTH)
        self.position_embedding = nn.Parameter(torch.zeros(512, WIDTH))
        self.norm = nn.LayerNorm(WIDTH)
        self.layers = nn.ModuleList(EncoderLayer() for _ in range(LAYER_COUNT))
        self.head = nn.Linear(WIDTH, class_count)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        mask = ids != 0
        x = self.norm(self.token_embedding(ids) + self.position_embedding[: ids.shape[1]])
        for layer in self.layers:
            x = layer(x, mask[:, None, None, :])
        return self.head((x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))


def make_batches(rows: list[tuple[list[int], int]], batch_size: int, multiple: int, pad_left: bool) -> list[Batch]:
    rows = sorted(rows, key=lambda row: len(row[0]))
    batches = []
    for start in range(0, len(rows), batch_size):
        chunk = rows[start : start + batch_size]
        length = -(-max(4, len(chunk[-1][0])) // multiple) * multiple
        padded = [[0] * (length - len(ids)) + ids if pad_left else ids + [0] * (length - len(ids)) for ids, _ in chunk]
        batches.append((torch.tensor(padded, device="cuda"), torch.tensor([label for _, label in chunk], device="cuda")))
    return batches


def capture_graphs(run_step: Callable[[torch.Tensor, torch.Tensor], None], batches: list[Batch]) -> Callable[..., None]:
    """Returns a function that has the effect of `run_step`, by replaying the graph of the batch's shape."""
    examples = {ids.shape: (ids.clone(), labels.clone()) for ids, labels in batches}
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for ids, labels in examples.values():
            run_step(ids, labels)
    torch.cuda.synchronize()
    pool = torch.cuda.graph_pool_handle()
    graphs = {shape: torch.cuda.CUDAGraph() for shape in examples}
    for shape, graph in graphs.items():
        with torch.cuda.graph(graph, pool=pool, stream=stream):
            run_step(*examples[shape])

    def replay_step(ids: torch.Tensor, labels: torch.Tensor) -> None:
        static_ids, static_labels = examples[ids.shape]
        static_ids.copy_(ids)
        static_labels.copy_(labels)
        graphs[ids.shape].replay()

    return replay_step


def time_epoch(run_step: Callable[..., None], batches: list[Batch], epoch_count: int) -> float:
    """The seconds of the fastest epoch."""
    durations = []
    for _ in range(epoch_count):
        random.shuffle(batches)
        torch.cuda.synchronize()
        start = time.perf_counter()
        for ids, labels in batches:
            run_step(ids, labels)
        torch.cuda.synchronize()
        durations.append(time.perf_counter() - start)
    return min(durations)


def time_training(model: nn.Module, batches: list[Batch], is_transformer: bool) -> dict[str, float]:
    optimizer = torch.optim.AdamW(model.parameters(), 2.5e-5 if is_transformer else 1e-3, weight_decay=0, fused=True, capturable=True)

    def run_step(ids: torch.Tensor, labels: torch.Tensor) -> None:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=is_transformer, cache_enabled=False):
            loss = functional.cross_entropy(model(ids), labels)
        loss.backward()
        if is_transformer:
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    eager_seconds = time_epoch(run_step, batches, 2)
    return {"PyTorch, eager": eager_seconds, "PyTorch, CUDA graphs": time_epoch(capture_graphs(run_step, batches), batches, 3)}


def time_encoding(tokenizer: Tokenizer, texts: list[str]) -> dict[str, float]:
    """Tokenises and encodes `texts` in fp16, in batches of 512."""
    model = Encoder(2).cuda().half().eval()
    durations = []
    for _ in range(2):
        start = time.perf_counter()
        rows = [(encoding.ids, 0) for encoding in tokenizer.encode_batch_fast(texts)]
        batches = make_batches(rows, 512, 8, pad_left=False)
        with torch.inference_mode():
            torch.cat([model(ids) for ids, _ in batches]).cpu()
        durations.append(time.perf_counter() - start)
    return {"PyTorch fp16, batches of 512": min(durations)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["lstm", "bilstm", "cnn", "gru", "cell", "finetune", "encode"])
    parser.add_argument("--dataset", default="sst-fine")
    parser.add_argument("--tokenizer", type=Path, help="the tokenizer.json for finetune and encode; its padding id must be 0")
    parser.add_argument("--texts", type=Path, help="the file for encode, with one text on each line")
    args = parser.parse_args()
    torch.backends.cuda.matmul.allow_tf32 = True
    rows = load(args.dataset, "train")
    class_count = 1 + max(label for _, label in rows)
    if args.kind == "encode":
        seconds = time_encoding(Tokenizer.from_file(str(args.tokenizer)), args.texts.read_text().splitlines())
    elif args.kind == "finetune":
        tokenizer = Tokenizer.from_file(str(args.tokenizer))
        batches = make_batches([(tokenizer.encode(text).ids, label) for text, label in rows], 32, 8, pad_left=False)
        seconds = time_training(Encoder(class_count).cuda(), batches, is_transformer=True)
    else:
        index = {word: i + 1 for i, word in enumerate(dict.fromkeys(word for text, _ in rows for word in tokens(text)))}
        batches = make_batches([([index[word] for word in tokens(text)], label) for text, label in rows], 32, 1, pad_left=True)
        network = Network(args.kind, len(index) + 1, 300, 128, class_count, sparse=False).cuda()
        seconds = time_training(network, batches, is_transformer=False)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main()
