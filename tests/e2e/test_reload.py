"""Edits take effect between two frames, and the daemon stays level."""

import itertools
import os
import signal
import threading
import time

import kiln
import numpy as np
import pytest
from daemons import wait_until

PIXEL = np.zeros((1, 1, 3), np.uint8)
LOOK_SPEC = 'input f\noutput o = lookup(f, lut("look.cube"))\n'


def constant(value):
    return f"input f\noutput o(x, y, c) = u8(f(x, y, c) + {value})\n"


def cube(value):
    return "LUT_3D_SIZE 2\n" + f"{value / 255} {value / 255} {value / 255}\n" * 8


def in_place(path, text):
    path.write_text(text)


def by_rename(path, text):
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").rename(path)


def after_moving_away(path, text):
    path.rename(path.with_suffix(".old"))
    with path.open("w") as file:
        time.sleep(0.05)
        file.write(text)


def by_new_link(path, text):
    target = path.with_suffix(f".{len(list(path.parent.iterdir()))}")
    target.write_text(text)
    path.with_suffix(".link").symlink_to(target)
    path.with_suffix(".link").rename(path)


def value_of(stream):
    return stream.process(PIXEL)[0, 0, 0]


def await_value(stream, new, old):
    while (value := value_of(stream)) != new:
        assert value == old
        time.sleep(0.002)


def test_saves_of_a_spec_and_its_look_take_effect(start_daemon, tmp_path):
    server = start_daemon("--interpret", http=True)
    spec, look = server.pipelines / "edit.kiln", tmp_path / "look.cube"
    spec.write_text(constant(0))
    values = itertools.pairwise(itertools.count())
    with kiln.connect(server.socket) as daemon, daemon.open("edit") as stream:
        for save in (in_place, by_rename, after_moving_away, by_new_link, in_place):
            old, new = next(values)
            save(spec, constant(new))
            await_value(stream, new, old)
        old, new = next(values)
        look.write_text(cube(new))
        spec.write_text(LOOK_SPEC.replace("look.cube", str(look)))
        await_value(stream, new, old)
        for save in (in_place, by_rename):
            old, new = next(values)
            save(look, cube(new))
            await_value(stream, new, old)
        assert daemon.status()["streams"][0]["revision"] == 8
    assert server.metric("kiln_reloads_total") >= 8
    assert server.metric("kiln_reload_failures_total") == 0, server.log


def test_a_half_written_spec_is_not_taken_up(start_daemon):
    server = start_daemon("--interpret", specs={"edit": constant(1)})
    with kiln.connect(server.socket) as daemon, daemon.open("edit") as stream:
        with (server.pipelines / "edit.kiln").open("w") as file:
            file.write("input f\noutput o(x, y, c) = f(x, y, c) + 2")  # whole, as far as it goes
            file.flush()
            server.process.send_signal(signal.SIGHUP)
            wait_until(lambda: "reloading" in server.log)
            time.sleep(0.3)
            assert value_of(stream) == 1
            file.write("0\n")
        await_value(stream, 20, 1)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("edit.kiln", "input f\noutput o = (\n", "edit.kiln:"),
        ("edit.kiln", "input f\noutput o = blurr(f)\n", "blurr"),
        ("look.cube", "LUT_3D_SIZE 2\n0 0 0\n", "look.cube"),
    ],
    ids=["syntax", "name", "look"],
)
def test_a_broken_edit_keeps_the_old_plan_and_shows(start_daemon, name, text, words):
    server = start_daemon("--interpret", http=True)
    (server.pipelines / "look.cube").write_text(cube(5))
    (server.pipelines / "edit.kiln").write_text(LOOK_SPEC)

    def errors():
        status = server.status()
        rows = [row for row in status["pipelines"] if row["name"] == "edit"] + status["streams"][:1]
        return [row["error"] for row in rows]

    with kiln.connect(server.socket) as daemon, daemon.open("edit") as stream:
        assert value_of(stream) == 5
        wait_until(lambda: errors() == [None, None])
        (server.pipelines / name).write_text(text)
        wait_until(lambda: all(error and words in error for error in errors()))
        assert words in server.log
        assert server.metric('kiln_reload_failures_total{pipeline="edit"}') >= 1
        assert server.metric("kiln_pipelines_broken") == server.metric("kiln_streams_broken") == 1
        assert value_of(stream) == 5
        assert (stream.process(np.zeros((2, 3, 3), np.uint8)) == 5).all()
        with daemon.open("edit") as newcomer:
            assert value_of(newcomer) == 5
            by_rename(server.pipelines / "look.cube", cube(6))
            by_rename(server.pipelines / "edit.kiln", LOOK_SPEC + "\n")
            await_value(stream, 6, 5)
            await_value(newcomer, 6, 5)
        wait_until(lambda: errors() == [None, None])


def test_the_folder_gains_loses_and_hides_pipelines(start_daemon):
    server = start_daemon("--interpret")

    def own_names():
        return [row["name"] for row in server.status()["pipelines"] if not row["ready_made"]]

    with kiln.connect(server.socket) as daemon, daemon.open("soften") as stream:
        by_rename(server.pipelines / "soften.kiln", constant(3))
        by_rename(server.pipelines / "new.kiln", constant(4))
        assert value_of(daemon.open("new")) == 4
        await_value(stream, 3, 0)
        wait_until(lambda: own_names() == ["new", "soften"])
        (server.pipelines / "new.kiln").unlink()
        wait_until(lambda: own_names() == ["soften"])
        with pytest.raises(kiln.NotFoundError):
            daemon.open("new")


def test_an_edit_may_change_the_result_s_shape_but_not_the_ports(start_daemon):
    server = start_daemon("--interpret", specs={"edit": constant(1)})
    frame = np.zeros((200, 200, 3), np.uint8)
    with kiln.connect(server.socket) as daemon, daemon.open("edit") as stream:
        assert stream.process(frame).shape == frame.shape
        by_rename(server.pipelines / "edit.kiln", "input f\noutput g(x, y) = f(x, y, 0) + 300\n")
        wait_until(lambda: stream.process(frame).shape == (200, 200))
        assert (stream.process(frame) == 300).all()
        by_rename(server.pipelines / "edit.kiln", constant(1) + "output more = f\n")
        assert "open it again" in wait_until(lambda: daemon.status()["streams"][0]["error"])
        assert (stream.process(frame) == 300).all()


def test_a_client_replaces_its_files_and_watches_them(start_daemon, tmp_path):
    server = start_daemon("--interpret")
    look, spec = tmp_path / "look.cube", tmp_path / "own.kiln"
    look.write_text(cube(1))
    spec.write_text(LOOK_SPEC)
    with kiln.connect(server.socket) as daemon:
        with daemon.open("grade", look="memory", files={"memory": cube(7)}) as stream:
            assert value_of(stream) == 7
            stream.update(files={"memory": cube(8)})
            assert value_of(stream) == 8
            stream.set(look=look)
            look.write_text(cube(2))
            assert value_of(stream) == 1
            stream.set(look=look)
            assert value_of(stream) == 2
        with daemon.open(spec, watch=True) as stream:
            assert value_of(stream) == 2
            by_rename(look, cube(3))
            await_value(stream, 3, 2)
            with pytest.warns(kiln.KilnWarning, match="old plan goes on") as caught:
                look.write_text("nonsense")
                wait_until(lambda: len(caught))
            assert isinstance(stream.error, kiln.FileError)
            assert "look.cube" in daemon.status()["streams"][-1]["error"]
            spec.write_text(constant(4))
            await_value(stream, 4, 3)


def test_files_beneath_a_root_are_read_and_watched_by_the_daemon(start_daemon, tmp_path):
    (tmp_path / "root").mkdir()
    look, outside = tmp_path / "root/look.cube", tmp_path / "look.cube"
    for path in (look, outside):
        path.write_text(cube(1))
    server = start_daemon("--interpret", "--root", look.parent)
    with kiln.connect(server.socket) as daemon:
        stream = daemon.open("grade", look=look, daemon_reads=True)
        assert value_of(stream) == 1
        look.write_text(cube(2))
        await_value(stream, 2, 1)
        with pytest.raises(kiln.DeniedError):
            stream.set(look=outside)


def assert_level(server, before):
    """`before` was measured after the same work had warmed the daemon up."""
    wait_until(lambda: not server.status()["streams"])
    wait_until(lambda: server.usage()[0] <= before[0])
    _, mappings, resident = server.usage()
    assert mappings <= before[1] + 40  # threads and their arenas may still appear
    assert resident <= before[2] + (8 << 20)


def start_without_quarantine(start_daemon, monkeypatch, **options):
    """AddressSanitizer otherwise holds on to freed memory."""
    monkeypatch.setenv("ASAN_OPTIONS", "quarantine_size_mb=0:thread_local_quarantine_size_kb=0")
    return start_daemon(**options)


def test_1000_reloads_under_load_lose_and_mix_no_frame(start_daemon, monkeypatch):
    """Two looks are replaced together, so a mixture of versions, or of tiles, shows in a frame."""
    spec = 'input f\noutput a = lookup(f, lut("a.cube"))\noutput b = lookup(f, lut("b.cube"))\n'
    server = start_without_quarantine(start_daemon, monkeypatch)
    frame = np.zeros((96, 128, 3), np.uint8)

    def looks(number):
        return {"a.cube": cube(number % 256), "b.cube": cube(255 - number % 256)}

    def reload_under_load(reloads):
        def edit():
            for number in range(1, reloads + 1):
                stream.update(files=looks(number))

        with kiln.connect(server.socket) as daemon:
            stream = daemon.open(text=spec, files=looks(0))
            editor = threading.Thread(target=edit)
            sent = [stream.submit(frame) for _ in range(3)]
            editor.start()
            revisions = [0]
            while revisions[-1] < reloads:
                sent.append(stream.submit(frame))
                result = stream.receive(timeout=60)
                assert result.sequence == sent.pop(0)
                assert (result.outputs[0] == result.revision % 256).all()
                assert (result.outputs[1] == 255 - result.revision % 256).all()
                revisions.append(result.revision)
            editor.join()
        assert revisions == sorted(revisions)
        assert len(set(revisions)) > reloads // 10

    reload_under_load(100)
    before = server.usage()
    reserved = server.status()["memory"]["used"]
    reload_under_load(1000)
    assert_level(server, before)
    assert server.status()["memory"]["used"] <= reserved + (1 << 20)


def test_saves_and_sighups_under_load_lose_and_mix_no_frame(start_daemon, monkeypatch):
    server = start_without_quarantine(start_daemon, monkeypatch)
    saves = int(os.environ.get("KILN_TEST_SAVES", 150))
    look = server.pipelines / "look.cube"
    look.write_text(cube(0))
    (server.pipelines / "edit.kiln").write_text(LOOK_SPEC)
    frame = np.zeros((96, 128, 3), np.uint8)
    with kiln.connect(server.socket) as daemon, daemon.open("edit") as stream:
        results = stream.map(itertools.repeat(frame))
        for number in range(1, saves + 1):
            if number % 2:
                in_place(look, cube(number % 256))
            else:
                by_rename(look, cube(number % 256))
                server.process.send_signal(signal.SIGHUP)
            while not ((result := next(results)) == number % 256).all():
                assert (result == (number - 1) % 256).all()
            if number == 40:
                before = server.usage()
        results.close()
        status = daemon.status()["streams"][0]
        assert (status["revision"], status["errors"]) == (saves, 0)
        assert status["frames"] == status["received"]
    assert_level(server, before)


def test_2000_rounds_of_open_one_frame_close_leave_it_level(start_daemon, monkeypatch):
    server = start_without_quarantine(start_daemon, monkeypatch, specs={"edit": constant(1)})
    frame = np.zeros((160, 160, 3), np.uint8)

    def rounds(count):
        with kiln.connect(server.socket) as daemon:
            for number in range(count):
                with daemon.open("edit") as stream:
                    if number % 2:  # inline, and otherwise in shared buffers
                        stream.submit(frame)
                    result = stream.receive().image if number % 2 else stream.process(frame)
                    assert result[-1, -1, -1] == 1

    rounds(100)
    wait_until(lambda: not server.status()["streams"])
    before, reserved = server.usage(), server.status()["memory"]["used"]
    rounds(2000)
    assert_level(server, before)
    wait_until(lambda: server.status()["memory"]["used"] <= reserved)
