"""Measures a release build and prints Markdown tables. Started by bench/run. Arguments: BINARY [PART]..."""

import base64
import gzip
import json
import random
import socket
import subprocess
import sys
import time
import zlib
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from statistics import median

from gateways import paced, peers
from subjects import MESSAGES, Bench, Endpoint, RuntimeApi, memory_mib, rpc
from timing import ANSWERED, in_turns, latency, table

STARTS = 21
SCHEMA = {"type": "object", "properties": {"path": {"type": "string", "description": "A file. " * 20}}}
TOOLS = [{"type": "function", "function": {"name": f"tool_{n}", "parameters": SCHEMA}} for n in range(300)]
LONG_RESPONSE = json.dumps({"model": "auto", "input": "x" * 4_190_000, "stream": True}).encode()


def chat(model: str, messages: object, **more: object) -> bytes:
    return json.dumps({"model": model, "messages": messages, **more}).encode()


def first_answer(server: AbstractContextManager[Endpoint]) -> float:
    began = time.perf_counter()
    with server as endpoint:
        assert ANSWERED in endpoint.call(endpoint.connect())
        return (time.perf_counter() - began) * 1000


def cold_waypost(bench: Bench) -> float:
    with bench.folder() as folder:
        return first_answer(bench.waypost(folder))


def cold_function(bench: Bench, table_name: str) -> float:
    with bench.folder() as folder, RuntimeApi() as api:
        began = time.perf_counter()
        with bench.function(folder, table_name, api):
            assert ANSWERED in api.post(rpc("message/send", {"messages": MESSAGES}))
            return (time.perf_counter() - began) * 1000


def start(bench: Bench) -> None:
    peer, on_socket, as_function = in_turns(
        STARTS,
        lambda: first_answer(bench.portkey()),
        partial(cold_waypost, bench),
        partial(cold_function, bench, bench.new_table()),
    )
    times = {"On SQLite": on_socket, "Through the Lambda handler": as_function}
    rows = [(name, own, peer, peer / own) for name, own in times.items()]
    table(["Start to first answer, ms", "waypost", "Portkey", "Times better"], rows)
    print(f"The binary deflates to {len(zlib.compress(Path(bench.binary).read_bytes())) / 1e6:.1f} MB.\n")


def resident(bench: Bench) -> None:
    rows = []
    for path, body in [("/a2a", None), ("/v1/chat/completions", chat("auto", MESSAGES))]:
        with bench.folder() as folder, bench.waypost(folder) as endpoint:
            endpoint.path = path
            latency(endpoint, 10_000, body)
            first = memory_mib(endpoint.pid, "VmRSS")
            latency(endpoint, 20_000, body)
            rows.append((path, first, memory_mib(endpoint.pid, "VmRSS")))
    table(["Resident, MiB", "After 10,000 calls", "After 30,000"], rows)


def limits(bench: Bench) -> None:
    def send(messages: object, **metadata: object) -> bytes:
        return rpc("message/send", {"messages": messages, "metadata": metadata})

    def turn(n: int, size: int) -> bytes:
        message = {"messageId": str(n), "contextId": "c", "role": "ROLE_USER", "parts": [{"text": "x" * size}]}
        return rpc("SendMessage", {"message": message})

    most = (4 << 20) - 300
    nested = json.loads("[" * 61 + "]" * 61)
    cases: list[tuple[str, int | str, list[bytes]]] = [
        ("A 4 MiB prompt", 0, [send([{"content": "x" * most}])]),
        ("A 4 MiB prompt of quotes", 0, [send([{"content": '"' * (most // 2)}])]),
        ("2,000 messages in 4 MiB", 0, [send([{"content": "x" * 2080}] * 2000)]),
        (
            "50,000 JSON values, 64 levels deep",
            0,
            [send(MESSAGES, deep=nested, wide={str(n): n for n in range(49_900)})],
        ),
        ("An 8 MiB answer", 8380, [send(MESSAGES)]),
        ("An 8 MiB answer of quotes", "8380-quotes", [send(MESSAGES)]),
        ("4 MB of spaces before an answer", "4000-spaces", [send(MESSAGES)]),
        ("A 4 MiB prompt with an 8 MiB answer, in A2A 1.0", 8380, [turn(0, most)]),
        ("A 4 MiB prompt after 4 MiB of earlier turns", 0, [turn(0, 4_000_000), turn(1, most)]),
        ("A list of five tasks of 4 MiB", 0, [*[send([{"content": "x" * most}])] * 5, rpc("ListTasks", {})]),
    ]
    rows = []
    for name, answer_kb, bodies in cases:
        with (
            bench.folder(answer_kb) as folder,
            RuntimeApi() as api,
            bench.function(folder, bench.new_table(), api) as pid,
        ):
            for body in bodies:
                answer = api.post(body)
                assert b"completed" in answer[:300].lower(), answer[:500]
            rows.append((name, memory_mib(pid, "VmHWM")))
    session = chat("auto", [{"role": "user", "content": "x" * 2000}] * 2000, tools=TOOLS)
    calls: list[tuple[str, int | str, str, bytes]] = [
        ("2,000 messages and 300 tools at /v1/chat/completions", 0, "/v1/chat/completions", session),
        ("A 4 MiB prompt with an 8 MiB answer, stored at /v1/responses", 8380, "/v1/responses", LONG_RESPONSE),
        ("The same with an answer of quotes", "8380-quotes", "/v1/responses", LONG_RESPONSE),
    ]
    for name, answer_kb, path, body in calls:
        with (
            bench.folder(answer_kb) as folder,
            RuntimeApi() as api,
            bench.function(folder, bench.new_table(), api) as pid,
        ):
            assert b'"cost_basis"' in api.post(body, path)
            rows.append((name, memory_mib(pid, "VmHWM")))
    table(["At a limit, in the Lambda handler", "Peak resident, MiB"], rows)


def sizes(bench: Bench) -> None:
    def screenshots(count: int) -> list[str]:
        return [base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(23_000_000 // count)).decode()] * count

    def for_chat(images: list[str]) -> bytes:
        parts = [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}} for data in images]
        return chat("auto", [{"role": "user", "content": parts}])

    def for_messages(images: list[str]) -> bytes:
        sources = [{"type": "base64", "media_type": "image/png", "data": data} for data in images]
        return chat("auto", [{"role": "user", "content": [{"type": "image", "source": each} for each in sources]}])

    def for_responses(images: list[str]) -> bytes:
        parts = [{"type": "input_image", "image_url": f"data:image/png;base64,{data}"} for data in images]
        return json.dumps({"model": "auto", "input": [{"role": "user", "content": parts}]}).encode()

    turns = [{"role": role, "content": "A line.\n" * 1700} for role in ["assistant", "user"] * 1000]
    cases = [
        ("30 screenshots", "/v1/chat/completions", for_chat(screenshots(30)), "identity"),
        ("30 screenshots, in gzip", "/v1/chat/completions", for_chat(screenshots(30)), "gzip"),
        ("30 screenshots", "/v1/messages", for_messages(screenshots(30)), "identity"),
        ("30 screenshots, stored", "/v1/responses", for_responses(screenshots(30)), "identity"),
        ("One image", "/v1/chat/completions", for_chat(screenshots(1)), "identity"),
        ("One text", "/v1/messages", chat("auto", [{"role": "user", "content": "A line.\n" * 3_400_000}]), "identity"),
        ("2,000 messages", "/v1/chat/completions", chat("auto", turns), "identity"),
        ("2,000 messages", "/a2a", rpc("message/send", {"messages": turns}), "identity"),
    ]
    rows = []
    for name, path, body, encoding in cases:
        with bench.folder() as folder, bench.waypost(folder) as endpoint:
            latency(endpoint, 1)
            before = memory_mib(endpoint.pid, "VmRSS")
            endpoint.path = path
            endpoint.headers["content-encoding"] = encoding
            endpoint.call(endpoint.connect(), gzip.compress(body) if encoding == "gzip" else body)
            added = memory_mib(endpoint.pid, "VmHWM") - before
            rows.append((name, path, added, added / (len(body) / 2**20)))
    table(["A request of 29 MiB", "At", "Added at the peak, MiB", "Times the request"], rows)


def scale(bench: Bench) -> None:
    def cost(prompt_kb: int = 0, answer_kb: int = 0, models: int = 3, stored: int = 1) -> tuple[float, float]:
        with bench.folder(answer_kb, models) as folder, bench.waypost(folder) as endpoint:
            latency(endpoint, stored)
            body = rpc("message/send", {"messages": [{"content": "x" * (prompt_kb * 1000 + 1)}]})
            return latency(endpoint, 31, body), memory_mib(endpoint.pid, "VmHWM")

    sizes = {"prompt_kb": 400, "answer_kb": 800, "models": 100, "stored": 1000}
    pairs = ((name, size, cost(**{name: size}), cost(**{name: size * 10})) for name, size in sizes.items())
    rows = (
        (name, size, small[0], large[0], large[0] / small[0], large[1] / small[1]) for name, size, small, large in pairs
    )
    table(["Ten times", "From", "A call before, ms", "After, ms", "Time, times", "Peak memory, times"], rows)


def cancel(bench: Bench) -> None:
    """From a cancel on one process until another closes its connection to a provider that says nothing."""
    waits = []
    with socket.create_server(("127.0.0.1", 0)) as silent:
        bench = Bench(bench.binary, silent.getsockname()[1])
        with bench.folder() as folder, bench.waypost(folder) as runner, bench.waypost(folder) as other:
            for _ in range(40):
                stream = runner.connect()
                stream.request("POST", "/a2a", rpc("message/stream", {"messages": MESSAGES}), runner.headers)
                task = json.loads(stream.getresponse().readline().removeprefix(b"data:"))["params"]["task"]["id"]
                with silent.accept()[0] as upstream:
                    time.sleep(random.random())
                    began = time.perf_counter()
                    other.call(other.connect(), rpc("tasks/cancel", {"taskId": task}))
                    upstream.makefile("rb").read()
                    waits.append((time.perf_counter() - began) * 1000)
    print(f"A cancel reaches the provider in {median(waits):.0f} ms at the median, and {max(waits):.0f} ms at most.\n")


def main(binary: str, *names: str) -> None:
    parts = {part.__name__: part for part in (paced, peers, start, resident, limits, sizes, scale, cancel)}
    with subprocess.Popen(
        [sys.executable, Path(__file__).with_name("provider.py")], stdout=subprocess.PIPE
    ) as provider:
        assert provider.stdout
        try:
            bench = Bench(binary, int(provider.stdout.readline()))
            for name in names or parts:
                parts[name](bench)
        finally:
            provider.kill()


if __name__ == "__main__":
    main(*sys.argv[1:])
