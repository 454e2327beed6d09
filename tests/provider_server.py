"""The scripted server, replying in the shape of whichever provider's route was called."""

import json
from dataclasses import dataclass, field

from scripted_server import Asked, Fail, Say, ScriptedServer, _Handler, completion


@dataclass
class Raw:
    """A reply with exactly this body."""

    status: int
    body: dict
    headers: dict = field(default_factory=dict)


@dataclass
class Says:
    """A reply with reasoning, the provider's own word for its ending, or a count of tokens read."""

    content: str | dict | None
    ending: str | None = None
    reasoning: str | None = None
    tokens_in: int | None = None


class ProviderServer(ScriptedServer):
    """`respond` gives a dict, a string, `Says`, `Fail` or `Raw`."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _ProviderHandler
        self.root = self.url.removesuffix("/v1")


class _ProviderHandler(_Handler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/api/show"):  # litellm asks Ollama about the model
            return self._send(200, {}, {})
        if "contents" in body:
            turns = [body.get("system_instruction"), *body["contents"]]
            body |= {"messages": [{"content": turn["parts"]} for turn in turns if turn]}
        with self.server.lock:
            headers = {name.lower(): value for name, value in self.headers.items()}
            asked = Asked(body, headers, len(self.server.requests) + 1, self.path)
            self.server.requests.append(asked)
        answer = self.server.respond(asked)
        if isinstance(answer, Fail):
            error = {"message": answer.message, "code": answer.code, "type": answer.code}
            answer = Raw(answer.status, {"error": error}, answer.headers)
        elif not isinstance(answer, Raw):
            answer = Raw(200, _body(answer if isinstance(answer, Says) else Says(answer), asked))
        return self._send(answer.status, answer.body, answer.headers)


def _body(says, asked):
    text = json.dumps(says.content) if isinstance(says.content, dict) else says.content
    tokens = len(asked.text) // 4 if says.tokens_in is None else says.tokens_in
    if asked.path.endswith("/api/chat"):
        thinking = {"thinking": says.reasoning} if says.reasoning else {}
        message = {"role": "assistant", "content": text or "", **thinking}
        counts = {"prompt_eval_count": tokens, "eval_count": 10}
        return {"message": message, "done": True, "done_reason": says.ending or "stop", **counts}
    if "generateContent" in asked.path:
        content = {"role": "model", "parts": [{"text": text}]}
        return {
            "candidates": [{"content": content, "finishReason": says.ending or "STOP"}],
            "usageMetadata": {"promptTokenCount": tokens, "candidatesTokenCount": 10},
        }
    if asked.path.endswith("/messages"):
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": asked.body["model"],
            "content": [{"type": "text", "text": text}],
            "stop_reason": says.ending or "end_turn",
            "usage": {"input_tokens": 9, "cache_read_input_tokens": tokens, "output_tokens": 10},
        }
    body = completion(Say(text, says.ending or "stop"), asked)
    body["usage"] = {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10}
    if says.reasoning:
        body["choices"][0]["message"]["reasoning_content"] = says.reasoning
    return body
