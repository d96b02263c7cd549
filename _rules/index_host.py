"""Bring the chromadb index up to date and ask it one question, as a child process.

The request comes on stdin as JSON. In a child, a stalled download can be ended, a damaged index
cannot bring parrot down, and the model's memory is given back.
"""

import fcntl
import hashlib
import json
import math
import re
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

type Embedder = Callable[[Sequence[str]], list[list[float]]]
NO_MODEL = 3
"""The exit code when the model cannot be loaded."""
_DIMENSIONS = 1024
_BATCH = 64


def main() -> None:
    request = json.load(sys.stdin)
    embed, kind = by_words, "words"
    if request["model"]:
        try:
            embed, kind = by_meaning(request["model"])
        except Exception as error:  # three libraries, none with a common base for its errors
            print(error, file=sys.stderr)
            sys.exit(NO_MODEL)
    import chromadb  # before the lock is taken, since it is slow
    from chromadb.config import Settings

    # chromadb does not keep two processes from making or changing one folder together.
    with Path("lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if request["rebuild"]:
            shutil.rmtree(kind, ignore_errors=True)
        client: Any = chromadb.PersistentClient(kind, Settings(anonymized_telemetry=False))
        try:
            found = _nearest(
                client, request["documents"], request["query"], embed, request["limit"]
            )
        finally:
            client.close()
    json.dump(found, sys.stdout)


def _nearest(
    client: Any, documents: Mapping[str, str], query: str, embed: Embedder, limit: int
) -> list[tuple[str, float]]:
    """Return the names of the nearest documents with their cosine similarity, best first."""
    # No embedding function: chromadb's default one would download a model.
    index = client.get_or_create_collection(
        "rules", metadata={"hnsw:space": "cosine"}, embedding_function=None
    )
    names = {_digest(f"{name}\n{text}".encode()): name for name, text in documents.items()}
    stored = set(index.get(include=[])["ids"])
    stale, new = sorted(stored - names.keys()), sorted(names.keys() - stored)
    for start in range(0, len(stale), _BATCH):
        index.delete(ids=stale[start : start + _BATCH])
    for start in range(0, len(new), _BATCH):
        batch = new[start : start + _BATCH]
        index.add(ids=batch, embeddings=embed([documents[names[each]] for each in batch]))
    found = index.query(query_embeddings=embed([query]), n_results=min(limit, len(names)))
    pairs = zip(found["ids"][0], found["distances"][0], strict=True)
    return [(names[each], 1 - distance) for each, distance in pairs]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def by_words(texts: Sequence[str]) -> list[list[float]]:
    """Embed texts with no model, so that those which share words or word stems are close."""
    vectors = []
    for text in texts:
        vector = [1e-6] * _DIMENSIONS
        for word in re.findall(r"[a-z0-9]+", text.lower()):
            for feature in {word, word[:5]}:
                slot = int.from_bytes(hashlib.sha256(feature.encode()).digest()[:4]) % _DIMENSIONS
                vector[slot] += 1
        vectors.append([math.sqrt(value) for value in vector])
    return vectors


def by_meaning(model: str) -> tuple[Embedder, str]:
    """Load an embedding model, and return it with the name of the index that holds its vectors.

    `model` is an absolute folder, or a name on huggingface.co.
    """
    import numpy
    import onnxruntime
    from tokenizers import Tokenizer

    onnxruntime.disable_telemetry_events()
    if model.startswith("/"):
        nested = Path(model, "onnx/model.onnx")
        words = Path(model, "tokenizer.json")
        weights = nested if nested.exists() else Path(model, "model.onnx")
    else:
        words, weights = (
            _downloaded(model, name) for name in ("tokenizer.json", "onnx/model.onnx")
        )
    tokenizer = Tokenizer.from_file(str(words))
    session = onnxruntime.InferenceSession(str(weights), providers=["CPUExecutionProvider"])
    tokenizer.enable_truncation(256)
    tokenizer.enable_padding()

    def embed(texts: Sequence[str]) -> list[list[float]]:
        encoded = tokenizer.encode_batch(list(texts))
        ids = numpy.array([each.ids for each in encoded], dtype=numpy.int64)
        mask = numpy.array([each.attention_mask for each in encoded], dtype=numpy.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": numpy.zeros_like(ids)}
        tokens = numpy.asarray(session.run(None, inputs)[0])
        return ((tokens * mask[..., None]).sum(1) / mask.sum(1, keepdims=True)).tolist()

    return embed, f"meaning-{_digest(weights.read_bytes())}"


def _downloaded(model: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(model, name)
    return Path(cached if isinstance(cached, str) else hf_hub_download(model, name))


if __name__ == "__main__":
    main()
