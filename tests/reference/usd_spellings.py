"""Old and rare text that Pixar's library reads: i3d-gpu must accept it, and give back a layer with the same meaning.

python tests/reference/usd_spellings.py target/release/i3d-gpu
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from pxr import Sdf

POINTS = "point3f[] points = [(0, 0, 0), (1, 0, 0), (0, 1, 0)]"
ROWS = {size: f"({', '.join([str(tuple(range(size)))] * size)})" for size in (2, 3, 4)}
OLD_TYPES = {
    **{f"Vec{size}{precision}": str(tuple(range(size))) for size in (2, 3, 4) for precision in "ihfd"},
    **{role + narrow: "(1, 2, 3)" for role in ("Point", "Normal", "Vector", "Color") for narrow in ("", "Float")},
    **{f"Quat{precision}": "(1, 0, 0, 0)" for precision in "hfd"},
    **{f"Matrix{size}d": rows for size, rows in ROWS.items()},
    **{"Frame": ROWS[4], "Transform": ROWS[4], "PointIndex": "1", "EdgeIndex": "2", "FaceIndex": "3"},
}
# Lines in a prim's body.
BODIES = [
    "\n".join(
        f"{name} a{name} = {it}\n{name}[] b{name}.timeSamples = {{ 1: [{it}] }}" for name, it in OLD_TYPES.items()
    ),
    "Vec3f[] extent = [(0, 0, 0), (1, 1, 1)]",
    'config token a = "b"',
    'custom config token a = "b"\ncustom config token a.connect = </m.points>',
    "int config = 1\nint varying = 2\nint rel = 3\nint def = 4\nint None = 5\nint float = 6\nint a:add = 7",
    "int uniform = 1\nint custom = 2\nint add = 3\nint timeSamples = 4\nint doc = 5\nint kind = 6\nint class = 7",
    "rel float = </m>\nrel Point = </m>\nrel config\nrel varying\nrel add = </m>",
    "bool a = True\nbool b = False\nbool[] c = [TRUE, no, yes, false, 2, 0.5, 0]",
    'bool a = "true"\nbool b = "no"',
    "int a = 1.9\nint b = -1.9\nuint c = 1e3\nint64 d = 1e10\nuchar e = 2.5",
    "float a = .5\nfloat b = 5.\nfloat c = -.5e-1\nfloat d = 1E3\nfloat e = -inf\nfloat f = nan\ndouble g = -0",
    'float a = "inf"\nfloat b = "-inf"\nfloat c = "nan"',
    "float a = 1e50\ndouble b = 1e400\nhalf c = 70000\ndouble d = 123456789012345678901234567890",
    "int a = 007\nuint b = -0",
    'asset a = "file.png"\nasset b = @@\nasset c = @@@a@b@@@',
    "string a = '''one\ntwo'''\nstring b = 'it\\'s'\nstring c = \"\\x41\\101\\q\"",
    "int [ ] a = [ ]\nint[] b = [1, 2,\n]\nfloat3 c = (\n1, 2, 3,\n)",
    "int a = 1; int b = 2;",
    "int a = 1 ()\nint b (\n)",
    "int a = 1\nint a = 2",
    'int a = 1 (doc = "one")\nint a (hidden = true)\nint a.timeSamples = {}',
    "int a.timeSamples = { 1: 1 }\nint a.timeSamples = { 2: 2 }",
    "int a . timeSamples = { .5: 1, -1: None, 1e1: 2, }",
    "opaque a\ngroup b\ncustom opaque c.connect = </m.a>",
    "timecode a = 1\npathExpression b = '/m//'",
    "varying rel a = </m>",
    "custom varying rel a",
    "add varying rel a = </m>",
    "prepend custom varying rel a = </m>\ndelete custom varying rel a = </n>",
    "rel a = []\nrel b = None\nrel c = [</m>, <../m.points>,]\nrel d = <.points>",
    "rel a [</m>]",
    "add rel a = </m>\nreorder rel a = [</m>]\ndelete rel b = </m>",
    "rel float\nint a = 1\nrel Point\nfloat3 b = (1, 2, 3)",
    "reorder int a.connect = [</m.b>]",
    "Transform a\nVec3f b.connect = </m.a>\nUnknown c = None",
    "add int a.connect = </m.b>\ndelete int a.connect = </m.c>\nprepend int a.connect = [</m.d>]",
    "int a.connect = None\nint b.connect = []",
    "float a = 1 (displayUnit = mm)",
    "float a (permission = private)\nrel b (permission = public)",
    "float a (symmetryFunction = mirror; symmetryArguments = { int b = 1 })",
    "float a (symmetryFunction = )",
    "float a (\nsymmetryFunction =\nhidden = True\n)",
    'float a ("a comment"; doc = """more\nlines""")',
    "float a (customData = { Vec3f b = (1, 2, 3); bool c = True; dictionary d = {}; int 'e f' = 1; int add = 2 })",
    "float a (odd = 1; odder = [1, (2, 3)]; oddest = None; word = some)",
    "float a (odd = { int b = 1 })",
    "float a (prepend odd = [1, 2])",
    "Unknown a",
    "Unknown[] a = [1, 2]",
    "Unknown a = (1, 2)",
    'reorder properties = ["b", "a"]\nreorder nameChildren = "c"',
    'def Some.Type "a" {}',
    'def Some::Type "a" {}',
    'def Point \'a\' {}\ndef Transform "b" {}\nover Color "c" {}\nclass Frame "d" {}',
    'def "a"\n(\n)\n{\n}',
    'def """a""" {}',
    'def "größe" {\nint größe = 1\n}',
    'variantSet "v" = {\n"1" {\nint a = 1\n}\n"a-b|c" (doc = "d") {\n}\n".e" {}\n}',
    "/* one */ int /* two */ a /* three */ = 1 // four",
]
# Lines in a prim's metadata.
METADATA = [
    "instanceable = True\nactive = 1\nhidden = False",
    'kind = "component"; permission = private',
    "symmetryFunction = mirror",
    'prefixSubstitutions = { "a": "b", "c": "d" }\nsuffixSubstitutions = {}',
    'add variantSets = "v"\nvariants = { string v = "a" }',
    'add apiSchemas = ["A"]\nreorder apiSchemas = ["A"]',
    "apiSchemas = None",
    "add references = @a.usd@ </a> (offset = 1; scale = 2)\nadd inherits = </b>",
    "references = [@a.usd@, </b> (customData = { bool c = True }),]",
    "references = []\ninherits = []\nspecializes = None\npayload = None",
    "references = <>",
    "references = @a.usd@<>",
    "references = @@@a@b.usd@@@",
    "references = @a.usd@ ()",
    "payload = @a.usd@ </a> (offset = .5)",
    "add odd = [1]\ndelete odd = ['two']",
    "prepend odd = None",
    "customData = {\n}\nassetInfo = { asset identifier = @a.usd@ }",
    'interpolation = "vertex"\nupAxis = "Z"',
]
# What comes before the prim.
STARTS = [
    "#usda 1.0.0\n",
    "#usda 1.0 # by hand\n",
    "#usda 1.1\n",
    "#usda  1.0\n",
    "#usda 1.0\n\n# first\n(\n'a comment'\nstartFrame = 1; endFrame = 2\n)\n",
    "#usda 1.0\n()\n",
    "#usda 1.0\n(subLayers = [@a.usd@ (offset = 1), @b.usd@ (scale = 2),])\n",
    "#usda 1.0\n(relocates = { </a/b>: </a/c> })\n",
    "#usda 1.0\n(framePrecision = 3; hasOwnedSubLayers = True)\n",
    '#usda 1.0\nreorder rootPrims = ["m"]\n',
]


def texts() -> list[tuple[str, str]]:
    def layer(start: str = "#usda 1.0\n", metadata: str = "", body: str = "") -> str:
        return f'{start}def Points "m" (\n{metadata}\n)\n{{\n{POINTS}\n{body}\n}}\n'

    cases = [(it, layer(body=it)) for it in BODIES] + [(it, layer(metadata=it)) for it in METADATA]
    return cases + [(it, layer(start=it)) for it in STARTS]


def printed(path: Path) -> str:
    return str(Sdf.Layer.OpenAsAnonymous(str(path)).ExportToString())


def main(binary: str, folder: Path) -> None:
    source, packed = folder / "in.usda", folder / "in.i3d"
    for case, text in texts():
        source.write_bytes(text.encode())
        exact = ["--tolerance", "0", "--effort", "fast", "--adapter", "cpu"]
        subprocess.run([binary, "compress", source, "-o", packed, *exact, "--quiet", "--force"], check=True)
        is_text_only = re.search("displayUnit|(add|prepend) odd", case)
        for copy in [folder / "out.usda"] + ([] if is_text_only else [folder / "out.usdc"]):
            subprocess.run([binary, "decompress", packed, "-o", copy, "--quiet", "--force"], check=True)
            assert printed(copy) == printed(source), f"{printed(source)} became {printed(copy)}"
    print(f"Pixar's library finds the same in {len(texts())} layers of old and rare text")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
