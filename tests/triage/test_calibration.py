import numpy as np
import pytest

from agents.triage._calibration import calibrated


def misrouted(seed, slope, slips):
    rng = np.random.default_rng(seed)
    lead = rng.beta(1.5, 2, 4_000)
    chance = 1 / (1 + np.exp(slope * lead))
    is_mistake, is_slip = rng.random(4_000) < chance, rng.random(4_000) < slips
    near = rng.random(4_000) < np.where(is_slip, 0.3, 0.85)
    rate = np.where(lead < 0.25, 1, 0.03)
    seen = rng.random(4_000) < rate
    threshold = calibrated(
        lead[seen],
        (is_mistake | is_slip)[seen],
        near[seen],
        evidence=np.ones(seen.sum()),
        traffic=1 / rate[seen],
        targets=10,
        budget=0.025,
        presumed=1,
    ).threshold
    return chance[lead >= threshold].mean()


@pytest.mark.parametrize("slips", [0, 0.03])
@pytest.mark.parametrize("slope", [6, 12])
def test_it_holds_the_precision_from_the_hard_requests_and_a_few_audits(slope, slips):
    assert 0.008 < np.mean([misrouted(seed, slope, slips) for seed in range(5)]) < 0.025
