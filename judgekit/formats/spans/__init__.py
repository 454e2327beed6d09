"""Formats that store a run as spans, one for each model or tool call."""

from typing import Any

from judgekit.formats.spans import _jaeger, _mlflow, _phoenix

FORMATS: tuple[Any, ...] = (
    (("mlflow",), _mlflow.is_mlflow, _mlflow.read_mlflow),
    (("jaeger",), _jaeger.is_jaeger, _jaeger.read_jaeger),
    (("phoenix", "openinference"), _phoenix.is_phoenix, _phoenix.read_phoenix),
)
