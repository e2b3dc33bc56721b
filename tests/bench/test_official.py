import gzip
import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from official_files import idx, norb_matrix, write_mnist, write_norb

from holdfast import HoldfastError
from holdfast.bench.datasets import mnist, norb
from holdfast.bench.datasets.official import File, parse_idx, parse_norb, read_array

ARRAY = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
PACKED = gzip.compress(idx(ARRAY), mtime=0)
FILE = File("set", "unused/", "a.gz", hashlib.sha256(PACKED).hexdigest())


@given(arrays(st.sampled_from(["u1", "<i4"]), array_shapes(max_dims=4, max_side=3)))
def test_both_formats_give_back_the_array(array):
    np.testing.assert_array_equal(parse_norb(norb_matrix(array)), array)
    np.testing.assert_array_equal(parse_idx(idx(array.astype("u1"))), array.astype("u1"))


@pytest.mark.parametrize(("parse", "write"), [(parse_idx, idx), (parse_norb, norb_matrix)])
def test_a_file_cut_anywhere_is_named(parse, write, tmp_path):
    for end in range(len(write(ARRAY))):
        (tmp_path / "a").write_bytes(write(ARRAY)[:end])
        with pytest.raises(HoldfastError, match=r"Cannot read .*a: .*Download it again"):
            read_array(FILE, tmp_path, parse)


@pytest.mark.parametrize("content", [PACKED[:30], PACKED[:12] + bytes(40), b"<html>Not found"])
def test_a_damaged_archive_is_named(content, tmp_path):
    (tmp_path / "a.gz").write_bytes(content)
    with pytest.raises(HoldfastError, match=r"Cannot read .*a\.gz"):
        read_array(FILE, tmp_path, parse_idx)


@pytest.mark.parametrize("name", ["a.gz", "a", "set/a.gz", "set/a"])
def test_a_copy_may_be_unpacked_or_in_a_folder_of_its_own(name, tmp_path):
    (tmp_path / "set").mkdir()
    with pytest.raises(HoldfastError, match=r"no a\.gz in .* leave out --data"):
        read_array(FILE, tmp_path, parse_idx)
    (tmp_path / name).write_bytes(PACKED if name.endswith(".gz") else idx(ARRAY))
    np.testing.assert_array_equal(read_array(FILE, tmp_path, parse_idx), ARRAY)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """FILE on a server of this test's own, with an empty cache."""
    monkeypatch.setenv("HOLDFAST_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield FILE._replace(site=f"http://127.0.0.1:{server.server_port}/")
    server.shutdown()
    server.server_close()


def test_a_download_is_kept_in_the_cache(served, tmp_path):
    (tmp_path / "a.gz").write_bytes(PACKED)
    read_array(served, None, parse_idx)
    (tmp_path / "a.gz").unlink()
    np.testing.assert_array_equal(read_array(served, None, parse_idx), ARRAY)


def test_a_missing_or_altered_download_is_refused_and_not_kept(served, tmp_path):
    with pytest.raises(HoldfastError, match=r"Cannot download .*a\.gz.*--data"):
        read_array(served, None, parse_idx)
    (tmp_path / "a.gz").write_bytes(gzip.compress(idx(ARRAY + 1)))
    with pytest.raises(HoldfastError, match="checksum"):
        read_array(served, None, parse_idx)
    assert not list((tmp_path / "cache" / "set").iterdir())


def test_files_that_do_not_belong_together_are_named(tmp_path):
    write_mnist(tmp_path, 200)
    (tmp_path / "train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(np.zeros(7, "u1"))))
    with pytest.raises(HoldfastError, match=r"\(200, 28, 28\) and labels \(7,\)"):
        mnist.read_digits("train", tmp_path)
    write_norb(tmp_path, [0], [0])
    next(tmp_path.glob("*testing-cat*")).write_bytes(gzip.compress(norb_matrix(np.zeros(7, "<i4"))))
    with pytest.raises(HoldfastError, match=r"categories \(7,\)"):
        norb.read_photos("testing", tmp_path)


def test_addresses_and_checksums_are_the_official_ones(shared_data):
    lines = (shared_data / "official_downloads.tsv").read_text().splitlines()
    official = {line.split("\t")[0]: line.split("\t")[2] for line in lines}
    ours = {f"{mnist._SITE}{stem}-ubyte.gz": value for stem, value in mnist._CHECKSUMS.items()}
    for (split, part), value in norb._CHECKSUMS.items():
        ours[f"{norb._SITE}{norb._STEMS[split]}-{part}.mat.gz"] = value
    # The list has NORB's earlier folder on the same host. Recent loaders use the one that we do.
    official = {url.replace("~ylclab", "~yann"): value for url, value in official.items()}
    assert len(ours) == 10
    assert ours.items() <= official.items()


def test_real_mnist_has_its_known_digits(shared_data):
    images, digits = mnist.read_digits("t10k", shared_data)
    assert (images.shape, digits[:5].tolist()) == ((10_000, 28, 28), [7, 2, 1, 0, 4])
