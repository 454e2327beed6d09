"""The demo's traces, cases, gold set and recorded answers, shipped as `judgekit.demo`."""
