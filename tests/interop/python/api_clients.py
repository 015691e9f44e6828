"""A conversation through each API with its official SDK. Each sends back only what its SDK's documentation sends."""

import json

import anthropic
import openai

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = {"weather": CITY, "clock": {"type": "object", "properties": {}}}
SCHEMA = {**CITY, "additionalProperties": False}
CAP = 8000


def run_tool(arguments):
    return f"Rain in {arguments['city']}" if "city" in arguments else "Noon"


class Chat:
    def __init__(self, url, key, streams):
        self.client = openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0)
        self.streams = streams
        self.history = []
        self.options = {"max_completion_tokens": CAP}

    def offer_tools(self):
        self.options["tools"] = [
            {"type": "function", "function": {"name": name, "parameters": schema}} for name, schema in TOOLS.items()
        ]
        self.options["reasoning_effort"] = "low"

    def ask_for_schema(self):
        self.options["response_format"] = {"type": "json_schema", "json_schema": {"name": "city", "schema": SCHEMA}}

    def attach(self, png, pdf):
        image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{png}"}}
        document = {"type": "file", "file": {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{pdf}"}}
        self.history.append({"role": "user", "content": [image, document]})

    def step(self, model):
        request = {"model": model, "messages": self.history, **self.options}
        if self.streams:
            with self.client.chat.completions.stream(stream_options={"include_usage": True}, **request) as stream:
                answer = stream.get_final_completion()
        else:
            answer = self.client.chat.completions.create(**request)
        message = answer.choices[0].message
        self.history.append(message)
        for call in message.tool_calls or []:
            result = run_tool(json.loads(call.function.arguments))
            self.history.append({"role": "tool", "tool_call_id": call.id, "content": result})
        usage = answer.usage
        return {
            "text": message.content or "",
            "wants_tools": answer.choices[0].finish_reason == "tool_calls",
            "tokens": [usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens, usage.completion_tokens],
            "cost": usage.cost,
        }


class Responses:
    def __init__(self, url, key, streams):
        self.client = openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0)
        self.streams = streams
        self.history = []
        self.options = {"max_output_tokens": CAP, "store": False}

    def offer_tools(self):
        self.options["tools"] = [
            {"type": "function", "name": name, "parameters": schema, "strict": False} for name, schema in TOOLS.items()
        ]
        self.options["reasoning"] = {"effort": "low"}

    def ask_for_schema(self):
        self.options["text"] = {"format": {"type": "json_schema", "name": "city", "schema": SCHEMA}}

    def attach(self, png, pdf):
        image = {"type": "input_image", "image_url": f"data:image/png;base64,{png}"}
        document = {"type": "input_file", "filename": "a.pdf", "file_data": f"data:application/pdf;base64,{pdf}"}
        self.history.append({"role": "user", "content": [image, document]})

    def step(self, model):
        request = {"model": model, "input": self.history, **self.options}
        if self.streams:
            with self.client.responses.stream(**request) as stream:
                answer = stream.get_final_response()
        else:
            answer = self.client.responses.create(**request)
        self.history += answer.output
        calls = [item for item in answer.output if item.type == "function_call"]
        for call in calls:
            result = run_tool(json.loads(call.arguments))
            self.history.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
        usage = answer.usage
        return {
            "text": answer.output_text,
            "wants_tools": bool(calls),
            "tokens": [usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens],
            "cost": usage.cost,
        }


class Messages:
    def __init__(self, url, key, streams):
        self.client = anthropic.Anthropic(base_url=url, api_key=key, max_retries=0)
        self.streams = streams
        self.history = []
        self.options = {"max_tokens": CAP}

    def offer_tools(self):
        self.options["tools"] = [{"name": name, "input_schema": schema} for name, schema in TOOLS.items()]
        self.options["thinking"] = {"type": "enabled", "budget_tokens": 2000}

    def ask_for_schema(self):
        self.options["output_config"] = {"format": {"type": "json_schema", "schema": SCHEMA}}

    def attach(self, png, pdf):
        image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": png}}
        document = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": pdf}}
        self.history.append({"role": "user", "content": [image, document]})

    def step(self, model):
        request = {"model": model, "messages": self.history, **self.options}
        if self.streams:
            with self.client.messages.stream(**request) as stream:
                # The SDK's own sum of a stream keeps only the fields of usage that it knows.
                cost = [event.usage.cost for event in stream if event.type == "message_delta"][-1]
                answer = stream.get_final_message()
        else:
            answer = self.client.messages.create(**request)
            cost = answer.usage.cost
        self.history.append({"role": "assistant", "content": answer.content})
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": run_tool(block.input)}
            for block in answer.content
            if block.type == "tool_use"
        ]
        if results:
            self.history.append({"role": "user", "content": results})
        usage = answer.usage
        cached = usage.cache_read_input_tokens
        return {
            "text": "".join(block.text for block in answer.content if block.type == "text"),
            "wants_tools": answer.stop_reason == "tool_use",
            "tokens": [usage.input_tokens + cached, cached, usage.output_tokens],
            "cost": cost,
        }


APIS = [Chat, Responses, Messages]
