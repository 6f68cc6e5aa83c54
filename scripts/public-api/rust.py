"""Prints a crate's public items, one a line, from rustdoc's JSON.

Each line stands alone, so a diff that only adds lines has removed nothing.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

Json = Any

CRATE = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
# Those that stable Rust can name.
AUTO_TRAITS = {"Send", "Sync", "Unpin", "UnwindSafe", "RefUnwindSafe"}


def item(number: int) -> Json:
    return CRATE["index"][str(number)]


def split(tagged: Json) -> tuple[str, Json]:
    return (tagged, None) if isinstance(tagged, str) else next(iter(tagged.items()))


def angled(parts: Iterable[str]) -> str:
    return f"<{joined}>" if (joined := ", ".join(parts)) else ""


def path(given: Json) -> str:
    """Names of other crates than the standard ones keep their crate, so that a new dependency shows."""
    whole = CRATE["paths"].get(str(given["id"]), {}).get("path", ["rotvote", given["path"].split("::")[-1]])
    name = whole[-1] if whole[0] in ("rotvote", "core", "alloc", "std") else f"{whole[0]}::{whole[-1]}"
    match split(given["args"] or "none"):
        case "none", _:
            return name
        case "angle_bracketed", {"args": arguments, "constraints": constraints}:
            equal = (f"{each['name']} = {kind(each['binding']['equality']['type'])}" for each in constraints)
            return name + angled([*map(kind, arguments), *equal])
    raise NotImplementedError(given)


def bounds(given: list[Json]) -> str:
    return " + ".join(each.get("outlives") or path(each["trait_bound"]["trait"]) for each in given)


def kind(given: Json) -> str:
    """A type, or any other generic argument."""
    match split(given):
        case "primitive" | "generic" | "lifetime", name:
            return str(name)
        case "type", inner:
            return kind(inner)
        case "resolved_path", inner:
            return path(inner)
        case "tuple", parts:
            return f"({', '.join(map(kind, parts))})"
        case "slice", inner:
            return f"[{kind(inner)}]"
        case "array", inner:
            return f"[{kind(inner['type'])}; {inner['len']}]"
        case "impl_trait", inner:
            return f"impl {bounds(inner)}"
        case "raw_pointer", inner:
            return f"*{'mut' if inner['is_mutable'] else 'const'} {kind(inner['type'])}"
        case "borrowed_ref", inner:
            lifetime, target = f"{inner['lifetime']} " if inner["lifetime"] else "", kind(inner["type"])
            return f"&{lifetime}{'mut ' * inner['is_mutable']}{f'({target})' if ' + ' in target else target}"
    raise NotImplementedError(given)


def generics(given: Json) -> tuple[str, str]:
    """The parameters, and the `where` clause."""
    parameters = []
    for each in given["params"]:
        match split(each["kind"]):
            case "lifetime", _:
                parameters.append(each["name"])
            case "const", inner:
                parameters.append(f"const {each['name']}: {kind(inner['type'])}")
            case "type", inner if not inner["is_synthetic"]:
                bound = f": {bounds(inner['bounds'])}" if inner["bounds"] else ""
                parameters.append(each["name"] + bound + (f" = {kind(inner['default'])}" if inner["default"] else ""))
    predicates = (each["bound_predicate"] for each in given["where_predicates"])
    where = ", ".join(f"{kind(each['type'])}: {bounds(each['bounds'])}" for each in predicates)
    return angled(parameters), where and f" where {where}"


def function(name: str, given: Json) -> str:
    parameters, where = generics(given["generics"])
    inputs = (
        kind(type_).replace("Self", "self") if argument == "self" else f"{argument}: {kind(type_)}"
        for argument, type_ in given["sig"]["inputs"]
    )
    output = f" -> {kind(given['sig']['output'])}" if given["sig"]["output"] else ""
    words = "".join(f" [{word}]" for word in ("const", "unsafe") if given["header"][f"is_{word}"])
    return f"{name}{parameters}({', '.join(inputs)}){output}{where}{words}"


def implementations(name: str, numbers: list[int]) -> Iterator[str]:
    for given in (item(number)["inner"]["impl"] for number in numbers):
        if given["blanket_impl"] or given["is_negative"]:
            continue
        if not given["trait"]:
            for member in map(item, given["items"]):
                yield from lines(f"{name}::{member['name']}", member)
            continue
        trait, (parameters, where) = path(given["trait"]), generics(given["generics"])
        if given["is_synthetic"]:
            yield from [f"{name}: impl {trait}{where}"] * (trait in AUTO_TRAITS)
        elif trait != "StructuralPartialEq":
            yield f"{name}: impl{parameters} {trait} for {kind(given['for'])}{where}"


def lines(name: str, given: Json) -> Iterator[str]:
    tag, inner = split(given["inner"])
    growth = " [non_exhaustive]" * ("non_exhaustive" in given["attrs"])
    members = []
    match tag:
        case "module":
            yield f"{name}: mod"
            members = inner["items"]
        case "function":
            yield function(name, inner)
        case "type_alias":
            yield f"{name}{generics(inner['generics'])[0]} = {kind(inner['type'])}"
        case "struct_field":
            yield f"{name}: {kind(inner)}"
        case "trait":
            yield f"{name}: trait: {bounds(inner['bounds'])}"
            members = inner["items"]
            yield from implementations(name, inner["implementations"])
        case "struct" | "enum" | "variant":
            layout, fields = split(inner.get("kind", "enum"))
            if layout == "tuple":
                members, is_private = [field for field in fields if field is not None], None in fields
            else:
                members = inner.get("variants") or (fields or {}).get("fields", [])
                is_private = (fields or {}).get("has_stripped_fields", False)
            parameters = generics(inner["generics"])[0] if "generics" in inner else ""
            yield f"{name}: {tag}{parameters}{growth}{' [private fields]' * is_private}"
            yield from implementations(name, inner.get("impls", []))
        case _:
            raise NotImplementedError(given)
    for member in map(item, members):
        use = member["inner"].get("use")
        yield from lines(f"{name}::{(use or member)['name']}", item(use["id"]) if use else member)


print(*sorted(set(lines("rotvote", item(CRATE["root"])))), sep="\n")
