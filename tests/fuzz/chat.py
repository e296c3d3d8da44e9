"""An approver's line is refused, or it means the same however it is spaced or sent."""

from dataclasses import replace

from lorebus.agents.approver_gateway.commands import LONGEST_REASON, parse_command
from lorebus.contracts.errors import Refused

SEEDS = [
    b"approve C-1 2 looks right",
    b"`/Reject: C-1, -- 3 runs disagree`\r\n",
    b"restore KB-a v1.0: the old one",
    b"list 2",
]
WORDS = ["approve ", "reject ", "deprecate ", "restore ", "why ", "help", " -- ", "\ufeff", "\xa0"]


def check(data):
    text = data.decode(errors="replace")
    try:
        command = parse_command(text)
    except Refused:
        return
    assert len(command.reason) <= LONGEST_REASON
    assert command.target or command.verb in ("list", "help")
    assert parse_command("\ufeff " + text.replace(" ", " \t") + "\r\n") == command
    # The command line and the web inbox send a decision in this form, with any text as its reason.
    number = "" if command.number is None else command.number
    sent = f"{command.verb} C-1 {number} -- {text}"
    if command.target and len(text) <= LONGEST_REASON:
        received = parse_command(sent)
        assert replace(received, reason="") == replace(command, target="C-1", reason="")
        assert received.reason.split() == text.replace("\ufeff", "").replace("\0", " ").split()
