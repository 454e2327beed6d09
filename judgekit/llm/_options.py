"""A judge's extra arguments for litellm, and the secrets among them."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from judgekit.schema import InputError, fingerprint

Options = dict[str, Any]

_SECRET_NAME = re.compile(
    r"key|secret|passw|auth(?!or(s|ity)?(\b|_))|credential|cookie|token$|headers", re.I
)
_URL_SECRETS = re.compile(r"(?<=://)[^/\s]*@|(?<=\S)\?\S*=\S*")
_URL = re.compile(r"[a-z][a-z0-9+]*://\S+", re.I)
_VARIABLE = re.compile(r"\$\{(\w+)\}")
ADDRESSES = ("api_base", "base_url")
# These would change what is asked, or what comes back, behind the judge's back.
_RESERVED = ("temperature", "model", "messages", "stream")


def parse_options(given: Iterable[str], flag: str) -> Options:
    """From `KEY=VALUE`. A value is JSON or else text, and dots in a key nest it.

    >>> parse_options(["seed=1", "thinking.type=disabled", "extra_headers.X-Team=7"], "--option")
    {'seed': 1, 'thinking': {'type': 'disabled'}, 'extra_headers': {'X-Team': '7'}}
    """
    options: Options = {}
    for each in given:
        key, equals, text = each.partition("=")
        *parents, name = path = key.strip().split(".")
        # Do not print what was typed: it may hold a secret.
        if not equals or not all(re.fullmatch(r"[\w-]+", part) for part in path):
            raise InputError(f"{flag} takes KEY=VALUE, as in {flag} reasoning_effort=low.")
        place = options
        for parent in parents:
            if not isinstance(place.setdefault(parent, {}), dict):
                raise InputError(f"{flag} gives {parent} both a value and keys of its own.")
            place = place[parent]
        is_header = parents and parents[-1].endswith("headers")
        place[name] = text if is_header else _value_of(text, f"{flag} {key}")
    return options


def _value_of(text: str, where: str) -> Any:
    try:
        # Python's spelling too, since the text "False" would count as true.
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        if text.lstrip().startswith(("{", "[")):
            raise InputError(f"{where} is not valid JSON. Check the shell's quotes.") from None
        return text


def key_in(variable: str | None, setting: str) -> str | None:
    if variable is None:
        return None
    if key := os.environ.get(variable, "").strip():
        return key
    # Do not print what was typed: it may be the key itself.
    raise InputError(
        f"{setting} names an environment variable that is empty or not set. "
        f"Give the variable's name, not its value, as in {setting} MY_SERVER_KEY."
    )


def check_options(options: Options) -> None:
    for name in _RESERVED:
        if name in options:
            why = "a judge runs at 0" if name == "temperature" else "the judge sets it"
            raise InputError(f"options cannot hold {name}: {why}.")
    for name in ("extra_body", "extra_headers", "headers"):
        if not isinstance(options.get(name) or {}, Mapping):
            raise InputError(f"the option {name} takes names and values, as in {name}.NAME=VALUE.")


def with_variables(options: Options) -> Options:
    """With each `${NAME}` replaced by that environment variable."""
    filled = dict(_mapped(options, lambda text: _filled(text, _variable)))
    for name in {"extra_headers", "headers"} & filled.keys():  # YAML reads 7 as a number
        filled[name] = {header: str(value) for header, value in (filled[name] or {}).items()}
    return filled


def storable(options: Options) -> Options:
    """Without secrets. A variable that may change the answer is there as a digest."""

    def stored(text: str) -> str:
        text = without_url_secrets(text) if _URL.fullmatch(text) else text
        return _filled(text, lambda name: f"${{{name}:{fingerprint(_variable(name))}}}")

    return dict(_mapped(without_secret_keys(options), stored))


def shareable(options: Options) -> Options:
    """Those that may go to another server: no secret, no variable and no address."""
    public = without_secret_keys(options).items()
    return {k: v for k, v in public if k not in ADDRESSES and not variables_in(v)}


def without_secret_keys(options: Options) -> Options:
    def inside(value: Any) -> Any:
        if isinstance(value, list):
            return [inside(item) for item in value]
        return without_secret_keys(value) if isinstance(value, dict) else value

    return {k: inside(v) for k, v in options.items() if not _SECRET_NAME.search(str(k))}


def without_url_secrets(text: str) -> str:
    """Without the user, the password and the query of any URL.

    >>> without_url_secrets("https://me:p@ss@host/v1?key=1")
    'https://host/v1'
    """
    return _URL_SECRETS.sub("", text)


def variables_in(value: Any) -> list[str]:
    return [name for text in _texts(value) for name in _VARIABLE.findall(text)]


def secrets_in(options: Options) -> list[str]:
    """What an error must not repeat, longest first. A short one counts only from a `${NAME}`."""
    named = [*_secret_texts(options), *_secret_texts(os.environ)]
    secrets = {part for text in named for part in (text, *text.split()[-1:]) if len(part) >= 8}
    secrets |= {os.environ.get(name, "").strip() for name in variables_in(options)}
    return sorted(secrets - {""}, key=len, reverse=True)


def _secret_texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _texts(item) if _SECRET_NAME.search(str(name)) else _secret_texts(item)
    elif isinstance(value, list):
        for item in value:
            yield from _secret_texts(item)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _mapped(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _filled(text: str, value_of: Callable[[str], str]) -> str:
    return _VARIABLE.sub(lambda found: value_of(found[1]), text)


def _variable(name: str) -> str:
    if value := os.environ.get(name, "").strip():
        return value
    raise InputError(f"an option names the environment variable {name}, which is empty or not set.")
