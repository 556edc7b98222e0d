"""No file of a released program is changed, added or removed."""

import hashlib
import unittest
from pathlib import Path

DIGESTS = {"0.1": "962ac3ddcb2e3a7ec772512c868e8f0be3a7044d2eba9f5b554d1315b4096c64"}


def digest(folder):
    sums = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in sorted(folder.iterdir())]
    return hashlib.sha256("".join(sums).encode()).hexdigest()


class Frozen(unittest.TestCase):
    def test_released_programs_are_unchanged(self):
        for release, expected in DIGESTS.items():
            self.assertEqual(digest(Path(__file__).parent / release), expected,
                             f"tests/released/{release} stands for users' programs: restore it, and fix the library")


if __name__ == "__main__":
    unittest.main()
