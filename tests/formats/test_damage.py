"""Cut, corrupt and oversized files."""

import gzip
import io
import json
import lzma
import struct
import tarfile
import tracemalloc
import zipfile

import numpy as np
import polars as pl
import pytest
from sample_models import HEADER, by_label

import anchormdp as am

pytestmark = pytest.mark.filterwarnings("ignore:.*no state labels")


@pytest.fixture
def saved(machine, tmp_path):
    def saved(suffix):
        am.save(machine, tmp_path / f"m{suffix}")
        return tmp_path / f"m{suffix}"

    return saved


def refused(path, message, **options):
    """Assert that the file is refused for this reason, without taking memory."""
    tracemalloc.start()
    try:
        with pytest.raises(am.ModelError, match=message):
            am.load(path, **options)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


def change_zip(path, change):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name, content in (members | change(members)).items():
            new.writestr(name, content)
    return path


def change_tar(path, change):
    with tarfile.open(path) as old:
        members = {member.name: old.extractfile(member).read() for member in old}
    with tarfile.open(path, "w") as new:
        for name, content in (members | change(members)).items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            new.addfile(member, io.BytesIO(content))
    return path


def change_index(path, entries):
    def change(members):
        index = json.loads(members["index.json"])
        index["transition-system"] |= entries
        return {"index.json": json.dumps(index).encode()}

    return change_tar(path, change)


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize("suffix", [".npz", ".xlsx", ".parquet", ".umb", ".drn"])
def test_a_cut_file_is_refused_or_whole(saved, suffix):
    path = saved(suffix)
    content, whole, refusals = path.read_bytes(), by_label(am.load(path)), 0
    for length in sorted({*range(0, len(content), len(content) // 60), *range(0, len(content), 512)}):
        path.write_bytes(content[:length])
        try:
            assert by_label(am.load(path)) == whole
        except am.ModelError:
            refusals += 1
    assert refusals > 30


@pytest.mark.parametrize("suffix", [".npz", ".xlsx", ".parquet", ".umb", ".drn", ".csv"])
def test_a_corrupt_byte_never_gives_a_traceback(saved, suffix):
    path, rng, refusals = saved(suffix), np.random.default_rng(0), 0
    content = np.frombuffer(path.read_bytes(), np.uint8)
    for place in rng.choice(np.flatnonzero(content), 80):
        corrupt = content.copy()
        corrupt[place] ^= 1 << rng.integers(8)
        path.write_bytes(corrupt.tobytes())
        try:
            am.load(path)
        except am.ModelError:
            refusals += 1
    assert refusals > 10


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress])
def test_compressed_umb_is_read_and_its_checksum_counts(saved, compress):
    path = saved(".umb")
    whole, packed = by_label(am.load(path)), compress(path.read_bytes())
    path.write_bytes(packed)
    assert by_label(am.load(path)) == whole
    path.write_bytes(packed[:-5] + bytes([packed[-5] ^ 1]) + packed[-4:])
    with pytest.raises(am.ModelError, match="damaged"):
        am.load(path)


@pytest.mark.parametrize(("states", "message"), [(10**12, "limit is 2,147,483,647"), (10**9, "1,000,000,000 states")])
def test_a_huge_declared_count_is_refused_at_once(saved, write, states, message):
    drn = saved(".drn")
    refused(write(drn.read_text().replace("@nr_states\n3", f"@nr_states\n{states}"), "m.drn"), message)
    refused(write(f"{states} 1 1\n0 0 0 1\n", "m.tra"), message)
    refused(write(f"# Transitions (MDP)\n{states} 1 1\n0 0 0 1\n", "m.pexp"), message)
    refused(write(f"mdp\n0 0 0 1\n{states - 1} 0 0 1\n", "storm.tra"), "line 3|" + message)
    refused(change_index(saved(".umb"), {"#states": states}), message)
    refused(change_index(saved(".umb"), {"#branches": states}), "declares")


def test_umb_with_rational_rewards_on_branches(saved):
    def change(members):
        index = json.loads(members["index.json"])
        index["annotations"]["rewards"]["tolls"] = {"applies-to": ["branches"], "type": {"type": "rational"}}
        values = np.array([(-1, 2), (3, 2), (1, 3), (1, 3), (5, 1), (0, 1)], "<i8").tobytes()
        return {"index.json": json.dumps(index).encode(), "annotations/rewards/tolls/branches/values.bin": values}

    assert am.load(change_tar(saved(".umb"), change), reward="tolls").reward.tolist() == [0, 1 / 3, 5, 0]


def test_umb_keeps_action_numbers_without_names(tmp_path):
    am.save(am.MDP.from_pairs([0, 0, 1], np.eye(2)[[0, 1, 0]], reward=[1, 2, 3]), path := tmp_path / "m.umb")
    with tarfile.open(path) as archive:
        archive.extractall(tmp_path / "parts", filter="data")
    with tarfile.open(path, "w") as archive:
        for file in (tmp_path / "parts").rglob("*.*"):
            if not file.name.startswith("string"):
                archive.add(file, str(file.relative_to(tmp_path / "parts")))
    change_tar(path, lambda members: {"actions/choices/values.bin": np.array([4, 2, 3], "<u4").tobytes()})
    refused(path, "outside 0 to 1")
    mdp = am.load(change_index(path, {"#choice-actions": 5}))
    assert by_label(mdp) == {(0, 4): ({0: 1}, 1), (0, 2): ({1: 1}, 2), (1, 3): ({0: 1}, 3)}


def test_a_umb_label_must_be_a_truth_value_by_state(tmp_path):
    def change(members):
        index = json.loads(members["index.json"])
        index["annotations"]["aps"] = {"odd": {"applies-to": ["choices"], "type": {"type": "bool"}}}
        return {"index.json": json.dumps(index).encode()}

    am.save(am.MDP.from_pairs([0], [[1]], reward=[1]), tmp_path / "m.umb")
    refused(change_tar(tmp_path / "m.umb", change), "label 'odd'")


@pytest.mark.parametrize("entries", [{"#players": 2}, {"time": "stochastic"}, {"#observations": 3}])
def test_umb_of_another_kind_is_refused(saved, entries):
    refused(change_index(saved(".umb"), entries), "Only MDPs")


@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.XHDTYPE])
def test_a_tar_member_past_the_limit_is_refused_unread(tmp_path, kind):
    member = tarfile.TarInfo("branch-to-target.bin")
    member.size, member.type = 2**32, kind
    (tmp_path / "m.umb").write_bytes(gzip.compress(member.tobuf() + bytes(2**20)))
    refused(tmp_path / "m.umb", "past the limit|header claims")


def test_a_name_in_an_archive_is_never_written(saved, tmp_path):
    path = change_tar(saved(".umb"), lambda members: {str(tmp_path / "out"): b"x", "../out": b"x"})
    assert am.load(path).n_states == 3
    assert not (tmp_path / "out").exists() and not (tmp_path.parent / "out").exists()


@pytest.mark.parametrize("suffix", [".npz", ".xlsx"])
def test_a_zip_is_held_to_its_sizes(saved, suffix):
    path = change_zip(saved(suffix), lambda members: {"padding": bytes(10**6)})
    assert am.load(path).n_states == 3
    refused(path, "past the limit of 100,000.*max_bytes", max_bytes=10**5)
    content = path.read_bytes()
    for claim, message in ((2**32 - 2, "past the limit"), (10**8, "damaged")):
        path.write_bytes(content.replace(struct.pack("<I", 10**6), struct.pack("<I", claim)))
        refused(path, message)


def test_a_workbook_that_understates_a_size_is_refused(saved):
    path = change_zip(saved(".xlsx"), lambda members: {"xl/styles.xml": members["xl/styles.xml"].ljust(10**6)})
    path.write_bytes(path.read_bytes().replace(struct.pack("<I", 10**6), struct.pack("<I", 100)))
    refused(path, "damaged")


def test_a_far_cell_is_refused(saved):
    sheet, far = "xl/worksheets/sheet1.xml", b'<row r="999999"><c r="CA999999"><v>1</v></c></row></sheetData>'
    refused(change_zip(saved(".xlsx"), lambda old: {sheet: old[sheet].replace(b"</sheetData>", far)}), "past the limit")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data", npy(np.ones(6)).replace(b"(6,), }" + b" " * 12, b"(1000000000000,), }"), "declares 8,000,000,000,000"),
        ("data", npy(np.array([print] * 6)), "pickled"),
        ("indices", npy(np.full(6, 3)), "'indices' holds 3"),
        ("indptr", npy(np.array([0, 4, 2, 5, 6])), "'indptr' does not rise"),
        ("reward", npy(np.ones(3)), "'reward' is not a list of 4"),
        ("action", npy(np.zeros(4, int)), "out of order"),
    ],
    ids=["shape", "pickle", "indices", "indptr", "reward", "action"],
)
def test_arrays_in_npz_are_not_trusted(saved, name, content, message):
    refused(change_zip(saved(".npz"), lambda members: {f"{name}.npy": content}), message)


def test_parquet_is_held_to_the_limit_by_rows_and_by_text(tmp_path):
    for row, count in (((0, 0, 0, 0, 0), 10**5), (("a" * 10**6, 0, 0, 0, 0), 1)):
        frame = pl.DataFrame([row], schema=HEADER.split(","), orient="row")[[0] * count]
        frame.write_parquet(tmp_path / "m.parquet", statistics=False)
        assert (tmp_path / "m.parquet").stat().st_size < 10**4
        refused(tmp_path / "m.parquet", "past the limit", max_bytes=10**5)


def test_a_compressed_table_is_not_unpacked(saved):
    path = saved(".csv")
    path.write_bytes(gzip.compress(path.read_bytes()))
    refused(path, "not utf-8 text|not plain text")
