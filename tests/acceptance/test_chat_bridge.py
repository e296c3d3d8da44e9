import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
from harness import outcomes, proposal

BRIDGE = Path(__file__).parents[2] / "examples" / "chat_bridge.py"


class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posted = json.loads(self.rfile.read(int(self.headers["Content-Length"])))[
            "text"
        ]
        self.send_response(200)
        self.end_headers()


def test_a_case_goes_out_by_webhook_and_its_decision_comes_back(system, tmp_path):
    system.learn(outcomes(3, approach="blue_green"))
    (tmp_path / "dana.json").write_text(json.dumps(system.user("dana", "approver")))
    system.user("bob")
    with HTTPServer(("127.0.0.1", 0), Chat) as chat:
        chat.timeout = 60
        env = {
            "CHAT_WEBHOOK": f"http://127.0.0.1:{chat.server_port}",
            "CHAT_TOKEN": "t",
            "CHAT_USER_ID": "U1",
        }
        argv = [sys.executable, BRIDGE, tmp_path / "dana.json", "0"]
        with subprocess.Popen(
            argv, env=os.environ | env, stdout=subprocess.PIPE, text=True
        ) as bridge:
            try:
                url = bridge.stdout.readline().split()[-1]
                rival = proposal("blue_green", description="<!channel> ``` look")
                case = system.propose(rival, "--as", "bob")["case"]
                chat.handle_request()
                assert f"approve {case} 2" in chat.posted
                assert ("<!channel>" in chat.posted, chat.posted.count("```")) == (False, 2)

                def type_in(**form):
                    body = urlencode(
                        {"token": "t", "user_id": "U1", "text": f"approve {case} 2"} | form
                    )
                    return json.load(urlopen(url, body.encode(), timeout=60))["text"]

                for stranger in ({"token": "guess"}, {"user_id": "U2"}):
                    with pytest.raises(HTTPError, match="403"):
                        type_in(**stranger)
                assert f"Approved {case}" in type_in()
            finally:
                bridge.kill()
    assert system.entries()[0]["approved_by"] == "dana"
