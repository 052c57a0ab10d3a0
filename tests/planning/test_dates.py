from datetime import date

import pytest

import vidloci
from vidloci.planning._dates import period_between, read_time

WEDNESDAY = date(2025, 6, 11)

UNDERSTOOD = """
today | 2025-06-11 to 2025-06-11
earlier today | 2025-06-11 to 2025-06-11
the day before yesterday | 2025-06-09 to 2025-06-09
two days ago | 2025-06-09 to 2025-06-09
two weeks ago | 2025-05-26 to 2025-06-01
two weeks ago on Tuesday | 2025-05-27 to 2025-05-27
a month ago | 2025-05-01 to 2025-05-31
3 years ago | 2022-01-01 to 2022-12-31
on Monday | 2025-06-09 to 2025-06-09
on Sat | 2025-06-07 to 2025-06-07
last Wednesday | 2025-06-04 to 2025-06-04
last weekend | 2025-06-07 to 2025-06-08
this past weekend | 2025-06-07 to 2025-06-08
about two weeks ago | 2025-05-26 to 2025-06-01
over the weekend | 2025-06-07 to 2025-06-08
last week | 2025-06-02 to 2025-06-08
on Tuesday last week | 2025-06-03 to 2025-06-03
on Tuesday of last week | 2025-06-03 to 2025-06-03
this month | 2025-06-01 to 2025-06-30
on the 3rd of last month | 2025-05-03 to 2025-05-03
in the last 10 days | 2025-06-01 to 2025-06-11
over the past two weeks | 2025-05-28 to 2025-06-11
in the last week | 2025-06-04 to 2025-06-11
in 2024 | 2024-01-01 to 2024-12-31
in May | 2025-05-01 to 2025-05-31
in may | 2025-05-01 to 2025-05-31
last June | 2024-06-01 to 2024-06-30
in March last year | 2024-03-01 to 2024-03-31
last year in March | 2024-03-01 to 2024-03-31
in March of 2023 | 2023-03-01 to 2023-03-31
on 3 March | 2025-03-03 to 2025-03-03
on December 24th | 2024-12-24 to 2024-12-24
on 29 February | 2024-02-29 to 2024-02-29
on the fourth of March | 2025-03-04 to 2025-03-04
on Monday 4 March 2024 | 2024-03-04 to 2024-03-04
on Monday, March 4th, 2024 | 2024-03-04 to 2024-03-04
on Monday 4 March | 2024-03-04 to 2024-03-04
on sat 2 mar 2024 | 2024-03-02 to 2024-03-02
on Sept. 10, 2022 | 2022-09-10 to 2022-09-10
4 March 2024 | 2024-03-04 to 2024-03-04
on 2024-03-04 | 2024-03-04 to 2024-03-04
on 2024/3/4 | 2024-03-04 to 2024-03-04
on 24.3.2024 | 2024-03-24 to 2024-03-24
on 3/24/2024 | 2024-03-24 to 2024-03-24
on 3.3.2024 | 2024-03-03 to 2024-03-03
from 1 March to 5 March 2024 | 2024-03-01 to 2024-03-05
from 1 March 2024 to 5 March | 2024-03-01 to 2024-03-05
between 1 and 5 March 2024 | 2024-03-01 to 2024-03-05
between the 1st and the 5th of March | 2025-03-01 to 2025-03-05
on March 1-5, 2024 | 2024-03-01 to 2024-03-05
1–5 March 2024 | 2024-03-01 to 2024-03-05
from 2024-03-01 to 2024-03-05 | 2024-03-01 to 2024-03-05
from 28 December to 3 January 2024 | 2023-12-28 to 2024-01-03
from march to may last year | 2024-03-01 to 2024-05-31
from Monday to Wednesday last week | 2025-06-02 to 2025-06-04
from Friday until yesterday | 2025-06-06 to 2025-06-10
between 2022 and 2024 | 2022-01-01 to 2024-12-31
since Monday | 2025-06-09
from 1 March onwards | 2025-03-01
after March 2024 | 2024-04-01
before 2024-01-01 | until 2023-12-31
up to last Friday | until 2025-06-06
yesterday afternoon | 2025-06-10 12:00:00 to 2025-06-10 17:59:59
last night | 2025-06-10 18:00:00 to 2025-06-11 05:59:59
this morning | 2025-06-11 05:00:00 to 2025-06-11 11:59:59
on the morning of 3 Feb 2021 | 2021-02-03 05:00:00 to 2021-02-03 11:59:59
yesterday at 3 p.m. | 2025-06-10 14:00:00 to 2025-06-10 15:59:59
on 4 March 2024 at 10:30 | 2024-03-04 09:30:00 to 2024-03-04 11:29:59
yesterday after 6pm | 2025-06-10 18:00:00 to 2025-06-10
on Monday between 2 pm and 4:30 pm | 2025-06-09 14:00:00 to 2025-06-09 16:29:59
from 10 pm on Monday to 6 am on Tuesday | 2025-06-09 22:00:00 to 2025-06-10 05:59:59
since 3 pm yesterday | 2025-06-10 15:00:00
"""
NOT_UNDERSTOOD = """
on 4.3.2024 | on 3/4/24 | on 4/3 | on 31 June | on Tuesday 4 March 2024 | from 5 March to 1 March 2024
from 2024-03-05 to 2024-03-01 | on 1 and 5 March | on Monday or Tuesday | yesterday and today
in March and April
in 2023 or 2024 | on Mondays | every Monday | on the first Monday in March | on Monday in March 2024
in early March | at the end of last month | in the first week of March | in the last week of March
the week before last | two days before 3 March | the day after tomorrow | a few days ago | 3 or 4 days ago
two hours ago | a year ago today | last summer | at Christmas | in Q1 last year | in the 1990s | recently
not on Monday | except yesterday | last week but not on Friday | around 3 March | on or after 3 March
yesterday at 5 | at 1:23 yesterday | at 3 pm | yesterday at 3 pm UTC | in the morning last week
in the past 2 hours | this time last year | the other day | on twenty-first March | in March '24 | next week
in the second half of last year | over 2 years ago | at least 3 days ago | beginning in March | pre-2024
through March 2024 | March 4th and 5th | on 4Mar2024 | the previous month
this week and last | the weekend of 1 March | on 05-03-24 | since the start of the year | over Easter
outside of March 2024 | following 3 March 2024 | ahead of 3 March 2024 | from 3 pm yesterday
yesterday at 3 pm Paris time | yesterday at 3 pm IST
"""
NOT_TIME = """
a cat sat in the sun | it may rain | soldiers on march | the song "Yesterday" | a 2024 model car
May I see it?
the last time the door opens | what happens two minutes in | who speaks at 1:23? | in the last two minutes
this may help | number 3 may be wrong | where I last sat | a man in a 2024 model car | a Sunday roast
a city at night | a 5 year old | on the 4th floor | a 3/4 inch pipe | Python 3.11.2 | a sunny day
a spring in a box | a Christmas tree | the last day of the trip | between 1:20 and 2:30 | the second dog
"""


def rows(table):
    return [line.split(" | ") for line in table.strip().splitlines()]


def cells(table):
    return [cell for row in rows(table) for cell in row]


def short(period):
    ends = {"from": period.since, "to" if period.since else "until": period.until}
    exact = " ".join(f"{word} {end}" for word, end in ends.items() if end)
    return exact.removeprefix("from ").replace(" 00:00:00", "").replace(" 23:59:59", "")


@pytest.mark.parametrize(("words", "period"), rows(UNDERSTOOD))
def test_a_phrase_is_read_whole(words, period):
    for question in (f"What did I cook {words}?", f"{words}, What did I cook?"):
        reading = read_time(question, WEDNESDAY)
        assert (reading.question, reading.unread) == ("What did I cook?", "")
        assert short(reading.periods[0]) == period


@pytest.mark.parametrize("words", cells(NOT_UNDERSTOOD))
def test_a_phrase_that_cannot_be_read_whole_is_given_back(words):
    reading = read_time(f"a kitten {words}", WEDNESDAY)
    assert (reading.periods, reading.question, reading.unread) == ((), f"a kitten {words}", words)


@pytest.mark.parametrize("text", cells(NOT_TIME))
def test_other_words_are_not_dates(text):
    reading = read_time(text, WEDNESDAY)
    assert (reading.periods, reading.question, reading.unread) == ((), text, "")


@pytest.mark.parametrize(
    "text",
    ["bus 42", "the cat sat", "a protest march", "Did he fall", "a dog in the sun", "What did we talk about"],
)
def test_a_phrase_leaves_its_neighbours_alone(text):
    reading = read_time(f"{text} yesterday", WEDNESDAY)
    assert (reading.question, short(reading.periods[0])) == (text, "2025-06-10 to 2025-06-10")


@pytest.mark.parametrize(
    ("text", "unread"),
    [
        ("a jigsaw in 2000 pieces", "in 2000"),
        ("Who left after yesterday's meeting?", "after yesterday's"),
        ("a dog in March on the 4th floor", "in March on the 4th"),
        ("Did the parcel from Monday come on Tuesday?", "from Monday ... on Tuesday"),
        ("a kitten on 4 March 24", "on 4 March"),
        ("What did I give to June yesterday?", "June yesterday"),
        ("a kitten on 4 Marhc 2024", "2024"),
        ("When does he sing Yesterday?", "Yesterday"),
        ("What does she say about yesterday?", "yesterday"),
    ],
)
def test_words_that_may_mean_something_else_set_no_period(text, unread):
    reading = read_time(text, WEDNESDAY)
    assert (reading.periods, reading.unread) == ((), unread)


def test_the_rest_of_a_night_runs_past_midnight():
    (period,) = read_time("a fox last night after 11 pm", WEDNESDAY).periods
    assert short(period) == "2025-06-10 23:00:00 to 2025-06-11 05:59:59"


def test_a_range_may_be_left_open_by_its_last_word():
    assert short(read_time("a dog from 2022 on", WEDNESDAY).periods[0]) == "2022-01-01"


def test_a_date_without_a_year_may_be_of_any_year():
    periods = read_time("from 1 to 5 July", WEDNESDAY).periods
    assert list(map(short, periods[:2])) == ["2024-07-01 to 2024-07-05", "2023-07-01 to 2023-07-05"]


@pytest.mark.parametrize("ends", [("soon", None), ("2024-03-04", "2024-03-03")])
def test_bad_ends_are_refused(ends):
    with pytest.raises(vidloci.VidlociError, match="--since"):
        period_between(*ends)
