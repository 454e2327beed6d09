"""What `segments` costs beside `whole`, in requests and in GPT-4o's tokens.

    python benchmarks/tokens.py TAU_BENCH_CLONE

The prompt cache is a model of OpenAI's at its best: a prefix that was sent before is cached, from
1,024 tokens on and in blocks of 128.
"""

import json
from statistics import mean

import _harness as bench
from _server import answer_to

LEAST_CACHED, BLOCK = 1024, 128
OUTPUT_PRICE = 4
"""Of a token, where one of input costs 1."""
CACHED_PRICES = {"no cache": 1, "cached at a half": 0.5, "cached at a tenth": 0.1}


def cached_tokens(requests: list[list[int]]) -> int:
    seen, total = set(), 0
    for tokens in requests:
        ends = range(LEAST_CACHED, len(tokens) + 1, BLOCK)
        prefixes = {hash(tuple(tokens[:end])): end for end in ends}
        total += max((end for prefix, end in prefixes.items() if prefix in seen), default=0)
        seen.update(prefixes)
    return total


def kind_of(body: dict) -> str:
    is_aggregate = "# Verdict on steps" in body["messages"][1]["content"]
    return "aggregate" if is_aggregate else body["response_format"]["json_schema"]["name"]


def measure(airline: bench.Airline, strategy: str) -> dict[str, float]:
    """Means for a trace."""
    with bench.serving() as url:
        traces = airline.judge(url=url, strategy=strategy)["judged"]
        bodies = bench.fetch(f"{url}/requests")
    requests = [bench.tokens_of(body) for body in bodies]
    answers = [len(bench.encode(json.dumps(answer_to(body)))) for body in bodies]
    for kind in sorted(set(map(kind_of, bodies))):
        own = [place for place, body in enumerate(bodies) if kind_of(body) == kind]
        sent, got = mean(len(requests[n]) for n in own), mean(answers[n] for n in own)
        print(f"{strategy}: {len(own)} {kind} requests of {sent:.0f} tokens, answers of {got:.0f}")
    sent, cached, got = sum(map(len, requests)), cached_tokens(requests), sum(answers)
    totals = {"requests": len(bodies), "input": sent, "not cached": sent - cached, "output": got}
    for name, price in CACHED_PRICES.items():
        totals[f"price, {name}"] = sent - cached + price * cached + OUTPUT_PRICE * got
    return {name: total / traces for name, total in totals.items()}


if __name__ == "__main__":
    airline = bench.Airline(bench.parser(__doc__).parse_args().clone)
    whole, segments = measure(airline, "whole"), measure(airline, "segments")
    for name, figure in whole.items():
        print(f"{name}: {figure:.2f} and {segments[name]:.2f}, {segments[name] / figure:.2f} times")
