"""Ink that is no print, drawn onto a page: rules, dots, specks and barcodes. Each takes a PIL image and a seed."""

import random

from PIL import ImageDraw

from stand_ins.fonts import image_font


def dashed_rules(page, seed):
    draw, chance = ImageDraw.Draw(page), random.Random(seed)
    for top in range(page.height // 2, page.height - 100, 140):
        dash, thickness = chance.randint(6, 24), chance.randint(2, 9)
        for left in range(100, page.width - 100, dash + chance.randint(4, 10)):
            draw.rectangle((left, top, left + dash, top + thickness), fill=0)


def typed_rules(page, seed):
    font = image_font("LiberationMono-Regular.ttf", random.Random(seed).randint(24, 40))
    for index, sign in enumerate("-=*._"):
        ImageDraw.Draw(page).text((100, page.height // 2 + 130 * index), sign * 50, font=font, fill=0)


def dot_grid(page, seed):
    draw, size = ImageDraw.Draw(page), random.Random(seed).randint(4, 9)
    for top in range(page.height // 2, page.height, 24):
        for left in range(12, page.width, 24):
            draw.ellipse((left, top, left + size, top + size), fill=60)


def specks(page, seed):
    draw, chance = ImageDraw.Draw(page), random.Random(seed)
    largest = 2 + seed % 4
    for _ in range(30_000):
        left, top, size = chance.randrange(page.width), chance.randrange(page.height), chance.randint(0, largest)
        (draw.ellipse if seed % 2 else draw.rectangle)((left, top, left + size, top + size), fill=0)


def barcode(page, seed):
    draw, chance, left = ImageDraw.Draw(page), random.Random(seed), 200
    while left < 900:
        width = 2 * chance.randint(1, 4)
        draw.rectangle((left, page.height // 2, left + width - 1, page.height // 2 + 90), fill=0)
        left += width + 2 * chance.randint(1, 3)


def qr_code(page, seed):
    draw, chance, size = ImageDraw.Draw(page), random.Random(seed), 5 + seed % 5
    for row in range(29):
        for column in (each for each in range(29) if chance.random() < 0.5):
            left, top = 200 + size * column, page.height // 2 + size * row
            draw.rectangle((left, top, left + size - 1, top + size - 1), fill=0)


NO_PRINT = (dashed_rules, typed_rules, dot_grid, specks, barcode, qr_code)
