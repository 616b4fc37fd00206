"""The documentation that the two LDA classes share."""

from inspect import cleandoc

SHARED_PARAMETERS = """\
n_components : int, default=10
    Number of topics, K.
doc_topic_prior : float, array-like of shape (n_components,), "auto" or None, default=None
    The prior α on a document's topic proportions. None means 1 / K; "auto" learns one value per topic.
topic_word_prior : float, "auto" or None, default=None
    The prior η on a topic's words. None means 1 / K; "auto" learns one value.
learning_method : {"batch", "online"}, default="batch"
    Whether `fit` keeps every document's state, or makes a stochastic update from each batch of
    `batch_size` documents as `partial_fit` does. "batch" gives the better model.
learning_decay : float, default=0.7
    The step for batch t of an online update is ``(learning_offset + t) ** -learning_decay``.
learning_offset : float, default=10.0
    At least 1. Larger values make the early online steps smaller.
batch_size : int, default=128
    Documents in an online update. A shorter batch takes a proportionally smaller step.
evaluate_every : int, default=-1
    If positive, `fit` computes the training perplexity after every that many iterations.
total_samples : float, default=1e6
    An upper bound for `partial_fit`, which scales each batch to the documents seen so far or to this
    number, whichever is smaller.
perp_tol : float, default=0.1
    With `evaluate_every`, stop when the perplexity changes by less than this. Like `tol`, it does not
    stop a fit before the third iteration.
mean_change_tol : float, default=1e-3
    A document's updates stop when its topic counts change by less than this on average. Sweeps
    of the whole corpus ignore it.
max_doc_update_iter : int, default=100
    Maximum number of passes over a document in `transform`. `score` makes at most 4 and training at most 6 in an
    iteration, fewer if this is lower, but at least one.
n_jobs : int or None, default=None
    Number of threads; -1 means all CPUs that the process may use, which it never exceeds. It never
    changes a result.
verbose : int, default=0
    If positive, `fit` shows a progress bar at a terminal or in a notebook, and otherwise prints a
    line per iteration.
random_state : int, RandomState instance or None, default=None
    An int makes the result repeat, bit for bit.
warm_start : bool, default=False
    Whether `fit` starts from the topics of the previous fit.
n_init : int, default=1
    Number of short fits whose topics are pooled and merged down to K, to start from. More make the topics
    depend less on `random_state`.
seed_prior : {array-like, sparse matrix} of shape (n_seeded_topics, n_features), default=None
    Non-negative pseudo-counts in the units of X, added to η for the first topics throughout fitting. See
    :func:`make_seed_prior`."""

SHARED_ATTRIBUTES = """\
components_ : ndarray of shape (n_components, n_features)
    Each topic's word counts plus η and `seed_prior`.
    `transform` follows a new array assigned here, but not
    edits in place.
exp_dirichlet_component_ : ndarray of shape (n_components, n_features)
    exp(E[log p(word | topic)]) under Dirichlet(`components_`), computed when first read.
    Inference does not use it.
topic_stability_ : ndarray of shape (n_components,)
    The mean cosine between each starting topic and its match in the `n_init` short fits, from 0 to 1.
    Only with ``n_init > 1``.
bound_ : float
    `perplexity` of the training data at the end of `fit`. From about four million non-zeros up, it is
    computed on evenly spaced rows.
n_iter_ : int
    Iterations that `fit` ran.
converged_ : bool
    Whether a stopping rule or the held-out likelihood ended `fit`, rather than `max_iter`.
n_batch_iter_ : int
    One more than the number of updates of the topics, as in scikit-learn.
doc_topic_prior_ : float or ndarray of shape (n_components,)
    The α in use, in the units of X; an array if it was learned or given as one.
topic_word_prior_ : float
    The η in use, in the units of X. For fractional weights that is η times their mean non-zero value.
random_state_ : RandomState instance
    The generator that the fit's seed came from.
n_features_in_ : int
    Number of columns seen in fitting.
feature_names_in_ : ndarray of shape (n_features,)
    The columns' names, if X had string names."""


def add_shared_docs[Class: type](cls: Class) -> Class:
    doc = cleandoc(cls.__doc__ or "")
    cls.__doc__ = doc.replace("{parameters}", SHARED_PARAMETERS).replace("{attributes}", SHARED_ATTRIBUTES)
    return cls
