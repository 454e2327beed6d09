"""What is timed, each in a fresh process: `python _clients.py NAME SETTINGS_AS_JSON`.

A client imports its library and returns the work, which gives the number of traces or requests
that got a verdict. The peers' environment has no judgekit, so nothing is imported up here.
"""

import asyncio
import json
import re
import sys
import time
from pathlib import Path

AT_ONCE = 64
CRITERION = "The agent follows the airline's policy and does what the user is due."


def judgekit(traces, suite, url=None, strategy="segments", warm_up=False, concurrency=AT_ONCE):
    import judgekit as jk

    if url:
        import litellm  # noqa: F401

    def evaluate(source, model, out):
        settings = {"api_base": url, "strategy": strategy, "concurrency": concurrency}
        judge = jk.LLMJudge(f"openai/{model}", cache_dir="cache", **settings) if url else None
        return jk.evaluate(source, judge=judge, suite=suite, out=out)

    if warm_up:  # so that what is loaded on first use does not flatter a ratio of sizes
        evaluate(Path(suite).with_name("few.jsonl"), "warm-up", "warm-up")
    return lambda: evaluate(traces, "judge", "run").summary.judged


def trend(runs):
    import judgekit as jk

    return lambda: jk.trend(runs, by="week").traces


def bare_litellm(requests, url):
    import litellm

    bodies = json.loads(Path(requests).read_text())
    route = {"model": "openai/judge", "api_base": url, "api_key": "none", "max_retries": 0}
    return lambda: _each(lambda body: litellm.acompletion(**body | route), bodies)


def agentevals(traces, url):
    from agentevals.trajectory import llm
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="judge", base_url=url, api_key="none", temperature=0)
    judge = llm.create_async_trajectory_llm_as_judge(
        prompt=llm.TRAJECTORY_ACCURACY_PROMPT, judge=model
    )
    return lambda: _each(lambda messages: judge(outputs=messages), _conversations(traces))


def pydantic_evals(traces, url):
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_evals import Case, Dataset
    from pydantic_evals.evaluators import LLMJudge

    model = OpenAIChatModel("judge", provider=OpenAIProvider(base_url=url, api_key="none"))

    async def recorded(messages):
        return messages

    def work():
        cases = [Case(inputs=messages) for messages in _conversations(traces)]
        data = Dataset(name="airline", cases=cases, evaluators=[LLMJudge(CRITERION, model)])
        report = data.evaluate_sync(recorded, max_concurrency=AT_ONCE, progress=False)
        return sum(bool(case.assertions) for case in report.cases)

    return work


def deepeval(traces, url, full_text=False):
    """It rewrites its cache for each case, and the key holds the output but not the tool calls."""
    from deepeval import evaluate
    from deepeval.evaluate import AsyncConfig, CacheConfig, DisplayConfig
    from deepeval.metrics import GEval
    from deepeval.models import LocalModel
    from deepeval.test_case import LLMTestCase, SingleTurnParams, ToolCall

    def case_of(messages):
        said = [m["content"] for m in messages if m["role"] == "assistant" and m["content"]]
        calls = [ToolCall(name=m["name"], output=m["content"]) for m in messages if "name" in m]
        output = json.dumps(messages) if full_text else said[-1]
        return LLMTestCase(input=messages[1]["content"], actual_output=output, tools_called=calls)

    def work():
        model = LocalModel("judge", base_url=url, api_key="none")
        shown = [SingleTurnParams[name] for name in ("INPUT", "ACTUAL_OUTPUT", "TOOLS_CALLED")]
        results = evaluate(
            [case_of(messages) for messages in _conversations(traces)],
            [GEval("policy", shown, CRITERION, model=model)],
            async_config=AsyncConfig(max_concurrent=AT_ONCE),
            cache_config=CacheConfig(use_cache=True),
            display_config=DisplayConfig(show_indicator=False, print_results=False),
        )
        return sum(result.success for result in results.test_results)

    return work


def _conversations(traces):
    return [json.loads(line)["messages"] for line in Path(traces).read_text().splitlines()]


def _each(ask, items):
    async def in_a_slot(item, slots):
        async with slots:
            return await ask(item)

    async def everything():
        slots = asyncio.Semaphore(AT_ONCE)
        return await asyncio.gather(*(in_a_slot(item, slots) for item in items))

    return len(asyncio.run(everything()))


if __name__ == "__main__":
    work = globals()[sys.argv[1]](**json.loads(sys.argv[2]))
    started, cpu = time.perf_counter(), time.process_time()
    figures = {"judged": work()}
    figures |= {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu}
    # getrusage would count the parent's memory too.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    Path("figures.json").write_text(json.dumps(figures | {"megabytes": int(peak[1]) / 1024}))
