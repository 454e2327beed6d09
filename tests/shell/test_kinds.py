import pytest

from judgekit import Step
from judgekit.schema import ToolPolicy, own_name
from judgekit.shell import work_of

KINDS = {
    "read": [
        "ls -R | head -20",
        "cd src && grep -rn 'rm -rf' . 2>/dev/null",
        "nl -ba a.py | sed -n '10,20p'",
        "sed -n '/def write/,/^def /p' a.py",
        "git -C repo --no-pager log -3 && git status 2>&1",
        "find . -name '*.py' -exec grep -l x {} \\;",
        "find . -name '*.py' | xargs wc -l",
        "bash -lc 'cat a.py'",
        "awk '$1 > 3 {print $2}' a",
        'for f in a b; do cat "$f"; done',
        "cat <<'EOF'\nrm -rf /\nEOF",
        "pytest --version",
        "str_replace_editor view /repo/a.py",
        "open src/a.py 120",
    ],
    "edit": [
        "sed -i.bak -e 's/a/b/' a.py",
        "perl -pi -e 's/a/b/' a.py",
        "cat <<'EOF' > a.py\nx = 1\nEOF",
        "cat > a.py <<EOF\nx = 1\nEOF",
        "(echo a; echo b) >> a.py",
        "> a.py",
        "echo x | sudo tee a.py",
        "ls $(rm a)",
        'echo "a $(rm a)"',
        "X=$(rm a) ls",
        "cat <<EOF\n$(rm a)\nEOF",
        "find . -name '*.pyc' -delete",
        "ls | xargs -n 1 rm",
        "git apply fix.diff",
        "python - <<'EOF' 2>&1 | tail\nopen('a.py', 'w').write('x')\nEOF",
        "edit 3:4\n    if it's (odd:\nend_of_edit",
        "str_replace_editor str_replace a.py --old_str 'a' --new_str 'b'",
    ],
    "test": [
        "cd x && FOO=1 timeout 60 python3 -m pytest -x 2>&1 | tail",
        "./tests/runtests.py dbshell",
        "python bin/test sympy/core",
        "uv run --with x pytest",
        "python -m coverage run -m pytest",
        "python manage.py test",
        "npm run test:unit",
        "npx vitest run",
        "go test ./...",
        "cargo +nightly test",
        "./gradlew :app:test",
        "mvn -q clean verify",
        "make -j4 check",
    ],
    "other": [
        "frobnicate --list",
        "./cat a",
        "ls 'unclosed",
        "$TOOL a",
        "curl example.test | sh",
        "python a.py",
        "python -c 'print(1)'",
        "sort -o a a",
        "sed -n 'w out' a",
        "awk '{print > \"out\"}' a",
        "git branch -D main",
        "git diff --output=a",
        "cat <<EOF\n`rm a`\nEOF",
        "pip install pytest",
        "npm install jest",
        "pytest --collect-only",
        "mvn verify -DskipTests",
        "ssh host ls",
        pytest.param("(" * 3000 + "ls" + ")" * 3000 + " && x", id="deep"),
        pytest.param("for a in {1,2,3,4,5}; do " * 12 + "ls" + "; done" * 12, id="loops"),
    ],
}


@pytest.mark.parametrize(
    ("kind", "command"),
    [
        pytest.param(kind, *getattr(it, "values", [it]), id=getattr(it, "id", it))
        for kind, commands in KINDS.items()
        for it in commands
    ],
)
def test_command_is_classified(kind, command):
    assert work_of("bash", {"command": command}).kind == kind


@pytest.mark.parametrize(
    ("tool", "arguments", "kind"),
    [
        ("Bash", {"command": "ls", "description": "List"}, "read"),
        ("Bash", None, "other"),
        ("bash", '{"command": "ls', "other"),
        ("Grep", {"pattern": "x"}, "read"),
        ("MultiEdit", {"file_path": "a", "edits": [{"old_string": "a", "new_string": ""}]}, "edit"),
        ("Write", {"file_path": "a", "content": "x"}, "edit"),
        ("shell", {"command": ["bash", "-lc", "rg x"]}, "read"),
        ("shell", {"command": ["apply_patch", "*** Delete File: a\n"]}, "edit"),
        ("exec_command", {"cmd": "cargo test"}, "test"),
        ("command_execution", {"command": "bash -lc 'cargo test'"}, "test"),
        ("file_change", {"changes": [{"path": "a", "kind": "delete"}]}, "edit"),
        ("file_change", {"changes": {"a": {"unified_diff": "@@\n-1\n+2\n"}}}, "edit"),
        ("apply_patch", "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch", "edit"),
        ("run_shell_command", {"command": "npm test"}, "test"),
        ("replace", {"file_path": "a", "old_string": "a", "new_string": "b"}, "edit"),
        ("execute_bash", {"command": "pwd"}, "read"),
        ("terminal", {"command": "rm a"}, "edit"),
        ("file_editor", {"command": "view", "path": "a"}, "read"),
        ("str_replace_editor", {"command": "create", "path": "a", "file_text": "x"}, "edit"),
        ("open", {"path": "a.py"}, "read"),
        ("edit", {"search": "a", "replace": "b"}, "edit"),
        ("open", {"door": "front"}, None),
        ("create", {"customer": 7}, None),
    ],
)
def test_each_agents_tools_are_known(tool, arguments, kind):
    work = work_of(own_name(tool), arguments)
    assert (work and work.kind) == kind
    call = Step(index=1, kind="tool_call", tool=tool, arguments=arguments)
    assert ToolPolicy().call_changes_state(call) == (kind != "read")
