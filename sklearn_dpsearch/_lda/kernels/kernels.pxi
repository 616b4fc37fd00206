from cython cimport final, floating
from libc.math cimport INFINITY, cos, fabsf, floor, log, pi, rint, sqrt
from libc.stdint cimport int32_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy, memset

from sklearn_dpsearch._native.job cimport Job
from sklearn_dpsearch._native.platform cimport *
from sklearn_dpsearch._native.random cimport derive_seed, fill_uniform, next_bounded_int, next_uint64, next_uniform
from sklearn_dpsearch._native.search cimport lower_bound
from sklearn_dpsearch._native.simd cimport *
from sklearn_dpsearch._native.special cimport log_gamma

cdef extern from "Python.h":
    int PyObject_GenericSetDict(object, object, void*) except -1

import numpy as np

from sklearn_dpsearch._lda import config
from sklearn_dpsearch._native.threads import build_guided_schedule, compute_offsets, partition_by_weight
from sklearn_dpsearch._utils.arrays import allocate_aligned_zeros, allocate_thread_buffers, get_padded_length, pad_rows
from sklearn_dpsearch._utils.validation import count_column_nonzeros

# In the argument lists, V is the number of words, K of topics and D of documents. `stride` is K padded to whole
# vectors. X is canonical CSR with float32 data, and is only read.
include "common/row_ops.pxi"
include "common/document.pxi"
include "common/initialization.pxi"
include "common/scheduler.pxi"
include "cvb0/inference.pxi"
include "cvb0/e_step.pxi"
include "cvb0/sweep.pxi"
include "gibbs/sampler.pxi"
include "gibbs/dense.pxi"
include "gibbs/sparse.pxi"


def supports_avx2():
    return cpu_has_avx2()
