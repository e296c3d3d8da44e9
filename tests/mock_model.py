"""An OpenAI-style chat server on loopback, which answers from a script.

with MockModel(refuse(429, retry_after=0), say("hello")) as mock:
    Endpoint(model="openai/anything", api_base=mock.url, api_key="unused")

Each request takes the next step, and the last step repeats. A step is an `Answer`, a text, or a
function from the request's body to either. `mock.requests` holds the bodies received.
"""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    body: dict | bytes
    status: int = 200
    headers: dict = field(default_factory=dict)
    hangs: bool = False


def say(text, *, tokens=(10, 5), finish="stop", **message):
    choice = {"role": "assistant", "content": text, **message}
    body = {
        "id": "chatcmpl-mock",
        "object": "chat.completion",
        "created": 0,
        "model": "mock",
        "choices": [{"index": 0, "message": choice, "finish_reason": finish}],
    }
    if tokens:
        names = ("prompt_tokens", "completion_tokens", "total_tokens")
        body["usage"] = dict(zip(names, (*tokens, sum(tokens)), strict=True))
    return Answer(body)


def use_tool(name, /, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    calls = [{"id": f"call_{name}", "type": "function", "function": function}]
    return say(None, finish="tool_calls", tool_calls=calls)


def refuse(status, message="refused", *, retry_after=None):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Answer({"error": {"message": message, "type": "mock_error"}}, status, headers)


def hang():
    """No answer until the server closes."""
    return Answer(b"", hangs=True)


class MockModel(ThreadingHTTPServer):
    def __init__(self, *script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = list(script) or ["ok"]
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.closing = threading.Event()
        self._turn = threading.Lock()

    def answer(self, request):
        with self._turn:
            self.requests.append(request)
            step = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        step = step(request) if callable(step) else step
        return say(step) if isinstance(step, str) else step

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        answer = self.server.answer(
            json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        )
        if answer.hangs:
            self.server.closing.wait()
            return
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        with suppress(ConnectionError):
            self.send_response(answer.status)
            for name, value in (headers | answer.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass
