"""From a file of texts to clusters, topics and a report."""

import signal
from argparse import Namespace
from collections.abc import Sequence

from ._cli.arguments import make_parser
from ._cli.models import fit_pipeline, get_kinds, load_pipelines, select_stop_words, update_pipeline
from ._cli.output import check_output_directory, print_description, print_rows, write_results
from .datasets import load_docstrings
from .report import describe_model
from .tables import Table, detect_text_column, find_column, load_table


def main(arguments: Sequence[str] | None = None) -> None:
    parser = make_parser()
    options = parser.parse_args(arguments)
    if options.update and not options.model:
        parser.error("--update needs --model")
    if options.group_column and not options.output:
        parser.error("--group-column needs --output")
    if options.model and options.topics:
        parser.error("-k cannot change a saved --model")
    try:
        run_command(options)
    except (OSError, LookupError, ValueError, MemoryError) as error:
        parser.exit(2, f"error: {error}\n")


def load_documents(options: Namespace) -> tuple[Table, list[str]]:
    if options.path is None:
        table = dict(zip(("text", "module"), load_docstrings(), strict=True))
    else:
        table = load_table(options.path, options.encoding, options.text_column)
    if not any(table.values()):
        raise ValueError(f"{options.path} contains no documents.")
    column = find_column(table, options.text_column) if options.text_column else detect_text_column(table)
    print(f"{len(table[column]):,} documents" + f", from the column {column!r}" * (len(table) > 1))
    return table, table[column]


def run_command(options: Namespace) -> None:
    if options.output:
        check_output_directory(options.output, options.force)
    table, texts = load_documents(options)
    groups = table[find_column(table, options.group_column)] if options.group_column else None
    training_texts = [text for text in texts if text.strip()]
    if options.model:
        pipelines, stop_words = load_pipelines(options)
        stop_words |= select_stop_words(options, texts) if options.stop_words else frozenset()
    else:
        stop_words = select_stop_words(options, training_texts)
        pipelines = {kind: fit_pipeline(kind, options, training_texts, stop_words) for kind in get_kinds(options)}
    kinds = [kind for kind in get_kinds(options) if kind in pipelines]
    if not kinds:
        raise ValueError(f"--method {options.method} needs a model that {options.model} does not contain.")
    n_old_clusters = pipelines["clusters"][-1].n_clusters_ if "clusters" in kinds else 0
    if options.update:
        pipelines |= {kind: update_pipeline(pipelines[kind], training_texts) for kind in kinds}
    descriptions = [describe_model(pipelines[kind], texts, stop_words, options.words) for kind in kinds]
    if options.output:
        saved_model = pipelines | {"stop_words": sorted(stop_words)}
        write_results(options.output, table, texts, groups, descriptions, saved_model)

    for description in descriptions:
        print_description(description, texts)
    if options.update and "clusters" in kinds:
        new_clusters = [index for index in descriptions[0].sort_by_size() if index >= n_old_clusters]
        print(f"\nNew clusters: {len(new_clusters)}")
        print_rows(descriptions[0], texts, new_clusters)
    if options.output:
        print(f"\nSaved the results. Open {options.output / 'report.html'} in a browser.")
    elif options.update:
        print("\nThe updated model is not saved without --output.")


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # exit quietly when the output is piped to `head`
    main()
