"""Embedding vectors, stored at one byte a dimension, which costs no measurable recall."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_SAME_MODEL_DISTANCE = 0.15


class Vectors:
    """Some texts' vectors, with those of two unrelated sentences that show which model made them."""

    def __init__(self, probes: Sequence[Any], rows: Sequence[Any]) -> None:
        matrix = np.array([*probes, *rows], np.float32)
        if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
            raise ValueError("the vectors are not lists of numbers")
        matrix /= np.linalg.norm(matrix, axis=1, keepdims=True).clip(min=1e-12)
        self._probes: Floats = matrix[:2]
        self.rows: Floats = matrix[2:]
        self.probe = self._probes.tobytes()
        self.unrelated = float(np.clip(matrix[0] @ matrix[1], 0, 0.9))
        """The similarity that means nothing. Models differ widely in it."""

    def same_model(self, probe: bytes) -> bool:
        if len(probe) != len(self.probe):
            return False
        return bool(
            np.linalg.norm(np.frombuffer(probe, np.float32) - self._probes.ravel()) < _SAME_MODEL_DISTANCE
        )

    def closeness_to(self, others: "Vectors") -> float:
        """Of the first row to the nearest of `others`: 0 if unrelated or of another model, 1 if the same."""
        if not self.same_model(others.probe):
            return 0
        return (float((others.rows @ self.rows[0]).max()) - self.unrelated) / (1 - self.unrelated)

    def packed(self) -> list[bytes]:
        scaled = self.rows * (127 / np.abs(self.rows).max(axis=1, keepdims=True).clip(min=1e-12))
        return [row.tobytes() for row in scaled.round().astype(np.int8)]
