"""Every constant that changes an LDA result.

Array sizes that are fixed at compile time also set the order of updates or of random draws. They are the enums at the
top of the kernels: `WORDS_PER_UPDATE`, `TOKENS_PER_BATCH`, `N_TOKEN_QUEUES`, `TOKENS_PER_CHUNK` and `MAX_BLOCKS`.
"""

from dataclasses import dataclass

# The kernels read these once, at import.
DOCUMENT_RELAXATION = 1.4  # over-relaxation factor within a document; it halves the passes needed
MIN_WORDS_FOR_GROUPS = 12  # distinct words; in shorter documents simultaneous updates oscillate
MIN_PHI = 1e-25  # probability; times the smallest alpha it is still a normal float32
MIN_RUN_NNZ = 32  # non-zeros per lane of a sweep; shorter runs would often update one document twice in a batch
MAX_EXACT_BINOMIAL_N = 4096  # tokens; `score` splits larger counts by the normal approximation
MAX_PROPOSALS = 24  # rejected draws before the sparse sampler sums its prior buckets in full
INITIAL_ELEMENTS_PER_TASK = 16384  # of the initial table; each task has its own random sequence
TOKENS_PER_ENVELOPE_STEP = 48  # the dense sampler's envelope lasts 1 + sqrt(tokens per topic) / this many batches
MAX_BATCHES_PER_ENVELOPE = 16  # an older envelope rejects too many draws
MAX_SCORING_DOC_ITER = 4  # passes over a document in `score`; more hardly change how one half predicts the other


@dataclass(frozen=True)
class LDAConfig:
    """The solvers' constants. An estimator reads them from its class attribute `_config`."""

    # Initialization
    noise_fraction: float = 0.01  # of the tokens; small, so that the first documents separate the topics
    noise_fraction_with_init: float = 0.1  # of the tokens; lets any word enter any given topic
    max_init_prior: float = 0.02  # under larger priors one pass leaves the topics near a saddle point
    overclustering_factor: int = 3  # initial topics per final topic; a fit cannot split a topic of two subjects
    max_topics_for_merging: int = 40  # above this, merging gains nothing for its cost
    min_tokens_per_merged_topic: int = 250  # fewer do not support the extra topics
    init_documents_per_topic: int = 256  # the initial subsample has at least this many documents
    init_nnz_per_topic: int = 16384  # and at least this many non-zeros, because short documents say little
    restart_iterations: int = 2  # of each of the `n_init` fits; the merged topics are refined anyway
    n_compared_words: int = 2000  # the most frequent words, by which topics are merged; rarer ones add only time

    # Document-wise CVB0
    documents_per_minibatch: int = 128  # topics separate sooner with small minibatches, and threads need large ones
    min_minibatches: int = 32  # per pass
    max_minibatches: int = 256  # per pass, unless `max_minibatch_bytes` requires more
    max_minibatch_bytes: int = 2**22  # of gamma, so that it stays in cache
    min_minibatch_nnz: int = 4096  # amortizes the barrier after each minibatch
    chunks_per_minibatch: int = 64  # tasks; bounds the threads that a minibatch can use
    min_chunk_nnz: int = 64  # amortizes claiming a task
    first_pass_doc_iter: int = 4  # passes over a document when the topics are still noise
    pass_doc_iter: int = 3  # the same in later passes; more cost time and overfit sooner
    online_doc_iter: int = 6  # the same in an online update, which sees each document once

    # The batch schedule
    max_sample_nnz: int = 2**21  # non-zeros that are iterated on; more improve the topics less than a final pass
    max_state_bytes: int = 2**30  # of gamma and N_dk, which limits that sample when topics are many
    max_initial_passes: int = 4  # later ones gain less than sweeps do
    validation_fraction: float = 0.05  # of the sample's documents
    max_validation_elements: int = 2**22  # non-zeros times topics; bounds the time and memory of one evaluation
    min_validation_documents: int = 10  # fewer give no usable standard error
    validation_z_score: float = 2  # a held-out difference must exceed this many standard errors
    min_validation_gain: float = 0.04  # nats per token, for which another pass is worth its time
    max_validation_loss: float = 0.015  # nats per token; sweeps recover from a smaller loss within a few iterations
    restart_noise_fraction: float = 0.05  # of the corpus's tokens, spread evenly over topics; keeps them diffuse

    # Incremental CVB0
    min_block_nnz: int = 4096  # per block of the grid; amortizes its set-up
    min_block_rows: int = 32  # documents or words per block; with fewer the blocks cannot be balanced
    sweeps_per_iteration: int = 2  # the log likelihood is computed in the last
    relaxation: float = 1.9  # over-relaxation factor; at 2, a count that one plain update solves would oscillate
    relaxation_backoff: float = 0.7  # multiplies `relaxation` - 1 when the iteration oscillates
    max_growing_step: float = 0.03  # of the tokens; a larger step of N_k that keeps growing is an oscillation
    recompute_interval: int = 16  # iterations between exact recounts, which remove float32 drift

    # Stopping
    min_iterations: int = 3  # the stopping rule compares two successive changes
    min_change_ratio: float = 0.2  # to the previous change; a sharper drop is an oscillation that crosses zero
    max_gain_multiple: float = 20  # `tol` is relative to at most this multiple of the gain over equal topics
    tol_reference_topics: int = 20  # above this, `tol` grows as the square root of K, as the training gains do
    max_duplicate_distance: float = 1.0  # nats of log likelihood that pooling two equal topics may lose
    max_duplicate_distance_per_token: float = 0.01  # the same, per token of the two topics
    init_iterations: int = 4  # of the CVB0 fit that starts Gibbs sampling and online learning

    # Learned priors
    first_prior_iteration: int = 3  # earlier topics are too diffuse to estimate priors from
    max_prior_iterations: int = 25  # the estimates have settled by then
    max_prior_iteration_fraction: float = 0.75  # of `max_iter`; the rest lets the topics adapt to the final priors
    min_learned_prior: float = 1e-6  # tokens; keeps degenerate data from driving a prior to zero
    max_learned_prior: float = 1e3  # tokens; or to infinity
    max_prior_step: float = 2.0  # factor per update; early estimates are noisy
    min_relative_topic_size: float = 0.01  # of the mean topic; lets an empty topic recover
    alpha_validation_fraction: float = 0.1  # of the documents; alpha needs more than early stopping does
    validation_doc_iter: int = 10  # passes over a validation document
    validation_doc_tol: float = 1e-3  # mean change of its N_dk at which they stop

    # Gibbs sampling
    min_block_tokens: int = 16384  # per block of the grid; amortizes its set-up
    min_sparse_topics: int = 192  # from here the sparse sampler is faster than the dense one
    max_doc_topic_bytes: int = 2**30  # of the dense sampler's N_dk
    max_averaged_sweeps: int = 12  # more hardly lower the perplexity, and each costs an extra pass

    # Online learning
    online_init_documents: int = 1024  # enough for a useful start, and little time
    sweeps_per_batch: int = 3  # Gibbs sweeps over each document of a batch
