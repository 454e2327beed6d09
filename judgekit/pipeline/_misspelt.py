"""Rules whose tool is misspelt: they can never be broken, and so would look kept."""

from collections.abc import Iterator
from difflib import get_close_matches

from judgekit.schema import Notice, Rules, is_named, own_name

_LIKENESS = 0.85


def guarded_tools(rules: Rules) -> set[str]:
    """The tools of the rules that hold whenever their tool is never called."""
    return {
        *rules.forbidden_tools,
        *rules.max_calls,
        *(rule.tool for rule in rules.forbidden_arguments),
        *(rule.tool for rule in rules.once),
        *(order.then for order in rules.call_order),
    }


def misspelt_tools(guarded: set[str], known: set[str]) -> Iterator[Notice]:
    """A forbidden tool is often absent, so only a name that is close to a known one is told."""
    spellings = {name: tool for tool in sorted(known) for name in (own_name(tool), tool.lower())}
    for name in sorted(guarded):
        if any(is_named(tool, name) for tool in known):
            continue
        for near in get_close_matches(name.lower(), spellings, n=1, cutoff=_LIKENESS):
            cause = f'A rule names "{name}", which no trace has. Did you mean "{spellings[near]}"?'
            yield Notice(cause=cause, unreadable=False)
