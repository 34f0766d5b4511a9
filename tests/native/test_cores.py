import pytest
from threadpoolctl import threadpool_limits

from keenmeans.native import cores


@pytest.fixture
def many_cores(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(cores, "cgroup_quota", lambda: 48)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)


@pytest.mark.parametrize("name", ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS"])
@pytest.mark.parametrize(
    ("value", "count"), [("3", 3), ("5,2", 5), ("", 48), ("0", 48), ("99", 48)]
)
def test_the_environment_limits_the_threads(many_cores, monkeypatch, name, value, count):
    monkeypatch.setattr(cores, "_threadpoolctl_limits", list)
    monkeypatch.setenv(name, value)
    assert (cores.thread_count(None), cores.thread_count(7)) == (count, 7)


def test_threadpoolctl_limits_the_threads(many_cores):
    for limit in 1, 3:
        with threadpool_limits(limit):
            assert cores.thread_count(None) == limit


@pytest.mark.parametrize(
    ("membership", "files", "quota"),
    [
        ("0::/a/b", {"a/cpu.max": "250000 100000\n", "a/b/cpu.max": "max 100000\n"}, 3),
        ("0::/", {"cpu.max": "max 100000\n"}, float("inf")),
        (
            "3:cpu,cpuacct:/a",
            {"cpu/a/cpu.cfs_quota_us": "500", "cpu/a/cpu.cfs_period_us": "1000"},
            1,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1000"}, float("inf")),
    ],
)
def test_the_quota_of_a_control_group(tmp_path, monkeypatch, membership, files, quota):
    for name, text in (files | {"self": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cores, "CGROUPS", tmp_path)
    assert cores.cgroup_quota(tmp_path / "self") == quota
