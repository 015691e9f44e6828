"""Times calls on one connection and on many, and prints the results."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

from subjects import Endpoint

ANSWERED = b"instant provider"
WRK_SCRIPT = """
wrk.method = "POST"
wrk.body = io.open("{body}"):read("*a")
function response(status, _, body)
  if status ~= 200 or not body:find("{answered}", 1, true) then print("Refused") end
end
"""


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


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def load(endpoint: Endpoint, seconds: int) -> tuple[float, float]:
    """Calls a second at 64 connections, and the server's processor time for each in milliseconds."""
    with TemporaryDirectory() as folder:
        body = Path(folder) / "body.json"
        body.write_bytes(endpoint.body)
        script = Path(folder) / "wrk.lua"
        script.write_text(WRK_SCRIPT.format(body=body, answered=ANSWERED.decode()))
        headers = {"content-type": "application/json", **endpoint.headers}
        command = ["wrk", "-t1", "-c64", f"-d{seconds}s", "--timeout=5s", "-s", str(script)]
        command += [f"-H{name}: {value}" for name, value in headers.items()]
        before = processor_seconds(endpoint.pid)
        report = subprocess.check_output([*command, f"http://127.0.0.1:{endpoint.port}{endpoint.path}"], text=True)
        used = processor_seconds(endpoint.pid) - before
    assert not re.search("Refused|Socket errors", report), report[-1000:]
    calls = int(re.findall(r"(\d+) requests in", report)[0])
    return float(re.findall(r"Requests/sec:\s+([\d.]+)", report)[0]), used * 1000 / calls


def side_by_side(endpoint: Endpoint, streams: int, turns: int, seconds_apart: float) -> tuple[float, float]:
    """The server's processor time for each turn in milliseconds, and the events that came in a turn."""

    def count_events(stream: int) -> list[int]:
        time.sleep(seconds_apart * stream)
        connection = endpoint.connect()
        answers = [endpoint.call(connection) for _ in range(turns)]
        assert all(ANSWERED in answer for answer in answers)
        return [answer.count(b"data:") for answer in answers]

    before = processor_seconds(endpoint.pid)
    with ThreadPoolExecutor(streams) as pool:
        events = [count for counts in pool.map(count_events, range(streams)) for count in counts]
    used = processor_seconds(endpoint.pid) - before
    return used * 1000 / len(events), mean(events)


def in_turns(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """The median of each measure. They take turns, so that a slow spell of the machine falls on all alike."""
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [median(column) for column in zip(*results, strict=True)]
