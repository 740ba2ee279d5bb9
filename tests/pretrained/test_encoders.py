import hashlib
import os
import subprocess
import sys
import threading
from contextlib import nullcontext
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec

import pytest
from typer.testing import CliRunner

from topotrace.cli import app
from topotrace.errors import FileError, TopoTraceError
from topotrace.pretrained import encoders
from topotrace.pretrained.encoders import DINO, SAM

needs_extra = pytest.mark.skipif(
    not (find_spec("torch") and find_spec("transformers")), reason="needs the pretrained extra"
)


@pytest.fixture(autouse=True)
def own_config(tmp_path, monkeypatch):
    monkeypatch.setenv(encoders.CONFIG_VARIABLE, str(tmp_path / "config"))


def run_python(code, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_weight_free_work_imports_none_of_the_extra():
    printed = run_python("""
import sys
import topotrace as tt
from topotrace import samples
from topotrace.cli import app
from typer.testing import CliRunner

assert CliRunner().invoke(app, ["weights", "--help"]).exit_code == 0
model = tt.train([samples.blurred_donut()], [samples.donut_mask()], learner="densities")
assert tt.segment(samples.blurred_donut(), model=model) and tt.load_model
print(model.encoder, {"torch", "transformers", "huggingface_hub"} & set(sys.modules))
""")
    assert printed.strip() == "None set()"


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(encoders, "find_spec", lambda name: None)
    monkeypatch.setattr(encoders, "_loaded", {})
    assert not encoders.is_present(DINO)
    with pytest.raises(TopoTraceError, match=r'pip install "\.\[pretrained\]"'):
        encoders.load(DINO, may_download=True)
    done = CliRunner().invoke(app, ["weights", "dino"])
    assert done.exit_code == 1 and "pip install" in done.output


@needs_extra
def test_offline_there_is_a_remedy_and_a_folder_is_one(tmp_path):
    if not encoders.is_present(DINO):
        encoders.download(DINO)
    folder = encoders.weights_folder(DINO)
    printed = run_python(
        f"""
import sys
from topotrace.errors import TopoTraceError
from topotrace.pretrained.encoders import DINO, is_present, load, use_folder

print(is_present(DINO), "torch" in sys.modules)
for asked in (False, True):
    try:
        load(DINO, may_download=asked)
    except TopoTraceError as error:
        print(error)
use_folder(DINO, {str(folder)!r})
print(is_present(DINO))
""",
        HF_HUB_OFFLINE=1,
        HF_HUB_CACHE=tmp_path / "empty",
    )
    before, unasked, asked, after = printed.splitlines()
    assert (before, after) == ("False False", "True")
    assert "88 MB, Apache 2.0" in unasked and "topotrace weights dino" in unasked
    assert "online" in asked and "--folder" in asked
    # The other process's choice is remembered.
    assert encoders._folder_note(DINO).read_bytes() == os.fsencode(folder.resolve())


def test_a_folder_of_other_weights_is_refused_and_not_remembered(tmp_path):
    with pytest.raises(FileError, match=r"must hold config\.json and model\.safetensors"):
        encoders.use_folder(SAM, tmp_path)
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.safetensors").write_bytes(b"half a download")
    done = CliRunner().invoke(app, ["weights", "sam", "--folder", str(tmp_path)])
    assert done.exit_code == 1 and "is not SAM 2.1" in done.output
    assert encoders.weights_folder(SAM) != tmp_path


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Give the files that a local stand-in for Hugging Face serves, by name."""
    hub = pytest.importorskip("huggingface_hub")
    files = {"config.json": b"{}", "model.safetensors": b"right"}
    digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            name = self.path.rpartition("/")[2]
            self.send_response(200 if name in files else 404)
            self.send_header("X-Repo-Commit", DINO.revision)
            self.send_header("ETag", digests.get(name, ""))
            self.send_header("Content-Length", len(files.get(name, b"")))
            self.end_headers()
            return files.get(name, b"")

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        endpoint = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(hub, "hf_hub_download", partial(hub.hf_hub_download, endpoint=endpoint))
        assert hub.hf_hub_url(DINO.repository, "a", endpoint=endpoint).startswith(endpoint)
        monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(hub.constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(encoders, "_SHA256", {(DINO, n): d for n, d in digests.items()})
        monkeypatch.setattr(encoders, "require_extra", lambda: None)
        monkeypatch.setattr(encoders, "_quietly", nullcontext)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield files
        server.shutdown()


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
def test_a_file_that_is_damaged_in_the_cache_is_fetched_again(served, name):
    encoders.download(DINO)
    path = encoders.weights_folder(DINO) / name
    path.write_bytes(b"damaged")
    with pytest.raises(TopoTraceError, match="damaged"):
        encoders.require(DINO)
    assert CliRunner().invoke(app, ["weights", "dino"]).exit_code == 0
    assert path.read_bytes() == served[name] and encoders.is_present(DINO)


def test_a_download_of_wrong_bytes_is_refused_and_can_be_repeated(served):
    served["model.safetensors"] = b"wrong"
    with pytest.raises(TopoTraceError, match="damaged"):
        encoders.download(DINO)
    assert not encoders.is_present(DINO)
    served["model.safetensors"] = b"right"
    encoders.download(DINO)
    assert encoders.is_present(DINO)


def test_listing_the_encoders_downloads_nothing(monkeypatch):
    monkeypatch.setattr(encoders, "weights_folder", lambda encoder: None)
    monkeypatch.setattr(encoders, "download", lambda encoder: pytest.fail("it downloaded"))
    output = CliRunner().invoke(app, ["weights"]).output
    assert output.count("not on this computer") == output.count("Apache 2.0") == 2
