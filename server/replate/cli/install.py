"""`replate install`: put the add-ons in their hosts."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer, echo

from replate.errors import ReplateError, UsageError

app = Typer(help="Install the add-on for a host.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def blender(
    program: Annotated[
        Path | None, Option("--blender", metavar="PROGRAM", help="By default, every Blender that can be found.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="ZIP", help="Only build the zip, as this file or in this folder.")
    ] = None,
) -> None:
    """Build the Video Sequencer add-on for this installation of replate, and install it."""
    from replate.home import state_dir
    from replate.install.blender import ZIP_NAME, build_zip, find_blenders, install

    if output and program:
        raise UsageError("--output only builds the zip, and --blender installs it: give one of them")
    place = output or state_dir()
    archive = build_zip((place if place.suffix == ".zip" else place / ZIP_NAME).absolute())
    versions = []
    for each in [program] if program else [] if output else find_blenders():
        try:
            versions.append(install(each, archive))
        except ReplateError as error:
            if program:
                raise
            echo(f"Skipped: {error}")
    if versions:
        echo(f"Installed in {', '.join(versions)}. Restart Blender, and press N in the Video Sequencer.")
    else:
        echo(f"Built {archive}\nDrag that file into the window of Blender 4.5 or later, and press OK.")


@app.command()
def nuke(
    to: Annotated[
        Path | None, Option(metavar="DIR", help="Write the plug-in to this folder, for NUKE_PATH. Default: ~/.nuke.")
    ] = None,
) -> None:
    """Install the plug-in for Nuke and Nuke Studio. Run it again after upgrading or moving replate."""
    from replate.install.nuke import install_for_user, write_plugin

    if to:
        folder = to.expanduser().absolute()
        write_plugin(folder)
        echo(f"Wrote the plug-in. Add {folder} to NUKE_PATH, and restart Nuke.")
    else:
        folder = install_for_user(Path.home() / ".nuke")
        echo(f"Installed in {folder}. Restart Nuke, and find Replate in the toolbar.")
    echo(f'To check it against your Nuke: nuke -t "{folder / "selftest.py"}"')
