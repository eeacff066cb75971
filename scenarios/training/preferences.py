"""The folder of `waimai prefer`: clips, the answers given about them, and the reward model fitted to those."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock

from waimai.model.errors import WaimaiError, warn
from waimai.model.storage import atomic_write, file_hash, write_error
from waimai.model.streams import stream
from waimai.policies.zones.reward_model import RewardEnsemble, fit_reward_model
from waimai.policies.zones.settings import GOALS, REWARD_MODEL_FILE, goal_weights
from waimai.scenarios.config.differences import changed_settings
from waimai.scenarios.config.loader import load_scenario
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.progress import Progress
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.results.folders import claim_folder
from waimai.scenarios.results.formats import write_csv
from waimai.scenarios.training.answers import CHOICES, Answer, AnswerTable, create_answers_file
from waimai.scenarios.training.clips import Clips, record_clips

CLIPS_FILE = "clips.safetensors"
ANSWERS_FILE = "answers.csv"
RECEIPTS_FILE = ".receipts.json"  # The latest answers from the page, by the id of their question.
MOST_RECEIPTS = 1000

LEFT_IS_BETTER = {"left": 1.0, "right": 0.0, "equal": 0.5}
"""The label that the reward model is fitted to, for each answer but "skip"."""

RANDOM_CANDIDATES = 500  # The pairs from which the next question is chosen.
FEW_CLIPS = 50  # With no more than these, every pair is a candidate, so that none is missed.
SCRIPTED_ERROR_RATE = 0.1
SCRIPTED_ANSWERS_PER_FIT = 10


class PreferenceDataset:
    """An existing preference folder.

    An answer counts only once it is in answers.csv. The reward model is fitted again from that file on opening.

    Attributes:
        folder: Where it is.
        scenario: The scenario that the clips were recorded in.
        clips: The clips.
        clips_id: A hash of the clips, which tells them from those of another folder.
        goals: Their goals as a tensor, [clip, step, goal].
        answers: All answers so far.
        ensemble: The reward model, as of the last `refit`.
    """

    ensemble: RewardEnsemble
    _fitted_answers: list[Answer]

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.scenario = load_scenario(folder / "scenario.toml")
        self.clips = Clips.load(folder / CLIPS_FILE)
        self.clips_id = file_hash(folder / CLIPS_FILE)
        self._clips_modified_ns = (folder / CLIPS_FILE).stat().st_mtime_ns
        self.goals = torch.from_numpy(self.clips.goals.copy())
        self.answers = self._saved_answers()
        self.refit()

    @classmethod
    def open(
        cls, folder: Path, loaded: LoadedScenario, runs: int, pool: Pool, progress: Progress | None
    ) -> "PreferenceDataset":
        """Open a folder, first filling it with the clips of `runs` runs if it has none.

        A folder keeps the clips that it has, even under other settings, because its answers are about those.
        """
        # The claim ends here, because several judges may answer into one folder. `record` has a lock of its own.
        with claim_folder(
            folder, overwrite=False, resumes=_has_clips, flags="one that `waimai prefer` made"
        ) as claimed:
            if not _has_clips(claimed):
                _create_folder(claimed, loaded, runs, pool, progress)
        dataset = cls(folder)
        if changes := changed_settings(dataset.scenario, loaded.scenario.without_superseded_range()):
            key = next(iter(changes))
            warn(f"{folder} keeps its clips, which were made with another {key}. For new ones, name another folder.")
        return dataset

    def next_pair(self) -> tuple[int, int] | None:
        """Of some pairs that have not been asked, the one on which the ensemble disagrees most. None if all have."""
        clip_count = len(self.clips)
        rng = stream(0, "questions", len(self.answers))
        candidates = rng.integers(clip_count, size=(RANDOM_CANDIDATES, 2)).tolist()
        if clip_count <= FEW_CLIPS:
            candidates += np.column_stack(np.tril_indices(clip_count, k=-1)).tolist()

        asked = {frozenset((answer.left, answer.right)) for answer in self.answers}
        pairs = [(left, right) for left, right in candidates if left != right and frozenset((left, right)) not in asked]
        if not pairs:
            return None
        return pairs[self.ensemble.most_disputed(self.goals, torch.tensor(pairs))]

    def check_pair(self, left: int, right: int) -> None:
        """Raise unless these are the numbers of two of the clips."""
        clip_numbers = range(len(self.clips))
        if left not in clip_numbers or right not in clip_numbers or left == right:
            raise WaimaiError(f"An answer is about two of the folder's clips, which go from 0 to {clip_numbers[-1]}.")

    def record(self, *answers: Answer) -> None:
        """Add answers to answers.csv, and wait until they are on the disk. If one is faulty, none is added."""
        self._check(answers)
        with self._changing_answers() as table:
            table.save(answers)
        self.answers = [*table.answers, *answers]

    def revise(self, question_id: str, answer: Answer | None) -> bool:
        """Make `answer` the only one to a question. So sending it again adds no row, even after a restart.

        Args:
            question_id: Any text that stands for one showing of a pair to one judge.
            answer: The answer, or None to take the earlier one back.

        Returns:
            Whether answers.csv had an earlier answer to the question.
        """
        added = [answer] if answer else []
        self._check(added)
        receipts_path = self.folder / RECEIPTS_FILE
        with self._changing_answers() as table, atomic_write(receipts_path) as receipts_draft:
            receipts = _read_receipts(receipts_path)
            earlier = receipts.pop(question_id, None)
            earlier_row = max((row for row, saved in enumerate(table.answers) if saved == earlier), default=None)
            if answer:
                receipts[question_id] = answer
            receipts_draft.write_text(json.dumps(dict(list(receipts.items())[-MOST_RECEIPTS:])), "utf-8")
            if earlier_row is None or earlier != answer:
                table.save(added, earlier_row)
        self.refresh()
        return earlier_row is not None

    def refresh(self) -> None:
        """Read answers.csv again, as the user or another judge may have changed it, and fit the model if so."""
        self._check_clips()
        self.answers = self._saved_answers()
        if self.answers != self._fitted_answers:
            self.refit()

    def refit(self) -> None:
        """Fit the reward model to the answers, and save it. Without any answer the folder holds no model."""
        judged = [answer for answer in self.answers if answer.answer != "skip"]
        pairs = torch.tensor([(answer.left, answer.right) for answer in judged], dtype=torch.long).reshape(-1, 2)
        labels = torch.tensor([LEFT_IS_BETTER[answer.answer] for answer in judged])
        self.ensemble = fit_reward_model(self.goals, pairs, labels)
        if judged:
            self.ensemble.save(self.folder, self._count_by_source(), self.scenario.control.every_min)
        else:
            (self.folder / REWARD_MODEL_FILE).unlink(missing_ok=True)
        self._fitted_answers = self.answers

    def import_answers(self, path: Path) -> None:
        """Add the answers in a table, less those that the folder has. Importing a file again thus adds nothing."""
        table = AnswerTable(path, len(self.clips))
        if table.other_columns and path.resolve() != (self.folder / ANSWERS_FILE).resolve():
            warn(f"Only the answers of {path} are imported, without its columns {', '.join(table.other_columns)}.")
        unmatched = Counter(answer.without_source for answer in self.answers)
        new_answers = []
        for answer in table.answers:
            if unmatched[answer.without_source]:
                unmatched[answer.without_source] -= 1
            elif answer.source == "page":  # That was another folder's page.
                new_answers.append(answer._replace(source="imported"))
            else:
                new_answers.append(answer)
        self.record(*new_answers)
        self.refit()

    def ask_scripted_judge(self, weight_by_goal: Mapping[str, float], count: int) -> None:
        """Put up to `count` questions to a judge who goes by a weighted sum of the goals, and errs one time in ten."""
        clip_returns = self.clips.goals.sum(axis=1) @ goal_weights(weight_by_goal)
        for number in range(count):
            pair = self.next_pair()
            if pair is None:
                break
            left, right = pair
            errs = stream(0, "scripted", len(self.answers)).random() < SCRIPTED_ERROR_RATE
            choice = _scripted_choice(clip_returns[left], clip_returns[right], errs)
            self.record(Answer(left, right, choice, "scripted"))
            if number % SCRIPTED_ANSWERS_PER_FIT == 0:
                self.refit()
        self.refit()

    def summary(self) -> dict[str, Any]:
        """What `waimai.prefer` returns."""
        answer_counts = self._count_by_source()
        return {
            "folder": str(self.folder),
            "clips": len(self.clips),
            "answers": answer_counts,
            "weights": self._linear_weights() if answer_counts else None,
        }

    def _linear_weights(self) -> dict[str, float]:
        """The weights of the goals that come closest to the reward model, scaled so that the largest is 1 or -1."""
        step_goals = self.goals.flatten(0, 1)
        centred_goals = (step_goals - step_goals.mean(dim=0)).numpy()
        rewards = self.ensemble(step_goals).numpy()
        slopes, *_ = np.linalg.lstsq(centred_goals, rewards, rcond=None)
        scaled = slopes / max(np.abs(slopes).max(), 1e-9)
        return dict(zip(GOALS, scaled.tolist(), strict=True))

    def _count_by_source(self) -> dict[str, int]:
        return dict(Counter(answer.source for answer in self.answers if answer.answer != "skip"))

    def _saved_answers(self) -> list[Answer]:
        path = self.folder / ANSWERS_FILE
        return AnswerTable(path, len(self.clips)).answers if path.exists() else []

    @contextmanager
    def _changing_answers(self) -> Iterator[AnswerTable]:
        """Yield answers.csv as it is now, and keep other processes from changing it until the block ends."""
        self._check_clips()
        path = self.folder / ANSWERS_FILE
        with write_error(path), FileLock(self.folder / ".lock"):
            if not path.exists():
                create_answers_file(path)
            yield AnswerTable(path, len(self.clips))

    def _check(self, answers: Sequence[Answer]) -> None:
        for left, right, choice, _ in answers:
            self.check_pair(left, right)
            if choice not in CHOICES:
                raise WaimaiError(f"An answer is one of {', '.join(CHOICES)}.")

    def _check_clips(self) -> None:
        """Refuse to go on if the folder has been removed, or made anew with other clips, since it was opened."""
        path = self.folder / CLIPS_FILE
        if path.is_file() and (path.stat().st_mtime_ns == self._clips_modified_ns or file_hash(path) == self.clips_id):
            return
        raise WaimaiError(
            f"{self.folder} no longer has the clips that it was opened with. Start `waimai prefer` again."
        )


def _has_clips(folder: Path) -> bool:
    return (folder / CLIPS_FILE).is_file()


def _read_receipts(path: Path) -> dict[str, Answer]:
    if not path.exists():
        return {}
    try:
        return {question_id: Answer(*row) for question_id, row in json.loads(path.read_bytes()).items()}
    except (ValueError, TypeError, AttributeError):
        raise WaimaiError(f"{path} is damaged. Delete it: that loses no answer.") from None


def _create_folder(folder: Path, loaded: LoadedScenario, runs: int, pool: Pool, progress: Progress | None) -> None:
    clips = record_clips(loaded, runs, pool, progress)
    scenario = loaded.scenario.model_copy(update={"provenance": loaded.provenance()})
    with atomic_write(folder) as draft:
        draft.mkdir()
        (draft / "scenario.toml").write_text(scenario.to_toml(folder), "utf-8")
        write_csv(draft / "clips.csv", clips.table())
        clips.save(draft / CLIPS_FILE)


def _scripted_choice(left_return: float, right_return: float, errs: bool) -> str:
    if left_return == right_return:
        return "equal"
    better, worse = ("left", "right") if left_return > right_return else ("right", "left")
    return worse if errs else better
