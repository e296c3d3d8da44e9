"""Approve from a chat service that has webhooks in the style of Slack's or Mattermost's.

Notices go to the service's incoming webhook. Its slash command or outgoing webhook posts here, and
the reply is the answer to that post. One bridge speaks for one approver, and obeys only that
person's chat account. Put it behind your HTTPS proxy.

    lorebus users add dana --role approver --json > dana.json
    CHAT_WEBHOOK=https://… CHAT_TOKEN=… CHAT_USER_ID=… python chat_bridge.py dana.json 8080
"""

import asyncio
import hmac
import json
import os
import sys
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

import nats

SPACE = os.environ.get("LOREBUS_SPACE", "main")


def message(text: str) -> bytes:
    """As a code block, in which nothing that a proposer wrote can be a link or a mention."""
    inert = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("`", "'")
    return json.dumps({"text": f"```\n{inert}\n```"}).encode()


def post(text: str) -> None:
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(os.environ["CHAT_WEBHOOK"], message(text), headers)
    urllib.request.urlopen(request, timeout=10).close()  # if it fails, the reminder comes


async def main(login: dict[str, str], port: int) -> None:
    options = {key: login[key] for key in ("user", "password", "inbox_prefix")}
    bus = await nats.connect(login["url"], max_reconnect_attempts=-1, **options)
    loop, name = asyncio.get_running_loop(), login["name"]

    class Commands(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            length = min(int(self.headers["Content-Length"] or 0), 65_536)
            form = dict(parse_qsl(self.rfile.read(length).decode(errors="replace")))
            token = hmac.compare_digest(form.get("token", "").encode(), os.environb[b"CHAT_TOKEN"])
            if not token or form.get("user_id") != os.environ["CHAT_USER_ID"]:
                self.send_error(403)
                return
            said = bus.request(f"lore.{SPACE}.approval.{name}", form.get("text", "").encode(), 30)
            reply = asyncio.run_coroutine_threadsafe(said, loop).result()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(message(reply.data.decode()))

    async def on_notice(notice) -> None:
        await asyncio.to_thread(post, notice.data.decode())

    await bus.subscribe(f"lore.{SPACE}.notice.{name}", cb=on_notice)
    await bus.flush()
    with ThreadingHTTPServer(("127.0.0.1", port), Commands) as server:
        print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
        try:
            await asyncio.to_thread(server.serve_forever)
        finally:
            server.shutdown()


if __name__ == "__main__":
    asyncio.run(main(json.loads(Path(sys.argv[1]).read_text()), int(sys.argv[2])))
