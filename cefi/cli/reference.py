"""`cefi list METHOD`, and docs/reference.md: `python -m cefi.cli.reference > docs/reference.md`."""

import json
import textwrap
from collections.abc import Collection

from cefi.core.errors import CefiError, unknown
from cefi.core.method_spec import Spec
from cefi.core.settings import CommonSettings
from cefi.methods.catalogue import SPECS, Settings

INTRODUCTION = """# Reference: methods and settings

Look here for what a method needs, what it sends, and the settings that it reads.
`cefi list METHOD` prints the same, and [Methods](methods.md) explains how each works.
`make reference` generates this page from the code.

Settings come in groups. Change one in a suite as `settings: {co: {epochs: 40}}`, or in the
library as `settings={"co": {"epochs": 40}}`. The defaults are the paper's where it gives them.
"""


def facts(spec: Spec) -> dict[str, str]:
    def yes(is_so: object) -> str:
        return "yes" if is_so else "no"

    return {
        "Reads labelled data again": spec.reads_labels,
        "Needs a shared set": yes(spec.needs_shared_set and spec.cooperates),
        "Takes an epsilon": yes(spec.takes_epsilon),
        "A member joins or leaves with no new fit": yes(spec.is_additive),
        "Queries leave the origin": yes(spec.sends_queries),
        "Sends": spec.sends,
        "Peers learn": spec.reveals,
    }


def rows(group: str, ignored: Collection[str] = ()) -> list[tuple[str, str, str]]:
    """Each setting's name, default and meaning. One that is only given a new default keeps its
    base class's meaning."""
    usual = getattr(Settings(), group)
    bases = [getattr(base, "model_fields", {}) for base in type(usual).__mro__]
    found = []
    for key, default in usual.model_dump(mode="json").items():
        meanings = (fields[key].description for fields in bases if key in fields)
        if (name := f"{group}.{key}") not in ignored:
            found.append((name, json.dumps(default).strip('"'), next(filter(None, meanings), "")))
    return found


def described(method: str) -> str:
    if not (spec := SPECS.get(method)):
        raise CefiError(unknown("method", method, SPECS))
    lines = [f"{method}: {spec.summary}", "", *(f"{k}: {v}" for k, v in facts(spec).items())]
    for group in spec.reads or ():
        found = rows(group, spec.ignores)
        lines += ["", *(f"{name} = {default}. {meaning}" for name, default, meaning in found)]
    return "\n".join(textwrap.fill(line, 100, subsequent_indent="    ") for line in lines)


def page() -> str:
    lines = [INTRODUCTION, "## Methods"]
    for method, spec in SPECS.items():
        groups = ", ".join(f"[`{group}`](#settings-of-{group})" for group in spec.reads or ())
        ignored = ", ".join(f"`{key}`" for key in spec.ignores)
        reads = (groups or "none") + f", without {ignored}" * bool(ignored)
        listed = (f"- {name}: {fact}" for name, fact in {**facts(spec), "Settings": reads}.items())
        lines += ["", f"### `{method}`", "", spec.summary, "", *listed]
    common = list(CommonSettings.model_fields)
    own = [group for group in Settings.model_fields if group not in common]
    for title, groups_ in (("The methods' settings", own), ("Common settings", common)):
        lines += ["", f"## {title}"]
        for group in groups_:
            lines += ["", f"### Settings of `{group}`", "", str(getattr(Settings(), group).__doc__)]
            lines += ["", "| Setting | Default | Meaning |", "|---|---|---|"]
            lines += [
                f"| `{name}` | `{value}` | {meaning} |" for name, value, meaning in rows(group)
            ]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page())
