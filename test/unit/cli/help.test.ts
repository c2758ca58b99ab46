import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ALL_FLAGS, NAMED, SCAN } from '../../../src/cli/grammar.ts';
import { renderHelp, renderOptions } from '../../../src/cli/help.ts';

test.each([SCAN, ...NAMED])('the help of "$name" fits 80 columns and leads to every flag', (grammar) => {
  const help = renderHelp(grammar) + renderOptions();
  expect(help.split('\n').filter((line) => line.length > 80)).toEqual([]);
  for (const { name } of grammar.flags) expect(help).toContain(` --${name} `);
  const unbroken = help.replace(/ \\\n +/g, ' ');
  for (const example of grammar.examples) expect(unbroken).toContain(`  kubectl policy-doctor ${example}`.trimEnd());
});

test('the manual names every command and flag', () => {
  const manual = readFileSync('docs/commands.md', 'utf8');
  const words = [...NAMED.map(({ name }) => `\`${name}`), ...ALL_FLAGS.map(({ name }) => `--${name}`)];
  expect(words.filter((word) => !new RegExp(`${word}[\` ]`).test(manual))).toEqual([]);
});
