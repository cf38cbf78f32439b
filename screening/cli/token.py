import click

from screening.cli._service import ROW_NUMBER
from screening.cli._users import changing, chosen_sites, print_table

EXAMPLES = """\b
Examples:
  screening token add jdoe --label "Monthly report" --days 90
  screening token add room2 --send-only --label "Camera in room 2"
  screening token list
  screening token revoke 3
"""


@click.group(epilog=EXAMPLES)
def token() -> None:
    """Manage the tokens with which programs use the API and STOW-RS."""


@token.command()
@click.argument("user")
@click.option("--label", default="", help="What it is for.")
@click.option("--days", type=click.IntRange(1, 36500), help="How long it lasts.  [default: until it is revoked]")
@click.option("--send-only", is_flag=True, help="It may send photographs by STOW-RS, and read nothing.")
@click.option("--site", "sites", multiple=True, help="Only this of the user's sites. A sender's photographs go there.")
def add(user: str, label: str, days: int | None, send_only: bool, sites: tuple[str, ...]) -> None:
    """Print a new token that acts as USER. It is shown only this once."""
    from screening.web.auth import accounts, tokens

    with changing() as (session, by):
        holder, chosen = accounts.find_user(session, user), chosen_sites(sites, every=not sites)
        secret = tokens.add_token(session, holder, by, label, days, send_only, chosen)
    click.echo(secret)


@token.command("list")
def list_tokens() -> None:
    """List the tokens that work, without their secrets."""
    from screening.web.auth import tokens

    with changing() as (session, _):
        current = tokens.current_tokens(session)
    rows = [
        (
            each.id,
            each.user.name,
            tokens.USES[each.kind],
            each.expires_at.astimezone().date() if each.expires_at else "never",
            each.label,
        )
        for each in current
    ]
    print_table(
        ("NUMBER", "USER", "USE", "EXPIRES", "LABEL"), rows, [each.sites or each.user.sites for each in current]
    )


@token.command()
@click.argument("number", type=ROW_NUMBER)
def revoke(number: int) -> None:
    """End the token with this number, as `token list` shows it."""
    from screening.web.auth import tokens

    with changing() as (session, by):
        tokens.revoke_token(session, number, by)
    click.echo(f"Token {number} is revoked.")
