"""Measures a release build and prints Markdown tables. Started by bench/run. Arguments: BINARY [PART]..."""

import json
import random
import re
import socket
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import NamedTemporaryFile

from subjects import MESSAGES, Bench, Endpoint, RuntimeApi, memory_mib, rpc

STARTS = 21
ANSWERED = b"instant provider"


def table(heads: list[str], rows: Iterable[Iterable[object]]) -> None:
    for row in [heads, ["---"] * len(heads), *rows]:
        print("|", " | ".join(f"{cell:,.2f}" if isinstance(cell, float) else str(cell) for cell in row), "|")
    print(flush=True)


def milliseconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def latency(endpoint: Endpoint, calls: int, body: bytes | None = None) -> float:
    connection = endpoint.connect()
    return median(milliseconds(lambda: endpoint.call(connection, body)) for _ in range(calls))


def first_answer(start: AbstractContextManager[Endpoint]) -> float:
    began = time.perf_counter()
    with start as endpoint:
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


def calls_a_second(endpoint: Endpoint) -> float:
    with NamedTemporaryFile("w") as script:
        script.write(f'wrk.method = "POST"\nwrk.body = [==[{endpoint.body.decode()}]==]\n')
        script.write(
            f'function response(_, _, body) if not body:find("{ANSWERED.decode()}") then print("Refused") end end'
        )
        script.flush()
        headers = [
            f"-H{name}: {value}" for name, value in {"content-type": "application/json", **endpoint.headers}.items()
        ]
        url = f"http://127.0.0.1:{endpoint.port}{endpoint.path}"
        report = subprocess.check_output(
            ["wrk", "-t1", "-c64", "-d5s", "--timeout=5s", "-s", script.name, *headers, url], text=True
        )
    assert not re.search("Refused|Socket errors", report), report[-1000:]
    return float(re.findall(r"Requests/sec:\s+([\d.]+)", report)[0])


def in_turns(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """The median of each measure. They take turns, so that a slow spell of the machine falls on all alike."""
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [median(column) for column in zip(*results, strict=True)]


def under_load(bench: Bench, own: Endpoint, peer: Endpoint) -> Iterator[tuple[str, float, float]]:
    def added(rounds: int, calls: int) -> tuple[float, float]:
        ours, theirs, direct = in_turns(rounds, *(partial(latency, to, calls) for to in (own, peer, bench.direct())))
        return ours - direct, theirs - direct

    def resident() -> tuple[float, float]:
        return memory_mib(own.pid, "VmRSS"), memory_mib(peer.pid, "VmRSS")

    yield "Added median latency of the first 200 calls, ms", *added(1, 200)
    added(1, 4800)
    yield "Added median latency, ms", *added(10, 500)
    yield "Resident after 10,000 calls, MiB", *resident()
    added(1, 20_000)
    yield "Resident after 30,000 calls, MiB", *resident()
    ours, theirs = in_turns(5, partial(calls_a_second, own), partial(calls_a_second, peer))
    yield "Calls a second at 64 connections", ours, theirs
    yield "Resident after that load, MiB", *resident()


def speed(bench: Bench) -> None:
    peer_start, on_socket, as_function = in_turns(
        STARTS,
        lambda: first_answer(bench.portkey()),
        partial(cold_waypost, bench),
        partial(cold_function, bench, bench.new_table()),
    )
    with bench.folder() as folder, bench.waypost(folder) as own, bench.portkey() as peer:
        rows = [
            ("Start to first answer on SQLite, ms", on_socket, peer_start),
            ("Start to first answer through the Lambda handler, ms", as_function, peer_start),
            *under_load(bench, own, peer),
        ]
    table(
        ["", "waypost", "Portkey", "Times better"], ((n, a, b, a / b if "a second" in n else b / a) for n, a, b in rows)
    )
    print(f"The binary deflates to {len(zlib.compress(Path(bench.binary).read_bytes())) / 1e6:.1f} MB.\n")


def limits(bench: Bench) -> None:
    def send(messages: object, **metadata: object) -> bytes:
        return rpc("message/send", {"messages": messages, "metadata": metadata})

    def turn(n: int, size: int) -> bytes:
        message = {"messageId": str(n), "contextId": "c", "role": "ROLE_USER", "parts": [{"text": "x" * size}]}
        return rpc("SendMessage", {"message": message})

    most = (4 << 20) - 300
    nested = json.loads("[" * 61 + "]" * 61)
    cases: list[tuple[str, int, list[bytes]]] = [
        ("A 4 MiB prompt", 0, [send([{"content": "x" * most}])]),
        ("A 4 MiB prompt of quotes", 0, [send([{"content": '"' * (most // 2)}])]),
        ("2,000 messages in 4 MiB", 0, [send([{"content": "x" * 2080}] * 2000)]),
        (
            "50,000 JSON values, 64 levels deep",
            0,
            [send(MESSAGES, deep=nested, wide={str(n): n for n in range(49_900)})],
        ),
        ("An 8 MiB answer", 8380, [send(MESSAGES)]),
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
    table(["At a limit, in the Lambda handler", "Peak resident, MiB"], rows)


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
    parts = {part.__name__: part for part in (speed, limits, scale, cancel)}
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
