import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_leads_everywhere():
    pages, broken = [*ROOT.glob("docs/*.md")], []
    for page in [ROOT / "README.md", *pages]:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in pages if f"docs/{page.name}" not in readme] == []
