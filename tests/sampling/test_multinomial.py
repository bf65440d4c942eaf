"""Draws from a known model have the multinomial law, at any size."""

import math
from fractions import Fraction

import numpy as np
import pytest
from sampling_aids import Rounds, sampler_of
from scipy import stats
from scipy.sparse import csr_array

import anchormdp as am
from anchormdp.kernels.multinomial import log_mass_ratio
from anchormdp.learning.sampling.streams import Blocks, Stream, stream_key

COPIES = 100_000


def copies_of(row):
    """A model whose first state has the same row under many actions."""
    width = len(row)
    matrix = csr_array(np.broadcast_to(row, (COPIES + width - 1, width)))
    return am.MDP.from_pairs(np.r_[np.zeros(COPIES, int), 1:width], matrix, np.zeros(matrix.shape[0]))


def counts_of(row, n):
    draws = sampler_of(copies_of(row)).draw(np.arange(COPIES), n)
    assert (draws.counts > 0).all()
    counts = csr_array((draws.counts, draws.successors, draws.ptr), shape=(COPIES, len(row))).toarray()
    assert (counts.sum(axis=1) == n).all()
    return counts


def fits(values, law):
    """A chi-squared test on cells of about equal mass."""
    edges = np.unique(law.ppf([1e-4, 1e-3, *np.linspace(0.01, 0.99, 60), 1 - 1e-3, 1 - 1e-4]))
    expected = len(values) * np.diff(law.cdf(edges), prepend=0, append=1)
    seen = np.bincount(np.searchsorted(edges, values), minlength=len(expected))
    return stats.chisquare(seen[expected > 0], expected[expected > 0]).pvalue > 1e-4


@pytest.mark.parametrize(("n", "p"), [(1, 0.3), (7, 0.5), (19, 0.5), (20, 0.5), (101, 0.1), (300, 0.93), (10**4, 0.3)])
def test_counts_are_binomial(n, p):
    assert fits(counts_of([1 - p, p], n)[:, 1], stats.binom(n, p))


@pytest.mark.parametrize("n", [10**14, 2**53, 2**62])
@pytest.mark.parametrize("mean", [0.02, 5.3, 10.5, 100, 1e4])
@pytest.mark.parametrize("place", [0, 1])
def test_a_tiny_probability_at_a_huge_size_is_poisson(n, mean, place):
    assert fits(counts_of(np.roll([mean / n, 1 - mean / n], place), n)[:, place], stats.poisson(mean))


@pytest.mark.parametrize("n", [10**10, 2**53, 2**62])
def test_huge_counts_have_the_multinomial_covariance_and_reach_every_number(n):
    p = np.array([0.125, 0.5, 0.0625, 0.3125])
    counts = counts_of(p, n)
    scores = (counts - (n * p).astype(np.int64)) / math.sqrt(n)
    assert abs(scores.mean(axis=0)).max() < 2 / math.sqrt(COPIES)
    assert np.cov(scores.T) == pytest.approx(np.diag(p) - np.outer(p, p), abs=0.004)
    assert fits(scores[:, 3], stats.norm(0, math.sqrt(p[3] * (1 - p[3]))))
    assert stats.chisquare(np.bincount(counts[:, 3] % 16)).pvalue > 1e-4


@pytest.mark.parametrize(("n", "p"), [(40, 0.25), (5000, 0.5), (2**62, 2.0**-56), (2**62, 0.25)])
@pytest.mark.parametrize("shift", [-10, -1, 0, 3, 30])
def test_the_ratio_of_masses_matches_exact_fractions(n, p, shift):
    mode, odds = int(n * p), Fraction(p) / (1 - Fraction(p))
    ratio = math.prod(odds * (n - k) / (k + 1) for k in range(*sorted((mode, mode + shift))))
    assert log_mass_ratio(n, p, mode, shift) == pytest.approx(math.copysign(1, shift) * math.log(ratio), abs=1e-12)


def test_the_mean_is_that_of_the_counts_and_threads_do_not_change_it(monkeypatch):
    mdp, vector = am.gallery.garnet(3000, 3, 6), np.sin(np.arange(3000))
    draws = sampler_of(mdp).draw(np.arange(mdp.n_pairs), 1000)
    means = sampler_of(mdp).mean(vector, 1000)
    assert means == pytest.approx(np.add.reduceat(draws.counts * vector[draws.successors], draws.ptr[:-1]) / 1000)
    monkeypatch.setattr("anchormdp.kernels.threads.thread_count", lambda: 1)
    assert (sampler_of(mdp).mean(vector, 1000) == means).all()


def test_samples_are_counted_past_64_bits_and_larger_batches_are_refused():
    mdp = am.gallery.river_swim()
    sampler = sampler_of(mdp)
    sampler.draw(np.arange(12), 2**62)
    sampler.mean(np.zeros(6), 2**62)
    assert sampler.samples == 24 * 2**62
    with pytest.raises(am.NotConverged, match="too many to count exactly"):
        am.learn(mdp, method=Rounds(size=2**62 + 1))


def test_neighbouring_streams_are_independent():
    pairs, blocks = np.indices((200, 200)).reshape(2, -1)
    stream, firsts = Stream(), []
    for stream.state[:] in Blocks(stream_key(0, "learning"), pairs, blocks, pairs).states():
        firsts.append(stream.rng.random(2))
    u = np.reshape(firsts, (200, 200, 2))
    for a, b in ((u[1:, :, 0], u[:-1, :, 0]), (u[:, 1:, 0], u[:, :-1, 0]), (u[..., 0], u[..., 1])):
        assert stats.chisquare(np.histogram2d(a.ravel(), b.ravel(), 10)[0].ravel()).pvalue > 1e-4


def test_the_view_of_a_stream_is_the_state_of_its_generator():
    stream = Stream()
    stream.rng.integers(10, dtype=np.uint32)  # leaves half a word behind
    stream.state[:] = [11, 12, 13, 1, 0]
    state = stream.rng.bit_generator.state
    assert (state["state"]["state"].tolist(), state["has_uint32"]) == ([11, 12, 13, 1], 0)
