"""Compares waypost with two gateways written in Rust, on the same calls to the same provider."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import NamedTemporaryFile

from subjects import Bench, Endpoint, memory_mib, rpc
from timing import ANSWERED, in_turns, latency, load, side_by_side, table
from workloads import AGENTS_TURN, CHUNKS, PACED_TURN, SECONDS_BETWEEN_CHUNKS, SHORT_CHAT, Workload, bare_proxy, nginx

PYTHON = Path(__file__).parent.parent / ".tools/peers/bin/python"
CHAT_PATH = "/v1/chat/completions"
ROUNDS = 5
SECONDS = 3
STREAMS = 50
TURNS_IN_A_STREAM = 2

SERVE = """
import signal, sys
{start}
print(server.base_url, file=open(sys.argv[2], "w"), flush=True)
signal.pause()
"""
TENSORZERO_CONFIG = """
[gateway]
observability.enabled = false
disable_pseudonymous_usage_analytics = true

[models.m0]
routing = ["p"]
providers.p = {{ type = "openai", model_name = "m0", api_base = "{url}", api_key_location = "none" }}
"""
TENSORZERO = """
from tensorzero.tensorzero import _start_http_gateway as start
server = start(config_file=sys.argv[1], clickhouse_url=None, postgres_url=None, valkey_url=None, async_setup=False)
"""
SWITCHYARD_CONFIG = """
schema_version = 1
llm_clients.p = {{ format = "openai_chat", base_url = "{url}" }}
targets.m0 = {{ id = "m0", llm_client = "p" }}
routes.chat = {{ id = "chat", type = "passthrough", target = "m0" }}
"""
SWITCHYARD = """
from switchyard_rust.server import Server
server = Server(sys.argv[1])
"""


def chat(workload: Workload, model: str) -> bytes:
    streaming = {"stream": True, "stream_options": {"include_usage": True}} if workload.is_streamed else {}
    return json.dumps({"model": model, "messages": workload.messages, **streaming}).encode()


@contextmanager
def peer(start: str, config: str, path: str, body: bytes) -> Iterator[Endpoint]:
    """Both are Rust servers inside a Python package, and no call passes through Python."""
    program = SERVE.format(start=start)
    with NamedTemporaryFile("w", suffix=".toml") as file, NamedTemporaryFile("r") as address:
        file.write(config)
        file.flush()
        command = [str(PYTHON), "-c", program, file.name, address.name]
        with subprocess.Popen(command, env={}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                while not (url := address.read()):
                    assert process.poll() is None, f"It did not start: {start}"
                yield Endpoint(int(url.split(":")[2].split("/")[0]), path, {}, body, process.pid)
            finally:
                process.kill()


@contextmanager
def waypost_endpoints(bench: Bench, workload: Workload) -> Iterator[dict[str, Endpoint]]:
    """A server of its own for each of the two APIs."""
    method = "message/stream" if workload.is_streamed else "message/send"
    bodies = {CHAT_PATH: chat(workload, "auto"), "/a2a": rpc(method, {"messages": workload.messages})}
    with ExitStack() as stack:
        endpoints = {}
        for path, body in bodies.items():
            folder = stack.enter_context(bench.folder(workload.streamed_path))
            server = stack.enter_context(bench.waypost(folder))
            endpoints[f"waypost `{path}`"] = replace(server, path=path, body=body)
        yield endpoints


@contextmanager
def gateways(bench: Bench, workload: Workload) -> Iterator[dict[str, Endpoint]]:
    url = f"http://127.0.0.1:{bench.provider_port}/{workload.plain_path}/v1"
    to_tensorzero = chat(workload, "tensorzero::model_name::m0")
    with (
        waypost_endpoints(bench, workload) as own,
        bench.folder(workload.streamed_path) as folder,
        bench.waypost_under_budgets(folder) as budgeted,
        peer(TENSORZERO, TENSORZERO_CONFIG.format(url=url), f"/openai{CHAT_PATH}", to_tensorzero) as tensorzero,
        peer(SWITCHYARD, SWITCHYARD_CONFIG.format(url=url), CHAT_PATH, chat(workload, "chat")) as switchyard,
    ):
        own["waypost `/v1` under three budgets"] = replace(budgeted, path=CHAT_PATH, body=chat(workload, "auto"))
        yield {**own, "TensorZero": tensorzero, "Switchyard": switchyard}


def provider(bench: Bench, workload: Workload) -> Endpoint:
    return Endpoint(bench.provider_port, f"/{workload.plain_path}{CHAT_PATH}", {}, chat(workload, "m0"))


def compare(bench: Bench, workload: Workload) -> None:
    direct = provider(bench, workload)
    calls = 30 if workload.is_streamed else 500
    with gateways(bench, workload) as endpoints:
        for endpoint in endpoints.values():
            assert ANSWERED in endpoint.call(endpoint.connect())
            latency(endpoint, 4 * calls)
        own, *times = in_turns(10, *(partial(latency, to, calls) for to in [direct, *endpoints.values()]))
        rounds = [[load(endpoint, SECONDS) for endpoint in endpoints.values()] for _ in range(ROUNDS)]
    rows = []
    for name, time, loads in zip(endpoints, times, zip(*rounds, strict=True), strict=True):
        rate = median(rate for rate, _ in loads)
        processor = median(processor for _, processor in loads)
        rows.append((name, round((time - own) * 1000), round(rate), round(processor * 1000)))
    table([workload.name, "Added µs", "Calls a second", "CPU µs a call"], rows)


def peers(bench: Bench) -> None:
    with nginx() as port:
        for workload in (SHORT_CHAT, AGENTS_TURN):
            compare(Bench(bench.binary, port), workload)


def paced_turns(endpoint: Endpoint) -> tuple[float, float]:
    # The streams' starts are spread over a turn, and their chunks over the pause between two.
    seconds_apart = (CHUNKS + 1) * SECONDS_BETWEEN_CHUNKS / STREAMS
    return side_by_side(endpoint, STREAMS, TURNS_IN_A_STREAM, seconds_apart)


def paced(bench: Bench) -> None:
    """An agent's turn as a model sends it. The count of events shows whether a gateway saves work by joining chunks."""
    with nginx() as port:
        bench = Bench(bench.binary, port)
        with gateways(bench, PACED_TURN) as endpoints, bare_proxy(provider(bench, PACED_TURN)) as proxy:
            endpoints["nginx as a bare proxy"] = proxy
            rounds = [[paced_turns(endpoint) for endpoint in endpoints.values()] for _ in range(ROUNDS)]
            peaks = [memory_mib(endpoint.pid, "VmHWM") for endpoint in endpoints.values()]
    rows = []
    for name, peak, runs in zip(endpoints, peaks, zip(*rounds, strict=True), strict=True):
        processor = median(processor for processor, _ in runs)
        events = median(events for _, events in runs)
        rows.append((name, processor, round(events), round(peak)))
    table([PACED_TURN.name, "CPU ms a turn", "Events a turn", "Peak resident, MiB"], rows)
