from types import SimpleNamespace

from holdfast.base.progress import show_progress


def test_a_log_tells_the_time_left_and_is_never_long_silent(capsys, monkeypatch):
    moments = iter([0, 10, 100, 110, 120, 130, 200])
    monkeypatch.setattr("holdfast.base.progress.time", SimpleNamespace(monotonic=moments.__next__))
    with show_progress(verbose=True) as progress:
        for share in (0.005, 0.005, 0.24, 0.05, 0.45, 0.25):
            progress(share)
    assert capsys.readouterr().err.splitlines() == [
        "Training: 0%",
        "Training: 1%, about 3 h left",
        "Training: 25%, about 5 min left",
        "Training: 75%, about 43 s left",
        "Training: 100%",
    ]
