"""Have a reader choose an option whichever letter it stands under. Small models favour some letters."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from vidloci.models import LETTERS, Reply

# "None of the above" and "Both A and B" mean something else once they have moved.
_TIED_TO_ITS_PLACE = re.compile(r"(?i:\bthe above\b|\babove\W*$)|\b[A-Z]\)? (?:and|or|nor|&) \(?[A-Z]\b")


def choose_in_rotation(choose: Callable[[Sequence[str]], Reply], options: Sequence[str]) -> Reply:
    """Ask once with each option first, and take the geometric mean of each option's probabilities.

    A reply without probabilities cannot be averaged, and stands alone.
    """
    first = choose(options)
    if first.probabilities is None or any(map(_TIED_TO_ITS_PLACE.search, options)):
        return first
    others = [choose([*options[shift:], *options[:shift]]) for shift in range(1, len(options))]
    rows = [np.roll(r.probabilities, shift) for shift, r in enumerate([first, *others]) if r.probabilities]
    means = np.exp(np.log(np.maximum(rows, 1e-9)).mean(0))
    choice = int(means.argmax())
    return replace(
        first, text=LETTERS[choice], choice=choice, probabilities=tuple((means / means.sum()).tolist())
    )
