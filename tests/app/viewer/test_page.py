"""The page under the installed Mesa's SolaraViz, rendered without a browser. CI runs this with Mesa 3.3 and 3.5."""

import ipyvuetify
import solara

from waimai.viewer import page, server
from waimai.viewer.menu import Menu
from waimai.viewer.widget import Viewer


def test_solaraviz_renders_the_page_and_its_buttons_reach_the_viewer(monkeypatch):
    pressed = []
    monkeypatch.setattr(server, "SERVED", [Menu(["tiny"], [], None, None, None)])
    monkeypatch.setattr(Viewer, "press", lambda _, button: pressed.append(button))
    _, rendered = solara.render(solara.AppLayout(children=[page.Page()]), handle_error=False)
    assert len(rendered.find(Viewer)) == 1
    assert pressed == []
    for label in ("Step", "Step", "Reset", "Step"):
        rendered.find(ipyvuetify.Btn, children=[label]).widget.click()
    assert pressed == ["step", "step", "reset", "step"]
    rendered.close()
