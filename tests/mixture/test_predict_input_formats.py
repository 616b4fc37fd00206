import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference.corpora import make_cluster_corpus
from scipy import sparse

from sklearn_dpsearch import DPMultinomialClustering

DENSE = make_cluster_corpus(200, n_words=50, n_clusters=3, length=30)[0].toarray()
DENSE[::7] *= 9
DENSE[5] = 0
DENSE[-1] = np.arange(50) % 3  # so that flaws fall in the last task, on common, rare and unseen words
TYPES = [np.int32, np.int64, np.float32, np.float64]
METHODS = ["predict", "transform", "score_samples"]


@pytest.fixture(scope="module", params=[(1, None), (2, None), (1, 3), (2, 8)], ids="threads and cap {}".format)
def model(request):
    n_jobs, max_clusters = request.param
    fitted = DPMultinomialClustering(n_jobs=n_jobs, max_clusters=max_clusters).fit(DENSE[:-1] * (np.arange(50) < 49))
    assert (fitted.n_clusters_ > 8) == (max_clusters is None)
    return fitted


def csr(dtype):
    X = sparse.csr_array(DENSE.astype(dtype))
    assert X.indices.dtype == X.indptr.dtype == np.int32
    return X


def assert_read_as_dense(model, X):
    for name in METHODS:
        method = getattr(model, name)
        expected = method(X.toarray().astype(float))
        assert_array_equal(method(X), expected.astype(X.dtype) if (name, X.dtype) == ("transform", "f4") else expected)


def with_wide_indices(X):
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


@pytest.mark.parametrize("dtype", TYPES)
def test_index_and_data_dtypes(model, dtype):
    for X in csr(dtype), with_wide_indices(csr(dtype)):
        assert_read_as_dense(model, X)


@pytest.mark.parametrize("part", ["indices", "indptr"])
def test_wide_index_does_not_wrap_around(model, part):
    X = with_wide_indices(csr(np.int32))
    getattr(X, part)[100] += 2**32
    with pytest.raises(ValueError, match="malformed"):
        model.predict(X)


def test_labels_are_largest_memberships_in_many_short_rows(model):
    rng = np.random.default_rng(0)
    indptr = np.cumsum([0, *rng.integers(0, 5, 70_000)])
    X = sparse.csr_array((rng.geometric(0.2, indptr[-1]), rng.integers(0, 50, indptr[-1]), indptr), (70_000, 50))
    memberships = model.transform(X)
    assert_array_equal(memberships[np.arange(70_000), model.predict(X)], memberships.max(axis=1))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("defect", ["duplicate", "unsorted", "zero", "spare room", "strided"])
def test_noncanonical_csr_matches_dense(model, dtype, defect):
    X = csr(dtype)
    if defect == "duplicate":
        X.indices[-1] = X.indices[-2]
    elif defect == "unsorted":
        X.indices[[-1, -9]] = X.indices[[-9, -1]]
    elif defect == "zero":
        X.data[-2] = 0
    elif defect == "spare room":
        X.indptr[-1] -= 2
    else:
        X.data, X.indices, X.indptr = (np.repeat(part, 2)[::2] for part in (X.data, X.indices, X.indptr))
    assert_read_as_dense(model, X)


@pytest.mark.parametrize("scale", [1, 0.37])
def test_every_row_out_of_order_and_some_with_duplicates(model, scale):
    rng = np.random.default_rng(0)
    indptr = np.cumsum([0, *rng.integers(0, 12, 500)], dtype=np.int32)
    data, indices = scale * rng.integers(1, 4, indptr[-1]), rng.integers(0, 50, indptr[-1], dtype=np.int32)
    assert_read_as_dense(model, sparse.csr_array((data, indices, indptr), (500, 50)))


INVALID_CSR_CASES = [
    *[(dtype, "data", index, -1, "Negative") for dtype in TYPES for index in (-1, -2)],
    *[(dtype, "data", -1, 10**16, "at most") for dtype in TYPES[1:]],
    *[(dtype, "data", -2, np.nan, "NaN") for dtype in TYPES[2:]],
    *[(dtype, "data", -1, np.inf, "infinity") for dtype in TYPES[2:]],
    (np.int32, "indices", -1, 50, "malformed"),
    (np.int32, "indices", 0, -1, "malformed"),
    (np.int32, "indptr", 0, -1, "malformed"),
    (np.int32, "indptr", 100, 10**6, "malformed"),
    (np.int32, "indptr", -1, 10**6, "malformed"),
]


@pytest.mark.parametrize(("dtype", "part", "index", "value", "message"), INVALID_CSR_CASES)
def test_invalid_csr_raises(model, dtype, part, index, value, message):
    X = csr(dtype)
    getattr(X, part)[index] = value
    for name in METHODS:
        with pytest.raises(ValueError, match=message):
            getattr(model, name)(X)


def test_no_rows_and_no_entries(model):
    assert_read_as_dense(model, sparse.csr_array((3, 50), dtype=np.int32))
    with pytest.raises(ValueError, match="0 sample"):
        model.predict(csr(np.int32)[:0])
