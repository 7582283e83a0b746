import os
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from adaptms.formats.delivery import Upload, load_samples
from adaptms.formats.options import DEFAULTS
from adaptms.simulation.files import write_matrix, write_sheet
from adaptms_services.watcher import courier, folder, loop
from tests.integration.hub.steps import DISEASE, changed, define, label, results

QUIET = loop.QUIET_SECONDS
PLEX = "protein\tpool\ta\tb\nP1\t1000\t2000\t500\nP2\t300\t300\t\nP3\t\t70\t90\n"
PLEX_SHEET = (
    "sample_id\tplex\tchannel\tis_reference\npool\tA\t126\ttrue\na\tA\t127N\t\nb\tA\t127C\t\n"
)


class Bench:
    """A watcher on a real folder and store, with a clock that the test moves."""

    now = 0

    def __init__(self, hub, tmp_path):
        self.hub, self.folder, self.away = hub, tmp_path / "share", False
        self.folder.mkdir()
        self.restart()

    def restart(self):
        self.watcher = loop.Watcher(
            self.folder, self.send, self.hub.home / "watched", report=self.report
        )

    def report(self, state):
        if self.away:
            raise ConnectionError

    def send(self, files, options):
        self.report(None)
        return self.hub.samples.add_files([Upload(*f) for f in files], None, options, "watcher")

    def after(self, seconds):
        self.watcher.poll()
        Bench.now += seconds
        self.watcher.poll()
        return {name: self.measured(name).revision for name in self.hub.samples.ids()}

    def measured(self, name):
        return self.hub.samples.get(name).measurement


@pytest.fixture
def bench(hub, tmp_path, monkeypatch):
    for module in (loop, folder, courier):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: Bench.now))
    return Bench(hub, tmp_path)


def test_a_file_is_taken_when_quiet_and_supersedes_itself_if_it_grows(bench, lab):
    [sample] = lab.draw(1)
    path = write_matrix([sample], bench.folder / "p" / f"out_{sample.id}.raw/diann/r.pg_matrix.tsv")
    lines = path.read_text().splitlines(keepends=True)
    for length in (50, 100, 150):
        path.write_text("".join(lines[:length]))
        os.utime(path, (1, 1))  # a copy keeps the time of its source
        assert bench.after(QUIET - 1) == {}
    assert bench.after(1) == {sample.id: 1}
    path.write_text("".join(lines))
    assert bench.after(QUIET) == {sample.id: 2}
    assert bench.measured(sample.id).hash == sample.measurement.hash


def test_a_reused_name_is_held_with_its_folders_sheet(bench, lab, caplog):
    first, other = (replace(s, metadata={"diagnosis": s.id}) for s in lab.draw(2))
    for plate, run in (("plate1", first), ("plate2", replace(other, id=first.id))):
        write_matrix([run], bench.folder / plate / "r.pg_matrix.tsv")
        assert bench.after(QUIET) == {first.id: 1}
        write_sheet([run], bench.folder / plate / "samples.csv")
        bench.after(QUIET)
    assert "plate2/r.pg_matrix.tsv is held" in caplog.text
    [conflict] = bench.hub.identity.conflicts().items
    assert (conflict.stored.metadata, conflict.held.metadata) == (first.metadata, other.metadata)


def test_it_catches_up_without_undoing_corrections(bench, lab):
    first, second = lab.draw(2)
    write_matrix([first], bench.folder / "a.pg_matrix.tsv")
    sheet = write_sheet([first], bench.folder / "samples.csv")
    bench.after(QUIET)
    label(bench.hub, first.id, diagnosis="corrected")
    write_matrix([second], bench.folder / "b.pg_matrix.tsv")
    sheet.touch()
    bench.restart()
    bench.away = True
    with pytest.raises(ConnectionError):
        bench.after(QUIET)
    bench.away = False
    assert bench.after(0) == {first.id: 1, second.id: 1}
    assert bench.hub.samples.get(first.id).metadata["diagnosis"] == "corrected"


@pytest.mark.parametrize("pause", [0, 10 * QUIET])
def test_a_run_in_a_report_and_its_matrix_is_ingested_once(bench, lab, pause):
    [sample] = lab.draw(1)
    pairs = zip(sample.measurement.proteins, sample.measurement.values, strict=True)
    (bench.folder / "report.tsv").write_text(
        "Run\tProtein.Group\tPrecursor.Id\tPG.MaxLFQ\tQ.Value\tPG.Q.Value\n"
        + "".join(f"{sample.id}\t{p}\t{p}2\t{value:.6g}\t0.001\t0.001\n" for p, value in pairs)
    )
    assert bench.after(pause) == ({sample.id: 1} if pause else {})
    write_matrix([sample], bench.folder / "report.pg_matrix.tsv")
    assert bench.after(QUIET) == {sample.id: 1}


def test_a_refused_file_is_listed_once_and_stops_nothing(bench, lab):
    (bench.folder / "broken.tsv").write_text("Protein.Group\tGenes\tA.raw\nP1\tX\t1\nP2\tY\tlow\n")
    write_matrix(lab.draw(2), bench.folder / "fine.pg_matrix.tsv")
    bench.after(QUIET)
    assert len(bench.after(QUIET)) == 2
    [entry] = bench.hub.overview.contents().refused
    assert (entry.name, "low" in entry.reason) == ("broken.tsv", True)


def test_a_plain_plex_gets_its_ratios_when_its_sheet_comes_late(bench):
    (matrix := bench.folder / "plex.tsv").write_text(PLEX)
    bench.after(QUIET)
    (sheet := bench.folder / "sheet.tsv").write_text(PLEX_SHEET)
    assert bench.after(QUIET) == {"pool": 1, "a": 2, "b": 2}
    for sample in load_samples([matrix], sheet, DEFAULTS)[0]:
        stored = bench.measured(sample.id)
        assert (stored.hash, stored.quantity) == (sample.measurement.hash, "tmt_ratio")


def test_ninety_real_runs_copied_slowly_give_ninety_whole_results(bench, data):
    folder = data / "ad_csf"
    for name in ("sweden.pg_matrix.tsv", "samples.tsv"):
        shutil.copyfile(folder / name, bench.folder / name)
    reference = set(bench.after(QUIET))
    define(bench.hub, changed(DISEASE, classes=["control", "AD"], method="paper"))
    bench.hub.build_first_models()
    for source in (folder / "runs" / "berlin_vs_sweden").iterdir():
        lines = source.read_bytes().splitlines(keepends=True)
        for part in (lines[:400], lines[400:]):
            with (bench.folder / source.name).open("ab") as target:
                target.writelines(part)
            bench.after(QUIET / 2)
    bench.after(QUIET)
    found = [r for r in results(bench.hub, superseded=True) if r["sample_id"] not in reference]
    assert len(found) == 90
    assert {r["provenance"]["measurement"]["revision"] for r in found} == {1}
