"""How long the worklist's pages take with 500 studies and with 100,000, on SQLite and on PostgreSQL.

Both services have twelve sites and see 200 studies a day, half of them still unread. Each page is asked for by a user
of every site and by a user of one. Each time is the median of requests over loopback, made to the two services in turn.
CPU time is that of the site, its client and the database together, and holds on a busy machine too.
"""

import itertools
import statistics
import tempfile
import time
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path

import psutil
from sqlalchemy import update

from benchmarks.figures import Figure
from benchmarks.records import NOW, SITES, fill
from screening.pathway.letters.printing import MOST_LETTERS
from screening.settings import Settings
from screening.store import counts
from screening.store.database import Store
from screening.store.tables import FollowUp
from screening.web.front_desk.queries import Listing, with_letters_to_print
from screening.web.server import WebServer
from tests.support.servers import Postgresql
from tests.support.web import belongs_to, signed_in

FEW, MANY = 500, 100_000
REPEATS = 9
USERS = {"every site": (), "one site": ("main",)}
YESTERDAY = (NOW - timedelta(days=1)).date()
PROGRAMME_PAGES = {
    "programme": "/programme",
    "programme, three years": "/programme?months=36",
    "programme by reader": "/programme?by=reader",
    "programme by ethnic group": "/programme?by=ethnic_group",
    "accuracy": "/programme/accuracy",
    "accuracy by age, three years": "/programme/accuracy?by=age&months=36",
    "cameras": "/programme/cameras",
    "a camera's charts": "/programme/cameras/1/charts",
    "a camera's thresholds": "/programme/cameras/1",
}
PAGES = {
    "first page": "/",
    "a page far down": "/?after=3-300",
    "by grade": "/?grade=low",
    "by camera": "/?camera=Camera+2",
    "by a camera that is seldom used": "/?camera=Camera+9",
    "by date": f"/?since={YESTERDAY}&until={YESTERDAY}",
    "by grade, camera and date": f"/?grade=low&camera=Camera+1&since={YESTERDAY}",
    "signed": "/?state=signed",
    "signed, by camera": "/?state=signed&camera=Camera+2",
    "signed, by grade": "/?state=signed&grade=low",
    "every state, by camera": "/?state=all&camera=Camera+2",
    "every state, by a camera that is seldom used": "/?state=all&camera=Camera+9",
    "by a year": f"/?since={YESTERDAY - timedelta(days=365)}",
    "by a month long ago": f"/?since={YESTERDAY - timedelta(days=450)}&until={YESTERDAY - timedelta(days=420)}",
    "every state, until last month": f"/?state=all&until={YESTERDAY - timedelta(days=30)}",
    "a state that none is in": "/?state=withdrawn",
    "every state, by date": f"/?state=all&since={YESTERDAY}&until={YESTERDAY}",
    "every state, by a date with none": "/?state=all&until=2001-01-01",
    "old studies": "/?old=true",
    "search by ID": "/?search=P0000321",
    "search by a common name": "/?search=family1x",
    "search by two names": "/?search=family1x+given2x",
    "search by one letter": "/?search=f",
    "search among the unread": "/?search=family1x&state=unread",
    "search by ID among the unread": "/?search=P0000321&state=unread",
    "search by ID and camera": "/?search=P0000321&camera=Camera+2",
    "search with no match": "/?search=nobody",
    "referrals": "/actions",
    "rescreens that are due": "/actions?action=rescreen",
    "rescreens that are not": "/actions?action=later",
    "bookings": "/actions?action=booked",
    "recently handled": "/actions?action=recent",
    "a follow-up, by ID": "/actions?search=P0000321",
    "follow-ups, by two common names": "/actions?search=family1x+given2x",
    "operations": "/operations",
    "a patient": "/patients/{patient}",
    "camera": "/camera",
    "second reading": "/second-reading",
    "API": "/api/studies",
}


def figures(detail=False):
    with tempfile.TemporaryDirectory() as folder, Postgresql() as postgresql:
        server = psutil.Process(postgresql.process.pid)
        for database, make_url in (("SQLite", lambda: None), ("PostgreSQL", postgresql.create_database)):
            with ExitStack() as stack:
                sites = [_serve(stack, Path(folder, database, str(count)), make_url(), count) for count in (FEW, MANY)]
                for user, own in USERS.items():
                    clients = [_client(stack, site, own) for site in sites]
                    yield from _pages(f"{database}, {user}", clients, server, detail)
                    yield from _programme(f"{database}, {user}", clients[-1], server)
                yield from _letters(database, sites[-1].store, server)


def _serve(stack, folder, database_url, count):
    pacs = "dicom://PACS@127.0.0.1:104"
    store = stack.enter_context(
        Store(Settings(data_dir=folder, database_url=database_url, web_port=0, pacs=pacs, sites=SITES))
    )
    fill(store, count)
    with store.write() as session:  # As a running service's heartbeats would have.
        counts.fold(session.connection())
    return stack.enter_context(WebServer(store))


def _client(stack, site, own):
    name = "-".join(("reader", *own))
    if own:
        belongs_to(site, name, "reader", *own)
    stack.callback((client := signed_in(site, name)).close)
    return client


def _pages(title, clients, server, detail):
    patient = clients[0].get("/api/studies").json()["studies"][0]["person_id"]
    few, many, cpu = {}, {}, {}
    for name, path in PAGES.items():
        asks = [
            lambda client=client, path=path: client.get(path.format(patient=patient)).raise_for_status()
            for client in clients
        ]
        (few[name], _), (many[name], cpu[name]) = _medians(asks, server)
        if detail:
            yield Figure(
                f"{title}, {name} (CPU {cpu[name]:.0f} ms; {few[name]:.0f} ms with {FEW})", many[name], "ms", at_most=50
            )
    yield Figure(f"Worklist on {title}, {MANY:,} studies: first page", many["first page"], "ms", at_most=50)
    for kind, times in (("by the clock", many), ("in CPU time", cpu)):
        slowest = max(times, key=times.get)
        yield Figure(f"  slowest of {len(times)} pages {kind}: {slowest}", times[slowest], "ms", at_most=50)
    yield Figure(
        f"  most over the same page with {FEW}", max(many[name] / few[name] for name in PAGES), "times", at_most=2
    )


def _programme(title, client, server):
    """These pages add up every study of their period, so they have a goal of their own."""
    for name, path in PROGRAMME_PAGES.items():
        ((clock, cpu),) = _medians([lambda path=path: client.get(path).raise_for_status()], server)
        yield Figure(f"{title}, {name} (CPU {cpu:.0f} ms)", clock, "ms", at_most=100)


def _letters(database, store, server):
    """Time the choice of a batch from the longest list, when everyone on it is owed a letter and when no one is."""

    def choose():
        with store.read() as session:
            return list(itertools.islice(with_letters_to_print(session, Listing.LATER), MOST_LETTERS))

    for owed, printed_at in (("all", None), ("none", NOW + timedelta(days=1))):
        with store.write() as session:
            session.execute(update(FollowUp).values(result_letter_at=printed_at, doctor_letter_at=printed_at))
        ((_, cpu),) = _medians([choose], server)
        yield Figure(f"{database}: choosing a batch of letters, {owed} owed, in CPU time", cpu, "ms")


def _medians(actions, server):
    """Do the actions in turn, and give each one's median milliseconds by the clock and of CPU."""
    rounds = [[_milliseconds(action, server) for action in actions] for _ in range(REPEATS)]
    return [[statistics.median(each) for each in zip(*times, strict=True)] for times in zip(*rounds, strict=True)]


def _milliseconds(action, server):
    backends = server.children()
    before, clock, cpu = _cpu_of(backends), time.perf_counter(), time.process_time()
    action()
    clock, cpu = time.perf_counter() - clock, time.process_time() - cpu
    return 1000 * clock, 1000 * (cpu + sum(now - before[each] for each, now in _cpu_of(backends).items()))


def _cpu_of(processes):
    """Seconds by the scheduler's count, since psutil's come in ticks of 10 ms. Those that have ended are left out."""
    seconds = {}
    for process in processes:
        with suppress(OSError):
            seconds[process.pid] = int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9
    return seconds


if __name__ == "__main__":
    for figure in figures(detail=True):
        print(figure, flush=True)
