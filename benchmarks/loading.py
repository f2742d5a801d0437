"""Reading users' files. Each load is the first of a new process, timed after its imports."""

import io

import numpy as np
from common import fresh_folder, main, process, row, table
from PIL import Image

import jaxface

TIMED = "import sys, time, numpy as np; {}; t = time.perf_counter(); {}; print(time.perf_counter() - t)"
OURS = TIMED.format("from jaxface import load; import rich.console", "load(sys.argv[1]).images(48, 64)")
FER = TIMED.format("from jaxface import load", "load(sys.argv[1]).images()")
PILLOW = TIMED.format(
    "from pathlib import Path; from PIL import Image",
    "np.stack([Image.open(p).convert('L').resize((64, 48), 2) for p in sorted(Path(sys.argv[1]).rglob('*.jpg'))])",
)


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


if __name__ == "__main__":
    main(jpegs, fer2013)
