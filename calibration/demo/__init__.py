"""The demo's traces, cases, model-labelled gold set and recorded answers, shipped as `judgekit.demo`."""
