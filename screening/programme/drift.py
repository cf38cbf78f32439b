"""Control charts of a camera's signals, and the alerts for when it differs from its own past or from the others.

An alert rests on Fisher's exact test, which holds for a camera's first few dozen studies and for rare faults.
`benchmarks/drift.py` measures how soon alerts come, and how often they are false.
"""

import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from screening.programme.signals import CAUSES, HIGHEST, LOWEST, SIGNALS, SignalSeries, Values, typical
from screening.store.watch_values import Against, Alert, ControlChart, WeekPoint

# How many of the newest studies are tested. A short run shows a sudden change, and a long one a slight change.
RUNS = (12, 25, 50, 150)
FEWEST_TO_COMPARE_WITH, MOST_TO_COMPARE_WITH = 20, 600
# Many signals are tested after every study, so only a very small p-value is a surprise.
RAISES, KEEPS = 8e-5, 0.02
# However sure, a difference between two shares of studies is not worth an alert if it is less than this.
LEAST_CHANGE, LEAST_GAP_TO_OTHERS = 0.08, 0.15
# A measure is tested by how many studies are in the top half, quarter and tenth of all that are compared.
CUTS = (0.5, 0.75, 0.9)
# Cameras differ by design in the rest, such as the picture's size.
COMPARED_WITH_OTHERS = ("flagged", "refused", *CAUSES)
SIGMAS = 3


def alerts(
    own: SignalSeries, others: Sequence[SignalSeries], current: Collection[Alert] = (), accepted: Collection[str] = ()
) -> list[Alert]:
    """Return a camera's alerts as they now are.

    One that is `current` keeps the past that it was raised against, so that a lasting fault never becomes normal.
    `accepted` names the signals on which the camera is known to differ from the others.
    """
    raised = {(alert.signal, alert.against): alert for alert in current}
    found, accepted = [], accepted if set(accepted).isdisjoint(CAUSES) else {*accepted, "refused"}
    for signal in SIGNALS:
        before = raised.get((signal, "past"))
        alert = (_still_differs(before, own) if before else None) or _against_its_past(signal, own)
        if not alert and signal in COMPARED_WITH_OTHERS and signal not in accepted:
            alert = _against_others(signal, own, others, raised.get((signal, "others")))
        found += [alert] if alert else []
    explained = any(alert.signal in CAUSES for alert in found)
    return [alert for alert in found if not (explained and alert.signal == "refused")]


def control_chart(signal: str, series: SignalSeries, baseline: SignalSeries) -> ControlChart | None:
    """Chart a signal by week, with limits three standard errors from what is typical of `baseline`."""
    usual = baseline.known(signal)
    if not len(usual):
        return None
    centre, weeks = typical(signal, usual), []
    mondays = np.busday_offset(series.days, 0, roll="backward", weekmask="Mon")
    for monday in np.unique(mondays):
        if count := len(values := series[mondays == monday].known(signal)):
            weeks.append(WeekPoint(monday.item(), count, typical(signal, values), *_limits(signal, usual, count)))
    return ControlChart(centre, tuple(weeks))


def _limits(signal: str, usual: Values, studies: int) -> tuple[float, float]:
    """Return a week's control limits.

    A median's limits are quantiles, because half of a week's values should lie under the usual median.
    """
    is_share = SIGNALS[signal].is_share
    # The half study keeps the limits apart for a fault that has never been seen.
    share = (usual.sum() + 0.5) / (len(usual) + 1) if is_share else 0.5
    margin = SIGMAS * math.sqrt(share * (1 - share) / studies)
    shares = np.clip([share - margin, share + margin], 0, 1)
    low, high = (shares if is_share else np.quantile(usual, shares)).tolist()
    return low, high


def _against_its_past(signal: str, own: SignalSeries) -> Alert | None:
    tested = []
    for run in RUNS:
        recent, past = own[-run:], own[-run - MOST_TO_COMPARE_WITH : -run]
        tested.append((_p_value(signal, recent, past, LEAST_CHANGE), recent, past))
    p_value, recent, past = min(tested, key=lambda each: each[0])
    if p_value >= RAISES:
        return None
    return _alert(signal, "past", recent, _typical(signal, past), int(recent.ids[0]))


def _still_differs(alert: Alert, own: SignalSeries) -> Alert | None:
    since, past = own[own.ids >= alert.since], own[own.ids < alert.since][-MOST_TO_COMPARE_WITH:]
    # A strong change is judged by few studies, so that its alert ends soon after the repair.
    run = RUNS[1] if _p_value(alert.signal, since[: RUNS[1]], past, LEAST_CHANGE) < RAISES else RUNS[-1]
    if _p_value(alert.signal, since[-run:], past, LEAST_CHANGE) >= KEEPS:
        return None
    return _alert(alert.signal, "past", since[-run:], _typical(alert.signal, past), alert.since)


def _against_others(
    signal: str, own: SignalSeries, others: Sequence[SignalSeries], current: Alert | None
) -> Alert | None:
    """Compare a camera with the others. It must differ from most, so that one faulty camera flags no good ones."""
    recent = own[-RUNS[2] :]
    known = [other[-RUNS[-1] :] for other in others if len(other.known(signal)) >= FEWEST_TO_COMPARE_WITH]
    level = KEEPS if current else RAISES
    unlike = [other for other in known if _p_value(signal, recent, other, LEAST_GAP_TO_OTHERS) < level]
    if 2 * len(unlike) <= len(known):
        return None
    usual = float(np.median([_typical(signal, other) for other in known]))
    return _alert(signal, "others", recent, usual, current.since if current else int(recent.ids[0]))


def _alert(signal: str, against: Against, recent: SignalSeries, usual: float, since: int) -> Alert:
    """Make an alert, with sentences that say what differs and what to check."""
    watched = SIGNALS[signal]
    value, title = watched.written(_typical(signal, recent)), watched.title
    share = f"{value} of recent photographs were {title.lower().replace('refused:', 'refused as')}"
    where = "before" if against == "past" else "on the other cameras"
    text = f"{share if watched.is_share else f'{title} is {value}'}, against {watched.written(usual)} {where}."
    return Alert(signal, against, since, f"{text} {watched.check}")


def _typical(signal: str, series: SignalSeries) -> float:
    return typical(signal, series.known(signal))


def _p_value(signal: str, recent: SignalSeries, usual: SignalSeries, least: float) -> float:
    """Return the smallest p-value among the ways in which `recent` differs from `usual` by at least `least`.

    It is multiplied by the number of ways that were tried (Bonferroni), since a measure is tried in more than a share.
    """
    count, usual_count = len(recent.known(signal)), len(usual.known(signal))
    if not count or usual_count < FEWEST_TO_COMPARE_WITH:
        return 1
    ways = list(_extremes(signal, recent, usual))
    p_values = [
        len(ways) * _fisher(hits, count, usual_hits, usual_count)
        for hits, usual_hits in ways
        if hits / count - usual_hits / usual_count >= least
    ]
    return min(p_values, default=1)


def _extremes(signal: str, recent: SignalSeries, usual: SignalSeries) -> Iterator[tuple[int, int]]:
    """For each way of being extreme, count the recent and the usual studies that have such a photograph."""
    is_share = SIGNALS[signal].is_share
    for sign in (1,) if SIGNALS[signal].fault else (1, -1):
        new, old = (sign * each.known(signal, HIGHEST if is_share or sign > 0 else LOWEST) for each in (recent, usual))
        together = np.sort(np.concatenate([new, old]))
        for cut in [sign / 2] if is_share else [together[int(share * (len(together) - 1))] for share in CUTS]:
            # Many studies may tie for the top, as in the width of their pictures.
            beyond = np.greater_equal if cut == together[-1] else np.greater
            yield int(np.count_nonzero(beyond(new, cut))), int(np.count_nonzero(beyond(old, cut)))


def _fisher(hits: int, count: int, usual_hits: int, usual_count: int) -> float:
    """Return the chance of this many hits or more, if all the hits had fallen on the studies at random."""

    def log_ways(of: int, chosen: int) -> float:
        return math.lgamma(of + 1) - math.lgamma(chosen + 1) - math.lgamma(of - chosen + 1)

    total = hits + usual_hits
    all_ways = log_ways(count + usual_count, total)
    return sum(
        math.exp(log_ways(count, each) + log_ways(usual_count, total - each) - all_ways)
        for each in range(hits, min(count, total) + 1)
    )
