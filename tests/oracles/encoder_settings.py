"""Computes with sentence-transformers how a model's settings files change its sentence vectors.

It adds such files to the tiny models that encoders.py wrote, and writes tests/fixtures/encoders/settings.json.
"""

import json
import shutil
import tempfile
from pathlib import Path

from sentence_transformers import SentenceTransformer

FIXTURES = Path(__file__).parent.parent / "fixtures" / "encoders"
TEXTS = ["the Dull film", "good book"]
ACCENTED_TEXTS = ["the Dull film", "good café", "not好"]
TOKENIZER = "tokenizer_config.json"

# A model, a file that is added to it, the content of that file, and the texts.
CASES: list[tuple[str, str, dict[str, object], list[str]]] = [
    ("bert", TOKENIZER, {"do_lower_case": False}, ACCENTED_TEXTS),
    ("distilbert", TOKENIZER, {"strip_accents": False, "tokenize_chinese_chars": False}, ACCENTED_TEXTS),
    ("roberta", TOKENIZER, {"add_prefix_space": True}, TEXTS),
    ("xlm-roberta", TOKENIZER, {"add_prefix_space": False}, TEXTS),
    ("bert", TOKENIZER, {"do_lower_case": False, "tokenizer_class": "PreTrainedTokenizerFast"}, TEXTS),
    ("e5", "config_sentence_transformers.json", {"truncate_dim": 3}, TEXTS),
]


def main() -> None:
    results = []
    for model, file, content, texts in CASES:
        with tempfile.TemporaryDirectory() as directory:
            shutil.copytree(FIXTURES / model, directory, dirs_exist_ok=True)
            Path(directory, file).write_text(json.dumps(content))
            pooling = Path(directory, "1_Pooling", "config.json")
            if pooling.exists():
                pooling.write_text(json.dumps(json.loads(pooling.read_text()) | {"word_embedding_dimension": 8}))
                modules = json.loads(Path(directory, "modules.json").read_text())
                for index, (module, path) in enumerate(zip(modules, ["", "1_Pooling", "2_Normalize"])):
                    module |= {"idx": index, "name": str(index), "path": path}
                Path(directory, "modules.json").write_text(json.dumps(modules))
            vectors = SentenceTransformer(directory, device="cpu").float().encode(texts, batch_size=1)
        rows = [[round(value, 7) for value in row] for row in vectors.tolist()]
        results.append({"model": model, "rows": rows, "file": file, "content": content, "texts": texts})
    (FIXTURES / "settings.json").write_text(json.dumps(results, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
