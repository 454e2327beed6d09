"""Whether a reply gives an accepted answer."""

import re

from judgekit.graders._text import UNSPACED, readings, says
from judgekit.graders._tokens import Tokens, mentions, overlaps, token_readings, without_echo
from judgekit.graders._wording import ABSTAINS

_TAGGED = re.compile(
    r"<answer>((?:(?!<answer>).)*?)</answer>|\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}",
    re.IGNORECASE | re.DOTALL,
)
# "The answer is Paris" marks an answer. "The answer is based on" does not.
_LABELLED = re.compile(
    r"(?:(?i:(?:final answer|^\W{0,4}answer|answer is|答案[是为]?)[* ]{0,3}[:：])"
    r"|[Aa]nswer is(?=[ *\"“$]+(?:[A-Z\d]|yes\b|no\b))"
    r"|答案[是为](?!根据|基于|如下|什么|通过|从|由|来自)|^####(?= *\$?-?[\d.,]+ *$))"
    r"[\s*]*((?:[-*•] .+\n?)+|.+)",
    re.MULTILINE,
)
_THINKING = re.compile(r"\A.*</think(?:ing)?>", re.DOTALL)
_CITATION = re.compile(r"(?<=\S) ?[\[【]\^?(?:来源)?\d{1,2}[\]】]|https?://[!-~]+")
_SENTENCE_END = re.compile(r"(?<=[a-z\d)]{2}[.!?])\s|[。！？\n]")
_CONCLUSION = re.compile(r".*(?:\b(?:therefore|thus|hence|so),? |因此|所以)(.+)", re.I | re.DOTALL)
_QUESTION_LENGTH = 2000  # what stands before that is its context

_POLAR = dict.fromkeys("yes true 是 是的 对 对的 正确 会 能 可以 有".split(), True)
_POLAR |= dict.fromkeys("no false 否 不 不是 不对 错 错误 不会 不能 不可以 没有".split(), False)
_YES_OR_NO = re.compile(
    r"\A\W*(yes\b|(?:no|true|false)\b(?! [a-z]{2}|\. ?\d))|\b(yes|no|true|false)\W*\Z"
)
_DENIES = re.compile(
    r"\b(not|no|neither|never|cannot|only one|incorrect)\b|n't|不(?!错)|没有|否|并非|错误|^错"
)
_AFFIRMS = re.compile(
    r"\b(yes|both|same|indeed|correct)\b|^(是|对|正确|会|能|可以|有|没错)|都|均|确实|相同"
)
_OPTION = re.compile(r"(?<![A-Za-z\d'’.-])(?!A (?!is\b)[a-z])([A-H])(?![A-Za-z\d+#'’-])")


def stated_answer(reply: str) -> str:
    """The part of a reply that it marks as its answer, or else all that follows its thinking."""
    reply = _THINKING.sub("", reply).strip() or reply
    tagged = [tag or box for tag, box in _TAGGED.findall(reply)]
    tagged = tagged or reply.split("<answer>")[1:]  # a stop sequence takes the closing tag away
    return str((tagged or _LABELLED.findall(reply) or [reply])[-1]).strip()


def is_same_answer(answer: str, accepted: str, question: str = "") -> bool:
    """By normalised match, or by token overlap.

    >>> is_same_answer("It is Zürich.", "zurich"), is_same_answer("南京大学", "北京大学")
    (True, False)
    """
    bare = accepted.strip().rstrip(".。").casefold()
    if answer.strip().rstrip(".。").casefold() == bare:
        return True
    if not _CITATION.search(f"x{accepted}"):
        answer = _CITATION.sub(" ", answer)
    if bare in _POLAR:
        return _polarity(answer) is _POLAR[bare]
    if re.fullmatch("[a-h]", bare):
        return _option(answer) == bare
    question = question[-_QUESTION_LENGTH:]
    if says(readings(question), accepted) and _passes_over(answer, accepted, question):
        return False
    return any(
        _holds_all(answer, _items(form)) or _is_short_for(answer, form, question)
        for form in _forms(accepted)
    )


def _both(answer: str, accepted: str) -> list[tuple[Tokens, Tokens]]:
    keep = tuple(accepted.casefold().split()[-1:])  # the A of "vitamin A" is no small word
    wanted = token_readings(accepted, keep)
    return [(a, b) for a in token_readings(answer, keep) for b in wanted if a and b]


def _holds(answer: str, accepted: str) -> bool:
    return any(any(mentions(*pair)) for pair in _both(answer, accepted))


def _holds_all(answer: str, items: list[str]) -> bool:
    """In any order, but for numbers alone, which mean something else in another."""
    are_numbers = not re.search(r"[^\d.\s-]", "".join(items))
    return all(_holds(answer, item) for item in ([" ".join(items)] if are_numbers else items))


def _is_short_for(answer: str, accepted: str, question: str = "") -> bool:
    """The tokens overlap, and each needed part is told by one that the question does not give."""
    pairs = _both(answer, accepted)
    if any(mentions(*pair) for pair in pairs):
        return False
    said, asked, items = _words(answer), _words(question), _items(accepted)
    parts = [_words(part) for part in (items if len(items) > 1 else accepted.split(", ")[:1])]
    for part in parts:
        telling = part.difference(asked, *(other for other in parts if other != part))
        if not said & (telling or part):
            return False
    return any(overlaps(a, b) or overlaps(without_echo(a, b, asked), b) for a, b in pairs)


def _words(text: str) -> set[str]:
    return {token for tokens in token_readings(text) for token in tokens}


def _forms(accepted: str) -> set[str]:
    """With and without what only qualifies it: "Mercury (planet)", "北京市"."""
    plain = re.sub(r"(?<=\w\w)(?: \(|（)[^()（）\d]+[)）]$", "", accepted)
    return {accepted, re.sub(rf"^([{UNSPACED}]{{2,3}})(?<![城都超上])[市省县]$", r"\1", plain)}


def _items(accepted: str) -> list[str]:
    """The parts of a list, all of which are needed. "Austin, Texas" and a date are no lists."""
    parts = re.split(r", | and | & |[;；、，]|(?<=\w\w)[和与及](?=\w\w)", accepted)
    is_one = (len(parts) == 2 and ", " in accepted) or re.search(r"\d, \d{4}\b", accepted)
    items = [re.sub("^and ", "", part.strip()) for part in parts if part.strip()]
    return [accepted] if is_one or not items else items


def _passes_over(answer: str, accepted: str, question: str) -> bool:
    """The question names the answer, so that a reply may repeat it and yet not choose it."""
    concluded = _CONCLUSION.match(answer)
    verdict = _SENTENCE_END.split(concluded[1] if concluded else answer.strip())[0]
    if ABSTAINS.search(verdict):
        return bool(concluded) or not _holds(answer.replace(verdict, ""), accepted)
    name = re.escape(accepted.strip())
    beside = rf"{name}\W* or (?:the )?(\w+)|\b(\w+)\W* or (?:the )?{name}"
    choice = re.search(rf"{beside}|{name}还是(\w\w)|(\w\w)还是{name}", question, re.IGNORECASE)
    if not choice:
        return False
    rival, joined = next(filter(None, choice.groups())), r"\W* (?:and|n?or) (?:the )?"
    rest, listed = re.subn(f"{name}{joined}{rival}|{rival}{joined}{name}", "", answer, flags=re.I)
    if listed and not _words(rest) & _words(accepted):
        return True
    # An opening sentence is a verdict only if it answers in the question's own words.
    if not concluded and not _words(verdict) <= _words(question):
        return False
    is_chosen = _holds(verdict, accepted) or _is_short_for(verdict, accepted)
    return _holds(verdict, rival) and not is_chosen


def _polarity(answer: str) -> bool | None:
    """The yes or no with which an answer starts or ends, or else the sense of its conclusion."""
    answer = answer.casefold().replace("’", "'").strip("* \n")
    concluded = _CONCLUSION.match(answer)
    opening = _SENTENCE_END.split(answer)[0]
    if word := _YES_OR_NO.search(answer):
        return _POLAR[word[1] or word[2]] != bool(
            word[2] and re.search(r"(not|n't) \w+\W*$", answer)
        )
    if (first := re.split(r"\W", opening)[0]) in _POLAR and not first.isascii():
        return _POLAR[first]
    for sentence in ([concluded[1]] if concluded else []) + [opening]:
        if ABSTAINS.search(sentence):
            return None
        if _DENIES.search(sentence.replace("没错", "")):
            return False
        if _AFFIRMS.search(sentence):
            return True
    return None


def _option(answer: str) -> str | None:
    """The letter chosen: the one that opens the answer as "B." does, or else the last one."""
    if len(labels := re.findall(r"^\W*([A-H])[.):：、]", answer, re.MULTILINE)) == 1:
        return str(labels[0]).lower()
    letters = _OPTION.findall(re.sub(r"(?:\bnot|不是|而非) ?\(?[A-H]\b", "", answer))
    letters = letters or re.findall(r"^\W*([a-h])\W*$", answer)
    return str(letters[-1]).lower() if letters else None
