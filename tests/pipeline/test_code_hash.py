"""The hash of a user's code follows what it does, and not where or how often it has run."""

import os
import runpy
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from judgekit.pipeline._code_hash import code_hash

HEAD = """
import collections, dataclasses, datetime, decimal, enum, functools, itertools, logging
import operator, os, re, threading, types, typing
import tenacity
from pathlib import Path
"""
# Each defines `grader(text)`. `@@` stands where two versions differ, in one digit.
VERSIONS = {
    "lambda": "grader = lambda text: len(text) > @@",
    "second lambda of a line": "other, grader = lambda text: 0, lambda text: len(text) > @@",
    "first lambda of a line": "grader, other = lambda text: @@, lambda text: 0",
    "lambda from a lambda": "grader = (lambda n: lambda text: len(text) > n)(@@)",
    "closure": "def make(n):\n def grader(text): return text in n\n return grader\n"
    "grader = make(['@@'])",
    "default": "N = @@\ndef grader(text, n=N): return len(text) > n",
    "keyword default": "N = @@\ndef grader(text, *, n=N): return len(text) > n",
    "partial": "def f(n, text): return len(text) > n\ngrader = functools.partial(f, @@)",
    "partial by keyword": "def f(text, n): return n\ngrader = functools.partial(f, n=@@)",
    "helper": "def f(): return @@\ndef grader(text): return [f() for _ in text]",
    "cached helper": "@functools.cache\ndef f(): return @@\ndef grader(text): return f()",
    "retried": "@tenacity.retry\ndef grader(text): return @@",
    "recursion": "def f(n): return grader('') + @@ if n else 0\ndef grader(text): return f(text)",
    "decorator": "def times(n):\n def wrap(f):\n  @functools.wraps(f)\n"
    "  def inner(text): return f(text) * n\n  return inner\n return wrap\n"
    "@times(@@)\ndef grader(text): return 1",
    "set": "WORDS = {'a', 'b', 'c', '@@'}\ndef grader(text): return text in WORDS",
    "set in place": "def grader(text): return text in {'a', 'b', 'c', '@@'}",
    "nested dict": "KEYS = {'a': [{'b': @@}]}\ndef grader(text): return KEYS.get(text)",
    "pattern": "P = re.compile('a{@@}')\ndef grader(text): return P.search(text)",
    "pattern's method": "find = re.compile('@@').search\ndef grader(text): return find(text)",
    "decimal": "N = decimal.Decimal('0.@@')\ndef grader(text): return N",
    "date": "DAY = datetime.date(2020, 1, @@)\ndef grader(text): return DAY",
    "path": "P = Path(__file__).parent / '@@.json'\ndef grader(text): return P",
    "path as text": "P = os.path.dirname(__file__) + '/@@'\ndef grader(text): return P",
    "f-string": "def grader(text): return f'{text!r:>{len(text)}} @@'",
    "enum": "class E(enum.Enum):\n A = @@\ndef grader(text): return E.A",
    "named tuple": "class T(typing.NamedTuple):\n n: int\nt = T(@@)\ndef grader(text): return t.n",
    "namespace": "C = types.SimpleNamespace(n=@@)\ndef grader(text): return C.n",
    "function's attribute": "def grader(text): pass\ngrader.grader = '@@'",
    "object": "class G:\n def __init__(self, n): self.n = n\n"
    " def set(self, n): self.n = n\n def __call__(self, text): return self.n\ngrader = G(@@)",
    "slots": "class G:\n __slots__ = ['n']\n def __init__(self, n): self.n = n\n"
    " def __call__(self, text): return self.n\ngrader = G(@@)",
    "dataclass": "@dataclasses.dataclass(frozen=True)\nclass G:\n n: int\n"
    " def __call__(self, text): return self.n\ngrader = G(@@)",
    "base class": "class B:\n @property\n def n(self): return @@\n"
    "class G(B):\n def __call__(self, text): return self.n\ngrader = G()",
    "bound method": "class G:\n N = @@\n def check(self, text): return self.N\ngrader = G().check",
    "local of the same name": "WORDS = ['@@']\ndef f():\n WORDS = []\n WORDS.append(1)\n"
    "def grader(text): return f(), WORDS",
    "attribute of a local": "class G:\n def __call__(self, text):\n"
    "  own = types.SimpleNamespace()\n  own.n = self.n\ngrader = G()\ngrader.n = @@",
    "own method named add": "class S:\n def add(self, text): return @@\ns = S()\n"
    "def grader(text): return s.add(text)",
    "global counter": "n = 0\ndef grader(text):\n global n\n n += @@",
    "closure counter": "def make():\n n = 0\n def grader(text):\n  nonlocal n\n  n += @@\n"
    " return grader\ngrader = make()",
    "list of calls": "calls = []\ngrader = lambda text: calls.append(@@)",
    "dict of counts": "seen = collections.Counter()\ndef grader(text): seen[text] += @@",
    "lists in a dict": "seen = {'a': []}\ndef grader(text): seen['a'].append(@@)",
    "default as a cache": "def grader(text, seen=[]): seen.append(@@)",
    "partial with a log": "def f(log, text): log.append(@@)\ngrader = functools.partial(f, [])",
    "iterator, lock and logger": "n, lock = itertools.count(), threading.Lock()\n"
    "log = logging.getLogger(__name__)\ndef grader(text):\n with lock: log.debug(next(n) + @@)",
    "counter on the function": "def grader(text): grader.calls += @@\ngrader.calls = 0",
    "object with state": "class G:\n def __init__(self): self.calls, self.seen = 0, {}\n"
    " @functools.cached_property\n def limit(self): return @@\n"
    " def note(self, text): self.calls += 1; self.last = text; self.seen[text] = self.limit\n"
    " def __call__(self, text): self.note(text)\ngrader = G()",
}


@pytest.fixture(params=["file", "no source"])
def load(request, tmp_path):
    """Each time from another folder, as on another machine."""
    numbers = count()

    def load(source):
        path = tmp_path / str(next(numbers)) / "mine.py"
        if request.param == "file":
            path.parent.mkdir()
            path.write_text(HEAD + source)
        namespace = {"__name__": "mine", "__file__": str(path)}
        exec(compile(HEAD + source, str(path), "exec"), namespace)
        return namespace["grader"]

    return load


@pytest.mark.parametrize("source", VERSIONS.values(), ids=VERSIONS)
def test_hash_changes_with_the_code_and_not_with_its_place_or_use(load, source):
    grader = load(source.replace("@@", "1"))
    before = code_hash(grader)
    grader("text")
    assert code_hash(grader) == before
    assert code_hash(load("\n# Moved down.\n" + source.replace("@@", "1"))) == before
    assert code_hash(load(source.replace("@@", "2"))) != before


@pytest.mark.parametrize(
    "source",
    [
        "DB = {'t1': {'paid': @@}}\ndef grader(text): return DB[text][KEY]",
        "class Shop:\n def __init__(self): self.paid = 0\n def pay(self, n): self.paid += n\n"
        " def read(self, text): return {KEY: self.paid}\n"
        "shop = Shop()\nshop.pay(@@)\ngrader = shop.read",
    ],
)
def test_data_that_a_reader_reads_is_no_part_of_its_code(load, source):
    def reader(key, paid):
        return code_hash(load(f"KEY = {key!r}\n" + source.replace("@@", paid)), reads_data=True)

    assert reader("paid", "1") == reader("paid", "2") != reader("due", "1")


def test_operator_counts(load):
    assert len({code_hash(load(f"grader = lambda n: n {sign} 1")) for sign in "<>+-"}) == 4


def test_comments_layout_type_hints_and_other_functions_do_not_count(tmp_path):
    (tmp_path / "a.py").write_text("def grader(text): return text == 'a'")
    (tmp_path / "b.py").write_text(
        'OTHER = 1\ndef grader(text: str) -> bool:\n  """Doc."""\n  return (text\n == "a")  # Why.'
    )
    a, b = (runpy.run_path(str(tmp_path / name))["grader"] for name in ("a.py", "b.py"))
    assert code_hash(a) == code_hash(b)


def test_code_that_runs_counts_and_not_a_file_edited_since(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text("def grader(n): return n > 1")
    old = runpy.run_path(str(path))["grader"]
    path.write_text("def grader(n): return n >= 1")
    assert code_hash(old) != code_hash(runpy.run_path(str(path))["grader"])


@pytest.mark.parametrize(
    "use", ["import limits\nf = lambda: limits.most()", "from limits import *"]
)
def test_users_other_modules_count(load, use, tmp_path, monkeypatch):
    hashes = []
    for number, most in enumerate((1, 1, 2)):
        folder = tmp_path / f"project-{number}"
        folder.mkdir()
        (folder / "limits.py").write_text(f"N = {most}\ndef most(): return N\nf = most")
        monkeypatch.syspath_prepend(folder)
        hashes.append(code_hash(load(f"{use}\ngrader = lambda text: f()")))
        del sys.modules["limits"]
    assert hashes[0] == hashes[1] != hashes[2]


def test_values_that_hold_themselves_or_refuse_inspection_do_no_harm(load):
    source = """
class Odd:
    def __getattribute__(self, name): raise RuntimeError
odd, loop, deep = Odd(), [], []
loop.append(loop)
for _ in range(5000): deep = [deep]
def grader(text): return odd, loop, deep, @@
"""
    assert code_hash(load(source.replace("@@", "1"))) != code_hash(load(source.replace("@@", "2")))


def test_hash_is_the_same_in_another_process(tmp_path):
    for number, source in enumerate(VERSIONS.values()):
        Path(tmp_path, f"v{number}.py").write_text(HEAD + source.replace("@@", "1"))
    script = (
        "from judgekit.pipeline._code_hash import code_hash\n"
        f"for n in range({len(VERSIONS)}): print(code_hash(__import__(f'v{{n}}').grader))"
    )
    command = [sys.executable, "-c", script]
    first, second = (
        subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second and len(first.split()) == len(VERSIONS)
