import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.corpora import make_topic_corpus
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from sklearn_dpsearch import LDACVB0, DPMultinomialClustering, LDAGibbs
from sklearn_dpsearch._utils.validation import check_count_matrix

X, _ = make_topic_corpus(60, 40, 3, 20)
DENSE = X.toarray()


def cast_indices(dtype):
    wide = X.copy()
    wide.indices, wide.indptr = X.indices.astype(dtype), X.indptr.astype(dtype)
    return wide


def make_noncanonical_csr():
    """Unsorted, with every token as an entry of its own, and stored zeros."""
    rng = np.random.default_rng(0)
    rows = [rng.permutation(np.append(np.repeat(np.arange(40), row), -1)) for row in DENSE]
    indices, indptr = np.concatenate(rows), np.cumsum([0, *map(len, rows)])
    return sparse.csr_array(((indices >= 0).astype(float), indices % 40, indptr), shape=X.shape)


def make_read_only(matrix):
    for part in (matrix.data, matrix.indices, matrix.indptr) if sparse.issparse(matrix) else [matrix]:
        part.flags.writeable = False
    return matrix


INPUT_FORMATS = {
    **{name: X.asformat(name) for name in ("csc", "coo", "lil", "dok", "bsr", "dia")},
    **{np.dtype(t).name: X.astype(t) for t in (np.uint8, np.int16, np.uint64, np.float64, np.longdouble)},
    "matrix": sparse.csr_matrix(X),
    "dense": DENSE,
    "fortran": np.asfortranarray(DENSE),
    "strided": np.repeat(DENSE, 2, axis=1)[:, ::2],
    "half": DENSE.astype(np.float16),
    "big-endian": DENSE.astype(">f8"),
    "object": DENSE.astype(object),
    "list": DENSE.tolist(),
    "pandas": pd.DataFrame(DENSE),
    "pandas nullable": pd.DataFrame(DENSE).astype("Int64"),
    "pandas sparse": pd.DataFrame.sparse.from_spmatrix(sparse.csr_matrix(X)),
    "polars": pl.DataFrame(DENSE),
    "int32 indices": cast_indices(np.int32),
    "int64 indices": cast_indices(np.int64),
    "messy": make_read_only(make_noncanonical_csr()),
    "messy coo": make_noncanonical_csr().tocoo(),
    "read-only": make_read_only(X.astype(float)),
    "read-only dense": make_read_only(DENSE.astype(float)),
}


@pytest.mark.parametrize("form", INPUT_FORMATS)
def test_input_formats_are_equivalent_and_unmodified(make_estimator, form):
    def get_buffers(matrix):
        """Every buffer of the input, in storage order."""
        if sparse.issparse(matrix):
            parts = [getattr(matrix, name, None) for name in ("data", "indices", "indptr", "coords", "rows", "offsets")]
            return pickle.dumps([*parts, matrix.toarray()])
        return np.array(matrix).tolist()

    X_input = INPUT_FORMATS[form]
    before = get_buffers(X_input)
    model, clean = make_estimator().fit(X_input).partial_fit(X_input), make_estimator().fit(X).partial_fit(X)
    assert_array_equal(model.components_, clean.components_)
    assert_array_equal(model.transform(X_input), clean.transform(X))
    assert model.score(X_input) == clean.score(X)
    assert get_buffers(X_input) == before


@pytest.mark.parametrize("n_columns", [1, 255, 256, 257, 70_000, 2**31 - 1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_row_sort_matches_scipy(n_columns, dtype):
    rng = np.random.default_rng(0)
    indptr = np.cumsum([0, 0, 4095, 9000, *rng.integers(0, 40, 700), 0])
    parts = rng.integers(1, 9, indptr[-1]).astype(dtype), rng.integers(0, n_columns, indptr[-1]), indptr
    X_input = sparse.csr_array(parts, (len(indptr) - 1, n_columns))
    counts = check_count_matrix(X_input, "test")
    X_input.sum_duplicates()
    assert counts.dtype == dtype
    assert counts.indices.dtype == counts.indptr.dtype == np.int32
    for part in "data", "indices", "indptr":
        assert_array_equal(getattr(counts, part), getattr(X_input, part))


def test_float32_is_preserved(make_estimator):
    single = make_estimator().fit_transform(X.astype(np.float32))
    assert single.dtype == np.float32
    assert_allclose(single, make_estimator().fit_transform(X), atol=1e-4)


def test_booleans_are_ones(make_estimator):
    ones = make_estimator().fit((DENSE > 0).astype(int)).components_
    assert_array_equal(make_estimator().fit(DENSE > 0).components_, ones)
    assert_array_equal(make_estimator().fit(X > 0).components_, ones)


def test_duplicates_do_not_overflow_small_type(make_estimator):
    entries = sparse.coo_array((np.full(3, 100, np.int8), ([0, 0, 1], [0, 0, 1])))
    assert_array_equal(
        make_estimator().fit(entries).components_, make_estimator().fit([[200, 0], [0, 100]]).components_
    )


def test_empty_rows_and_unseen_words_get_priors_proportions(make_estimator):
    train = np.pad(np.insert(DENSE, [0, 9, 60], 0, axis=0), [(0, 0), (0, 2)])
    model = make_estimator()
    assert len(model.fit_predict(train)) == 63
    new = np.zeros((3, 42))
    new[1], new[2, -2:] = train[1], 5
    sizes = getattr(model, "cluster_sizes_", np.ones(5))
    assert_allclose(model.transform(new)[[0, 2]], [sizes / sizes.sum()] * 2, rtol=1e-6)
    assert model.score(new[:1]) == pytest.approx(0, abs=1e-12)
    assert -np.inf < model.score(new[2:]) < -20


@pytest.mark.parametrize(
    "counts",
    [np.zeros((4, 3)), DENSE[:1], DENSE[:, 5:6], [[1]], [[0]], [[1, 2], [2, 0]]],
    ids=lambda c: str(np.shape(c)),
)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_degenerate_input_gives_finite_output(make_estimator, counts, method):
    model = getattr(make_estimator(), method)(counts)
    assert np.isfinite(model.components_).all()
    assert np.isfinite(model.score(np.ones_like(counts)))
    assert_allclose(model.transform(counts).sum(axis=1), 1)


def make_invalid_dense(value):
    bad = DENSE.astype(type(value) if isinstance(value, float | complex) else object)
    bad[3, 4] = value
    return bad


def make_malformed_sparse(format, part, index, value):
    bad = X.asformat(format, copy=True)
    getattr(bad, part)[index] = value
    return bad


INVALID_INPUTS = {
    "negative": (make_invalid_dense(-1.0), "Negative"),
    "sparse negative": (sparse.csc_array(make_invalid_dense(-1.0)), "Negative"),
    "nan": (make_invalid_dense(np.nan), "NaN"),
    "sparse nan": (sparse.lil_array(make_invalid_dense(np.nan)), "NaN"),
    "infinite": (make_invalid_dense(np.inf), "infinity"),
    "huge": (make_invalid_dense(1e300), "at most"),
    "complex": (make_invalid_dense(1j), "Complex"),
    "string": (make_invalid_dense("word"), "string"),
    "raw text": (["some text", "more text"], "string|2D"),
    "one dimension": (DENSE[0], "2D"),
    "no rows": (X[:0], "0 sample"),
    "column past the end": (make_malformed_sparse("csr", "indices", 5, 10**6), "malformed"),
    "negative column": (make_malformed_sparse("csr", "indices", 5, -7), "malformed"),
    "row past the end": (make_malformed_sparse("csc", "indices", 5, 10**6), "malformed"),
    "falling pointers": (make_malformed_sparse("csr", "indptr", 5, 10**6), "malformed"),
    "pointer past the end": (make_malformed_sparse("csr", "indptr", -1, 10**6), "malformed"),
    "coordinate past the end": (make_malformed_sparse("coo", "row", 5, 10**6), "malformed"),
    "ragged lists": (make_malformed_sparse("lil", "rows", 5, [1] * 500), "malformed"),
}


@pytest.mark.parametrize("kind", INVALID_INPUTS)
def test_invalid_input_raises_and_preserves_state(make_estimator, kind):
    model = make_estimator().fit(X)
    before = pickle.dumps(model)
    for method in model.fit, model.partial_fit, model.transform, model.predict, model.score:
        with pytest.raises(ValueError, match=INVALID_INPUTS[kind][1]):
            method(INVALID_INPUTS[kind][0])
    assert pickle.dumps(model) == before


def test_wrong_number_of_columns(make_estimator):
    model = make_estimator().fit(X)
    for method in model.partial_fit, model.transform, model.predict, model.score:
        with pytest.raises(ValueError, match="has 39 features"):
            method(X[:, 1:])


@pytest.mark.parametrize("value", [np.nan, -2.5, "nonsense", [1, 2], 1j], ids=str)
def test_invalid_parameters_raise(make_estimator, value):
    model = make_estimator().fit(X)
    good, components = model.get_params(), model.components_
    for name in good.keys() - {"random_state"}:
        with pytest.raises(ValueError, match=name):
            model.set_params(**{**good, name: value}).fit(X[:, 1:])
    assert model.n_features_in_ == 40
    assert_array_equal(model.components_, components)


def get_prior_names(model):
    return [name for name in model.get_params() if name.endswith(("topic_prior", "word_prior", "concentration"))]


def test_zero_priors_are_refused(make_estimator):
    for name in get_prior_names(make_estimator()):
        with pytest.raises(ValueError, match=name):
            make_estimator(**{name: 0}).fit(X)


@pytest.mark.parametrize("prior", [1e-12, 1e-9, 50, 1e12])
def test_extreme_priors_give_finite_results(make_estimator, prior):
    model = make_estimator(**dict.fromkeys(get_prior_names(make_estimator()), prior)).fit(X[:40]).partial_fit(X[40:50])
    assert np.isfinite([model.score(X), *model.components_.ravel(), *np.ravel(list(model.history_.values()))]).all()
    assert_allclose(model.transform(X).sum(axis=1), 1)


@pytest.mark.parametrize("settings", [{"max_iter": 2}, {"max_iter": 6}, {"learning_method": "online"}], ids=str)
def test_single_token_with_extreme_counts_and_priors(settings):
    counts = np.zeros((402, 12))
    counts[:400, :10] = 1e15 * np.random.default_rng(0).integers(2, size=(400, 10))
    counts[400, 10], counts[401, 11] = 1, 1e-30
    model = LDACVB0(9, doc_topic_prior=1e-12, topic_word_prior=1e-12, random_state=0, **settings).fit(counts)
    assert model.components_[:, 10].sum() == pytest.approx(1, rel=0.5)
    assert_allclose(model.transform(counts).sum(axis=1), 1)


@pytest.mark.parametrize("scale", [1, 1e-3])
def test_fractional_weights_lose_no_document(make_estimator, scale):
    own_words = sparse.hstack([TfidfTransformer().fit_transform(X), 0.05 * sparse.eye(60)]) * scale
    model = make_estimator().fit(own_words)
    counts = model.components_ - getattr(model, "word_prior_", getattr(model, "topic_word_prior_", None))
    expected = np.ravel(own_words.sum(axis=0)) * getattr(model, "count_scale_", 1)
    assert_allclose(counts.sum(axis=0), expected, rtol=1e-4, atol=1e-12)


@pytest.mark.parametrize("model", [LDACVB0(2, random_state=0), DPMultinomialClustering(max_clusters=2)], ids=repr)
def test_huge_counts_are_supported(model):
    rng = np.random.default_rng(0)
    table = np.repeat(rng.dirichlet(np.full(50, 0.1), 2), 13, axis=0) * rng.uniform(1e6, 3e9, (26, 1)) // 1
    labels = model.fit_predict(table)
    assert len(set(labels[:13])) == len(set(labels[13:])) == 1 != len(set(labels))
    assert model.components_.sum() == pytest.approx(table.sum(), rel=1e-5)
    assert np.isfinite(model.score(table))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(150))
def test_random_input_and_parameters(seed):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    shape = pick(1, 2, 17, 70), pick(1, 3, 33, 200)
    counts = (rng.poisson(pick(0.01, 0.3, 4), shape) * pick(1, 1, 0.01, 2.5, 30)).astype(pick("f4", "f8"))
    if seed % 3 == 2:
        model = DPMultinomialClustering(
            pick("heuristic", "beam", "astar", "gibbs"),
            concentration=pick("auto", 1e-9, 1, 1e4),
            word_prior=pick("auto", 1e-9, 50, rng.uniform(0.01, 2, shape[1])),
            max_clusters=pick(None, 1, 3),
            refine=pick(True, False),
            beam_width=pick(1, 7),
            max_iter=3,
            init=pick("one", "singletons"),
        )
    else:
        n_topics = pick(1, 2, 8, 9, 200)
        model = (LDACVB0, LDAGibbs)[seed % 3](
            n_topics,
            doc_topic_prior=pick(None, "auto", 1e-9, 50, rng.uniform(0.01, 2, n_topics)),
            topic_word_prior=pick(None, "auto", 1e-9, 50),
            learning_method=pick("batch", "online"),
            max_iter=pick(0, 1, 6),
            batch_size=pick(1, 5, 128),
            max_doc_update_iter=pick(0, 1, 100),
            evaluate_every=pick(-1, 2),
            warm_start=pick(True, False),
            init=pick("random", rng.poisson(0.2, (n_topics, shape[1]))),
        )
    model.set_params(n_jobs=pick(1, 3), random_state=seed)
    X_input = sparse.coo_array(counts).asformat(pick("csr", "csc", "coo", "lil"))
    for _ in range(3):
        getattr(model, pick("fit", "partial_fit"))(X_input)
        assert (model.components_ > 0).all()
        assert np.isfinite([model.score(counts), model.components_.sum()]).all()
        assert_allclose(model.transform(X_input).sum(axis=1), 1, rtol=1e-5)
