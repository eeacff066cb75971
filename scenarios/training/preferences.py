"""A folder of clips, the answers given about them, and the reward that is fitted to those."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from filelock import FileLock

from waimai.model.config.simulation import Listing
from waimai.model.errors import WaimaiError, warn
from waimai.model.storage import atomic_write
from waimai.model.streams import stream
from waimai.policies.zones.preferences import REWARD, Ensemble, fit
from waimai.policies.zones.settings import GOALS
from waimai.scenarios.config.loader import load_scenario
from waimai.scenarios.config.schema import flattened
from waimai.scenarios.data.sheet import Sheet
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.progress import Progress
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.results.result import claim_folder, write_csv
from waimai.scenarios.training.clips import Clips, film

FIRST_BETTER = {"left": 1.0, "right": 0.0, "equal": 0.5, "skip": None}
SOURCES = ("page", "imported", "scripted")
FIELDS = {name: [{name}] for name in ("left", "right", "source")} | {"answer": [{"answer", "choice", "better"}]}
CANDIDATES = 500
SCRIPTED_SLIP, SCRIPTED_BETWEEN_FITS = 0.1, 10


class Answer(NamedTuple):
    left: int
    right: int
    answer: str
    source: str


class PreferenceDataset:
    """answers.csv is the record. An answer is on the disk before it counts, and all else can be made again from it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.scenario = folder, load_scenario(folder / "scenario.toml")
        self.clips, self.file = Clips.load(folder / "clips.safetensors"), folder / "answers.csv"
        self.goals = torch.from_numpy(self.clips.goals.copy())
        self.answers = self._read(self.file) if self.file.exists() else []
        self.refit()

    @staticmethod
    def open(
        out: Path, loaded: LoadedScenario, runs: int, pool: Pool, progress: Progress | None
    ) -> "PreferenceDataset":
        """A folder that has its clips goes on with them, as the answers are about those."""
        if not (out / "clips.safetensors").is_file():
            folder = claim_folder(out, overwrite=False, flags="one that `waimai prefer` made")
            clips = film(loaded, runs, pool, progress)
            with atomic_write(folder) as draft:
                draft.mkdir()
                recorded = loaded.scenario.model_copy(update={"provenance": loaded.provenance()})
                (draft / "scenario.toml").write_text(recorded.to_toml(folder), "utf-8")
                write_csv(draft / "clips.csv", clips.figures())
                clips.save(draft / "clips.safetensors")
        panel = PreferenceDataset(out)
        was, now = (flattened(one.to_dict()) for one in (panel.scenario, loaded.scenario))
        if other := [key for key in now if was.get(key) != now[key] and not key.startswith("provenance")]:
            warn(f"{out} keeps its clips, which were made with another {other[0]}. For new ones, name another folder.")
        return panel

    def question(self) -> tuple[int, int] | None:
        """Of some pairs not yet asked, the one on which the ensemble disagrees most."""
        asked, count = {frozenset(answer[:2]) for answer in self.answers}, len(self.clips)
        pairs = stream(0, "questions", len(self.answers)).integers(count, size=(CANDIDATES, 2)).tolist()
        if count <= 50:
            pairs += [[one, other] for one in range(count) for other in range(one)]
        if not (pairs := [pair for pair in pairs if pair[0] != pair[1] and frozenset(pair) not in asked]):
            return None
        left, right = pairs[self.ensemble.most_disputed(self.goals, torch.tensor(pairs))]
        return left, right

    def record(self, *answers: Answer) -> None:
        for left, right, answer, _ in answers:
            if (
                answer not in FIRST_BETTER
                or left == right
                or not 0 <= min(left, right) <= max(left, right) < len(self.clips)
            ):
                raise WaimaiError(f"An answer is one of {', '.join(FIRST_BETTER)}, about two of the folder's clips.")
        with (
            FileLock(self.folder / ".lock"),
            atomic_write(self.file) as draft,
            draft.open("w", encoding="utf-8") as file,
        ):
            # Another process may have added some.
            known = self._read(self.file) if self.file.exists() else []
            rows = [Answer._fields, *known, *answers]
            file.writelines(",".join(map(str, row)) + "\n" for row in rows)
            file.flush()
            os.fsync(file.fileno())
        self.answers = [*known, *answers]

    def refit(self) -> None:
        given = [answer for answer in self.answers if answer.answer != "skip"]
        pairs = torch.tensor([answer[:2] for answer in given], dtype=torch.long).reshape(-1, 2)
        self.ensemble: Ensemble = fit(self.goals, pairs, torch.tensor([FIRST_BETTER[one.answer] for one in given]))
        if given:
            self.ensemble.save(
                self.folder, dict(Counter(answer.source for answer in given)), self.scenario.control.every_min
            )
        else:
            (self.folder / REWARD).unlink(missing_ok=True)

    def take_in(self, path: Path) -> None:
        """Importing a file again adds nothing."""
        known = Counter(answer[:3] for answer in self.answers)
        new = []
        for answer in self._read(path):
            known[answer[:3]] -= 1
            new += [answer._replace(source=answer.source.replace("page", "imported"))] * (known[answer[:3]] < 0)
        self.record(*new)
        self.refit()

    def ask_script(self, mix: Mapping[str, float], count: int) -> None:
        """A judge who follows a mix of the goals, and errs one time in ten."""
        worth = self.clips.goals.sum(axis=1) @ [mix.get(goal, 0.0) for goal in GOALS]
        for number in range(count):
            if not (pair := self.question()):
                break
            errs = stream(0, "scripted", len(self.answers)).random() < SCRIPTED_SLIP
            gap = worth[pair[0]] - worth[pair[1]]
            self.record(Answer(*pair, "equal" if gap == 0 else "left" if (gap > 0) != errs else "right", "scripted"))
            if number % SCRIPTED_BETWEEN_FITS == 0:
                self.refit()
        self.refit()

    def summary(self) -> dict[str, Any]:
        """`weights` is the mix of goals that comes closest to the reward, scaled so that the largest is 1."""
        goals = self.goals.flatten(0, 1)
        slopes = np.linalg.lstsq((goals - goals.mean(dim=0)).numpy(), self.ensemble(goals).numpy(), rcond=None)[0]
        weights = dict(zip(GOALS, (slopes / max(np.abs(slopes).max(), 1e-9)).tolist(), strict=True))
        sources = Counter(answer.source for answer in self.answers if answer.answer != "skip")
        return {
            "folder": str(self.folder),
            "clips": len(self.clips),
            "answers": dict(sources),
            "weights": weights if sources else None,
        }

    def _read(self, path: Path) -> list[Answer]:
        sheet = Sheet(Listing(file=str(path)), "answers", FIELDS, fixed=True)
        if not len(sheet):
            return []
        sheet.need("left", "right", "answer")
        left, right = (
            sheet.within(side, 0, len(self.clips) - 1, "Give a clip of clips.csv") for side in ("left", "right")
        )
        sheet.refuse((left == right) | (left % 1 > 0) | (right % 1 > 0), "right", "give the numbers of two clips")
        words = [cell.lower() for cell in sheet.cells("answer")]
        sheet.refuse(~np.isin(words, list(FIRST_BETTER)), "answer", f"write one of {', '.join(FIRST_BETTER)}")
        sources = sheet.cells("source", may_be_empty=True) if "source" in sheet else [""] * len(sheet)
        sheet.sound()
        sources = [source if source in SOURCES else "imported" for source in sources]
        return list(map(Answer, left.astype(int).tolist(), right.astype(int).tolist(), words, sources))
