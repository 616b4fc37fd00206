cdef class Job:
    cdef Py_ssize_t[::1] stage_ends
    cdef readonly Py_ssize_t max_parallelism
    cdef double next_signal_check
    cdef Py_ssize_t is_cancelled
    # Every task writes the counters, so they get a cache line of their own.
    cdef char[64] padding_before
    cdef Py_ssize_t next_task_index, n_completed_tasks
    cdef char[64] padding_after

    cdef int set_stages(self, stage_sizes) except -1
    cdef int run_task(self, Py_ssize_t stage, Py_ssize_t task, Py_ssize_t worker) except -1 nogil
    cdef int check_interrupt(self, Py_ssize_t worker) except -1 nogil
    cdef int wait_until(self, Py_ssize_t* counter, Py_ssize_t value, Py_ssize_t worker) except -1 nogil
