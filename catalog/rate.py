"""Writes skill.tsv: the Epoch Capabilities Index of each model in providers.jsonl that has one. See README.md."""

import csv
import json
import re
import sys
from pathlib import Path

HERE = Path(__file__).parent
HOST_PREFIX = re.compile(r"^((us|eu|apac|au|jp|ca|global|us-gov)\.)?([a-z]+\.(?=[a-z]))?(meta-(?=llama))?")
HOST_SUFFIX = re.compile(r"(-v\d:\d.*|(?<=\d)-v1|-1:0|[:@](free|default|thinking|\d{8})|-fp8|-maas)$")
DATE = re.compile(r"-(20\d\d-?\d\d-?\d\d|\d\d-\d\d|[01]\d[0-3]\d)$")
FILLER = re.compile(r"-(instruct|it|preview|beta|exp)\b")
VERSION = re.compile(r"([a-z-]+?)(\d(?:-\d(?![\db]))?)(?![\db])(.*)")
# These name no smaller model than the plain name does.
LARGER_KINDS = ("-pro", "-max", "-thinking", "-codex")
# Such a name has stood for several models.
MOVING_NAMES = ("deepseek-chat", "deepseek-reasoner")

Version = tuple[int, ...]


def plain(name: str) -> str:
    """The name without what hosts add to it, and with one spelling of its version."""
    name = HOST_SUFFIX.sub("", HOST_PREFIX.sub("", name.lower().rsplit("/", 1)[-1]))
    name = FILLER.sub("", name).replace(".", "-").replace("llama3", "llama-3").strip()
    return re.sub(r"claude-(4(?:-[1-9])?)(?:-0)?-([a-z]+)", r"claude-\2-\1", name)


def family_and_version(name: str) -> tuple[str, Version] | None:
    match = VERSION.fullmatch(name)
    return (f"{match[1]}#{match[3]}", tuple(map(int, match[2].split("-")))) if match else None


def read_indexes(path: Path) -> dict[str, int]:
    """By plain name, with its date and without. A name with no date stands for its newest snapshot."""
    with path.open(encoding="utf-8-sig") as file:
        # A star marks a figure that is not Epoch's own.
        rows = [row for row in csv.DictReader(file) if row["ECI Score"] and "*" not in row["Display name"]]
    indexes: dict[str, int] = {}
    undated: dict[str, int] = {}
    for row in sorted(rows, key=lambda row: (row["Release date"], float(row["ECI Score"]))):
        name = plain(row["Model version"].split("_")[0])
        indexes[name] = undated[DATE.sub("", name)] = round(float(row["ECI Score"]))
    return {name: index for name, index in (undated | indexes).items() if name not in MOVING_NAMES}


def of_earlier_version(name: str, indexes: dict[str, int]) -> int | None:
    if not (own := family_and_version(name)):
        return None
    families = {own[0], *(own[0].removesuffix(kind) for kind in LARGER_KINDS)}
    rated = [(other, index) for known, index in indexes.items() if (other := family_and_version(known))]
    return max((index for (family, version), index in rated if family in families and version < own[1]), default=None)


def main() -> None:
    indexes = read_indexes(Path(sys.argv[1]))
    providers = map(json.loads, (HERE / "providers.jsonl").read_bytes().splitlines())
    names = {model.lower().rsplit("/", 1)[-1] for provider in providers for model in provider["models"]}
    lines = []
    for name in sorted(names):
        undated = DATE.sub("", plain(name))
        if index := indexes.get(plain(name)) or indexes.get(undated):
            lines.append(f"{name}\t{index}\n")
        elif index := of_earlier_version(undated, indexes):
            lines.append(f"{name}\t{index}+\n")
    (HERE / "skill.tsv").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
