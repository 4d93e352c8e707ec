"""Every link in the docs, and every page that the source names, leads somewhere."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


class Links(unittest.TestCase):
    def test_in_the_docs(self):
        broken = []
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
                target = page.parent / path if path else page
                if not target.exists() or (anchor and anchor not in anchors(target)):
                    broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
        self.assertEqual("\n".join(broken), "")

    def test_in_the_source(self):
        named = {
            name
            for source in ROOT.glob("harness/**/*")
            if source.suffix in (".c", ".h", ".py")
            for name in re.findall(r"docs/[\w/]+\.md", source.read_text())
        }
        self.assertTrue(named)
        self.assertEqual([name for name in named if not (ROOT / name).exists()], [])


if __name__ == "__main__":
    unittest.main()
