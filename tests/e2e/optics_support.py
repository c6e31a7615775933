"""What the tests of lenses, maps and colour tables share."""

import re

from support import kiln, run_spec


def evaluate(folder, *expressions, frame=None, compiled=False):
    """The value of one expression, or a list of several. They may read the input `f`."""
    lines = [] if frame is None else ["input f"]
    lines += [f"output o{index} = {text}" for index, text in enumerate(expressions)]
    inputs = [] if frame is None else [frame]
    flags = [] if compiled else ["--interpret"]
    return run_spec(folder, "\n".join(lines) + "\n", *inputs, flags=flags, outputs=len(expressions))


def check(folder, expression, *inputs, status=0):
    """All that `kiln check` prints about an expression."""
    (folder / "check.kiln").write_text("input f\n" * len(inputs) + f"output o = {expression}\n")
    done = kiln("check", folder / "check.kiln", *inputs, "--interpret", status=status)
    return done.stdout + done.stderr


def refusal(folder, expression, *inputs):
    return check(folder, expression, *inputs, status=1)


def write(path, text):
    """Writes text with its line ends untouched, and returns the path as a spec's literal."""
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return f'"{path}"'


def altered_copies(text, comment="# {}"):
    """A text file as people and their editors save it."""
    lines = text.splitlines()
    note = comment.format("measured at 20 \N{DEGREE SIGN}C")
    return {
        "bom": "\N{ZERO WIDTH NO-BREAK SPACE}" + text,
        "crlf": text.replace("\n", "\r\n"),
        "cr": text.replace("\n", "\r"),
        "utf16": text.replace("\n", "\r\n").encode("utf-16"),
        "tabs": re.sub(" +", "\t", text),
        "one-tab": re.sub(r"\n {2,4}(?=\S)", "\n\t", text, count=1),
        "pasted": text.replace(" ", "\N{NO-BREAK SPACE}"),
        "upper": text.upper(),
        "lower": text.lower(),
        "comments": "".join(f"{note}\n{line}\n" for line in lines).encode("latin-1")
        if comment.startswith("#")
        else "".join(f"{line}\n{note}\n" for line in lines),
        "blank": "\n" + text.replace("\n", "\n\n"),
        "title": "Front rig, second try\n" + text,
        "trailing": text.replace("\n", " \t \n"),
        "unended": text.rstrip("\n"),
    }


def assert_copies_read_alike(folder, text, expression, frame=None, comment="# {}"):
    """Returns the clean file's result. `expression` has {} for the file."""
    copies = {"clean": text, **altered_copies(text, comment)}
    files = [write(folder / f"{name}.txt", copy) for name, copy in copies.items()]
    results = evaluate(folder, *map(expression.format, files), frame=frame)
    differing = [
        n for n, r in zip(copies, results, strict=True) if r.tobytes() != results[0].tobytes()
    ]
    assert differing == []
    return results[0]
