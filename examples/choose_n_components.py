"""GridSearchCV chooses the number of topics, by held-out likelihood or by coherence."""

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, KFold

from sklearn_dpsearch import LDACVB0, coherence_scorer
from sklearn_dpsearch.datasets import load_docstrings

X = CountVectorizer(stop_words="english", min_df=3).fit_transform(load_docstrings()[0])
grid = {"n_components": [5, 10, 20, 40, 80]}

for name, scoring in ("held-out log likelihood", None), ("coherence", coherence_scorer):
    # The texts come sorted by module, so the folds need shuffling.
    search = GridSearchCV(LDACVB0(random_state=0), grid, scoring=scoring, cv=KFold(3, shuffle=True, random_state=0))
    search.fit(X)
    print(name, search.cv_results_["mean_test_score"].round(3).tolist(), search.best_params_)
