"""What a file's path says about it."""

import posixpath
import re

_TEST_FILE = re.compile(
    r"(^|/)(tests?|testing|specs?|__tests__|\w+[_-]tests|[\w.]*Tests|e2e|cypress)(/|$)"
    r"|(^|/)(test_[^/]*|tests\.(py|rs)|test\.[jt]s|conftest\.py)$"
    r"|([_.](test|spec|cy)|[a-z](Tests?|IT|Spec))\.[\w*]+$|\.(feature|t|snap)$"
)
_SOURCE = re.compile(
    r"\.(pyx?|[cm]?[jt]sx?|go|rs|java|kt|scala|rb|php|cs|swift|c|cc|cpp|h|hpp|exs?|dart|vue|bats)$"
)
_PROSE = re.compile(
    r"\.(md|rst|adoc|log|diff|patch|bak|orig|gitignore)$|(^|/)(README|CHANGE|docs?/.*\.txt$)"
)
_GENERATED = re.compile(
    r"(^|/)(__pycache__|\.\w*cache|_build|node_modules|\.[tn]ox|\.?venv|[^/]*\.egg-info)(/|$)"
    r"|\.(py[co]|s?o|class|bak|orig|rej|log|out|tmp)$"
)
_OUTPUT_FOLDER = re.compile(r"(.*?)(?:^|/)(build|dist|target|out|te?mp|\.?coverage|htmlcov)(/|$)")
_TEMPORARY = re.compile(r"(/private)?(/var)?/tmp/(?!\*$).|(/private)?/var/folders/.|/dev/shm/.")


def resolved(folder: str, path: str) -> str:
    """
    >>> resolved("src", "../tests/"), resolved("src", "~/data")
    ('tests', '~/data')
    """
    start = "" if path.startswith(("~", "$", "`")) else folder
    joined = posixpath.join(start, path)
    if joined.startswith(("~", "$", "`")):  # ".." must not cancel what stands for many folders
        first, _, rest = joined.partition("/")
        return f"{first}/{posixpath.normpath(rest)}".removesuffix("/.")
    return posixpath.normpath(re.sub("^/+", "/", joined))


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def is_same_file(one: str, other: str) -> bool:
    """An absolute path may be a relative one, since the trace may not say where the run starts."""
    short, long = sorted((one, other), key=len)
    return one == other or (long.startswith(("/", "~")) and long.endswith(f"/{short}"))


def is_source(path: str) -> bool:
    return bool(_SOURCE.search(path))


def is_test_file(path: str) -> bool:
    """Whether it is a test, a folder of tests, or in one."""
    return bool(_TEST_FILE.search(path))


def is_prose(path: str) -> bool:
    """Whether changing it cannot change what the tests do."""
    return bool(_PROSE.search(path))


def is_generated(path: str) -> bool:
    """Whether builds or test runs leave it behind.

    >>> is_generated("build/tests"), is_generated("tests/build")
    (True, False)
    """
    output = _OUTPUT_FOLDER.match(path) if not is_temporary(path) else None
    return bool(_GENERATED.search(path) or (output and not is_test_file(output[1])))


def is_temporary(path: str) -> bool:
    return bool(_TEMPORARY.match(path))
