"""What counts as a dump, and what happens to one that is damaged."""

import functools
import hashlib
import http.server
import threading

import pyarrow.parquet as pq
import pytest

import rebut
from support.dumps import chatter, lines, pair, three_months, write, zst
from support.stores import rows, snapshot


def names(extraction):
    return [dump.name for dump in extraction.inputs]


def test_a_folder_is_searched_and_what_is_no_dump_passed_over(dumps, caplog):
    (dumps / "2017").mkdir()
    write(dumps / "2017/august.gz", pair("1")).rename(dumps / "2017/august.zst")
    write(dumps / "RC_2017-09.zst.part", pair("2"))
    write(dumps / ".hidden", pair("3"))
    (dumps / "README").write_text("Downloaded on Monday.")
    (dumps / "RC_2017-08.zst.sha256").write_text("0" * 64)
    for _ in range(2):  # the second time, the store lies among the dumps
        assert names(rebut.extract(dumps, store=dumps / "store")) == ["august.zst"]
    assert "still being downloaded" in caplog.text


def test_a_file_named_like_a_dump_has_to_be_one(dumps, store):
    write(dumps / "RC_2017-08.zst", pair("1"))
    (dumps / "RC_2017-09.zst").write_text("<html>Not found</html>")
    with pytest.raises(rebut.DumpError, match=r"RC_2017-09\.zst is not a Reddit dump"):
        rebut.extract(dumps, store=store)
    assert not store.exists()


def test_globs_and_names_that_look_like_them(dumps, store):
    three_months(dumps)
    odd = write(dumps / "odd [1] näme", pair("9"))
    assert names(rebut.extract([f"{dumps}/R?_2017-08*", odd], store=store)) == [
        "RC_2017-08.zst",
        "RS_2017-08.gz",
        odd.name,
    ]


def test_a_url(dumps, store):
    write(dumps / "RC_2017-08.zst", pair("1"))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=dumps)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        release = rebut.build(f"{url}/RC_2017-08.zst?token=secret", store=store)
        with pytest.raises(rebut.InputError, match="no such file"):
            rebut.build(f"{url}/RC_2017-09.zst", store=store)
        server.shutdown()
    assert set(rows(store)) == {"r1"}
    assert "secret" not in release.model_dump_json()
    assert not rebut.status(store=store).dumps[0].present


def test_a_cut_off_dump_publishes_nothing_and_the_others_are_kept(dumps, store):
    files = three_months(dumps)
    whole = files[2].read_bytes()
    files[2].write_bytes(whole[:-20])
    with pytest.raises(rebut.DumpError, match=rf"RC_2017-10\.xz is cut off at byte {len(whole) - 20}"):
        rebut.build(dumps, store=store)
    assert not (store / "releases").exists()
    scans = {path: time for path, time in snapshot(store).items() if "/scans/" in path}
    assert len(scans) == len(files) - 1
    files[2].write_bytes(whole)
    rebut.build(dumps, store=store)
    assert scans.items() <= snapshot(store).items()
    assert len(rows(store)) == 11


def test_a_damaged_replacement_leaves_the_release_standing(dumps, store):
    file = write(dumps / "RC_2017-08.zst", pair("1"))
    release = rebut.build(file, store=store)
    file.write_bytes(zst(lines(pair("2")))[:-1])
    with pytest.raises(rebut.DumpError):
        rebut.build(file, store=store)
    assert rebut.release(store=store) == release


def test_malformed_lines_are_set_aside_up_to_a_share(dumps, store, caplog):
    good = lines(chatter(1000) + pair("1"))
    (dumps / "RC").write_bytes(good + b'{"body": "FTFY\n' * 11)
    with pytest.raises(rebut.DumpError, match=r"11 malformed lines, first line 1,003 \(not JSON\)"):
        rebut.extract(dumps, store=store)
    extraction = rebut.extract(dumps, store=store, settings={"extract.max_malformed_share": 0.02})
    assert extraction.inputs[0].counts.malformed == 11
    assert "set aside 11 malformed lines" in caplog.text
    (aside,) = rebut.status(store=store).dumps[0].set_aside
    assert pq.read_table(aside).to_pylist()[0] == {
        "line": 1003,
        "offset": len(good),
        "size": 14,
        "reason": "not JSON",
    }


@pytest.mark.parametrize(
    "form", ["{hash}  comments/{name}\n", "{hash} *{name}\r\n", "SHA256 ({name}) = {hash}"]
)
def test_checksums_are_verified_in_the_scan_and_afterwards(dumps, store, tmp_path, form):
    file = write(dumps / "RC_2017-08.zst", pair("1"))
    right, wrong = tmp_path / "right", tmp_path / "wrong"
    right.write_text(form.format(hash=hashlib.sha256(file.read_bytes()).hexdigest(), name=file.name))
    wrong.write_text(form.format(hash="0" * 64, name=file.name))
    for _ in range(2):
        with pytest.raises(rebut.DumpError, match=r"RC_2017-08\.zst has SHA-256"):
            rebut.extract(file, store=store, checksums=wrong)
        assert names(rebut.extract(file, store=store, checksums=right)) == [file.name]
    with pytest.raises(rebut.InputError, match="lists none"):
        rebut.extract(write(dumps / "other", pair("2")), store=store, checksums=right)


def test_a_folder_of_other_things_is_not_taken_over(dumps, store):
    (store / "raw").mkdir(parents=True)
    with pytest.raises(rebut.StoreError, match="would overwrite"):
        rebut.extract(write(dumps / "RC", pair("1")), store=store)
