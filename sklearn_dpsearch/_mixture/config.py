"""Every constant that changes a clustering result."""

from dataclasses import dataclass

# The kernels read these once, at import.
INITIAL_BACKTRACK_BUDGET = 512  # documents moved, per unit of beam_width; lets small problems backtrack freely
BACKTRACK_BUDGET_PER_DEPTH = 2  # the same, added per document labelled; keeps the best-first search linear
PRUNING_MARGIN = 30.0  # nats; a child this far below its best sibling is never expanded
GIBBS_ENVELOPE = 0.05  # bound on the weight of the unscored clusters, relative to the best; sets the rejection rate
MIN_BLOCKS_REVALIDATED = 16  # blocks per reassignment pass; a block's proposals see the state at its start
MIN_BLOCKS_STALE = 256  # the same when moves are not revalidated, so that fewer proposals are out of date
TASKS_PER_BLOCK = 64  # bounds the threads that a block can use
MAX_DOCUMENTS_PER_TASK = 32  # bounds the size of a block on large corpora
MIN_GAIN = 1e-9  # nats; a smaller gain of a move is rounding error
ZERO_COUNT_RTOL = 1e-9  # a fractional count that falls to this fraction of what was removed is rounding error
N_PARALLEL_MERGE_ROUNDS = 12  # later rounds have too few independent merges to pay for their barriers
N_SPLIT_ATTEMPTS = 3  # random words tried as the seed of a split, before a random split
MIN_SPLIT_MOVE_FRACTION = 0.01  # of the cluster; a split stops when a pass moves fewer documents
MAX_PRICING_TEMPERATURE = 2.0  # nats; the start of the annealing in heuristic pricing
MIN_DOCUMENTS_TO_BOUND = 5  # with fewer left to add, enumerating all subsets is cheaper than bounding them
EXPANSIONS_PER_BOUND = 8  # the cost of one bound, in subsets tried
WEIGHT_RESOLUTION = 8  # word weights are multiples of its inverse, so that words share lookup tables
MIN_RELATIVE_HEIGHT_STEP = 1e-6  # of the largest merge loss; keeps the heights of `linkage_` strictly increasing


@dataclass(frozen=True)
class MixtureConfig:
    """The searches' constants. The estimator reads them from its class attribute `_config`."""

    # Learned priors
    initial_word_prior: float = 0.1  # tokens; the median of the hyperprior
    initial_concentration: float = 1.0  # documents; the median of the hyperprior
    hyperprior_sigma: float = 2.0  # of the logarithm; weak, but decisive for a few documents
    max_prior_z_score: float = 7  # bounds the search, within the range that the kernels accept
    prior_z_score_tol: float = 5e-4  # a 0.1% change of the prior
    count_bins_per_octave: int = 64  # counts within 1% share a term; distinct small integers never do
    min_unseen_word_fraction: float = 0.25  # of the used columns; up to this many empty ones get the full prior
    max_word_weight: float = 4  # one word must not decide a document's cluster alone
    min_mutual_information: float = 1e-9  # nats per token; less is rounding error, and gives equal weights
    max_rounds_no_growth: int = 2  # rounds are random, so one without new clusters proves little
    max_learning_rounds: int = 24  # a safety limit, enough for tens of thousands of clusters
    min_cluster_growth: float = 1.05  # factor per round; below it the partition is near the most probable one
    short_document_nnz: float = 30  # longer documents need proportionally fewer subclusters, and cost more
    min_subclusters: int = 32  # however long the documents are
    max_prior_documents: int = 50_000  # bounds the time of the preliminary search
    stream_word_prior: float = 0.01  # tokens; a stream starts here, at the low end of the estimates for text
    stream_prior_documents: int = 300  # the weight of that value; fewer documents do not determine the prior
    relearning_growth: float = 1.1  # a stream estimates priors again when its documents have grown by this factor

    # Levels
    level_ratios: tuple[float, ...] = (2, 1.26, 1.08)  # between the cluster counts of each stage of the search
    elbow_left_width: float = 1.0  # in log(n_clusters); spans the noise of single merges
    elbow_right_width: float = 0.5  # the same; narrower, since the gain is flat past the finest level
    modularity_weight: float = 2  # against the elbow; either alone is clearly worse
    min_finest_modularity: float = 0.98  # of the highest; a smaller difference is within the sampling error
    n_neighbors: int = 15  # per document, the usual size for community detection
    n_neighbor_queries: int = 1000  # documents whose neighbors are found; keeps the time linear in the documents
    min_neighbor_queries: int = 250  # however long the documents are; fewer make the modularity noisy
    max_neighbor_operations: float = 3e8  # multiplications, which limit the queries between those two numbers
    min_structure_z_score: float = 4  # by which neighbors must be closer than in a corpus from one multinomial
    min_nnz_for_level: int = 20_000  # in the first batch of a stream; a level of less would be too coarse later

    # Refinement
    n_initial_subclusters: int = 256  # a left-to-right search makes too few clusters, which moves cannot split
    n_subcluster_passes: int = 4  # greedy passes that let the random subclusters specialize
    max_rounds: int = 8  # later rounds gain under 0.05% of the log joint
    n_limited_rounds: int = 1  # under `max_clusters`, where forced merges make poor local optima
    max_iter_no_change: int = 3  # rounds are random, so one without a gain proves little
    min_relative_gain: float = 1e-5  # of the log joint; a smaller gain counts as no change
    n_split_passes: int = 4  # over the documents of a cluster; the moves that follow finish the work
    temperatures: tuple[float, ...] = (1, 0.7, 0.4, 0)  # of the passes after a split; from sampling to greedy
    max_annealing_temperature: float = 2  # under `max_clusters`; high enough to move long documents
    n_annealing_passes: int = 6  # from that temperature to zero
    skip_margin: float = 6.0  # nats; a document whose cluster leads by this much is skipped until clusters change
    max_local_search_passes: int = 50  # a safety limit; a local optimum takes far fewer
    min_nnz_for_stale_moves: int = 2**19  # revalidating moves is serial, so larger corpora do it only at the end

    # Exact search
    max_kept_subsets: int = 2**18  # bounds the memory of one pricing round
    max_new_constraints: int = 256  # per linear program; more slow it without tightening the bound sooner
    max_heuristic_pricing_rounds: int = 30  # before each exact round
    max_exact_pricing_rounds: int = 20  # they share `max_expansions`
    pricing_steps_per_document: int = 16  # length of one heuristic walk
    stabilization_weight: float = 1e-3  # L1 penalty on the duals; at a vertex, branch and bound would prune little
    min_dual_slack: float = 0.1  # nats; gives every document a part of its cluster's score in the initial duals
    feasibility_tol: float = 1e-6  # nats; a smaller violation is the solver's rounding
    pricing_margin: float = 1e-4  # nats; subsets that miss the threshold by less are kept, against rounding
    expansions_per_node: int = 256  # the cost of an A* node; keeps the queue under 300 MB by default
