"""Which pictures of a page lack alt text, and that writing it changes nothing else."""

import csv
import io
import os
import re

import pyromark
import pytest
import turbohtml
from hypothesis import given, settings
from hypothesis import strategies as st

from scenewise.errors import InvalidRequest
from scenewise.site.pages import Page

SPOT = "§"
"""An example has this where the alt text must go."""

HTML_GAPS = [
    '<img§ src="a.png">',
    "<IMG§ SRC=a.png>",
    "<img§\nsrc='a.png'/>",
    "<img§/src=a.png>",
    '<img§ title="a > b, alt=c" data-alt="d" src=a.png>',
    "<noscript><img§ src=a.png></noscript>",
    "<picture><source srcset='b.webp 2x'><img§ src=a.png></picture>",
    "<table><tr><td>é 😀<img§ src=a.png></table>",
    "<select><button><selectedcontent></button><option><img§ src=a.png>Cat</select>",
    '<a href="b.html"><img§ src=a.png></a>',
    '<img§ src="{{ "/a.png" | relative_url }}">',
    '<img§ src="a.png" {% if n > 1 %}loading="lazy"{% endif %}>',
    "<img§ src=a.png aria-label=' ' aria-hidden=false>",
]
HTML_WHOLE = [
    "<p>Words, é, 日本 &amp; {{ a < b }}</p>",
    '<img src=a.png alt="Ours">',
    '<img src=a.png alt="">',
    "<img src=a.png ALT>",
    "<img src=a.png role=Presentation>",
    "<div aria-hidden=true><img src=a.png></div>",
    "<img src=a.png aria-labelledby=b>",
    '<img src=a.png :alt="name">',
    '<img src=a.png {% if a %}alt="{{ a }}"{% endif %}>',
    '<a href=b.html><img src=a.png alt="">More</a>',
    "<!-- <img src=a.png> -->",
    "<script>'<img src=a.png>'</script>",
    "<textarea><img src=a.png></textarea>",
    "<pre>&lt;img src=a.png></pre>",
    '<p title="<img src=a.png>">',
    "{% comment %}<img src=a.png>{% endcomment %}",
    "{# <img src=a.png> #}",
    '<?php echo "<img src=a.png>"; ?>',
    "<svg><circle r=1 /></svg>",
    "<svg role=img><title>Ours</title></svg>",
]
MARKDOWN_GAPS = [
    "![§](a.png)",
    'é 😀 ![§](<a b.png> "Title") and ![§](b.png)',
    "![§][ref]\n\n[ref]: a.png",
    "[![§](a.png)](b.md)",
    "> - quoted\n>   ![§](a.png)",
    "| a | b |\n|---|---|\n| ![§](a.png) | <img§ src=a.png> |",
    "# Heading ![§](a.png)",
    '<p align="center">\n  <img§ src="a.png">\n</p>',
    "> é <img§\n> src=a.png>",
    "> <div>\n> é <img§\n>   src=a.png>\n> </div>",
    "![§]({{ site.baseurl }}/a.png){: width=40}",
    '!!! note "Title"\n\n    ![§](a.png)',
    '=== "Tab"\n    ![§](a.png)',
    "<figure markdown>\n  ![§](a.png)\n</figure>",
    "It costs $5, ![§](a.png) or US$9.",
]
MARKDOWN_WHOLE = [
    "Words, é and 日本.",
    "![Ours](a.png) ![*a* [b] c](a.png)",
    "![ref] ![ref][]\n\n[ref]: a.png",
    "![][undefined]",
    "`![](a.png)` and `<img src=a.png>`",
    "```html\n![](a.png)\n\n<img src=a.png>\n```",
    "Code:\n\n    ![](a.png)",
    "\\![](a.png)",
    "<!--\n\n![](a.png)\n\n-->",
    "a <!-- ![](a.png) -->",
    '![](a.png){: role="presentation" }',
    '<img src=a.png alt="">',
    "{% highlight html %}\n<img src=a.png>\n{% endhighlight %}",
]
FRONT_MATTER = ["", "---\nimage: '![](a.png)'\n\nb: <img src=a.png>\n---\n", "+++\na = '![](a.png)'\n+++\n"]
SAVED_AS = [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")]

line_ends = st.sampled_from(["\n", "\r\n"])
any_line_ends = line_ends | st.just("\r")
awkward = st.sampled_from([*"\"'<>&[]\\`*_|{}$~^!()=,;é日😀", "&amp;", "{{", "](b)", "-->", " ", "a"])
alt_texts = st.lists(awkward, max_size=8).map(lambda parts: " ".join(f"A{''.join(parts)}".split()))


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")

    def page(name, content):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Page(folder / name)

    return page


def fill(page, text="New"):
    return page.filled({gap.slot: text for gap in page.gaps()})


def with_text(example, text="New"):
    return re.sub(rf"(?<=!\[){SPOT}", text, example).replace(SPOT, f' alt="{text}"')


@settings(max_examples=150)
@given(st.lists(st.sampled_from(HTML_GAPS + HTML_WHOLE), max_size=8), line_ends, st.sampled_from(SAVED_AS))
def test_html_gains_its_alt_texts_and_no_other_byte_changes(page, parts, line_end, saved_as):
    example = saved_as[0] + "\n".join(parts).replace("\n", line_end)
    filled = fill(page("a.html", example.replace(SPOT, "").encode(saved_as[1])))
    assert filled == with_text(example).encode(saved_as[1])
    assert not page("a.html", filled).gaps()


@settings(max_examples=150)
@given(
    st.sampled_from(FRONT_MATTER),
    st.lists(st.sampled_from(MARKDOWN_GAPS + MARKDOWN_WHOLE), max_size=8),
    any_line_ends,
    st.sampled_from(SAVED_AS),
)
def test_markdown_gains_its_alt_texts_and_no_other_byte_changes(page, front, parts, line_end, saved_as):
    example = saved_as[0] + (front + "\n\n".join(parts)).replace("\n", line_end)
    filled = fill(page("a.md", example.replace(SPOT, "").encode(saved_as[1])))
    assert filled == with_text(example).encode(saved_as[1])
    assert not page("a.md", filled).gaps()


@settings(max_examples=300)
@given(
    st.sampled_from(["a.html", "a.md", "a.mdx"]),
    st.lists(
        st.sampled_from(
            [*"<>\"'`\n\r\t\0é[](){} ", "<img ", "<img src=a>", "![](a)", "> ", "<a href=b>", "<svg "]
        ),
        max_size=25,
    ),
)
def test_even_in_broken_markup_text_is_only_added(page, name, parts):
    text = "".join(parts)
    assert re.sub(' (alt|aria-label)="New"|New', "", fill(page(name, text)).decode()) == text


@given(alt_texts, st.sampled_from(["", "<meta charset=utf-8>", "<meta charset=windows-1251>"]))
def test_a_browser_reads_back_any_text_from_html(page, text, head):
    filled = fill(page("a.html", f"{head}<img src=a.png><p>End"), text)
    document = turbohtml.parse(filled)
    assert dict(document.select_one("img").attrs) == {"alt": text, "src": "a.png"} and document.text == "End"
    assert b"{" not in filled


@settings(max_examples=150)
@given(alt_texts, st.sampled_from(MARKDOWN_GAPS[:10]))
def test_a_renderer_reads_back_any_text_from_markdown(page, text, example):
    def rendered(source):
        return turbohtml.parse(pyromark.html(source, options=pyromark.Options.ENABLE_TABLES))

    before = example.replace(SPOT, "") + "\n"
    document = rendered(fill(page("a.md", before), text).decode())
    assert [picture.attr("alt") for picture in document.select("img")] == [text] * example.count(SPOT)
    assert document.text == rendered(before).text


@given(
    st.lists(
        st.tuples(st.text('a,;"\n é', max_size=5), st.sampled_from(["", "Ours"])), min_size=1, max_size=5
    ),
    alt_texts,
    st.sampled_from(",;\t"),
    line_ends,
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_table_gains_its_alt_texts_and_no_other_byte_changes(
    page, rows, text, delimiter, line_end, quoting
):
    def table(missing):
        file = io.StringIO()
        writer = csv.writer(file, delimiter=delimiter, lineterminator=line_end, quoting=quoting)
        writer.writerow(["Image Src", "Image Alt Text", "Title"])
        writer.writerows(["a.png", alt or missing, name] for name, alt in rows)
        return file.getvalue()

    quoted = '"' + text.replace('"', '""') + '"'
    assert fill(page("a.csv", table("")), text).decode() == re.sub(
        f'"?{SPOT}"?', lambda _: quoted, table(SPOT)
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("sku,photo\n1,a.png\n2,\n3\n", 'sku,photo,alt\n1,a.png,"New"\n2,,\n3,,\n'),
        ("\ufeffpath\r\na.png", '\ufeffpath,alt\r\na.png,"New"'),
        (
            "sep=;\nStock;;\n\nfile;price;altText\na.png;1,5",
            'sep=;\nStock;;\n\nfile;price;altText\na.png;1,5;"New"',
        ),
        (
            "img1,img2,img1_alt,img2_alt\na.png,b.png\n,b.png,,",
            'img1,img2,img1_alt,img2_alt\na.png,b.png,"New","New"\n,b.png,,"New"',
        ),
        ("img,salt,alt_image,alt\na.png,,b.png,", 'img,salt,alt_image,alt\na.png,,b.png,"New"'),
    ],
)
def test_tables_as_people_keep_them(page, before, after):
    assert fill(page("a.csv", before)).decode() == after


def test_a_formula_stays_text_in_a_table(page):
    assert fill(page("a.csv", "img,alt\na.png,"), "=1+1") == b'img,alt\na.png,"\'=1+1"'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a.png,1\nb.png,2", "no header"),
        ('img,alt,name\na.png,,"12 inch\nb.png,,x', "line 2 is never closed"),
    ],
)
def test_an_ambiguous_table_is_refused(page, content, cause):
    with pytest.raises(InvalidRequest, match=cause):
        page("a.csv", content).gaps()


@pytest.mark.parametrize(
    "start",
    [
        b"<meta charset=shift_jis>\xfb\xfc\x83\x5c",  # Python would spell the first character in another way.
        b"<meta charset=iso-8859-1>caf\xe9 \x81",
        b"caf\xe9 cr\xe8me",
    ],
)
def test_older_encodings_keep_their_bytes_and_get_characters_by_number(page, start):
    filled = fill(page("a.html", start + b"<img src=a.png>"), "é")
    assert filled == start + b'<img alt="&#233;" src=a.png>'


def test_a_table_in_an_older_encoding_takes_no_character_on_a_guess(page):
    table = page("a.csv", b"name,img,alt\ncaf\xe9 cr\xe8me,a.png,")
    assert fill(table, "Café").endswith(b'"Caf\xe9"')
    with pytest.raises(InvalidRequest, match="Save it as UTF-8"):
        fill(table, "Łódź")


def test_mdx_is_read_within_components(page):
    example = """import a from './a.png'

<Tabs>
  <TabItem value={1 > 0}>
    ![§](a.png)

    ```md
    ![](a.png)
    ```
    <img§
      src={require('./a.png').default}
      style={{width: 1}}
    />
  </TabItem>
</Tabs>

{/* ![](a.png) */}

<iframe src="video" />

<img src={a} alt={name} /> <img src={a} {...rest} /> <img§ src={a} />
"""
    assert fill(page("a.mdx", example.replace(SPOT, ""))).decode() == with_text(example)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.html", "<svg role=img></svg>", '<svg aria-label="New" role=img></svg>'),
        ("a.html", "<a href=b><img src=a.png ALT=''></a>", '<a href=b><img src=a.png ALT="New"></a>'),
        ("a.html", "<img alt=_images/a.png src=_images/a.png>", '<img alt="New" src=_images/a.png>'),
        ("a.xhtml", '<script src="a"/><img src="a.png"/>', '<script src="a"/><img alt="New" src="a.png"/>'),
        ("a.md", "![ ](a.png) ![image](a.png)", "![New](a.png) ![New](a.png)"),
        ("a.md", "> é <img src=a.png alt='a.png'>", '> é <img src=a.png alt="New">'),
    ],
)
def test_other_kinds_of_gap(page, name, before, after):
    assert fill(page(name, before)).decode() == after


@pytest.mark.parametrize(
    ("markup", "addresses"),
    [
        ('<img srcset="s.png 300w,l,1.png 900w, m.png">', ("l,1.png", "s.png", "m.png")),
        ("<img src=blur.png data-src=a.png>", ("a.png",)),
        ('<img src="data:image/gif;base64,R0" srcset="a.png 2x">', ("a.png",)),
        ("<picture><source srcset=b.webp><img src='a&amp;b.png'></picture>", ("a&b.png", "b.webp")),
    ],
)
def test_the_real_picture_comes_first(page, markup, addresses):
    assert page("a.html", markup).gaps()[0].addresses == addresses


@pytest.mark.parametrize(
    ("name", "content", "contexts"),
    [
        (
            "a.html",
            "<h1>Shop</h1><ul><li><img><h3>Mug</h3><li><img><h3>Cap</h3><li><img></ul>",
            ["Mug", "Cap", "Shop"],
        ),
        (
            "a.html",
            "<h2>A<a href=#a>¶</a></h2><p><img><h2>B</h2><figure><img><figcaption>C</figure>",
            ["A", "C"],
        ),
        ("a.html", "<title>Ours</title><nav><h2>Menu</h2><img></nav><img>", ["", "Ours"]),
        (
            "a.md",
            "---\ntitle: 'Trip'\n---\n![](a)\n\n## The `car`\n![](b)\n![](c 'Tyre')",
            ["Trip", "The car", "Tyre"],
        ),
        ("a.csv", "Description,Name,File name,Alt\nLong,Mug,a.png,", ["Mug"]),
    ],
)
def test_the_context_is_the_nearest_words_that_belong_to_the_picture(page, name, content, contexts):
    assert [gap.context for gap in page(name, content).gaps()] == contexts


@pytest.mark.parametrize(
    ("markup", "cause"),
    [
        ("<button><img src=a.png></button>", "button"),
        ("<input type=IMAGE src=a.png>", "button"),
        ('<a href=b><img src=a.png alt=""></a>', "link has no name"),
        ("<img src=a.png width=1 height=1>", "decoration"),
        ("<html lang=de-AT><img src=a.png>", "'de-AT'"),
        ("<html lang=de><p lang=en_GB><img src=a.png>", "^$"),
    ],
)
def test_some_gaps_need_a_person_whatever_the_caption(page, markup, cause):
    assert re.search(cause, page("a.html", markup).gaps()[0].doubt)


def test_saving_keeps_permissions_and_a_failure_keeps_the_page(tmp_path, monkeypatch):
    (path := tmp_path / "a.html").write_text("<img src=a.png>")
    path.chmod(0o754)
    Page(path).save(b"first")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"first", 0o754)

    stale = Page(path)
    path.write_text("edited")
    with pytest.raises(InvalidRequest, match="changed"):
        stale.save(b"second")

    def fill_the_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        Page(path).save(b"third")
    assert path.read_bytes() == b"edited" and list(tmp_path.iterdir()) == [path]
