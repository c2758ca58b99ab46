import type { Passage, Trace } from '../model/trace.ts';
import { API_VERSION } from './document.ts';

/** An engine's steps follow the webhook that leads to them, and name it in `behind`. */
function passageDocument({ request, gates, worstCaseWaitSeconds, notes }: Passage): object {
  const steps = gates.flatMap(({ inside, ...gate }) => [
    gate,
    ...inside.map((step) => ({ ...step, behind: gate.name })),
  ]);
  return { request, steps, worstCaseWaitSeconds, notes };
}

/** The fixed interface for scripts. A workload's pod meets the same webhooks, so its steps are kept apart. */
export function traceDocument({ source, own, pod, skipped }: Trace): object {
  return {
    apiVersion: API_VERSION,
    kind: 'Trace',
    source,
    ...passageDocument(own),
    pod: pod && passageDocument(pod),
    skipped,
  };
}
