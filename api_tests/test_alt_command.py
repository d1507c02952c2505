"""`scenewise alt`, on small sites, with a real server's captions."""

import base64
import csv
import io
import json
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from PIL import Image

from scenewise.cli import main
from scenewise.library.remote import RemoteLibrary
from scenewise.site import svg

BANNER = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 90 30">{}</svg>'
SURE = "--min-confidence", 0


@pytest.fixture
def site(tmp_path, photos):
    (tmp_path / "site/img").mkdir(parents=True)
    for name in ("cat", "car"):
        (tmp_path / f"site/img/{name}.jpg").write_bytes(photos[name])
    return tmp_path / "site"


@pytest.fixture
def alt(server, tmp_path, capsys, monkeypatch):
    """The result's `asked` holds the options of each caption. They are answered in the quick style."""
    monkeypatch.setenv("SCENEWISE_CACHE_DIR", str(tmp_path / "cache"))
    describe, asked = RemoteLibrary.describe, []

    def spy(library, image, options):
        asked.append(options)
        return describe(library, image, type(options)())

    def run(*arguments):
        asked.clear()
        with pytest.raises(SystemExit) as stop:
            main(["alt", *map(str, arguments), "--url", server.url])
        return SimpleNamespace(status=stop.value.code, asked=list(asked), **capsys.readouterr()._asdict())

    monkeypatch.setattr(RemoteLibrary, "describe", spy)
    return run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def read_rows(path):
    return list(csv.DictReader(io.StringIO(path.read_text("utf-8-sig"))))


def save_rows(path, rows, encoding="utf-8-sig", delimiter=","):
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, sorted(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def test_it_shows_then_writes_the_same_text_and_the_check_then_passes(alt, site, server, photos):
    (site / "a.html").write_bytes(b"<h1>Miso</h1>\r\n<IMG SRC=img/cat.jpg>")
    (site / "b.md").write_text("# Miso\n![](img/cat.jpg)\n")
    (site / "c.csv").write_text("name;photo;alt\nMiso;img/cat.jpg;\n")
    before, caption = contents(site), server.caption(photos["cat"]).json()["caption"]

    check, shown = alt(site, "--check"), alt(site, *SURE)
    assert check.status == 1 and check.out.splitlines()[0] == f"{site}/a.html:2: img/cat.jpg"
    assert [(options.style, options.context) for options in shown.asked] == [("detailed", "Miso")]
    assert f"(and 2 more)\n  + {caption}" in shown.out and contents(site) == before

    written = alt(site, "--write", *SURE)
    assert (written.status, written.asked, written.out) == (0, [], shown.out)
    assert (
        site / "a.html"
    ).read_bytes() == f'<h1>Miso</h1>\r\n<IMG alt="{caption}" SRC=img/cat.jpg>'.encode()
    assert (site / "b.md").read_text() == f"# Miso\n![{caption}](img/cat.jpg)\n"
    assert (site / "c.csv").read_text() == f'name;photo;alt\nMiso;img/cat.jpg;"{caption}"\n'
    assert alt(site, "--check").status == 0


def test_by_default_a_banner_gets_a_detailed_caption_that_quotes_it(site, server, tmp_path):
    words = '<rect width="90" height="30" fill="gold"/><text x="6" y="20" font-size="13">Summer sale</text>'
    (site / "sale.svg").write_text(BANNER.format(words))
    (site / "a.html").write_text("<img src=sale.svg>")
    with pytest.raises(SystemExit):
        main(["alt", str(site), "--write", "--url", server.url, "--cache-dir", str(tmp_path / "cache")])
    assert re.fullmatch(
        '<img alt="A.*&quot;Summer sale&quot;.*" src=sale.svg>', (site / "a.html").read_text()
    )


def test_a_doubtful_caption_is_listed_and_not_written(alt, site):
    (site / "a.md").write_text("![](img/cat.jpg)")
    run = alt(site, "--write", "--min-confidence", 1)
    assert re.search(r"\? The caption is doubtful. Suggested: .*cat", run.out) and run.status == 0
    assert (site / "a.md").read_text() == "![](img/cat.jpg)"


def test_the_check_loads_no_model_and_no_database(site):
    (site / "a.md").write_text("![](img/cat.jpg)")
    command = [sys.executable, "-X", "importtime", "-m", "scenewise", "alt", site, "--check"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 1 and not {"numpy", "onnxruntime", "sqlalchemy"} & set(run.stderr.split())


def test_every_way_to_address_a_picture_finds_it(alt, site, photos):
    (site / "static").mkdir()
    for name in ("img/a b#.jpg", "img/cafe\u0301.jpg", "static/b.jpg"):
        (site / name).write_bytes(photos["cat"])
    (site / "img/link.jpg").symlink_to("cat.jpg")
    addresses = [
        *("../img/cat.jpg?v=2#a", "/img/cat.jpg", "../img/a%20b%23.jpg", "..\\img\\cat.jpg", "/b.jpg"),
        *("/img/caf%C3%A9.jpg", "/img/link.jpg", "/docs/img/cat.jpg", "https://example.com/docs/img/cat.jpg"),
        *("{{ site.baseurl }}/img/cat.jpg", "{% static 'img/cat.jpg' %}"),
        "data:image/jpeg;base64," + base64.b64encode(photos["cat"]).decode(),
    ]
    (site / "deep").mkdir()
    (site / "deep/a.html").write_text("".join(f'<img src="{address}">' for address in addresses))
    (site / "deep/b.html").write_text('<base href="/docs/img/"><img srcset="gone.jpg 2x, cat.jpg">')
    run = alt(site, "--site-url", "https://example.com/docs", *SURE)
    assert len(run.asked) == 1 and f"ready to write: {len(addresses) + 1}. Left for a person: 0" in run.err


def test_nothing_outside_the_folder_is_read_or_changed(alt, site, tmp_path, photos, server):
    (outside := tmp_path / "outside").mkdir()
    (outside / "dog.jpg").write_bytes(photos["dog"])
    (outside / "page.html").write_text("<img src=/img/cat.jpg>")
    for name, target in {"dog.jpg": "dog.jpg", "page.html": "page.html", "linked": ""}.items():
        (site / name).symlink_to(outside / target)
    causes = dict.fromkeys(
        ["../outside/dog.jpg", "/%2e%2e/outside/dog.jpg", "dog.jpg", "linked/dog.jpg"], "outside"
    )
    causes |= dict.fromkeys([f"{outside}/dog.jpg", "a%00.jpg", "img"], "not there")
    causes |= {f"{server.url}/dog.jpg": "not fetched", "{{ a | default: 'img/cat.jpg' }}": "template"}
    (site / "a.html").write_text("".join(f'<img src="{address}">' for address in causes))
    before = contents(tmp_path)

    run = alt(site, "--write", *SURE)
    assert all(
        re.search(rf"{re.escape(address)}\n  \? .*{cause}", run.out) for address, cause in causes.items()
    )
    assert not run.asked and run.err.count("a link that leads outside") == 2
    assert before.items() <= contents(tmp_path).items()


def test_an_svg_is_drawn_without_the_files_that_it_names(site):
    def colours(content, start=""):
        return len(
            Image.open(io.BytesIO(svg.render((start + BANNER.format(content)).encode()))).getcolors(1 << 24)
        )

    named = f'<image width="90" height="30" href="{site}/img/cat.jpg"/>'
    nested = base64.b64encode(BANNER.format(named).encode()).decode()
    inner = f'<image width="90" height="30" href="data:image/svg+xml;base64,{nested}"/>'
    effect = f'<filter id="f"><feImage href="{site}/img/cat.jpg"/></filter>'
    assert colours(f'{named}{inner}{effect}<rect width="90" height="30" filter="url(#f)"/>') == 1
    assert colours('<text y="20" font-family="Unknown">&a;</text>', '<!DOCTYPE svg [<!ENTITY a "Sale">]>') > 1


def test_pictures_that_show_nothing_are_left_for_a_person(alt, site):
    Image.new("RGB", (16, 16)).save(site / "icon.png")
    Image.new("RGB", (99, 99)).save(site / "flat.png")
    (site / "icon.svg").write_text('<svg width="24px" height="24"><circle r="9"/></svg>')
    (site / "torn.svg").write_text("<svg><g>")
    (site / "torn.jpg").write_text("words")
    (site / "a.md").write_text("![](icon.png) ![](icon.svg) ![](flat.png) ![](torn.svg) ![](torn.jpg)")
    run = alt(site, *SURE)
    assert re.search("too small.*too small.*one colour.*cannot be drawn", run.out, re.DOTALL)
    assert not run.asked and run.out.count("  ? ") == 5


def test_a_picture_is_described_once_for_each_context_that_matters(alt, site):
    for number in range(6):
        car = f"<figure><img src=img/car.jpg><figcaption>Race {number % 2}</figcaption></figure>"
        (site / f"{number}.html").write_text(f"<h1>Page {number}</h1><img src=img/cat.jpg>{car}")
    assert sorted(options.context for options in alt(site).asked) == ["", "Race 0", "Race 1"]


def test_a_links_only_picture_says_where_the_link_leads(alt, site):
    Image.new("RGB", (16, 16)).save(site / "next.png")
    (site / "b.md").write_text("# Prices")
    links = [
        ("b.html#top", "next.png"),
        ("b.md", "img/cat.jpg"),
        ("img/car.jpg",) * 2,
        ("tel:1", "img/cat.jpg"),
    ]
    (site / "a.md").write_text("\n\n".join(f"[![]({picture})]({link})" for link, picture in links))
    alt(site, "--write", *SURE)
    icon, named, enlarged, away = re.findall(r"!\[(.*?)\]", (site / "a.md").read_text())
    assert (
        (icon, away) == ("Prices", "") and re.match("Prices: A.*cat", named) and re.match("A.*car", enlarged)
    )


def test_placeholders_and_tables_without_a_column_change_only_on_request(alt, site):
    (site / "a.html").write_text("<img src=img/cat.jpg alt=cat.jpg>")
    (site / "b.csv").write_text("photo\nimg/cat.jpg\n")
    for skipped in ("node_modules", ".git", "old"):
        (site / skipped).mkdir()
        (site / skipped / "a.md").write_text("![](/img/cat.jpg)")
    before, run = contents(site), alt(site, "--write", "--exclude", "old", *SURE)
    assert contents(site) == before and "--placeholders" in run.err and "no column `alt`" in run.err
    alt(site / "a.html", "--write", "--placeholders", *SURE)
    alt(site / "b.csv", "--write", *SURE)
    assert 'alt="A ' in (site / "a.html").read_text() and read_rows(site / "b.csv")[0]["alt"].startswith("A ")


@pytest.mark.parametrize("saved_as", [("utf-8-sig", ","), ("utf-8", ";"), ("utf-16", "\t")])
def test_a_review_is_applied_to_pages_that_have_changed_since(alt, site, photos, saved_as):
    (site / "img/owl.jpg").write_bytes(photos["owl"])
    page = (
        "<h1>{}</h1><img{} src=img/cat.jpg><img{} src=img/car.jpg><img src=img/owl.jpg><img{} src=-gone.png>"
    )
    (site / "a.html").write_text(page.format("Old", "", "", ""))
    alt(site, "--review", review := site / "review.csv", "--min-confidence", 1)
    rows = {row["picture"]: row for row in read_rows(review)}
    assert "cat" in rows["img/cat.jpg"]["suggestion"] and not any(row["alt"] for row in rows.values())
    typed = {
        "img/cat.jpg": 'Mïso,\n"ours"',
        "img/car.jpg": "Decoration",
        "img/owl.jpg": "Owl",
        "'-gone.png": "'=1",
    }
    save_rows(review, [rows[picture] | {"alt": text} for picture, text in typed.items()], *saved_as)
    (site / "a.html").write_text(page.format("A longer heading", "", "", ""))
    (site / "img/owl.jpg").write_bytes(photos["dog"])
    before = contents(site)

    assert '+ Mïso, "ours"' in alt(site, "--review", review).out and contents(site) == before
    run = alt(site, "--review", review, "--write")
    texts = ' alt="M&#239;so, &quot;ours&quot;"', ' alt=""', ' alt="=1"'
    assert (site / "a.html").read_text() == page.format("A longer heading", *texts)
    assert not run.asked and re.search(r"not used.*: 4\.", run.err)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read"),
        (b"id,alt\np1-1,caf\xe9", "CSV UTF-8"),
        (b"id,alt\np1-1,#NAME?", "row 2: .* formula"),
        (b"alt,id\nA cat, asleep,p1-1", "row 2: the id"),
        (b"name,price", "not a review file"),
    ],
)
def test_a_review_that_cannot_be_trusted_is_refused_whole(alt, site, tmp_path, content, cause):
    if content:
        (tmp_path / "review.csv").write_bytes(content)
    assert re.search(cause, alt(site, "--review", tmp_path / "review.csv", "--write").status)


def test_a_page_that_is_edited_during_the_run_is_left_alone(alt, site, monkeypatch):
    for name in "ab":
        (site / f"{name}.md").write_text("![](img/cat.jpg)")
    describe = RemoteLibrary.describe

    def edit_meanwhile(*arguments):
        (site / "a.md").write_text("New: ![](img/cat.jpg)")
        return describe(*arguments)

    monkeypatch.setattr(RemoteLibrary, "describe", edit_meanwhile)
    run = alt(site, "--write", *SURE)
    assert run.status == 1 and "a.md: It changed during the run" in run.err
    assert (site / "a.md").read_text() == "New: ![](img/cat.jpg)" and "![A " in (site / "b.md").read_text()


def test_a_killed_run_resumes_without_describing_anything_again(alt, site, photos_dir, server, tmp_path):
    names = [shutil.copy(path, site / path.name).name for path in sorted(photos_dir.glob("*.jpg"))[:12]]
    (site / "a.md").write_text(page := " ".join(f"![]({name})" for name in names))
    flags = [site, "--write", "--style", "quick"]
    command = [sys.executable, "-m", "scenewise", "alt", *flags, "--url", server.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
    (journal,) = (tmp_path / "cache/alt-text").iterdir()
    kept = len(journal.read_text().splitlines()[1:])
    with journal.open("a") as file:
        file.write('\n["cut sh')
    assert kept and (kept == len(names) or (site / "a.md").read_text() == page)
    assert len(alt(*flags).asked) <= len(names) - kept


def test_caption_takes_a_folder_and_keeps_doubtful_captions_out_of_sidecars(site, server, capsys):
    def caption(*arguments):
        main(["caption", *map(str, arguments), "--url", server.url])
        return capsys.readouterr()

    (site / "notes.txt").write_text("Not a picture")
    out, err = caption(site, "--exclude", "car.*", "--xmp", "--min-confidence", 1)
    assert re.fullmatch(rf"{site}/img/cat.jpg\tA [^(]*cat.*\.\n", out) and re.search(
        r"\d+% confident, doubtful", err
    )
    sidecar = site / "img/cat.jpg.xmp"
    assert "dc:subject" in sidecar.read_text() and "rdf:Alt" not in sidecar.read_text()
    line = json.loads(caption(site / "img/cat.jpg", "--xmp", "--format", "jsonl", *SURE).out)
    assert line["caption"] in sidecar.read_text()
