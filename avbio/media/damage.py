"""What a result says of a file that could be read only in part."""

DAMAGE = {
    "cut_short": "The file was cut short, so only its first part was judged.",
    "corrupt": "Parts of the file are corrupt, so only the rest was judged.",
}


def with_damage(message: str, damage: str | None) -> str:
    return message if damage is None else f"{message} {DAMAGE[damage]}"
