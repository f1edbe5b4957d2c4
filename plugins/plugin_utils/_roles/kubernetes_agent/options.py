"""The variables of the role kubernetes_agent, checked. The token is not among them: it goes to no plan."""

from __future__ import annotations

import base64
import json
import re
import ssl
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

from ....module_utils._kubernetes import trust
from ..._refusal import Refusal
from ..._resolver.distributions import key_fingerprint, plain_url
from ..._resolver.versions import requested
from ..._state.options import RoleOptions, Variables, option
from ..._state.variables import listed, mapping, optional, text, whole_number

Setting = str | float | bool | None | Sequence["Setting"] | Mapping[str, "Setting"]
Config = dict[str, Setting]  # a KubeletConfiguration

_REPOSITORIES = "https://pkgs.k8s.io/core:/stable:"
_FINGERPRINT = "DE15B14486CD377B9E876E1A234654DA9A296436"

_DOMAIN = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"
_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = rf"({_DOMAIN}/)?{_WORD}"
_TAINT = rf"(?P<key>{_KEY})(=(?P<value>({_WORD})?))?:(?P<effect>NoSchedule|PreferNoSchedule|NoExecute)"
# Of the labels in Kubernetes' own domains, a kubelet may set only a few, and exits at any other.
_RESERVED = r"([^/]*\.)?(kubernetes|k8s)\.io/.*"
_PERMITTED = r"([^/]*\.)?(node|kubelet)\.kubernetes\.io/.*|topology\.kubernetes\.io/(region|zone)"
_OWN_FLAGS = ("bootstrap-kubeconfig", "config", "hostname-override", "kubeconfig", "node-labels")


def node_name(given: object) -> str:
    name = str(given).lower()
    if len(name) > 63 or not re.fullmatch(_DOMAIN, name):  # It is a label's value too.
        raise Refusal(
            f"{str(given)!r} cannot be a node's name in Kubernetes. Set kubernetes_agent_node_name to at "
            "most 63 letters, digits, dots and hyphens."
        )
    return name


def _server(given: object, variable: str) -> str:
    match = re.fullmatch(r"(?:https://)?(([\w.-]+|\[[\w:]+\])(:\d{1,5})?)/?", str(given).strip(), re.ASCII)
    if given and not match:
        # It is not repeated: a password, or the whole join command, may be what is wrong with it.
        raise Refusal(f"{variable} is not an address. Write it as https://HOST:PORT.")
    return f"https://{match[1]}" if given and match else ""


def _certificate(given: object, variable: str) -> str:
    """PEM, or the same in base64 as a kubeconfig and most Terraform outputs have it."""
    if not given:
        return ""
    try:
        pem = str(given) if "-----" in str(given) else base64.b64decode(str(given)).decode()
        found = "".join(trust.certificates(pem))
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=found)
    except (ValueError, TypeError, ssl.SSLError):
        raise Refusal(
            f"{variable} holds no certificate. Give the PEM text itself, as lookup('file', ...) reads it."
        ) from None
    return found


def _hashes(given: object, variable: str) -> list[str]:
    hashes = [str(each).strip().lower() for each in listed(given)]
    if not all(re.fullmatch("sha256:[0-9a-f]{64}", each) for each in hashes):
        raise Refusal(f"{variable} is not `sha256:` and 64 hexadecimal digits. Write it so.")
    return hashes


def _version(given: object, variable: str) -> str | None:
    version = requested(r"v?1\.\d+\.\d+", '"1.34.3"')(given, variable)
    return version and version.removeprefix("v")


def _repository(given: object, variable: str) -> tuple[str, str]:
    mirror = mapping(given, variable)
    if set(mirror) - {"url", "key_fingerprint"}:
        raise Refusal(f"{variable} has no other keys than url and key_fingerprint.")
    return (
        plain_url(f"{variable}.url", str(mirror.get("url") or _REPOSITORIES)),
        key_fingerprint(f"{variable}.key_fingerprint", mirror.get("key_fingerprint") or _FINGERPRINT),
    )


def _config(given: object, variable: str) -> Config:
    config: Config = json.loads(json.dumps(mapping(given, variable), default=str))
    if "registerWithTaints" in config:
        raise Refusal(f"{variable} has registerWithTaints. Use kubernetes_agent_taints.")
    if not isinstance(config.get("clusterDNS", []), list):
        raise Refusal(f"clusterDNS in {variable} is not a list. Make it one.")
    return config


def _labels(given: object, variable: str) -> dict[str, str]:
    labels = {}
    for key, value in mapping(given, variable).items():
        name, word = str(key), str(value).lower() if isinstance(value, bool) else text(value, variable)
        if not (re.fullmatch(_KEY, name) and re.fullmatch(f"({_WORD})?", word)):
            raise Refusal(
                f"{variable} has {name!r}: {word!r}. A label's name and value are each at most 63 "
                "letters and digits, with `-_.` between them."
            )
        if re.fullmatch(_RESERVED, name) and not re.fullmatch(_PERMITTED, name):
            raise Refusal(f"{variable} has {name}, which no kubelet may set. Use `kubectl label`.")
        labels[name] = word
    return labels


def _taints(given: object, variable: str) -> list[dict[str, str]]:
    taints = []
    for taint in map(str, listed(given)):
        if not (match := re.fullmatch(_TAINT, taint)):
            raise Refusal(f"{variable} has {taint!r}. Write it like team=vision:NoSchedule.")
        taints.append({key: value for key, value in match.groupdict().items() if value})
    return taints


def _arguments(given: object, variable: str) -> list[str]:
    arguments = list(map(str, listed(given)))
    for argument in arguments:
        match = re.fullmatch(r"--([a-z][a-z0-9-]*)(=.*)?", argument)
        if not (match and argument.isprintable()):
            raise Refusal(f"{variable} has {argument!r}. Write each like --v=2, on one line.")
        if match[1] in _OWN_FLAGS:
            raise Refusal(f"{variable} has --{match[1]}, which the role sets. Leave it out.")
    return arguments


@dataclass(frozen=True, kw_only=True)
class Options(RoleOptions):
    server: str = option("kubernetes_agent_server", _server)
    certificate: str = option("kubernetes_agent_ca_certificate", _certificate)
    hashes: list[str] = option("kubernetes_agent_ca_hash", _hashes)
    version: str | None = option("kubernetes_agent_version", _version)
    address: str = option("fleet_private_ip", text)
    labels: dict[str, str] = option("kubernetes_agent_labels", _labels)
    taints: list[dict[str, str]] | None = option(
        "kubernetes_agent_taints", optional(_taints)
    )  # None: by its GPUs
    config: Config = option("kubernetes_agent_config", _config)
    arguments: list[str] = option("kubernetes_agent_arguments", _arguments)
    repository: tuple[str, str] = option("kubernetes_agent_repository", _repository)  # its URL and its key
    seconds: int = option("kubernetes_agent_timeout", partial(whole_number, least=15))
    name: str

    @classmethod
    def read(cls, variables: Variables) -> Self:
        name = variables["kubernetes_agent_node_name"] or variables["inventory_hostname"]
        return cls._filled(variables, name=node_name(name))

    def __post_init__(self) -> None:
        if self.certificate and self.hashes and not trust.pinned(self.certificate, self.hashes):
            raise Refusal(
                "kubernetes_agent_ca_hash is not the hash of kubernetes_agent_ca_certificate. "
                "Give one of them."
            )
