// Stretches that overlap, as bars that do not.

// Both are shares of the timeline's length.
const THINNEST = 1 / 100; // a bar that started nearer than this to another would be drawn over it
const READABLE = 1 / 7; // a bar this long has room for a text or two

/** Give bars with the `texts` of all that happens in each, the longest-lasting first. */
export function oneAtATime(stretches, duration_s) {
  const bars = [];
  for (const each of stretches.toSorted((a, b) => a.start_s - b.start_s)) {
    const last = bars.at(-1);
    const since_s = each.start_s - last?.start_s;
    const overlaps = last && (each.start_s < last.end_s || since_s < THINNEST * duration_s);
    if (!overlaps) {
      bars.push({ start_s: each.start_s, end_s: each.end_s, held: [each] });
    } else if (since_s < READABLE * duration_s) {
      last.end_s = Math.max(last.end_s, each.end_s);
      last.held.push(each);
    } else {
      // A long run is cut, so that its texts stay near their times.
      const goingOn = last.held.filter(({ end_s }) => end_s > each.start_s);
      bars.push({ start_s: each.start_s, end_s: Math.max(last.end_s, each.end_s), held: [...goingOn, each] });
      last.end_s = each.start_s;
    }
  }
  return bars.map((bar) => ({ start_s: bar.start_s, end_s: bar.end_s, texts: textsOf(bar) }));
}

function textsOf({ start_s, end_s, held }) {
  const lasts = (each) => Math.min(each.end_s, end_s) - Math.max(each.start_s, start_s);
  return [...new Set(held.toSorted((a, b) => lasts(b) - lasts(a)).map((each) => each.text))];
}
