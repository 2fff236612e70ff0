"""Text to a unit vector, with the files that `conversion` wrote."""

import os
from pathlib import Path

import numpy as np

from sidecar.search.codec import Floats
from sidecar.search.meaning.model_files import GRAPH, TOKEN_TABLE, TOKENIZER, verify

MAX_TOKENS = 256
# XLM-RoBERTa's own ids. Those of its other tokens are SentencePiece's plus one.
_START, _END, _UNKNOWN = 0, 2, 3


class Encoder:
    """Any thread may call it. `run` is nearly all the work: it uses that thread alone, and releases the GIL."""

    def __init__(self, folder: Path) -> None:
        manifest = verify(folder)
        # Otherwise ONNX Runtime reports to Microsoft, starting when it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        import sentencepiece

        onnxruntime.disable_telemetry_events()
        self.id = manifest.checksums[GRAPH]
        self.dimensions = manifest.dimensions
        self._table = folder / TOKEN_TABLE
        # As bytes, since it cannot open every non-ASCII path on Windows.
        self._tokenizer = sentencepiece.SentencePieceProcessor(model_proto=(folder / TOKENIZER).read_bytes())
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every length of text
        self._session = onnxruntime.InferenceSession(
            folder / GRAPH, options, providers=["CPUExecutionProvider"]
        )

    def encode(self, text: str) -> Floats:
        return self.run(self.token_vectors(text))

    def token_vectors(self, text: str) -> Floats:
        """Reads them from disk. The table is nine tenths of the model, and a mapped file counts as memory."""
        pieces = self._tokenizer.encode(text.encode(errors="replace"))[: MAX_TOKENS - 2]
        tokens = [_START, *(piece + 1 if piece else _UNKNOWN for piece in pieces), _END]
        width, rows = 2 * self.dimensions, {}
        with self._table.open("rb", buffering=0) as table:
            for token in set(tokens):
                table.seek(token * width)
                rows[token] = table.read(width)
        halves = np.frombuffer(b"".join(rows[token] for token in tokens), "<f2")
        return halves.astype(np.float32).reshape(1, len(tokens), self.dimensions)

    def run(self, token_vectors: Floats) -> Floats:
        vector: Floats = self._session.run(None, {"tokens": token_vectors})[0][0, 0]
        return vector
