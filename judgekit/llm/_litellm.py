"""litellm, imported on first use."""

import os
import warnings
from functools import cache
from importlib import import_module
from typing import Any


@cache
def litellm() -> Any:
    """The module, kept from downloading lists and from loading a stray .env file."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    # pydantic's remarks on litellm's own types, which Claude's and Gemini's users would see.
    warnings.filterwarnings("ignore", "Items? .* using the `ReadOnly` qualifier", UserWarning)
    module: Any = import_module("litellm")
    module.suppress_debug_info = True
    module.disable_hf_tokenizer_download = True
    return module
