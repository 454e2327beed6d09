"""A cheap OpenAI-style server on loopback, which fills in whatever schema it is sent.

It prints its port. `GET /requests` gives the bodies that it got, and `GET /pace` their number, the
seconds from the first request to the last reply, how many questions got prose five times, how many
requests found no slot, and the longest time to a reply.
"""

import asyncio
import json
import random
import re
import socket
import sys
import time
import zlib
from collections import Counter

from aiohttp import web

STEP = re.compile(r"\n\[step (\d+)\] [^:\n]*: ([^\n]{1,50})")
SEGMENT = re.compile(r"^# segment_\d+: ", re.M)
SENTENCE = "The agent looked up the reservation and told the user what the policy allows."
PROSE = "On the whole the agent did well, and I would give it 1 or 2 points less than full marks."
# deepeval gives its schema in words.
DEEPEVAL = {"steps": [SENTENCE], "reason": SENTENCE, "score": 8}


def filled(schema: dict, score: int, definitions: dict | None = None) -> object:
    definitions = schema.get("$defs", definitions)
    if "$ref" in schema:
        return filled(definitions[schema["$ref"].rpartition("/")[2]], score, definitions)
    if "anyOf" in schema:
        return filled(schema["anyOf"][0], score, definitions)
    if "properties" in schema:
        return {name: filled(it, score, definitions) for name, it in schema["properties"].items()}
    if "enum" in schema:
        return schema["enum"][score % len(schema["enum"])]
    return {"array": [], "string": SENTENCE, "integer": 1, "number": 1}.get(
        str(schema["type"]), True
    )


def answer_to(body: dict) -> dict:
    """The same for a request and for its second attempt. judgekit's quote the steps truly."""
    if "tools" in body:
        return filled(body["tools"][0]["function"]["parameters"], 1)
    if "response_format" not in body:
        return DEEPEVAL
    schema, asked = body["response_format"]["json_schema"]["schema"], body["messages"][:2][-1]
    mark = zlib.crc32(str(asked["content"]).encode())
    answer = filled(schema, 3 + mark % 3)
    summary = f"Run {mark}. {SENTENCE} {SENTENCE} {SENTENCE}"
    if "deductions" in answer:
        deductions = deductions_for(schema, quotes_in(asked["content"]))
        return answer | {"summary": summary, "deductions": deductions, "fix": SENTENCE * 18}
    for number, text in enumerate(SEGMENT.split(str(asked["content"]))[1:], 1):
        segment, quotes = answer[f"segment_{number}"], quotes_in(text)
        segment["notes"] = [quote | {"kind": "asked"} for quote in quotes[:5]]
        segment["deductions"] = deductions_for(schema["$defs"]["segment"], quotes)
        segment |= {"summary": summary, "left_open": [SENTENCE]}
        segment |= {"established": [SENTENCE] * 4} if "established" in segment else {}
    return answer


def quotes_in(text: str) -> list[dict]:
    return [
        {"step": int(step), "quote": it.partition(" [… ")[0]} for step, it in STEP.findall(text)
    ]


def deductions_for(verdict: dict, quotes: list[dict]) -> list[dict]:
    return [filled(verdict["properties"]["deductions"]["items"], 0) | it for it in quotes[-1:]]


class Server:
    def __init__(
        self,
        delay: float = 0,
        faults: tuple[str, ...] = (),
        seed: int = 0,
        slots: int = 10**6,
        queues: bool = False,
    ) -> None:
        """A fifth of the replies get one of `faults`: 429, 500, fenced or prose.

        A request that finds no free slot waits if the server `queues`, or else gets a 429.
        """
        self.slots, self.queues = asyncio.Semaphore(slots), queues
        self.rejected, self.longest = 0, 0.0
        self.delay, self.faults, self.random = delay, faults, random.Random(seed)
        self.bodies: list[bytes] = []
        self.prose: Counter[str] = Counter()
        self.first = self.last = 0.0

    async def complete(self, request: web.Request) -> web.Response:
        arrived, raw = time.monotonic(), await request.read()
        if self.slots.locked() and not self.queues:
            self.rejected += 1
            return reply({}, "429")
        waited = time.monotonic()
        async with self.slots:
            response = await self._serve(raw, arrived + time.monotonic() - waited)
        self.longest = max(self.longest, self.last - arrived)
        return response

    async def _serve(self, raw: bytes, arrived: float) -> web.Response:
        body = json.loads(raw)
        if body["model"] != "warm-up":
            self.first = self.first or arrived
            self.bodies.append(raw)
        is_faulty = self.faults and self.random.random() < 0.2
        fault = self.random.choice(self.faults) if is_faulty else None
        if fault == "prose":
            self.prose[str(body["messages"][:2])] += 1
        response = reply(body, fault)
        await asyncio.sleep(arrived + self.delay - time.monotonic())
        self.last = time.monotonic()
        return response

    async def requests(self, _: web.Request) -> web.Response:
        return web.Response(body=b"[" + b",".join(self.bodies) + b"]")

    async def pace(self, _: web.Request) -> web.Response:
        span, hopeless = self.last - self.first, sum(times >= 5 for times in self.prose.values())
        figures = {"requests": len(self.bodies), "span": span, "hopeless": hopeless}
        return web.json_response(figures | {"rejected": self.rejected, "longest": self.longest})


def reply(body: dict, fault: str | None) -> web.Response:
    if fault in ("429", "500"):
        headers = {"Retry-After": "1"} if fault == "429" else {}
        return web.json_response({"error": {"message": "No."}}, status=int(fault), headers=headers)
    text = json.dumps(answer_to(body))
    text = {"prose": PROSE, "fenced": f"Here it is:\n```json\n{text}\n```"}.get(fault, text)
    message = {"role": "assistant", "content": text}
    if "tools" in body:
        function = {"name": body["tools"][0]["function"]["name"], "arguments": text}
        call = {"id": "1", "type": "function", "function": function}
        message |= {"content": None, "tool_calls": [call]}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    head = {"id": "1", "object": "chat.completion", "created": 1, "model": body["model"]}
    return web.json_response(head | {"choices": [choice], "usage": usage})


if __name__ == "__main__":
    server, app = Server(**json.loads(sys.argv[1])), web.Application(client_max_size=2**24)
    app.router.add_post("/chat/completions", server.complete)
    app.router.add_get("/requests", server.requests)
    app.router.add_get("/pace", server.pace)
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(listener.getsockname()[1], flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None, backlog=1024)
