"""Time every method beside the fastest peer, and print the ratios worst first."""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from . import blocks, clustering, inference, lda_fit, lda_quality, scaling
from .corpora import Corpora
from .report import load_results, print_results, save_results, write_pages

SUITES = {
    suite.__name__: suite
    for module in (lda_fit, lda_quality, inference, clustering, scaling, blocks)
    for suite in module.SUITES
}
# These finish within 30 minutes. The others take about two hours more.
DEFAULT_SUITES = ["defaults", "warp", "restarts", "levels", "one_row", "searches", "gsdmm"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("corpora", nargs="?", type=Path, help="directory of NAME.npz; those it lacks are skipped")
    parser.add_argument("--only", nargs="*", choices=SUITES, default=DEFAULT_SUITES, help="suites to run")
    parser.add_argument("--all", dest="only", action="store_const", const=SUITES, help="run every suite")
    parser.add_argument("--results", type=Path, default=Path("build/benchmarks"), help="where results are kept")
    parser.add_argument("--pages", type=Path, help="write the tables and the plot into this directory")
    options = parser.parse_args()
    if options.corpora and not options.corpora.is_dir():
        parser.error(f"{options.corpora} is not a directory")
    with threadpool_limits(1):
        for name in options.only:
            results = []
            for result in SUITES[name](Corpora(options.corpora)):
                print(name, *result.cells(), sep=" | ", flush=True)
                results.append(result)
            save_results(options.results, name, results)
    print_results(load_results(options.results, options.only))
    if options.pages:
        write_pages(load_results(options.results, SUITES), options.pages)


if __name__ == "__main__":
    main()
