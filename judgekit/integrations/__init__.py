"""judgekit inside other tools. Each needs its own extra."""
