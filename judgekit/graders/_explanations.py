"""What may stand around an answer and leave it as it is: a courtesy, the steps, an explanation.

A sentence must have a known shape to count as one of these. Any other makes the answer unclear.
"""

import re
from collections.abc import Collection

from judgekit.graders._numbers import DATE
from judgekit.graders._statements import (
    PRONOUNS,
    Question,
    Tokens,
    content,
    is_doubted,
    is_value,
    places,
    stem,
    tokens,
)
from judgekit.graders._text import SENTENCE_END
from judgekit.graders._wording import ABSTAINS, CONTRAST, LIMITATION, RETRACTION

_OFFER = "|".join(
    "i you can could may do need have want would like 'd to know help assist with for me there is"
    " 's any anything else more further other questions? details? information assistance about"
    " this that it today if ask reach out or".split()
)
_COURTESY = re.compile(
    r"(?:^|(?<=[.!?,\n。！，]))[ *]{0,3}(?:sure(?: thing)?|of course|certainly|ok(?:ay)?|"
    r"(?:hello|hi)(?!,)"
    r"|(?:good|great) question|no problem|you(?:'re| are) welcome|sorry about that"
    r"|(?:i'm |i am )?(?:happy|glad) to help|(?:i )?hope (?:this|that|it) helps"
    r"|thank(?:s| you)(?!,)(?: for (?:asking|waiting|your \w+|\w+ing (?:with )?us))?"
    r"|have a (?:nice|good|great) day|here(?:'s| is) (?:my|the|your) answer"
    r"|(?:based on|according to) (?:the|my|our) (?:search )?"
    r"(?:results?|search|records?|data|sources?|documents?|calculations?)(?=,)"
    rf"|(?:if you(?: ?(?:{_OFFER}))+, )?(?:please |just )?"
    rf"(?:let me know|feel free|(?:is there )?anything else|can i help)(?: ?(?:{_OFFER})\b)*"
    r"|好的|当然|希望(?:这)?对[你您]有(?:所)?帮助)[ *]*(?:[.!,:。！，]|(?<=else)\?|(?=\n)|\Z"
    r"|(?<=with)\?|(?<=today)\?|(?<=know)\?)",
    re.IGNORECASE,
)
_FRIENDLY_MARK = re.compile("[😊🙂👍✅🎉]")
_REASON = re.compile(r"(?i),? (?=because |since (?!\d))")
_LABEL = re.compile(r"(?i)^\W*(?:(?:explanation|reason(?:ing)?)\W+|(?:this|that) is (?=because))")
_SOURCE = re.compile(r"(?i)\W*sources?\W*:(?!.*\b(?:is|are|was|were|says?)\b).*")
_STEP = re.compile(r"(?:[-*•]|I(?: have|'ve)?) (?:[A-Za-z]+ed|[Ff]ound|[Rr]an|[Rr]ead)\b.*(?<!:)")
_NAME = re.compile(r"(?<= )(?:(?<=[Tt]he )[A-Z]\w+ of )?([^\W\d_a-z]\w*)(?: [A-Z]\w+)*")
_BETWEEN = re.compile(r"(?<=[a-z]{5}) between [A-Z]\w+ , [A-Z]\w+")  # "a compromise between"
# The agent speaks of itself or of its answer, or offers another.
_COMMENT = re.compile(
    r"(?i)\b(?:I|my|answers?|above|says?|said|what|sure|hardly|or|also|too|yes|real(?:ly)?"
    r"|myth|misconception|mistake|outdated|estimate|dozen)\b|[—;:]\D| - "
)


def without_courtesies(text: str, key: str) -> str:
    """
    >>> without_courtesies("Sure! It is Bern. Let me know if you need more.", "Bern")
    'It is Bern.'
    """
    is_key = re.compile(rf"(?<!\w){re.escape(key)}(?!\w)", re.IGNORECASE).search
    for wording in (_FRIENDLY_MARK, _COURTESY):
        text = wording.sub(lambda m: m[0] if is_key(m[0]) else "", text.replace("’", "'"))
    return text.strip(" \n,，")


def sentences(text: str) -> list[str]:
    return [each.strip() for each in SENTENCE_END.split(text) if each.strip()]


def _is_calm(text: str) -> bool:
    """Nothing in it limits an answer or takes it back."""
    return not any(each.search(text) for each in (ABSTAINS, LIMITATION, RETRACTION, CONTRAST))


def explained(
    text: str, key: str, question: Question, *, is_marked: bool, rivals: Collection[str] = ()
) -> list[str]:
    """The statement in a text, if all else tells the steps to it or explains the key.

    >>> asked = Question("Which city is the capital?")
    >>> [explained(f"Bern. It {rest}.", "Bern", asked, is_marked=True)
    ...  for rest in ("lies on a wide river", "was replaced by Basel")]
    [['Bern.'], []]
    """
    parts, wanted = sentences(text), tokens(key)
    rivals = {*rivals, *question.choices} - set(content(wanted))
    while parts[1:] and _STEP.fullmatch(parts[0]) and not is_marked:
        step = parts.pop(0)
        if is_doubted(step) or not _is_calm(step) or _competes(step[2:], wanted, question, rivals):
            return []
    if not parts or not wanted:
        return []
    statement, *reason = _REASON.split(parts[0], maxsplit=1)
    rest = [_LABEL.sub("", each) for each in reason + parts[1:]]
    # Among other sentences, a bare word may be a heading or an item.
    is_bare = not set(content(tokens(statement))) & set(question.stems)
    if is_bare and not is_marked and statement != text.strip():
        return []
    is_sound = all(
        not is_doubted(each)
        and _is_calm(each)
        and (_SOURCE.fullmatch(each) or _explains(each, wanted, question, rivals))
        for each in filter(None, rest)
    )
    return [statement] if is_sound else []


def _explains(sentence: str, key: Tokens, question: Question, rivals: Collection[str]) -> bool:
    """It is a whole sentence about the key or what was asked, and gives no other answer."""
    words = tokens(sentence)
    if len(words) < 3 or _COMMENT.search(sentence) or _competes(sentence, key, question, rivals):
        return False
    first, said, found = words[0].lower(), content(words), list(places(words, key))
    if first in ("because", "since"):
        return True
    if sentence[0].islower():  # it goes on from the answer
        return False
    if is_value(key[0]):  # other words may make it a bound, or change its unit
        if found or any(is_value(word) and word in question.words for word in words):
            return not found or found[-1][1] == len(words)
        if first in ("it", "they", "both"):
            return False
    elif _qualifies(words, question):
        return False
    elif found:
        return found[0][0] == 0 or first in {"the", *PRONOUNS}
    elif not key[0][0].isupper():  # any word may be a common word's rival
        return False
    is_on_topic = any(is_value(word) or word in question.stems for word in said)
    if first in PRONOUNS:  # "It is utter nonsense" is about the answer
        return is_on_topic or len(said) > 2
    return first == "the" and is_on_topic and not set(question.stems[:1]) & set(said[:1])


def _qualifies(words: Tokens, question: Question) -> bool:
    """It speaks of the role that was asked for, and not plainly: "It stopped being the capital"."""
    roles = [
        n for n, word in enumerate(words) if word.islower() and [stem(word)] == question.stems[:1]
    ]
    return any(not set(words[1:n]) <= {"is", "has", "been", "became", "the"} for n in roles)


def _competes(sentence: str, key: Tokens, question: Question, rivals: Collection[str]) -> bool:
    """It has another thing of the key's kind: a value for a value, a name for a name."""
    words, own = tokens(sentence), set(map(stem, key))
    if not words or set(content(words)) & set(rivals):
        return True
    if values := [word for word in key if is_value(word)]:
        is_day = re.compile(DATE).fullmatch
        given = [w for w in words if is_value(w) and (is_day(values[0]) or not is_day(w))]
        if own & set(given) and not any(places(words, key)):  # in another unit
            return True
        is_working = given[-1:] == values[-1:] and "=" in words[-len(key) - 1 :]
        return not is_working and not set(given) <= {*values, *question.words}
    known = {word[:5] for word in (*own, *question.stems)}
    names = _NAME.findall(_BETWEEN.sub("", " ".join(["", words[0].lower(), *words[1:]])))
    return any(stem(name)[:5] not in known for name in names)
