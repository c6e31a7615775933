"""The README's example runs, and the manual's links lead somewhere."""

import re

import cv2
import numpy as np
from support import ROOT, kiln, largest_difference, run_spec

README = (ROOT / "README.md").read_text()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_custom_formula_sharpens_the_rectified_picture(tmp_path):
    demo, bent, straight = ROOT / "daemon/demo", tmp_path / "bent.png", tmp_path / "straight.npy"
    kiln("run", demo / "chessboard.kiln", "-o", bent)
    kiln("run", "rectify", bent, "-o", straight, "--set", f"calibration={demo / 'camera.yaml'}")
    spec = re.search(r"```kiln\n(.*?)```", README, re.DOTALL)[1]
    sharp = run_spec(tmp_path, spec, bent, calibration=demo / "camera.yaml", amount=1.5)

    pixels = np.load(straight)
    soft = cv2.blur(pixels, (5, 5), borderType=cv2.BORDER_REPLICATE)
    want = np.clip(np.floor(pixels + 1.5 * (pixels - soft.astype(float)) + 0.5), 0, 255)
    assert largest_difference(sharp, want) == 0
    assert largest_difference(sharp, pixels) > 20


def test_every_link_leads_to_a_file():
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", prose):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in README] == []
