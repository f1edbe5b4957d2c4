"""The variables of the role model_server, checked. No refusal repeats a value that may be a secret."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

from ....module_utils._node.files import HEADER
from ....module_utils._serving.engine_log import SHORTEST_SECRET
from ....module_utils._serving.guard import KEY_VARIABLE
from ..._refusal import Refusal
from ..._state.options import Reader, RoleOptions, Variables, option
from ..._state.variables import mapping, text, whole_number

VLLM = "docker.io/vllm/vllm-openai:v0.34.0"

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_KEY_NAME = "model_server_api_key_variable"
_PLACEHOLDER = r"\{(model|host|port|gpus)\}"
_SECRET_OPTIONS = {"--api-key": "model_server_api_key", "--hf-token": "model_server_hf_token"}
_ADDRESS_OPTIONS = {"--host": "model_server_address", "--port": "model_server_port"}
_CACHE_VARIABLES = dict.fromkeys(("HF_HOME", "XDG_CACHE_HOME"), "model_server_cache_dir")


def _matching(pattern: str, example: str) -> Reader[str]:
    def read(value: object, origin: str) -> str:
        if not re.fullmatch(pattern, str(value), re.ASCII):
            raise Refusal(f"{origin} is {str(value)!r}. Write it like {example}.")
        return str(value)

    return read


def _words(given: object, origin: str) -> list[str]:
    if not isinstance(given, Sequence) or isinstance(given, str):
        raise Refusal(f"{origin} is not a list. Give each argument as an item of its own.")
    for number, word in enumerate(given, 1):
        if isinstance(word, bool) or not isinstance(word, str | int | float) or "\0" in str(word):
            raise Refusal(f"Item {number} of {origin} is not text. Put it in quotes.")
    return [str(word) for word in given]


def _port(given: object, origin: str) -> int:
    if not re.fullmatch("[1-9][0-9]{0,4}", str(given)) or int(str(given)) > 65535:
        raise Refusal(f"{origin} is {str(given)!r}. Make it a number from 1 to 65535.")
    return int(str(given))


@dataclass(frozen=True, kw_only=True)
class Options(RoleOptions):
    model: str = option("model_server_model", text)
    image: str = option("model_server_image", _matching(r"\w[\w.:/@-]*", VLLM))
    arguments: list[str] = option("model_server_arguments", _words)
    extra_arguments: list[str] = option("model_server_extra_arguments", _words)
    podman_options: list[str] = option("model_server_podman_options", _words)
    # It has no character that systemd or Podman would read.
    cache: str = option(
        "model_server_cache_dir", _matching(r"(/\w[\w.+@-]*)+/?", "/mnt/models, without spaces")
    )
    port: int = option("model_server_port", _port)
    health_path: str = option("model_server_health_path", _matching("/[!-~]*", "/health"))
    timeout: int = option("model_server_timeout", partial(whole_number, least=1))
    address: str
    has_key: bool
    is_guarded: bool  # vLLM with a key, which the guard makes it ask for on every path
    python_path: str  # the user's, in the container

    @classmethod
    def read(cls, variables: Variables) -> Self:
        environment_text(variables)
        has_key = variables["model_server_api_key"] not in (None, "")
        environment = mapping(variables["model_server_environment"], "model_server_environment")
        return cls._filled(
            variables,
            address=_address(
                variables["model_server_address"], variables.get("fleet_private_ip"), has_key=has_key
            ),
            has_key=has_key,
            is_guarded=has_key and variables[_KEY_NAME] == KEY_VARIABLE,
            python_path=str(environment.get("PYTHONPATH", "")),
        )

    def __post_init__(self) -> None:
        _refuse_options(self.arguments, _SECRET_OPTIONS, "model_server_arguments")
        _refuse_options(
            self.extra_arguments, _SECRET_OPTIONS | _ADDRESS_OPTIONS, "model_server_extra_arguments"
        )
        used = set(re.findall(_PLACEHOLDER, " ".join(self.arguments)))
        if missing := sorted({"host", "port"} - used):
            raise Refusal(
                f"model_server_arguments lacks {{{missing[0]}}}. "
                "Tell the engine where to listen, as in --host={host} and --port={port}."
            )
        if "model" in used and not re.fullmatch(r"[^-\0][^\0]*", self.model):
            raise Refusal(
                "model_server_model names no model. Set it to a Hugging Face repository, such as "
                "Qwen/Qwen3-0.6B, or to a path in model_server_cache_dir."
            )

    def engine_arguments(self, gpus: int) -> list[str]:
        """With the placeholders filled in. The extra ones are taken as they are."""
        values = {"model": self.model, "host": self.address, "port": self.port, "gpus": gpus}
        filled = (re.sub(_PLACEHOLDER, lambda found: str(values[found[1]]), word) for word in self.arguments)
        return [*filled, *self.extra_arguments]


def _address(given: object, private_address: object, *, has_key: bool) -> str:
    usual = (private_address or "0.0.0.0") if has_key else "127.0.0.1"
    try:
        chosen = ipaddress.ip_address(str(given or usual))
    except ValueError:
        raise Refusal(f"model_server_address is {str(given or usual)!r}. Give an IP address.") from None
    if not (has_key or chosen.is_loopback):
        raise Refusal(
            f"model_server_address is {chosen}, where anyone could use the model. Set model_server_api_key."
        )
    return str(chosen)


def environment_text(variables: Variables) -> str:
    """For Podman's --env-file, which takes the rest of each line as it stands."""
    others = variables["model_server_environment"]
    if not isinstance(others, Mapping):
        raise Refusal("model_server_environment is not a mapping. Write it like {NAME: value}.")
    key_name = _matching(_NAME, "VLLM_API_KEY")(variables[_KEY_NAME], _KEY_NAME)
    secrets = {key_name: "model_server_api_key", "HF_TOKEN": "model_server_hf_token"}
    reserved = _CACHE_VARIABLES | secrets
    values = {}
    for name, value in others.items():
        if not re.fullmatch(_NAME, str(name)):
            raise Refusal("A name in model_server_environment has more than letters, digits and _. Fix it.")
        if name in reserved:
            raise Refusal(f"model_server_environment has {name}. Set {reserved[name]} instead.")
        is_text = isinstance(value, str | int | float) and not isinstance(value, bool)
        if not is_text or re.search("[\0\r\n]", str(value)):
            raise Refusal(f"{name} in model_server_environment is not one line of text. Put it in quotes.")
        values[name] = str(value)
    for name, origin in secrets.items():
        if (secret := variables[origin]) not in (None, ""):
            # A file or a vault often ends in a line break.
            values[name] = str(secret).strip()
            if not re.fullmatch(f"[!-~]{{{SHORTEST_SECRET},}}", values[name]):
                raise Refusal(
                    f"{origin} cannot be used. Give {SHORTEST_SECRET} or more ASCII characters and no space."
                )
    return "".join(f"{line}\n" for line in (HEADER, *map("=".join, sorted(values.items()))))


def _refuse_options(arguments: Sequence[str], variables: Mapping[str, str], origin: str) -> None:
    for flag in (word.partition("=")[0].replace("_", "-") for word in arguments):
        if flag in variables:
            raise Refusal(f"{origin} has {flag}. Set {variables[flag]} instead.")
