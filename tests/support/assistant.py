"""A scripted provider for whole conversations, which remembers what it was asked."""

import json

from support.servers import Echo, Server

ASSISTANT_CONFIG = """
[providers.scripted]
wire = "openai"
base_url = "{url}/v1"

[providers.scripted.models.able]
context = 100000
tools = true
json_mode = true
temperature = false
price = {{ input = 2, output = 8 }}
"""


class Assistant(Server):
    """Calls the first tool that it is offered, once. Otherwise its answer is the last message, word for word."""

    def __init__(self):
        self.requests = []
        super().__init__(Parrot)


class Parrot(Echo):
    def do_POST(self):
        request = json.loads(self.body())
        self.server.requests.append(request)
        last = request["messages"][-1]
        delta, reason = {"content": last["content"]}, "stop"
        if request.get("tools") and last["role"] != "tool":
            function = {"name": request["tools"][0]["function"]["name"], "arguments": '{"city":"Oslo"}'}
            delta = {"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]}
            reason = "tool_calls"
        self.answer(b"", "text/event-stream")
        self.event({"choices": [{"delta": delta, "finish_reason": reason}]})
        self.event({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 50}})
        self.wfile.write(b"data: [DONE]\n\n")
