import pytest

from vidloci import Moment
from vidloci.core import clock
from vidloci.qa import pieces_of

A, B, OTHER_A = "/v/home/a.mp4", "/v/b 0:20.mp4", "/v/work/a.mp4"
MOMENTS = [
    Moment(video, start_s, end_s, None, ())
    for video, start_s, end_s in [(A, 5, 15), (B, 5, 15), (B, 590, 610), (OTHER_A, 5, 15), (A, 3700, 3710)]
]


@pytest.mark.parametrize(
    ("words", "times"),
    [
        ("At 0:10, in the moment from 0:05 to 0:15.", [(A, 10), (A, 5), (A, 15)]),
        ("At 10:05, and at 1:01:45.", [(B, 605), (A, 3705)]),
        ("At 0:10. That is in b 0:20.mp4.", [(B, 10)]),
        ("In b 0:20.mp4, at 0:10, recorded on 1 March 2024, 10:00.", [(B, 10)]),
        ("At 0:10 in b 0:20.mp4, and the others at 0:11 and 0:12 in a.mp4.", [(B, 10), (A, 11), (A, 12)]),
        ("In b 0:20.mp4 at 0:10 and in a.mp4 at 0:11.", [(B, 10), (A, 11)]),
        ("The key was last seen at 0:15 in work/a.mp4.", [(OTHER_A, 15)]),
        ("When? At 0:10. That is in b 0:20.mp4.\nAnd then? At 0:11.", [(B, 10), (A, 11)]),
        ('At 0:10: "we meet at 10:00"', [(A, 10)]),
        ("It opens at 10:00 am, and the clock shows 23:40.", []),
    ],
)
def test_each_time_is_of_the_recording_that_the_words_or_the_moments_give(words, times):
    pieces = pieces_of(words, MOMENTS)
    assert "".join(each.text for each in pieces) == words
    assert [(each.video, each.time_s) for each in pieces if each.video] == times


def test_with_no_moments_there_is_nothing_to_play():
    assert [(each.text, each.video) for each in pieces_of("It ends at 1:10.", [])] == [
        ("It ends at 1:10.", None)
    ]


def test_a_rounding_error_costs_no_second():
    assert [clock(50 - 1e-9), clock(49.9)] == ["0:50", "0:49"]
