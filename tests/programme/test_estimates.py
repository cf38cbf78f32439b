from collections import Counter

import numpy as np
import pytest

from screening.programme.accuracy import estimate
from screening.programme.estimates import Estimate
from screening.store.quality_tables import Stratum


def test_intervals_are_wilsons_the_normal_one_and_agresti_and_mins():
    share, mean = Estimate.share(1, 10), Estimate.mean(2 + 4 + 6, 4 + 16 + 36, 3)
    assert (share.low, share.high) == pytest.approx((0.0179, 0.4042), abs=1e-4)
    assert (mean.value, mean.high) == pytest.approx((4, 4 + 1.96 * 2 / 3**0.5))
    paired = Estimate.paired_difference(12, 2, 98)
    half = 1.96 * (12.5 + 2.5 - 10**2 / 100) ** 0.5 / 100
    assert (paired.value, paired.low, paired.high) == pytest.approx((10 / 98, 0.1 - half, 0.1 + half))


def test_each_sampled_patient_stands_for_the_unchecked_of_their_own_site():
    north = {(Stratum.FLAGGED, True): 40, (Stratum.FLAGGED, False): 40, (Stratum.FLAGGED, None): 20}
    north |= {(Stratum.SAMPLED, True): 2, (Stratum.SAMPLED, False): 98, (Stratum.UNCHECKED, None): 900}
    south = {(Stratum.SAMPLED, True): 4, (Stratum.SAMPLED, False): 96, (Stratum.FOUND, True): 1}
    found = estimate({(site, *key): count for site, own in (("n", north), ("s", south)) for key, count in own.items()})
    assert (found.patients, found.sampled, found.misses_in_sample, found.misses_found_otherwise) == (1201, 200, 6, 1)
    assert found.missed.value == pytest.approx(20 + 4 + 1)
    assert (found.sensitivity.value, found.specificity.value) == pytest.approx((50 / 75, 1076 / 1126))


@pytest.mark.parametrize(("caught", "sampled"), [(500, 0), (500, 99), (29, 500), (0, 0)])
def test_too_few_cases_give_no_estimate_rather_than_a_perfect_one(caught, sampled):
    found = estimate({("", Stratum.FLAGGED, True): caught, ("", Stratum.SAMPLED, False): sampled})
    assert (found.enough, found.sensitivity, found.specificity) == (False, None, None)


def test_the_intervals_cover_the_truth_in_simulated_programmes():
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        patients = Counter()
        for site, share in (("north", 0.1), ("south", 0.3)):
            sick = rng.binomial(1500, 0.05)
            for diseased, count, flagging in ((True, sick, 0.8), (False, 1500 - sick, 0.15)):
                flagged, sampled, rest = rng.multinomial(count, [flagging, (1 - flagging) * share, 0]).tolist()
                patients.update(
                    {(site, Stratum.FLAGGED, diseased): flagged, (site, Stratum.SAMPLED, diseased): sampled}
                )
                patients[site, Stratum.UNCHECKED, None] += rest
        found = estimate(patients)
        covered.append(
            [one.low < true < one.high for one, true in ((found.sensitivity, 0.8), (found.specificity, 0.85))]
        )
    assert np.mean(covered, 0) == pytest.approx([0.95, 0.95], abs=0.035)
