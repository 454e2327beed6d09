"""The well-known shapes of credentials, for the rule that finds them and for redaction."""

import re

# Each shape, after the texts of which it always holds one: those are much quicker to look for.
_SHAPES = {
    "sk-": r"sk-(?=[\w-]{0,64}[0-9A-Z])[\w-]{20,}",  # OpenAI, Anthropic and their imitators
    "k_live_ k_test_": r"[sr]k_(?:live|test)_[0-9A-Za-z]{16,}",  # Stripe
    "AKIA ASIA": r"(?:AKIA|ASIA)[0-9A-Z]{16}",  # AWS
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_": r"gh[pousr]_[0-9A-Za-z]{30,}|github_pat_\w{22,}",
    "glpat-": r"glpat-[\w-]{20,}",
    "xox xapp-": r"(?:xox[abeprs]|xapp-\d)-[0-9A-Za-z-]{10,}",  # Slack
    "hooks.slack.com/": r"(?<=hooks\.slack\.com/services/)T\w+/B\w+/\w{20,}",
    "/api/webhooks/": r"(?<=/api/webhooks/)\d{15,22}/[\w-]{40,}",  # Discord
    ":AA": r"(?:bot)?\d{8,12}:AA[\w-]{33}",  # Telegram
    "whsec_": r"whsec_[0-9A-Za-z+/=]{20,}",  # Stripe's webhooks
    "lsv2_": r"lsv2_(?:pt|sk)_\w{20,}",  # LangSmith
    "xai- pplx- tvly-": r"(?:xai|pplx|tvly(?:-dev|-prod)?)-[0-9A-Za-z]{30,}",
    "pypi-AgE": r"pypi-AgE[\w-]{30,}",
    "SG.": r"SG\.[\w-]{22}\.[\w-]{43}",  # SendGrid
    "AIza ya29.": r"AIza[\w-]{35}|ya29\.[\w-]{20,}",  # Google
    "hf_ npm_ gsk_": r"(?:hf|npm|gsk)_[0-9A-Za-z]{30,}",
    "eyJ": r"(?<![_-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,}",  # JSON Web Token
    "-----BEGIN": (
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?:[\w\s+/=\\:,.]++|-(?!----))*+"
        r"(?:-----END [A-Z ]{0,40}-----)?"
    ),
    # What the recorder leaves of a credential still shows that one was there.
    "[REDACTED:": r"\[REDACTED:credential:\d+\]",
}
CREDENTIAL_MARKS = tuple(mark for marks in _SHAPES for mark in marks.split())
# A credential starts a word, or follows a line break that JSON has escaped.
CREDENTIAL = re.compile(
    rf"(?:(?<![0-9A-Za-z])|(?<=\\[nt]))(?:{'|'.join(_SHAPES.values())})", re.ASCII
)
PLACEHOLDER = re.compile(r"\[REDACTED:[a-z]+:\d{1,9}\]")
