import math
from itertools import pairwise

import numpy as np
from scipy.special import gammaln

GOLDEN = 0x9E3779B97F4A7C15


def tables(docs, words, topics, n_topics):
    doc_counts, word_counts = np.zeros((docs.max() + 1, n_topics)), np.zeros((words.max() + 1, n_topics))
    np.add.at(doc_counts, (docs, topics), 1)
    np.add.at(word_counts, (words, topics), 1)
    return doc_counts, word_counts


def log_evidence(counts, prior):
    """Of sequences with these counts along the last axis, under a Dirichlet prior."""
    prior = np.broadcast_to(prior, counts.shape[-1])
    terms = (gammaln(counts + prior) - gammaln(prior)).sum(axis=-1)
    return terms + gammaln(prior.sum()) - gammaln(prior.sum() + counts.sum(axis=-1))


def log_likelihoods(docs, words, topics, alpha, eta):
    """log p(w, z) and log p(w | z)."""
    doc_counts, word_counts = tables(docs, words, topics, len(alpha))
    given_topics = log_evidence(word_counts.T, eta).sum()
    return given_topics + log_evidence(doc_counts, alpha).sum(), given_topics


def posterior(docs, words, alpha, eta):
    """Every assignment of topics to the tokens, and its probability by the chain rule."""
    n_topics, eta = len(alpha), np.broadcast_to(eta, (words.max() + 1, len(alpha)))
    states = np.indices([n_topics] * len(docs), dtype=np.int8).reshape(len(docs), -1)
    weights = np.ones(states.shape[1])
    for i, topic in enumerate(states):
        same = states[:i] == topic
        weights *= same[docs[:i] == docs[i]].sum(axis=0) + alpha[topic]
        weights *= (same[words[:i] == words[i]].sum(axis=0) + eta[words[i], topic]) / (
            same.sum(axis=0) + eta.sum(axis=0)[topic]
        )
    return states.T, weights / weights.sum()


def conditionals(docs, words, topics, alpha, eta, removes_own=True):
    """Yield each token's conditional in turn. The caller sets ``topics[i]`` before the next."""
    doc_counts, word_counts = tables(docs, words, topics, len(alpha))
    totals = word_counts.sum(axis=0)
    for i, (d, w) in enumerate(zip(docs, words, strict=True)):
        rows = doc_counts[d], word_counts[w], totals
        stale = (rows[1] + eta) / (totals + len(word_counts) * eta) * (rows[0] + alpha)
        for row in rows:
            row[topics[i]] -= 1
        weights = (rows[1] + eta) / (totals + len(word_counts) * eta) * (rows[0] + alpha) if removes_own else stale
        yield i, weights / weights.sum()
        for row in rows:
            row[topics[i]] += 1


def optimize_document(counts, phi, gamma, alpha, n_passes):
    """Passes over one document, in place. A long document's words go four at a time, at first over-relaxed."""
    n_grouped = len(counts) // 4 * 4 if len(counts) >= 12 else 0
    groups = [slice(i, i + 4) for i in range(0, n_grouped, 4)]
    groups += [slice(i, i + 1) for i in range(n_grouped, len(counts))]
    own, normalizers = np.minimum(counts, 1), np.empty(len(counts))
    steps = [np.zeros(len(alpha))] * 2
    for n_left in range(n_passes, 0, -1):
        before, over_relax = counts @ gamma, n_left > 1 and steps[-1] @ steps[-2] >= 0
        for group in groups:
            weights = phi[group] * (np.maximum(counts @ gamma - own[group, None] * gamma[group], 0) + alpha)
            normalizers[group] = weights.sum(axis=1)
            relaxation = 1.4 if over_relax and group.start < n_grouped else 1
            gamma[group] += relaxation * (weights / normalizers[group, None] - gamma[group])
        steps.append(counts @ gamma - before)
    return counts @ np.log(normalizers / (counts.sum() - own + alpha.sum()))


def normalize_rows(rows):
    return rows / rows.sum(axis=-1, keepdims=True)


def run_documentwise(X, start, alpha, eta, rounds, n_iterations, n_passes):
    """CVB0 without gamma. Returns N_wk and each iteration's log likelihood."""
    table, gammas, trace = start.astype(float), {}, []
    rows = [(X.indices[a:b], X.data[a:b].astype(float)) for a, b in pairwise(X.indptr)]
    for iteration in range(n_iterations):
        trace.append(0)
        for documents in rounds:
            frozen = table.copy()
            for d in documents:
                words, counts = rows[d]
                phi = (frozen[words] + eta) / (frozen.sum(axis=0) + len(table) * eta)
                gammas[d] = normalize_rows(phi * alpha)
                trace[-1] += optimize_document(counts, phi, gammas[d], alpha, n_passes)
                if not iteration:
                    table[words] += counts[:, None] * gammas[d]
        table = np.zeros_like(table)
        for d, (words, counts) in enumerate(rows):
            table[words] += counts[:, None] * gammas[d]
    return table, np.array(trace)


def split_into_batches(entries):
    """One entry from each of up to eight runs."""
    run = max(math.ceil(len(entries) / 8), min(len(entries), 32))
    return [entries[i::run] for i in range(run)]


def run_incremental(
    X,
    start,
    alpha,
    eta,
    doc_block_bounds,
    word_block_bounds,
    n_iterations,
    split_into_batches=split_into_batches,
    overshoot=0.9,
):
    """CVB0 with gamma. Returns N_wk and each iteration's log likelihood."""
    X, n_blocks, lengths = X.tocoo(), len(doc_block_bounds) - 1, X.sum(axis=1)
    doc_blocks, word_blocks = np.digitize(X.row, doc_block_bounds[1:-1]), np.digitize(X.col, word_block_bounds[1:-1])
    gamma = np.zeros((X.nnz, len(alpha)))

    def summed(rows, n_rows):
        table = np.zeros((n_rows, len(alpha)))
        np.add.at(table, rows, X.data[:, None] * gamma)
        return table

    def update(batch, word_table, doc_table, totals, overshoot):
        docs, words, counts, old = X.row[batch], X.col[batch], X.data[batch, None], gamma[batch]
        share = np.minimum(counts, 1)
        weights = (word_table[words] - share * old + eta) / (totals - share * old + len(start) * eta)
        weights *= doc_table[docs] - share * old + alpha
        gamma[batch] = normalize_rows(np.maximum((1 + overshoot) * normalize_rows(weights) - overshoot * old, 0))
        changes = counts * (gamma[batch] - old)
        np.add.at(word_table, words, changes)
        np.add.at(doc_table, docs, changes)
        totals += changes.sum(axis=0)
        return counts[:, 0] @ np.log(weights.sum(axis=1) / (lengths[docs] - share[:, 0] + alpha.sum()))

    def sweep(word_table, overshoot):
        doc_table, shares, log_likelihood = summed(X.row, X.shape[0]), [], 0
        for step in range(n_blocks):
            shares.append([word_table[a:b].sum(axis=0) for a, b in pairwise(word_block_bounds)])
            for part in range(n_blocks):
                current = part, (part + 1) % n_blocks
                totals = sum(shares[step if i in current else max(step - 1, 0)][i] for i in range(n_blocks))
                cell = np.flatnonzero((word_blocks == part) & (doc_blocks == (part + step) % n_blocks))
                for batch in split_into_batches(cell):
                    log_likelihood += update(batch, word_table, doc_table, totals, overshoot)
        return log_likelihood

    sweep(start.astype(float), 0)
    trace = [sweep(summed(X.col, len(start)), overshoot) for _ in range(2 * n_iterations)]
    return summed(X.col, len(start)), np.array(trace[1::2])


def transform(X, components, alpha, n_passes):
    phi, result = normalize_rows(components).T, []
    for row in X.toarray():
        counts, gamma = row[row > 0].astype(float), normalize_rows(phi[row > 0] * alpha)
        optimize_document(counts, phi[row > 0], gamma, alpha, n_passes)
        result.append(counts @ gamma + alpha)
    return np.array(result)


def mix_splitmix64(x):
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        x = (x ^ x >> shift) * factor % 2**64
    return x ^ x >> 31


def derive_seed(key, index):
    return mix_splitmix64((mix_splitmix64(key) + (index + 1) * GOLDEN) % 2**64)


def first_halves(words, counts):
    """The split that `score` makes of whole counts of at most 64."""
    key = 0
    for word, bits in sorted(zip(words.tolist(), counts.astype(np.float32).view(np.int32).tolist(), strict=True)):
        key = derive_seed((key + word) % 2**64, bits)
    coins = [mix_splitmix64((derive_seed(key, word) + 2 * GOLDEN) % 2**64) for word in words.tolist()]
    return np.array([(bits >> 64 - int(count)).bit_count() for bits, count in zip(coins, counts, strict=True)])


def score(X, components, seen, alpha, n_passes):
    phi, total = components.T / components[:, seen].sum(axis=1), 0
    for row in X.toarray():
        words = np.flatnonzero(row)[::-1]
        first = first_halves(words, row[words])
        order = np.argsort((first < row[words]).astype(int) + (first == 0), kind="stable")
        words, first = words[order], first[order]
        for shown in first, row[words] - first:
            used = (shown > 0) & seen[words]
            gamma = normalize_rows(phi[words[used]] * alpha)
            optimize_document(shown[used], phi[words[used]], gamma, alpha, n_passes)
            total += (row[words] - shown) @ np.log(phi[words] @ normalize_rows(shown[used] @ gamma + alpha))
    return total


def compute_max_tv_distance(components, true_topics):
    """The largest total-variation distance from a true topic to its nearest fitted one."""
    return np.abs(true_topics[:, None] - normalize_rows(components)).sum(axis=2).min(axis=1).max() / 2
