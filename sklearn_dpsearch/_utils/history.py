"""What a fit reports at each iteration: ``history_``, the output of ``verbose``, and scikit-learn's callbacks."""

import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.callback import CallbackContext
from sklearn.utils.metadata_routing import process_routing
lazy from tqdm.auto import tqdm


class FitHistory:
    """Records `metric_names` at each iteration of the task `context`. The progress bar shows the first."""

    def __init__(
        self, estimator: Any, context: CallbackContext, metric_names: Sequence[str], X: object, y: object, params: dict
    ) -> None:
        self._started = time.perf_counter()
        self._context, self._metric_names, self._verbose = context, metric_names, estimator.verbose
        self._rows: list[tuple[float, ...]] = []
        self._iteration: CallbackContext | None = None
        self._bar: Any = None
        self.is_stop_requested = False
        self._begin_arguments = self._end_arguments = {"estimator": estimator, "X": X, "y": y}
        if params:
            if not get_config()["enable_metadata_routing"]:
                raise TypeError(
                    f"Got {sorted(params)}, but callbacks take metadata only with metadata routing enabled."
                )
            routed = process_routing(estimator, context.task_name, **params).callback
            self._begin_arguments = {**self._begin_arguments, "metadata": routed.on_fit_task_begin}
            self._end_arguments = {**self._end_arguments, "metadata": routed.on_fit_task_end}

    def __enter__(self) -> Self:
        self._context.call_on_fit_task_begin(**self._begin_arguments)
        if self._verbose and self._context.max_subtasks != 0 and _is_interactive_stdout():
            self._bar = tqdm(total=self._context.max_subtasks, file=sys.stdout)
        return self

    def __exit__(self, exception_type: type | None, *details: object) -> None:
        if self._bar is not None:
            self._bar.close()
        if exception_type is None:
            self._context.call_on_fit_task_end(**self._end_arguments, reconstruction_attributes={})

    def __len__(self) -> int:
        return len(self._rows)

    def begin_iteration(self) -> CallbackContext:
        """`record` calls this if the fit has not."""
        if self._iteration is None:
            self._iteration = self._context.subcontext("iteration").call_on_fit_task_begin(**self._begin_arguments)
        return self._iteration

    def record(self, *values: float, make_snapshot: Callable[[], object], perplexity: float | None = None) -> None:
        """End an iteration. `make_snapshot` returns the estimator as if the fit ended here, if a callback asks."""
        self._rows.append((time.perf_counter() - self._started, *values))
        if self._verbose:
            self._print_iteration(values[0], perplexity)
        iteration, self._iteration = self.begin_iteration(), None
        self.is_stop_requested |= iteration.call_on_fit_task_end(
            **self._end_arguments, reconstruction_attributes=lambda: {"__dict__": dict(vars(make_snapshot()))}
        )

    def to_dict(self) -> dict[str, NDArray]:
        names = ["seconds", *self._metric_names]
        columns = np.array(self._rows, dtype=np.float64).reshape(len(self), len(names)).T.copy()
        return {"iteration": np.arange(1, len(self) + 1), **dict(zip(names, columns, strict=True))}

    def _print_iteration(self, value: float, perplexity: float | None) -> None:
        metric = f"{self._metric_names[0].replace('_', ' ')}: {value:.1f}"
        evaluation = "" if perplexity is None else f", perplexity: {perplexity:.4f}"
        if self._bar is not None:
            self._bar.set_postfix_str(metric + evaluation, refresh=False)
            self._bar.update()
        elif self._context.max_subtasks is None:
            print(f"iteration: {len(self)}, {metric}", flush=True)
        else:
            print(f"iteration: {len(self)} of max_iter: {self._context.max_subtasks}{evaluation}", flush=True)


def _is_interactive_stdout() -> bool:
    """Return whether standard output is a terminal or a notebook, not a file or a pipe."""
    return getattr(sys.stdout, "isatty", bool)() or type(sys.stdout).__module__.startswith("ipykernel")
