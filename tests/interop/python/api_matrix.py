"""Holds a conversation through each model API, streamed and whole, and prints how each went. Arguments: URL KEY PLAN.

The plan has a `prompt`, and `routes`: for each conversation, the model of each step. It may ask for `tools`, a `schema`
or `files`.
"""

import json
import sys

import anthropic
import openai
from api_clients import APIS

URL, KEY = sys.argv[1:3]
PLAN = json.loads(sys.argv[3])


def converse(talk, models):
    if PLAN.get("tools"):
        talk.offer_tools()
    if PLAN.get("schema"):
        talk.ask_for_schema()
    if PLAN.get("files"):
        talk.attach(*PLAN["files"])
    talk.history.append({"role": "user", "content": PLAN["prompt"]})
    try:
        return {"steps": [talk.step(model) for model in models]}
    except (openai.APIError, anthropic.APIError, RuntimeError) as error:
        response = getattr(error, "response", None)
        return {
            "error": type(error).__name__,
            "message": str(error),
            "retry_after": response and response.headers.get("retry-after"),
        }


cases = [
    {"name": f"{api.__name__}, streamed={streams}, {models}", **converse(api(URL, KEY, streams), models)}
    for models in PLAN["routes"]
    for api in APIS
    for streams in (False, True)
]
print(json.dumps(cases))
