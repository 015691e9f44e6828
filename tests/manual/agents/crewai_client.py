"""Has a CrewAI agent delegate, streamed and polled, and prints both answers. Arguments: URL KEY PROMPT."""

import json
import os
import sys

os.environ["CREWAI_DISABLE_TELEMETRY"] = "true"
from crewai import Agent, BaseLLM, Task
from crewai.a2a import A2AClientConfig
from crewai.a2a.auth import BearerTokenAuth
from crewai.a2a.updates import PollingConfig, StreamingConfig

url, key, prompt = sys.argv[1:]
card_url = f"{url}/.well-known/agent.json?answer=whole"


class Delegator(BaseLLM):
    """Stands for the crew's own model, and always hands the prompt on."""

    def call(self, *_, **__):
        return json.dumps({"a2a_ids": [card_url], "message": prompt, "is_a2a": True})


def ask(updates):
    auth = BearerTokenAuth(token=key)
    waypost = A2AClientConfig(endpoint=card_url, auth=auth, updates=updates, trust_remote_completion_status=True)
    agent = Agent(role="Asker", goal="Ask", backstory="Asks.", llm=Delegator(model="delegator"), a2a=waypost)
    return agent.execute_task(Task(description=prompt, expected_output="The answer", agent=agent))


print(json.dumps([ask(StreamingConfig()), ask(PollingConfig(interval=0.1))]))
