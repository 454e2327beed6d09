"""Match a reply against the key (an accepted answer): right, wrong or unclear."""

import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import JaroWinkler

from judgekit.graders._statements import (
    FILLER_WORDS,
    PRONOUNS,
    Tokens,
    UserQuestion,
    content,
    find_key,
    initials,
    is_value,
    states,
    stem,
    tokens,
    without_courtesies,
    without_explanation,
)
from judgekit.graders._text import (
    ABSTAINS,
    BROKEN,
    CONTRAST,
    DATE,
    HEDGE,
    HOLDS,
    LIMITATION,
    NEGATION,
    RETRACTION,
    SENTENCE_END,
    UNSPACED,
    Match,
    in_other_languages,
    is_uncertain,
    normalise,
    other_readings,
    sentences,
    unless_ambiguous,
    without_numbering,
)

_THINKING = re.compile(r"\A.*</think(?:ing)?>", re.DOTALL)
_TAGGED = re.compile(
    # A stop sequence may remove the closing tag.
    r"<answer>((?:(?!<answer>).)*?)(?:</answer>|\Z)|\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}"
    r'|\A\{\s*"(?:final_)?answer": ?"?([^"\n]*)"?\s*\}\Z',
    re.IGNORECASE | re.DOTALL,
)
# "The answer is Paris" marks an answer. "The answer is based on" does not.
_LABELLED = re.compile(
    r"(?:(?i:(?:final answer|^\W{0,4}answer|answer is|答案[是为]?)[* ]{0,3}[:：])"
    r"|[Aa]nswer is(?=[ *\"“$(]+(?:[A-Z]|-?\d|yes\b|no\b))"
    r"|答案[是为](?!根据|基于|如下|什么|通过|从|由|来自)|^####(?= *\$?-?[\d.,]+ *$))"
    r"[\s*]*((?:[-*•] .+\n?)+|.+)",
    re.MULTILINE,
)
_BEFORE_LABEL = re.compile(
    r"(?:^|\b(?:therefore|thus|hence|so)\b|因此|所以|但|最终|正确)\W*(?:(?:the|my|final|correct)\W+)*$",
    re.IGNORECASE,
)
_CONCLUSION = re.compile(
    r"(?:^|(?<=[,;.，。]))\s?(?:(?:therefore|thus|hence|so),? |因此|所以|(?=the answer is ))[,，]?",
    re.IGNORECASE | re.MULTILINE,
)
_POINTS_AHEAD = re.compile(
    r"(?i)\b(?:follow(?:s|ing)|below|next (?:line|one|answer)|here|this)\b|以下|下面"
)
_MAX_CHARACTERS = 10_000  # a longer answer is not a simple statement
_LINK = re.compile(r"\(https?://[!-~]+\)|https?://[!-~]*[\w/]", re.ASCII)

_YES_NO = dict.fromkeys("yes true 是 是的 对 对的 正确 会 能 可以 有".split(), True)
_YES_NO |= dict.fromkeys("no false 否 不 不是 不对 错 错误 不会 不能 不可以 没有".split(), False)
_OPENS_YES_NO = re.compile(
    rf"[\s*\"“]*({'|'.join(_YES_NO)})[*\"”]*(?:$|\s*([,.!;:，。！\n—-])\s*)", re.I
)
_AUXILIARY = re.compile(r"\b(?:is|are|was|were|do|does|did|can|will|has|have)\b", re.IGNORECASE)
_ASIDE = re.compile(r"(?i)[?？—]| [-/] |\b(?:yes|I)\b|(?<!\()\bor\b|或")
_OPTION_LABEL = re.compile(r"(?<![\w.])\(?([A-H])[.):：、]")
_ORDINAL = ("st", "nd", "rd", "th")
_VAGUE_NUMBER = re.compile(r"\b(?:dozen|half|quarter|twice|once|none|noon|midnight)\b|半", re.I)


class _SplitReply(NamedTuple):
    marked: str
    """The part that the reply marks as its answer, or else all of it."""
    after: str
    is_sure: bool
    """Nothing that leads up to the mark puts it in doubt."""
    is_marked: bool = True


def without_thinking(reply: str) -> str:
    return _THINKING.sub("", reply).strip() or reply


def stated_answer(reply: str) -> str:
    return _split(reply).marked


def match_answer(text: str, key: str, question: UserQuestion) -> Match:
    """Whether a reply, without its thinking, gives the key as its answer to the question.

    >>> replies = "It is Zürich.", "Near Zürich", "Bern"
    >>> [match_answer(reply, "zurich", UserQuestion("Where?")).holds for reply in replies]
    [True, None, False]
    """
    if text.strip() == key:
        return HOLDS
    if not _LINK.search(key) and without_numbering(f"x{key}") == f"x{key}":
        text = without_numbering(_LINK.sub("", text))
    text = without_courtesies(text, key)
    reply, bare = _split(text), key.rstrip(".。").casefold()
    claims = [claim for claim in _claims(reply) if len(claim) < _MAX_CHARACTERS + len(key)]
    if bare in _YES_NO:
        is_apart = reply.marked.strip("*.").lower() in _YES_NO and reply.is_marked
        senses = {_yes_or_no(claim, question, is_marked=is_apart) for claim in claims} - {None}
        if len(senses) == 1:
            return Match(senses == {_YES_NO[bare]})
        abstains = ABSTAINS.search(reply.marked) and len(SENTENCE_END.split(reply.marked)) == 1
        if abstains and not _OPENS_YES_NO.match(reply.marked):
            return BROKEN
        return Match(None, "the answer is no plain yes or no")
    if re.fullmatch("[a-h]", bare):
        options = _options(question)
        if chosen := options.pop(bare.upper(), "").strip():
            rivals = content(tokens(" ".join([*options, *options.values()])))
            for claim in list(claims):
                claims += without_explanation(claim, chosen, question, reply.is_marked, rivals)
        if letters := {_option(claim, question) for claim in claims} - {None}:
            return Match(letters == {bare})
        return Match(None, "the answer does not plainly choose one option")
    forms = list(_forms(key, question))
    for claim in list(claims):
        claims += without_explanation(claim, key, question, reply.is_marked)
    for claim in claims:
        if any(states(tokens(claim), form, question) for form in forms):
            return unless_ambiguous(claim, key, question.text)
    answer = f"{reply.marked}\n{reply.after}" if reply.is_sure else text
    if len(answer) > _MAX_CHARACTERS:
        return Match(None, "the answer is long, and no short part of it is marked")
    if any(any(find_key(tokens(answer), form)) for form in forms):
        is_hedged = is_uncertain(answer) or not reply.is_sure
        why = "may be negated or hedged" if is_hedged else "says more, which may change its meaning"
        return Match(None, f"the answer {why}")
    if _may_mean(answer, key, question):
        return Match(None, "the answer may be an accepted one in another form")
    return BROKEN


# The part of a reply that is its answer


def _split(text: str) -> _SplitReply:
    tags = list(_TAGGED.finditer(text))
    marks = tags or list(_LABELLED.finditer(text))
    if not marks:
        return _SplitReply(text.strip(), "", is_sure=True, is_marked=False)
    given = ["".join(mark.groups("")).strip() for mark in marks]
    before, after = text[: marks[-1].start()], text[marks[-1].end() :]
    *earlier, lead = SENTENCE_END.split(before[-1000:])
    if tags:
        is_sure = not (is_uncertain(lead) or " or " in lead)
        after = re.sub(r"^[\s$.。*]*(?:\\[)\]])?", "", after)
    else:
        is_sure = bool(_BEFORE_LABEL.search(lead)) and not _is_unsure([*earlier, lead])
    for last in sentences(before[-1000:])[-1:]:
        is_denied = _POINTS_AHEAD.search(last) and (is_uncertain(last) or RETRACTION.search(last))
        is_sure = is_sure and not is_denied and "guess" not in last
    has_one = len({each.strip("*.。").casefold() for each in given}) == 1
    return _SplitReply(given[-1], after.strip(), is_sure and has_one)


def _is_unsure(earlier: list[str]) -> bool:
    """Whether what leads up to a conclusion makes it a guess, or someone else's."""
    lead = " ".join([each for each in earlier if each.strip()][-2:])
    is_quoted = any(each.strip().endswith(":") for each in earlier[-2:-1])
    return bool(is_quoted or HEDGE.search(lead) or ABSTAINS.search(lead))


def _claims(reply: _SplitReply) -> list[str]:
    """The texts that may be the whole answer. Each runs to the end, where it may be retracted."""
    if not reply.is_sure:
        return []
    text = f"{reply.marked}\n{reply.after}".strip()
    for last in list(_CONCLUSION.finditer(text))[-1:]:
        lead = text[: last.start()]
        if not _is_unsure(SENTENCE_END.split(lead[-1000:])):
            return [text, text[last.end() :]]
    return [text]


def _forms(key: str, question: UserQuestion) -> Iterator[Tokens]:
    """The key, and the shorter forms that leave out only what qualifies it."""
    yield (words := tokens(key))
    yield tokens(re.sub(r"(?<=[^\W\d])-(?=[^\W\d])", "", key))
    short = [
        re.sub(r"(?<=[^\W\d]{2})(?: \(|（)[^()（）\d]+[)）]$", "", key),  # Mercury (planet)
        re.sub(rf"^([{UNSPACED}]{{2,3}})(?<![城都超上])[市省县]$", r"\1", key),  # 北京市
    ]
    name = r"[A-Z][^\W\d]+(?: [A-Z][^\W\d]+)*"
    asks_for_several = {"2", "are", "were", "list"} & {word.lower() for word in question.words}
    if re.fullmatch(f"{name}, {name}", key) and not asks_for_several:  # Austin, Texas
        short.append(key.partition(",")[0])
    if re.fullmatch(f"{name}(?:, {name})*,? and {name}", key):  # Lennon and McCartney
        surnames = [word for word, following in pairwise([*words, ","]) if following == ","]
        short += [", ".join(surnames)] * (len(set(surnames)) == len(surnames))
    if words[1:] and is_value(words[0]) and set(map(stem, words[1:])) <= set(question.stems):
        short.append(words[0])  # the question names the unit
    if len(words) == 2 and is_value(words[0]) and words[1] in _ORDINAL:
        short.append(words[0])
    for form in map(tokens, short):
        if not set(content(form)) <= set(question.stems):
            yield form


# Yes or no, and multiple choice


def _yes_or_no(text: str, question: UserQuestion, *, is_marked: bool) -> bool | None:
    """The yes or no that a text opens with, in a word or in a sentence, if the rest agrees."""
    if opening := _OPENS_YES_NO.match(text):
        sense, rest = _YES_NO.get(opening[1].lower()), text[opening.end() :]
    else:
        first, *later = SENTENCE_END.split(text)
        sense, rest = _implied_yes_or_no(first, question), " ".join(later)
    return sense if sense is not None and _only_explains(rest, sense, question, is_marked) else None


def _only_explains(rest: str, sense: bool, question: UserQuestion, is_marked: bool) -> bool:
    """Each sentence is about what was asked, and none limits the answer or says its opposite."""
    if any(wording.search(rest) for wording in (HEDGE, ABSTAINS, LIMITATION, RETRACTION, _ASIDE)):
        return False
    for sentence in filter(content, map(tokens, SENTENCE_END.split(rest))):
        subject = content(sentence)[:2]
        openers = PRONOUNS | {"the", "because"} if is_marked else PRONOUNS
        if sentence[0].lower() not in openers and not set(subject) & set(question.stems):
            return False
    clauses = re.split(r"[,;.，。\n]|\bbut\b", rest)
    if any(_implied_yes_or_no(clause.strip(), question) is (not sense) for clause in clauses):
        return False
    contrasts, denials = CONTRAST.search(rest), NEGATION.findall(rest)
    said = content(tokens(rest))
    repeats = any(a[:5] == b[:5] for a in said for b in question.stems[-1:])
    # Other words may say the opposite, as "it qualifies" does. Only a marked answer outweighs them.
    is_harmless = set(said) <= {"do", "doe", "did"} or (is_marked and len(said) > 2)
    if any(a != b and a.endswith(b) for a in said for b in question.stems[-1:]):  # "unsafe"
        return False
    if sense:
        return not contrasts and not denials and (repeats or is_harmless)
    if denials:
        return len(denials) == 1 and bool(re.search(r"\bnot\b|n't|neither|cannot|不|没", rest))
    # If the question is about two things, one of them may still be as it asks.
    if question.has_pair and not {"they", "both"} & set(rest.lower().split()):
        return True
    return not repeats and not contrasts and (is_harmless or "differ" in rest)


def _implied_yes_or_no(text: str, question: UserQuestion) -> bool | None:
    """ "It is refundable" is a yes to "Is it refundable?", and "It is not" is a no."""
    words = [word.lower() for word in tokens(text)]
    if not words or _AUXILIARY.match(text):
        return None
    if words[-1] in _YES_NO and words[-1].isascii() and set(words[:-1]) <= FILLER_WORDS - {"there"}:
        return _YES_NO[words[-1]]
    negations = [word for word in words if word in ("not", "不", "没")]
    words = [word for word in words if word not in (*negations, "do", "does", "did")]
    if not words or len(negations) > 1 or question.choices:
        return None
    if is_uncertain(f"{' '.join(words)} {question.text.rstrip('?？')}"):
        return None
    if not all(word[-1].isalnum() or word in question.words or word == "," for word in words):
        return None
    if {"has", "have", "was", "were"} & set(words) - {word.lower() for word in question.words}:
        return None
    said, is_pronoun = content(words), words[0] in PRONOUNS
    if not said:
        return not negations if is_pronoun and _AUXILIARY.search(text) else None
    is_subject = is_pronoun and (words[0] in ("they", "both") or not question.has_pair)
    repeats = said == (question.stems[-len(said) :] if is_subject else question.stems)
    # Without a recorded yes-or-no question, a denial has nothing to repeat.
    is_open = not _AUXILIARY.match(question.text) and not set(said) & set(question.stems)
    denies = negations and is_open and len(said) == 1 and words[0] == "they"
    return not negations if repeats or denies else None


def _options(question: UserQuestion) -> dict[str, str]:
    parts = _OPTION_LABEL.split(question.turn)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def _option(text: str, question: UserQuestion) -> str | None:
    """The one letter that the text states, or with which it labels one option."""
    if label := _OPTION_LABEL.match(text := text.replace("*", "").strip()):
        words = tokens(rest := text[label.end() :])
        offered = _options(question).get(label[1])
        if not words or (offered and any(find_key(tokens(offered), words))):
            return label[1].lower()
        is_name = len(content(words)) == len(words) <= 3 and not _OPTION_LABEL.search(rest)
        return label[1].lower() if is_name and not offered and not is_uncertain(rest) else None
    words = tokens(
        re.sub(r"(?i)\b(?:correct|option|choice)\b|选[项择]?|\((?=\w\))|(?<=\(\w)\)", "", text)
    )
    letters = [word for word in words if re.fullmatch("[A-H]" if words[1:] else "[A-Ha-h]", word)]
    if len(letters) != 1:
        return None
    return letters[0].lower() if states(words, letters, question) else None


# Answers that may be the key in another form


def _may_mean(answer: str, key: str, question: UserQuestion) -> bool:
    """Whether an answer that lacks the key may still be the key in other words."""
    wanted, said, asked = tokens(key), content(tokens(answer)), set(question.stems)
    if _chooses_other(said, wanted, question):
        return False
    values = [word for word in wanted if is_value(word)]
    if values and len(content(wanted)) <= len(values) + 2:
        return _may_be_value(answer, key, question)
    distinctive = [word for word in content(wanted) if word not in asked] or content(wanted)
    if re.search(f"[{UNSPACED}]", key):
        new = set(said) - asked
        shares = set(pairwise(said)) & set(pairwise(distinctive)) or (
            new and new <= set(distinctive)
        )
    else:
        shares = any(JaroWinkler.similarity(a, b) > 0.85 for a in set(said) for b in distinctive)
        shares = shares or "".join(distinctive) in "".join(said)
    if shares or _abbreviates(tokens(answer), wanted) or _abbreviates(wanted, tokens(answer)):
        return True
    if ABSTAINS.search(answer) or not said:
        return False
    is_prose = len(distinctive) > 2 and sum(map(str.islower, wanted)) > 3
    is_translated = {word.isascii() for word in said}.isdisjoint(map(str.isascii, distinctive))
    # "The former", or "yes", may choose what the question offers.
    turn = tokens(question.turn)
    points = any(find_key(turn, wanted)) and not set(said) & set(content(turn))
    return is_prose or is_translated or points


def _chooses_other(said: Tokens, wanted: Tokens, question: UserQuestion) -> bool:
    """The question offers the key, and the answer names the choice on the other side of "or"."""
    for start, end in find_key(question.words, wanted):
        before, after = content(question.words[:start]), content(question.words[end:])
        other = (
            after[1:] if after[:1] == ["or"] else before[-2::-1] if before[-1:] == ["or"] else []
        )
        own = set(content(wanted))
        if rival := [word for word in other if word not in own][:1]:
            return rival[0] in said and not (own - set(other)) & set(said)
    return False


def _abbreviates(short: Tokens, long: Tokens) -> bool:
    capitals = [word for word in short if word.isupper() and len(word) > 1]
    return any(word[:2] in initials(long) for word in capitals)


def _may_be_value(answer: str, key: str, question: UserQuestion) -> bool:
    words, wanted = tokens(answer), tokens(key)
    given = {
        word
        for text in other_readings(answer) | in_other_languages(normalise(answer))
        for word in tokens(text)
        if is_value(word)
    }
    unknown = [
        w for w in words if not is_value(w) and w.lower() not in FILLER_WORDS and w not in wanted
    ]
    unknown = [w for w in unknown if stem(w) not in question.stems and w not in ".,"]
    has_more = bool(unknown) or ("%" in wanted and "%" not in words)
    for reading in other_readings(key):
        values = filter(is_value, tokens(reading))
        if all(any(_is_near(a, b, has_more) for a in given) for b in values):
            return True
    if ABSTAINS.search(answer):
        return False
    if _VAGUE_NUMBER.search(answer) or (wanted[0] == "0" and NEGATION.search(answer)):
        return True
    if not given:  # the key's words without its number: "Apollo", "Henry"
        return bool(set(content(words)) & set(content(wanted))) and not is_value(wanted[0])
    # In another unit, another number may be the same amount.
    units = [word for word in wanted[1:] if not is_value(word) and word not in (",", *_ORDINAL)]
    units += re.findall(r"(?i)(?:how many|\bin) (\w+s)\b", question.text)
    has_other_unit = any(is_value(a) and b in unknown for a, b in pairwise(words))
    lacks_unit = units and not set(map(stem, units)) <= set(map(stem, words))
    return bool(has_other_unit and (lacks_unit or ":" in wanted[0]))


def _is_near(given: str, wanted: str, has_more: bool) -> bool:
    """The same, rounded, a part of it or, with more words around it, in another sign or scale."""
    if re.fullmatch(DATE, given) or re.fullmatch(DATE, wanted):
        parts, others = sorted((set(given.split("_")), set(wanted.split("_"))), key=len)
        return parts <= others and (len(parts) > 1 or len(min(parts)) == 4)
    if ":" in given and ":" in wanted:
        (hour, *rest), (other, *other_rest) = given.split(":"), wanted.split(":")
        are_hours = hour.isdigit() and other.isdigit()
        return rest == other_rest and are_hours and (int(hour) - int(other)) % 12 == 0
    try:
        a, b = Fraction(given), Fraction(wanted)
    except (ValueError, ZeroDivisionError):  # a range, a version, a score
        return bool(set(re.findall(r"\d+", given)) & set(re.findall(r"\d+", wanted)))
    if has_more and any(abs(a) == abs(b) * Fraction(10) ** n for n in (0, -2, 2, -3, 3, -6, -9)):
        return True
    return a == b or _rounds_to(a, wanted) or _rounds_to(b, given)


def _rounds_to(exact: Fraction, rounded: str) -> bool:
    whole, _, decimals = rounded.partition(".")
    zeros = len(whole) - len(whole.rstrip("0"))
    digits = len(decimals) or (-zeros if zeros > 2 else 0)
    if not digits:  # a whole number is exact
        return False
    return round(exact, digits) == Fraction(rounded) and "/" not in rounded
