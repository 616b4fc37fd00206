"""A queue of tasks in stages, which any number of threads execute without the GIL."""

from cpython.exc cimport PyErr_CheckSignals

from sklearn_dpsearch._native.platform cimport *

import numpy as np

cdef double SECONDS_BETWEEN_SIGNAL_CHECKS = 0.1
# A waiting thread spins this long, which covers most waits on an idle machine, and then sleeps.
cdef double SPIN_SECONDS = 5e-5
cdef double MAX_SLEEP_SECONDS = 1e-3


cdef class Job:
    """Subclasses call `set_stages` and define `run_task`.

    A task starts when every task of the earlier stages has completed. It must not depend on another task of its
    stage, unless it waits for one that was claimed earlier. A result then never depends on the number of threads.
    """

    cdef int set_stages(self, stage_sizes) except -1:
        self.stage_ends = np.cumsum([0, *stage_sizes], dtype=np.intp)
        self.max_parallelism = max(stage_sizes, default=0)
        self.next_task_index = self.n_completed_tasks = self.is_cancelled = 0
        return 0

    cdef int run_task(self, Py_ssize_t stage, Py_ssize_t task, Py_ssize_t worker) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int check_interrupt(self, Py_ssize_t worker) except -1 nogil:
        """Return whether the job is cancelled. Worker 0 is the caller's thread, and raises on Ctrl-C."""
        if worker == 0 and get_monotonic_time() > self.next_signal_check:
            self.next_signal_check = get_monotonic_time() + SECONDS_BETWEEN_SIGNAL_CHECKS
            with gil:
                PyErr_CheckSignals()
        return load_acquire(&self.is_cancelled)

    cdef int wait_until(self, Py_ssize_t* counter, Py_ssize_t value, Py_ssize_t worker) except -1 nogil:
        """Wait until other threads raise `counter` to `value`. Return False if the job is cancelled first."""
        cdef double elapsed, started = 0
        while load_acquire(counter) < value:
            if self.check_interrupt(worker):
                return False
            started = started or get_monotonic_time()
            elapsed = get_monotonic_time() - started
            if elapsed > SPIN_SECONDS:
                sleep_seconds(min(elapsed / 8, MAX_SLEEP_SECONDS))
        return True

    def cancel(self):
        atomic_swap(&self.is_cancelled, True)

    def run_worker(self, Py_ssize_t worker=0):
        """Run tasks until none is left."""
        cdef Py_ssize_t task_index, stage = 0, n_tasks = self.stage_ends[self.stage_ends.shape[0] - 1]
        try:
            with nogil:
                while not self.check_interrupt(worker):
                    task_index = load_acquire(&self.next_task_index)
                    if task_index >= n_tasks:
                        break
                    while task_index >= self.stage_ends[stage + 1]:
                        stage += 1
                    # A task is claimed only when it can start, so a thread that sleeps here blocks no other.
                    if not self.wait_until(&self.n_completed_tasks, self.stage_ends[stage], worker):
                        break
                    if compare_and_swap(&self.next_task_index, task_index, task_index + 1):
                        self.run_task(stage, task_index - self.stage_ends[stage], worker)
                        fetch_add(&self.n_completed_tasks, 1)
        except BaseException:
            self.cancel()
            raise
