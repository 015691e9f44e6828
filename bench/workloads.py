"""The kinds of call on which gateways are compared, and nginx as the provider that answers them."""

import json
import random
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from subjects import MESSAGES, Endpoint, free_port
from timing import ANSWERED

# Where Debian's package libnginx-mod-http-echo puts it.
ECHO_MODULE = "/usr/lib/nginx/modules/ngx_http_echo_module.so"
NGINX_CONFIG = """
load_module {module};
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 4096; }}
http {{
  access_log off;
  keepalive_requests 100000000;
  client_body_buffer_size 1m;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  {server}
}}
"""
# A file is not served to a POST, so the refusal is turned into the file.
PROVIDER = """
server {{
  listen 127.0.0.1:{port};
  root .;
  open_file_cache max=10;
  error_page 405 =200 $uri;
  default_type text/event-stream;
  location /whole/ {{ default_type application/json; }}
  location /paced/ {{ echo_read_request_body; {paced} }}
}}
"""
BARE_PROXY = """
upstream provider {{ server 127.0.0.1:{provider_port}; keepalive 64; }}
server {{
  listen 127.0.0.1:{port};
  proxy_http_version 1.1;
  proxy_set_header Connection "";
  proxy_buffering off;
  location / {{ proxy_pass http://provider; }}
}}
"""
CHUNKS = 300
SECONDS_BETWEEN_CHUNKS = 0.01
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
AGENTS_TURN = Workload("Agent's turn, chunks together", history(), True, "long", "long")
PACED_TURN = Workload("Agent's turn, paced", history(), True, "paced", "paced")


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
    words = [f"{word} " for word in random.Random(1).choices(WORDS, k=CHUNKS - 1)]
    return {
        "whole": completion("chat.completion", [choice], usage=usage(10, 2)),
        "short": stream([answer], 10),
        "long": stream([*words, answer], 50_000),
    }


def paced(answer: str) -> str:
    """The directives with which nginx sends each chunk of text after a pause, and the stream's end with the last."""
    events = [f"{event}\n\n" for event in answer.split("\n\n")[:-1]]
    writes = [*events[: CHUNKS - 1], "".join(events[CHUNKS - 1 :])]
    return "\n".join(f"echo_sleep {SECONDS_BETWEEN_CHUNKS}; echo -n '{write}'; echo_flush;" for write in writes)


@contextmanager
def running_nginx(server: str, files: dict[str, str]) -> Iterator[int]:
    """Its process id."""
    files = {**files, "nginx.conf": NGINX_CONFIG.format(module=ECHO_MODULE, server=server)}
    with TemporaryDirectory() as folder:
        for path, text in files.items():
            file = Path(folder) / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
            try:
                yield process.pid
            finally:
                process.kill()


@contextmanager
def nginx() -> Iterator[int]:
    """The provider's port."""
    port = free_port()
    files = {f"{path}/v1/chat/completions": answer for path, answer in answers().items()}
    with running_nginx(PROVIDER.format(port=port, paced=paced(answers()["long"])), files):
        yield port


@contextmanager
def bare_proxy(direct: Endpoint) -> Iterator[Endpoint]:
    """nginx in front of `direct`. It passes bytes on without reading them, which is the least that a gateway can do."""
    port = free_port()
    with running_nginx(BARE_PROXY.format(port=port, provider_port=direct.port), {}) as pid:
        yield replace(direct, port=port, pid=pid)
