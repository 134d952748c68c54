"""Runs the default embedding model, a BERT with a SentencePiece vocabulary, in ONNX Runtime.

Its makers' weights are converted once, to one byte each. The word vectors, four fifths of the model, stay in
a file, from which each text's are read. Mapped, much of it would count as this process's memory.
"""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray

from souveraine_memfs.search.tokenizer import Tokenizer
from souveraine_memfs.search.vectors import Floats

WEIGHTS, VOCABULARY, CONFIG = "model.safetensors", "sentencepiece.bpe.model", "config.json"
_LAYERS, _WORDS, _SCALES = "layers.onnx", "words.npy", "scales.npy"
_MAX_TOKENS = 128
"""The length that the model was trained on. The rest of a text is found by keywords."""
_START, _END, _UNKNOWN = 0, 2, 3
"""The model's numbers for these tokens. For any other it uses SentencePiece's number plus one."""
_LAYER_RANGE = 63
"""Not 127, with which sums overflow on x86 processors that lack VNNI."""
_ROWS_AT_ONCE = 8192


class Bert:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = Tokenizer(folder / VOCABULARY)
        options = onnxruntime.SessionOptions()
        options.enable_cpu_mem_arena = False
        # With one thread it runs in its caller's, at its caller's priority.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._layers = onnxruntime.InferenceSession(folder / _LAYERS, options, ["CPUExecutionProvider"])
        words = np.load(folder / _WORDS, "r")
        self._start, self._width = words.offset, words.shape[1]
        self._words, self._scales = (folder / _WORDS).open("rb", 0), np.load(folder / _SCALES)

    def embed(self, text: str) -> Floats:
        pieces = self._tokenizer.encode(text)[: _MAX_TOKENS - 2]
        tokens = [_START, *(piece + 1 if piece else _UNKNOWN for piece in pieces), _END]
        rows = [os.pread(self._words.fileno(), self._width, self._start + self._width * n) for n in tokens]
        words = np.frombuffer(b"".join(rows), np.int8).reshape(len(tokens), -1) * self._scales[tokens, None]
        [states] = self._layers.run(None, {"words": words[None], "positions": np.arange(len(tokens))})
        vector: Floats = states[0].mean(axis=0)
        return vector


def convert(folder: Path) -> None:
    """Replaces the downloaded weights in `folder` with the files that `Bert` reads."""
    weights = _read_safetensors(folder / WEIGHTS)
    words = weights["embeddings.word_embeddings.weight"]
    parts = [_quantized(words[at : at + _ROWS_AT_ONCE], 127) for at in range(0, len(words), _ROWS_AT_ONCE)]
    for name, arrays in zip((_WORDS, _SCALES), zip(*parts, strict=True), strict=True):
        np.save(folder / name, np.concatenate(arrays))
    (folder / _LAYERS).write_bytes(_layers(weights, json.loads((folder / CONFIG).read_bytes())))
    (folder / WEIGHTS).unlink()


def _read_safetensors(path: Path) -> dict[str, Floats]:
    """Maps the file, which the `safetensors` package would copy into memory."""
    raw = np.memmap(path, np.uint8, "r")
    start = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    return {
        name: raw[start:][slice(*tensor["data_offsets"])].view("<f4").reshape(tensor["shape"])
        for name, tensor in json.loads(raw[8:start].tobytes()).items()
        if tensor.get("dtype") == "F32"
    }


def _quantized(matrix: Floats, largest: int) -> tuple[NDArray[np.int8], Floats]:
    """Whole numbers up to `largest`, and each row's scale."""
    scales = np.abs(matrix).max(axis=1).clip(min=1e-12) / largest
    return (matrix / scales[:, None]).round().astype(np.int8), scales


def _layers(weights: dict[str, Floats], config: dict[str, Any]) -> bytes:
    """An ONNX model that takes one text's word vectors and positions, and gives its tokens' states."""
    from onnx import TensorProto, helper, numpy_helper

    nodes: list[Any] = []
    constants: list[Any] = []
    runtime = "com.microsoft"

    def constant(array: NDArray[Any]) -> str:
        constants.append(numpy_helper.from_array(array, name := f"constant{len(constants)}"))
        return name

    def node(kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [each if isinstance(each, str) else constant(each) for each in inputs]
        nodes.append(helper.make_node(kind, names, [output := f"node{len(nodes)}"], **attributes))
        return output

    def dense(states: str, name: str) -> str:
        matrix, scales = _quantized(weights[f"{name}.weight"], _LAYER_RANGE)
        bias = weights[f"{name}.bias"]
        return node("DynamicQuantizeMatMul", states, matrix.T, scales, "", bias, domain=runtime)

    def normalized_sum(one: str, other: str, name: str) -> str:
        scale, bias = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
        epsilon = config["layer_norm_eps"]
        return node("LayerNormalization", node("Add", one, other), scale, bias, epsilon=epsilon)

    positions = weights["embeddings.position_embeddings.weight"]
    positions = positions + weights["embeddings.token_type_embeddings.weight"][0]
    states = normalized_sum("words", node("Gather", positions, "positions"), "embeddings")
    for number in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        parts = [dense(states, f"{layer}.attention.self.{part}") for part in ("query", "key", "value")]
        mixed = node("MultiHeadAttention", *parts, domain=runtime, num_heads=config["num_attention_heads"])
        mixed = dense(mixed, f"{layer}.attention.output.dense")
        states = normalized_sum(mixed, states, f"{layer}.attention.output")
        wide = node("Gelu", dense(states, f"{layer}.intermediate.dense"), domain=runtime)
        states = normalized_sum(dense(wide, f"{layer}.output.dense"), states, f"{layer}.output")
    shape: list[int | str] = [1, "tokens", config["hidden_size"]]
    inputs = [
        helper.make_tensor_value_info("words", TensorProto.FLOAT, shape),
        helper.make_tensor_value_info("positions", TensorProto.INT64, ["tokens"]),
    ]
    output = helper.make_tensor_value_info(states, TensorProto.FLOAT, shape)
    graph = helper.make_graph(nodes, "bert", inputs, [output], constants)
    operators = [helper.make_opsetid("", 17), helper.make_opsetid(runtime, 1)]
    return bytes(helper.make_model(graph, ir_version=8, opset_imports=operators).SerializeToString())
