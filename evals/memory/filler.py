"""Memories of the same imaginary shop that answer none of the questions, made from templates."""

from __future__ import annotations

import random


def words(text: str) -> list[str]:
    return text.split()


AREAS = words("""
    cart checkout invoice catalogue wishlist coupon refund shipment warehouse supplier review search
    login profile newsletter subscription loyalty returns tax payout storefront admin report
    inventory pricing banner address basket voucher parcel order customer payment image session
    export import notification dashboard merchant
""")
PARTS = words("""
    handler serializer form view worker client repository validator test fixture migration endpoint
    component hook query template job cache schema script
""")
FIELDS = words("""
    status title quantity locale currency slug note priority owner reference label position category
    channel comment version country amount date name
""")
PEOPLE = words("Amara Bruno Chen Dana Emeka Farah Goran Hana Ivan Jules Keiko Lars")
FAULTS = [
    "crashed on an empty list",
    "ignored the last row",
    "showed a blank page",
    "returned the wrong status code",
    "sent the same event twice",
    "failed when the name had an apostrophe",
    "was slow for large accounts",
    "lost its filter after a reload",
]
TEMPLATES = [
    ("episode", "Fixed the {area} {part}, which {fault} (SHOP-{number})."),
    (
        "episode",
        "{person} renamed the {field} field of the {area} {part} in pull request {number}.",
    ),
    ("episode", "Added a test for the {area} {part} after it {fault} in build {number}."),
    ("episode", "Moved the {area} {part} into the {other} package for SHOP-{number}."),
    ("fact", "The {area} {part} reads its {field} from the {other} {piece}."),
    ("fact", "The {area} {part} sorts by {field} before it calls the {other} {piece}."),
    ("fact", "{person} wrote the {area} {part} and knows why the {other} {field} is optional."),
    ("procedure", "To change the {area} {field}, update the {part} and then the {other} {piece}."),
]


def memories(count: int) -> list[dict[str, str]]:
    """All different, and the same on each run."""
    dice = random.Random(1)
    tiers: dict[str, str] = {}
    while len(tiers) < count:
        tier, template = dice.choice(TEMPLATES)
        (area, other), (part, piece) = dice.sample(AREAS, 2), dice.sample(PARTS, 2)
        text = template.format(
            area=area,
            other=other,
            part=part,
            piece=piece,
            field=dice.choice(FIELDS),
            person=dice.choice(PEOPLE),
            fault=dice.choice(FAULTS),
            number=dice.randrange(100, 10_000),
        )
        tiers[text] = tier
    return [{"tier": tier, "text": text} for text, tier in tiers.items()]
