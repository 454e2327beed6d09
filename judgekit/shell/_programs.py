"""Which programs only read, and which run tests. One that is not known here does neither."""

import re
from itertools import dropwhile

from judgekit.shell._parser import SHELLS, Command, is_unknown

_READING = frozenset(
    ": [ ack ag base64 basename bat cat cd cmp column comm cut df diff dirname du echo egrep expr "
    "false fgrep file fold grep head hexdump id jq less ls lsof md5sum more nl nproc od paste popd "
    "printenv printf ps pushd pwd read readlink realpath rev seq set sha1sum sha256sum sleep stat "
    "strings tac tail test tr true type uname wc whereis which whoami "
    # SWE-agent's own commands
    "find_file goto scroll_down scroll_up search_dir search_file".split()
)
# Programs that read unless their words match.
_READING_UNLESS = {
    program: re.compile(pattern)
    for programs, pattern in {
        "find": r" -(fprint|fls)",  # what it runs or deletes is a command of its own
        "sed gsed": r" -[a-zA-Z]*[if]| --(in-place|file)|(?<![a-zA-Z\\])[gpI]*([wW] +\S|e( |;|$))",
        "awk gawk": r"system *\(|printf?\b[^;}]*[>|]|getline| -[if]",
        "sort tree": r" -[a-zA-Z]*o| --(output|compress)",
        "uniq xxd": r"( [^-\s]\S*){2}| -r",
        "rg": r" --pre\b",
        "fd": r" -[a-zA-Z]*[xX]| --exec",
        "yq": r" -[a-z]*i| --inplace",
        "date": r" [^+-]| -s| --set",
        "env hostname": " ",
        "open": r" -|://|\.app\b",
    }.items()
    for program in programs.split()
}
_READING_GIT = re.compile(
    r"(status|log|diff|show|blame|grep|ls-files|ls-tree|rev-parse|rev-list|describe|cat-file"
    r"|shortlog|merge-base|check-ignore|(stash|worktree) (list|show)|config (--get|--list|-l))"
    r"(?!.* (--output|-O))( .*)?"
    r"|(branch|tag|remote|reflog)( (-[arvl]+|--(list|all|show-current)))*",
    re.DOTALL,
)
_ASKS_ABOUT = re.compile(
    r"(pip3?|npm|conda|uv pip) (list|ls|show|freeze)\b.*"
    r"|(python[\d.]*|node|npm|pip3?|pytest|cargo|rustc|go|java|git|ruby) (--version|-V|version)"
)
_TEST_RUNNER = re.compile(
    r"(pytest|py\.test|unittest2?|nose(tests|2)?|tox|nox|trial|doctest|jest|vitest|mocha|ava|karma"
    r"|jasmine|rspec|phpunit|pest|ctest|bats|prove|gotestsum"
    r"|run[_-]?tests?(\.\w+)?|tests?\.sh)( |$)"
    r"|(npm|yarn|pnpm|bun|deno|composer)( \S+){0,3}? (test\S*|t|jest|vitest|mocha)( |$)"
    r"|(go|cargo( \+\S+)?|dotnet|swift|mix|zig|bazel|flutter|dart|stack|cabal|playwright|hatch"
    r"|rails|manage\.py|setup\.py|django(-admin)?) (test|nextest)( |$)"
    r"|(make|just|rake|sbt|mvnw?|gradlew?)( \S+)*? (\S*:)?(tests?\S*|check|verify|spec)( |$)"
    r"|node( \S+)*? --test( |$)"
)
_TEST_SCRIPT = re.compile(r"(?!(/usr)?/bin/)(.*/)?(bin|scripts?)/test")
_RUNS_NO_TEST = re.compile(
    r" (--(version|help|collect-only|co|no-run|list\w*|fixtures)|-h|-x test)( |$)"
    r"| -D(skipTests|maven.test.skip)( |$|=true)|^[tn]ox -[es] (lint|docs?|flake8|mypy|type\w*)$"
    r"|^(npm|yarn|pnpm|bun) (i|install|add|remove|ls|view)\b"
)
_HOUSEKEEPING = re.compile(
    r"(git|rm|mv|cp|mkdir|chmod|touch|export|source|submit|pip3?|apt(-get)?"
    r"|(npm|yarn|pnpm|conda|\S+ (-m )?pip) install)( |$)"
)
_LONGEST_LINE = 2000
_INTERPRETER = re.compile(r"(i?python|pypy)[\d.]*|node|ruby|perl|php|tsx|ts-node|coverage")


def only_reads(command: Command) -> bool:
    """Leaving aside where its output goes."""
    if not command.words:
        return True
    folder, _, program = command.words[0].rpartition("/")
    if folder not in ("", "/bin", "/usr/bin", "/usr/local/bin"):
        return False
    if program in _READING_UNLESS:
        line = " ".join(("", *command.words[1:]))
        return len(line) <= _LONGEST_LINE and not _READING_UNLESS[program].search(line)
    if program == "git" and "-c" not in command.words[:2]:
        return bool(_READING_GIT.fullmatch(" ".join(subcommand(command))))
    if program == "str_replace_editor":
        return command.words[1:2] == ("view",)
    if program == "tee":
        return not command.operands
    return program in _READING or bool(_ASKS_ABOUT.fullmatch(_as_run(command)))


def runs_tests(command: Command) -> bool:
    """
    >>> runs_tests(Command(("python3", "-W", "error", "-m", "pytest", "-x")))
    True
    """
    line = _as_run(command)
    is_runner = _TEST_RUNNER.match(line) or _TEST_SCRIPT.fullmatch(script_of(command) or "")
    return bool(is_runner) and not _RUNS_NO_TEST.search(line)


def subcommand(git: Command) -> list[str]:
    """The words after git's own options."""
    words = list(git.words[1:])
    while words and words[0].startswith("-") and words[0] != "--version":
        del words[: 2 if words[0] in ("-C", "-c", "--git-dir", "--work-tree") else 1]
    return words


def line_of(command: Command) -> str:
    """The command without its program's folder, and without git's own options."""
    words = subcommand(command) if command.program == "git" else command.words[1:]
    return " ".join((command.program, *words))[:_LONGEST_LINE]


def is_housekeeping(command: Command) -> bool:
    """Whether it handles files, versions or packages, and so runs none of the project's code."""
    return only_reads(command) or bool(_HOUSEKEEPING.match(line_of(command)))


def is_interpreter(command: Command) -> bool:
    return bool(_INTERPRETER.fullmatch(command.program))


def script_of(command: Command) -> str | None:
    """The file that it runs."""
    if is_interpreter(command) or command.program in (*SHELLS, "source", "."):
        first = next(iter(_after_options(command)), "-")
        return None if first.startswith("-") else first
    first = next(iter(command.words), "")
    return first if "/" in first or first.endswith(".py") else None


def inline_code(command: Command) -> str | None:
    """The code that an interpreter gets as an argument or on its input."""
    if not is_interpreter(command):
        return None
    first, *rest = _after_options(command) or ["-"]
    return command.stdin if first == "-" else rest[0] if rest and first in ("-c", "-e") else None


def hides_commands(command: Command) -> bool:
    """Whether it runs something that the script does not hold, as `curl … | sh` does."""
    if command.program in SHELLS or is_interpreter(command):
        is_fed = _after_options(command)[:1] in ([], ["-"]) and not only_reads(command)
        return is_fed and command.stdin is None and not runs_tests(command)
    return is_unknown(command.program) or command.program in ("alias", "pwsh", "powershell", "cmd")


def _after_options(command: Command) -> list[str]:
    words = list(command.words[1:])
    if command.program == "coverage":
        words = list(dropwhile("run".__eq__, words))
    ends = ("-",) if command.program in SHELLS else ("-", "-m", "-c", "-e", "--test")
    while words and words[0].startswith("-") and words[0] not in ends:
        del words[: 2 if words[0] in ("-W", "-X", "-r", "-o") else 1]
    return words


def _as_run(command: Command) -> str:
    """The command without folders or interpreter: `python -m pytest -x` is `pytest -x`."""
    words = list(command.words)
    if is_interpreter(command) or command.program in SHELLS:
        rest = _after_options(command)
        if rest[:1] == ["-m"]:
            return _as_run(Command(tuple(rest[1:])))
        words = rest if rest and not rest[0].startswith("-") else words
    return " ".join([word.rpartition("/")[2] for word in words[:1]] + words[1:])[:_LONGEST_LINE]
