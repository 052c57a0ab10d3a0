// Which lines of a transcript hold the words that are typed.

const BETWEEN_WORDS = /[^\p{L}\p{M}\p{N}]+/gu;
// These scripts put no space between words, so none stands for the end of a line either.
const AFTER_UNSPACED = /(?<=[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{scx=Thai}\p{scx=Lao}\p{scx=Khmer}]) /gu;

/** The words in lower case and without punctuation, ready for the next line's to follow. */
const plain = (text) =>
  `${text} `.toLowerCase().replace(BETWEEN_WORDS, " ").trimStart().replace(AFTER_UNSPACED, "");

/** Those that hold every word, and those that the words run across as a phrase. */
export function linesWith(words, lines) {
  const inPhrase = placesOf(plain(words.join(" ")).trim(), lines.map(({ text }) => plain(text)));
  const holdsAll = (text) => words.every((word) => text.toLowerCase().includes(word));
  return lines.filter(({ text }, place) => inPhrase.has(place) || holdsAll(text));
}

/** The places of the texts that hold a part of the phrase, when all are read as one. */
function placesOf(phrase, texts) {
  if (!phrase) return new Set();
  const owners = texts.flatMap((text, place) => Array(text.length).fill(place));
  // A plain phrase has nothing that a pattern would read as more than itself.
  const found = [...texts.join("").matchAll(new RegExp(phrase, "g"))];
  return new Set(found.flatMap(({ index }) => owners.slice(index, index + phrase.length)));
}
