"""The demo's traces, cases and model-labelled gold set, shipped as `judgekit.demo`."""
