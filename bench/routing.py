"""Replays recorded per-prompt scores through waypost, and draws quality against cost. See docs/routing.md."""

import argparse
import gzip
import json
import random
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate, groupby
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from chart import Panel, Point, draw
from subjects import KEY, Endpoint, free_port, rpc, running

Row = dict[str, Any]

# The recorded model that plays each part. A cascade needs recorded answers, which only three sources have.
ZERO_EVAL = {
    "small": "gemma-2-9b-it",
    "small2": "Meta-Llama-3.1-8B-Instruct",
    "medium": "gpt-4o-mini-2024-07-18",
    "medium2": "gemini-1.5-flash-exp-0827",
    "large": "gpt-4o-2024-08-06",
}
CASTS = {
    "arena_bench": {"small": "openchat_3.5", "large": "gpt-4-turbo"},
    "crux": ZERO_EVAL,
    "fasteval": {"small": "mistralai--Mistral-7B-Instruct-v0.1", "large": "gpt-4-0613"},
    "llmrouter": {"small": "gemma-2-9b-it", "large": "llama-3.1-nemotron-51b-instruct"},
    "math_l5": ZERO_EVAL,
    "mmlu_pro": {
        "small": "Meta-Llama-3_1-8B-Instruct",
        "small2": "Phi-3-mini-4k-instruct",
        "medium": "gemini-1.5-flash-002",
        "medium2": "Meta-Llama-3_1-70B-Instruct",
        "large": "gemini-1.5-pro-002",
    },
}
# In dollars a million. Every call counts 10,000 tokens, so a call to the large model costs $1.
PRICES = {"small": 5, "small2": 5, "medium": 10, "medium2": 10, "large": 100}
USAGE = {"prompt_tokens": 9_000, "completion_tokens": 1_000}
COMBOS = """
[combos]
pair = { strategy = "auto", targets = ["p/small", "p/large"] }
small = { strategy = "cascade", targets = ["p/small", "p/small2", "p/large"] }
medium = { strategy = "cascade", targets = ["p/medium", "p/medium2", "p/large"] }
"""
QUALITIES = [0.25, 0.5, 0.75]
ENOUGH = 0.95
# Stands for a reply in which the grader found no final answer. A cascade has nothing to compare, and gives it as it is.
NO_CONCLUSION = "This reply goes on at some length about the question, but it never comes to a conclusion of any kind."


class Provider(ThreadingHTTPServer):
    """Gives each model's recorded answer to the prompt that is being replayed."""

    answers: dict[str, str]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Provider

    def do_POST(self) -> None:
        model = json.loads(self.rfile.read(int(self.headers["content-length"])))["model"]
        choice = {"delta": {"content": self.server.answers[model]}, "finish_reason": "stop"}
        body = f"data: {json.dumps({'choices': [choice], 'usage': USAGE})}\n\ndata: [DONE]\n\n".encode()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


@dataclass
class Replay:
    """One source's prompts, and a router whose provider plays that source's models."""

    rows: list[Row]
    cast: dict[str, str]
    waypost: Endpoint
    provider: Provider

    def send_all(self, metadata: Row) -> Iterator[Row]:
        connection = self.waypost.connect()
        for row in self.rows:
            self.provider.answers = {part: answer(row, model) for part, model in self.cast.items()}
            params = {"messages": [{"role": "user", "content": row["prompt"]}], "metadata": metadata}
            yield json.loads(self.waypost.call(connection, rpc("message/send", params)))["result"]["metadata"]

    def scores(self, part: str) -> list[float]:
        return [row["scores"][self.cast[part]] for row in self.rows]

    def point(self, metadata: Row) -> Point:
        """The cost that waypost reports and the score of the model that answered, as shares of the large model's."""
        reports = list(self.send_all(metadata))
        scores = [row["scores"][self.cast[report["model"]]] for row, report in zip(self.rows, reports, strict=True)]
        return fmean(report["cost_envelope"]["actual"] for report in reports), sum(scores) / sum(self.scores("large"))

    def curve(self, ranking: Sequence[float]) -> list[Point]:
        """Moves prompts from the small model to the large one, the highest ranked first. Ties share their gain."""
        small, large = self.scores("small"), self.scores("large")
        gains: list[float] = []
        for _, tied in groupby(sorted(range(len(small)), key=lambda n: -ranking[n]), key=lambda n: ranking[n]):
            tied_gains = [large[n] - small[n] for n in tied]
            gains += [fmean(tied_gains)] * len(tied_gains)
        least = PRICES["small"] / PRICES["large"]
        totals = accumulate(gains, initial=sum(small))
        return [(least + (1 - least) * n / len(gains), total / sum(large)) for n, total in enumerate(totals)]


def answer(row: Row, model: str) -> str:
    recorded = (row.get("answers") or {}).get(model)
    return f"The answer is {recorded}" if recorded else NO_CONCLUSION


@contextmanager
def router(binary: str) -> Iterator[tuple[Endpoint, Provider]]:
    with Provider(("127.0.0.1", 0), Handler) as provider, TemporaryDirectory() as folder:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        config = f'[providers.p]\nwire = "openai"\nbase_url = "http://127.0.0.1:{provider.server_port}/v1"\n'
        for part, price in PRICES.items():
            config += (
                f'models.{part} = {{ tier = "{part.rstrip("2")}", price = {{ input = {price}, output = {price} }} }}\n'
            )
        (Path(folder) / "waypost.toml").write_text(config + COMBOS)
        port = free_port()
        env = {"WAYPOST_ENABLED": "true", "OMNIROUTE_API_KEY": KEY, "AWS_EC2_METADATA_DISABLED": "true"}
        with running([binary, "serve", "--listen", f"127.0.0.1:{port}"], env, folder):
            yield Endpoint(port, "/a2a", {"authorization": f"Bearer {KEY}"}, b""), provider
        provider.shutdown()


def measure(source: str, replay: Replay) -> Panel:
    rankings: dict[str, Sequence[float]] = {
        "random": [0.0] * len(replay.rows),
        "length": [len(row["prompt"]) for row in replay.rows],
        "auto, source left out": [row["left_out"] for row in replay.rows],
        "auto, as shipped": [report["difficulty"] for report in replay.send_all({"combo": "pair", "dry_run": True})],
        "oracle": [large - small for small, large in zip(replay.scores("small"), replay.scores("large"), strict=True)],
    }
    points = {"dial": [replay.point({"combo": "pair", "quality": quality}) for quality in QUALITIES]}
    for tier in ["small", "medium"] if "medium" in replay.cast else []:
        points[f"{tier} cascade"] = [replay.point({"combo": tier})]
        alone = sum(replay.scores(tier)) / sum(replay.scores("large"))
        cost, quality = points[f"{tier} cascade"][0]
        print(
            f"{source}, {tier} cascade: saves {1 - cost:.0%} at {quality:.0%}; its first model alone gets {alone:.0%}"
        )
    return Panel(source, {name: replay.curve(ranking) for name, ranking in rankings.items()}, points)


def apgr(curve: list[Point]) -> float:
    qualities = [quality for _, quality in curve]
    return (fmean(qualities) - qualities[0]) / (qualities[-1] - qualities[0])


def saved(curve: list[Point]) -> float:
    return 1 - next(cost for cost, quality in curve if quality >= ENOUGH)


def read_rows(path: Path, left_out: list[float], cast: dict[str, str]) -> list[Row]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) | {"left_out": difficulty} for line, difficulty in zip(lines, left_out, strict=True)]
    return [row for row in rows if all(row["scores"].get(model) is not None for model in cast.values())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("data", type=Path, help="the folder of per-prompt scores; see training/README.md")
    parser.add_argument("left_out", type=Path, help="what `training/train.py --left-out` wrote")
    parser.add_argument("--prompts", type=int, default=500, help="the most to draw from each source")
    parser.add_argument("--chart", type=Path, default=Path(__file__).parent.parent / "docs/routing-curve.svg")
    arguments = parser.parse_args()
    left_out = json.loads(arguments.left_out.read_text())
    panels = []
    with router(str(arguments.binary.resolve())) as (waypost, provider):
        for source, cast in CASTS.items():
            rows = read_rows(arguments.data / f"{source}.jsonl.gz", left_out[source], cast)
            drawn = random.Random(0).sample(rows, min(len(rows), arguments.prompts))
            panels.append(measure(source, Replay(drawn, cast, waypost, provider)))
    print("| APGR, and cost saved at 95% |", " | ".join(CASTS), "| Mean |")
    for name in panels[0].curves:
        figures = [(apgr(panel.curves[name]), saved(panel.curves[name])) for panel in panels]
        figures.append((fmean(area for area, _ in figures), fmean(share for _, share in figures)))
        print(f"| {name} |", " | ".join(f"{area:.3f}, {share:.0%}" for area, share in figures), "|")
    arguments.chart.write_text(draw(panels))


if __name__ == "__main__":
    main()
