"""An OpenAI Agents SDK agent that is advised before its task, and whose outcome is recorded.

pip install openai-agents
OPENAI_API_KEY=… python examples/agent_with_memory.py "Plan the rollout of billing v2"
"""

import sys

from agents import Agent, Runner, set_default_openai_api
from lorebus.client import BlockingClient

set_default_openai_api("chat_completions")  # which local model servers speak too
with BlockingClient() as lore, lore.attempt(sys.argv[1], intent_type="deploy") as attempt:
    rules = f"Name your approach on the first line, then give the plan.\n\n{attempt.advice}"
    plan = Runner.run_sync(Agent("planner", instructions=rules), attempt.goal).final_output
    attempt.approach = plan.partition("\n")[0][:80]
    print(plan)  # Carry the plan out here. An exception is recorded as a failure.
