"""A tuning's progress bar, in a terminal or a notebook."""

import sys
from typing import Any

from tqdm import tqdm

from ._chart import best_seconds, duration


class Progress:
    def __init__(self, is_shown: bool | None) -> None:
        is_notebook = type(sys.stdout).__module__.startswith("ipykernel")
        # A notebook shows stderr as an error.
        file = sys.stdout if is_notebook else sys.stderr
        if is_shown is None:
            is_shown = is_notebook or file.isatty()
        self._bar = tqdm(desc="Starting", unit=" trials", file=file, disable=not is_shown, dynamic_ncols=True)

    def show(self, event: dict[str, Any]) -> None:
        bar = self._bar
        if seconds := best_seconds(event):
            bar.set_postfix_str(f"best {duration(seconds)}", refresh=False)
        if event["type"] == "started":
            # A search that only its time limits has no total worth showing.
            bar.total = event["budget"]["trials"] if event["budget"]["trials"] < 10**6 else None
            bar.set_description_str("Tuning")
        elif event["type"] == "trial":
            bar.update()
        elif event["type"] == "waiting":
            bar.set_description_str(event["message"] or "Tuning")
        elif event["type"] == "stopped":
            bar.set_description_str("Checking")

    def close(self, is_done: bool) -> None:
        self._bar.set_description_str("Done" if is_done else "Failed", refresh=False)
        self._bar.close()
