// What each change does to its object, short enough to be read before saying yes.
import { createHash } from 'node:crypto';
import { dump } from 'js-yaml';
import wrapAnsi from 'wrap-ansi';
import { groupBy } from '../model/collections.ts';
import type { Change, Edit, FinalizerRemoval, Patch } from '../model/fix.ts';
import { dotted, listAt, stringAt } from '../model/json.ts';
import type { KubeObject } from '../model/object.ts';
import { describe, refKey } from '../model/ref.ts';
import { concealed, withoutSecretData } from '../model/secrecy.ts';
import { counted, listed } from '../model/wording.ts';
import { escapeUnprintable } from './inert.ts';
import { hanging, paint, type Screen } from './layout.ts';

/** `object` is the target as it is now, where it was read. */
export type Shown = { change: Change; object?: KubeObject };

// `-o wide` lifts them.
const MOST = { objects: 12, pruned: 4, names: 4, lines: 24 };
const CONTEXT = { lines: 2, characters: 60 };
const INDENT = '    ';
const NOISE = ['managedFields', 'kubectl.kubernetes.io/last-applied-configuration'];

type Line = [sign: ' ' | '-' | '+', text: string];

export function diffLines(shown: Shown[], screen: Screen): string[] {
  const wakes = shown.filter(({ change }) => change.type === 'wake').map(({ change }) => describe(change.target));
  const objects = [
    ...groupBy(
      shown.filter(({ change }) => change.type !== 'wake'),
      ({ change }) => refKey(change.target),
    ).values(),
  ];
  const isPrune = objects.flat().every(({ change }) => change.type === 'remove-finalizers');
  const most = isPrune && objects.length > MOST.objects ? MOST.pruned : MOST.objects;
  const detailed = screen.wide ? objects : objects.slice(0, most);
  const seen = new Set<string>();
  const woken = listed(wakes, screen.wide ? Infinity : MOST.names);
  return [
    ...detailed.flatMap((group) => [
      ...hanging(screen, '  ', describe(group[0].change.target), 'bold'),
      ...group.flatMap((item) => changeLines(item, screen, seen)),
    ]),
    ...restLines(objects.slice(detailed.length), screen),
    ...(woken ? hanging(screen, '  ', `Then an annotation wakes ${woken}. No pod is restarted.`) : []),
  ];
}

function restLines(rest: [Shown, ...Shown[]][], screen: Screen): string[] {
  if (rest.length === 0) return [];
  const changes = rest.flat().map(({ change }) => change);
  const parts = Array.from(
    groupBy(changes, ({ type }) => type),
    ([type, group]) => {
      const removed = group.flatMap((change) => (change.type === 'remove-finalizers' ? change.remove : []));
      if (removed.length > 0) return `${counted(removed.length, 'finalizer')} removed`;
      return counted(group.length, { delete: 'deletion', create: 'creation' }[type as string] ?? 'edit');
    },
  );
  return hanging(
    screen,
    '  ',
    `… and ${counted(rest.length, 'more object')} (${parts.join(', ')}); -o wide shows them.`,
  );
}

/** `seen` holds the edits already shown, so that six webhooks do not repeat one diff. */
function changeLines({ change: raw, object }: Shown, screen: Screen, seen: Set<string>): string[] {
  const change = concealed(raw);
  const whole = (sign: Line[0], value: KubeObject): Line[] =>
    yamlLines(withoutSecretData(value)).map((text) => [sign, text]);
  switch (change.type) {
    case 'patch':
      return change.edits.flatMap((edit) => {
        const body = drawn(compared(edit, screen.wide), screen);
        const isRepeat = !screen.wide && body.length > 2 && seen.has(body.join());
        seen.add(body.join());
        return [
          ...hanging(screen, INDENT, `${labelOf(edit, change)}${isRepeat ? ': as above' : ''}`),
          ...(isRepeat ? [] : body),
        ];
      });
    case 'remove-finalizers':
      return removalLines(change, screen);
    case 'create':
      return drawn(whole('+', change.object), screen);
    default: {
      const webhooks = listAt(object, 'webhooks').flatMap((webhook) => stringAt(webhook, 'name') ?? []);
      const contents =
        webhooks.length > 0 ? `, with ${counted(webhooks.length, 'webhook')}: ${listed(webhooks, 10)}` : '';
      if (screen.wide && object) return drawn(whole('-', object), screen);
      return drawn([['-', `the whole object is deleted${contents}`]], screen);
    }
  }
}

function removalLines({ present, remove }: FinalizerRemoval, screen: Screen): string[] {
  const doomed = new Set(remove);
  const kept = present.filter((name) => !doomed.has(name));
  const names = (list: string[]): string =>
    `${counted(list.length, 'finalizer')}: ${listed(list, screen.wide ? Infinity : MOST.names)}`;
  return drawn(
    [
      ['-', names(remove)],
      [' ', kept.length > 0 ? `keeps ${names(kept)}` : 'keeps none'],
    ],
    screen,
  );
}

/** `webhooks[0].rules (guard.example.com)`. */
function labelOf({ path, before }: Edit, { guards }: Patch): string {
  const names = guards
    .filter(
      (guard) => guard.path.at(-1) === 'name' && guard.path.slice(0, -1).every((key, depth) => path[depth] === key),
    )
    .map(({ value }) => String(value));
  const name = names.join(', ') || stringAt(before, 'name');
  return `${dotted(path)}${name ? ` (${name})` : ''}`;
}

function yamlLines(value: unknown): string[] {
  if (value === undefined) return [];
  const json = JSON.stringify(value, (key, member) => {
    if (NOISE.includes(key)) return undefined;
    return key === 'caBundle' ? digestOf(member) : member;
  });
  const parsed: unknown = JSON.parse(json);
  return (typeof parsed === 'string' && parsed ? parsed : dump(parsed, { lineWidth: -1 })).trimEnd().split('\n');
}

function digestOf(bundle: unknown): unknown {
  if (typeof bundle !== 'string' || bundle.length < 16) return bundle;
  return `(${counted(bundle.length, 'character')}, sha256 ${createHash('sha256').update(bundle).digest('hex').slice(0, 8)})`;
}

/** How many items two sequences share at their start, and after that at their end. */
function shared(a: ArrayLike<string>, b: ArrayLike<string>): [number, number] {
  const shorter = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < shorter && a[head] === b[head]) head++;
  while (head + tail < shorter && a[a.length - 1 - tail] === b[b.length - 1 - tail]) tail++;
  return [head, tail];
}

function compared({ path, before, after }: Edit, wide: boolean): Line[] {
  const [old = [], fresh = []] = [before, after].map((value) =>
    yamlLines(path.at(-1) === 'caBundle' ? digestOf(value) : value),
  );
  const [head, tail] = shared(old, fresh);
  let [removed, added] = [old.slice(head, old.length - tail), fresh.slice(head, fresh.length - tail)];
  if (!wide && removed.length === 1 && added.length === 1) [removed, added] = focused(removed.join(), added.join());
  const context = wide ? Infinity : CONTEXT.lines;
  const signed = (sign: Line[0], texts: string[]): Line[] => texts.map((text) => [sign, text]);
  return [
    ...signed(' ', [...(head > context ? ['…'] : []), ...old.slice(Math.max(0, head - context), head)]),
    ...signed('-', removed),
    ...signed('+', added),
    ...signed(' ', [...old.slice(old.length - tail).slice(0, context), ...(tail > context ? ['…'] : [])]),
  ];
}

/** Two long lines, cut down to where they differ. */
function focused(old: string, fresh: string): [string[], string[]] {
  const [start = 0, end = 0] = shared(old, fresh).map((count) => Math.max(0, count - CONTEXT.characters));
  const cut = (text: string): string[] => [
    `${start ? '…' : ''}${text.slice(start, text.length - end)}${end ? '…' : ''}`,
  ];
  return [cut(old), cut(fresh)];
}

function drawn(lines: Line[], screen: Screen): string[] {
  const room = Math.max(screen.width - INDENT.length - 2, 20);
  // Each sign has its own limit, so that a long removal cannot hide what is added.
  const counts = { ' ': 0, '-': 0, '+': 0 };
  return lines.flatMap(([sign, text]) => {
    const indent = /^ {0,16}/.exec(text)?.[0] ?? '';
    const tint = ({ ' ': 'dim', '-': 'red', '+': 'green' } as const)[sign];
    return wrapAnsi(escapeUnprintable(text.slice(indent.length)), room - indent.length, { hard: true })
      .split('\n')
      .flatMap((part) => {
        const over = screen.wide ? 0 : ++counts[sign] - MOST.lines;
        if (over > 1) return [];
        return [
          `${INDENT}${paint(screen, tint, `${sign} ${over === 1 ? '… -o wide shows the rest' : indent + part}`)}`,
        ];
      });
  });
}
