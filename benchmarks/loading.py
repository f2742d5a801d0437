"""Reading users' files, and finding copies and faces.

Each load is the first of a new process, timed after its imports.
"""

import io
import shutil
import time
import tracemalloc

import numpy as np
from common import cmu_archive, fresh_folder, main, process, row, seconds, table
from PIL import Image

import jaxface
from jaxface.data.copies import thumbnails
from jaxface.data.copies.groups import find_copies
from jaxface.data.detection.detect import find_faces, load_detector
from jaxface.data.images.decode import open_image
from jaxface.data.images.faults import try_each

TIMED = "import sys, time, numpy as np; {}; t = time.perf_counter(); {}; print(time.perf_counter() - t)"
OURS = TIMED.format("from jaxface import load; import rich.console", "load(sys.argv[1]).images(48, 64)")
FER = TIMED.format("from jaxface import load", "load(sys.argv[1]).images()")
PILLOW = TIMED.format(
    "from pathlib import Path; from PIL import Image",
    "np.stack([Image.open(p).convert('L').resize((64, 48), 2) for p in sorted(Path(sys.argv[1]).rglob('*.jpg'))])",
)
DETECTION_SAMPLE = 150


def timed(script, source, cache=None):
    _, memory, printed = process("-c", script, source, cache=cache)
    return float(printed), round(memory)


def jpegs():
    """Synthetic colour images with sensor-like noise, about 60 kB each."""
    rng, contents = np.random.default_rng(0), []
    for image in jaxface.load("demo").take(np.arange(100)).images(480, 640):
        noisy = image[..., None] * [1, 0.85, 0.7] + rng.normal(0, 3, (480, 640, 3))
        Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(buffer := io.BytesIO(), "JPEG", quality=90)
        contents.append(buffer.getvalue())
    table(
        "JPEGs of 640×480",
        "Pillow loop s",
        "first load s",
        "times faster",
        "peak MB",
        "second load s",
        "times faster than the first",
    )
    for count in (500, 5000):
        folder, cache = fresh_folder(), fresh_folder()
        for i in range(count):
            (folder / f"class{i % 5}").mkdir(exist_ok=True)
            (folder / f"class{i % 5}/{i}.jpg").write_bytes(contents[i % 100])
        (plain, _), (first, memory), (second, _) = (
            timed(PILLOW, folder),
            timed(OURS, folder, cache),
            timed(OURS, folder, cache),
        )
        row(f"{count:,}", plain, first, plain / first, memory, second, first / second)


def fer2013():
    rows = [" ".join(map(str, image.ravel())) for image in jaxface.load("demo").images(48, 48)]
    table("rows of a FER2013 file", "first load s", "second load s", "peak MB")
    for count in (3589, 35887):
        path = fresh_folder() / "fer2013.csv"
        path.write_text("emotion,pixels,Usage\n" + "".join(f"{i % 7},{rows[i % 480]},Training\n" for i in range(count)))
        (first, memory), (second, _) = timed(FER, path), timed(FER, path)
        row(f"{count:,}", first, second, memory)


def write_aligned_faces(folder, count):
    """JPEGs of 48×48 that are all one synthetic face under different smooth patterns, and so much alike.

    One in 50 is a copy of an earlier one: saved at quality 50, halved or doubled. Another one in 20 is the first
    image again, each time at a random quality. Returns the paths, and the row that each one is a copy of.
    """
    rng = np.random.default_rng(0)
    face = jaxface.load("demo").images(48, 48)[0] * 0.7 + 40
    paths = [str(folder / f"{i}.jpg") for i in range(count)]
    originals = np.arange(count)
    for i, path in enumerate(paths):
        quality = 90
        if i % 20 == 19:
            originals[i] = 0
            image = Image.open(paths[0])
            quality = int(rng.integers(50, 100))
        elif i % 50 == 25:
            originals[i] = 2 * rng.integers(1, i // 2)  # Even rows are never copies.
            side, quality = [(48, 50), (24, 90), (96, 90)][i // 50 % 3]
            image = Image.open(paths[originals[i]]).resize((side, side))
        else:
            pattern = Image.fromarray(rng.normal(0, 10, (8, 8)).astype(np.float32)).resize((48, 48))
            image = Image.fromarray((face + np.asarray(pattern)).clip(0, 255).astype(np.uint8))
        image.save(path, quality=quality)
    return paths, originals


def time_copies(count):
    folder = fresh_folder()
    paths, originals = write_aligned_faces(folder, count)
    decoded = [None] * count

    def decode(i):
        decoded[i] = np.asarray(open_image(paths[i], None).image)

    def decode_in_a_loop():
        for i in range(count):
            decode(i)

    def shrink():
        for i, image in enumerate(decoded):
            small[i] = thumbnails.shrink(Image.fromarray(image))

    # Threads may lose on files this small, so the quicker way counts.
    decoding = min(seconds(decode_in_a_loop), seconds(lambda: try_each(count, decode, "Decoding")))
    shutil.rmtree(folder)
    small = np.empty((count, thumbnails.SIDE, thumbnails.SIDE), np.uint8)
    shrinking = seconds(shrink)
    pixels = np.stack([np.asarray(Image.fromarray(image).resize((48, 48))) for image in decoded])
    searching = seconds(lambda: find_copies([pixels], small))

    tracemalloc.start()
    found = find_copies([pixels], small)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    is_copy = originals != np.arange(count)
    is_found = found == found[originals]
    row(
        f"{count:,}",
        decoding,
        shrinking,
        searching,
        (shrinking + searching) / decoding,
        round(peak_bytes / 2**20),
        f"{is_found[is_copy & (originals > 0)].mean():.2%}",
        f"{is_found[is_copy & (originals == 0)].mean():.2%}",
        int((originals[found] != originals).sum()),
    )


def copies():
    """Finding copies, which is making thumbnails and searching them, against decoding the same files."""
    table(
        "aligned JPEGs of 48×48",
        "decoding s",
        "thumbnails s",
        "search s",
        "both, over decoding",
        "search's peak MB",
        "copies found",
        "repeats of one image found",
        "wrongly joined",
    )
    for count in (36_000, 360_000):
        time_copies(count)


def time_detector(title, detector, images):
    """Print a row, and return the CPU milliseconds for each image, which include decoding it."""
    load_detector(detector)
    began = time.process_time()
    counts = np.array([len(find_faces(image, detector)) for image in images])
    milliseconds = 1000 * (time.process_time() - began) / len(images)
    row(title, detector, f"{len(images):,}", milliseconds, int((counts == 0).sum()), int((counts > 1).sum()))
    return milliseconds


def detection():
    """YuNet against the cascade, on one thread. The cascade is slow, so they are compared on samples."""
    rng = np.random.default_rng(0)
    cmu = jaxface.load(cmu_archive())
    pointing = jaxface.load(cmu_archive().with_name("pointing04.tar.gz"))
    sets = {
        "Pointing'04": [files[-1] for files in pointing.store],
        "CMU": [files[-1] for files in cmu.store],
        "CMU cut to the face, 48×48": cmu.images(48, 48, crop="face"),
    }
    table("images", "detector", "count", "CPU ms each", "missed", "with several faces")
    speedups = {}
    for title, images in sets.items():
        time_detector(title, "yunet", images)
        sample = [images[i] for i in rng.choice(len(images), DETECTION_SAMPLE, replace=False)]
        yunet = time_detector(f"{title}, a sample", "yunet", sample)
        cascade = time_detector(f"{title}, a sample", "cascade", sample)
        speedups[title] = cascade / yunet
    table("sample", "YuNet, times faster")
    for title, speedup in speedups.items():
        row(title, speedup)


if __name__ == "__main__":
    main(jpegs, fer2013, copies, detection)
