"""The arguments of the command."""

import argparse
from pathlib import Path


def parse_positive_integer(value: str) -> int:
    if not value.isdecimal() or int(value) < 1:
        raise argparse.ArgumentTypeError(f"must be a positive integer, got {value!r}")
    return int(value)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m sklearn_dpsearch", description="Find the clusters and topics in some text, and write a report."
    )
    add = parser.add_argument_group("input").add_argument
    add(
        "path",
        nargs="?",
        help="a .csv, .tsv, .jsonl or .xlsx table, a file with one document per line (each may be gzipped), or a "
        "directory of text files (default: the docstrings of NumPy, SciPy and scikit-learn)",
    )
    add("--text-column", metavar="NAME", help="in any letter case (default: the one column of prose)")
    add("--encoding", default="utf-8", help="of the text (default: utf-8)")
    add("--stop-words", metavar="CODE|FILE|none", help="to keep out of the top words (default: detect the languages)")
    add = parser.add_argument_group("models").add_argument
    add(
        "--method",
        choices=["both", "clusters", "topics", "gibbs"],
        default="both",
        help="clusters, topics by CVB0, both of these, or topics by Gibbs sampling (default: both)",
    )
    add(
        "-k",
        "--topics",
        type=parse_positive_integer,
        help="topics, and most clusters (default: 10 topics, and an automatic number of clusters)",
    )
    add("--jobs", type=int, default=-1, help="threads (default: -1, all cores)")
    add("--model", type=Path, metavar="DIRECTORY", help="label the documents with this saved model, a trusted pickle")
    add("--update", action="store_true", help="with --model, also learn from the documents; --output saves the result")
    add = parser.add_argument_group("output").add_argument
    add("--words", type=parse_positive_integer, default=8, help="top words for each (default: 8)")
    add("--output", type=Path, metavar="DIRECTORY", help="write CSV files, model.joblib and report.html here")
    add("--group-column", metavar="NAME", help="show prevalence by this column of groups or ISO dates in report.html")
    add("--force", action="store_true", help="replace existing results in the output directory")
    return parser
