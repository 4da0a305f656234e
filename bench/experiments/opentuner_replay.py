"""Runs OpenTuner's default search on recorded landscapes, by the rules of `nestune replay`.

Usage: opentuner_replay.py LANDSCAPE.json ... > results/opentuner.json
"""

import json
import logging
import math
import random
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy
import opentuner
from opentuner.api import TuningRunManager
from opentuner.measurement.interface import DefaultMeasurementInterface
from opentuner.resultsdb.models import Result
from opentuner.search.manipulator import ConfigurationManipulator, EnumParameter, IntegerParameter

RUNS = 50
EVALUATIONS = 200
# OpenTuner answers a repeated request from its database, which is no evaluation. A run ends after so many in a row.
MOST_REPEATS = 500

Coordinates = tuple[int, ...]


@dataclass
class Structure:
    lengths: list[int]
    times: dict[Coordinates, float]


def read(path: Path) -> list[Structure]:
    structures = []
    for stored in json.loads(path.read_text())["structures"]:
        lengths = [len(axis["values"]) for axis in stored["axes"]]
        indices = stored.get("points", range(len(stored["times"])))
        points = [tuple(map(int, numpy.unravel_index(index, lengths))) for index in indices]
        structures.append(Structure(lengths, {point: time or math.inf for point, time in zip(points, stored["times"])}))
    return structures


def take_nearest(structure: Structure, asked: Coordinates) -> float | None:
    def distance(point: Coordinates) -> float:
        return sum(abs(a - b) / length for a, b, length in zip(point, asked, structure.lengths))

    point = asked if asked in structure.times else min(structure.times, key=distance, default=None)
    return None if point is None else structure.times.pop(point)


def start(structures: list[Structure]) -> TuningRunManager:
    manipulator = ConfigurationManipulator()
    if len(structures) > 1:
        manipulator.add_parameter(EnumParameter("structure", range(len(structures))))
    for number, structure in enumerate(structures):
        for axis, length in enumerate(structure.lengths):
            if length > 1:
                manipulator.add_parameter(IntegerParameter(f"{number}.{axis}", 0, length - 1))
    options = opentuner.default_argparser().parse_args(["--database=sqlite://", "--no-dups", "--quiet"])
    names = {"project_name": "nestune", "program_name": "landscape", "program_version": "1"}
    return TuningRunManager(DefaultMeasurementInterface(args=options, manipulator=manipulator, **names), options)


def run(structures: list[Structure], seed: int) -> list[float]:
    """The gap after each evaluation."""
    random.seed(seed)
    numpy.random.seed(seed)
    minimum = min(time for structure in structures for time in structure.times.values())
    unused = [Structure(structure.lengths, dict(structure.times)) for structure in structures]
    tuner, known, gaps, best, repeats = start(structures), {}, [], math.inf, 0
    while len(gaps) < EVALUATIONS and repeats < MOST_REPEATS and best > minimum:
        repeats += 1
        if (request := tuner.get_next_desired_result()) is None:
            continue
        values = request.configuration.data
        number = values.get("structure", 0)
        asked = tuple(values.get(f"{number}.{axis}", 0) for axis in range(len(structures[number].lengths)))
        # A change to another structure's axis is the same point, and is free too.
        if (number, asked) not in known and (time := take_nearest(unused[number], asked)) is not None:
            known[number, asked], best, repeats = time, min(best, time), 0
            gaps.append(best / minimum - 1)
        tuner.report_result(request, Result(time=known.get((number, asked), math.inf)))
    return gaps + gaps[-1:] * (EVALUATIONS - len(gaps))


def median_curve(structures: list[Structure]) -> list[float]:
    runs = [run(structures, seed) for seed in range(RUNS)]
    return [round(sorted(gaps)[RUNS // 2], 4) for gaps in zip(*runs)]


def main() -> None:
    logging.disable()
    curves = {path.stem: median_curve(read(path)) for path in map(Path, sys.argv[1:])}
    print(json.dumps({"format": 1, "opentuner": version("opentuner"), "landscapes": curves}, separators=(",", ":")))


if __name__ == "__main__":
    main()
