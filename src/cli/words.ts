// Splits a command line as kubectl's parser does. It judges nothing, so half-typed lines can be read too.
import type { FlagRule } from './grammar.ts';

/** `typed` never includes the value, which may be a credential. */
export type FlagWord = { typed: string; rule?: FlagRule; value?: string };

export type Words = { flags: FlagWord[]; positionals: string[]; strayAt?: number };

/** `strayAt` is how many positionals came before the first unknown flag. Any later one may be that flag's value. */
export function splitWords(argv: string[], rules: FlagRule[]): Words {
  const words: Words = { flags: [], positionals: [] };
  const rest = [...argv];
  const ruleOf = (typed: string): FlagRule | undefined =>
    rules.find(({ name, char }) => typed === `--${name}` || (char && typed === `-${char}`));
  // kubectl would take the next flag as the value. Here that is a value left out.
  const nextValue = (): string | undefined => (ruleOf(rest[0]?.split('=')[0] ?? '') ? undefined : rest.shift());
  const add = (typed: string, attached: string | undefined): void => {
    const rule = ruleOf(typed);
    if (!rule) words.strayAt ??= words.positionals.length;
    words.flags.push({ typed, rule, value: attached ?? (rule?.value ? nextValue() : undefined) });
  };

  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const [, head = '', attached] = /^([^=]*)(?:=(.*))?$/s.exec(word) ?? [];
    const short = ruleOf(word.slice(0, 2));
    if (word === '--') words.positionals.push(...rest.splice(0));
    else if (!word.startsWith('-') || word === '-') words.positionals.push(word);
    // "-namespace" is a dash too few, not the namespace "amespace".
    else if (word.startsWith('--') || head.length === 2 || ruleOf(`-${head}`)) add(head, attached);
    else if (!short) add(word.slice(0, 2), undefined);
    else if (short.value) add(word.slice(0, 2), word.slice(2));
    else {
      add(word.slice(0, 2), undefined);
      rest.unshift(`-${word.slice(2)}`);
    }
  }
  return words;
}
