"""The `bagflow` command. Commands import what they need, so that --help is instant."""

import gc
import os
import shlex
import shutil
import sys
from enum import StrEnum
from pathlib import Path
from time import time
from typing import Annotated

import typer

from bagflow import __version__
from bagflow.errors import plain_errors
from bagflow.utils.log import log_to_terminal

app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
Out = Annotated[Path, typer.Option(file_okay=False, metavar="DIR", help="Where to write.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"bagflow {__version__}")
        raise typer.Exit


@app.callback()
def bagflow(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """From slides or CT volumes and a label sheet to a multiple-instance model, heatmaps and a report."""
    log_to_terminal()


@app.command(
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True}, add_help_option=False
)
def run() -> None:
    """Run the study in this folder, or the demo."""
    from bagflow.commands.run import run_study

    with plain_errors():
        run_study(sys.argv[sys.argv.index("run") + 1 :])  # Typer would drop a `--`


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A copy of results/<study>/models/<model>.")],
    inputs: Annotated[
        list[Path],
        typer.Argument(
            exists=True,
            metavar="SLIDE_OR_SHEET...",
            help="Slides, volumes or feature files, or folders or sheets of them.",
        ),
    ],
    out: Out,
    mpp: Annotated[float | None, typer.Option(help="µm per pixel, in place of every slide's own.")] = None,
    store: Annotated[Path | None, typer.Option(help="Where features are kept. By default in --out.")] = None,
    weights: Annotated[
        Path | None, typer.Option(help="The encoder's weights, in place of the download.")
    ] = None,
    configfile: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="For `columns`, `slides`, `device` and such."),
    ] = None,
    clinical: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="The patients' table, for a model with covariates."),
    ] = None,
    separate_ids: Annotated[
        bool, typer.Option("--separate-ids", help="These patients are numbered apart from the model's.")
    ] = False,
    cores: Annotated[int | None, typer.Option(min=1, help="By default, all.")] = None,
    snakemake: Annotated[
        str | None,
        typer.Option(metavar="ARGS", help="Run as jobs, as in --snakemake='--profile profiles/slurm'."),
    ] = None,
) -> None:
    """Apply a trained model to new samples. With labels, also validate it. Run it again to resume."""
    from bagflow.utils.threads import available_threads

    os.environ["OMP_NUM_THREADS"] = str(threads := available_threads(cores))  # before torch is imported
    from bagflow.commands.predict import plan_prediction, predict, with_clinical
    from bagflow.commands.summary import closing_lines
    from bagflow.config import read_yaml

    started = time()
    with plain_errors():
        config = read_yaml(configfile) if configfile else {}
        if store:
            config["store"] = str(store)
        if weights:
            config["encoder"] = config.get("encoder", {}) | {"weights": str(weights)}
        plan = plan_prediction(model, inputs, out, with_clinical(config, inputs, clinical), mpp, separate_ids)
        if snakemake is not None:
            from bagflow.commands.run import run_snakemake

            os.environ.update(BAGFLOW_MANIFEST=str(plan.freeze()), BAGFLOW_MODEL=str(model))
            run_snakemake("predict.smk", shlex.split(snakemake))
        predict(plan, model, threads)
    print(*closing_lines([out], started), sep="\n")


@app.command()
def view(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="A study, a target, an external cohort or a prediction.")
    ],
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="By default, the folder's own.")] = None,
    blinded: Annotated[bool, typer.Option("--blinded", help="Open with outcomes and calls hidden.")] = False,
    scans: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, metavar="DIR", help="Where the slides have moved to."),
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(file_okay=False, metavar="DIR", help="Write a folder that opens with no server."),
    ] = None,
    pseudonyms: Annotated[bool, typer.Option("--pseudonyms", help="Export no id or file name.")] = False,
    key: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="The pseudonyms' key. By default, FOLDER/pseudonyms.csv."),
    ] = None,
    cases: Annotated[int | None, typer.Option(min=1, help="Export only the first cases of the list.")] = None,
    mpp: Annotated[
        float | None, typer.Option(min=0.01, help="µm per pixel of the exported tissue. By default, 2.")
    ] = None,
) -> None:
    """Look at slides or scans with their scores in a browser, from overview to cells."""
    if not export and (pseudonyms or key or cases or mpp):
        sys.exit("--pseudonyms, --key, --cases and --mpp shape an export. Add --export DIR.")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own keeps 50 MB for each thread
    gc.disable()  # imports leave no garbage, and looking for it delays the first view
    from bagflow.viewer.site import Site

    gc.freeze()
    gc.enable()
    with plain_errors():
        site = Site(folder, scans, blinded)
        if export:
            from bagflow.utils.threads import available_threads
            from bagflow.viewer.export import MPP, write_export

            key = key or (site.default_key if pseudonyms else None)
            page = write_export(site, export, mpp or MPP, cases, key, available_threads(8))
            print(f"Open {page} in a browser.")
        else:
            from bagflow.viewer.server import serve

            serve(site, port)


class Format(StrEnum):
    CLAM = "clam"
    TRIDENT = "trident"
    STAMP = "stamp"


@app.command()
def export(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="results/<study>, once it has features.")],
    layout: Annotated[Format, typer.Option("--format", case_sensitive=False, help="Whose layout to write.")],
    out: Out,
) -> None:
    """Write a study's features and labels for CLAM, TRIDENT or STAMP."""
    from bagflow.study.export import export

    with plain_errors():
        print(f"The files are listed in {export(study, layout.value, out)}.")


@app.command()
def clean(
    store: Annotated[Path, typer.Argument(help="The config's `store`.")] = Path("results/_store"),
    delete: Annotated[bool, typer.Option("--delete", help="Remove them. Without this, only list.")] = False,
    forget_missing: Annotated[
        bool, typer.Option("--forget-missing", help="Take studies that cannot be found for deleted.")
    ] = False,
) -> None:
    """List the features that no study uses any more, and what killed jobs left behind."""
    from bagflow.study.clean import leftovers, size_bytes
    from bagflow.utils.files import discard

    with plain_errors():
        found = leftovers(store, forget_missing)
    sizes = {path: size_bytes(path) for path in found.paths}
    for path, size in sizes.items():
        print(f"{size / 1e6:10,.1f} MB  {path}")
        if delete:
            discard(path)
    outcome = "removed" if delete else "can be removed with --delete"
    print(f"{len(sizes):,} items, {sum(sizes.values()) / 1e9:,.2f} GB, {outcome}.")
    for folder in found.missing_studies:
        print(f"The features of {folder} are kept, since it may only have moved.")
    if found.missing_studies:
        print("If those studies are gone for good, add --forget-missing.")


@app.command()
def doctor(
    encoder: Annotated[str, typer.Option(help="As a config's `encoder.name`.")] = "resnet50",
    weights: Annotated[Path | None, typer.Option(help="Its weights, in place of the download.")] = None,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    cores: Annotated[int | None, typer.Option(min=1, help="By default, all.")] = None,
) -> None:
    """Check each fast path against the plain one on this machine, and print the rates."""
    from bagflow.commands.doctor import doctor

    with plain_errors():
        sys.exit(int(not doctor(encoder, weights, device, cores)))


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(file_okay=False, metavar="DIR")],
    example: Annotated[bool, typer.Option("--example", help="Generate the tutorial's study in DIR.")] = False,
) -> None:
    """Start a study in DIR: a commented config, a sheet to fill in, and the cluster profiles."""
    from bagflow.commands.run import workflow_root
    from bagflow.config import Config
    from bagflow.config_template import commented

    if example:
        from bagflow.datasets.tutorial import write_example

        with plain_errors():
            write_example(folder)
        print(f"The tutorial's synthetic slides, tables and config are in {folder}. In that folder:")
        print("  bagflow run check\n  bagflow run")
        return
    config, sheet, profiles = (folder / name for name in ("config.yaml", "samples.csv", "profiles"))
    if config.exists():
        sys.exit(f"{config} exists already, and was left as it is. Choose another folder.")
    name = Config(samples=sheet).name  # written out, so that the study outlives a renamed folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
        config.write_text(commented(Config(samples=Path(sheet.name), study=name)), encoding="utf-8")
        if not sheet.exists():
            sheet.write_text("path,label,patient_id\n", encoding="utf-8")
        if not profiles.exists():
            shutil.copytree(workflow_root() / "workflow" / "profiles", profiles)
    except OSError as error:
        sys.exit(f"{folder} cannot be written to: {error.strerror}.")
    print(f"List your slides or volumes in {sheet}. Then, in that folder:")
    print("  bagflow run check")
    print("  bagflow run")


@app.command()
def camelyon16(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, metavar="DIR")],
    out: Annotated[Path, typer.Option(help="The sheet to write.")] = Path("camelyon16.csv"),
    official_split: Annotated[bool, typer.Option("--official-split/--cross-validation")] = True,
) -> None:
    """Write a sheet for the Camelyon16 data set in DIR, as it was downloaded."""
    from bagflow.datasets.camelyon16 import write_sheet

    with plain_errors():
        print(*write_sheet(folder, out, official_split), sep="\n")
