import pytest

from faultbound.io.quality import good_codes, is_good

GOOD = ["Good", "OK", "GoodLocalOverride", "Good (non-specific)", 192, 216.0, "192", 0x00960000, True]
BAD = ["Bad", "Uncertain", "BadNotConnected", "Not Connected", "invalid", 0x80000000, "0x40920000", -2147483648, False]


@pytest.mark.parametrize("cell", GOOD + BAD)
def test_files_and_feeds_agree_on_codes_that_speak_for_themselves(cell):
    code = str(cell).lower().removesuffix(".0")
    expected = any(cell is good for good in GOOD)
    assert is_good({"value": 1, "Quality": cell}) == expected
    assert (code in good_codes([code], "Quality")) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, True),
        ({"status": "Bad"}, False),
        ({"status": "Running"}, True),
        ({"StatusCode": 0}, True),
        ({"Status": {"Code": 0x80000000, "Symbol": "Bad"}}, False),
        ({"quality": 0}, False),
        ({"quality": 500}, False),
        ({"q": False}, False),
        ({"questionable": True}, False),
        ({"quality": [1]}, False),
    ],
)
def test_a_message_is_judged_by_its_keys(fields, expected):
    assert is_good({"value": 1} | fields) == expected


def test_zero_is_good_only_where_the_other_codes_or_the_history_say_so():
    assert good_codes(["0", "192"], "quality") == ["192"]
    assert good_codes(["2147483648", "0", "9830400"], "status") == ["9830400", "0"]
    assert good_codes(["0", "3"], "flag") == ["0"]
    assert good_codes(["3", "0"], "flag", usual="0") == ["0"]
    assert is_good({"quality": 0}, usual="0")
