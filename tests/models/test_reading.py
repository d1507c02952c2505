"""The reader on drawn pictures, and the rules for what a caption quotes."""

import io
import subprocess
import sys

import pytest
from benchmarks.text_pictures import banner, drawn, saved
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from scenewise_models.pictures.decoding import decode
from scenewise_models.reading.private import without_private
from scenewise_models.reading.quoting import quoted
from scenewise_models.reading.reader import Reader
from scenewise_models.reading.sizes import reading_side
from scenewise_models.results import Reading


@pytest.fixture(scope="module")
def read():
    return Reader(1).read


@pytest.mark.parametrize("degrees", [0, 12, 90, 180, 270])
def test_a_banner_is_read_however_it_is_turned(read, degrees):
    turned = banner().rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="#c2185b")
    assert read(turned) == Reading(
        "Summer sale\n50% off until 31 August", "Summer sale, 50% off until 31 August"
    )


def test_the_main_words_alone_are_the_same(read):
    assert read(banner(), whole=False) == Reading("", read(banner()).main_words)


def test_reading_can_be_paused_before_each_line(read):
    pauses = []
    read(banner(), pause=lambda: pauses.append(True))
    assert len(pauses) >= 3


def test_small_print_is_read_all_down_a_tall_screenshot(read):
    lines = [(f"Message number {n} arrived", 13, 40 + 337 * n) for n in range(20)]
    image = decode(saved(drawn((240, 6600), lines, left=20)), reading_side).image
    assert read(image).text.splitlines() == [text for text, _, _ in lines]


def test_narrow_print_is_read(read):
    text = "Vehicles will be illegally filled"
    assert read(drawn((640, 96), [(text, 24, 48)]).resize((350, 96))).text == text


def test_a_table_is_read_across_its_rows(read):
    receipt = drawn((420, 220), [("CORNER SHOP", 34, 40), ("Bread", 20, 110), ("Total", 20, 150)], left=20)
    receipt.paste(drawn((100, 100), [("2.40", 20, 20), ("12.95", 20, 60)]), (310, 90))
    assert read(receipt) == Reading("CORNER SHOP\nBread 2.40\nTotal 12.95", "CORNER SHOP")


def test_a_card_number_is_in_the_text_but_not_in_the_main_words(read):
    reading = read(drawn((640, 400), [("Meridian Bank", 30, 80), ("5555 5555 5555 4444", 50, 220)]))
    assert "5555 4444" in reading.text and reading.main_words == "Meridian Bank"


def test_part_of_a_formula_is_not_quoted(read):
    reading = read(drawn((640, 400), [("radians = degrees", 50, 150)]))
    assert "degrees" in reading.text and reading.main_words == ""


def test_words_over_a_photo_are_quoted_only_if_they_are_prominent(read, photos):
    def over_a_photo(line):
        return read(drawn((800, 600), [line], Image.open(io.BytesIO(photos["owl"])), "white"), is_scene=True)

    assert over_a_photo(("Night walks", 100, 520)) == Reading("Night walks", "Night walks")
    assert over_a_photo(("Stock photo agency", 24, 570)) == Reading("Stock photo agency", "")


def test_pictures_with_no_text_give_none(read, photos):
    images = [Image.open(io.BytesIO(photos[name])).convert("RGB") for name in ("cat", "sunflower", "owl")]
    images += [Image.new("RGB", size, "gray") for size in ((1, 1), (3000, 2), (2, 3000))]
    assert set(map(read, images)) == {Reading()}


def test_importing_the_engine_loads_no_part_of_the_reader():
    check = "import sys, scenewise.library.local; assert not {'cv2', 'rapidocr'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Call 020 7946 0321 today", "Call … today"),
        ("Call +1 (555) 010-9999", "Call …"),
        ("Tel 555-0199", "Tel …"),
        ("Card 4111-1111-1111-1111", "Card …"),
        ("Card 2020 2021 2022 2023", "Card …"),
        ("Visa **** **** 4242", "Visa …"),
        ("IBAN GB33 BUKB 2020 1555 5555 55", "IBAN …"),
        ("Sort code 60-16-13", "Sort code …"),
        ("SSN 078-05-1120", "SSN …"),
        ("Passport C01X00T47", "Passport …"),
        ("Your PIN is 4821", "Your PIN is …"),
        ("Wifi password: hunter2", "Wifi password: …"),
        ("Write to help@example.com", "Write to …"),
    ],
)
def test_private_numbers_are_left_out(text, kept):
    assert without_private(text) == kept


@pytest.mark.parametrize(
    "text",
    [
        "50% off until 31 August",
        "Season 2024-2025",
        "From £129,995",
        "1,000,000 served",
        "Open 9:00-17:30",
        "On 14/07/2026",
    ],
)
def test_dates_and_prices_stay(text):
    assert without_private(text) == text


@given(
    st.from_regex(r"[0-9]{3,4}([ .-]?[0-9]{3,4}){2,4}", fullmatch=True),
    st.sampled_from(["", "No. ", "#", "A"]),
)
def test_no_long_number_survives_in_any_grouping(number, lead):
    assert not any(map(str.isdigit, without_private(f"Pay {lead}{number} now")))


@pytest.mark.parametrize(
    ("caption", "kind", "words", "expected"),
    [
        ("A banner.", "document", "Summer sale.", 'A banner that reads "Summer sale".'),
        ("A bar chart.", "chart", "Net sales", 'A bar chart labeled "Net sales".'),
        ("A screenshot.", "screenshot", "Apply", "A screenshot."),
        ("A street sign on a pole.", "photo", "Main St", 'A street sign that reads "Main St" on a pole.'),
        ("A stop sign on a pole.", "photo", "STOP", "A stop sign on a pole."),
        ("A tent.", "photo", "Camping week", 'A tent, with the words "Camping week".'),
        ('A logo that reads "Old".', "logo", "New", 'A logo that reads "New".'),
        ('A logo that reads "Old".', "logo", "", "A logo."),
        (
            "A logo.",
            "logo",
            "One two three, four five six seven eight nine",
            'A logo that reads "One two three".',
        ),
        ("A logo.", "logo", "a b c d e f g h i j", 'A logo that reads "a b c d e f g h…".'),
    ],
)
def test_a_caption_quotes_where_it_names_what_bears_the_words(caption, kind, words, expected):
    assert quoted(caption, kind, words, 12) == expected


@given(
    st.lists(st.sampled_from(["Sale", "now,", "50%", "ends.", "欢迎光临"]), max_size=14), st.integers(2, 25)
)
def test_quoting_keeps_to_the_word_limit_and_can_be_repeated(words, limit):
    once = quoted("A banner.", "document", " ".join(words), limit)
    assert len(once.split()) <= limit and quoted(once, "document", " ".join(words), limit) == once
