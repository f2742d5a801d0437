import io
import os
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import jaxface
from jaxface.data.copies import likeness, neighbors
from jaxface.data.copies.groups import connect, find_blanks, find_copies
from jaxface.data.images.pixels import Reader
from jaxface.data.options import View


def as_jpeg(image, quality):
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return Image.open(buffer)


CHANGES = {
    "quality 90": lambda image: as_jpeg(image, 90),
    "quality 50": lambda image: as_jpeg(image, 50),
    "half": lambda image: image.resize((image.width // 2, image.height // 2), Image.Resampling.BILINEAR),
    "double": lambda image: image.resize((image.width * 2, image.height * 2), Image.Resampling.BICUBIC),
}


def shrunk(images):
    return np.stack([image.resize((32, 32), Image.Resampling.BILINEAR) for image in images])


def thumbnails_of(store):
    return Reader(store, [""] * len(store)).thumbnails(View(30, 32), None)


def lowest_in_component(count, pairs):
    graph = coo_array((np.ones(len(pairs)), tuple(np.transpose(pairs))), shape=(count, count))
    _, component = connected_components(graph, directed=False)
    _, first = np.unique(component, return_index=True)
    return first[component]


def alike_faces(demo, count, rng):
    """One face under different smooth patterns."""
    patterns = np.kron(rng.normal(0, 8, (count, 8, 8)), np.ones((1, 4, 4)))
    return np.uint8((demo.images(32, 32)[:1] * 0.7 + 40 + patterns).clip(0, 255))


def test_connect_agrees_with_scipy():
    rng = np.random.default_rng(0)
    chain = rng.permutation(3000)[:1000]
    pairs = np.r_[rng.integers(3000, size=(700, 2)), np.c_[chain[1:], chain[:-1]]]
    np.testing.assert_array_equal(connect(3000, map(tuple, pairs)), lowest_in_component(3000, pairs))
    assert connect(3, []).tolist() == [0, 1, 2]


def test_rows_identical_in_any_view_are_linked():
    first = np.array([[1, 1], [2, 2], [3, 3], [2, 2], [5, 5]])
    second = np.float32([[7], [8], [9], [6], [6]])
    assert find_copies(iter([first, second])).tolist() == [0, 1, 2, 1, 1]


@pytest.mark.parametrize("size", [(120, 128), (48, 48)])
@pytest.mark.parametrize("change", CHANGES)
def test_a_photograph_saved_again_or_resized_is_a_copy(demo, size, change):
    originals = [Image.fromarray(pixels) for pixels in demo.images(*size)[::7]]
    found = find_copies([], shrunk(originals + [CHANGES[change](image) for image in originals]))
    assert found.tolist() == 2 * list(range(len(originals)))


def test_a_small_change_in_one_place_is_another_shot(demo):
    before = demo.images(32, 32)[0]
    after = before.copy()
    after[19:21, 14:18] -= 30
    assert np.corrcoef(before.ravel(), after.ravel())[0, 1] > 0.99
    assert find_copies([], np.stack([before, after, before + 1])).tolist() == [0, 1, 0]


def check_people_stay_apart(thumbnails, people, most_joined):
    people = np.array(people)
    found = find_copies([], thumbnails)
    np.testing.assert_array_equal(people[found], people)
    assert (found != np.arange(len(found))).mean() < most_joined


def test_no_two_demo_people_are_joined(demo):
    check_people_stay_apart(thumbnails_of(demo.store), demo.column("subject"), most_joined=0.02)


def test_no_two_cmu_people_are_joined(cmu):
    faces = jaxface.load(cmu)
    check_people_stay_apart(thumbnails_of(faces.store), faces.column("subject"), most_joined=0.04)


def test_no_two_pointing04_people_are_joined():
    archive = Path(os.environ.get("JAXFACE_DATA", ""), "pointing04.tar.gz")
    if not archive.is_file():
        pytest.skip("JAXFACE_DATA names no folder with pointing04.tar.gz")
    with tarfile.open(archive) as files:
        for member in files:
            if member.name.endswith(".jpg") and "Front" not in member.name:
                Path(Path(member.name).name).write_bytes(files.extractfile(member).read())
    names = sorted(path.name for path in Path().glob("*.jpg"))
    assert len(names) == 2790
    people = [name[: len("person01")] for name in names]
    check_people_stay_apart(thumbnails_of([(name,) for name in names]), people, most_joined=0.005)


def test_the_trees_find_what_comparing_all_pairs_finds(demo):
    rng = np.random.default_rng(0)
    originals = alike_faces(demo, 3000, rng)
    again = shrunk(as_jpeg(Image.fromarray(pixels), 75) for pixels in originals[:300])
    thumbnails = rng.permutation(np.concatenate([originals, again]))
    vectors = likeness.signatures(thumbnails, np.arange(len(thumbnails)))
    close = np.argwhere(np.triu(vectors @ vectors.T >= 0.98, 1))
    expected = lowest_in_component(len(thumbnails), close[likeness.match_everywhere(thumbnails, close)])
    assert len(set(expected)) == len(originals)
    np.testing.assert_array_equal(find_copies([], thumbnails), expected)


def test_small_sets_get_exactly_their_nearest_earlier_rows():
    vectors = np.random.default_rng(0).normal(size=(200, 4))
    vectors = np.float32(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    expected = []
    for later in range(len(vectors)):
        similarity = vectors[:later] @ vectors[later]
        nearest = np.argsort(-similarity)[: neighbors.NEIGHBORS]
        expected += [[earlier, later] for earlier in nearest if similarity[earlier] >= 0.9]
    assert neighbors.find_close_pairs(vectors, 0.9).tolist() == expected


def test_one_image_thousands_of_times_is_one_group_from_few_pairs(demo):
    rng = np.random.default_rng(0)
    distinct = alike_faces(demo, 100, rng)
    noisy = distinct[7:8] + rng.integers(0, 3, (3000, 32, 32), np.uint8)
    thumbnails = np.concatenate([distinct, noisy, np.repeat(distinct[9:10], 3000, axis=0)])
    assert find_copies([], thumbnails).tolist() == [*range(100), *[7] * 3000, *[9] * 3000]
    pairs = neighbors.find_close_pairs(likeness.signatures(noisy, np.arange(3000)), 0.98)
    assert len(pairs) <= neighbors.NEIGHBORS * len(noisy)


def test_blank_frames_are_told_and_are_not_copies_of_each_other(demo):
    rng = np.random.default_rng(0)
    blanks = [Image.new("L", (48, 48), tone) for tone in (0, 0, 1, 255)]
    blanks += [as_jpeg(Image.fromarray(np.uint8(rng.normal(tone, 3, (48, 48)))), 60) for tone in (15, 15, 128)]
    face = demo.images(48, 48)[0]
    thumbnails = shrunk([*blanks, Image.fromarray(face // 8)])
    assert find_blanks(thumbnails).tolist() == [True] * 7 + [False]
    assert find_copies([], thumbnails).tolist() == list(range(8))
    assert find_copies([], thumbnails[:7]).tolist() == list(range(7))
    assert not find_blanks(thumbnails_of(demo.store)).any()
