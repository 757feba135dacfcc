"""Packs the Blender extension and the package's wheels, one for each platform, into a zip that Blender installs.

    maturin build --release --out target/wheels
    python bindings/blender/build.py target/wheels/*.whl -o i3d-blender.zip
"""

import argparse
import json
import sys
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

HERE = Path(__file__).parent
MANIFEST = "blender_manifest.toml"
# Blender's name for each platform, by the words in a wheel's tag.
PLATFORMS = {
    ("linux", "x86_64"): "linux-x64",
    ("linux", "aarch64"): "linux-arm64",
    ("win", "amd64"): "windows-x64",
    ("win", "arm64"): "windows-arm64",
    ("macosx", "x86_64"): "macos-x64",
    ("macosx", "arm64"): "macos-arm64",
}


def platform(wheel: Path) -> str:
    tag = wheel.stem.rsplit("-", 1)[-1]
    for (system, processor), name in PLATFORMS.items():
        if system in tag and tag.endswith(processor):
            return name
    sys.exit(f"{wheel}: Blender does not run on {tag}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wheels", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    versions = {wheel.name.split("-")[1] for wheel in arguments.wheels}
    if len(versions) > 1:
        sys.exit(f"the wheels are of several versions: {', '.join(sorted(versions))}")
    added = {
        "version": versions.pop(),
        "platforms": sorted({platform(wheel) for wheel in arguments.wheels}),
        "wheels": [f"./wheels/{wheel.name}" for wheel in arguments.wheels],
    }
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in added.items()]

    with ZipFile(arguments.output, "w", ZIP_DEFLATED) as archive:
        archive.writestr(MANIFEST, (HERE / "extension" / MANIFEST).read_text() + "".join(lines))
        for file in [*sorted((HERE / "extension").glob("*.py")), *HERE.parents[1].glob("LICENSE-*")]:
            archive.write(file, file.name)
        for wheel in arguments.wheels:
            archive.write(wheel, f"wheels/{wheel.name}")


if __name__ == "__main__":
    main()
