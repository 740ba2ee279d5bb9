import numpy as np
import pytest

pytest.importorskip("cv2")
pytest.importorskip("torch")

import torch

from topotrace.evidence.generalist import layers
from topotrace.evidence.generalist.inputs import PLANES, input_planes
from topotrace.evidence.generalist.weights import load_weights
from training import pretrain, schedule
from training.export import export, plain_arrays
from training.network import Network
from training.samples import SIDE, Sample
from training.targets import make_targets


@pytest.fixture
def network():
    """Return a random network whose batch normalisation is far from the identity."""
    torch.manual_seed(0)
    network = Network().eval().requires_grad_(False)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            for values in (module.weight, module.running_var):
                values.uniform_(0.5, 1.5)
            for values in (module.bias, module.running_mean):
                values.normal_(0, 0.3)
    return network


def discs_sample(rng):
    rows, columns = np.indices((SIDE, SIDE)) + rng.integers(16, size=(2, 1, 1))
    inside = np.hypot(rows % 16 - 8, columns % 16 - 8) < 6
    planes = input_planes((inside + rng.normal(0, 0.1, inside.shape))[..., None])
    labels = inside * (1 + rows // 16 * 10 + columns // 16)
    return Sample(planes, make_targets(labels, inside), 0.0, False)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(pretrain, "_BATCH", 2)
    monkeypatch.setattr(pretrain, "_CROP", 32)


@pytest.mark.parametrize("radius", [None, 0.5, 4.0, 20.0])
def test_torch_and_the_packages_kernels_give_the_same_maps(network, radius):
    planes = np.random.default_rng(0).normal(size=(48, 80, PLANES)).astype(np.float32)
    batch = torch.from_numpy(planes).permute(2, 0, 1)[None]
    expected = network(batch, torch.tensor([radius or 0.0]))[0].permute(1, 2, 0).numpy()
    found = layers.forward(plain_arrays(network), planes[None], radius)[0]
    assert expected.std((0, 1)).min() > 0.1
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_export_writes_the_averaged_weights_in_the_layout_that_is_shipped(network, tmp_path):
    checkpoint = {"weights": Network().state_dict(), "average": network.state_dict()}
    torch.save(checkpoint, tmp_path / "run.pt")
    export(tmp_path / "run.pt", tmp_path)
    expected, shipped = plain_arrays(network), load_weights("network")
    with np.load(tmp_path / "network.npz") as written:
        assert set(written) == set(shipped)
        for name, values in written.items():
            assert values.shape == shipped[name].shape
            np.testing.assert_allclose(values, expected[name], rtol=1e-3, atol=1e-6)


def test_a_few_steps_lower_the_loss(small_batches):
    torch.manual_seed(0)
    network, pools = Network(), [pretrain.Pool(np.random.default_rng(0), discs_sample)]
    optimiser = pretrain.Optimiser(network)
    losses = [
        pretrain.train_step(network, optimiser, pretrain.next_batch(pools), 0.015) for _ in range(8)
    ]
    assert np.mean(losses[-2:]) < 0.9 * losses[0]


def test_training_goes_on_from_its_checkpoint(small_batches, monkeypatch, tmp_path):
    sample = discs_sample(np.random.default_rng(0))
    monkeypatch.setattr(pretrain, "generated_sample", lambda rng: sample)
    path = tmp_path / "run.pt"
    pretrain.pretrain(path, None, 1, (1.0, 1.0))
    first = torch.load(path, weights_only=True)
    pretrain.pretrain(path, None, 1, (0.0, 0.0))
    second = torch.load(path, weights_only=True)
    assert (first["steps"], second["steps"]) == (1, 2)
    assert torch.equal(first["weights"]["last.weight"], second["weights"]["last.weight"])


@pytest.mark.parametrize("done", [0, 500, 2_500, 9_000, 24_000, 10**6])
def test_a_stopped_schedule_goes_on_with_the_same_rates_and_data(done):
    def by_step(stages):
        return [
            (rate, float(stage.uses_real_images))
            for stage in stages
            for rate in np.linspace(*stage.rates, stage.steps, endpoint=False)
        ]

    expected = by_step(schedule.SCHEDULE)[done:]
    np.testing.assert_allclose(by_step(schedule.remaining_stages(done)), expected, atol=1e-12)
