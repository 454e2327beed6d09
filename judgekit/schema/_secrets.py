"""The well-known shapes of credentials, for the rule that finds them and for redaction."""

import re

_SHAPES = (
    r"sk-(?=[\w-]*[0-9A-Z])[\w-]{20,}",  # OpenAI, Anthropic and their imitators
    r"[sr]k_(?:live|test)_[0-9A-Za-z]{16,}",  # Stripe
    r"(?:AKIA|ASIA)[0-9A-Z]{16}",  # AWS
    r"gh[pousr]_[0-9A-Za-z]{30,}|github_pat_\w{22,}",
    r"glpat-[\w-]{20,}",
    r"xox[abeprs]-[0-9A-Za-z-]{10,}",  # Slack
    r"AIza[\w-]{35}|ya29\.[\w-]{20,}",  # Google
    r"(?:hf|npm|gsk)_[0-9A-Za-z]{30,}",
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}",  # JSON Web Token
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[^-]|-(?!----))*(?:-----END [A-Z ]*PRIVATE KEY-----)?",
)
# A credential starts a word, or follows a line break that JSON has escaped.
CREDENTIAL = re.compile(rf"(?:(?<![0-9A-Za-z])|(?<=\\[nt]))(?:{'|'.join(_SHAPES)})", re.ASCII)
