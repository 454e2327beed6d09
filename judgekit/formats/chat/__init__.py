"""Formats that store a run as a list of messages."""
