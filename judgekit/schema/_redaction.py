"""What a suite hides, beside the credentials that are always hidden."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from judgekit.schema._base import Pattern, Settings, Texts, as_list


class Redaction(Settings):
    """A suite's `redact` key.

    >>> Redaction(fields="customer.address", emails=True).fields
    ['customer.address']
    """

    fields: Texts = Field(default_factory=list)
    """Dotted paths, matched against the end of a value's own path. Names are globs."""
    patterns: Annotated[list[Pattern], BeforeValidator(as_list)] = Field(default_factory=list)
    """The whole match is hidden, or only the group named `value` where there is one."""
    emails: bool = False
    phones: bool = False
    cards: bool = False
