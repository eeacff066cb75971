"""The view as a Jupyter widget. The page keeps the clock, and asks for what it needs; `web/` holds its code."""

import re
import traceback
import warnings
from collections import defaultdict
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import anywidget
import numpy as np

from waimai.model.errors import WaimaiError, WaimaiWarning, debugging
from waimai.viewer.cards import Card, courier_card, order_card
from waimai.viewer.feed import ONE_AT_A_TIME, Feed, Stopped
from waimai.viewer.menu import Menu, Replays

WEB = Path(__file__).with_name("web")
MODULES = ("dom", "line", "palette", "streets", "pane", "charts", "card", "settings", "player", "viewer")
CARDS = {"courier": courier_card, "order": order_card}


def _script() -> str:
    """anywidget takes one module, so ours are joined, less their imports of one another."""
    return "\n".join(re.sub(r"(?m)^import .*\n", "", (WEB / f"{name}.js").read_text("utf-8")) for name in MODULES)


class Viewer(anywidget.AnyWidget):
    """Each place where it is shown has runs of its own."""

    _esm, _css = _script(), (WEB / "viewer.css").read_text("utf-8")

    def __init__(self, menu: Menu | Replays) -> None:
        super().__init__()
        self._showings: defaultdict[str, Showing] = defaultdict(lambda: Showing(menu))
        self.on_msg(self._answer)

    def press(self, button: str) -> None:
        self.send({"press": button})

    def _answer(self, _: object, request: dict[str, Any], __: object) -> None:
        if request["ask"] == "leave":
            self._showings.pop(request["showing"], None)
            return
        buffers: list[bytes] = []
        try:
            answer = getattr(self._showings[request["showing"]], f"ask_{request['ask']}")(*request["with"])
            reply = {"answer": _packed(answer, buffers)}
        except WaimaiError as error:
            if debugging():
                traceback.print_exc()
            reply = {"error": str(error), "reached": error.minute if isinstance(error, Stopped) else None}
        except Exception as error:
            traceback.print_exc()
            reply = {"error": f"waimai failed with {type(error).__name__}: {error}. The server has the traceback."}
        self.send({"id": request["id"]} | reply, buffers)


class Showing:
    """The questions that a page may ask."""

    def __init__(self, menu: Menu | Replays) -> None:
        self.menu = menu
        self.feeds: list[Feed] = []

    def ask_menu(self) -> dict[str, Any]:
        return {"menu": self.menu.describe(), "form": self.menu.start}

    def ask_open(self, form: dict[str, Any]) -> dict[str, Any]:
        """If this fails, the run on show stays."""
        with ONE_AT_A_TIME, warnings.catch_warnings(record=True, category=WaimaiWarning, action="always") as said:
            self.feeds = self.menu.open(form)
        notes = dict.fromkeys(str(note.message) for note in said or () if note.category is WaimaiWarning)
        return {"scenes": [feed.scene() for feed in self.feeds], "notes": list(notes)}

    def ask_reels(self, minute: int) -> list[dict[str, Any]]:
        return [feed.reel(minute) for feed in self.feeds]

    def ask_card(self, side: int, kind: str, number: int, minute: float) -> Card:
        self.feeds[side].reach(minute)
        return CARDS[kind](self.feeds[side], number, minute)

    def ask_file(self, form: dict[str, Any]) -> str:
        return self.menu.scenario_file(form)


def _packed(value: Any, buffers: list[bytes]) -> Any:
    """For JSON, with each array's bytes moved to `buffers`."""
    if isinstance(value, np.ndarray):
        array = value if value.dtype.kind == "u" else value.astype(np.float32, copy=False)
        buffers.append(array.tobytes())
        return {"buffer": len(buffers) - 1, "type": array.dtype.name}
    if is_dataclass(value) or hasattr(value, "_asdict"):
        value = vars(value) if is_dataclass(value) else value._asdict()
    if isinstance(value, dict):
        return {key: _packed(item, buffers) for key, item in value.items()}
    return [_packed(item, buffers) for item in value] if isinstance(value, list | tuple) else value
