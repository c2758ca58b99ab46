import { unique } from '../model/collections.ts';
import type { Gate, Passage, Trace } from '../model/trace.ts';
import { markdownText } from './inert.ts';
import type { Row } from './layout.ts';
import { markdownDocument, markdownTable } from './markdown.ts';
import { headline } from './phrases.ts';
import { bystandersOf, conclusionsOf, isBystander, outageOf, senderOf, tallyOf, titleOf } from './trace-phrases.ts';

export function renderTraceMarkdown({ source, own, pod, skipped }: Trace): string {
  const gaps = unique(skipped.map(({ reason }) => reason));
  return markdownDocument([
    [`# policy-doctor: ${markdownText(headline(source))}`],
    [markdownText(`Observed at ${source.observedAt}.`)],
    ...passageBlocks(own, false),
    ...(pod ? passageBlocks(pod, true) : []),
    ...(gaps.length > 0 ? [['## Not checked'], bullets(gaps)] : []),
  ]);
}

function bullets(lines: string[]): string[] {
  return lines.map((line) => `- ${markdownText(line)}`);
}

function rowsOf(gate: Gate): Row[] {
  const own = { cells: [gate.type, gate.name, gate.verdict], notes: [gate.reason, outageOf(gate) ?? []].flat() };
  const inside = gate.inside.map(({ type, name, verdict, reason }) => ({
    cells: [`└ ${type}`, name, verdict],
    notes: [reason],
  }));
  return [own, ...inside];
}

function passageBlocks(passage: Passage, isPod: boolean): string[][] {
  const rows = passage.gates.filter((gate) => !isBystander(gate)).flatMap(rowsOf);
  const bystanders = bystandersOf(passage);
  const summary = [`Sent ${senderOf(passage, true)}.`, ...conclusionsOf(passage), tallyOf(passage)];
  return [
    [`## ${markdownText(titleOf(passage, isPod))}`],
    [markdownText(summary.join(' '))],
    rows.length > 0 ? markdownTable(['TYPE', 'NAME', 'VERDICT', 'WHY'], rows) : [],
    bullets([...(bystanders ? [`${bystanders}.`] : []), ...passage.notes]),
  ];
}
