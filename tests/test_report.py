import os
from pathlib import Path

import numpy as np
import pytest
from reference.corpora import make_messages
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from sklearn_dpsearch import DPMultinomialClustering
from sklearn_dpsearch.report import write_report
from sklearn_dpsearch.text import tokenize_words

MARKUP = "</li><script>window.injected = 1</script><img src=x onerror='window.injected = 1'>"


def fit_pipeline(estimator, texts):
    return make_pipeline(CountVectorizer(analyzer=tokenize_words), estimator).fit(texts)


def test_report_escapes_text_and_bins_dates(tmp_path, make_estimator):
    texts = [*make_messages(88), MARKUP, ""]
    dates = [*np.arange("2026-01-01", "2026-03-31", dtype="datetime64[D]"), None]
    write_report(fit_pipeline(make_estimator(), texts), iter(texts), tmp_path / "report.html", dates)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count("<script>") == 1
    assert "&lt;script&gt;" in page
    assert "<bdi>2026-02</bdi>" in page
    assert "<bdi>espresso</bdi>" in page
    assert "<bdi>the</bdi>" not in page


def test_report_embeds_a_bounded_sample(tmp_path):
    texts = make_messages(6000)
    write_report(fit_pipeline(DPMultinomialClustering(max_clusters=3), texts), texts, tmp_path / "page", range(6000))
    page = (tmp_path / "page").read_text("utf-8")
    assert 2000 <= page.count("<li dir") <= 2000 + 3 * 3 + 20
    assert page.count("(other)") == 3


@pytest.mark.skipif("CHROMIUM" not in os.environ, reason="CHROMIUM must name the browser's executable")
@pytest.mark.parametrize(("n_clusters", "width"), [(5, 1100), (500, 360)])
def test_report_in_browser(tmp_path, n_clusters, width):
    from playwright.sync_api import sync_playwright

    texts = [f"a{i} b{i} c{i} שלום{i} " * 3 + "x" * (i == 0) * 300 for i in range(n_clusters) for _ in range(4)]
    texts[-1] += MARKUP
    path, errors, requests = tmp_path / "report.html", [], []
    model = fit_pipeline(DPMultinomialClustering(max_clusters=None, word_prior=0.001), texts)
    write_report(model, texts, path, [MARKUP, "שלום"] * (2 * n_clusters))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=os.environ["CHROMIUM"]).new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert page.locator("details:visible").count() == model[-1].n_clusters_ + 1 > n_clusters
        page.get_by_role("searchbox").fill("WINDOW.INJECTED")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        assert page.locator("details:visible").count() <= 2
        assert MARKUP in page.locator("details:visible").first.locator("li:visible").first.inner_text()
        assert page.evaluate("window.injected") is None
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.screenshot(path=Path(os.environ.get("SCREENSHOT_DIRECTORY", tmp_path)) / f"report_{n_clusters}.png")
    assert (errors, requests) == ([], [path.as_uri()])
