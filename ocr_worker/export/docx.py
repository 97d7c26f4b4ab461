"""The export of a document as a Word file."""

from ocr_worker.export.exports import Export, ExportInput


def _files(written: ExportInput) -> dict[str, bytes]:
    # Imported here: python-docx is slow to import, and few runs need it.
    from ocr_worker.export.word.writer import word_file

    return {".docx": word_file(written)}


_MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
EXPORT = Export("docx", files=_files, media_type=_MEDIA_TYPE, needs_figures=True)
