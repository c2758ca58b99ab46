/** `1 pod`, `3 pods`, `2 policies`. */
export function counted(count: number, noun: string): string {
  if (count === 1) return `1 ${noun}`;
  const plural = /[^aeiou]y$/.test(noun) ? `${noun.slice(0, -1)}ies` : `${noun}${noun.endsWith('s') ? 'es' : 's'}`;
  return `${count.toLocaleString('en-US')} ${plural}`;
}

/** `a, b, c, +4`. */
export function listed(names: readonly string[], most = 3): string {
  // "+1" is no shorter than the name it would hide.
  if (names.length <= most + 1) return names.join(', ');
  return `${names.slice(0, most).join(', ')}, +${names.length - most}`;
}

/** `node a`, or `5 nodes (a, b, c, +2)`. */
export function some(noun: string, names: readonly string[]): string {
  return names.length === 1 ? `${noun} ${names[0]}` : `${counted(names.length, noun)} (${listed(names)})`;
}

/** For a headline: `node a`, or `5 nodes`. */
export function oneOrCount(noun: string, names: readonly string[]): string {
  return names.length === 1 ? some(noun, names) : counted(names.length, noun);
}

/** One line of at most `most` characters, for quoting a message from the cluster. */
export function clipped(text: string, most = 240): string {
  const line = text.replace(/\s+/g, ' ').trim();
  return line.length > most ? `${line.slice(0, most - 1)}…` : line;
}

export function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
