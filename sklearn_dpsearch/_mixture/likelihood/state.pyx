"""The state that every search shares: an inverted index from each word to the clusters that contain it."""

from cython cimport final
from libc.math cimport INFINITY, exp, log, log1p
from libc.stdlib cimport free
from libc.string cimport memset

from sklearn_dpsearch._mixture.likelihood.terms cimport *
from sklearn_dpsearch._native.random cimport next_uniform
from sklearn_dpsearch._native.special cimport log_gamma, log_rising_factorial
from sklearn_dpsearch._native.platform cimport prefetch

import numpy as np
from scipy import sparse

from sklearn_dpsearch._mixture import config

cdef double ZERO_COUNT_RTOL = config.ZERO_COUNT_RTOL
cdef double UNDERFLOW = -746  # exp is zero below this, and slow
cdef Py_ssize_t SCRATCH_SPACING = 4  # keeps threads off each other's cache lines


cdef inline Posting* find_posting(const PostingList* postings, Py_ssize_t cluster) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(postings.n):
        if postings.entries[i].cluster == cluster:
            return postings.entries + i
    return NULL


@final
cdef class ClusterState:
    """Each cluster has a slot, and the slot of an emptied cluster is reused."""

    def __init__(self, DirichletMultinomial model):
        self.model, self.params = model, model.params
        self.postings = <PostingList*>checked_realloc(NULL, model.n_words * sizeof(PostingList))
        memset(self.postings, 0, model.n_words * sizeof(PostingList))
        self.n_words = model.n_words

    def __dealloc__(self):
        cdef Py_ssize_t word
        for word in range(self.n_words):
            free(self.postings[word].entries)
        free(self.postings)
        free(self.slots)
        free(self.log_sizes)
        free(self.log_masses)
        free(self.free_slots)

    def get_sizes(self):
        return np.array([self.slots[cluster].size for cluster in range(self.n_slots)])

    def to_csr(self):
        """The word counts of every slot, as canonical CSR."""
        cdef Py_ssize_t word, i
        cdef Py_ssize_t[::1] starts = np.zeros(self.n_words + 1, dtype=np.intp)
        for word in range(self.n_words):
            starts[word + 1] = starts[word] + self.postings[word].n
        cdef int32_t[::1] clusters = np.empty(starts[self.n_words], dtype=np.int32)
        cdef double[::1] counts = np.empty(starts[self.n_words])
        for word in range(self.n_words):
            for i in range(self.postings[word].n):
                clusters[starts[word] + i] = self.postings[word].entries[i].cluster
                counts[starts[word] + i] = self.postings[word].entries[i].count
        parts = counts.base, clusters.base, starts.base.astype(np.int32)
        return sparse.csc_array(parts, shape=(self.n_slots, self.n_words)).tocsr()

    def compute_log_joint(self):
        cdef double total = 0, n_documents = 0, empty
        cdef Py_ssize_t word, i
        for word in range(self.n_words):
            if self.postings[word].n:
                empty = log_gamma_word(&self.params, word, 0)
                for i in range(self.postings[word].n):
                    total += self.postings[word].entries[i].term - empty
        for i in range(self.n_slots):
            if self.slots[i].size:
                n_documents += self.slots[i].size
                total += self.params.log_concentration + log_gamma(self.slots[i].size)
                total += log_gamma_total(&self.params, 0) - self.slots[i].length_term
        return total - log_rising_factorial(self.model.concentration, n_documents)

    cdef Py_ssize_t allocate_slot(self) except -1 nogil:
        self.n_clusters += 1
        if self.n_free:
            self.n_free -= 1
            return self.free_slots[self.n_free]
        if self.n_slots == self.capacity:
            self.capacity = 2 * self.capacity + 16
            self.slots = <ClusterTotals*>checked_realloc(self.slots, self.capacity * sizeof(ClusterTotals))
            self.log_sizes = <double*>checked_realloc(self.log_sizes, self.capacity * sizeof(double))
            self.log_masses = <double*>checked_realloc(self.log_masses, self.capacity * sizeof(double))
            self.free_slots = <int32_t*>checked_realloc(self.free_slots, self.capacity * sizeof(int32_t))
        self.slots[self.n_slots] = ClusterTotals(0, 0, 0)
        self.n_slots += 1
        return self.n_slots - 1

    cdef int set_totals(self, Py_ssize_t cluster, double size, double length) except -1 nogil:
        length = max(length, 0) if size else 0
        self.slots[cluster] = ClusterTotals(size, length, log_gamma_total(&self.params, length))
        self.log_sizes[cluster] = log(size) if size else -INFINITY
        self.log_masses[cluster] = log(length + self.params.prior_mass)
        if size == 0:
            self.free_slots[self.n_free] = cluster
            self.n_free += 1
            self.n_clusters -= 1
        return 0

    cdef Posting* append(self, Py_ssize_t word, Py_ssize_t cluster) except NULL nogil:
        cdef PostingList* postings = self.postings + word
        if postings.n == postings.capacity:
            postings.entries = <Posting*>checked_realloc(
                postings.entries, (2 * postings.capacity + 2) * sizeof(Posting)
            )
            postings.capacity = 2 * postings.capacity + 2
        postings.entries[postings.n] = Posting(0, 0, 0, cluster)
        postings.n += 1
        return postings.entries + postings.n - 1

    cdef void update_cached_terms(self, Py_ssize_t word, Posting* entry) noexcept nogil:
        cdef const LikelihoodParams* params = &self.params
        cdef const WordParams* own = get_word_params(params, word)
        entry.term = log_gamma_word(params, word, entry.count)
        if is_in_lookup_table(entry.count + 1, params.table_size):
            entry.log_ratio = own.table[<Py_ssize_t>entry.count + 1] - entry.term - (own.table[1] - own.table[0])
        elif own.weight == 1:
            entry.log_ratio = log(1 + entry.count / own.prior)
        else:
            entry.log_ratio = compute_word_gain(params, word, entry.count, entry.term, 1)
            entry.log_ratio -= compute_singleton_term(params, word, 1)

    cdef Py_ssize_t add_totals(self, const SparseCounts* row, Py_ssize_t cluster) except -1 nogil:
        """Count the row, but not yet its words, in `cluster`, which may be NEW_CLUSTER. Return its slot."""
        if cluster == NEW_CLUSTER:
            cluster = self.allocate_slot()
        self.set_totals(cluster, self.slots[cluster].size + row.size, self.slots[cluster].length + row.length)
        return cluster

    cdef int subtract_totals(self, const SparseCounts* row, Py_ssize_t cluster) except -1 nogil:
        """Return whether that empties the cluster."""
        self.set_totals(cluster, self.slots[cluster].size - row.size, self.slots[cluster].length - row.length)
        return self.slots[cluster].size == 0

    cdef int add_words(self, const SparseCounts* row, Py_ssize_t cluster, bint is_new) except -1 nogil:
        cdef Py_ssize_t i
        cdef Posting* entry
        for i in range(row.n_words):
            entry = NULL if is_new else find_posting(self.postings + row.words[i], cluster)
            if entry == NULL:
                entry = self.append(row.words[i], cluster)
            entry.count += row.counts[i]
            self.update_cached_terms(row.words[i], entry)
        return 0

    cdef void remove_words(self, const SparseCounts* row, Py_ssize_t cluster, bint becomes_empty) noexcept nogil:
        cdef Py_ssize_t i
        cdef PostingList* postings
        cdef Posting* entry
        for i in range(row.n_words):
            postings = self.postings + row.words[i]
            entry = find_posting(postings, cluster)
            if entry == NULL:
                continue
            entry.count -= row.counts[i]
            if becomes_empty or entry.count < min(ZERO_COUNT_RTOL * row.counts[i], 0.5):
                postings.n -= 1
                entry[0] = postings.entries[postings.n]
            else:
                self.update_cached_terms(row.words[i], entry)

    cdef Py_ssize_t add(self, const SparseCounts* row, Py_ssize_t cluster) except -1 nogil:
        """Add the row to `cluster`, which may be NEW_CLUSTER, and return its slot."""
        cdef Py_ssize_t slot = self.add_totals(row, cluster)
        self.add_words(row, slot, cluster == NEW_CLUSTER)
        return slot

    cdef int remove(self, const SparseCounts* row, Py_ssize_t cluster) except -1 nogil:
        self.remove_words(row, cluster, self.subtract_totals(row, cluster))
        return 0

    cdef int compute_log_ratios(self, const SparseCounts* row, Py_ssize_t current, Candidates* out) except -1 nogil:
        """Fill `out.log_ratios`: the log ratio of the row's word terms in each slot to those in an empty one.

        If the row is in slot `current`, it is left out of that slot.
        """
        cdef WordParams word_params
        cdef LikelihoodParams params = self.params
        params.words = &word_params
        cdef Py_ssize_t i
        cdef const Posting* entry
        cdef const Posting* end
        cdef const Posting* own_posting
        cdef double count, gain, singleton_term, own_log_ratio = 0
        if out.capacity <= self.n_slots:
            out.log_ratios = <double*>checked_realloc(out.log_ratios, (self.capacity + 16) * sizeof(double))
            out.scores = <double*>checked_realloc(out.scores, (self.capacity + 16) * sizeof(double))
            out.clusters = <int32_t*>checked_realloc(out.clusters, (self.capacity + 16) * sizeof(int32_t))
            out.capacity = self.capacity + 1
        cdef double* log_ratios = out.log_ratios
        memset(log_ratios, 0, self.n_slots * sizeof(double))
        for i in range(row.n_words):
            prefetch(self.postings[row.words[i]].entries)
        for i in range(row.n_words):
            # A local copy of this word's parameters stays in registers.
            word_params, count, own_posting = get_word_params(&self.params, row.words[i])[0], row.counts[i], NULL
            if word_params.weight == 0:
                continue
            entry = self.postings[row.words[i]].entries
            end = entry + self.postings[row.words[i]].n
            singleton_term = compute_singleton_term(&params, 0, count)
            if count == 1:
                while entry != end:
                    log_ratios[entry.cluster] += entry.log_ratio
                    own_posting = entry if entry.cluster == current else own_posting
                    entry += 1
            else:
                while entry != end:
                    gain = compute_word_gain(&params, 0, entry.count, entry.term, count)
                    log_ratios[entry.cluster] += gain - singleton_term
                    own_posting = entry if entry.cluster == current else own_posting
                    entry += 1
            if own_posting:
                gain = compute_word_loss(&params, 0, own_posting.count, own_posting.term, count)
                own_log_ratio += gain - singleton_term
        if current != NO_CLUSTER:
            log_ratios[current] = own_log_ratio
        return 0

    cdef double score_new_cluster(self, double length) noexcept nogil:
        return self.params.log_concentration + log_gamma_total(&self.params, 0) - log_gamma_total(&self.params, length)

    cdef double score_existing_cluster(self, Py_ssize_t cluster, double log_ratio, double length) noexcept nogil:
        cdef const ClusterTotals* slot = self.slots + cluster
        return log_ratio + self.log_sizes[cluster] - compute_length_gain(
            &self.params, slot.length, slot.length_term, length
        )

    cdef int score_candidates(
        self, const SparseCounts* row, Py_ssize_t current, double margin, bint allow_new, Candidates* out
    ) except -1 nogil:
        """List at least the clusters for a document that score within `margin` of the best.

        If it is in slot `current`, staying comes first. `allow_new` allows a new cluster.
        """
        self.compute_log_ratios(row, current, out)
        cdef Py_ssize_t cluster, n = 0, best_index = NO_CLUSTER, n_slots = self.n_slots
        cdef double best = -INFINITY, highest = -INFINITY, second_best_bound = -INFINITY, length = row.length, bound
        cdef double* log_ratios = out.log_ratios
        cdef const double* log_sizes = self.log_sizes
        cdef const double* log_masses = self.log_masses
        cdef ClusterTotals* slot
        if current != NO_CLUSTER:
            slot = self.slots + current
            if slot.size == 1:
                best, allow_new = self.score_new_cluster(row.length), False
            else:
                best = log_ratios[current] + log(slot.size - 1) - compute_length_loss(&self.params, slot.length, length)
            out.clusters[0], out.scores[0], n, log_ratios[current] = current, best, 1, -INFINITY
        if allow_new:
            out.clusters[n], out.scores[n] = NEW_CLUSTER, self.score_new_cluster(row.length)
            best = max(best, out.scores[n])
            n += 1
        # lgamma(x + length) - lgamma(x) is at least length * log(x), which rules most slots out cheaply.
        # Below a length of 1, Wendel's inequality says by how much that can fail.
        if length < 1:
            margin += log1p(1 / self.params.prior_mass)
        for cluster in range(n_slots):
            bound = log_ratios[cluster] + log_sizes[cluster] - length * log_masses[cluster]
            second_best_bound = max(second_best_bound, min(bound, highest))
            best_index = cluster if bound > highest else best_index
            highest = max(highest, bound)
        if best_index != NO_CLUSTER and highest >= best - margin:
            out.clusters[n], out.scores[n] = best_index, self.score_existing_cluster(
                best_index, log_ratios[best_index], length
            )
            best, log_ratios[best_index] = max(best, out.scores[n]), -INFINITY
            n += 1
            for cluster in range(n_slots if second_best_bound > best - margin else 0):
                if log_ratios[cluster] + log_sizes[cluster] - length * log_masses[cluster] > best - margin:
                    out.clusters[n], out.scores[n] = cluster, self.score_existing_cluster(
                        cluster, log_ratios[cluster], length
                    )
                    n += 1
        out.n = n
        return 0


@final
cdef class CandidateBuffers:
    """A `Candidates` for each thread."""

    def __init__(self, Py_ssize_t n_workers=1):
        self.buffers = <Candidates*>checked_realloc(NULL, SCRATCH_SPACING * n_workers * sizeof(Candidates))
        memset(self.buffers, 0, SCRATCH_SPACING * n_workers * sizeof(Candidates))
        self.n_workers = n_workers

    def __dealloc__(self):
        cdef Py_ssize_t worker
        for worker in range(self.n_workers):
            free(self.get_buffer(worker).clusters)
            free(self.get_buffer(worker).scores)
            free(self.get_buffer(worker).log_ratios)
        free(self.buffers)

    cdef Candidates* get_buffer(self, Py_ssize_t worker) noexcept nogil:
        return self.buffers + SCRATCH_SPACING * worker


cdef Py_ssize_t find_best_candidate(const Candidates* candidates) noexcept nogil:
    cdef Py_ssize_t i, best = 0
    cdef double highest = candidates.scores[0]
    for i in range(1, candidates.n):
        best = i if candidates.scores[i] > highest else best
        highest = max(highest, candidates.scores[i])
    return best


cdef double apply_softmax(Candidates* candidates, double temperature) noexcept nogil:
    """Replace the scores by their softmax at `temperature`, and return the log of its normalizer."""
    cdef double exponent, total = 0, highest = candidates.scores[find_best_candidate(candidates)]
    cdef Py_ssize_t i
    for i in range(candidates.n):
        exponent = (candidates.scores[i] - highest) / temperature
        candidates.scores[i] = exp(exponent) if exponent > UNDERFLOW else 0
        total += candidates.scores[i]
    for i in range(candidates.n):
        candidates.scores[i] /= total
    return highest / temperature + log(total)


cdef Py_ssize_t sample_candidate(Candidates* candidates, double temperature, uint64_t* rng_state) noexcept nogil:
    cdef double target = next_uniform(rng_state)
    cdef Py_ssize_t i
    if candidates.n > 1:
        apply_softmax(candidates, temperature)
    for i in range(candidates.n - 1):
        target -= candidates.scores[i]
        if target < 0:
            return i
    return candidates.n - 1
