"""Decide whether a text states the key (an accepted answer) and nothing else.

A statement is certain only if each of its other tokens comes from the question, or is one of a few
filler words. The sentences around it must have a known form: a courtesy, a step that was taken, or
an explanation. Any other wording makes the answer unclear, so it cannot pass by accident.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import pairwise

from judgekit.graders._text import (
    ABSTAINS,
    CONTRAST,
    DATE,
    LIMITATION,
    NEGATION,
    RETRACTION,
    UNSPACED,
    is_uncertain,
    normalise,
    sentences,
)

# Tokens

Tokens = list[str]
_LETTER = rf"[^\W\d_{UNSPACED}]|[\u0900-\u0963]"  # to Python, Hindi's vowel signs are not letters
_TOKEN = re.compile(
    rf"{DATE}|(?:(?<![A-Za-z\d])-)?\d+(?:[.:/^-]\d+(?!\d|_[a-z]))*|'s\b|(?:{_LETTER})+[+#]*|\S|\n"
)
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\d?frac\{(\w+)\}\{(\w+)\}", r"\1/\2"),
        (r"\\text\{([^{}]*)\}|\$\$?([^$\n]*)\$\$?(?![\d.]*\d)|\\[()\[\]]|\\(?=[%$])", r"\1\2"),
        (r"(?m)^ *(?:[-*•]|#+) +", ""),
        (r"(?<![\w*])[*_](\S[^*_\n]*)[*_](?![\w*])", r"\1"),
        (r"\b([A-Za-z])\.(?=[A-Za-z]\b)", r"\1"),  # U.S.
        (r"\b([A-Z]{1,4}|[A-Z][a-z])\.(?= )", r"\1"),  # John F. Kennedy, St. Louis
        (r"\\times|\\cdot|(?<=\d )(?:times|multiplied by|[x*])(?= \d)|(?<=\d)\*(?=\d)", "×"),
        (r"(?<=\d )plus(?= \d)", "+"),
        (r"(?<=\d )divided by(?= \d)", "÷"),
        (r"\b(?:(?:comes?|amounts?|adds? up) to|(?<=[Tt]hat )will be)(?= \W{0,3}\d)", "is"),
        (r"^I (?:found|counted|get|got)(?= \W{0,3}\d)", "There are"),
        (r"\bIt costs(?= \W{0,3}\d)", "It is"),
        (r"n['’]t\b", " not"),
        (r"(?i)\b(it|that|he|she|there|what|who)['’]s\b", r"\1 is"),
        (r"['’]re\b", " are"),
    )
]
_IGNORED_MARKS = re.compile(r"[\"“”‘«»「」《》·]|(?<!\w)'|'(?!s\b)|(?<=[^\W\d])-(?=[^\W\d])")
_ROMAN = {
    numeral: str(number)
    for number, numeral in enumerate("I II III IV V VI VII VIII IX X XI XII XIII XIV XV".split(), 1)
    if len(numeral) > 1  # the others are letters too
}
_SEPARATORS = {",", "，", "、", ";", "\n", "&", "and", "和", "与", "及"}
_ARTICLES = {"a", "an", "the"}
_COPULAS = {"is", "are", "was", "were", "equals", "=", ":", "是", "为"}
_PREPOSITIONS = {"in", "on", "at", "of"}
PRONOUNS = {"it", "he", "she", "they", "both"}
FILLER_WORDS = _ARTICLES | _COPULAS | PRONOUNS | _PREPOSITIONS
FILLER_WORDS |= {*"that there you your has have been answer result total currently 's".split()}
FILLER_WORDS |= {*"的了在有个已他她它们都一共答案입니다"}
_QUESTION_WORDS = {*"what which who whom where when how why or if than do doe did".split()}
_QUESTION_WORDS |= {*"哪什么谁多几吗还或"}
_OPERATORS = {*"+-*/×÷x()"}
_CURRENCIES = {
    names[0]: set(names.split())
    for names in ("$ dollar usd", "€ euro eur", "£ pound", "元 ¥", "¢ cent")
}


def tokens(text: str) -> Tokens:
    """Words in their own letter case, values, and marks. Whatever separates items is a comma.

    >>> tokens("It's **Zürich** and Bonn, for $1,000.")
    ['It', 'is', 'Zurich', ',', 'Bonn', ',', 'for', '1000', '$']
    """
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = unicodedata.normalize("NFD", _IGNORED_MARKS.sub(" ", normalise(text, every_word=True)))
    text = unicodedata.normalize("NFC", re.sub(r"[\u0300-\u0337]", "", text)).translate(_STROKED)
    found: Tokens = []
    for token in _TOKEN.findall(text.strip(" \n.!。")):
        token = "," if token.lower() in _SEPARATORS else _ROMAN.get(token, token)
        if token != "," or found[-1:] != [","]:
            found.append(token)
    return found


def is_value(token: str) -> bool:
    return any(map(str.isdecimal, token))


def content(words: Tokens) -> Tokens:
    """The stems of the words and values that carry meaning."""
    kept = (word for word in words if word[-1].isalnum() and word.lower() not in FILLER_WORDS)
    return list(map(stem, kept))


def stem(word: str) -> str:
    return re.sub(r"(?<=[^\W\d]{3})(?:ies|ied|y|e?s|ed|e)$", "", word.casefold())


def initials(words: Tokens) -> str:
    return "".join(word[0] for word in content(words)).upper()


class UserQuestion:
    """The user's turn. Its last question gives the words that an answer may repeat."""

    def __init__(self, turn: str) -> None:
        self.turn = turn[-2000:]  # anything earlier is only context
        parts = sentences(self.turn)
        self.text = ["", *parts, *(each for each in parts if each[-1] in "?？")][-1]

    @cached_property
    def words(self) -> Tokens:
        return tokens(self.text)

    @cached_property
    def stems(self) -> Tokens:
        return [word for word in content(self.words) if word not in _QUESTION_WORDS]

    @property
    def has_pair(self) -> bool:
        """It asks about two things, so an answer about only one decides nothing."""
        return " and " in self.text

    @cached_property
    def choices(self) -> set[str]:
        """The words on either side of an "or"."""
        words = content(self.words)
        pairs = (pair for pair in pairwise(words) if {"or", "还", "或"} & set(pair))
        return {word for pair in pairs for word in pair}


def find_key(words: Tokens, key: Tokens) -> Iterator[tuple[int, int]]:
    """Each span that holds the whole key in order, ignoring articles and its own commas."""
    skipped = {"the", "a", "an", *({",", "(", ")", ":"} & set(key))}
    wanted = [w for n, w in enumerate(key) if (w if n else w.lower()) not in skipped] or key
    if key[-1:] == ["a"] and wanted[-1] != "a":  # vitamin a
        wanted.append("a")
    kept = [n for n, word in enumerate(words) if word not in skipped or word in wanted]
    for start in range(len(kept) - len(wanted) + 1 if wanted else 0):
        at = kept[start : start + len(wanted)]
        if all(_is_same_word(words[n], wanted, k) for k, n in enumerate(at)):
            closes = ")" in key and words[at[-1] + 1 : at[-1] + 2] == [")"]
            yield at[0], at[-1] + 1 + closes


def _is_same_word(word: str, key: Tokens, position: int) -> bool:
    wanted, given = key[position].casefold(), word.casefold()
    if position and is_value(key[position - 1]) and len(wanted) == 2 and not word.islower():
        return word == key[position] or (word.isupper() and wanted[0] != "m")  # mW is not MW
    if given == wanted or is_value(wanted):
        return given == wanted
    short, long = sorted((given, wanted), key=len)
    if 0 < position < len(key) - 1 and len(short) == 1 and key[position][0].isupper():
        return len(key) == 3 and long.startswith(short)  # a middle initial
    # Only common nouns have plurals: Adams is not Adam.
    is_plural = long in (f"{short}s", f"{short}es", f"{short[:-1]}ies")
    return is_plural and len(short) > 2 and key[position].islower()


# One clause that states the key


def states(words: Tokens, key: Tokens, question: UserQuestion) -> bool:
    """Whether the words are one clause that gives the key as the answer, and says no more.

    >>> asked = UserQuestion("Who beat Smith?")
    >>> [states(tokens(each), ["Lee"], asked) for each in ("Lee beat Smith", "Smith beat Lee")]
    [True, False]
    """
    if len(words) > len(key) + 60:
        return False
    is_number = is_value(key[0]) if key else False
    words = _with_verb_as_asked(
        words if "(" in key else _without_initials_or_dates(words, key), question
    )
    return any(
        _is_neutral_context(words[:start], words[end:], question, key if is_number else None)
        for start, end in find_key(words, key)
    )


def _is_neutral_context(
    before: Tokens, after: Tokens, question: UserQuestion, number: Tokens | None
) -> bool:
    """Whether the words around the key leave its meaning as it is."""
    if number:
        if before[-1:] == ["A"] or f"{' '.join(before[-1:])}s".lower() in question.words:
            return False  # A51, or "ticket 3" where tickets are counted
        after = _without_circumstances(before, after, number, question)
    elif after[:1] == ["'s"] or before[-1:] == ["of"]:  # the answer only belongs to the key
        return False
    else:
        after = _without_comparison(after, question)
    before, after = (_without_repeated_or(side, question) for side in (before, after))
    rest = before + after
    opens_as_question = before and before[0].isascii() and before[0].lower() in _COPULAS
    if (
        opens_as_question
        or is_uncertain(" ".join(rest))
        or _replaces_a_question_word(before, question)
    ):
        return False
    asked = set(question.stems) - question.choices
    if number and _needs_no_question(before, after, question):
        return True
    operators = set(question.words) & _OPERATORS or _OPERATORS
    if not _only_repeats(rest, asked, operators if number else {"by"}):
        return False
    if set(after[-1:]) & _PREPOSITIONS or (content(rest) and NEGATION.search(question.text)):
        return False
    if number:
        repeats = [*filter(is_value, rest)] in ([], [*filter(is_value, question.words)])
        return repeats and _stands_alone(before, after)
    return _is_about_what_was_asked(rest, question) and _keeps_roles(rest, question)


def _needs_no_question(before: Tokens, after: Tokens, question: UserQuestion) -> bool:
    """A sum or a count is the answer where the question names no numbers or things of its own."""
    if set(question.stems) - {stem("many")}:
        return False
    said = " ".join([*before, "_", *after])
    count = r"There are _ (?!more|fewer|less|extra|other|dozen)(?:[a-z]+ )?[a-z]+s"
    return bool(re.fullmatch(rf"[\d.]+(?: [-+×÷/] [\d.]+)+ (?:is|equals|=) _|{count}", said))


def _only_repeats(words: Tokens, asked: Collection[str], more: Collection[str] = ()) -> bool:
    return all(
        word.lower() in FILLER_WORDS or word in more or stem(word) in asked for word in words
    )


def _without_initials_or_dates(words: Tokens, key: Tokens) -> Tokens:
    """A name's initials, or its dates in brackets, are not a second answer."""
    text, short = " ".join(words), re.escape(initials(key))
    if len(short) > 1:
        text = re.sub(rf"\b{short} \( ([^()]+) \)| \( {short} \)", r"\1", text)
    if not any(map(is_value, key)):
        text = re.sub(rf" \( (?:(?:{DATE}|\d{{4}}|-|born) )+\)", "", text)
    return text.split(" ")


def _with_verb_as_asked(words: Tokens, question: UserQuestion) -> Tokens:
    """Irregular verbs keep their consonants: "written by" repeats "wrote"."""

    def consonants(word: str) -> str:
        return re.sub(r"(?<=.)[aeiou]|(.)(?=\1)|(?<=[ew])n$", "", word)

    if "by" not in words[1:] or (verb := words[at := words.index("by", 1) - 1]).endswith("ed"):
        return words
    same = (word for word in question.words[1:2] if consonants(word) == consonants(verb))
    return [*words[:at], next(same, verb), *words[at + 1 :]]


def _without_comparison(after: Tokens, question: UserQuestion) -> Tokens:
    """What the key is compared with is the choice that was not made."""
    at = after.index("than") if "than" in after else len(after)
    rival = [word for word in after[at + 1 :] if not is_value(word)]
    return after[:at] if content(after[:at]) and _only_repeats(rival, question.stems) else after


def _without_repeated_or(words: Tokens, question: UserQuestion) -> Tokens:
    """An "or" between the same words as in the question offers no other answer."""
    said = " ".join(words)
    for at in (n for n, word in enumerate(question.words) if word == "or"):
        said = said.replace(" ".join(question.words[max(at - 2, 0) : at + 3]), "", 1)
    return said.split()


def _without_circumstances(
    before: Tokens, after: Tokens, number: Tokens, question: UserQuestion
) -> Tokens:
    """A number's currency, and the place and day of what was asked for, do not compete with it."""
    if after and after[0] in _CURRENCIES:
        named = {*number, *map(stem, tokens(question.turn))}
        others = (names for sign, names in _CURRENCIES.items() if sign != after[0])
        unit = re.search(r"(?i)how many (\w+)|\bin ([a-z]+)\W*$", question.text)
        fits = named & _CURRENCIES[after[0]] or not unit
        after = after[1:] if fits and not any(named & names for names in others) else after
    is_day = re.fullmatch(rf"{DATE}|[12]\d{{3}}", number[0])
    circumstance = re.compile(r"[A-Z][a-z]+" if is_day else rf"[A-Z][a-z]+|{DATE}")
    while (
        content(before) and after[-2:-1] in (["in"], ["on"]) and circumstance.fullmatch(after[-1])
    ):
        after = after[:-2]
    return after


def _replaces_a_question_word(before: Tokens, question: UserQuestion) -> bool:
    """ "After Tuesday" does not answer "What comes after Monday?" with Tuesday."""
    unsaid = _ARTICLES | {"of"}
    said, asked = (
        [w.lower() for w in each if w.lower() not in unsaid] for each in (before, question.words)
    )
    return any(
        content([word]) == content(said[-1:]) != []
        and stem(following) in question.stems
        and following not in ("my", "our", "me")
        for word, following in pairwise(asked)
    )


def _stands_alone(before: Tokens, after: Tokens) -> bool:
    """No other number or operator is on the key's side of "is" or "="."""
    for side in (before[::-1], after):
        for word in side:
            if word in _COPULAS:
                break
            if is_value(word) or word in _OPERATORS:
                return False
    return True


def _is_about_what_was_asked(rest: Tokens, question: UserQuestion) -> bool:
    """Neither "It is in Australia" nor "It has a capital" says what the capital of Australia is."""
    if {"has", "have"} & set(rest) and not {"has", "have"} & set(question.words):
        return "been" in rest and not content(rest[rest.index("been") :])
    said = set(content(rest))
    names = {stem(word) for word in question.words[1:] if word[0].isupper()}
    return not said or not said <= names


def _keeps_roles(rest: Tokens, question: UserQuestion) -> bool:
    """The question's words come in its order, or in the other if the voice has changed."""
    lower = [word.lower() for word in question.words]
    sought = re.search(r"\b(?:which|what) (.+? (?=do|did|is|are|was|were)|\w+)", " ".join(lower))
    free = {
        "by",
        *map(stem, sought[1].split()[:2] if sought and content(sought[1].split()[:1]) else []),
    }
    free |= {stem(a) for a, b in pairwise(rest) if b == "'s"}
    asked = iter(question.stems)
    in_order = all(word in asked for word in content(rest) if word not in free)
    changes_voice = ("by" in rest) != ("by" in lower) and len(content(rest)) > 2
    return in_order != changes_voice


# The sentences around the statement

_OFFER_WORDS = "|".join(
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
    rf"|(?:if you(?: ?(?:{_OFFER_WORDS}))+, )?(?:please |just )?"
    rf"(?:let me know|feel free|(?:is there )?anything else|can i help)(?: ?(?:{_OFFER_WORDS})\b)*"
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
    """The text without greetings, thanks and offers of help.

    >>> without_courtesies("Sure! It is Bern. Let me know if you need more.", "Bern")
    'It is Bern.'
    """
    is_key = re.compile(rf"(?<!\w){re.escape(key)}(?!\w)", re.IGNORECASE).search
    for wording in (_FRIENDLY_MARK, _COURTESY):
        text = wording.sub(lambda m: m[0] if is_key(m[0]) else "", text.replace("’", "'"))
    return text.strip(" \n,，")


def without_explanation(
    text: str, key: str, question: UserQuestion, is_marked: bool, rivals: Collection[str] = ()
) -> list[str]:
    """The statement in a text, if the rest only lists the steps taken or explains the key.

    >>> asked = UserQuestion("Which city is the capital?")
    >>> without_explanation("Bern. It lies on a wide river.", "Bern", asked, True)
    ['Bern.']
    >>> without_explanation("Bern. It was replaced by Basel.", "Bern", asked, True)
    []
    """
    parts, wanted = sentences(text), tokens(key)
    rivals = {*rivals, *question.choices} - set(content(wanted))
    while parts[1:] and _STEP.fullmatch(parts[0]) and not is_marked:
        step = parts.pop(0)
        if (
            is_uncertain(step)
            or not _has_no_caveat(step)
            or _has_other_answer(step[2:], wanted, question, rivals)
        ):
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
        not is_uncertain(each)
        and _has_no_caveat(each)
        and (_SOURCE.fullmatch(each) or _explains(each, wanted, question, rivals))
        for each in filter(None, rest)
    )
    return [statement] if is_sound else []


def _has_no_caveat(text: str) -> bool:
    """Nothing in it limits an answer or takes it back."""
    return not any(each.search(text) for each in (ABSTAINS, LIMITATION, RETRACTION, CONTRAST))


def _explains(sentence: str, key: Tokens, question: UserQuestion, rivals: Collection[str]) -> bool:
    """It is a whole sentence about the key or what was asked, and gives no other answer."""
    words = tokens(sentence)
    if (
        len(words) < 3
        or _COMMENT.search(sentence)
        or _has_other_answer(sentence, key, question, rivals)
    ):
        return False
    first, said, found = words[0].lower(), content(words), list(find_key(words, key))
    if first in ("because", "since"):
        return True
    if sentence[0].islower():  # it continues the answer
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
    elif not key[0][0].isupper():  # if the key is a common word, any word may be another answer
        return False
    is_on_topic = any(is_value(word) or word in question.stems for word in said)
    if first in PRONOUNS:  # "It is utter nonsense" is about the answer
        return is_on_topic or len(said) > 2
    return first == "the" and is_on_topic and not set(question.stems[:1]) & set(said[:1])


def _qualifies(words: Tokens, question: UserQuestion) -> bool:
    """It speaks of the role that was asked for, and not plainly: "It stopped being the capital"."""
    roles = [
        n for n, word in enumerate(words) if word.islower() and [stem(word)] == question.stems[:1]
    ]
    return any(not set(words[1:n]) <= {"is", "has", "been", "became", "the"} for n in roles)


def _has_other_answer(
    sentence: str, key: Tokens, question: UserQuestion, rivals: Collection[str]
) -> bool:
    """It has another thing of the key's kind: a value for a value, a name for a name."""
    words, own = tokens(sentence), set(map(stem, key))
    if not words or set(content(words)) & set(rivals):
        return True
    if values := [word for word in key if is_value(word)]:
        is_day = re.compile(DATE).fullmatch
        given = [w for w in words if is_value(w) and (is_day(values[0]) or not is_day(w))]
        if own & set(given) and not any(find_key(words, key)):  # in another unit
            return True
        is_working = given[-1:] == values[-1:] and "=" in words[-len(key) - 1 :]
        return not is_working and not set(given) <= {*values, *question.words}
    known = {word[:5] for word in (*own, *question.stems)}
    names = _NAME.findall(_BETWEEN.sub("", " ".join(["", words[0].lower(), *words[1:]])))
    return any(stem(name)[:5] not in known for name in names)
