"""The two kinds of call on which gateways are compared, and nginx as a provider that answers them at once."""

import json
import random
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from subjects import MESSAGES, free_port
from timing import ANSWERED

# A file is not served to a POST, so the refusal is turned into the file.
NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 4096; }}
http {{
  access_log off;
  keepalive_requests 100000000;
  open_file_cache max=10;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  server {{
    listen 127.0.0.1:{port};
    root .;
    error_page 405 =200 $uri;
    default_type text/event-stream;
    location /whole/ {{ default_type application/json; }}
  }}
}}
"""
WORDS = ["the", "router", "returns", "an", "answer", "when", "every", "provider", "fails", "with", "budget", "left"]
CODE = '\n```python\ndef read(path):\n    return open(path, encoding="utf-8").read()\n```\n'


@dataclass
class Workload:
    name: str
    messages: list[dict[str, str]]
    is_streamed: bool
    # The first part of the provider's path: for waypost, which always asks it for a stream, and for the others.
    streamed_path: str
    plain_path: str


def history() -> list[dict[str, str]]:
    """About 200 KB of prose and code in 61 messages."""
    chance = random.Random(1)

    def text() -> str:
        return CODE.join(" ".join(chance.choices(WORDS, k=100)) for _ in range(5))

    return [{"role": "assistant" if n % 2 else "user", "content": text()} for n in range(61)]


SHORT_CHAT = Workload("Short chat", MESSAGES, False, "short", "whole")
AGENTS_TURN = Workload("Agent's turn", history(), True, "long", "long")


def completion(kind: str, choices: list[dict[str, object]], **more: object) -> str:
    fields = {"id": "chatcmpl-B9MHDbslfkBeAs8l4bebGdFOJ6PeG", "object": kind, "created": 1800000000, "model": "m0"}
    return json.dumps({**fields, "choices": choices, **more}, separators=(",", ":"))


def usage(prompt: int, answer: int) -> dict[str, int]:
    return {"prompt_tokens": prompt, "completion_tokens": answer, "total_tokens": prompt + answer}


def stream(texts: list[str], prompt_tokens: int) -> str:
    kind = "chat.completion.chunk"
    chunks = [completion(kind, [{"index": 0, "delta": {"content": text}, "finish_reason": None}]) for text in texts]
    chunks.append(completion(kind, [{"index": 0, "delta": {}, "finish_reason": "stop"}]))
    chunks.append(completion(kind, [], usage=usage(prompt_tokens, len(texts) + 1)))
    return "".join(f"data: {data}\n\n" for data in [*chunks, "[DONE]"])


def answers() -> dict[str, str]:
    answer = ANSWERED.decode()
    choice = {"index": 0, "message": {"role": "assistant", "content": answer}, "finish_reason": "stop"}
    words = [f"{word} " for word in random.Random(1).choices(WORDS, k=299)]
    return {
        "whole": completion("chat.completion", [choice], usage=usage(10, 2)),
        "short": stream([answer], 10),
        "long": stream([*words, answer], 50_000),
    }


@contextmanager
def nginx() -> Iterator[int]:
    """Its port."""
    port = free_port()
    with TemporaryDirectory() as folder:
        for path, answer in answers().items():
            file = Path(folder) / path / "v1/chat/completions"
            file.parent.mkdir(parents=True)
            file.write_text(answer)
        (Path(folder) / "nginx.conf").write_text(NGINX_CONFIG.format(port=port))
        with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
            try:
                yield port
            finally:
                process.kill()
