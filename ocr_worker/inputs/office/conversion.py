"""Office files to PDF, with LibreOffice."""

import asyncio
import contextlib
import html
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from ocr_worker.errors import CorruptDocument, LimitExceeded, UnsupportedFormat
from ocr_worker.inputs.office.preparation import prepare_copy
from ocr_worker.model.findings import Finding
from ocr_worker.processes import kill_with_children
from ocr_worker.runtime import guardian
from ocr_worker.runtime.scratch import scratch_folder
from ocr_worker.settings import MEGABYTE, Settings

_AT_ONCE = 2
_ON_MACOS = "/Applications/LibreOffice.app/Contents/MacOS/soffice"
_ON_WINDOWS = r"C:\Program Files\LibreOffice\program\soffice.exe"
_SECURITY = {
    # Only the profile's own macro runs.
    "MacroSecurityLevel": "3",
    "DisableActiveContent": "true",
    # Or a document could pull in any address or local file as a linked picture.
    "BlockUntrustedRefererLinks": "true",
}
_ITEM = (
    '<item oor:path="/org.openoffice.Office.Common/Security/Scripting">'
    '<prop oor:name="{}" oor:op="fuse"><value>{}</value></prop></item>'
)
# Otherwise its first start puts empty libraries in the place of ours.
_IS_SET_UP = (
    '<item oor:path="/org.openoffice.Setup/Office">'
    '<prop oor:name="ooSetupInstCompleted" oor:op="fuse"><value>true</value></prop></item>'
)
_WARNINGS = (
    Finding("changes_accepted", "It has tracked changes, and was read as if all were accepted."),
    Finding("cells_cut_off", "A protected sheet has long text that its cells may cut off. Unprotect it."),
    Finding("date_is_today", "It stores no value for one of its dates, so that one shows the day of this reading."),
)
_NO_EQUATIONS = Finding(
    "not_drawn", "Its equations are blank, because LibreOffice Math is not installed. Install it, and add --again."
)
_NO_PICTURES = Finding("not_drawn", "It links to pictures that it does not hold. Embed them, or save it as PDF.")
_LIBRARY = 'xmlns:library="http://openoffice.org/2000/library"'
# A profile's macros: its list of libraries, the list of modules in one, and a module.
_MACRO_FILES = {
    "script.xlc": f'<library:libraries {_LIBRARY}><library:library library:name="Standard"/></library:libraries>',
    "Standard/script.xlb": (
        f'<library:library {_LIBRARY} library:name="Standard">'
        '<library:element library:name="Conversion"/></library:library>'
    ),
    "Standard/Conversion.xba": (
        '<script:module xmlns:script="http://openoffice.org/2000/script" script:name="Conversion"'
        ' script:language="StarBasic">{macro}</script:module>'
    ),
}


def find_libreoffice() -> str | None:
    return next(filter(None, map(shutil.which, ("soffice", "libreoffice", _ON_MACOS, _ON_WINDOWS))), None)


class Office:
    def __init__(self, folder: Path, settings: Settings) -> None:
        """Each conversion that runs needs a profile of its own. They are kept in `folder`, apart from the user's."""
        self._timeout_s, self._profiles = settings.office_timeout_s, asyncio.LifoQueue[Path]()
        self._most_bytes = settings.max_unpacked_mb * MEGABYTE
        for number in range(_AT_ONCE):
            self._profiles.put_nowait(folder / f"office-{number}")

    async def to_pdf(self, file: Path, folder: Path) -> tuple[Path, list[Finding]]:
        if (program := find_libreoffice()) is None:
            raise UnsupportedFormat(
                "this is an office document or an email's text. Install LibreOffice to read it, or convert it to PDF."
            )
        # A copy with no ending: LibreOffice then goes by the bytes, and leaves no lock file beside the original.
        contents = await asyncio.to_thread(prepare_copy, file, copy := folder / "office", self._most_bytes)
        profile = await self._profiles.get()
        try:
            await self._run(program, profile, copy)
        finally:
            self._profiles.put_nowait(profile)
        if not (pdf := copy.with_suffix(".pdf")).is_file():
            raise CorruptDocument(
                "LibreOffice could not convert it. It is damaged or has a password, LibreOffice crashed, or "
                "LibreOffice's part for this kind of file is not installed. Save it as PDF."
            )
        warnings = [each for each in _WARNINGS if copy.with_suffix(f".{each.code}").exists()]
        warnings += [_NO_EQUATIONS] * (contents.has_equations and copy.with_suffix(".lacks_math").exists())
        return pdf, warnings + [_NO_PICTURES] * contents.has_linked_pictures

    async def _run(self, program: str, profile: Path, file: Path) -> None:
        _write_profile(profile)
        process = await asyncio.create_subprocess_exec(
            # The guardian ends LibreOffice if this process is killed. It needs process groups, which Windows lacks.
            *((sys.executable, "-I", "-S", guardian.__file__, str(os.getpid())) if os.name == "posix" else ()),
            *(program, f"-env:UserInstallation={profile.as_uri()}", "--headless", "--norestore"),
            # The machine's own cache is made at the first start. If two make it at once, one of them crashes.
            f"-env:UNO_SHARED_PACKAGES_CACHE={(profile / 'shared').as_uri()}",
            "macro:///Standard.Conversion.Convert",
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.DEVNULL,
            env=os.environ | {"TMPDIR": str(file.parent), "OCR_OFFICE_FILE": str(file)},
            start_new_session=True,
        )
        try:
            await asyncio.wait_for(process.wait(), self._timeout_s)
        except TimeoutError:
            raise LimitExceeded(f"LibreOffice took over OFFICE_TIMEOUT_S, {self._timeout_s:g} s. Raise it.") from None
        finally:
            if process.returncode is None:
                kill_with_children(process.pid)
                await process.wait()
                shutil.rmtree(profile, ignore_errors=True)


def _write_profile(profile: Path) -> None:
    if not (path := profile / "user/registrymodifications.xcu").exists():
        path.parent.mkdir(parents=True)
        items = "".join(_ITEM.format(*each) for each in _SECURITY.items())
        path.write_text(f'<oor:items xmlns:oor="http://openoffice.org/2001/registry">{items}{_IS_SET_UP}</oor:items>')
        macro = html.escape(Path(__file__).with_name("macro.bas").read_text(), quote=False)
        (profile / "user/basic/Standard").mkdir(parents=True)
        for name, content in _MACRO_FILES.items():
            (profile / "user/basic" / name).write_text(content.format(macro=macro))


@contextlib.contextmanager
def office_for(settings: Settings) -> Iterator[Office]:
    with scratch_folder("ocr-client-") as folder:
        yield Office(folder, settings)
