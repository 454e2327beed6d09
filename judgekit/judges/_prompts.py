"""The Jinja templates: judgekit's own, and a user's in their place."""

import json
from functools import partial
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2

from judgekit.schema import InputError, fingerprint


class Prompts:
    def __init__(self, folder: str | PathLike[str] | None = None) -> None:
        self._folder = Path(folder).expanduser() if folder else None
        sources = _templates_in(Path(str(files("judgekit.prompts"))))
        own: dict[str, str] = {}
        if self._folder:
            own = _templates_in(self._folder)
            if not own.keys() & sources.keys():
                cause = f"no template to override. Give one of these names: {', '.join(sources)}."
                raise InputError(cause, self._folder)
        # judgekit's own answer check is on the rules' side, and no part of the judge of a trace.
        judging = {name: text for name, text in sources.items() if not name.startswith("answer")}
        self.fingerprint = fingerprint(judging | own)
        self._environment = jinja2.Environment(
            loader=jinja2.DictLoader(sources | own),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._environment.filters |= {
            "fence": _fence,
            "json": partial(json.dumps, ensure_ascii=False),
        }

    def render(self, name: str, **values: Any) -> str:
        try:
            return self._environment.get_template(name).render(values).strip()
        except jinja2.TemplateError as error:
            path = (self._folder or Path()) / (getattr(error, "name", None) or name)
            cause = f"the template cannot be used: {error}."
            raise InputError(cause, path, getattr(error, "lineno", None)) from None


def _templates_in(folder: Path) -> dict[str, str]:
    paths = sorted(folder.glob("*.j2"))
    try:
        return {path.name: path.read_text("utf-8-sig") for path in paths}
    except UnicodeDecodeError:
        raise InputError("a template is not UTF-8 text. Save it as UTF-8.", folder) from None


def _fence(text: str) -> str:
    """Tags that carry the text's own hash, which the text therefore cannot hold."""
    mark = fingerprint(text, length=8)
    return f"<data {mark}>\n{text.strip()}\n</data {mark}>"
