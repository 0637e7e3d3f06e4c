"""The `tilewright` command as pip installs it."""

import json
import subprocess

import pytest


def run(*words):
    return subprocess.run(["tilewright", *words], capture_output=True, text=True, check=False)


def records(*words):
    return [json.loads(line) for line in run(*words, "--json").stdout.splitlines()]


def test_info_gives_each_device_or_its_reason():
    cpu, cuda, *_ = records("info")
    assert cpu["usable"] and cpu["processors"] >= 1
    assert cuda["target"].startswith("sm_") if cuda["usable"] else "no usable NVIDIA driver" in cuda["reason"]


def test_run_verifies_and_times():
    [result] = records("run", "TRIU", "Float16", "64x100.t", "k=-3")
    assert result["problem"] == "triu float16 64x100.T k=-3"
    assert result["verified"]
    assert result["share_of_floor"] == pytest.approx(result["floor_us"] / result["time_us"])
    assert run("run", "triu int8 9x9", "tril int8 0x9", "--device=cpu").stdout.count("verified") == 2


def test_check_passes():
    [summary] = records("check")
    assert summary["failed"] == 0 and summary["passed"] > 10


def test_plan_needs_no_gpu():
    [plan] = records("plan", "--target", "gfx942", "--config", "threads=64", "triu int8 100000x100000")
    assert "threads=64" in plan["config"] and "index=64" in plan["config"]


def test_help_covers_every_operator():
    listed = run("run", "none").stderr.partition("the operators are")[2].split()
    assert listed
    assert [name for name in listed if name not in run("--help").stdout] == []


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "no command"),
        (["go"], 2, "no such command: go"),
        (["run"], 2, "needs a problem"),
        (["run", "triu float32 8"], 2, "rank 2 or more"),
        (["run", "triu float32 8x8", "--config", "speed=11"], 2, "the choices are"),
        (["run", "--device=cpu", "triu int8 200000000x200000000"], 1, "no room"),
        (["check", "--device", "tpu"], 2, "no such device: tpu"),
        (["check", "--device", "cuda:63"], 1, "cuda:63 is unusable"),
    ],
)
def test_failures_name_their_cause(words, status, message):
    result = run(*words)
    assert result.returncode == status
    assert message in result.stderr


def test_typed_text_stays_text_in_json():
    line = 'triu "}\\\n 4x4'
    [result] = records("run", line)
    assert result["problem"] == line and "is not a type" in result["error"]
