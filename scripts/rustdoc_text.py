"""Writes the types and signatures in rustdoc's JSON as Rust."""

from collections.abc import Callable, Iterable
from typing import Any

Json = Any


def tagged(value: Json) -> tuple[str, Json]:
    """The variant and the contents of a serialised Rust enum."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


def angled(parts: Iterable[str]) -> str:
    text = ", ".join(parts)
    return f"<{text}>" if text else ""


def after(prefix: str, text: str) -> str:
    return prefix + text if text else ""


class Printer:
    """Prints for one crate, in which `name` tells what the item with an id is called."""

    def __init__(self, name: Callable[[int], str]) -> None:
        self.name = name

    def type(self, value: Json) -> str:
        kind, inner = tagged(value)
        match kind:
            case "resolved_path":
                return self.path(inner)
            case "generic" | "primitive":
                return "!" if inner == "never" else str(inner)
            case "tuple":
                return f"({', '.join(map(self.type, inner))}{',' * (len(inner) == 1)})"
            case "slice":
                return f"[{self.type(inner)}]"
            case "array":
                return f"[{self.type(inner['type'])}; {inner['len']}]"
            case "borrowed_ref":
                lifetime = f"{inner['lifetime']} " if inner["lifetime"] else ""
                return f"&{lifetime}{'mut ' * inner['is_mutable']}{self.type(inner['type'])}"
            case "raw_pointer":
                return f"*{'mut' if inner['is_mutable'] else 'const'} {self.type(inner['type'])}"
            case "impl_trait":
                return f"impl {self.bounds(inner)}"
            case "dyn_trait":
                traits = [self.path(bound["trait"]) for bound in inner["traits"]]
                return f"dyn {' + '.join(traits)}{after(' + ', inner['lifetime'] or '')}"
            case "function_pointer":
                return f"{self.qualifiers(inner['header'])}fn{self.signature(inner['sig'])}"
            case "qualified_path":
                owner = self.type(inner["self_type"])
                if inner["trait"] and inner["trait"]["path"]:
                    owner = f"<{owner} as {self.path(inner['trait'])}>"
                return f"{owner}::{inner['name']}{self.arguments(inner['args'])}"
        raise ValueError(f"unknown kind of type: {kind}")

    def path(self, value: Json) -> str:
        return self.name(value["id"]) + self.arguments(value["args"])

    def arguments(self, value: Json) -> str:
        if value is None:
            return ""
        kind, inner = tagged(value)
        if kind == "parenthesized":
            return f"({', '.join(map(self.type, inner['inputs']))}){self.returns(inner['output'])}"
        return angled([*map(self.term, inner["args"]), *map(self.constraint, inner["constraints"])])

    def term(self, value: Json) -> str:
        kind, inner = tagged(value)
        if kind == "type":
            return self.type(inner)
        return str(inner if kind == "lifetime" else inner["expr"])

    def constraint(self, value: Json) -> str:
        kind, inner = tagged(value["binding"])
        rest = f" = {self.term(inner)}" if kind == "equality" else f": {self.bounds(inner)}"
        return f"{value['name']}{self.arguments(value['args'])}{rest}"

    def bounds(self, values: Json) -> str:
        return " + ".join(map(self.bound, values))

    def bound(self, value: Json) -> str:
        kind, inner = tagged(value)
        if kind == "outlives":
            return str(inner)
        if kind == "use":
            return f"use<{', '.join(tagged(captured)[1] for captured in inner)}>"
        maybe = "?" * (inner["modifier"] == "maybe")
        return f"{self.binder(inner['generic_params'])}{maybe}{self.path(inner['trait'])}"

    def binder(self, parameters: Json) -> str:
        return f"for{angled(map(self.parameter, parameters))} " if parameters else ""

    def parameter(self, value: Json) -> str:
        name, (kind, inner) = str(value["name"]), tagged(value["kind"])
        if kind == "lifetime":
            return name + after(": ", " + ".join(inner["outlives"]))
        if kind == "const":
            return f"const {name}: {self.type(inner['type'])}{after(' = ', inner['default'] or '')}"
        default = self.type(inner["default"]) if inner["default"] else ""
        return name + after(": ", self.bounds(inner["bounds"])) + after(" = ", default)

    def parameters(self, generics: Json) -> str:
        """Those of `impl Trait` arguments are left out."""
        named = (p for p in generics["params"] if not tagged(p["kind"])[1].get("is_synthetic"))
        return angled(map(self.parameter, named))

    def where(self, generics: Json) -> str:
        return after(" where ", ", ".join(map(self.predicate, generics["where_predicates"])))

    def predicate(self, value: Json) -> str:
        kind, inner = tagged(value)
        if kind == "lifetime_predicate":
            return f"{inner['lifetime']}: {' + '.join(inner['outlives'])}"
        binder = self.binder(inner["generic_params"])
        return f"{binder}{self.type(inner['type'])}: {self.bounds(inner['bounds'])}"

    def qualifiers(self, header: Json) -> str:
        words = [word for word in ("const", "async", "unsafe") if header[f"is_{word}"]]
        if (abi := tagged(header["abi"])[0]) != "Rust":
            words.append(f'extern "{abi}"')
        return "".join(f"{word} " for word in words)

    def returns(self, output: Json) -> str:
        return f" -> {self.type(output)}" if output else ""

    def signature(self, value: Json) -> str:
        def argument(name: str, ty: str) -> str:
            is_receiver = name == "self" and ty.endswith("Self")
            return ty.replace("Self", "self") if is_receiver else f"{name}: {ty}"

        inputs = ", ".join(argument(name, self.type(ty)) for name, ty in value["inputs"])
        return f"({inputs}){self.returns(value['output'])}"

    def declaration(self, name: str, item: Json) -> str:
        """The first line of an item."""
        kind, inner = tagged(item["inner"])
        match kind:
            case "macro" | "proc_macro":
                return f"macro {name}"
            case "constant" | "assoc_const":
                return f"const {name}: {self.type(inner['type'])}"
            case "static":
                return f"static {name}: {self.type(inner['type'])}"
        name, where = name + self.parameters(inner["generics"]), self.where(inner["generics"])
        match kind:
            case "function":
                signature = self.signature(inner["sig"])
                return f"{self.qualifiers(inner['header'])}fn {name}{signature}{where}"
            case "struct" | "enum" | "union":
                return f"{kind} {name}{where}"
            case "trait":
                bounds = after(": ", self.bounds(inner["bounds"]))
                return f"{'unsafe ' * inner['is_unsafe']}trait {name}{bounds}{where}"
            case "type_alias" | "assoc_type":
                bounds = after(": ", self.bounds(inner.get("bounds", [])))
                value = self.type(inner["type"]) if inner["type"] else ""
                return f"type {name}{bounds}{after(' = ', value)}{where}"
        raise ValueError(f"unknown kind of item: {kind}")
