"""A tuning's progress, as SVG."""

import math
from typing import Any

WIDTH, HEIGHT = 640, 260
LEFT, RIGHT, TOP, BOTTOM = 80, 620, 30, 220
COLOUR = "#2f7ed8"


def best_seconds(event: dict[str, Any]) -> float | None:
    """The best time so far, if the event tells it. That of a model is the sum of its layers."""
    if event["type"] == "tasks" and all(task["measured"] for task in event["tasks"]):
        return float(sum(task["seconds"] * len(task["layers"]) for task in event["tasks"]))
    return float(event["seconds"]) if event["type"] == "best" else None


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def chart(events: list[dict[str, Any]]) -> str:
    """A dot for each of a kernel's trials, and a line for the best so far."""
    count, dots, line = 0, [], []
    for event in events:
        if event["type"] == "trial":
            count += 1
            if "seconds" in event and "task" not in event:
                dots.append((count, event["seconds"]))
        elif seconds := best_seconds(event):
            line.append((count, seconds))
    if not (line and count):
        return ""
    times = [seconds for _, seconds in dots + line]
    least, most = min(times) / 1.05, max(times) * 1.05

    def x(trial: int) -> str:
        return f"{LEFT + (RIGHT - LEFT) * trial / count:.1f}"

    def y(seconds: float) -> str:
        return f"{BOTTOM - (BOTTOM - TOP) * math.log(seconds / least) / math.log(most / least):.1f}"

    steps = "".join(f"H{x(trial)}V{y(seconds)}" for trial, seconds in line)
    title = "Each trial's time, and the best so far" if dots else "The sum of the layers' best times"
    parts = [
        f'<text x="{LEFT}" y="16">{title}</text>',
        f'<path d="M{LEFT} {TOP}V{BOTTOM}H{RIGHT}" fill="none" stroke="currentColor" opacity="0.4"/>',
        *(f'<circle cx="{x(trial)}" cy="{y(seconds)}" r="2.5" opacity="0.35"/>' for trial, seconds in dots),
        f'<path d="M{x(line[0][0])} {y(line[0][1])}{steps}H{RIGHT}" fill="none" stroke="{COLOUR}" stroke-width="2"/>',
        *(
            f'<text x="{LEFT - 8}" y="{y(tick)}" dy="4" text-anchor="end">{duration(tick)}</text>'
            for tick in (least, math.sqrt(least * most), most)
        ),
        *(
            f'<text x="{x(tick)}" y="{BOTTOM + 18}" text-anchor="middle">{tick}</text>'
            for tick in (0, count // 2, count)
        ),
        f'<text x="{(LEFT + RIGHT) / 2}" y="{HEIGHT - 4}" text-anchor="middle">Trials</text>',
    ]
    style = 'font-family="sans-serif" font-size="13" fill="currentColor"'
    return f'<svg width="{WIDTH}" height="{HEIGHT}" role="img" {style}>{"".join(parts)}</svg>'
