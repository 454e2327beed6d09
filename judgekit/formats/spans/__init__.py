"""Formats that store a run as spans, one for each model or tool call."""
