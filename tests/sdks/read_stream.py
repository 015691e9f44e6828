"""Reads one stream with a provider's official SDK, and prints what it found as JSON. Arguments: WIRE URL."""

import json
import sys

MESSAGES = [{"role": "user", "content": "Hi"}]
found = {"text": ""}


def read_openai(url):
    import openai

    client = openai.OpenAI(base_url=url, api_key="test", max_retries=0)
    for chunk in client.chat.completions.create(model="m", messages=MESSAGES, stream=True):
        found["text"] += "".join(choice.delta.content or "" for choice in chunk.choices)
        if usage := chunk.usage:
            cached = usage.prompt_tokens_details.cached_tokens
            found["tokens"] = [usage.prompt_tokens - cached, cached, usage.completion_tokens]


def read_anthropic(url):
    import anthropic

    client = anthropic.Anthropic(base_url=url, api_key="test", max_retries=0)
    with client.messages.stream(model="m", messages=MESSAGES, max_tokens=99) as stream:
        for text in stream.text_stream:
            found["text"] += text
        usage = stream.get_final_message().usage
    found["tokens"] = [usage.input_tokens, usage.cache_read_input_tokens, usage.output_tokens]


def read_gemini(url):
    from google import genai

    client = genai.Client(api_key="test", http_options={"base_url": url})
    for chunk in client.models.generate_content_stream(model="m", contents="Hi"):
        found["text"] += chunk.text or ""
        if usage := chunk.usage_metadata:
            cached, answer = usage.cached_content_token_count, usage.candidates_token_count + usage.thoughts_token_count
            found["tokens"] = [usage.prompt_token_count - cached, cached, answer]


def read_bedrock(url):
    import botocore.session

    client = botocore.session.get_session().create_client("bedrock-runtime", endpoint_url=url)
    response = client.converse_stream(modelId="m", messages=[{"role": "user", "content": [{"text": "Hi"}]}])
    for event in response["stream"]:
        found["text"] += event.get("contentBlockDelta", {}).get("delta", {}).get("text", "")
        if usage := event.get("metadata", {}).get("usage"):
            found["tokens"] = [usage["inputTokens"], usage["cacheReadInputTokens"], usage["outputTokens"]]


try:
    globals()[f"read_{sys.argv[1]}"](sys.argv[2])
except Exception as error:
    found["error"] = str(error)
print(json.dumps(found))
