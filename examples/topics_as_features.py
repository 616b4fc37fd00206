"""Topic proportions as a classifier's features: which module does a docstring come from?"""

from sklearn import decomposition
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import sklearn_dpsearch
from sklearn_dpsearch.datasets import load_docstrings

train_texts, test_texts, train_modules, test_modules = train_test_split(*load_docstrings(), random_state=0)

for package in sklearn_dpsearch, decomposition:
    model = make_pipeline(
        CountVectorizer(stop_words="english", min_df=3),
        package.LatentDirichletAllocation(50, random_state=0),
        LogisticRegression(alpha=0.01, max_iter=1000),
    )
    accuracy = model.fit(train_texts, train_modules).score(test_texts, test_modules)
    print(f"{package.__name__}: accuracy {accuracy:.3f}")
