import type { RE2JS } from 're2js';
import { notKnown } from './values.ts';

const compiled = new Map<string, RE2JS>();

/** RE2, as in Go: JavaScript's own syntax differs, and can take exponential time. */
function compile(pattern: string): RE2JS {
  // Evaluation is synchronous, and few clusters need this library, which is slow to load.
  const library: typeof import('re2js') = require('re2js');
  try {
    const regex = compiled.get(pattern) ?? library.RE2JS.compile(pattern);
    compiled.set(pattern, regex);
    return regex;
  } catch {
    throw notKnown(`its regular expression ${pattern} could not be read`);
  }
}

/** The first `most` matches, or all if that is negative. */
export function findAll(text: string, pattern: string, most: number): string[] {
  const matcher = compile(pattern).matcher(text);
  const found: string[] = [];
  let end = -1;
  while (found.length !== most && matcher.find()) {
    // Go passes over an empty match that touches the one before it.
    if (matcher.end() !== end) found.push(matcher.group() ?? '');
    end = matcher.end();
  }
  return found;
}
