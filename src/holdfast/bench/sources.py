"""Where a sweep's rows come from: a dataset of the papers, or a task folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from holdfast.bench.datasets import DATASETS
from holdfast.bench.datasets.dataset import Dataset
from holdfast.bench.folder import Job
from holdfast.bench.problem import Problem, draw_problem
from holdfast.bench.task_folder import DESCRIPTION, TaskFolder
from holdfast.errors import HoldfastError, one_of


@dataclass(frozen=True)
class NamedDataset:
    name: str
    # Where its files are. None means the download cache.
    folder: Path | None

    @property
    def digest(self) -> str | None:
        return self.dataset.revision

    @property
    def dataset(self) -> Dataset:
        return DATASETS[self.name]

    def draw(self, job: Job) -> Problem:
        entrant = job.entrant
        return draw_problem(self.name, job.seed, entrant.tie, self.folder, entrant.single_cause)


RowSource = NamedDataset | TaskFolder


def find_sources(
    arguments: Sequence[str], data: Path | None, metric: str | None = None
) -> dict[str, RowSource]:
    """By name. A folder that is called like a dataset needs a path, as in ./hatexplain."""
    sources: dict[str, RowSource] = {}
    for argument in arguments:
        source = _find(argument, data and data.absolute())
        if metric is not None:
            if not isinstance(source, TaskFolder):
                raise HoldfastError(
                    f"{argument} is scored by accuracy, as in its paper. --metric is for task "
                    "folders."
                )
            source = source.aiming_at(metric)
        if sources.setdefault(source.name, source).digest != source.digest:
            raise HoldfastError(
                f"Two of the datasets are called {source.name!r}. Rename a folder, or sweep each "
                "to its own --out."
            )
    return sources


def _find(argument: str, data: Path | None) -> RowSource:
    path = Path(argument).expanduser()
    is_path = path.name != argument or path.exists()
    if argument.strip().casefold() in DATASETS or not is_path:
        return NamedDataset(one_of(argument, DATASETS, "dataset or task folder"), data)
    if not (path / DESCRIPTION).is_file():
        raise HoldfastError(
            f"{argument} is not a task folder, which has {DESCRIPTION}, train.csv.gz and "
            "test.csv.gz. Name the folder that holds the three."
        )
    return TaskFolder.find(path)
