"""Turns a published XLM-RoBERTa sentence encoder into the files that `Encoder` runs."""

import json
import shutil
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (importing it lets numpy hold bfloat16 weights)
import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from sidecar.search.codec import Floats
from sidecar.search.meaning.model_files import GRAPH, TOKEN_TABLE, TOKENIZER, write_manifest

_CONFIG, _POOLING, _WEIGHTS = "config.json", "1_Pooling/config.json", "model.safetensors"
SOURCE_FILES = (_CONFIG, _POOLING, TOKENIZER, _WEIGHTS)
_RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's own operators
# Weights get 7 bits. With 8, sums of products overflow on x86 processors that lack VNNI.
_MAX_WEIGHT = 63
_FIRST_POSITION = 2  # RoBERTa counts positions from after its padding id


def read_config(source: Path) -> dict[str, Any]:
    """Raises if the model is of another kind."""
    config: dict[str, Any] = json.loads((source / _CONFIG).read_bytes())
    if (config["model_type"], config.get("hidden_act")) != ("xlm-roberta", "gelu"):
        raise ValueError(f"it is a {config['model_type']} model, and only xlm-roberta is supported")
    return config


def convert(model: str, source: Path, target: Path) -> None:
    config = read_config(source)
    pooling = json.loads((source / _POOLING).read_bytes())
    if not (pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls"):
        raise ValueError("only models that pool by their first token are supported")
    weights = load_file(source / _WEIGHTS)
    weights.pop("embeddings.word_embeddings.weight").astype("<f2").tofile(target / TOKEN_TABLE)
    graph = _Graph({name: each.astype(np.float32) for name, each in weights.items()}, config).serialized()
    (target / GRAPH).write_bytes(graph)
    shutil.copyfile(source / TOKENIZER, target / TOKENIZER)
    write_manifest(target, model, config["hidden_size"])


class _Graph:
    """From one text's token vectors to its unit vector. Each method returns the name of the value that it adds."""

    def __init__(self, weights: dict[str, Floats], config: dict[str, Any]) -> None:
        self._weights = weights
        self._config = config
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def serialized(self) -> bytes:
        width, layers = self._config["hidden_size"], self._config["num_hidden_layers"]
        positions = self._weights["embeddings.position_embeddings.weight"][_FIRST_POSITION:]
        positions = positions + self._weights["embeddings.token_type_embeddings.weight"][0]
        used = self._add("Slice", positions, [0], self._add("Shape", "tokens", start=1, end=2))
        state = self._normalized_sum("tokens", used, "embeddings")
        for layer in range(layers):
            # Only the first token's vector is the result, so the last layer computes no other.
            wanted = self._add("Slice", state, [0], [1], [1]) if layer == layers - 1 else state
            state = self._layer(state, wanted, f"encoder.layer.{layer}")
        result = self._add("LpNormalization", state)
        graph = helper.make_graph(
            self._nodes,
            "encoder",
            [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, [1, "length", width])],
            [helper.make_tensor_value_info(result, TensorProto.FLOAT, [1, 1, width])],
            self._constants,
        )
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        return bytes(helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString())

    def _layer(self, state: str, wanted: str, name: str) -> str:
        attended = self._add(
            "MultiHeadAttention",
            self._dense(wanted, f"{name}.attention.self.query"),
            self._dense(state, f"{name}.attention.self.key"),
            self._dense(state, f"{name}.attention.self.value"),
            domain=_RUNTIME,
            num_heads=self._config["num_attention_heads"],
        )
        attended = self._dense(attended, f"{name}.attention.output.dense")
        state = self._normalized_sum(attended, wanted, f"{name}.attention.output")
        inner = self._add("Gelu", self._dense(state, f"{name}.intermediate.dense"), domain=_RUNTIME)
        return self._normalized_sum(self._dense(inner, f"{name}.output.dense"), state, f"{name}.output")

    def _dense(self, value: str, name: str) -> str:
        """In 8-bit integers. Each token is scaled alone, or the few with huge values would blur the rest."""
        weight = self._weights[f"{name}.weight"].T
        steps = np.abs(weight).max(axis=0).clip(1e-12) / _MAX_WEIGHT
        scales = self._add("ReduceMax", self._add("Abs", value), axes=[-1])
        scaled = self._add("Div", value, scales)
        integers = np.round(weight / steps).astype(np.int8)
        product = self._add("DynamicQuantizeMatMul", scaled, integers, steps, domain=_RUNTIME)
        return self._add("Add", self._add("Mul", product, scales), self._weights[f"{name}.bias"])

    def _normalized_sum(self, first: str, second: str, name: str) -> str:
        return self._add(
            "LayerNormalization",
            self._add("Add", first, second),
            self._weights[f"{name}.LayerNorm.weight"],
            self._weights[f"{name}.LayerNorm.bias"],
            epsilon=self._config["layer_norm_eps"],
        )

    def _add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """An input is the name of a value, or a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, values: Any) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name
