"""A progress bar that appears only once work has lasted a while, and only where someone is watching."""

import sys
import threading
import time

_PATIENCE = 1.5  # seconds
_WIDTH = 30  # characters of the bar


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    def __init__(self, label: str) -> None:
        self.label, self.total, self.done = label, 0.0, 0.0
        self._due = time.monotonic() + _PATIENCE
        self._lock = threading.Lock()
        self._is_drawn = False

    def refresh(self) -> None:
        if time.monotonic() < self._due:
            return
        with self._lock:
            self._due = time.monotonic() + 0.1 if _is_watched() else float("inf")
            if _is_watched():
                share = min(self.done / self.total, 1.0) if self.total else 0.0
                filled = round(_WIDTH * share)
                self._draw(f"{self.label} [{'#' * filled}{'-' * (_WIDTH - filled)}] {share:4.0%}")
                self._is_drawn = True

    def close(self) -> None:
        if self._is_drawn:
            self._draw(" " * (len(self.label) + _WIDTH + len(" [] 100%")) + "\r")

    @staticmethod
    def _draw(text: str) -> None:
        # A carriage return redraws the line in terminals and notebooks alike, with no widgets to install.
        print(f"\r{text}", end="", file=sys.stderr, flush=True)
