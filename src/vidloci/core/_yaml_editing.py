"""Change dotted keys in a YAML text, and keep its comments and its layout."""

import io
import re
from collections.abc import Collection, Mapping
from typing import Any

import yaml

_REMOVED = "VIDLOCI_REMOVED"
_REMOVED_ENTRY = re.compile(rf"^( *)\S+:\s+{_REMOVED} *(?:\n|(#))", re.M)
_USUAL_INDENT = 2


def edit_yaml(text: str, changed: Mapping[str, Any], removed: Collection[str]) -> str:
    """Give the text with these edits. A new key goes into its section if there is one, or else at the end."""
    from ruamel.yaml import YAML
    from ruamel.yaml.comments import CommentedMap
    from ruamel.yaml.scalarstring import PlainScalarString

    editor = YAML()
    editor.preserve_quotes = True
    editor.width = 1 << 20
    indent = re.search(r"^( +)[^\s#]", text, re.M)
    editor.indent(mapping=len(indent[1]) if indent else _USUAL_INDENT)
    editor.representer.add_representer(type(None), _represent_null)
    root = editor.load(text)
    edited = io.StringIO()
    if root is None:  # ruamel.yaml would drop the comments of a text that has nothing else
        root = CommentedMap()
        edited.writelines(f"{line}\n" for line in text.splitlines())
    for key, value in changed.items():
        section, name = _locate(root, key)
        section[name] = editor.load(yaml.safe_dump(value))  # PyYAML reads it later, so it sets the quotes
    for key in removed:
        section, name = _locate(root, key)
        if section.fa.flow_style():
            section.pop(name, None)
        else:  # deleting it would also delete the comments beside it and below it
            section[name] = PlainScalarString(_REMOVED)
    editor.dump(root, edited)
    return _REMOVED_ENTRY.sub(lambda entry: f"{entry[1]}#" if entry[2] else "", edited.getvalue())


def _locate(section: Any, key: str) -> tuple[Any, str]:
    """Find the mapping that holds a key or should hold it, and the key's name there."""
    if key in section:
        return section, key
    for name in sorted(section, key=lambda name: -len(str(name))):
        if key.startswith(f"{name}.") and isinstance(section[name], dict):
            return _locate(section[name], key.removeprefix(f"{name}."))
    return section, key


def _represent_null(representer: Any, value: None) -> Any:
    return representer.represent_scalar("tag:yaml.org,2002:null", "null")
