"""Bytes to a document, however an editor, a shell redirect or a pipeline saved them."""

from __future__ import annotations

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Callable
from typing import Any

from .. import limits, values
from ..errors import FleetError, damaged, importing

EXPECTED = (
    "Name a state file, or the output of 'terraform show -json', 'terraform output -json', "
    "'pulumi stack export' or 'kubectl get -o json'."
)
APPLY_THE_PLAN = "Apply it, then name the state."
MAX_BYTES = 1 << 30

_GZIP, _ZSTANDARD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_BEST_GZIP_RATIO = 1032
_CHUNK, _KEPT_CHUNKS = 1 << 20, 64
_USE_JSON = "Use 'kubectl get -o json'."

_KUBERNETES_YAML = re.compile(r"^apiVersion: ", re.MULTILINE)
# How the text starts, what it is then, and the remedy.
_OTHER_TEXTS = (
    (r"\$ANSIBLE_VAULT", "encrypted with Ansible Vault", "Decrypt it with 'ansible-vault decrypt'."),
    (r"version https://git-lfs", "a Git LFS pointer", "Run 'git lfs pull'."),
    (r"\[command\]", "the log of a GitHub Actions step", "Give setup-terraform 'terraform_wrapper: false'."),
    (r'\{"@level"', "the log of a plan or an apply", APPLY_THE_PLAN),
    (
        r"(?s).*\b(Terraform|OpenTofu) will perform",
        "a plan, whose machines may not exist yet",
        APPLY_THE_PLAN,
    ),
    (r"[\w-]+ += ", "not JSON but HCL, or outputs printed for people", "Use 'terraform output -json'."),
)


def parse(text: str) -> Any:
    """JSON, the YAML of Kubernetes objects, or a list of addresses, one to a line."""
    if text[:1024].lstrip().startswith(("{", "[")):
        return parse_json(text)
    if _KUBERNETES_YAML.search(text):
        return _yaml(text)
    words = text.replace(",", " ").split(maxsplit=limits.MAX_ENTRIES)
    if words and values.ip(words[0]):
        limits.check_entries(len(words), "addresses")
        if all(map(values.ip, words)):
            return words
    document = parse_json(text)
    # A pipeline that passes only strings wraps JSON in JSON.
    return parse_json(document) if isinstance(document, str) and document.startswith(("{", "[")) else document


def decode_json(content: bytes) -> Any:
    return parse_json(text_of(content))


def decode_text(content: bytes, errors: str = "strict") -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    try:
        return content.decode(json.detect_encoding(content), errors)
    except UnicodeDecodeError as error:
        raise damaged(f"it is truncated, or not UTF-8 or UTF-16 text (at byte {error.start})") from None


def decompressed(content: bytes) -> bytes:
    """Anything that is neither gzip nor Zstandard is returned as it is."""
    if content.startswith(_GZIP):
        # The last four bytes give the size, which spares the unzipping. They can also lie.
        if MAX_BYTES < int.from_bytes(content[-4:], "little") <= len(content) * _BEST_GZIP_RATIO:
            raise _too_large("it is truncated, or unzips to")
        return _bounded(lambda: gzip.open(io.BytesIO(content)), EOFError, OSError, zlib.error)
    if content.startswith(_ZSTANDARD):
        with importing("backports.zstd"):
            if sys.version_info >= (3, 14):
                from compression import zstd
            else:
                from backports import zstd
        return _bounded(lambda: zstd.open(io.BytesIO(content)), EOFError, zstd.ZstdError)
    if len(content) > MAX_BYTES:
        raise _too_large("it is")
    return content


def _bounded(open_stream: Callable[[], Any], *faults: type[Exception]) -> bytes:
    """A large stream is measured before it is kept, so that refusing one takes little memory."""
    chunks: list[bytes] = []
    size = 0
    try:
        with open_stream() as stream:
            while chunk := stream.read(_CHUNK):
                size += len(chunk)
                if size > MAX_BYTES:
                    raise _too_large("it unzips to")
                if len(chunks) < _KEPT_CHUNKS:
                    chunks.append(chunk)
        if size == sum(map(len, chunks)):
            return b"".join(chunks)
        with open_stream() as stream:
            return bytes(stream.read(size))
    except faults:
        raise damaged("its compressed data is truncated or damaged") from None


def _too_large(start: str) -> FleetError:
    return FleetError(f"{start} more than 1 GiB", "Check that it is the state, or split the project.")


def text_of(content: bytes) -> str:
    content = decompressed(content)
    if content.startswith(b"PK\x03\x04"):
        raise FleetError("it is a saved plan or a zip archive", "Apply or unpack it, then name the state.")
    text = decode_text(content)
    if not text or text.isspace():
        raise damaged("it is empty")
    return text


def parse_json(text: str) -> Any:
    limits.check_json(text)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        start = text[:100_000].lstrip()
        for pattern, description, remedy in _OTHER_TEXTS:
            if re.match(pattern, start):
                raise FleetError(f"it is {description}", remedy) from None
        if not start.startswith(("{", "[")):
            raise FleetError("it is not JSON", EXPECTED) from None
        raise damaged(
            f"its JSON is truncated or damaged at line {error.lineno}, column {error.colno}"
        ) from None
    except RecursionError:
        raise limits.TooDeep from None
    except ValueError:
        raise damaged("its JSON holds a number that is too long") from None


def _yaml(text: str) -> Any:
    with importing("PyYAML"):
        import yaml
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        # Aliases can multiply a document without bound, and libyaml's composer overflows the C stack.
        depth = 0
        for count, event in enumerate(yaml.parse(text, loader)):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.MAX_DEPTH:
                raise limits.TooDeep
            if count > limits.MAX_YAML_VALUES:
                raise limits.TooLarge(limits.MAX_YAML_VALUES, "YAML keys and values", _USE_JSON)
            if isinstance(event, yaml.AliasEvent):
                raise FleetError("its YAML has aliases", _USE_JSON)
        documents = [document for document in yaml.load_all(text, loader) if document is not None]
        # Only JSON's types go further: no dates, and no keys that are numbers.
        documents = json.loads(json.dumps(documents, default=str))
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)  # the library's message quotes the text
        raise damaged("its YAML is damaged" + (f" at line {mark.line + 1}" if mark else "")) from None
    return documents[0] if len(documents) == 1 else {"apiVersion": "v1", "kind": "List", "items": documents}
