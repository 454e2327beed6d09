"""Choose the tier of cases that a run judges."""

from collections.abc import Iterable

from judgekit.formats import Traces
from judgekit.schema import InputError, Suite, suggestion


def chosen_tags(tags: str | Iterable[str], suite: Suite, traces: Traces) -> list[str]:
    """The tags in lower case. A mistyped one would quietly shrink the run, and is refused."""
    wanted = {tag.strip().casefold() for tag in ([tags] if isinstance(tags, str) else tags)}
    known = {tag.casefold() for case in suite.cases for tag in case.tags}
    if wanted - known:
        known |= {tag.casefold() for trace in traces if trace.case for tag in trace.case.tags}
    if unknown := sorted(wanted - known):
        cure = suggestion(unknown[0], sorted(known)) if known else 'Give the cases their "tags".'
        raise InputError(f'no case has the tag "{unknown[0]}". {cure}')
    return sorted(wanted)
