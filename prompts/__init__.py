"""The prompt templates and rubrics, shipped as `judgekit.prompts`."""
