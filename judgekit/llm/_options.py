"""A judge's extra arguments for litellm, and the secrets among them."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from judgekit.schema import InputError, fingerprint

Options = dict[str, Any]

_SECRET_NAME = re.compile(r"key|secret|password|authorization|credential|token$|headers", re.I)
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_ADDRESSES = ("api_base", "base_url")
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
    filled = dict(_replaced(options, _variable))
    for name in {"extra_headers", "headers"} & filled.keys():  # YAML reads 7 as a number
        filled[name] = {header: str(value) for header, value in (filled[name] or {}).items()}
    return filled


def storable(options: Options) -> Options:
    """Without secrets. A variable that may change the answer is there as a digest."""
    public = without_secret_keys(options)
    return dict(_replaced(public, lambda name: f"${{{name}:{fingerprint(_variable(name))}}}"))


def shareable(options: Options) -> Options:
    """Those that may go to another server: no secret, no variable and no address."""
    public = without_secret_keys(options).items()
    return {k: v for k, v in public if k not in _ADDRESSES and not variables_in(v)}


def without_secret_keys(options: Options) -> Options:
    return {
        name: without_secret_keys(value) if isinstance(value, dict) else value
        for name, value in options.items()
        if not _SECRET_NAME.search(str(name))
    }


def variables_in(value: Any) -> list[str]:
    return [name for text in _texts(value) for name in _VARIABLE.findall(text)]


def secrets_in(options: Options) -> list[str]:
    """What an error must not repeat, longest first. A short one counts only from a `${NAME}`."""
    named = [*_secret_texts(options), *_secret_texts(os.environ)]
    secrets = {part for text in named for part in (text, *text.split()[-1:]) if len(part) >= 8}
    secrets |= {os.environ.get(name, "").strip() for name in variables_in(options)}
    return sorted(secrets - {""}, key=len, reverse=True)


def _secret_texts(values: Mapping[str, Any]) -> Iterator[str]:
    for name, value in values.items():
        if _SECRET_NAME.search(str(name)):
            yield from _texts(value)
        elif isinstance(value, Mapping):
            yield from _secret_texts(value)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)


def _replaced(value: Any, by: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _replaced(item, by) for name, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, by) for item in value]
    return _VARIABLE.sub(lambda found: by(found[1]), value) if isinstance(value, str) else value


def _variable(name: str) -> str:
    if value := os.environ.get(name, "").strip():
        return value
    raise InputError(f"an option names the environment variable {name}, which is empty or not set.")
