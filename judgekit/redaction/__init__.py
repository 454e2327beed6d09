"""Hiding secrets from everything that is stored, cached or sent to a model."""

from judgekit.redaction._redactor import Redactor

__all__ = ["Redactor"]
