/** Whole-string and case-sensitive: `*` is any run of characters, and `?` is exactly one. */
export function wildcardMatch(pattern: string, text: string): boolean {
  // Backs up only to the latest star, so no pattern can take exponential time.
  let [place, position, star, resume] = [0, 0, -1, 0];
  while (position < text.length) {
    if (pattern[place] === '*') {
      [star, resume] = [place++, position];
    } else if (pattern[place] === '?' || pattern[place] === text[position]) {
      place++;
      position++;
    } else if (star >= 0) {
      [place, position] = [star + 1, ++resume];
    } else {
      return false;
    }
  }
  while (pattern[place] === '*') place++;
  return place === pattern.length;
}
