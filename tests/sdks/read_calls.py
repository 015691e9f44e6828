"""Reads a stream of reasoning, text and tool calls with a provider's official SDK, and prints what it found as JSON.

Arguments: WIRE URL. The OpenAI and Anthropic SDKs join the pieces themselves.
"""

import base64
import json
import sys

MESSAGES = [{"role": "user", "content": "Hi"}]
found = {"reasoning": "", "text": "", "calls": [], "signatures": [], "redacted": 0}


def read_openai(url):
    import openai
    from openai.lib.streaming.chat import ChatCompletionStreamState

    client = openai.OpenAI(base_url=url, api_key="test", max_retries=0)
    state = ChatCompletionStreamState()
    for chunk in client.chat.completions.create(model="m", messages=MESSAGES, stream=True):
        state.handle_chunk(chunk)
    [choice] = state.current_completion_snapshot.choices
    message = choice.message
    found.update(reasoning=message.reasoning_content, text=message.content, reason=choice.finish_reason)
    found["calls"] = [[call.function.name, json.loads(call.function.arguments)] for call in message.tool_calls or []]


def read_anthropic(url):
    import anthropic

    client = anthropic.Anthropic(base_url=url, api_key="test", max_retries=0)
    with client.messages.stream(model="m", messages=MESSAGES, max_tokens=99) as stream:
        message = stream.get_final_message()
    found["reason"] = message.stop_reason
    for block in message.content:
        if block.type == "thinking":
            found["reasoning"] += block.thinking
            found["signatures"].append(block.signature)
        elif block.type == "redacted_thinking":
            found["redacted"] += 1
        elif block.type == "tool_use":
            found["calls"].append([block.name, block.input])
        else:
            found["text"] += block.text


def read_gemini(url):
    from google import genai

    client = genai.Client(api_key="test", http_options={"base_url": url})
    for chunk in client.models.generate_content_stream(model="m", contents="Hi"):
        found["reason"] = chunk.candidates[0].finish_reason
        for part in chunk.parts or []:
            found["reasoning" if part.thought else "text"] += part.text or ""
            if part.function_call:
                found["calls"].append([part.function_call.name, part.function_call.args])
            if part.thought_signature:
                found["signatures"].append(base64.b64encode(part.thought_signature).decode())


def read_bedrock(url):
    import botocore.session

    client = botocore.session.get_session().create_client("bedrock-runtime", endpoint_url=url)
    response = client.converse_stream(modelId="m", messages=[{"role": "user", "content": [{"text": "Hi"}]}])
    calls = {}
    for event in response["stream"]:
        if start := event.get("contentBlockStart"):
            calls[start["contentBlockIndex"]] = [start["start"]["toolUse"]["name"], ""]
        elif stop := event.get("messageStop"):
            found["reason"] = stop["stopReason"]
        elif piece := event.get("contentBlockDelta"):
            read_bedrock_delta(piece["delta"], calls.get(piece["contentBlockIndex"]))
    found["calls"] = [[name, json.loads(arguments or "{}")] for name, arguments in calls.values()]


def read_bedrock_delta(delta, call):
    reasoning = delta.get("reasoningContent", {})
    found["text"] += delta.get("text", "")
    found["reasoning"] += reasoning.get("text", "")
    found["redacted"] += "redactedContent" in reasoning
    if "signature" in reasoning:
        found["signatures"].append(reasoning["signature"])
    if "toolUse" in delta:
        call[1] += delta["toolUse"]["input"]


globals()[f"read_{sys.argv[1]}"](sys.argv[2])
print(json.dumps(found))
