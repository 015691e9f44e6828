"""Runs a tool loop in the OpenAI Agents SDK and Pydantic AI, and prints each last answer. Arguments: URL KEY PLAN."""

import asyncio
import json
import sys

import agents
import openai
import pydantic_ai
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

URL, KEY = sys.argv[1:3]
PLAN = json.loads(sys.argv[3])


def weather(city: str) -> str:
    """The weather in a city."""
    return f"Rain in {city}"


def clock() -> str:
    """The time."""
    return "Noon"


async def with_agents_sdk(name):
    client = openai.AsyncOpenAI(base_url=f"{URL}/v1", api_key=KEY, max_retries=0)
    tools = [agents.function_tool(weather), agents.function_tool(clock)]
    for model in (agents.OpenAIResponsesModel(name, client), agents.OpenAIChatCompletionsModel(name, client)):
        agent = agents.Agent(name="forecaster", model=model, tools=tools)
        yield (await agents.Runner.run(agent, PLAN["prompt"])).final_output
        streamed = agents.Runner.run_streamed(agent, PLAN["prompt"])
        async for _ in streamed.stream_events():
            pass
        yield streamed.final_output


async def with_pydantic_ai(name):
    provider = OpenAIProvider(base_url=f"{URL}/v1", api_key=KEY)
    for model in (
        OpenAIChatModel(name, provider=provider),
        OpenAIResponsesModel(name, provider=provider),
        AnthropicModel(name, provider=AnthropicProvider(base_url=URL, api_key=KEY)),
    ):
        yield (await pydantic_ai.Agent(model, tools=[weather, clock]).run(PLAN["prompt"])).output


async def main():
    agents.set_tracing_disabled(True)
    return [
        answer for name in PLAN["models"] for run in (with_agents_sdk, with_pydantic_ai) async for answer in run(name)
    ]


print(json.dumps(asyncio.run(main())))
