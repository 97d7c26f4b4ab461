"""Kept for one released name: `ocr_worker.output.pieces.join_pieces`."""
