"""What the page asks of its server."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from waimai.model.arrays import Floats
from waimai.model.errors import WaimaiError
from waimai.reports.streets import credit, street_lines
from waimai.reports.words import clock
from waimai.scenarios.loading.cities import open_map
from waimai.scenarios.training.clips import STEPS
from waimai.scenarios.training.preferences import Answer, PreferenceDataset


def page_for(panel: PreferenceDataset) -> Starlette:
    scenario, clips, one_at_a_time = panel.scenario, panel.clips, threading.Lock()
    city, figures = open_map(scenario)[1], clips.figures().to_dict("records")
    streets = street_lines(city.roads)
    scene = {
        "points": _metres(streets.xy_km),
        "first": streets.first.tolist(),
        "credit": credit(city.describe()),
        "currency": scenario.currency,
        "description": scenario.description,
    }

    def shown(clip: int) -> dict[str, Any]:
        start = float(clips.start_min[clip])
        when = f"{clock(scenario, start)} to {clock(scenario, start + STEPS * scenario.control.every_min)}"
        pictures = {"couriers": _metres(clips.couriers[clip]), "orders": _metres(clips.orders[clip])}
        return figures[clip] | pictures | {"when": when, "working": clips.working[clip].astype(int).tolist()}

    def question(answer: Answer | None = None) -> Response:
        with one_at_a_time:
            if answer:
                panel.record(answer)
                panel.refit()
            pair = panel.question()
            return JSONResponse(
                {
                    "answered": sum(one.source != "scripted" for one in panel.answers),
                    "pair": pair and list(map(shown, pair)),
                }
            )

    async def answer(request: Request) -> Response:
        try:
            given = await request.json()
            return await run_in_threadpool(
                question, Answer(int(given["left"]), int(given["right"]), given["answer"], "page")
            )
        except (WaimaiError, ValueError, KeyError, TypeError) as error:
            return JSONResponse({"error": str(error)}, 400)

    return Starlette(
        routes=[
            Route("/", lambda _: FileResponse(Path(__file__).with_name("page.html"))),
            Route("/scene", lambda _: JSONResponse(scene)),
            Route("/question", lambda _: question()),
            Route("/answer", answer, methods=["POST"]),
        ]
    )


def _metres(xy_km: Floats) -> list[Any]:
    """JSON has no NaN."""
    metres = np.nan_to_num(1000 * xy_km.astype(float)).round().astype(int).astype(object)
    metres[np.isnan(xy_km)] = None
    return metres.tolist()
