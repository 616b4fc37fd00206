"""Results: kept as JSON, printed worst first, and written as Markdown tables."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import matplotlib.pyplot as plt


@dataclass
class Result:
    """`value` passes at or above `threshold` (at or below, if `is_upper_limit`), given `quality_passed`."""

    case: str
    value: float
    unit: str
    threshold: float | None
    detail: str = ""
    is_upper_limit: bool = False
    quality_passed: bool = True
    is_speed_up: bool = False
    curves: dict[str, list[tuple[float, float]]] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        reaches = self.threshold is None or (
            self.value <= self.threshold if self.is_upper_limit else self.value >= self.threshold
        )
        return bool(self.quality_passed and reaches)

    def cells(self) -> list[str]:
        threshold = "" if self.threshold is None else f"{'≤' if self.is_upper_limit else '≥'} {self.threshold:g}"
        value = f"{self.value:.3g}" if abs(self.value) < 1000 else f"{self.value:,.0f}"
        return [self.case, value + self.unit, threshold + ("" if self.passed else " **missed**"), self.detail]


def format_duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"


def make_speed_up(
    case: str,
    actual: float,
    peer: str,
    baseline: float,
    threshold: float | None,
    quality: str = "",
    quality_passed: bool = True,
) -> Result:
    detail = f"{format_duration(actual)}, {peer} {format_duration(baseline)}" + (f"; {quality}" if quality else "")
    return Result(
        case, baseline / actual, "x", threshold, detail, quality_passed=bool(quality_passed), is_speed_up=True
    )


def save_results(directory: Path, suite: str, results: list[Result]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    (directory / f"{suite}.json").write_text(json.dumps([asdict(result) for result in results], default=float))


def load_results(directory: Path, suites: Iterable[str]) -> dict[str, list[Result]]:
    paths = [directory / f"{suite}.json" for suite in suites]
    return {path.stem: [Result(**row) for row in json.loads(path.read_text())] for path in paths if path.exists()}


def print_results(suites: dict[str, list[Result]]) -> None:
    rows = [(suite, result) for suite, results in suites.items() for result in results]
    print("\nSpeed-ups, worst first")
    for suite, result in sorted((row for row in rows if row[1].is_speed_up), key=lambda row: row[1].value):
        case, value, threshold, detail = result.cells()
        print(f"{value:>8} {threshold:18} {suite}: {case} ({detail})")
    print("\nOther figures that miss their thresholds")
    for suite, result in rows:
        if not (result.is_speed_up or result.passed):
            print(suite, *result.cells(), sep=" | ")


def write_pages(suites: dict[str, list[Result]], directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for suite, results in suites.items():
        rows = [["case", "result", "threshold", "measured"], ["---", "--:", "---", "---"]]
        rows += [result.cells() for result in results]
        (directory / f"{suite}.md").write_text("".join(f"| {' | '.join(row)} |\n" for row in rows), "utf-8")
    drawn = [result for results in suites.values() for result in results if result.curves]
    if drawn:
        figure, axes = plt.subplots(-(-len(drawn) // 2), 2, figsize=(10, 7.5), layout="constrained", squeeze=False)
        for ax, result in zip(axes.flat, drawn, strict=False):
            for name, points in result.curves.items():
                ax.plot(*zip(*points, strict=True), "o-" if name.startswith("LDA") else "s--", label=name, ms=4)
            ax.set(xscale="log", xlabel="seconds", ylabel="perplexity", title=result.case.split(":")[0])
        figure.legend(*axes.flat[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
        figure.savefig(directory / "perplexity.png", dpi=90)
