import type { Diagnosis } from '../diagnosis/diagnose.ts';
import type { Connection } from '../model/cluster.ts';
import type { Finding } from '../model/finding.ts';

/** What the command hands to a repair. */
export type Workshop = {
  connection: Connection;
  /** Diagnoses afresh, with the named checks and whatever explains their findings, or with all. */
  diagnose(checks?: string[]): Promise<Diagnosis>;
  /** A sentence that stays on the screen. */
  say(text: string): void;
  /** How far a long step has come. */
  count(doing: string, done: number, total: number): void;
  /** What is being waited for. */
  waiting(text: string): void;
};

/** Its symptoms' checks are among them, as a symptom can be what makes it critical. */
export function checksOf({ check, symptoms }: Finding): string[] {
  return [check, ...symptoms.map((symptom) => symptom.check)];
}

/** The finding in a later diagnosis, or the one that it has become a symptom of. */
export function reported(id: string, { findings, ignored }: Diagnosis): Finding | undefined {
  const all = [...findings, ...ignored];
  const itself = all.find((finding) => finding.id === id);
  return itself ?? all.find(({ symptoms }) => symptoms.some((symptom) => symptom.id === id));
}

/** A read that the finding was made with and that has failed since. Its absence then proves nothing. */
export function newGap(finding: Finding, before: Diagnosis, now: Diagnosis): string | undefined {
  const known = new Set(before.skipped.map(({ reason }) => reason));
  const checks = checksOf(finding);
  return now.skipped.find(({ check, reason, required }) => required && checks.includes(check) && !known.has(reason))
    ?.reason;
}
