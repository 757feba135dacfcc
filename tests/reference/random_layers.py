"""Random small USD layers with every kind of arc, and with point instancers."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from random import Random

LAYER = "layer.usda"
ROOTS = ["A", "B", "C", "D", "E"]
# Few names, so that specs often meet.
CHILDREN = ["x", "y", "z"]
SETS = ["v", "w"]
VARIANTS = ["p", "q"]
# A layer without any points of its own would be read as if it went over another.
GROUND = 'def Points "ground" {\npoint3f[] points = [(0, 0, 0), (1, 1, 1)]\n}\n'
FACES = [([3], [0, 1, 2]), ([3], [3, 1, 0]), ([4], [0, 1, 2, 3]), ([3, 3], [0, 1, 2, 2, 3, 0])]


@dataclass
class Spec:
    """A layer, a prim, a variant set or a variant, as its text."""

    head: str
    metadata: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    children: list["Spec"] = field(default_factory=list)


def text_of(layer: Spec) -> str:
    def nested(spec: Spec) -> str:
        metadata = f" ({'; '.join(spec.metadata)})" if spec.metadata else ""
        body = "".join(f"{line}\n" for line in spec.lines) + "".join(map(nested, spec.children))
        return f"{spec.head}{metadata} {{\n{''.join('  ' + line for line in body.splitlines(True))}}}\n"

    return f'#usda 1.0\n(defaultPrim = "{ROOTS[-1]}")\n{GROUND}' + "".join(map(nested, layer.children))


def smaller_layers(spec: Spec) -> Iterator[Spec]:
    """Each layer that has one spec, line or field less."""
    for at in range(len(spec.children)):
        yield replace(spec, children=spec.children[:at] + spec.children[at + 1 :])
    for at, child in enumerate(spec.children):
        for smaller in smaller_layers(child):
            yield replace(spec, children=[*spec.children[:at], smaller, *spec.children[at + 1 :]])
    for at in range(len(spec.lines)):
        yield replace(spec, lines=spec.lines[:at] + spec.lines[at + 1 :])
    for at in range(len(spec.metadata)):
        yield replace(spec, metadata=spec.metadata[:at] + spec.metadata[at + 1 :])


class Author:
    def __init__(self, random: Random) -> None:
        self.random = random
        # Layers differ in how tangled they are.
        self.arc_chance = random.choice([0.08, 0.15, 0.25])

    def sometimes(self, chance: float) -> bool:
        return self.random.random() < chance

    def vector(self, low: float = -4, high: float = 4) -> tuple[float, ...]:
        return tuple(round(self.random.uniform(low, high), 2) for _ in range(3))

    def quaternion(self) -> tuple[float, ...]:
        parts = [self.random.gauss(0, 1) for _ in range(4)]
        return tuple(round(part / math.hypot(*parts), 6) for part in parts)

    def attribute(self, declaration: str, value: Callable[[], object], sampled: float = 0.3) -> list[str]:
        """A default, samples or both, with a block now and then."""

        def or_block() -> object:
            return None if self.sometimes(0.05) else value()

        lines = []
        if self.sometimes(sampled):
            times = sorted(self.random.sample(range(5), self.random.randint(1, 3)))
            lines.append(f"{declaration}.timeSamples = {{ {', '.join(f'{time}: {or_block()}' for time in times)} }}")
        if not lines or self.sometimes(0.3):
            lines.append(f"{declaration} = {or_block()}")
        return lines

    def geometry(self) -> list[str]:
        lines = []
        if self.sometimes(0.6):
            lines += self.attribute("point3f[] points", lambda: [self.vector() for _ in range(4)])
        sizes, corners = self.random.choice(FACES)
        if self.sometimes(0.4):
            lines += self.attribute("int[] faceVertexCounts", lambda: sizes, 0.1)
            lines += self.attribute("int[] faceVertexIndices", lambda: self.random.sample(corners, len(corners)), 0.1)
        elif self.sometimes(0.1):
            lines.append(f"int[] faceVertexIndices = {corners}")
        if self.sometimes(0.15):
            lines.append(f'uniform token orientation = "{self.random.choice(["leftHanded", "rightHanded"])}"')
        return lines

    def transform(self) -> list[str]:
        lines = []
        if self.sometimes(0.5):
            lines += self.attribute("double3 xformOp:translate", self.vector)
        if self.sometimes(0.2):
            lines += self.attribute("float3 xformOp:rotateXYZ", lambda: self.vector(-90, 90))
        if self.sometimes(0.25):
            lines += self.attribute("float3 xformOp:scale", lambda: self.vector(0.3, 6))
        elif self.sometimes(0.1):
            lines.append("float3 xformOp:scale = (1, -2, 1)")
        if self.sometimes(0.5):
            names = self.random.sample(["translate", "rotateXYZ", "scale"], self.random.randint(1, 3))
            steps = ['"!resetXformStack!"'] * self.sometimes(0.1) + [f'"xformOp:{name}"' for name in names]
            lines.append(f"uniform token[] xformOpOrder = [{', '.join(steps)}]")
        return lines

    def instancer(self, path: list[str]) -> list[str]:
        """Its arrays have the same times, so that they always agree in length."""
        counts = {
            time: self.random.choice([2, 3, 3, 3]) for time in self.random.sample(range(5), self.random.randint(1, 3))
        }

        def array(declaration: str, element: Callable[[], object]) -> str:
            samples = (f"{time}: {[element() for _ in range(count)]}" for time, count in sorted(counts.items()))
            return f"{declaration}.timeSamples = {{ {', '.join(samples)} }}"

        targets = {f"</{'/'.join([*path, name])}>" for name in CHILDREN} | {f"<{self.target(path)}>"}
        ids = iter(self.random.sample(range(9), 9))
        optional = [
            array("quatf[] orientationsf", self.quaternion),
            array("float3[] scales", lambda: self.vector(-3, 9)),
            array("int64[] ids", lambda: next(ids)),
            *self.attribute("int64[] invisibleIds", lambda: self.random.sample(range(4), 1)),
        ]
        edit = self.random.choice(["", "prepend ", "append "])
        return [
            f"{edit}rel prototypes = [{', '.join(self.random.sample(sorted(targets), 2))}]",
            array("int[] protoIndices", lambda: self.random.randrange(2))
            + "\n"
            + array("point3f[] positions", self.vector),
            *(line for line in optional if self.sometimes(0.5)),
        ]

    def target(self, path: list[str]) -> str:
        """Mostly a later root prim or something below it, so that most arcs close no cycle."""
        later = ROOTS[ROOTS.index(path[0]) + 1 :]
        if len(path) > 1 and self.sometimes(0.3):
            return "/" + "/".join([*path[:-1], self.random.choice([name for name in CHILDREN if name != path[-1]])])
        names = [self.random.choice(later or ["missing"])]
        while len(names) < 3 and self.sometimes(0.3):
            names.append(self.random.choice(CHILDREN))
        return "/" + "/".join(names)

    def link(self, path: list[str]) -> str:
        asset = f"@./{LAYER}@" if self.sometimes(0.1) else ""
        target = "<>" if path[0] != ROOTS[-1] and self.sometimes(0.1) else f"<{self.target(path)}>"
        timing = f" (offset = {self.random.randint(-2, 3)}; scale = {self.random.choice([1, 1, 2])})"
        return asset + (target if target != "<>" or not asset else "") + timing * self.sometimes(0.3)

    def metadata(self, path: list[str]) -> list[str]:
        fields: list[str] = []
        for arc in ("references", "references", "payload", "inherits", "specializes"):
            edit = self.random.choice(["", "prepend ", "prepend ", "append ", "delete "]) + arc
            # An explicit list excludes all other operations.
            clashes = any(it.startswith((arc, edit)) or (edit == arc and arc in it) for it in fields)
            if self.sometimes(self.arc_chance) and not clashes:
                is_class = arc in ("inherits", "specializes")
                items = [
                    f"<{self.target(path)}>" if is_class else self.link(path) for _ in range(self.random.randint(1, 2))
                ]
                fields.append(f"{edit} = [{', '.join(dict.fromkeys(items))}]")
        if self.sometimes(0.3):
            choices = (
                f'string {it} = "{self.random.choice(VARIANTS)}"'
                for it in self.random.sample(SETS, self.random.randint(1, 2))
            )
            fields.append(f"variants = {{ {'; '.join(choices)} }}")
        if self.sometimes(0.07):
            fields.append(f"active = {self.random.choice(['true', 'false'])}")
        if self.sometimes(0.15):
            fields.append(f"instanceable = {self.random.choice(['true', 'true', 'false'])}")
        return fields

    def body(self, head: str, path: list[str], room: int) -> Spec:
        """A prim or a variant. `room` is how much deeper specs may nest."""
        spec = Spec(head, self.metadata(path), self.geometry() + self.transform())
        if "PointInstancer" in head:
            spec.lines += self.instancer(path)
            if self.sometimes(0.3):
                spec.metadata.append(f"{self.random.choice(['', 'append '])}inactiveIds = [{self.random.randrange(3)}]")
        if room > 0:
            names = self.random.sample(CHILDREN, self.random.randint(0, room))
            spec.children += [self.prim([*path, name], room - 1) for name in names]
        if self.sometimes(0.05):
            spec.lines.append('reorder nameChildren = ["{}", "{}"]'.format(*self.random.sample(CHILDREN, 2)))
        if room > 0 and self.sometimes(0.25):
            name = self.random.choice(SETS)
            spec.metadata.append(f'prepend variantSets = "{name}"')
            variants = [self.body(f'"{variant}"', path, room - 1) for variant in VARIANTS]
            spec.children.append(Spec(f'variantSet "{name}" =', children=variants))
        return spec

    def prim(self, path: list[str], room: int) -> Spec:
        specifier = self.random.choices(["def", "over", "class"], [7, 2, 1])[0]
        schema = self.random.choices(["Mesh", "Xform", "", "Scope", "Points", "PointInstancer"], [8, 3, 4, 1, 1, 2])[0]
        return self.body(f'{specifier} {schema} "{path[-1]}"', path, room)


def random_layer(random: Random) -> Spec:
    author = Author(random)
    return Spec("", children=[author.prim([name], 2) for name in random.sample(ROOTS, len(ROOTS))])
