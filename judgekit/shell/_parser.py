"""Parse a shell script into the commands that it runs, with tree-sitter."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import takewhile
from typing import TYPE_CHECKING

from judgekit.shell._files import resolved

if TYPE_CHECKING:
    from tree_sitter import Language, Node

UNKNOWN = "$?"
"""In place of a word that only running the script would give."""
SHELLS = ("sh", "bash", "zsh", "dash", "ksh")

_MOST_COMMANDS = 2000
_MOST_CHARACTERS = 500_000
# Programs that run the rest of their words: the options that take a value, and how many other
# words come before the command.
_WRAPPERS = {
    **dict.fromkeys("command builtin exec nohup time setsid busybox stdbuf".split(), ("", 0)),
    **dict.fromkeys(("sudo", "doas"), ("-u -g -h -p -C --user --group", 0)),
    **dict.fromkeys(("npx", "bunx", "uvx", "pnpx"), ("-p --package --from --with", 0)),
    **dict.fromkeys(("nice", "ionice", "watch", "xvfb-run"), ("-n -c -s", 0)),
    **dict.fromkeys(("xargs", "parallel"), ("-I -n -P -L -d -a -s -E -j", 0)),
    **dict.fromkeys(
        [f"{tool} run" for tool in "uv poetry pipenv pdm hatch conda mamba pixi".split()],
        ("-n -p -e --name --with --python --extra --group --project", 0),
    ),
    **dict.fromkeys(("bundle exec", "pnpm exec", "npm exec", "yarn exec"), ("", 0)),
    **dict.fromkeys(
        ("docker exec", "podman exec", "docker compose exec", "docker-compose exec"),
        ("-u -w -e --user --workdir --env", 1),
    ),
    "kubectl exec": ("-n -c --namespace", 1),
    "ssh": ("-i -p -o -l -F -J", 1),
    "env": ("-u", 0),
    "timeout": ("-s -k --signal --kill-after", 1),
    "flock": ("-w", 1),
}
_ELSEWHERE = ("ssh", "docker", "docker-compose", "podman", "kubectl")
_ASSIGNMENT = re.compile(r"\w+=")
# The grammar fails on `<<EOF 2>&1 | tail`, and reads the same words in the other order.
_AFTER_HEREDOC = re.compile(r"(<<-? ?['\"]?\w+['\"]?) (2>&1)(?= *\|)")
_BRACES = re.compile(r"([^{}$]*)\{([^{}]*,[^{}]*)\}([^{}]*)")


@dataclass(frozen=True)
class Command:
    """One program with its arguments, without wrappers such as sudo."""

    words: tuple[str, ...]
    folder: str = "."
    """Where it runs, from where the script starts."""
    stdin: str | None = None
    """The text that it is fed, where the script holds it."""
    outputs: tuple[tuple[str, bool], ...] = ()
    """The files to which its output goes, each with whether it is appended."""
    sets_exit_code: bool = True
    """If the script succeeds, this ran and succeeded. Not so before a pipe, or after `||`."""
    input_file: str | None = None
    """The file that it is fed."""
    is_piped: bool = False

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words[1:] if not word.startswith("-") and word]

    def has_flag(self, letters: str, *names: str) -> bool:
        """Whether it has one of these short options, alone or in a group, or a long one."""
        options = takewhile("--".__ne__, self.words[1:])
        short = re.compile(rf"-[a-zA-Z0-9]*[{letters}]") if letters else None
        return any((short and short.match(it)) or it.partition("=")[0] in names for it in options)

    @property
    def printed(self) -> str | None:
        """Its output, where the script holds that."""
        if self.program in ("echo", "printf"):
            return " ".join(self.operands).replace("\\n", "\n")
        is_copy = self.program == "tee" or (self.program == "cat" and not self.operands)
        return self.stdin if is_copy else "" if self.program in ("", ":", "true") else None

    def __str__(self) -> str:
        return " ".join(self.words)


@dataclass
class Script:
    commands: list[Command] = field(default_factory=list)
    folder: str = "."
    """Where it ends."""
    is_parsed: bool = True
    """False if there may be more commands than these."""


def is_unknown(word: str) -> bool:
    return "$" in word or "`" in word


def parse(source: str, folder: str = ".") -> Script:
    """
    >>> [(it.folder, str(it)) for it in parse("cd src && sudo bash -c 'rm a | wc'").commands]
    [('.', 'cd src'), ('src', 'rm a'), ('src', 'wc')]
    """
    reader = _Reader(Script(folder=folder))
    try:
        reader.read(source, True)
    except (RecursionError, OverflowError):
        reader.script.is_parsed = False
    return reader.script


def found_by(find: Command) -> list[str]:
    """Globs for the paths that a `find` command gives."""
    words = [word for word in find.words[1:] if word not in ("-L", "-H", "-P")]
    roots = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), words)) or ["."]
    names = [words[n + 1] for n, word in enumerate(words[:-1]) if word in ("-name", "-iname")]
    is_narrowed = re.search(r" -(i?path|regex|empty|[acm](time|min)|newer|size|type l)", str(find))
    return [f"{root}/{name}" for root in roots for name in names or ["?*" if is_narrowed else "*"]]


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _text(node: "Node | None") -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


class _Reader:
    """Walks a syntax tree. `counts` becomes a command's `sets_exit_code`."""

    def __init__(self, script: Script) -> None:
        self.script = script
        self._variables = {"HOME": "~", "TMPDIR": "/tmp", "PWD": "."}
        self._redirects: dict[int, list[Node]] = {}
        self._piped: Command | None = None
        self._visits = 0
        self._may_have_ended = False

    def read(self, source: str, counts: bool) -> None:
        from tree_sitter import Parser

        if len(source) > _MOST_CHARACTERS:
            raise OverflowError
        source = _AFTER_HEREDOC.sub(r"\2 \1", source.replace("\r\n", "\n"))
        root = Parser(_bash()).parse(f"{source}\n".encode(errors="replace")).root_node
        self.script.is_parsed &= not root.has_error
        # After an error, quoted text may be taken for commands.
        sound = takewhile(lambda node: not node.has_error, root.named_children)
        self._sequence([] if root.is_error else list(sound), counts)

    def _sequence(self, nodes: Sequence["Node"], counts: bool) -> None:
        nodes = [node for node in nodes if node.type != "comment"]
        for node in nodes:
            in_background = _text(node.next_sibling) == "&"
            self._walk(node, counts and node is nodes[-1] and not in_background)

    def _walk(self, node: "Node", counts: bool) -> None:
        self._visits += 1
        if self._visits > 20 * _MOST_COMMANDS or len(self.script.commands) > _MOST_COMMANDS:
            raise OverflowError
        children = node.named_children
        match node.type:
            case "command":
                self._command(node, counts)
            case "redirected_statement":
                self._redirected(node, counts)
            case "list":
                both = any(child.type == "&&" for child in node.children)
                self._walk(children[0], counts and both)
                folder = self.script.folder
                self._sequence(children[1:], counts and both)
                if not both and self.script.folder != folder:  # `cd a || cd b`
                    self.script.folder = UNKNOWN
            case "pipeline":
                for child in children:
                    self._walk(child, counts and child is children[-1])
                    self._piped = next(reversed(self.script.commands), None)
                self._piped = None
            case "subshell" | "command_substitution" | "process_substitution":
                folder = self.script.folder
                self._sequence(children, counts and node.type == "subshell")
                self.script.folder = folder
            case "variable_assignment":
                name = _text(node.child_by_field_name("name"))
                value = "".join(map(self._word, children[1:]))
                # Which of two assignments was made may depend on a condition.
                is_sure = self._variables.get(name, value) == value and "+=" not in _text(node)
                self._variables[name] = value if is_sure else f"${name}"
            case "for_statement":
                name = _text(node.child_by_field_name("variable"))
                for value in self._words(node.children_by_field_name("value")) or [UNKNOWN]:
                    self._variables[name] = value
                    self._walk(children[-1], False)
            case "file_redirect":
                self._add(Command((), outputs=self._outputs([node])))
            case _:
                self._sequence(children, counts and node.type == "compound_statement")

    def _redirected(self, node: "Node", counts: bool) -> None:
        """The grammar hangs the redirects on a whole list, and the rest of a line on a heredoc."""
        body = node.child_by_field_name("body")
        redirects = [child for child in node.named_children if child != body]
        heredocs = [each for each in redirects if each.type == "heredoc_redirect"]
        redirects += [it for each in heredocs for it in each.children_by_field_name("redirect")]
        last = body
        while last and last.type in ("list", "pipeline", "negated_command"):
            last = last.named_children[-1]
        pipes = [it for each in heredocs for it in each.children if it.type == "pipeline"]
        rest = [it for each in heredocs for it in each.children_by_field_name("right")]
        has_or = any(it.type == "||" for each in heredocs for it in each.children)
        if last and last.type == "command":
            self._redirects[last.id] = redirects
        if body:
            self._walk(body, counts and not (pipes or has_or))
        if not last or last.type != "command":
            self._add(Command(("cat", UNKNOWN) if body else (), outputs=self._outputs(redirects)))
        for each in pipes + rest:
            self._piped = next(reversed(self.script.commands), None) if each in pipes else None
            self._walk(each, counts and not has_or)

    def _command(self, node: "Node", counts: bool) -> None:
        piped, self._piped = self._piped, None
        redirects = node.children_by_field_name("redirect") + self._redirects.pop(node.id, [])
        parts = node.children_by_field_name("name") + node.children_by_field_name("argument")
        stdin = piped.printed if piped else None
        file = next(iter(piped.operands), None) if piped and piped.program == "cat" else None
        for each in redirects:
            parts += each.children_by_field_name("destination")[1:]
            parts += each.children_by_field_name("argument")
            if each.type == "herestring_redirect":
                stdin = self._word(each.named_children[-1])
            elif each.type == "heredoc_redirect":
                stdin = self._heredoc(each)
            elif each.children[0].type == "<":
                file = _text(each.child_by_field_name("destination"))
        for child in node.named_children:
            if child.type == "variable_assignment":
                self._sequence(child.named_children, False)
        words, outputs = self._words(parts), self._outputs(redirects)
        self._run(Command(tuple(words), ".", stdin, outputs, counts, file, bool(piped)), piped)

    def _heredoc(self, node: "Node") -> str:
        parts = {child.type: child for child in node.children}
        body = parts.get("heredoc_body")
        if body and _text(parts["heredoc_start"]).isidentifier():  # unquoted, and so expanded
            self._sequence(body.named_children, False)
            self.script.is_parsed &= not re.search(r"(?<!\\)`", _text(body))
        return _text(body)

    def _outputs(self, redirects: Sequence["Node"]) -> tuple[tuple[str, bool], ...]:
        outputs = []
        for each in redirects:
            if each.type == "file_redirect" and (target := each.child_by_field_name("destination")):
                operator = next(child.type for child in each.children if not child.is_named)
                path = self._word(target)
                is_stream = re.fullmatch(r"/dev/(null|std\w+|tty|fd/\d)", path)
                if ">" in operator and not is_stream and not (operator == ">&" and path.isdigit()):
                    outputs.append((path, ">>" in operator))
        return tuple(outputs)

    def _words(self, nodes: Sequence["Node"]) -> list[str]:
        words = []
        for node in nodes:
            word, source = self._word(node), _text(node)
            is_bare = not {"'", '"'} & set(source)
            if is_bare and (braces := _BRACES.fullmatch(word)):
                words += [braces[1] + each + braces[3] for each in braces[2].split(",")]
            else:
                words += word.split() if is_bare and "$" in source else [word]
        return words

    def _word(self, node: "Node") -> str:
        """Without its quotes. A variable that the script did not set stays as it is written."""
        text = _text(node)
        match node.type:
            case "word":
                return re.sub(r"\\(.)", r"\1", text)
            case "raw_string":
                return text[1:-1]
            case "ansi_c_string":
                return UNKNOWN if re.search(r"\\[x0-7u]", text) else text[2:-1].replace("\\n", "\n")
            case "string":
                return self._quoted(node)
            case "concatenation" | "command_name":
                return "".join(map(self._word, node.children))
            case "simple_expansion" | "expansion":
                return self._variables.get(text.strip("${}"), text)
        self._sequence([node] if node.named_children else [], False)
        if re.fullmatch(r"(\$\(|`)mktemp( -[dqu]+)*[)`]", text):
            return "/tmp/mktemp"
        return "." if text in ("$(pwd)", "`pwd`") else text

    def _quoted(self, node: "Node") -> str:
        source, at, pieces = node.text or b"", 1, []
        for child in node.named_children:
            if child.type != "string_content":
                start = child.start_byte - node.start_byte
                pieces += [source[at:start].decode(errors="replace"), self._word(child)]
                at = child.end_byte - node.start_byte
        pieces.append(source[at:-1].decode(errors="replace"))
        return re.sub(r'\\(["\\$`])', r"\1", "".join(pieces))

    def _run(self, command: Command, piped: Command | None = None) -> None:
        """Add a command, or those that it runs."""
        words, program = command.words, command.program
        names = (" ".join((program, *words[1:n])) for n in (3, 2, 1))
        wrapper = next((name for name in names if name in _WRAPPERS), None)
        if program == "command" and command.words[1:2] in (("-v",), ("-V",)):
            self._add(replace(command, words=("which", *words[2:])))
        elif wrapper and (inner := _wrapped(wrapper, words)):
            self._run_wrapped(command, inner, piped)
        elif (source := _inline_script(command)) is not None:
            self._read_inner(source, command)
        else:
            self._add(command)
            if program == "find":
                self._run_found(command)
            elif program in ("cd", "pushd", "popd"):
                home = "~" if words == ("cd",) else UNKNOWN
                self.script.folder = resolved(self.script.folder, [*command.operands, home][0])
            elif program in ("read", "unset"):
                self._variables |= {name: f"${name}" for name in command.operands}

    def _run_wrapped(self, outer: Command, words: list[str], piped: Command | None) -> None:
        folder = self.script.folder
        if outer.program in ("xargs", "parallel"):
            given = found_by(piped) if piped and piped.program == "find" else None
            given = given or (outer.stdin or UNKNOWN).split() or [UNKNOWN]
            mark = re.search(r" -I ?(\S+)", str(outer))
            words = _filled(words, mark[1], given) if mark else [*words, *given]
        if outer.program in _ELSEWHERE:
            self.script.folder = UNKNOWN
        if outer.program in ("ssh", "watch"):
            self._read_inner(" ".join(words), outer)
        else:
            self._run(replace(outer, words=tuple(words)), piped)
        if outer.program in _ELSEWHERE:
            self._add(Command((outer.program,), sets_exit_code=False))
            self.script.folder = folder

    def _run_found(self, find: Command) -> None:
        for n, word in enumerate(find.words):
            if word == "-delete":
                self._add(Command(("rm", "-r", *found_by(find))))
            elif word in ("-exec", "-execdir", "-ok", "-okdir"):
                inner = takewhile(lambda each: each not in (";", "+"), find.words[n + 1 :])
                words = _filled(list(inner), "{}", found_by(find))
                words += ["-r"] * (words[:1] == ["rm"])  # find goes through the folders for it
                self._run(Command(tuple(words), sets_exit_code=False))

    def _read_inner(self, source: str, outer: Command) -> None:
        folder = self.script.folder
        self.read(source, outer.sets_exit_code)
        self.script.folder = folder
        if outer.outputs:
            self._add(Command(("cat", UNKNOWN), outputs=outer.outputs))

    def _add(self, command: Command) -> None:
        counts = command.sets_exit_code and not self._may_have_ended
        self._may_have_ended |= command.words in (("exit",), ("exit", "0"))
        added = replace(command, folder=self.script.folder, sets_exit_code=counts)
        self.script.commands.append(added)


def _wrapped(wrapper: str, words: Sequence[str]) -> list[str]:
    with_value, skipped = _WRAPPERS[wrapper]
    rest = list(words[len(wrapper.split()) :])
    while rest:
        is_option = rest[0].startswith("-") or _ASSIGNMENT.match(rest[0])
        if not (is_option or skipped):
            break
        if wrapper == "env" and rest[0].startswith(("-C", "-S", "--chdir", "--split")):
            return [UNKNOWN]
        skipped -= not is_option
        del rest[: 2 if rest[0] in with_value.split() else 1]
    return rest


def _inline_script(command: Command) -> str | None:
    """The script of `bash -c`, `eval` or `bash <<EOF`."""
    words = command.words
    if command.program == "eval":
        return " ".join(words[1:])
    if command.program == "trap" and command.operands:
        return command.operands[0]
    if command.program not in (*SHELLS, "su"):
        return None
    for n, word in enumerate(words[:-1]):
        if re.fullmatch(r"-[a-z]*c[a-z]*", word):
            return next((each for each in words[n + 1 :] if each != "--"), None)
    return None if command.operands else command.stdin


def _filled(words: list[str], mark: str, given: list[str]) -> list[str]:
    return [
        word.replace(mark, each if word == mark else shlex.quote(each))
        for word in words
        for each in (given if mark in word else given[:1])
    ]
