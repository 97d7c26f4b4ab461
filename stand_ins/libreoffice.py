"""A file as LibreOffice saves it."""

import subprocess
import tempfile
from pathlib import Path


def saved_as(command, ending, content):
    """LibreOffice tells the format from the content, and stores today's values in the new file."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "file").write_bytes(content)
        profile = f"-env:UserInstallation={Path(folder, 'profile').as_uri()}"
        subprocess.run([command, profile, "--headless", "--convert-to", ending, "file"], cwd=folder, check=True)
        return Path(folder, f"file.{ending}").read_bytes()
