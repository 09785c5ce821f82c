"""Numbers and lists as they read in a sentence."""

from collections.abc import Sequence
from typing import Any

from shrinkpath.display import format_number, plain, shorten

MAX_NAME_LENGTH = 60


def number(value: float | None) -> str:
    """Four significant digits, with thousands marks from five digits on, and a real minus sign."""
    if value is None:
        return "–"
    text = format_number(float(value))
    if 1e4 <= abs(float(text)) < 1e13:
        text = f"{float(text):,.0f}"
    return text.replace("-", "−")


def amount(value: float) -> str:
    """A total, in full if it is large, so that a count is exact."""
    return f"{value:,.0f}" if 1e3 <= value < 1e13 else number(value)


def percent(share: float) -> str:
    """Whole percents, with a decimal near the ends, where "all" or "none" would mislead."""
    text = f"{share:.0%}" if share in (0, 1) or 0.05 <= abs(share) <= 0.95 else f"{share:.1%}"
    return {"100.0%": "over 99.9%", "0.0%": "under 0.1%"}.get(text, text).replace("-", "−")


def name(text: Any) -> str:
    return shorten(plain(text), MAX_NAME_LENGTH)


def joined(items: Sequence[Any], most: int = 8) -> str:
    """The items as "a, b and c", counting any beyond `most`."""
    words = [name(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def in_sentence(label: str) -> str:
    """A metric's label without its leading capital, unless it is a name."""
    return label if label.startswith(("AUC", "Harrell")) else label[0].lower() + label[1:]


def output_name(classes: tuple[Any, ...] | None, label: Any) -> str:
    """The heading of one class or response."""
    return str(label) if classes is None else f"Class {label}"


def family_title(family: str) -> str:
    return "Multi-response Gaussian" if family == "mgaussian" else family.replace("_", " ").capitalize()
