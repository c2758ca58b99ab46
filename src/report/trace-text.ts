import { groupBy, unique } from '../model/collections.ts';
import { describe } from '../model/ref.ts';
import type { TraceStep } from '../model/tables.ts';
import { GATE_TYPES, type Gate, type Passage, type Trace } from '../model/trace.ts';
import { listed } from '../model/wording.ts';
import { hanging, paint, type Screen, type Tint } from './layout.ts';
import { headline } from './phrases.ts';
import {
  bystandersOf,
  conclusionsOf,
  isBystander,
  outageOf,
  PHASES,
  senderOf,
  tallyOf,
  titleOf,
} from './trace-phrases.ts';

// Of one phase, or behind one webhook. `-o wide` lifts it.
const MOST_ENTRIES = 6;

const TINTS: Record<TraceStep['verdict'], Tint> = { called: 'green', skipped: 'dim', unknown: 'yellow' };

const GATE = { lead: '  ', under: ' '.repeat(11) };
const INSIDE = { lead: `${GATE.under}└─ `, under: ' '.repeat(14) };

export function renderTraceText({ source, own, pod, skipped }: Trace, screen: Screen): string {
  const gaps = unique(skipped.filter(({ required }) => required || screen.wide).map(({ reason }) => reason));
  const blocks = [
    hanging(screen, '', headline(source), 'bold'),
    ...passageBlocks(own, false, screen),
    ...(pod ? passageBlocks(pod, true, screen) : []),
    gaps.length > 0
      ? [paint(screen, 'yellow', 'Not checked:'), ...gaps.flatMap((gap) => hanging(screen, '  - ', gap))]
      : [],
  ];
  return `${blocks
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n')}\n`;
}

function passageBlocks(passage: Passage, isPod: boolean, screen: Screen): string[][] {
  const shown = passage.gates.filter((gate) => screen.wide || !isBystander(gate));
  const bystanders = !screen.wide && bystandersOf(passage);
  return [
    [...hanging(screen, '', titleOf(passage, isPod), 'bold'), ...hanging(screen, '', senderOf(passage, screen.wide))],
    GATE_TYPES.flatMap((phase) => {
      const gates = shown.filter(({ type }) => type === phase);
      if (gates.length === 0) return [];
      return [paint(screen, 'bold', PHASES[phase]), ...entryLines(gates, GATE.lead, screen, gateLines)];
    }),
    [
      ...conclusionsOf(passage).flatMap((line) => hanging(screen, '', line, 'bold')),
      ...hanging(screen, '', tallyOf(passage)),
      ...(bystanders ? hanging(screen, '', `${bystanders}; -o wide lists every gate.`) : []),
      ...passage.notes.flatMap((note) => hanging(screen, '  - ', note)),
    ],
  ];
}

type Step = TraceStep & Partial<Pick<Gate, 'refuses' | 'backendDown' | 'inside' | 'failurePolicy'>>;
type Alike<T> = [T, ...T[]];

function urgencyOf({ refuses, backendDown, inside, verdict }: Step): number {
  return [refuses, backendDown, inside?.length, verdict === 'unknown', verdict === 'called', true].findIndex(Boolean);
}

/** Where there are many, steps with the same story share an entry, and the least urgent are only counted. */
function entryLines<T extends Step>(
  steps: T[],
  lead: string,
  screen: Screen,
  draw: (alike: Alike<T>, screen: Screen) => string[],
): string[] {
  if (screen.wide || steps.length <= MOST_ENTRIES) return steps.flatMap((step) => draw([step], screen));
  const story = ({ verdict, reason, backendDown, failurePolicy, inside }: T): string =>
    JSON.stringify([
      verdict,
      reason,
      backendDown,
      backendDown && failurePolicy,
      inside?.map((step) => [step.verdict, step.reason]),
    ]);
  const entries = [...groupBy(steps, story).values()];
  const kept = entries.toSorted(([a], [b]) => urgencyOf(a) - urgencyOf(b)).slice(0, MOST_ENTRIES);
  const hidden = groupBy(entries.filter((entry) => !kept.includes(entry)).flat(), ({ verdict }) => verdict);
  const counts = Array.from(hidden, ([verdict, { length }]) => `${length} more ${verdict}`);
  return [
    ...entries.filter((entry) => kept.includes(entry)).flatMap((entry) => draw(entry, screen)),
    ...(counts.length > 0 ? hanging(screen, lead, `… and ${counts.join(', ')}; -o wide lists them.`) : []),
  ];
}

function headLines(alike: Alike<TraceStep>, lead: string, suffix: string, screen: Screen): string[] {
  const [{ verdict }] = alike;
  const names = listed(
    alike.map(({ name }) => name),
    2,
  );
  return hanging(screen, `${lead}${paint(screen, TINTS[verdict], verdict.padEnd(9))}`, `${names}${suffix}`);
}

function gateLines(alike: Alike<Gate>, screen: Screen): string[] {
  const [gate] = alike;
  const { type, verdict, reason, failurePolicy, timeoutSeconds, refuses, object } = gate;
  if (type === 'pod-security')
    return hanging(screen, `${GATE.lead}${paint(screen, TINTS[verdict], verdict.padEnd(9))}`, reason);
  const isDetailed = timeoutSeconds && alike.length === 1 && (verdict !== 'skipped' || screen.wide);
  const terms = isDetailed ? ` (fails ${failurePolicy === 'Fail' ? 'closed' : 'open'}, ${timeoutSeconds}s)` : '';
  const outage = outageOf(gate);
  return [
    ...headLines(alike, GATE.lead, terms, screen),
    ...(screen.wide && timeoutSeconds ? hanging(screen, GATE.under, `in ${describe(object)}`, 'dim') : []),
    ...hanging(screen, GATE.under, reason, refuses && !outage ? 'red' : undefined),
    ...(outage ? hanging(screen, GATE.under, outage, 'red') : []),
    ...entryLines(
      alike.flatMap(({ inside }) => inside),
      INSIDE.lead,
      screen,
      insideLines,
    ),
  ];
}

function insideLines(alike: Alike<TraceStep>, screen: Screen): string[] {
  return [...headLines(alike, INSIDE.lead, '', screen), ...hanging(screen, INSIDE.under, alike[0].reason)];
}
