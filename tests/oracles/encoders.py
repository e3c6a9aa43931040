"""Computes sentence vectors and probabilities with Hugging Face transformers, as expected values for the encoder tests.

With no arguments: writes a tiny random model of each architecture and file layout to tests/fixtures/encoders, and their
outputs. With `--real FILE`: writes the outputs of real models from the hub to FILE.
"""

import argparse
import io
import json
import math
import string
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sentencepiece
import torch
import transformers
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

FIXTURES = Path(__file__).parent.parent / "fixtures" / "encoders"
WORDS = ["good", "great", "love", "awful", "dull", "hate", "film", "book", "this", "the", "not"]
TEXTS = ["This film is not good.", "", "Dull", "I LOVE the café 好, great book!", "good and awful " * 200, "the [SEP] <s> film"]


@dataclass
class Usage:
    """How sentence-transformers would use a model."""

    model: str
    limit: int
    prefix: str = ""
    cls: bool = False
    normalise: bool = False


REAL = [
    Usage("sentence-transformers/all-MiniLM-L6-v2", 256, normalise=True),
    Usage("intfloat/e5-small-v2", 512, "query: ", normalise=True),
    Usage("sentence-transformers/all-mpnet-base-v2", 384, normalise=True),
    Usage("distilbert/distilbert-base-uncased", 512),
    Usage("FacebookAI/roberta-base", 512),
    Usage("answerdotai/ModernBERT-base", 512),
]
REAL_CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def wordpiece_tokenizer() -> Tokenizer:
    letters = list(string.ascii_lowercase)
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", ":", ".", *letters, *(f"##{letter}" for letter in letters), *WORDS]
    tokenizer = Tokenizer(models.WordPiece({token: index for index, token in enumerate(vocabulary)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    # Published tokenizers have such settings, and sentsh must ignore them.
    tokenizer.enable_padding(length=9)
    tokenizer.enable_truncation(9)
    return tokenizer


def bpe_tokenizer() -> Tokenizer:
    merges = [("t", "h"), ("th", "e"), ("Ġ", "the"), ("o", "o")]
    vocabulary = ["<s>", "<pad>", "</s>", "<unk>", "Ġ", *string.ascii_letters, *(a + b for a, b in merges)]
    tokenizer = Tokenizer(models.BPE({token: index for index, token in enumerate(vocabulary)}, merges, unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    return tokenizer


def unigram_tokenizer() -> Tokenizer:
    vocabulary = ["<s>", "<pad>", "</s>", "<unk>", "▁", *string.ascii_lowercase, *(f"▁{word}" for word in WORDS)]
    tokenizer = Tokenizer(models.Unigram([(token, -1.0) for token in vocabulary], unk_id=3))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    return tokenizer


def write(path: Path, content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, ensure_ascii=False) + "\n", encoding="utf-8")


def windows(usage: Usage, tokenizer: Any, text: str) -> list[list[int]]:
    """The fewest windows of nearly equal length that fit. Each has the special tokens and the prefix."""
    ids = tokenizer(usage.prefix + text.strip())["input_ids"]
    if len(ids) <= usage.limit:
        return [ids]
    start = len(tokenizer(usage.prefix.strip())["input_ids"]) - 1
    content = ids[start:-1]
    size = math.ceil(len(content) / math.ceil(len(content) / (usage.limit - start - 1)))
    return [ids[:start] + content[first : first + size] + ids[-1:] for first in range(0, len(content), size)]


@torch.inference_mode()
def vectors(usage: Usage, tokenizer: Any, model: Any) -> dict[str, object]:
    rows = []
    for text in TEXTS:
        states = [model.float().eval()(torch.tensor([ids])).last_hidden_state[0] for ids in windows(usage, tokenizer, text)]
        pooled = torch.cat([state[:1].expand_as(state) if usage.cls else state for state in states]).mean(0)
        rows.append(torch.nn.functional.normalize(pooled, dim=0) if usage.normalise else pooled)
    return {"model": usage.model, "rows": [[round(value, 7) for value in row.tolist()] for row in rows]}


def probabilities(name: str, tokenizer: Any, model: Any) -> dict[str, object]:
    """The pipeline's probabilities for the texts that fit in one window, in the order of the model's labels."""
    pipeline = transformers.pipeline("text-classification", model.eval(), tokenizer=tokenizer, top_k=None)
    scores = [{entry["label"]: entry["score"] for entry in row} for row in pipeline([text for text in TEXTS if len(text) < 20])]
    return {"model": name, "rows": [[round(row[label], 7) for label in model.config.id2label.values()] for row in scores]}


def tiny_model(kind: str, vocabulary: int, head: Any, **settings: object) -> Any:
    torch.manual_seed(0)
    inner = "hidden_dim" if kind == "distilbert" else "intermediate_size"
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 2, "max_position_embeddings": 26, inner: 12}
    if kind == "modernbert":
        special = {"pad_token_id": 0, "bos_token_id": 2, "cls_token_id": 2, "eos_token_id": 3, "sep_token_id": 3}
        sizes |= {"num_hidden_layers": 3, "global_attn_every_n_layers": 2, "local_attention": 6, **special}
    model = head.from_config(transformers.AutoConfig.for_model(kind, vocab_size=vocabulary, **(sizes | settings)))
    for name, weight in model.named_parameters():
        torch.nn.init.normal_(weight, mean=float("norm.weight" in name.lower()), std=0.3)
    return model


def wrap(tokenizer: Tokenizer, model: Any) -> Any:
    tokenizer.no_padding()
    tokenizer.no_truncation()
    fast_tokenizer: Any = transformers.PreTrainedTokenizerFast
    wrapped = fast_tokenizer(tokenizer_object=tokenizer, model_input_names=["input_ids", "attention_mask"])
    wrapped.pad_token = tokenizer.id_to_token(model.config.pad_token_id)
    return wrapped


def save_tiny_classifier(kind: str, tokenizer: Tokenizer, labels: list[str], **settings: object) -> dict[str, object]:
    head = transformers.AutoModelForSequenceClassification
    model = tiny_model(kind, tokenizer.get_vocab_size(), head, id2label=dict(enumerate(labels)), **settings)
    folder = FIXTURES / f"{kind}-classifier"
    model.save_pretrained(folder)
    write(folder / "tokenizer.json", json.loads(tokenizer.to_str()))
    return probabilities(folder.name, wrap(tokenizer, model), model)


def save_old_bert() -> dict[str, object]:
    """A cased BERT with only vocab.txt, and two PyTorch shards. Its matrices are stored as transposed views."""
    folder = FIXTURES / "bert-shards"
    folder.mkdir(exist_ok=True)
    vocabulary = sorted(wordpiece_tokenizer().get_vocab().items(), key=lambda entry: entry[1])
    tokens = [token for token, _ in vocabulary] + ["[MASK]", "This", "I", "café"]
    (folder / "vocab.txt").write_text("\n".join(tokens) + "\n", encoding="utf-8")
    write(folder / "tokenizer_config.json", {"do_lower_case": False})
    model = tiny_model("bert", len(tokens), transformers.AutoModel)
    model.config.save_pretrained(folder)
    weights = {name: weight.t().contiguous().t() for name, weight in model.state_dict().items()}
    shards = {name: f"pytorch_model-0000{1 + index % 2}-of-00002.bin" for index, name in enumerate(weights)}
    for shard in set(shards.values()):
        torch.save({name: weight for name, weight in weights.items() if shards[name] == shard}, folder / shard)
    write(folder / "pytorch_model.bin.index.json", {"metadata": {}, "weight_map": shards})
    return vectors(Usage(folder.name, 26), transformers.AutoTokenizer.from_pretrained(folder), model)


def save_old_roberta() -> dict[str, object]:
    """A RoBERTa with only vocab.json and merges.txt, and weights in the layout of PyTorch before 1.6."""
    folder = FIXTURES / "roberta-old"
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *sorted(pre_tokenizers.ByteLevel.alphabet()), "th", "the", "Ġthe", "<mask>"]
    write(folder / "vocab.json", {token: index for index, token in enumerate(tokens)})
    (folder / "merges.txt").write_text("#version: 0.2\nt h\nth e\nĠ the\n", encoding="utf-8")
    model = tiny_model("roberta", len(tokens), transformers.AutoModelForMaskedLM).half()
    model.config.save_pretrained(folder)
    torch.save(model.state_dict(), folder / "pytorch_model.bin", _use_new_zipfile_serialization=False)
    return vectors(Usage(folder.name, 24), transformers.AutoTokenizer.from_pretrained(folder), model.base_model)


def save_tiny_model(usage: Usage, kind: str, tokenizer: Tokenizer, head: Any, dtype: torch.dtype) -> dict[str, object]:
    """Saves a random model, and returns its vectors. A BERT model also gets the files of sentence-transformers."""
    model = tiny_model(kind, tokenizer.get_vocab_size(), head)
    folder = FIXTURES / usage.model
    model.to(dtype).save_pretrained(folder, max_shard_size=4000 if kind == "modernbert" else "1GB")
    write(folder / "tokenizer.json", json.loads(tokenizer.to_str()))
    if kind == "bert":
        modules = ["Transformer", "Pooling", *(["Normalize"] if usage.normalise else [])]
        write(folder / "modules.json", [{"type": f"sentence_transformers.models.{name}"} for name in modules])
        write(folder / "sentence_bert_config.json", {"max_seq_length": usage.limit})
        pooling = {"pooling_mode_cls_token": usage.cls, "pooling_mode_mean_tokens": not usage.cls}
        write(folder / "1_Pooling" / "config.json", pooling)
    return vectors(usage, wrap(tokenizer, model), model.base_model)


def train_sentencepiece(**settings: object) -> bytes:
    """A unigram model with a few normalisation rules of its own, because the standard rules take 240 kB."""
    model = io.BytesIO()
    with tempfile.NamedTemporaryFile("w") as rules:
        rules.write("E9\t65\n49\t69\n44\t64\n")
        rules.flush()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(f"{a} {b} {string.ascii_lowercase}." for a in WORDS for b in WORDS),
            model_writer=model,
            vocab_size=45,
            hard_vocab_limit=False,
            normalization_rule_tsv=rules.name,
            minloglevel=2,
            **settings,
        )
    # The model would hold the path of the temporary file.
    proto = ModelProto.FromString(model.getvalue())
    proto.normalizer_spec.ClearField("normalization_rule_tsv")
    return proto.SerializeToString()


def save_variant(usage: Usage, kind: str, file: str, vocabulary: bytes, **settings: object) -> list[dict[str, object]]:
    """Saves a classifier whose tokenizer is only `file`. Returns its vectors and its probabilities."""
    directory = FIXTURES / usage.model
    directory.mkdir(exist_ok=True)
    (directory / file).write_bytes(vocabulary)
    transformers.AutoConfig.for_model(kind, **settings).save_pretrained(directory)
    tokenizer = getattr(transformers, str(settings.get("tokenizer_class", "AutoTokenizer"))).from_pretrained(directory)
    model = tiny_model(kind, len(tokenizer), transformers.AutoModelForSequenceClassification, num_labels=3, **settings)
    model.save_pretrained(directory)
    return [vectors(usage, tokenizer, model.base_model), probabilities(usage.model, tokenizer, model)]


def save_dense_model() -> dict[str, object]:
    """A BERT with two Dense modules: one with tanh, and one with no bias or activation, in a PyTorch file."""
    directory = FIXTURES / "dense"
    # sentence-transformers would truncate the long text, so this is the model's output before the Dense modules.
    pooled = save_tiny_model(Usage(directory.name, 26), "bert", wordpiece_tokenizer(), transformers.AutoModel, torch.float32)
    paths = {"": "Transformer", "1_Pooling": "Pooling", "2_Dense": "Dense", "3_Dense": "Dense", "4_Normalize": "Normalize"}
    modules = [{"name": path or "0", "path": path, "type": f"sentence_transformers.models.{paths[path]}"} for path in paths]
    write(directory / "modules.json", modules)
    write(directory / "1_Pooling" / "config.json", {"word_embedding_dimension": 8, "pooling_mode_mean_tokens": True})
    for path, inputs, outputs, activation in [("2_Dense", 8, 6, "activation.Tanh"), ("3_Dense", 6, 5, "linear.Identity")]:
        layer = torch.nn.Linear(inputs, outputs, bias=path == "2_Dense")
        config = {"in_features": inputs, "out_features": outputs, "bias": layer.bias is not None}
        write(directory / path / "config.json", config | {"activation_function": f"torch.nn.modules.{activation}"})
        weights = {f"linear.{name}": weight for name, weight in layer.state_dict().items()}
        if config["bias"]:
            save_file(weights, directory / path / "model.safetensors")
        else:
            torch.save(weights, directory / path / "pytorch_model.bin")
    features = {"sentence_embedding": torch.tensor(pooled["rows"])}
    for module in list(SentenceTransformer(str(directory), device="cpu"))[2:]:
        features = module(features)
    return pooled | {"rows": [[round(value, 7) for value in row] for row in features["sentence_embedding"].tolist()]}


def save_variants() -> None:
    """Writes the models with relative positions, SentencePiece files, SiLU or Dense modules, and variants.json."""
    tokens = sorted(wordpiece_tokenizer().get_vocab().items(), key=lambda entry: entry[1])
    lines = "\n".join(["<s>", "<pad>", "</s>", "<mask>", *(token for token, _ in tokens)]).encode()
    fairseq = train_sentencepiece()
    pieces = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    deberta = train_sentencepiece(pad_id=0, bos_id=1, eos_id=2, unk_id=3, **pieces)
    version_3 = {
        "relative_attention": True,
        "position_buckets": 8,
        "norm_rel_ebd": "layer_norm",
        "share_att_key": True,
        "pos_att_type": "p2c|c2p",
        "position_biased_input": False,
        "pooler_hidden_size": 8,
    }
    silu = {"hidden_activation": "silu", "classifier_activation": "silu", "tokenizer_class": "BertTokenizer"}
    outputs = [
        save_variant(Usage("mpnet", 150), "mpnet", "vocab.txt", lines, max_position_embeddings=152),
        save_variant(Usage("deberta", 26), "deberta-v2", "spm.model", deberta, **version_3),
        save_variant(Usage("camembert", 24), "camembert", "sentencepiece.bpe.model", fairseq, hidden_act="silu"),
        save_variant(Usage("xlm-roberta-old", 24), "xlm-roberta", "sentencepiece.bpe.model", fairseq),
        save_variant(Usage("modernbert-silu", 26), "modernbert", "vocab.txt", lines + b"\n[MASK]", **silu),
    ]
    results, classifiers = zip(*outputs)
    write(FIXTURES / "variants.json", {"texts": TEXTS, "models": [*results, save_dense_model()], "classifiers": classifiers})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", type=Path, metavar="FILE")
    real = parser.parse_args().real
    base = transformers.AutoModel
    masked = transformers.AutoModelForMaskedLM
    if real:
        load: Any = transformers.AutoTokenizer.from_pretrained
        results = [vectors(usage, load(usage.model), base.from_pretrained(usage.model)) for usage in REAL]
        model = transformers.AutoModelForSequenceClassification.from_pretrained(REAL_CLASSIFIER)
        classifiers = [probabilities(REAL_CLASSIFIER, load(REAL_CLASSIFIER), model)]
    else:
        results = [
            save_tiny_model(Usage("bert", 20, cls=True), "bert", wordpiece_tokenizer(), masked, torch.float16),
            save_tiny_model(Usage("e5", 24, "query: ", normalise=True), "bert", wordpiece_tokenizer(), base, torch.float32),
            save_tiny_model(Usage("distilbert", 26), "distilbert", wordpiece_tokenizer(), masked, torch.float32),
            save_tiny_model(Usage("roberta", 24), "roberta", bpe_tokenizer(), masked, torch.float16),
            save_tiny_model(Usage("xlm-roberta", 24), "xlm-roberta", unigram_tokenizer(), base, torch.bfloat16),
            save_tiny_model(Usage("modernbert", 26), "modernbert", wordpiece_tokenizer(), masked, torch.float32),
            save_old_bert(),
            save_old_roberta(),
        ]
        classifiers = [
            save_tiny_classifier("bert", wordpiece_tokenizer(), ["1 star", "2 stars", "3 stars", "4 stars", "5 stars"]),
            save_tiny_classifier("distilbert", wordpiece_tokenizer(), ["NEGATIVE", "POSITIVE"]),
            save_tiny_classifier("roberta", bpe_tokenizer(), ["LABEL_0", "LABEL_1", "LABEL_2"]),
            save_tiny_classifier("modernbert", wordpiece_tokenizer(), ["neg", "neu", "pos"], classifier_pooling="mean"),
        ]
        save_variants()
    write(real or FIXTURES / "vectors.json", {"texts": TEXTS, "models": results, "classifiers": classifiers})


if __name__ == "__main__":
    main()
