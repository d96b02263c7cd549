"""Search rules by meaning, through an in-memory chromadb collection."""

import hashlib
import math
import re
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from parrot._base.errors import ParrotError
from parrot._base.text import one_line
from parrot._rules.schema import RuleSpec

type Embedder = Callable[[Sequence[str]], list[list[float]]]
MODEL = "Xenova/all-MiniLM-L6-v2"
_DIMENSIONS = 1024


def text_of(spec: RuleSpec) -> str:
    examples = (example for condition in spec.when for example in condition.examples)
    return "\n".join([spec.name.replace("_", " "), spec.description, *examples])


def search(
    documents: Mapping[str, str], query: str, embed: Embedder, limit: int
) -> list[tuple[str, float]]:
    """Names with their cosine similarity, best first."""
    import chromadb
    from chromadb.config import Settings

    if not documents:
        return []
    client = chromadb.EphemeralClient(Settings(anonymized_telemetry=False))
    # No embedding function: chromadb's default one would download a model.
    name = uuid.uuid4().hex
    index = client.create_collection(
        name, metadata={"hnsw:space": "cosine"}, embedding_function=None
    )
    try:
        names = list(documents)
        for start in range(0, len(names), 64):
            batch = names[start : start + 64]
            vectors: Any = embed([documents[each] for each in batch])
            index.add(ids=batch, embeddings=vectors)
        wanted: Any = embed([query])
        found = index.query(query_embeddings=wanted, n_results=min(limit, len(names)))
    finally:
        client.delete_collection(name)
    distances = (found["distances"] or [[]])[0]
    return [(each, 1 - far) for each, far in zip(found["ids"][0], distances, strict=True)]


def by_words(texts: Sequence[str]) -> list[list[float]]:
    """Needs no model: texts are close when they share words or the starts of words."""
    vectors = []
    for text in texts:
        vector = [1e-6] * _DIMENSIONS
        for word in re.findall(r"[a-z0-9]+", text.lower()):
            for feature in {word, word[:5]}:
                slot = int.from_bytes(hashlib.sha256(feature.encode()).digest()[:4]) % _DIMENSIONS
                vector[slot] += 1
        vectors.append([math.sqrt(value) for value in vector])
    return vectors


def by_meaning(folder: Path | None) -> Embedder:
    """all-MiniLM-L6-v2 in ONNX form, from a folder or from huggingface.co."""
    import numpy
    import onnxruntime
    from tokenizers import Tokenizer

    onnxruntime.disable_telemetry_events()
    try:
        if folder:
            nested = folder / "onnx/model.onnx"
            files = [
                folder / "tokenizer.json",
                nested if nested.exists() else folder / "model.onnx",
            ]
        else:
            from huggingface_hub import hf_hub_download

            files = [hf_hub_download(MODEL, name) for name in ("tokenizer.json", "onnx/model.onnx")]
        tokenizer = Tokenizer.from_file(str(files[0]))
        session = onnxruntime.InferenceSession(str(files[1]), providers=["CPUExecutionProvider"])
    except Exception as error:  # three libraries, none with a common base for its errors
        raise ParrotError(f"cannot load {folder or MODEL}: {one_line(str(error), 160)}") from None
    tokenizer.enable_truncation(256)
    tokenizer.enable_padding()

    def embed(texts: Sequence[str]) -> list[list[float]]:
        encoded = tokenizer.encode_batch(list(texts))
        ids = numpy.array([each.ids for each in encoded], dtype=numpy.int64)
        mask = numpy.array([each.attention_mask for each in encoded], dtype=numpy.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": numpy.zeros_like(ids)}
        tokens = numpy.asarray(session.run(None, inputs)[0])
        return ((tokens * mask[..., None]).sum(1) / mask.sum(1, keepdims=True)).tolist()

    return embed
