import numpy as np
import pytest
from scipy import ndimage
from skimage.feature import local_binary_pattern
from skimage.filters import gabor_kernel
from support import SMALL

import jaxface
from jaxface.features import augment, lighting
from jaxface.features.descriptors import boosted_lbp, gabor, hog, lbp
from jaxface.features.scaling import fit_scaler
from jaxface.config.files import read_sweep
from jaxface.spec.schema import Augment

NOISE = np.random.default_rng(0).integers(0, 256, (5, 32, 28), np.uint8)


def features(kind, **keys):
    return read_sweep({"features": {"kind": kind, **keys}}).rows[0].setting.features


@pytest.mark.parametrize("kind", ["none", "unit", "symmetric", "minmax", "zscore"])
def test_scalings_follow_their_formulas(kind):
    x = np.random.default_rng(0).uniform(0, 255, (600, 4)) * [1, 0.01, 1, 0] + [0, 200, 0, 77.7]
    x, new = np.float32(x), np.float32([[300, 190, -5, 80]])
    with np.errstate(all="ignore"):
        expected = {
            "none": new, "unit": new / 255, "symmetric": 2 * new / 255 - 1,
            "minmax": np.where([1, 1, 1, 0], 2 * (new - x.min(0)) / np.ptp(x, axis=0) - 1, 0),
            "zscore": np.where([1, 1, 1, 0], (new - x.mean(0, float)) / x.std(0, float, ddof=1), 0),
        }  # fmt: skip
    np.testing.assert_allclose(fit_scaler(x, kind)(new), expected[kind], rtol=1e-5)


def test_lbp_equals_scikit_images(demo):
    for images, most_ties in ((NOISE, 0.001), (demo.images()[:3], 0.01)):
        expected = np.stack([local_binary_pattern(image, 8, 2, "nri_uniform")[2:-2, 2:-2] for image in images])
        assert (boosted_lbp.describe(images, None)[:, 2:-2, 2:-2] != expected).mean() <= most_ties
    regions = boosted_lbp.describe(NOISE, None)[:, 2:-2, 2:-2].reshape(5, 7, 4, 6, 4).swapaxes(2, 3).reshape(5, 42, 16)
    expected = (regions[..., None] == np.arange(59)).mean(axis=2).reshape(5, 2478)
    np.testing.assert_allclose(lbp.describe(NOISE, features("lbp")), expected, atol=1e-7)


def test_the_studys_window_count():
    assert len(boosted_lbp.candidates(features("boosted-lbp"), (150, 110))) == 9785


def test_boostings_votes_equal_plain_chi2():
    images = np.random.default_rng(0).integers(0, 256, (37, 20, 30), np.uint8)
    codes, members = boosted_lbp.describe(images, None), np.arange(37) % 3 == np.arange(3)[:, None]
    windows = boosted_lbp.candidates(features("boosted-lbp"), (20, 30))
    votes = boosted_lbp.vote(codes, members, windows)
    for number, window in enumerate(windows):
        h = np.float64(boosted_lbp.extract(codes, window[None]))
        for member, voted in zip(members, votes[:, number], strict=True):
            near, far = (
                ((h - mean) ** 2 / (h + mean + 1e-30)).sum(1) for mean in (h[member].mean(0), h[~member].mean(0))
            )
            assert ((near < far) == voted)[abs(near - far) > 1e-5].all()


def test_boosting_finds_a_planted_patch():
    images, labels = np.random.default_rng(0).integers(0, 256, (160, 48, 48), np.uint8), np.arange(160) % 2
    images[labels == 1, 28:40, 8:20] = np.arange(12) * 20
    picks = boosted_lbp.select(boosted_lbp.describe(images, None), labels, features("boosted-lbp"))
    assert len(picks) == 2
    for top, left, bottom, right, _ in picks:
        assert max(top, 28) < min(bottom, 40) and max(left, 8) < min(right, 20)


def test_hog_equals_a_plain_loop():
    image, cells = np.float64(NOISE[0]), np.zeros((8, 7, 6))
    for y, x in np.ndindex(image.shape):
        down = image[y + 1, x] - image[y - 1, x] if 0 < y < 31 else 0
        across = image[y, x + 1] - image[y, x - 1] if 0 < x < 27 else 0
        closeness = abs(np.cos(np.arctan2(down, across) - np.arange(6) * np.pi / 6)) - np.cos(np.pi / 6)
        cells[max((y - 2) // 4, 0) : (y + 2) // 4 + 1, max((x - 2) // 4, 0) : (x + 2) // 4 + 1] += np.hypot(
            down, across
        ) * closeness.clip(0)
    energy = np.sqrt(ndimage.uniform_filter((cells**2).sum(2), 3, mode="constant"))[..., None]
    described = hog.describe(NOISE, features("hog", cell=4, orientations=6))[0]
    np.testing.assert_allclose(described**2, (cells / (energy + energy.mean())).ravel(), atol=1e-4)


def test_gabor_equals_direct_convolution():
    image = (NOISE[0] - NOISE[0].mean()) / NOISE[0].std()
    kernel = gabor_kernel(0.25 / np.sqrt(2), np.pi / 3)
    energy = np.hypot(ndimage.convolve(image, kernel.real), ndimage.convolve(image, kernel.imag))
    described = gabor.describe(NOISE, features("gabor", cell=4, orientations=3, scales=2))[0].reshape(8, 7, 6)
    np.testing.assert_allclose(described[..., 4], np.sqrt(energy.reshape(8, 4, 7, 4).mean((1, 3))), atol=1e-4)


@pytest.mark.parametrize("kind", ["global", "local"])
def test_lighting_takes_out_gain_and_offset(kind):
    dim = NOISE // 4
    assert abs(np.float32(lighting.normalize(dim, kind)) - lighting.normalize(3 * dim + 20, kind)).max() <= 1


def test_shifts_stay_in_range_and_odd_copies_are_mirrored():
    dot = np.zeros((200, 21, 41), np.uint8)
    dot[:, 9:12, 9:12] = 255
    for copy, centre in ((2, 10), (1, 30)):
        moved = np.array(
            [ndimage.center_of_mass(image) for image in augment.altered(dot, Augment(shift=0.1, mirror=True), copy)]
        )
        np.testing.assert_allclose(abs(moved - (10, centre)).max(axis=0), (2.1, 4.1), atol=0.15)


@pytest.mark.parametrize(
    "keys",
    [
        {"features.kind": "lbp"},
        {"features.kind": "hog"},
        {"features.kind": "gabor"},
        {"features.kind": "boosted-lbp"},
        {"model.kind": "linear"},
        {"model.kind": "convnet", "train.epochs": 12},
        {"model.activation": "relu"},
        {"projection.kind": "lsda"},
        {"train.optimizer": "rprop", "train.epochs": 100},
        {"train.loss": "hinge"},
        {"augment.mirror": True, "image.lighting": "local"},
    ],
    ids=str,
)
def test_each_choice_learns_on_its_own(demo, keys):
    sweep = {"seeds": 2, "image": {"height": 30, "width": 32}, "split": {"test_fraction": 0.33}}
    assert jaxface.run(sweep | keys, demo)["test_accuracy"].mean() > 0.5


def test_an_optional_centred_variant_is_left_out_where_people_are_unknown(demo):
    faces = demo.where({"eyes": "open"})
    del faces.table["subject"]
    variants = [{"name": "centred", "optional": True, "features.center": "person"}, {"name": "plain"}]
    results = jaxface.run({"image": SMALL, "model.kind": "knn", "variant": variants}, faces)
    assert results["variant"].values.tolist() == ["plain"]
    assert "centred was left out" in results.attrs["findings"]
