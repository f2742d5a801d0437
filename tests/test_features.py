import numpy as np
import pytest
from scipy import ndimage
from skimage.feature import local_binary_pattern
from skimage.filters import gabor_kernel
from sklearn.neighbors import KNeighborsClassifier
from support import SMALL, blobs

import jaxface
from jaxface.interfaces.examples import Examples
from jaxface.interfaces.keys import Keys
from jaxface.transforms import augment, lighting
from jaxface.transforms.augment import Augment
from jaxface.transforms.describe import Describe
from jaxface.transforms.descriptors import boosted_lbp
from jaxface.transforms.descriptors.boosted_lbp import BoostedWindows
from jaxface.transforms.descriptors.gabor import gabor
from jaxface.transforms.scaling import Centring, Scaling

NOISE = np.random.default_rng(0).integers(0, 256, (5, 32, 28), np.uint8)


def describe(function, images, **keys):
    return Describe(function, Keys(keys)).apply({}, images)


def bins(images):
    return describe(boosted_lbp.bins, images)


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
    state = Scaling(kind).fit(Examples(x, None))
    np.testing.assert_allclose(Scaling(kind).apply(state, new), expected[kind], rtol=1e-5)


def test_lbp_equals_scikit_images(demo):
    for images, most_ties in ((NOISE, 0.001), (demo.images()[:3], 0.01)):
        expected = np.stack([local_binary_pattern(image, 8, 2, "nri_uniform")[2:-2, 2:-2] for image in images])
        assert (bins(images)[:, 2:-2, 2:-2] != expected).mean() <= most_ties
    regions = bins(NOISE)[:, 2:-2, 2:-2].reshape(5, 7, 4, 6, 4).swapaxes(2, 3).reshape(5, 42, 16)
    expected = (regions[..., None] == np.arange(59)).mean(axis=2).reshape(5, 7, 6, 59)
    np.testing.assert_allclose(describe(jaxface.lbp, NOISE), expected, atol=1e-7)


def test_the_studys_window_count():
    assert len(BoostedWindows().candidates((150, 110))) == 9785


def test_boostings_votes_equal_plain_chi2():
    images = np.random.default_rng(0).integers(0, 256, (37, 20, 30), np.uint8)
    codes, members = bins(images), np.arange(37) % 3 == np.arange(3)[:, None]
    windows = BoostedWindows().candidates((20, 30))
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
    picks = BoostedWindows().fit(Examples(bins(images), labels))["windows"]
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
    described = describe(jaxface.hog, NOISE, cell=4, orientations=6)[0]
    np.testing.assert_allclose(described**2, cells / (energy + energy.mean()), atol=1e-4)


def test_gabor_equals_direct_convolution():
    image = (NOISE[0] - NOISE[0].mean()) / NOISE[0].std()
    kernel = gabor_kernel(0.25 / np.sqrt(2), np.pi / 3)
    energy = np.hypot(ndimage.convolve(image, kernel.real), ndimage.convolve(image, kernel.imag))
    described = describe(gabor, NOISE, cell=4, orientations=3, scales=2)[0]
    np.testing.assert_allclose(described[..., 4], np.sqrt(energy.reshape(8, 4, 7, 4).mean((1, 3))), atol=1e-4)


@pytest.mark.parametrize("kind", ["global", "local"])
def test_lighting_takes_out_gain_and_offset(kind):
    dim = NOISE // 4
    assert abs(np.float32(lighting.normalize(dim, kind)) - lighting.normalize(3 * dim + 20, kind)).max() <= 1


def test_global_lighting_gives_each_image_one_mean_and_contrast():
    images = NOISE // np.uint8([1, 2, 3, 5, 8])[:, None, None]
    scores = (images - images.mean((1, 2), keepdims=True)) / images.std((1, 2), keepdims=True)
    np.testing.assert_allclose(lighting.normalize(images, "global"), 128 + 48 * scores, atol=0.51)


def test_centring_takes_each_persons_own_mean():
    x = np.float32([[1, 10], [5, 0], [3, 40], [7, 2], [8, 10]])
    centred = Centring().apply({}, x, np.array([4, 2, 4, 2, 4]))
    np.testing.assert_array_equal(centred, [[-3, -10], [-1, -1], [-1, 20], [1, 1], [4, -10]])


def test_a_centred_sweep_equals_scikit_learn_on_rows_centred_by_hand():
    faces = blobs()
    people = np.unique(faces.column("subject"), return_inverse=True)[1]
    faces.store[:] += 20 * np.random.default_rng(1).normal(size=(8, 60))[people]
    sweep = {"split.test_fraction": 0.4, "model.kind": "knn", "features": {"center": "person", "scaling": "none"}}
    run = jaxface.run(sweep, faces).isel(setting=0, fold=0, seed=0)
    x = np.stack([row - faces.store[people == person].mean(0) for row, person in zip(faces.store, people, strict=True)])
    test = run["role"].values == "test"
    peer = KNeighborsClassifier(1).fit(x[~test], run["label"].values[~test])
    np.testing.assert_array_equal(run["prediction"][test], peer.predict(x[test]))


def spot_offsets(spec):
    """Where a spot 20 pixels to the right of the centre lies in 300 altered copies, as (down, right)."""
    y, x = np.indices((61, 61))
    spot = np.uint8(255 * np.exp(-((y - 30) ** 2 + (x - 50) ** 2) / 4))
    copies = augment.altered(np.repeat(spot[None], 300, axis=0), spec, 1)
    return (np.array([ndimage.center_of_mass(image) for image in copies]) - 30).T


def test_scaling_moves_a_spot_along_its_radius():
    down, right = spot_offsets(Augment(scale=0.2))
    np.testing.assert_allclose(down, 0, atol=0.05)
    np.testing.assert_allclose([right.min(), right.max()], [16, 24], atol=0.25)


def test_rotation_moves_a_spot_around_the_centre():
    down, right = spot_offsets(Augment(rotate=30))
    np.testing.assert_allclose(np.hypot(down, right), 20, atol=0.1)
    degrees = np.degrees(np.arctan2(down, right))
    np.testing.assert_allclose([degrees.min(), degrees.max()], [-30, 30], atol=1.5)


def test_brightness_multiplies_each_copy_by_one_gain():
    image = np.uint8(NOISE[0] // 2 + 50)
    copies = augment.altered(np.repeat(image[None], 300, axis=0), Augment(brightness=0.3), 1)
    gains = copies.mean((1, 2)) / image.mean()
    np.testing.assert_allclose(copies, gains[:, None, None] * image, atol=0.7)
    np.testing.assert_allclose([gains.min(), gains.max()], [0.7, 1.3], atol=0.015)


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
        {"features.kind": "hog", "train.batch_size": 32, "train.epochs": 60},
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


def test_optional_mirroring_is_left_out_where_its_effect_on_the_labels_is_unknown():
    images = np.random.default_rng(0).integers(0, 256, (20, 6, 6), np.uint8)
    faces = {"images": images, "label": np.arange(20) % 2, "subject": np.arange(20) // 4}

    def mirrored_settings(optional, **keys):
        variant = {"name": "a", "optional": optional, "augment.mirror": [False, True]}
        results = jaxface.run({"model.kind": "ridge", "variant": [variant], **keys}, faces)
        return results.sizes["setting"] - 1, "mirror were left out" in results.attrs["findings"]

    assert mirrored_settings(True) == (0, True)
    assert mirrored_settings(True, data={"mirrored": "keep"}) == (1, False)
    with pytest.raises(jaxface.InputError, match="what does mirroring do"):
        mirrored_settings(False)
