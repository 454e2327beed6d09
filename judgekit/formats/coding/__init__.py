"""Coding agents' logs."""
