"""Detection from healthy history, beside PCA and PyOD's detectors: on public data, simulated faults, and at scale.

python benchmarks/history.py DATA [public] [simulated] [speed] [scale]
"""

import sys
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
from measuring import once, print_table, seconds, seconds_per_update
from public import TEP_ONSET, TEP_VISIBLE, labelled_log, tep_run
from pyod.models.hbos import HBOS
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from pyod.models.lof import LOF
from pyod.models.ocsvm import OCSVM
from pyod.models.pca import PCA
from scipy.signal import lfilter
from simulated import sensor_log

import faultbound as fb


class HotellingAndSPE:
    """Textbook PCA monitoring, on the components that hold 90% of the variance. T² and SPE share the rate."""

    def __init__(self, contamination):
        self.rate = contamination

    def fit(self, rows):
        variances, vectors = np.linalg.eigh(rows.T @ rows / len(rows))
        self.kept, self.variances, self.vectors = np.cumsum(variances) > 0.1 * variances.sum(), variances, vectors
        self.limits = np.quantile(self.statistics(rows), 1 - self.rate / 2, axis=0)
        return self

    def statistics(self, rows):
        squares = (rows @ self.vectors) ** 2
        return np.c_[squares[:, self.kept] @ (1 / self.variances[self.kept]), squares[:, ~self.kept].sum(axis=1)]

    def predict(self, rows):
        return (self.statistics(rows) > self.limits).any(axis=1)


PEERS = {
    "T² and SPE": HotellingAndSPE,
    "IForest": lambda **keys: IForest(random_state=0, **keys),
    "PCA": PCA,
    "HBOS": HBOS,
}
SLOW_PEERS = {"KNN": KNN, "LOF": LOF, "OCSVM": OCSVM}


def trained(name, history):
    """A function from rows to alarms, asked for 1%. A peer gets standardised rows without the constant signals."""
    if name == "faultbound":
        detector = fb.fit(history)
        return lambda rows: detector.detect(rows).alarm
    moving = np.ptp(history, axis=0) > 0
    mean, spread = history[:, moving].mean(axis=0), history[:, moving].std(axis=0)
    peer = (PEERS | SLOW_PEERS)[name](contamination=0.01).fit((history[:, moving] - mean) / spread)
    return lambda rows: peer.predict((rows[:, moving] - mean) / spread) > 0


def tennessee_eastman(name, folder):
    alarms = trained(name, tep_run(folder, 0))
    found = np.mean([alarms(tep_run(folder, fault, test=True))[TEP_ONSET:] for fault in TEP_VISIBLE])
    return f"{found:.3f}", f"{alarms(tep_run(folder, 0, test=True)).mean():.1%}"


def skab(name, folder):
    """The leaderboard's protocol: fit on each run's first 400 rows, and pool the rest."""
    runs = [labelled_log(path, "anomaly", "changepoint") for path in sorted(folder.glob("skab/[ov]*/*.csv"))]
    alarm = np.concatenate([trained(name, rows[:400])(rows)[400:] for rows, _ in runs])
    truth = np.concatenate([faulty[400:] for _, faulty in runs])
    return f"{2 * np.sum(alarm & truth) / (alarm.sum() + truth.sum()):.3f}", f"{alarm[~truth].mean():.1%}"


def batadal(name, folder):
    """The competition's score: the mean of balanced accuracy and of timeliness."""
    history, _ = labelled_log(folder / "batadal/healthy.csv", "ATT_FLAG")
    rows, truth = labelled_log(folder / "batadal/test.csv", "ATT_FLAG")
    alarm = trained(name, history)(rows)
    attacks = np.flatnonzero(np.diff(truth, prepend=False, append=False)).reshape(-1, 2)
    lateness = np.mean([np.argmax([*alarm[start:stop], True]) / (stop - start) for start, stop in attacks])
    balanced = (alarm[truth].mean() + 1 - alarm[~truth].mean()) / 2
    return f"{(1 - lateness + balanced) / 2:.3f}", f"{alarm[~truth].mean():.1%}"


def public(folder):
    header = ["Detector", "TEP detected", "false", "SKAB F1", "false", "BATADAL score", "false"]
    names = ["faultbound", *PEERS, *SLOW_PEERS]
    print_table(header, ((n, *tennessee_eastman(n, folder), *skab(n, folder), *batadal(n, folder)) for n in names))
    healthy = fb.read(folder / "skab/anomaly-free/anomaly-free.csv").to_numpy()[:, 1:].astype(float)

    def later(length):
        parts = [healthy[start : start + length + 1000] for start in range(0, 5001, 500)]
        return f"{np.mean([trained('faultbound', part[:length])(part)[length:] for part in parts]):.1%}"

    print_table(["SKAB's healthy run: rows of history", "False alarms"], ((n, later(n)) for n in (400, 1000, 3000)))


def scenarios(seed):
    """Each gives a log, the rows of its history, and the rows that are counted. Sensor noise is 0.2."""
    rng, row = np.random.default_rng(seed), np.arange(4500)
    drivers = lfilter([np.sqrt(0.19)], [1, -0.9], rng.normal(size=(4500, 2)), axis=0)
    mixing, noise = rng.normal(size=(2, 8)), 0.2 * rng.normal(size=(4500, 8))
    mixing /= np.linalg.norm(mixing, axis=0)
    healthy, first, faulty = drivers @ mixing + noise, np.eye(8)[0], (row >= 3200)[:, None]
    walk = healthy + np.cumsum(rng.normal(0, 0.05, (4500, 1)), axis=0) * first
    yield "Healthy", healthy, 3000, slice(3000, None)
    yield "A shift of 1", healthy + faulty * first, 3000, slice(3200, None)
    yield (
        "A drift of 1 in 1,000 rows, once past 0.5",
        healthy + faulty * first * (row[:, None] - 3200) / 1000,
        3000,
        slice(3700, None),
    )
    yield "Three times the noise on one sensor", healthy + faulty * first * 2 * noise, 3000, slice(3300, None)
    for period in (20, 60, 150):
        hunting = healthy + faulty * (1.4 * np.sin(2 * np.pi * row / period) - drivers[:, 0])[:, None] * mixing[0]
        yield f"Hunting within the usual range, period {period}", hunting, 3000, slice(3500, None)
    yield (
        "A driver that creeps by 15, once past 12",
        healthy + np.maximum(row[:, None] - 3000, 0) / 100 * mixing[0],
        3000,
        slice(4200, None),
    )
    mode = np.where(row < 3200, row // 200 % 2, 0.5)[:, None]
    yield "Stuck between two operating modes", healthy + 12 * mode * mixing[0], 3000, slice(3200, None)
    yield "Healthy, one signal a random walk", walk, 3000, slice(3000, None)
    yield "A bias of 2 on that signal", walk + 2 * faulty * first, 3000, slice(3200, 4200)
    yield "Healthy, that walk, 400 rows of history", walk, 400, slice(400, 1400)
    yield (
        "Healthy, one signal a ramp, 400 rows of history",
        healthy + 0.004 * row[:, None] * first,
        400,
        slice(400, 1400),
    )


def in_alarm(name, plants):
    """The share of each scenario's rows."""
    shares = {}
    for seed in range(100, 100 + plants):
        for case, log, history, counted in scenarios(seed):
            shares[case] = shares.get(case, 0) + trained(name, log[:history])(log)[counted].mean() / plants
    return shares


def simulated(folder):
    shares = {name: in_alarm(name, 10) for name in ("faultbound", "T² and SPE", "IForest", "KNN")}
    rows = ((case, *(f"{each[case]:.1%}" for each in shares.values())) for case in shares["faultbound"])
    print_table(["Rows in alarm, mean of 10 plants", *shares], rows)


def speed(folder):
    log = sensor_log(250_000, 50).drop("time")
    history, later = log[:50_000], log[50_000:]
    detector, matrix = fb.fit(history), later.to_numpy(order="c")
    batch, live = seconds(lambda: detector.detect(later)), seconds_per_update(detector, later[:3000].to_dicts())
    rows = [("faultbound", 1e6 * batch / len(later), 1.0, 1e6 * live, 1.0)]
    for name, kind in PEERS.items():
        peer = kind(contamination=0.01).fit(history.to_numpy())
        many, one = (seconds(lambda peer=peer, part=part: peer.predict(part)) for part in (matrix, matrix[:1]))
        rows.append((name, 1e6 * many / len(later), many / batch, 1e6 * one, one / live))
    print_table(["200,000 rows of 50 signals", "µs a row", "Times ours", "µs for one live row", "Times ours"], rows)


def scale(folder):
    def measured(count):
        log = sensor_log(count, 50)
        taken = once(lambda: fb.fit(log))
        tracemalloc.start()
        fb.fit(log)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return f"{count:,}", taken, peak / 2**20, 1 + peak / log.estimated_size()

    fb.fit(sensor_log(1000, 50))
    header = ["Rows of 50 signals", "Fit, seconds", "MiB beyond the data", "With the data, over its size"]
    print_table(header, map(measured, (10_000, 100_000, 1_000_000)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (public, simulated, speed, scale)}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]))
