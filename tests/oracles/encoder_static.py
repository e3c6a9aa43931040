"""Writes tiny random model2vec models to tests/fixtures/encoders, and the vectors that model2vec computes to static.json."""

import numpy as np
from encoders import FIXTURES, TEXTS, unigram_tokenizer, wordpiece_tokenizer, write
from model2vec import StaticModel

STATIC_TEXTS = [*TEXTS, "好 ?", "  good  film "]


def save_model(name: str, model: StaticModel) -> dict[str, object]:
    model.save_pretrained(FIXTURES / name)
    (FIXTURES / name / "README.md").unlink()
    loaded = StaticModel.from_pretrained(FIXTURES / name)
    # model2vec would round its output to the table's precision.
    loaded.embedding = loaded.embedding.astype(np.float32)
    rows = loaded.encode(STATIC_TEXTS, max_length=None).tolist()
    return {"model": name, "rows": [[round(value, 7) for value in row] for row in rows]}


def main() -> None:
    generator = np.random.default_rng(0)
    wordpiece, unigram = wordpiece_tokenizer(), unigram_tokenizer()
    table = generator.normal(size=(wordpiece.get_vocab_size(), 8)).astype(np.float16)
    centroids = generator.integers(-127, 128, size=(10, 8), dtype=np.int8)
    mapping = generator.integers(len(centroids), size=unigram.get_vocab_size(), dtype=np.int32)
    weights = generator.uniform(0, 0.02, size=len(mapping))
    results = [
        save_model("model2vec", StaticModel(table, wordpiece, {"model_type": "model2vec"}, normalize=True)),
        save_model("model2vec-int8", StaticModel(centroids, unigram, weights=weights, token_mapping=mapping)),
    ]
    write(FIXTURES / "static.json", {"texts": STATIC_TEXTS, "models": results, "classifiers": []})


if __name__ == "__main__":
    main()
