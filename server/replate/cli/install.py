"""`replate install`: put the add-ons in their hosts."""

from typer import Typer

app = Typer(help="Install the add-on for a host.", no_args_is_help=True, rich_markup_mode=None)
