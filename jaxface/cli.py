"""The `jaxface` command. Each command imports what it needs, so that help and mistakes answer at once."""

import errno
import gc
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from jaxface import __version__
from jaxface.base.errors import InputError
from jaxface.base.terminal import one_line, say, set_stdout_encoding
from jaxface.engine.compile_cache import keep_compiled_programs

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
Set = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override one key; repeatable.")]
Source = Annotated[
    str | None, typer.Option(metavar="SOURCE", help="demo, cmu, a folder, an archive, a table, an .npz or a .mat.")
]
OwnSweep = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The sweep file that names your own network or features.")
]


@app.callback(invoke_without_command=True)
def options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Train many small models on face images at once, and test them on people they never saw."""
    if version:
        print(f"jaxface {__version__}")
        raise typer.Exit


@app.command()
def run(
    context: typer.Context,
    sweep: Annotated[str, typer.Argument(help="A TOML file, or the name of a shipped sweep.")],
    data: Source = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="[default: reports/<sweep name>]")] = None,
    assignments: Set = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check everything and print the plan.")] = False,
    no_report: Annotated[bool, typer.Option("--no-report", help="Write only results.nc and the CSV files.")] = False,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    memory: Annotated[float | None, typer.Option(metavar="GB", min=0.001, help="Memory for a block of runs.")] = None,
) -> None:
    """Train a sweep, print its table, and write its results and report."""
    from jaxface.config.files import parse_overrides, read_sweep
    from jaxface.report import painters

    if data is not None:
        _check_source(data)
    if not (dry_run or no_report):
        painters.start()
        context.call_on_close(painters.stop)
    parsed = read_sweep(sweep, parse_overrides(assignments or ()))

    from jaxface.results.folder import default_folder
    from jaxface.running.study import prepare

    study = prepare(parsed, data)
    out = out or default_folder(parsed.name, study.identity)
    study.announce()

    from jaxface.report.terminal import print_results
    from jaxface.running import experiment

    if dry_run:
        print(experiment.describe_plan(study, out, memory))
        return
    print_results(experiment.run_study(study, out, not no_report, cluster, memory))
    say(f"Wrote {out if no_report else out / 'report.html'}")


@app.command()
def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="The folders of finished runs.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to write; needed to compare runs.")] = None,
) -> None:
    """Rebuild a run's report from its stored results, or compare several runs."""
    from jaxface.report import terminal, write

    if len(folders) == 1:
        if out is None:
            out = folders[0] if folders[0].is_dir() else folders[0].parent
        terminal.print_results(write.rebuild(folders[0], out))
    elif out is None:
        raise InputError("comparing runs needs a folder of its own; add --out DIR.")
    else:
        from jaxface.report.compare import write_comparison

        comparison = write_comparison(folders, out)
        terminal.print_sections(section for section in comparison.sections if section.tables)
        print(one_line(comparison.lead))
    say(f"Wrote {out / 'report.html'}")


@app.command()
def inspect(
    source: Annotated[str, typer.Argument(help="A source of faces, or a sweep file whose data and crop to show.")],
    assignments: Set = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="[default: reports/inspect-<source>]")] = None,
) -> None:
    """Count a data set's images, audit it, and draw a contact sheet of what a model will see."""
    from jaxface.config.files import parse_overrides
    from jaxface.config.preview import read_preview

    overrides = parse_overrides(assignments or ())
    if source.lower().endswith(".toml"):
        data, view, lighting = read_preview(source, overrides)
    else:
        data, view, lighting = read_preview({}, overrides)
        data = data.model_copy(update={"source": source})

    from jaxface.report.inspection import inspect_faces

    say(f"Wrote {inspect_faces(data, view, lighting, out)}")


@app.command()
def sweeps(name: Annotated[str | None, typer.Argument(help="Print this sweep, to start from.")] = None) -> None:
    """List the shipped sweeps, or print one."""
    from jaxface.config.files import find, parse, shipped

    if name:
        set_stdout_encoding("utf-8")
        print(find(name).read_text(encoding="utf-8"), end="")
        return
    for sweep, path in shipped().items():
        print(f"{sweep:<22}{parse(path)['title']}")


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a finished run.")],
    model: Annotated[Path, typer.Argument(help="The file to write.")],
    variant: Annotated[str | None, typer.Option(help="Take this variant's best setting.")] = None,
    setting: Annotated[int | None, typer.Option(help="Take the setting with this number.")] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Save an ensemble of this many seeds.")] = 1,
    data: Source = None,
    sweep: OwnSweep = None,
) -> None:
    """Refit the best setting on all the data, and save it as one file."""
    from jaxface.deploy.refit import export

    print(export(folder, model, variant=variant, setting=setting, seeds=seeds, data=data, sweep=sweep).describe())
    say(f"Wrote {model}")


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A file that `jaxface export` wrote.")],
    images: Annotated[
        list[Path], typer.Argument(metavar="IMAGE...", help="Images, videos, folders, or one archive, CSV or .npz.")
    ],
    csv: Annotated[bool, typer.Option("--csv", help="Print UTF-8 CSV in place of a table.")] = False,
    people: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="Who is pictured, such as '{subject}/*', for a centred model.")
    ] = None,
    every: Annotated[int, typer.Option(metavar="N", min=1, help="Of a video, take one frame in N.")] = 1,
    draw: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the images there, with boxes and labels drawn.")
    ] = None,
    sweep: OwnSweep = None,
) -> None:
    """Print each face's label and class scores, and for a labelled manifest the metrics too."""
    from jaxface.deploy.model import load_model
    from jaxface.report.printing import print_columns

    if csv:
        set_stdout_encoding("utf-8")
    columns, checked = load_model(model, sweep=sweep).tabulate(images, people, every, draw)
    print_columns(columns, csv)
    if checked is not None and csv:
        say(checked.sentence)
    elif checked is not None:
        print(one_line(checked.sentence))
    if draw is not None:
        say(f"Wrote {draw}")


def main() -> None:
    # Importing the scientific libraries makes many objects and little garbage.
    gc.set_threshold(2_000_000)
    keep_compiled_programs()
    warnings.filterwarnings("ignore", module="PIL")
    set_stdout_encoding()
    try:
        app(prog_name="jaxface")
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            _fail(f"{error.strerror}. Finished work is kept: free some space and run the same command again.", 1)
        _fail(f"{error.strerror}: {error.filename}" if error.filename else str(error), 2)
    finally:
        gc.freeze()


def _check_source(source: str) -> None:
    """Refuse a mistyped path at once, since reading the sweep imports JAX."""
    from jaxface.data.options import NAMED_SOURCES

    if source not in NAMED_SOURCES and not Path(source).expanduser().exists():
        raise InputError(
            f"the data source {source} does not exist; name a folder, an archive, a table, an .npz, 'cmu' or 'demo'."
        )


def _fail(message: str, code: int) -> None:
    for line in f"jaxface: {message}".splitlines():
        say(line)
    sys.exit(code)
