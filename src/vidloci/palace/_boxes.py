"""Geometry of boxes in a picture."""

from vidloci.models import Corners


def centre(box: Corners) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def area(box: Corners) -> float:
    return max(0.0, box[2] - box[0]) * max(0.0, box[3] - box[1])


def share_inside(box: Corners, other: Corners) -> float:
    shared = (max(box[0], other[0]), max(box[1], other[1]), min(box[2], other[2]), min(box[3], other[3]))
    return area(shared) / max(area(box), 1e-9)


def gap(box: Corners, other: Corners) -> float:
    return max(0.0, box[0] - other[2], other[0] - box[2], box[1] - other[3], other[1] - box[3])


def square_around(point: tuple[float, float], share: float, aspect: float) -> Corners:
    """A square of that share of the picture's short side, moved inside it. `aspect` is width over height."""
    width, height = share * min(1, 1 / aspect), share * min(1, aspect)
    left, top = min(max(point[0] - width / 2, 0), 1 - width), min(max(point[1] - height / 2, 0), 1 - height)
    return round(left, 3), round(top, 3), round(left + width, 3), round(top + height, 3)
