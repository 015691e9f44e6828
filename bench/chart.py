"""Draws routing.py's curves of quality against cost as SVG."""

from dataclasses import dataclass
from math import ceil, floor

# Cost and quality, as shares of the large model's.
Point = tuple[float, float]

COLUMNS = 3
WIDTH, HEIGHT, MARGIN = 240, 180, 50
MOST_STEPS = 50
COLOURS = {
    "random": "#999999",
    "length": "#e69f00",
    "auto, source left out": "#0072b2",
    "auto, as shipped": "#56b4e9",
    "oracle": "#000000",
    "dial": "#56b4e9",
    "small cascade": "#009e73",
    "medium cascade": "#d55e00",
}


@dataclass
class Panel:
    title: str
    curves: dict[str, list[Point]]
    points: dict[str, list[Point]]


def label(x: float, y: float, words: str, anchor: str = "middle", colour: str = "#000000") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def draw_panel(panel: Panel) -> list[str]:
    qualities = [quality for line in (panel.curves | panel.points).values() for _, quality in line]
    low, high = floor(min(qualities) * 10) / 10, ceil(max(qualities) * 10) / 10

    def height(quality: float) -> float:
        return round(HEIGHT * (high - quality) / (high - low), 1)

    shapes = [
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="none" stroke="#cccccc"/>',
        label(WIDTH / 2, -6, panel.title),
    ]
    shapes.append(f'<path d="M0 {height(0.95)}h{WIDTH}" stroke="#cccccc" stroke-dasharray="3"/>')
    shapes += [label(-4, height(quality) + 4, f"{quality:.0%}", "end") for quality in (low, 0.95)]
    shapes += [label(WIDTH * cost, HEIGHT + 14, f"{cost:.0%}") for cost in (0, 0.5, 1)]
    for name, curve in panel.curves.items():
        steps = [*curve[:: ceil(len(curve) / MOST_STEPS)], curve[-1]]
        corners = " ".join(f"{WIDTH * cost:.1f},{height(quality)}" for cost, quality in steps)
        shapes.append(f'<polyline points="{corners}" fill="none" stroke="{COLOURS[name]}" stroke-width="1.5"/>')
    for name, points in panel.points.items():
        for cost, quality in points:
            shapes.append(f'<circle cx="{WIDTH * cost:.1f}" cy="{height(quality)}" r="4" fill="{COLOURS[name]}"/>')
    return shapes


def draw(panels: list[Panel]) -> str:
    width = COLUMNS * (WIDTH + MARGIN) + MARGIN
    height = ceil(len(panels) / COLUMNS) * (HEIGHT + MARGIN) + 2 * MARGIN
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">',
        "<style>text { font: 11px sans-serif }</style>",
        f'<rect width="{width}" height="{height}" fill="#ffffff"/>',
        label(width / 2, 20, "Quality (up) against cost (across), as shares of the large model's"),
    ]
    for place, panel in enumerate(panels):
        row, column = divmod(place, COLUMNS)
        corner = f"{MARGIN + column * (WIDTH + MARGIN)} {MARGIN + row * (HEIGHT + MARGIN)}"
        shapes += [f'<g transform="translate({corner})">', *draw_panel(panel), "</g>"]
    for place, (name, colour) in enumerate(COLOURS.items()):
        row, column = divmod(place, len(panels[0].curves))
        mark = "&#8212;" if name in panels[0].curves else "&#9679;"
        shapes.append(label(MARGIN + column * 170, height - 45 + row * 20, f"{mark} {name}", "start", colour))
    return "\n".join([*shapes, "</svg>\n"])
