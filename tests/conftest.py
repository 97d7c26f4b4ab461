import os
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers
from playwright.sync_api import expect

from ocr_worker.engine.install import engine_folder
from stand_ins.engine import ScriptedEngine
from stand_ins.fonts import font_path
from stand_ins.platform import Platform, clean_environment
from stand_ins.replay import SHARED
from stand_ins.second_reader import second_reader
from stand_ins.servers import FileServer, Server, eventually, free_port
from tests.rig import Rig, serving

pytest_plugins = ["tests.buckets", "tests.papers", "tests.reports", "tests.reruns"]

settings.register_profile(
    "quick", derandomize=True, max_examples=150, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("fuzz", settings.get_profile("quick"), derandomize=False, max_examples=6000)
settings.load_profile("quick")
expect.set_options(timeout=60_000)

for name in os.environ.keys() - clean_environment().keys():
    del os.environ[name]
os.environ |= clean_environment() | {"RUNPOD_SKIP_AUTO_SYSTEM_CHECKS": "true", "RUNPOD_SKIP_GPU_CHECK": "true"}
# The tests are the same on a machine with a GPU. `make verify-gpu` is what uses it.
os.environ["CUDA_VISIBLE_DEVICES"] = ""


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that skips for want of a program")


@pytest.fixture(scope="session", autouse=True)
def same_examples_in_every_run():
    """Hypothesis also draws from the constants of the modules imported so far, which depend on the tests before."""
    with pytest.MonkeyPatch.context() as patch:
        if settings().derandomize:
            patch.setattr(providers, "_get_local_constants", providers.Constants)
        yield


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in (each for each in items if "reader" in each.fixturenames):
        item.add_marker("long")
    # The files that take longest start first, so that none is left running alone at the end.
    first = (
        "test_real_",
        "test_supervisor",
        "test_loop",
        "test_packaging",
        "test_manual",
        "test_numbers",
        "test_golden",
    )
    items.sort(key=lambda item: (not item.path.name.startswith(first), not item.path.name.startswith(first[0])))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    is_excused = any(reason in str(report.longrepr) for reason in ("public test files", "no private mount"))
    if report.skipped and item.config.getoption("--no-skips") and not is_excused:
        report.outcome, report.longrepr = "failed", f"skipped under --no-skips: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def program():
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not on PATH")


@pytest.fixture(scope="session")
def libreoffice(program):
    """Gives the command, if LibreOffice is installed with these parts, such as "writer"."""

    def with_parts(*parts):
        folder = Path(command := program("soffice")).resolve().parent
        for part in (each for each in parts if not (folder / f"s{each}").exists()):
            pytest.skip(f"LibreOffice {part.title()} is not installed")
        return command

    return with_parts


@pytest.fixture(scope="session")
def fonts():
    for name in ("NotoSansCJK-Regular.ttc", "LiberationSans-Regular.ttf"):
        font_path(name)


@pytest.fixture(scope="session")
def shared():
    return SHARED if (SHARED / "documents").is_dir() else pytest.skip("the public test files are not in ../shared")


@pytest.fixture(scope="session")
def cpu_vllm():
    path = engine_folder(gpu=False) / "bin" / "vllm"
    return path if path.exists() else pytest.skip("run `ocr-worker install-engine --device cpu` first")


@pytest.fixture(scope="module")
def module_rig():
    with Rig(render_processes=2) as rig:
        yield rig


@pytest.fixture
def rig(module_rig):
    module_rig.reset()
    return module_rig


@pytest.fixture(scope="session")
def reader():
    """The settings that switch the check on, with the real second reader."""
    try:
        return second_reader() | {"check_ink": True}
    except metadata.PackageNotFoundError:
        pytest.skip("the second reader's weights for tests come only for Linux on x86-64")


@pytest.fixture
def checking(reader, monkeypatch):
    """The same for a command or a server, as variables."""
    variables = {name.upper(): str(value) for name, value in reader.items()}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return variables


@pytest.fixture(scope="module")
def granite():
    """A scripted engine under granite-docling's profile."""
    with Rig(model_name="ibm-granite/granite-docling-258M") as rig:
        yield rig


@pytest.fixture(scope="module")
def server(module_rig):
    """An HTTP server with the engine and the boxes of `rig`."""
    with serving(module_rig, API_KEY="first, second") as started:
        yield started


@pytest.fixture
def engine(tmp_path, monkeypatch):
    """A local run of the command line uses this engine, and works in an empty folder."""
    scripted = ScriptedEngine()
    with Server(scripted.application()) as server:
        scripted.url = server.url
        monkeypatch.setenv("ENGINE_URL", server.url)
        monkeypatch.setenv("USE_GLMOCR_SDK", "false")
        monkeypatch.chdir(tmp_path)
        yield scripted


@pytest.fixture
def files():
    with FileServer() as server:
        yield server


@pytest.fixture
def platform():
    with Platform() as server:
        yield server


@pytest.fixture(scope="session")
def s3(program, tmp_path_factory):
    """A real S3 server that checks signatures, as RunPod's s3Config, and a client for it."""
    folder, ports = tmp_path_factory.mktemp("s3"), {name: free_port() for name in ("master", "volume", "filer", "s3")}
    identity = '{"name": "test", "credentials": [{"accessKey": "test-id", "secretKey": "test-secret"}], "actions": ["Admin", "Read", "Write"]}'  # noqa: E501
    (folder / "s3.json").write_text(f'{{"identities": [{identity}]}}')
    flags = [f"-{name}.port={port}" for name, port in ports.items()] + [
        f"-{name}.port.grpc={free_port()}" for name in ports
    ]
    flags += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}", "-s3", f"-s3.config={folder}/s3.json"]
    flags += ["-master.volumeSizeLimitMB=64", "-volume.max=50", "-master.telemetry=false", "-s3.port.iceberg=0"]
    flags += ["-s3.domainName=s3.test"]
    with (folder / "log").open("w") as log:
        server = subprocess.Popen([program("weed"), "server", *flags], stdout=log, stderr=log, cwd=folder)
    url = f"http://127.0.0.1:{ports['s3']}"
    client = boto3.client(
        "s3",
        "us-east-1",
        endpoint_url=url,
        aws_access_key_id="test-id",
        aws_secret_access_key="test-secret",
        config=Config(retries={"max_attempts": 0}),
    )

    def works():
        assert server.poll() is None, (folder / "log").read_text()[-2000:]
        try:
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket="results")
            return client.put_object(Bucket="results", Key="ready", Body=b"yes")
        except (BotoCoreError, ClientError):
            return False

    try:
        eventually(works, 120)
        yield (
            {"endpointUrl": url, "bucketName": "results", "accessId": "test-id", "accessSecret": "test-secret"},
            client,
        )
    finally:
        server.kill()
        server.wait()


@pytest.fixture(scope="session")
def tiny_detector(tmp_path_factory):
    """The settings that load the SDK's real detector, tiny and random, and let its weak boxes through."""
    from stand_ins.tiny_models import save_detector

    save_detector(folder := tmp_path_factory.mktemp("detector"))
    (folder / "config.yaml").write_text("pipeline: {layout: {threshold: 0}}")
    return {"LAYOUT_MODEL": str(folder), "GLMOCR_CONFIG": str(folder / "config.yaml")}
