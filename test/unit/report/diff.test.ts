import { expect, test } from 'vitest';
import { creationOf, deletionOf, patchOf, removalOf } from '../../../src/model/fix.ts';
import { diffLines } from '../../../src/report/diff.ts';
import * as build from '../../support/objects.ts';

const shown = (items, wide = false) => diffLines(items, { width: 80, colour: false, wide });

test('an edit shows its place, and what goes and comes', () => {
  const object = build.validatingWebhooks('guard', [
    build.webhook('a.example.com', { rules: [build.rule(['CREATE', 'UPDATE'], 'pods')] }),
  ]);
  const change = patchOf(object, [[['webhooks', 0, 'rules', 0, 'operations'], ['CREATE']]], [['webhooks', 0, 'name']]);
  expect(shown([{ change }])).toEqual([
    '  ValidatingWebhookConfiguration guard',
    '    webhooks[0].rules[0].operations (a.example.com)',
    '      - CREATE',
    '    - - UPDATE',
  ]);
});

test('a long value is cut down to where it differs', () => {
  const filters = (middle: string) => `${'[Event,*,*] '.repeat(200)}${middle}${' [Node,*,*]'.repeat(200)}`;
  const object = build.configMap('kyverno', 'kyverno', { filters: filters('[Pod,shop,*]') });
  const lines = shown([{ change: patchOf(object, [[['data', 'filters'], filters('')]]) }]);
  expect(lines.length).toBeLessThan(10);
  expect(lines.filter((line) => line.includes('[Pod,shop,*]'))).toEqual([expect.stringMatching(/^ +- /)]);
});

test.each([false, true])('no Secret data, CA bundle or control character is shown (wide: %s)', (wide) => {
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'login' }, data: { password: 'canary' } };
  const clientConfig = build.serviceClient('policy', 'guard', 'canary'.repeat(50));
  const hooks = build.validatingWebhooks('guard', [build.webhook('a\u001b[2J', { clientConfig })]);
  const text = shown(
    [
      { change: patchOf(secret, [[['data', 'password'], 'canary-2']]) },
      { change: creationOf(secret) },
      { change: deletionOf(secret), object: secret },
      { change: patchOf(hooks, [[['webhooks', 0, 'clientConfig', 'caBundle'], 'canary'.repeat(60)]]) },
      { change: patchOf(hooks, [[['webhooks', 0, 'name'], 'b\r\u001b[2J']]) },
      { change: deletionOf(hooks), object: hooks },
    ],
    wide,
  ).join('\n');
  for (const forbidden of ['canary', '\u001b', '\r']) expect(text).not.toContain(forbidden);
  expect(text).toContain('+ (360 characters, sha256');
});

test('hundreds of objects are summed up', () => {
  const finalizers = Array.from({ length: 200 }, (_, index) => `node-${index}-deleted`);
  const objects = Array.from({ length: 500 }, (_, index) => build.configMap('shop', `p${index}`, {}, { finalizers }));
  const lines = shown(objects.map((object) => ({ change: removalOf(object, finalizers) })));
  expect(lines.length).toBeLessThan(25);
  expect(lines.join(' ')).toContain('496 more objects (99,200 finalizers removed)');
});
