"""Running commands in the virtual machine, as an administrator or a user would."""

from support.programs import SOURCE, Words, run


def shell(script: str, prefix: Words = ()) -> str:
    """Returns the script's output. The script must succeed."""
    result = run([*prefix, "bash", "-ec", script], cwd=SOURCE)
    assert result.status == 0, result
    return result.out.strip()
