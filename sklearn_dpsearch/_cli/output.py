"""What the command prints, and the files that it writes."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib

from ..report import ModelDescription, render_report
from ..tables import Table, make_unique_name, write_csv

FILE_NAMES = ("documents.csv", "clusters.csv", "topics.csv", "report.html", "model.joblib")
MAX_PRINTED_CHARACTERS = 100


def format_line(text: str) -> str:
    """Return the start of `text` on one line, without terminal control characters."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return line[:MAX_PRINTED_CHARACTERS] + "..." * (len(line) > MAX_PRINTED_CHARACTERS)


def print_rows(model: ModelDescription, texts: Sequence[str], indices: Iterable[int]) -> None:
    for index in indices:
        words = " ".join(word for word, _ in model.words[index])
        print(f"{index:4} {model.summary['n_documents'][index]:9,}  {words}")
        for row in model.typical_rows[index][:1]:
            print(f"{'':16}> {format_line(texts[row])}")


def print_description(model: ModelDescription, texts: Sequence[str]) -> None:
    print(f"\n{type(model.estimator).__name__}: {len(model.words)} {model.kind}s\n  id documents  top words")
    print_rows(model, texts, [index for index in model.sort_by_size() if model.summary["n_documents"][index]])


def check_output_directory(directory: Path, force: bool) -> None:
    if directory.exists() and not directory.is_dir():
        raise ValueError(f"--output must be a directory, but {directory} is a file.")
    for path in (directory / name for name in FILE_NAMES):
        if path.is_dir():
            raise ValueError(f"{path} is a directory. Pass another --output.")
        if path.exists() and not force:
            raise ValueError(f"{path} exists. Pass --force to replace it, or another --output.")


def make_document_table(table: Table, descriptions: list[ModelDescription], n_rows: int) -> dict[str, Any]:
    results: dict[str, Any] = {name: [None] * n_rows for name in ("cluster", "novelty", "topic", "topic_proportion")}
    for model in descriptions:
        results[model.kind] = [label if label >= 0 else None for label in model.labels.tolist()]
        if model.novelty is not None:
            results["novelty"] = model.novelty.round(4).tolist()
        else:
            results["topic_proportion"] = [value or None for value in model.proportions.round(4).tolist()]
    names = [make_unique_name(f"input_{name}", table) if name in results else name for name in table]
    return dict(zip(names, table.values(), strict=True)) | results


def make_summary_table(model: ModelDescription, texts: Sequence[str]) -> dict[str, Any]:
    order = model.sort_by_size()
    return {
        model.kind: order,
        "n_documents": model.summary["n_documents"][order],
        "prevalence": model.summary["prevalence"][order].round(6),
        "coherence": model.summary["coherence"][order].round(4),
        "top_words": [" ".join(word for word, _ in model.words[index]) for index in order],
        "typical_text": ["".join(texts[row] for row in model.typical_rows[index][:1]) for index in order],
    }


def write_results(
    directory: Path,
    table: Table,
    texts: list[str],
    groups: list[str] | None,
    descriptions: list[ModelDescription],
    saved_model: dict[str, Any],
) -> None:
    """Write every file into a temporary directory on the same file system, then move them all."""
    parent = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    with TemporaryDirectory(prefix=".", dir=parent) as name:
        staging = Path(name)
        write_csv(make_document_table(table, descriptions, len(texts)), staging / "documents.csv")
        for model in descriptions:
            write_csv(make_summary_table(model, texts), staging / f"{model.kind}s.csv")
        (staging / "report.html").write_text(render_report(descriptions, texts, groups), "utf-8")
        joblib.dump(saved_model, staging / "model.joblib")
        directory.mkdir(parents=True, exist_ok=True)
        for file_name in FILE_NAMES:
            if (staging / file_name).exists():
                (staging / file_name).replace(directory / file_name)
            else:
                (directory / file_name).unlink(missing_ok=True)  # it would describe the replaced model
