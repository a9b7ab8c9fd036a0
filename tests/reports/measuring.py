from pathlib import Path

MEASURES = Path(__file__).with_name("measures.js").read_text(encoding="utf-8")


def measure(page, call):
    """The result of a call such as `faint()`, from `measures.js`."""
    return page.evaluate(f"{MEASURES.rstrip()}.{call}")
