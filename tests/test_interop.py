"""Against the real packages, which `.ci/full manual` installs."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import CountVectorizer

from sklearn_dpsearch import top_words, topic_coherence

GENSIM_PYTHON = os.environ.get("GENSIM_PYTHON")


@pytest.mark.skipif(not GENSIM_PYTHON, reason="GENSIM_PYTHON must name an interpreter that has gensim")
@pytest.mark.parametrize(("actual", "baseline"), [("npmi", "c_npmi"), ("umass", "u_mass")])
def test_coherence_is_gensims(make_estimator, texts, actual, baseline):
    vectorizer = CountVectorizer(stop_words="english", min_df=2)
    X = vectorizer.fit_transform(texts[:200])
    documents = [list(words) for words in vectorizer.inverse_transform(X)]
    model = make_estimator().fit(X)
    request = json.dumps([top_words(model, 8, vectorizer.get_feature_names_out()), documents, baseline])
    script = Path(__file__).parent / "reference" / "gensim_coherence.py"
    response = subprocess.check_output([GENSIM_PYTHON, script], input=request, text=True)
    assert_allclose(topic_coherence(model, X, 8, actual), json.loads(response), atol=1e-9)


def test_pyldavis_prepares_model(make_lda_estimator, texts):
    lda_model = pytest.importorskip("pyLDAvis.lda_model")
    vectorizer = CountVectorizer(stop_words="english", min_df=3)
    X = vectorizer.fit_transform(texts)
    model, pyldavis = make_lda_estimator().fit(X), pytest.importorskip("pyLDAvis")
    prepared = lda_model.prepare(model, X, vectorizer, mds=lambda d: pyldavis.js_PCoA(d).real, n_jobs=1)
    assert top_words(model, 1, vectorizer.get_feature_names_out())[0][0] in pyldavis.prepared_data_to_html(prepared)
    assert len(prepared.topic_coordinates) == 5
    assert prepared.topic_coordinates["Freq"].sum() == pytest.approx(100)
