// Text from a cluster must stay text wherever it lands.
import { unicodeEscape } from '../model/json.ts';

// Controls, line separators, and the marks that reorder or hide what follows them.
const UNPRINTABLE = /[\p{Cc}\u2028\u2029\u061c\u200b-\u200f\u202a-\u202e\u2066-\u2069\ufeff]/gu;

/** Writes each unprintable character as its JSON escape, so it is also safe on serialised JSON. */
export function escapeUnprintable(text: string): string {
  return text.replace(UNPRINTABLE, unicodeEscape);
}

/** One line that cannot move the cursor, set a colour or fake another line. */
export function plain(text: string): string {
  return escapeUnprintable(text.replace(/\s*[\t\r\n]\s*/g, ' '));
}

export function shellWord(word: string): string {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  if (escapeUnprintable(word) === word) return `'${word.replaceAll("'", `'\\''`)}'`;
  const bytes = (character: string): string => Buffer.from(character).toString('hex').replace(/../g, '\\x$&');
  return `$'${word.replace(/['\\]/g, '\\$&').replace(UNPRINTABLE, bytes)}'`;
}

/** No markup, no HTML, no link and no mention. */
export function markdownText(text: string): string {
  return plain(text)
    .replace(/[\\`*_[\]<>|~#&!$]/g, '\\$&')
    .replace(/^(\s*\d*)([-+.)])(?=\s)/, '$1\\$2')
    .replace(/@(?=\w)|:(?=\/\/)|(?<=\bwww)\./gi, '$&&#8203;');
}

export function markdownBlock(lines: string[], language: string): string[] {
  const longest = Math.max(2, ...lines.flatMap((line) => line.match(/`+/g) ?? []).map((run) => run.length));
  const fence = '`'.repeat(longest + 1);
  return [`${fence}${language}`, ...lines, fence];
}
