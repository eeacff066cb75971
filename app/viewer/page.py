"""The SolaraViz page, of which each tab gets its own. Solara's server looks here for `Page` and `Layout`."""

import time
from typing import Any

import solara
import solara.lab
from mesa.visualization import SolaraViz

from waimai.viewer import server
from waimai.viewer.widget import WEB, Viewer

LEAST_STEP_S = 0.05  # Mesa's slider goes down to 1 ms, which would flood the page.


def _remote_control(viewer: Viewer) -> Any:
    """The model that SolaraViz steps and resets. The real ones are the viewer's, which may hold two, or none."""

    class RemoteControl:
        running = True

        def __init__(self, resets: bool = True) -> None:
            self.steps = 0
            if resets:
                viewer.press("reset")

        def step(self) -> None:
            self.steps += 1
            viewer.press("step")
            time.sleep(LEAST_STEP_S)

    return RemoteControl(resets=False)


@solara.component
def Page() -> None:
    viewer = solara.use_memo(lambda: Viewer(server.SERVED[0]), [])
    model = solara.use_memo(lambda: _remote_control(viewer), [])
    solara.use_effect(lambda: setattr(solara.lab.theme, "dark", True), [])
    solara.Title("waimai")
    solara.Style((WEB / "page.css").read_text("utf-8"))
    SolaraViz(model, components=[lambda _: solara.Div(children=[viewer])], name="waimai", play_interval=500)


@solara.component
def Layout(children: list[Any] = []) -> None:  # noqa: B006  Solara reads the signature.
    solara.AppLayout(children=children, sidebar_open=False)
