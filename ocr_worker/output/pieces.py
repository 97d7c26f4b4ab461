from ocr_worker.platforms.pieces import join_pieces

__all__ = ["join_pieces"]
