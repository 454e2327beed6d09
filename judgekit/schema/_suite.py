"""A suite: how a set of traces is to be judged."""

import re
from itertools import pairwise

from pydantic import Field

from judgekit.schema._base import Names, Pattern, Settings, Text, matches_any
from judgekit.schema._case import Case
from judgekit.schema._redaction import Redaction
from judgekit.schema._rubric import Rubric
from judgekit.schema._rules import Budget, Rules
from judgekit.schema._trace import Tool

_READING_VERBS = frozenset(
    "browse calculate calculator cat check compute count describe fetch find get glob grep inspect "
    "list look lookup ls query read retrieve search show think verify view "
    "estimate preview validate 查询 查看 查找 搜索 检索 获取 读取 计算".split()
)
_WRITING_VERBS = frozenset(
    "add apply approve book buy cancel charge clear create delete drop edit exchange insert modify "
    "move pay place post put refund remove replace reset return save send set submit update "
    "upload write 创建 删除 修改 更新 取消 提交 发送".split()
)
_CHINESE_VERBS = sorted(verb for verb in _READING_VERBS | _WRITING_VERBS if not verb.isascii())
_WORD = re.compile("|".join([r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|并", *_CHINESE_VERBS]))
# Passing the conversation on, or ending it, changes nothing.
_HANDS_OVER = re.compile(
    r"(transfer|hand ?off) (back )?to .*\b(human|agent|assistant|supervisor)s?|final answer|finish"
)


class ToolPolicy(Settings):
    """What a suite says about the agent's tools. Names are globs, in any letter case."""

    read_only: Names | None = None
    forbidden: Names = Field(default_factory=list)
    unordered: Names = ["ids", "*_ids"]  # noqa: RUF012 (pydantic copies it)
    """The arguments whose lists may come in any order."""
    error_pattern: Pattern | None = None
    """A result in which this is found is a failure. It replaces "starts with Error"."""
    definitions: list[Tool] = Field(default_factory=list)
    """For traces that do not carry their own."""

    def changes_state(self, tool: str) -> bool:
        """By the `read_only` list or, where there is none, by the verbs in the tool's name."""
        if self.read_only is not None:
            return not matches_any(tool, self.read_only)
        words = [word.lower() for word in _WORD.findall(tool)]
        if _HANDS_OVER.fullmatch(" ".join(words)):
            return False
        if {"and", "or", "并"} & set(words) and _WRITING_VERBS & set(words):
            return True
        if {("check", "in"), ("check", "out")} & set(pairwise(words)):
            return True
        verb = next((w for w in words if w in _READING_VERBS or w in _WRITING_VERBS), None)
        return verb not in _READING_VERBS


class Suite(Settings):
    """A rubric, cases and rules.

    >>> Suite(tools={"read_only": "get_*"}).tools.changes_state("get_order")
    False
    """

    rubric: Rubric | None = None
    cases: list[Case] = Field(default_factory=list)
    tools: ToolPolicy = Field(default_factory=ToolPolicy)
    rules: Rules = Field(default_factory=Rules)
    budgets: dict[Text, Budget] = Field(default_factory=dict)
    """By the cases' `difficulty`. What a tier leaves out comes from `rules.budget`."""
    redact: Redaction = Field(default_factory=Redaction)
    instructions: str | None = None
    """The agent's system prompt, for traces that do not carry their own."""
    pass_mark: float = Field(default=3, ge=0, le=5)

    def rules_for(self, case: Case) -> Rules:
        """The suite's rules, then those of the case's tier, then the case's own."""
        tiers = {name.casefold(): budget for name, budget in self.budgets.items()}
        tier = tiers.get((case.difficulty or "").casefold())
        rules = self.rules.plus(
            Rules(forbidden_tools=self.tools.forbidden, budget=tier or Budget())
        )
        return rules.plus(case.rules) if case.rules else rules
