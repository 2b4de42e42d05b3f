"""Install or download conda-forge packages. The only user of py-rattler, which `.tools/venv` has.

python conda_forge.py install SPEC... PREFIX
python conda_forge.py download NAME=VERSION FOLDER
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler
from rattler.package_streaming import download_to_path


async def main(action: str, specs: list[str], folder: Path) -> None:
    virtual = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=virtual)
    if action == "install":
        await rattler.install(records, folder, show_progress=False)
        return
    names = [spec.split("=")[0] for spec in specs]
    for record in records:
        if record.name.normalized in names:
            await download_to_path(rattler.Client(), record.url, folder / record.file_name)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2:-1], Path(sys.argv[-1])))
    # No orderly shutdown: py-rattler's threads outlive it, and then crash the process now and then.
    os._exit(0)
